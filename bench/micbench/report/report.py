"""What an experiment's `analyze` writes into. Everything in it says where its figures came from."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from micbench.errors import HardwareError, quoted
from micbench.report import charts
from micbench.report.facts import COST_NOTE, bench_cost, skipped_carriers
from micbench.report.files import distinct_stems, replace_page, replace_report
from micbench.report.page import Page
from micbench.report.plots import Plot, drawing, heading
from micbench.report.sources import Sources
from micbench.report.tables import Table, cell_text, csv_text
from micbench.report.text import one_line, sentence, without_extra_stop
from micbench.report.verdict import UNFINISHED, Verdict, default_sentence, status_problems
from micbench.runs.records import Phone
from micbench.runs.run import Run
from micbench.runs.status import Status

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Report:
    """A verdict, tables, plots and notes, which `write` turns into report.html and its files.

    The files go into the run's own folder, unless `folder` names another.
    """

    page_name = "report.html"

    def __init__(self, run: Run, description: str = "", folder: Path | str | None = None) -> None:
        self.run = run
        self.folder = Path(folder or run.folder)
        self.title = Path(run.header.experiment).stem
        self.description = description
        self.sources = Sources([run])
        self.tables: dict[str, Table] = {}
        self.plots: dict[str, Plot] = {}
        self.notes: list[str] = []
        self.cost: Table | None = None
        self._data: dict[str, pd.DataFrame] = {}
        self._judged: dict[str, pd.DataFrame] = {}
        self._failures: list[str] = []
        self._without_value: dict[str, str] = {}  # Phones, with the reason.
        self._sentence = ""
        self.is_of_one_run = True

    @classmethod
    def of_runs(cls, runs: Sequence[Run], folder: Path | str, title: str, description: str = "") -> Self:
        """A report on several runs, written into `folder`. Its `run` is the last of them."""
        report = cls(runs[-1], description, folder)
        report.title, report.sources, report.is_of_one_run = title, Sources(runs), False
        return report

    @property
    def path(self) -> Path:
        """The page's file."""
        return self.folder / self.page_name

    @property
    def phones(self) -> tuple[Phone, ...]:
        """The phones of all the report's runs, in the order that its tables and legends use."""
        return tuple(self.sources.phones.values())

    @property
    def failed(self) -> bool:
        """A limit failed, or a phone has no valid result."""
        return self.outcome.has_failed

    @property
    def outcome(self) -> Verdict:
        """The verdict as it stands."""
        faults = self.faults()
        problems = (*status_problems(self._judged, faults), *self._failures)
        if self.is_of_one_run and self.run.is_partial:
            return Verdict(UNFINISHED, problems)
        default = default_sentence(self._judged, set(faults), self._without_value, bool(problems))
        return Verdict(self._sentence or default, problems)

    def verdict(self, text: str) -> None:
        """The sentence that opens the report. Whatever failed is still listed under it."""
        self._sentence = sentence(text)

    def fail(self, reason: str) -> None:
        """A line under the verdict. It gives exit status 1."""
        self.note(reason)
        self._failures.append(self.notes[-1])

    def note(self, text: str) -> None:
        """A line of text under the tables."""
        self.notes.append(without_extra_stop(text))

    def faults(self) -> dict[str, str]:
        """The phones that were asked to record but never gave a valid clip, with the last reason."""
        takes = self.sources.takes(self.run) if self.is_of_one_run else []
        clips = [item for take in takes for item in take.clips.items()]
        valid = {phone for phone, clip in clips if clip.status == Status.OK}
        return {phone: clip.status for phone, clip in clips if phone not in valid}

    def conditions(self, *own: str) -> str:
        """A line for under a table, with the experiment's own conditions first."""
        known, sources = self.run.conditions, sorted({phone.source for phone in self.phones})
        return "Conditions: " + ", ".join([
            *own, f"amplifier {known.amplifier_gain_db:g} dB", f"audio source {' and '.join(sources)}",
            f"{known.air.temperature_c:g} °C", f"humidity {known.air.humidity_percent:g} %.",
        ])  # fmt: skip

    def colour(self, phone: str) -> str:
        """The phone's colour, for a plot drawn on `axes`."""
        return self.sources.styles[phone].colour

    def style(self, phone: str) -> dict[str, Any]:
        """The phone's colour and dash, as keywords for `axes.plot`. Dashes tell more than 20 phones apart."""
        return {"color": self.colour(phone), "linestyle": self.sources.styles[phone].dash}

    def table(
        self,
        name: str,
        rows: pd.DataFrame,
        *,
        title: str = "",
        notes: Iterable[str] = (),
        shown: pd.DataFrame | None = None,
        judged: bool = True,
    ) -> None:
        """`shown` is the same table as people should read it. A `status` other than "ok" fails the run.

        With `judged=False` it does not: that is for tables in which other statuses are ordinary results.
        """
        shown = rows.rename(columns=lambda column: heading(str(column))) if shown is None else shown
        if list(rows.columns[:1]) == ["phone"] and len(shown) == len(rows):
            order = self.sources.order(rows)
            rows, shown = rows.iloc[order], shown.iloc[order]
        self._judged.pop(name, None)
        if judged and "status" in rows:
            self._judged[name] = rows
        title = self.sources.marked(title or heading(name))
        self.tables[name] = Table(
            title, self.sources.stamped(rows), shown, tuple(map(without_extra_stop, notes))
        )

    def data(self, name: str, rows: pd.DataFrame) -> None:
        """Rows for programs only: a CSV file beside the tables."""
        self._data[name] = self.sources.stamped(rows)

    def per_phone(
        self, name: str, values: pd.Series | pd.DataFrame, *, missing: str = "", title: str = ""
    ) -> None:
        """A row for every phone, from values indexed by phone. One that has none says why."""
        frame = values.to_frame(values.name or name) if isinstance(values, pd.Series) else values
        rows = frame.reindex(list(self.sources.phones)).rename_axis("phone")
        faults, is_empty = self.faults(), rows.isna().all(axis="columns")
        rows.insert(0, "status", [faults.get(phone, Status.OK) for phone in rows.index])
        rows["note"] = [missing if is_empty[phone] and phone not in faults else "" for phone in rows.index]
        self.table(name, rows.reset_index(), title=title)
        self._without_value |= dict.fromkeys(rows.index[is_empty], missing or "no value")

    def plot(
        self,
        name: str,
        rows: pd.DataFrame,
        *,
        x: str,
        y: str,
        by: str | list[str] | None = None,
        title: str = "",
        log_x: bool = False,
        interval: Sequence[str] = (),
        caption: str = "",
    ) -> None:
        """The median of `y` at each `x`, with a line for each value of the column or columns `by`.

        `interval` names the two columns that hold the ends of each point's error bar.
        """
        rows = self.sources.in_order(rows).dropna(subset=[x, y])
        if isinstance(by, list):
            labels = [", ".join(map(cell_text, values)) for values in rows[by].itertuples(index=False)]
            by = ", ".join(by)
            rows = rows.assign(**{by: labels})
        points = charts.medians(rows, [by, x] if by else [x], [y, *interval])
        marks = charts.line_caption(by, len(rows) > len(points), bool(interval))
        plot = self._new_plot(name, title, caption or marks, points)
        with drawing(plot, heading(x), heading(y), log_x=log_x, place=self.sources.place) as axes:
            charts.draw_lines(axes, points, x, y, by, self.sources.styles, interval)
        self.plots[name] = plot

    def polar(
        self,
        name: str,
        rows: pd.DataFrame,
        *,
        value: str,
        angle: str = "angle_deg",
        by: str | None = None,
        title: str = "",
        caption: str = "",
    ) -> None:
        """The median of `value` at each `angle` (in degrees), with a line for each value of `by`."""
        rows = self.sources.in_order(rows).dropna(subset=[angle, value])
        points = charts.medians(rows, [by, angle] if by else [angle], [value])
        marks = charts.line_caption(by, len(rows) > len(points))
        plot = self._new_plot(name, title, caption or marks, points)
        with drawing(plot, "", "", polar=True, place=self.sources.place) as axes:
            charts.draw_polar(axes, points, angle, value, by, self.sources.styles)
        self.plots[name] = plot

    def heat_map(
        self,
        name: str,
        rows: pd.DataFrame,
        *,
        x: str,
        y: str,
        value: str,
        by: str | None = None,
        title: str = "",
        caption: str = "",
    ) -> None:
        """The median of `value` in each cell of `x` and `y`. On the page, a cell leads to its recording.

        With `by` there is a map for each of its values, named NAME-VALUE, and all share one colour scale.
        """
        rows = self.sources.in_order(rows).dropna(subset=[x, y]).astype({value: float})
        cells = charts.medians(rows, [by, x, y] if by else [x, y], [value])
        marks = charts.heat_map_caption(value, len(rows) > len(cells))
        limits = cells[value].min(), cells[value].max()
        for label in cells[by].unique() if by else [None] * (not cells.empty):
            points, own_rows = (frame[frame[by] == label] if by else frame for frame in (cells, rows))
            own_title = f"{title or heading(name)}: {label}" if by else title
            plot = self._new_plot(name, own_title, caption or marks, points)
            with drawing(plot, heading(x), heading(y)) as axes:
                charts.draw_heat_map(axes, points, x, y, value, limits)
            plot.cells = charts.cell_places(axes, own_rows, x, y)
            self.plots[f"{name}-{label}" if by else name] = plot

    @contextlib.contextmanager
    def axes(
        self, name: str, title: str, x_label: str, y_label: str, *, log_x: bool = False, caption: str = ""
    ) -> Iterator[Axes]:
        """Matplotlib axes for any other plot. `caption` explains its marks. Labels go in the legend."""
        plot = self._new_plot(name, title, caption)
        with drawing(plot, x_label, y_label, log_x=log_x, place=self.sources.place) as axes:
            yield axes
        self.plots[name] = plot

    def terminal(self) -> str:
        """The verdict, tables and notes as plain text."""
        verdict = self.outcome
        tables = (table.terminal() for table in self.tables.values() if table is not self.cost)
        notes = (one_line(note) for note in self.notes if note not in verdict.problems)
        return "\n\n".join([verdict.terminal(), *tables, *notes, f"Report: {self.path}"])

    def write(self) -> None:
        """Replace the report's last version, or leave it whole if that fails."""
        if self.is_of_one_run:
            if skipped := skipped_carriers(self.sources.entries(self.run)):
                self.note(skipped)
            if self.run.header.origin not in ("imported", "computed"):
                self._add_cost()
        self._write_files()

    def write_page_alone(self, reload_s: float) -> None:
        """For a run that is still going on: a page with no files beside it, which reloads itself."""
        replace_page(self.path, Page(self, reload_s).html({}, {}))

    def _new_plot(self, name: str, title: str, caption: str, points: pd.DataFrame | None = None) -> Plot:
        return Plot(self.sources.marked(title or heading(name)), caption, points)

    def _write_files(self) -> None:
        table_stems, plot_stems = distinct_stems([*self.tables, *self._data]), distinct_stems(self.plots)
        texts: dict[str, str] = {}
        files: dict[str, bytes] = {}
        for name, table in self.tables.items():
            forms = {"csv": csv_text(table.rows), "md": table.markdown(), "tex": table.latex()}
            texts |= {f"tables/{table_stems[name]}.{suffix}": text for suffix, text in forms.items()}
        texts |= {f"tables/{table_stems[name]}.csv": csv_text(rows) for name, rows in self._data.items()}
        for name, plot in self.plots.items():
            stem = f"plots/{plot_stems[name]}"
            files |= {f"{stem}.png": plot.png, f"{stem}.pdf": plot.pdf}
            texts[f"{stem}.csv"] = csv_text(self.sources.stamped(plot.points))
        page = Page(self)
        html = page.html(table_stems, plot_stems)
        files |= page.recordings.files() | {name: text.encode() for name, text in texts.items()}
        try:
            replace_report(self.path, html, files)
        except OSError as error:
            again = f"run: micbench analyze {quoted(self.run.folder)}" if self.is_of_one_run else "try again"
            raise HardwareError(
                f"cannot write the report in {self.folder}: {error}. "
                f"The takes and the earlier report are safe. Once that is cured, {again}"
            ) from error

    def _add_cost(self) -> None:
        name = "cost"
        while name in self.tables or name in self._data:  # The script's own table keeps its name.
            name = f"bench_{name}"
        self.table(name, bench_cost(self.sources.entries(self.run)), title="Bench time", notes=[COST_NOTE])
        self.cost = self.tables[name]
