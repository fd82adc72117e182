"""A phone's row of Table III, from its findings in one or more seatings."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from micbench.carriers.distance import Criterion, Distance, SpeechCriterion, measured_distance
from micbench.carriers.findings import Finding
from micbench.carriers.problems import NO_DEMODULATION, RUN_STOPPED, UNCONFIRMED, Problem
from micbench.carriers.response import Edge, Response
from micbench.runs.records import Phone
from micbench.runs.status import Status

COLUMNS = (
    *("phone", "model", "brand", "status", "low_khz", "high_khz", "best_khz"),
    *("max_distance_m", "distance_low_m", "distance_high_m"),
    *("speech_distance_m", "speech_low_m", "speech_high_m", "speech_bound"),
    *("low_error_khz", "high_error_khz", "best_error_khz"),
    *("low_bound", "high_bound", "best_bound", "distance_bound", "second_low_khz", "second_high_khz"),
    *("peak_db", "floor_db", "slope_db_per_db", "linear_drive_vpp", "noise_suppression"),
    *("echo_db", "echo_delay_ms", "repeats", "note"),
)


def _mean_error(values: Sequence[float] | np.ndarray) -> float:
    """The 95 % half-width of their mean, by Student's t."""
    count = len(values)
    return float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(count)) if count > 1 else 0.0


def _carrier_columns(name: str, edges: Sequence[Edge]) -> dict:
    """The mean. Its error is what repeats leave of each one's own, or their spread if that is more."""
    carriers_hz = [edge.hz for edge in edges]
    chance_hz, lasting_hz = np.mean([(edge.chance_error_hz, edge.lasting_error_hz) for edge in edges], axis=0)
    chance_hz /= np.sqrt(len(edges))
    return {
        f"{name}_khz": np.mean(carriers_hz) / 1e3,
        f"{name}_error_khz": np.hypot(lasting_hz, np.maximum(chance_hz, _mean_error(carriers_hz))) / 1e3,
        f"{name}_bound": max(edge.bound for edge in edges),
    }


def _pooled_distance(distances: Sequence[Distance]) -> Distance:
    # The meter's error is the same in every seating, so the interval does not shrink with repeats.
    middle, low, high = np.log(
        [(distance.distance_m, distance.low_m, distance.high_m) for distance in distances]
    ).T
    mean, spread = middle.mean(), _mean_error(middle)
    ends = mean - np.hypot(mean - low.mean(), spread), mean + np.hypot(high.mean() - mean, spread)
    distance_m, low_m, high_m = np.exp([mean, *ends])
    return Distance(distance_m, low_m, high_m, max(distance.bound for distance in distances))


def bounded_distance(finding: Finding, criterion: Criterion) -> Distance:
    """Where the criterion is met, as a bound if that lies beyond the positions or the carriers tried."""
    distance = measured_distance(finding.law, criterion, finding.level_error_db).within(*finding.visited_m)
    if finding.response.best.bound and not distance.bound:
        return distance.at_least(distance.distance_m)  # A better carrier may lie beyond the sweep.
    return distance


def tone_distance(finding: Finding, criterion: Criterion) -> Distance | Problem | None:
    """The maximum distance in one seating. None without a meter."""
    if finding.law_problem or not finding.law.conditions.has_meter:
        return finding.law_problem
    distance = bounded_distance(finding, criterion)
    return finding.failed_visit if distance.bound and finding.failed_visit else distance


def _notes(findings: Sequence[Finding], linear_vpp: float) -> list[str]:
    response, notes = findings[0].response, []
    if beyond := max(finding.response.best.bound for finding in findings):
        option = "--stop" if beyond == "at least" else "--start"
        notes.append(f"its peak may lie beyond the sweep, so these are bounds: widen the sweep with {option}")
    if response.second_band_hz:
        notes.append(
            "it has a second range, from {:.2f} to {:.2f} kHz".format(
                *np.divide(response.second_band_hz, 1e3)
            )
        )
    if response.suppresses:
        notes.append("it has noise suppression, and was measured in bursts")
    if linear_vpp < response.drive_vpp:
        notes.append(
            f"levels are scaled up by the square law from {linear_vpp / response.drive_vpp:.0%} of the "
            "drive, as louder sweeps clipped, compressed, failed or were over the exposure limits"
        )
    return notes


