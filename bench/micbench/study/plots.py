"""A plot that merge and compare share."""

from collections.abc import Sequence

import pandas as pd

from micbench.report.report import Report

ROW_HEIGHT_IN = 0.13


def plot_by_phone(
    report: Report,
    name: str,
    rows: pd.DataFrame,
    columns: Sequence[str],
    *,
    title: str,
    x_label: str,
    caption: str,
) -> None:
    """A point and a bar for each row, from the `columns` of its value and the bar's two ends.

    Each phone has a line of the plot. If the rows are of several `compared` runs, each run has a colour.
    """
    value, low, high = columns
    rows = rows.dropna(subset=value)
    if rows.empty:
        return
    phones = sorted(set(rows.phone), key=report.sources.place)
    rows = rows.assign(place=rows.phone.map(phones.index))
    with report.axes(name, title, x_label, "", caption=caption) as axes:
        if "compared" in rows:
            runs = rows.groupby("compared", sort=False)
            for index, (label, own) in enumerate(runs):
                places = own.place + 0.6 * ((index + 0.5) / len(runs) - 0.5)
                axes.hlines(places, own[low], own[high], color=f"C{index}", linewidth=0.8)
                axes.plot(own[value], places, "o", color=f"C{index}", label=label, markersize=3)
        else:
            colours = list(map(report.colour, rows.phone))
            axes.hlines(rows.place, rows[low], rows[high], colors=colours, linewidth=1.5)
            axes.scatter(rows[value], rows.place, s=14, c=colours)
        axes.set_yticks(range(len(phones)), phones)
        axes.set_ylim(len(phones) - 0.5, -0.5)
        figure = axes.get_figure(root=True)
        assert figure
        figure.set_figheight(max(figure.get_figheight(), ROW_HEIGHT_IN * (len(phones) + 6)))
