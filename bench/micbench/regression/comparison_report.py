"""A comparison as people read it: its words, its table and its overlay plots."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from micbench.regression.baseline import METRICS, Figure, FigureName, Profile
from micbench.regression.comparison import (
    FAIL,
    MARGINAL,
    MARGINAL_SHARE,
    PASS,
    Check,
    Comparison,
    PhoneComparison,
    immunity_text,
)
from micbench.report.report import Report
from micbench.report.tables import Table
from micbench.report.text import one_line
from micbench.runs.files import file_stem

COLUMNS = (
    *("phone", "check", "verdict", "value", "baseline", "change", "limit", "unit"),
    *("os_build_then", "os_build_now", "blame", "note"),
)
_MARKERS: dict[FigureName, str] = {"low_khz": "|", "high_khz": "|", "best_khz": "v"}
_MARKS = {PASS: "", MARGINAL: " ?", FAIL: " !"}


def _value(figure: Figure) -> str:
    return f"{figure.bound or ''} {figure.value:.2f}".lstrip()


def _check_line(check: Check) -> str:
    title, unit, _ = METRICS[check.name]
    return (
        f"{title}: {_value(check.now)} {unit}, baseline {_value(check.then)}, "
        f"change {check.change:+z.2f}, limit ±{check.limit:.2f}"
    )


def _build(profile: Profile | None) -> str:
    return profile.os_build if profile else ""


def bench_text(comparison: Comparison) -> str:
    return (
        f"The bench is to blame: {'; '.join(comparison.bench_faults)}. "
        "Check the amplifier, the emitter's place and aim, the loudspeaker, the meter and the room."
    )


def explanation(phone: PhoneComparison, names: Iterable[FigureName]) -> list[str]:
    """The lines that say why these checks of a phone did not pass."""
    checks = [phone.checks[name] for name in names if name in phone.checks]
    verdict = phone.verdict_of(*(check.name for check in checks))
    is_simulated = phone.now and phone.now.setup.origin == "simulated"
    reason = phone.obstacle or "; ".join(
        METRICS[check.name].title for check in checks if check.verdict != PASS
    )
    blame = "the bench is to blame: " if phone.blames_bench and verdict == FAIL else ""
    lines = [f"{phone.phone}{' (simulated)' if is_simulated else ''}: {verdict}: {blame}{reason}"]
    lines += [f"  {_check_line(check)}" for check in checks if check.verdict != PASS]
    return [one_line(line) for line in lines]


def build_lines(phone: PhoneComparison) -> list[str]:
    if not phone.then:
        return []
    return [
        one_line(f"  OS build then: {_build(phone.then) or 'unknown'} ({phone.then.date[:10]})"),
        one_line(f"  OS build now:  {_build(phone.now) or 'unknown'}"),
    ]


def _note(phone: PhoneComparison) -> str:
    return phone.obstacle or (immunity_text(phone.now) if phone.now and phone.now.is_immune else "")


def _phone_rows(phone: PhoneComparison) -> Iterator[dict]:
    """A row per check, or one row for a phone that has none."""
    common = {
        "phone": phone.phone,
        "os_build_then": _build(phone.then),
        "os_build_now": _build(phone.now),
        "note": _note(phone),
    }
    if not phone.checks:
        yield common | {
            "check": "records",
            "verdict": phone.verdict,
            "blame": phone.blame if phone.verdict == FAIL else "",
        }
    for name, check in phone.checks.items():
        verdict = phone.verdict_of(name)
        yield common | {
            "check": name,
            "verdict": verdict,
            "value": check.now.value,
            "baseline": check.then.value,
            "change": check.change,
            "limit": check.limit,
            "unit": METRICS[name].unit,
            "blame": phone.blame if verdict == FAIL else "",
        }


def comparison_table(comparison: Comparison, title: str) -> Table:
    phones = comparison.phones.values()
    rows = pd.DataFrame([row for phone in phones for row in _phone_rows(phone)], columns=list(COLUMNS))
    shown = pd.DataFrame(
        {"Phone": phone.phone, "Verdict": phone.verdict}
        | {
            METRICS[name].heading: f"{check.change:+z.2f}{_MARKS[check.verdict] * phone.is_judged}"
            for name, check in phone.checks.items()
        }
        for phone in phones
    )
    notes = [f"Each cell is a change. ! marks one over its limit, and ? one over {MARGINAL_SHARE:.0%} of it."]
    notes += [
        f"{phone.phone}: its OS build was {_build(phone.then)}, and is {_build(phone.now)}."
        for phone in phones
        if "" != _build(phone.then) != _build(phone.now) != ""
    ]
    for note in dict.fromkeys(filter(None, map(_note, phones))):
        names = [phone.phone for phone in phones if _note(phone) == note]
        notes.append(f"{'Every phone' if len(names) == len(phones) > 1 else ', '.join(names)}: {note}.")
    return Table(title, rows, shown, (*notes, *([bench_text(comparison)] if comparison.bench_faults else [])))


def report_comparison(report: Report, name: str, comparison: Comparison, title: str) -> None:
    """The table of changes, and an overlay plot for each phone that did not pass."""
    table = comparison_table(comparison, title)
    report.table(name, table.rows, title=title, notes=table.notes, shown=table.shown)
    for phone, plot in overlays(comparison).items():
        compared = comparison.phones[phone]
        plot_overlay(report, plot, phone, {"baseline": compared.then, "this run": compared.now})


def overlay_name(number: int, phone: str) -> str:
    """The number keeps like names apart."""
    return file_stem(f"overlay-{number:02}-{phone}").rstrip("-")


def overlays(comparison: Comparison) -> dict[str, str]:
    """A plot's name for each phone that did not pass and has both curves."""
    return {
        name: overlay_name(number, name)
        for number, (name, phone) in enumerate(comparison.phones.items(), 1)
        if phone.verdict != PASS and phone.checks
    }


def plot_overlay(report: Report, name: str, phone: str, profiles: Mapping[str, Profile | None]) -> None:
    """One phone's response in each labelled profile. A label has the same colour in every such plot."""
    drawn = {label: profile for label, profile in profiles.items() if profile and profile.figures}
    units = " or ".join(dict.fromkeys(profile.setup.level_unit for profile in drawn.values()))
    caption = "A triangle marks the best carrier, and the ticks mark the ends of the carrier range."
    with report.axes(name, phone, "Carrier (kHz)", f"Demodulated level ({units})", caption=caption) as axes:
        for label, profile in drawn.items():
            khz, level_db = np.transpose(profile.curve_khz_db)
            colour = f"C{list(profiles).index(label)}"
            axes.plot(khz, level_db, color=colour, label=label)
            for figure, marker in _MARKERS.items():
                at_khz = profile.figures[figure].value
                axes.plot(at_khz, np.interp(at_khz, khz, level_db), marker, color=colour, markersize=5)
        peaks_db = [max(db for _, db in profile.curve_khz_db) for profile in drawn.values()]
        band_db = max(profile.setup.band_db for profile in drawn.values())
        axes.set_ylim(min(peaks_db) - band_db - 10, max(peaks_db) + 3)
