"""How every plot looks, and its files. A plot is as wide as a column of a two-column paper."""

import contextlib
import io
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

import pandas as pd

from micbench.report.palette import COLOURS
from micbench.report.text import one_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure
    from matplotlib.text import Text

UNITS = {
    "db_spl": "dB SPL", "db": "dB", "khz": "kHz", "hz": "Hz", "vpp": "Vpp", "ms": "ms", "m": "m", "s": "s",
    "percent": "%", "deg": "°",
}  # fmt: skip
WIDTH_IN, HEIGHT_IN = 3.5, 2.5  # The legend adds to the height.
PNG_DPI = 260
LINE_LETTERS = 56  # What fits across the plot.
_NAME_LETTERS = 20
_MOST_WRAPPED_NAMES = 8
_LINE_IN = 0.12
_CHINESE_FONTS = (
    "Noto Sans CJK SC",
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "WenQuanYi Zen Hei",
)
_STYLE: dict = {
    "font.size": 7,
    "figure.titlesize": 7.5,
    "axes.titley": 1.0,  # A title that finds its own height measures every tick.
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.unicode_minus": False,  # That one sign would make the PDF embed its font twice, which is slow.
    "grid.linewidth": 0.4,
    "legend.fontsize": 6.5,
    "lines.linewidth": 1.0,
    "lines.markersize": 4,
    "date.converter": "concise",
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "text.parse_math": False,  # A "$" in a phone's name is no formula.
}


@dataclass(eq=False)
class Plot:
    """A plot's words and, once it is drawn, its files."""

    title: str
    caption: str = ""
    points: pd.DataFrame | None = None  # If none are given, they are read from the drawing.
    png: bytes = b""
    pdf: bytes = b""
    # A heat map's rows, each with a `cell_name`, and a `cell_box`: its place in the picture, as CSS.
    cells: pd.DataFrame = field(default_factory=pd.DataFrame)


def heading(column: str) -> str:
    """A column's name for people: "level_db_spl" reads "Level (dB SPL)"."""
    suffix = next((suffix for suffix in UNITS if column.endswith(f"_{suffix}")), "")
    words = column.removesuffix(f"_{suffix}").replace("_", " ")
    words = " ".join(
        word.upper() if word in ("sdr", "snr", "sonr", "stoi", "wer") else word for word in words.split()
    )
    return words[:1].upper() + words[1:] + (f" ({UNITS[suffix]})" if suffix else "")


@contextlib.contextmanager
def drawing(
    plot: Plot,
    x_label: str,
    y_label: str,
    *,
    log_x: bool = False,
    polar: bool = False,
    place: Callable[[str], int] = lambda label: 0,
) -> Iterator[Axes]:
    """Axes to draw on. On leaving, `plot` gets its files. `place` orders the legend."""
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    from micbench.report.points import drawn_points

    with matplotlib.rc_context({**_STYLE, "font.family": _fonts()}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = FigureCanvasAgg(
            Figure(figsize=(WIDTH_IN, HEIGHT_IN), dpi=PNG_DPI, layout="constrained")
        ).figure
        axes = figure.add_subplot(xlabel=x_label, ylabel=textwrap.fill(y_label, 40), polar=polar)
        figure.suptitle(textwrap.fill(one_line(plot.title), LINE_LETTERS))
        axes.set_prop_cycle(color=COLOURS)
        axes.grid(alpha=0.4)
        if not polar:
            axes.spines[["top", "right"]].set_visible(False)
        if log_x:
            _use_log_x(axes)
        yield axes
        if plot.points is None:
            plot.points = drawn_points(figure)
        _render(plot, figure, place)


def _render(plot: Plot, figure: Figure, place: Callable[[str], int]) -> None:
    """Lay the figure out, and give `plot` its files."""
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    if (axes := figure.axes[0]).name != "polar":
        _make_room_for_names(axes)
    _add_legend(figure, place)
    ConstrainedLayoutEngine().execute(figure)  # Once, and not again for each file.
    figure.set_layout_engine(None)
    plot.png = _saved(figure, format="png", pil_kwargs={"compress_level": 3})
    plot.pdf = _saved(figure, format="pdf", metadata={"CreationDate": None})


@cache
def _fonts() -> list[str]:
    from matplotlib.font_manager import get_font_names

    return ["DejaVu Sans", *sorted({*_CHINESE_FONTS} & {*get_font_names()})[:1]]


def _use_log_x(axes: Axes) -> None:
    from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(NullLocator())


def _make_room_for_names(axes: Axes) -> None:
    """Long names on an axis wrap. Along x they stand upright if need be. The figure grows to hold them."""
    from micbench.report.points import has_named_ticks

    figure: Any = axes.figure
    if has_named_ticks(axes.yaxis):
        lines = sum(label.get_text().count("\n") + 1 for label in _fit_ticks(axes.yaxis, _NAME_LETTERS))
        figure.set_figheight(max(figure.get_figheight(), 0.7 + lines * _LINE_IN))
    if has_named_ticks(axes.xaxis) and (names := [label.get_text() for label in axes.get_xticklabels()]):
        letters = (LINE_LETTERS - 6) // len(names) - 1
        if all(len(word) <= letters for name in names for word in name.split()):
            labels, look = _fit_ticks(axes.xaxis, max(letters, 1)), {"rotation": 0, "ha": "center"}
        else:
            labels = _fit_ticks(axes.xaxis, _NAME_LETTERS)
            look = {"rotation": 90, "ha": "right", "va": "center", "size": min(7, 170 / len(names))}
        for label in labels:
            label.set(rotation_mode="anchor", **look)
        height_in = max(label.get_window_extent().height for label in labels) / PNG_DPI
        figure.set_figheight(figure.get_figheight() + height_in - _LINE_IN)


def _fit_ticks(axis: Axis, letters: int) -> list[Text]:
    """Wrap the names or, if there are many, cut out their middles. The CSV file has them whole."""
    from matplotlib.ticker import FixedLocator

    names = [label.get_text() for label in axis.get_ticklabels()]
    if len(names) <= _MOST_WRAPPED_NAMES:
        names = [textwrap.fill(name, letters) for name in names]
    else:
        kept = _NAME_LETTERS * 2 // 3
        names = [re.sub(rf"^(.{{{kept}}}).{{2,}}(.{{{kept}}})$", r"\1…\2", name) for name in names]
    axis.set_major_locator(FixedLocator(list(axis.get_majorticklocs())))
    return axis.set_ticklabels(names)


def _add_legend(figure: Figure, place: Callable[[str], int]) -> None:
    """Under the plot, in as many columns as fit."""
    from micbench.report.points import label_of

    named: dict[str, Any] = {}
    for axes in figure.axes:
        for artist in (*axes.lines, *axes.containers, *axes.collections, *axes.patches):
            named.setdefault(label_of(artist), artist)
    names = sorted(filter(None, named), key=place)
    if not names or any(axes.get_legend() for axes in figure.axes):
        return
    letters = 24 if len(names) > 8 else LINE_LETTERS
    labels = [
        " " + textwrap.fill(one_line(name), letters, subsequent_indent=" ") for name in names
    ]  # "_a" shows.
    lines = [line for label in labels for line in label.splitlines()]
    columns = max(1, min(len(names), 70 // (max(map(len, lines)) + 6)))
    legend = figure.legend(
        [named[name] for name in names], labels, loc="outside lower center", ncols=columns,
        frameon=False, handlelength=1.8, handletextpad=0.2, columnspacing=1, labelspacing=0.3, borderpad=0,
    )  # fmt: skip
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / PNG_DPI)


def _saved(figure: Figure, **options: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, **options)
    return file.getvalue()