def _response_columns(response: Response) -> dict:
    columns: dict = {"noise_suppression": response.suppresses}
    if response.second_band_hz:
        columns["second_low_khz"], columns["second_high_khz"] = np.divide(response.second_band_hz, 1e3)
    if echo := max(response.curve.echoes, key=lambda echo: echo.ripple_db, default=None):
        columns |= {"echo_db": echo.strength_db, "echo_delay_ms": echo.delay_s * 1e3}
    return columns


def _unconfirmed(findings: Sequence[Finding]) -> Problem | None:
    """An emitter's own sound hardly depends on the carrier, so a band with two edges speaks for itself."""
    if any(
        finding.is_confirmed or not (finding.response.low.bound or finding.response.high.bound)
        for finding in findings
    ):
        return None
    if np.isnan(findings[0].response.distance_m) or np.ptp(findings[0].response.curve.level_db) > 10:
        return None
    return Problem(
        UNCONFIRMED,
        "with no meter to hear it and no second position, this may be the emitter's own distortion",
    )


def table3_row(
    phone: Phone, results: Sequence[Finding | Problem], criterion: Criterion, speech: SpeechCriterion | None
) -> dict:
    """Each column stands or falls alone. The status is that of the first figure that is missing."""
    row: dict = {"phone": phone.name, "model": phone.model, "brand": phone.brand}
    findings = [result for result in results if isinstance(result, Finding)]
    problems = [result for result in results if isinstance(result, Problem)]
    if not findings:
        problem = problems[-1] if problems else RUN_STOPPED
        if problem.status == NO_DEMODULATION:
            row["floor_db"] = max(problem.floor_db for problem in problems if problem.floor_db is not None)
        return row | {"status": problem.status, "note": problem.detail}

    responses = [finding.response for finding in findings]
    curves = responses + [response for finding in findings for response in finding.near_responses]
    for name in ("low", "high", "best"):
        row |= _carrier_columns(name, [getattr(response, name) for response in curves])
    outcomes = [tone_distance(finding, criterion) for finding in findings]
    lacks = [outcome for outcome in outcomes if isinstance(outcome, Problem)]
    if distances := [outcome for outcome in outcomes if isinstance(outcome, Distance)]:
        distance, problems, lacks = _pooled_distance(distances), problems + lacks, []
        row |= {
            "max_distance_m": distance.distance_m,
            "distance_low_m": distance.low_m,
            "distance_high_m": distance.high_m,
            "distance_bound": distance.bound,
        }
    if speech and distances:
        hidden = _pooled_distance(
            [bounded_distance(finding, speech) for finding in findings if not finding.law_problem]
        )
        row |= {
            "speech_distance_m": hidden.distance_m,
            "speech_low_m": hidden.low_m,
            "speech_high_m": hidden.high_m,
            "speech_bound": hidden.bound,
        }
    lack = lacks[-1] if lacks else _unconfirmed(findings)
    linear_vpp = min(response.linear_drive_vpp for response in responses)
    notes = [lack.detail] if lack else []
    notes += [f"one seating failed ({problem.status})" for problem in problems] + _notes(findings, linear_vpp)
    return {
        **row,
        **_response_columns(responses[0]),
        "status": lack.status if lack else Status.OK,
        "peak_db": np.mean([response.peak_db for response in responses]),
        "slope_db_per_db": np.mean([response.slope for response in responses]),
        "linear_drive_vpp": linear_vpp,
        "repeats": len(findings),
        "note": ". ".join(note[0].upper() + note[1:] if index else note for index, note in enumerate(notes)),
    }
