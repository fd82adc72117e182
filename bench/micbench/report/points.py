"""The points that a finished figure shows, read back from what was drawn, for the plot's CSV file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.category import StrCategoryLocator
from matplotlib.collections import LineCollection, PathCollection, QuadMesh
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FixedLocator

Part = tuple[Any, Any, dict[str, Any]]  # What was drawn, its colour and its columns.


def label_of(artist: Any) -> str:
    """Empty unless the script named it. Unlike Matplotlib, this allows a name that starts with "_"."""
    label = str(artist.get_label() or "")
    return "" if label.startswith(("_child", "_nolegend", "_container", "_image")) else label


def has_named_ticks(axis: Axis) -> bool:
    return isinstance(axis.get_major_locator(), FixedLocator | StrCategoryLocator)


def drawn_points(figure: Figure) -> pd.DataFrame:
    """A row for each point: `series`, `mark`, `x` and `y`, and more columns where a mark needs them."""
    frames = []
    for axes in figure.axes:
        if axes.get_label() == "<colorbar>":
            continue
        grouped = {artist: label_of(group) for group in axes.containers for artist in group.get_children()}
        parts = [
            (grouped.get(artist) or label_of(artist), colour, columns)
            for artist, colour, columns in (*_lines(axes), *_bars(axes), *_collections(axes), *_images(axes))
        ]
        named = {(to_hex(colour), label) for label, colour, _ in parts if label and colour is not None}
        for label, colour, columns in parts:
            if not label and colour is not None:  # A mark belongs to the one series of its colour.
                labels = [name for its_colour, name in named if its_colour == to_hex(colour)]
                label = labels[0] if len(labels) == 1 else ""
            frame = pd.DataFrame({"series": label, **columns})
            for column, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
                if names := _tick_names(axis, frame[column]):
                    frame[f"{column}_name"] = names
            frames.append(frame)
    return (
        pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=["series", "mark", "x", "y"])
    )


def _lines(axes: Axes) -> Iterator[Part]:
    for line in axes.lines:
        x, y = (np.ravel(values) for values in line.get_data())
        if line.get_transform() == axes.get_yaxis_transform():  # From edge to edge: it has no x of its own.
            x, y = np.array([np.nan]), y[:1]
        elif line.get_transform() == axes.get_xaxis_transform():
            x, y = x[:1], np.array([np.nan])
        mark = f"point {line.get_marker()}" if line.get_linestyle() == "None" else "line"
        yield line, line.get_color(), {"mark": mark, "x": x, "y": y}


def _bars(axes: Axes) -> Iterator[Part]:
    groups = {bar: group for group in axes.containers if hasattr(group, "patches") for bar in group}
    for patch in axes.patches:
        if patch in groups and isinstance(patch, Rectangle):
            group, (x, y) = groups[patch], patch.get_center()
            if getattr(group, "orientation", "") == "horizontal":
                x = patch.get_x() + patch.get_width()
            else:
                y = patch.get_y() + patch.get_height()
            yield (
                patch,
                patch.get_facecolor(),
                {"mark": "bar", "x": [x], "y": [y]},
            )
        else:
            x, y = (patch.get_transform() - axes.transData).transform(patch.get_path().vertices).T
            yield patch, patch.get_facecolor(), {"mark": "outline", "x": x, "y": y}


def _collections(axes: Axes) -> Iterator[Part]:
    for collection in axes.collections:
        columns: dict[str, Any]
        colours = (
            collection.get_edgecolor()
            if isinstance(collection, LineCollection)
            else collection.get_facecolor()
        )
        if isinstance(collection, QuadMesh):
            corners = np.asarray(collection.get_coordinates())
            x, y = ((corners[1:, 1:] + corners[:-1, :-1]) / 2).reshape(-1, 2).T
            columns = {"mark": "cell", "x": x, "y": y}
        elif isinstance(collection, PathCollection):
            x, y = np.ma.filled(collection.get_offsets(), np.nan).T
            columns = {"mark": "point", "x": x, "y": y}
        elif isinstance(collection, LineCollection):
            ends = [[*segment[0], *segment[-1]] for segment in collection.get_segments() if len(segment) > 1]
            x, y, x_end, y_end = np.reshape(ends, (-1, 4)).T
            columns = {"mark": "range", "x": x, "y": y, "x_end": x_end, "y_end": y_end}
        else:
            x, y = np.concatenate([np.empty((0, 2)), *(path.vertices for path in collection.get_paths())]).T
            columns = {"mark": "outline", "x": x, "y": y}
        if (values := collection.get_array()) is not None and np.size(values) == len(x):
            columns["value"] = np.ma.filled(np.ravel(values).astype(float), np.nan)
        yield collection, colours[0] if len(colours) == 1 else None, columns


def _images(axes: Axes) -> Iterator[Part]:
    for image in axes.images:
        values = np.ma.filled(np.asanyarray(image.get_array()).astype(float), np.nan)
        if values.ndim == 2:
            left, right, bottom, top = image.get_extent()
            first, last = (top, bottom) if image.origin == "upper" else (bottom, top)
            row, column = np.indices(values.shape).reshape(2, -1) + 0.5
            x, y = (
                left + column * (right - left) / values.shape[1],
                first + row * (last - first) / len(values),
            )
            yield image, None, {"mark": "cell", "x": x, "y": y, "value": values.ravel()}


def _tick_names(axis: Axis, places: pd.Series) -> list[str]:
    """Where an axis shows names and not numbers, the name nearest to each place."""
    ticks = np.asarray(axis.get_majorticklocs()) if has_named_ticks(axis) else np.empty(0)
    if not len(ticks) or not pd.api.types.is_numeric_dtype(places):
        return []
    names = list(map(str, axis.get_major_formatter().format_ticks(list(ticks))))
    if pd.to_numeric(pd.Series(names).str.replace("−", "-"), errors="coerce").eq(ticks).all():
        return []
    return ["" if np.isnan(place) else names[abs(ticks - place).argmin()] for place in places]
