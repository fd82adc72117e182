"""The ready-made kinds of plot: lines, heat maps and polar plots."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from micbench.report.palette import Style
from micbench.report.plots import heading
from micbench.report.tables import cell_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_MARKERS = 40
MOST_TICKS = 9


def medians(rows: pd.DataFrame, keys: Sequence[str], values: Sequence[str]) -> pd.DataFrame:
    """A row for each combination of the keys. Rows with no value count for nothing."""
    others = [column for column in dict.fromkeys(values) if column not in keys]
    return rows.groupby(list(dict.fromkeys(keys)), sort=False)[others].median().reset_index()


def line_caption(by: str | None, has_medians: bool, has_intervals: bool = False) -> str:
    """The caption of a line plot that was given none."""
    series = f"Each {by if by.isalpha() else heading(by)} has a line. " if by else ""
    values = "the median at each step" if has_medians else "the values"
    return f"{series}Straight lines join {values}." + " Vertical bars are intervals." * has_intervals


def heat_map_caption(value: str, has_medians: bool) -> str:
    """The caption of a heat map that was given none."""
    shown = f"the median of {heading(value)}" if has_medians else heading(value)
    return f"A cell's colour shows {shown}. A grey cell with a cross has no value."


def draw_lines(
    axes: Axes,
    points: pd.DataFrame,
    x: str,
    y: str,
    by: str | None,
    styles: Mapping[str, Style],
    interval: Sequence[str] = (),
) -> None:
    for label, group in points.groupby(by, sort=False) if by else [(None, points)]:
        if not pd.api.types.is_string_dtype(group[x]):
            group = group.sort_values(x)
        look: dict[str, Any] = {"marker": "o"}
        if style := styles.get(str(label)):
            look = {"color": style.colour, "marker": style.marker, "linestyle": style.dash}
        size = 3 if len(group) < MOST_MARKERS else 0
        name = f"{label:g}" if isinstance(label, float) else label
        (line,) = axes.plot(group[x], group[y], label=name, markersize=size, **look)
        if interval:
            axes.vlines(group[x], *(group[end] for end in interval), color=line.get_color(), linewidth=0.7)


def draw_polar(
    axes: Any, points: pd.DataFrame, angle: str, value: str, by: str | None, styles: Mapping[str, Style]
) -> None:
    """0° points up, and only the sector that was measured is shown."""
    draw_lines(
        axes, points.assign(**{angle: np.radians(points[angle].astype(float))}), angle, value, by, styles
    )
    axes.figure.suptitle(f"{axes.figure.get_suptitle()}\nRadius: {heading(value)}")
    axes.set_theta_zero_location("N")
    axes.set_theta_direction(-1)
    if points.empty:
        return
    first_deg, last_deg = 90 * np.floor(points[angle].min() / 90), 90 * np.ceil(points[angle].max() / 90)
    if 0 < last_deg - first_deg <= 180:
        axes.set_thetalim(thetamin=first_deg, thetamax=last_deg)
    low, high = points[value].min(), points[value].max()
    margin = 0.1 * (high - low) or 1
    axes.set_ylim(low - 2 * margin, high + margin)
    axes.yaxis.get_major_locator().base.set_params(nbins=6)


def draw_heat_map(
    axes: Axes, points: pd.DataFrame, x: str, y: str, value: str, limits: tuple[float, float]
) -> None:
    """Cells are all one size, whatever the steps between them. One with no value is grey, with a cross."""
    from matplotlib import colormaps

    columns, rows = _steps(points[x]), _steps(points[y])
    grid = points.pivot(index=y, columns=x, values=value).reindex(index=rows, columns=columns).to_numpy(float)
    colours = colormaps["viridis"].with_extremes(bad="0.92")
    mesh = axes.pcolormesh(
        range(len(columns)), range(len(rows)), grid, cmap=colours, vmin=limits[0], vmax=limits[1]
    )
    axes.plot(*np.nonzero(np.isnan(grid))[::-1], "x", color="0.55", markeredgewidth=0.5)
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(-0.5, len(rows) - 0.5))
    axes.figure.colorbar(mesh, ax=axes, label=heading(value))
    axes.grid(False)
    for axis, steps in ((axes.xaxis, columns), (axes.yaxis, rows)):
        stride = 1 if pd.api.types.is_string_dtype(steps) else -(-len(steps) // MOST_TICKS)
        names = [f"{step:g}" if isinstance(step, float) else cell_text(step) for step in steps[::stride]]
        axis.set_ticks(range(0, len(steps), stride), names)


def cell_places(axes: Axes, rows: pd.DataFrame, x: str, y: str) -> pd.DataFrame:
    """The first row of each cell of a finished heat map, with where the cell lies in the picture."""
    columns, lines, box = _steps(rows[x]), _steps(rows[y]), axes.get_position()
    cells = rows.drop_duplicates([x, y])
    width, height = box.width / len(columns), box.height / len(lines)
    corners = zip(columns.get_indexer(cells[x]), lines.get_indexer(cells[y]), strict=True)
    return cells.assign(
        cell_name=[
            f"{heading(x)} {cell_text(at_x)}, {heading(y)} {cell_text(at_y)}"
            for at_x, at_y in zip(cells[x], cells[y], strict=True)
        ],
        cell_box=[
            f"left:{box.x0 + width * column:.2%};bottom:{box.y0 + height * line:.2%};"
            f"width:{width:.2%};height:{height:.2%}"
            for column, line in corners
        ],
    )


def _steps(values: pd.Series) -> pd.Index:
    """Numbers in rising order; names as they come."""
    steps = pd.Index(values.unique())
    return steps if pd.api.types.is_string_dtype(steps) else steps.sort_values()
