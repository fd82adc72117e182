"""The report as a web page."""

import base64
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader

from micbench.runs.records import OK

if TYPE_CHECKING:
    from micbench.report.report import Report


def render_page(
    report: "Report", table_stems: Mapping[str, str], plot_stems: Mapping[str, str]
) -> tuple[str, dict[str, bytes]]:
    """The page, and the files that its player loads."""
    clips = [item for take in report.sources.takes(report.run) for item in take.clips.items()]
    invalid = Counter((phone, clip.status) for phone, clip in clips if clip.status != OK)
    details = {(phone, clip.status): clip.detail for phone, clip in clips}
    template = Environment(loader=PackageLoader("micbench.report", ""), autoescape=True).get_template(
        "report.html"
    )
    return template.render(
        header=report.run.header,
        origins=report.sources.origins,
        verdict=report.outcome,
        title=report.sources.marked(report.title),
        description=report.description.split("\n\n")[0],
        is_partial=report.sources.is_partial,
        tables=[table for table in report.tables.values() if table is not report.cost],
        cost=report.cost,
        notes=report.notes,
        plots=[(plot, base64.b64encode(plot.png).decode()) for plot in report.plots.values()],
        invalid=[(*key, count, details[key]) for key, count in invalid.items()],
    ), {}
