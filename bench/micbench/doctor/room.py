"""The room's background noise, and its echoes of the ultrasound."""

from collections.abc import Iterator
from statistics import median

from micbench.carriers.problems import Problem
from micbench.carriers.sweeps import sweep_carriers
from micbench.doctor.checks import Check, Verdict
from micbench.doctor.ramp import CARRIERS_HZ
from micbench.rig.rig import Rig
from micbench.runs.records import PilotLevel
from micbench.signals.stimuli import Step, carriers_between

PILOT, NOISE, ECHOES = "pilot", "room's noise", "room's echoes"
NOISE_READINGS = 5
LOUD_ROOM_DB = 55
ECHO_SPAN_HZ, ECHO_STEP_HZ = 10_000, 100


def check_noise(rig: Rig, pilot: PilotLevel | None) -> Iterator[Check]:
    """The background, and the pilot's margin over it. A person is asked for one reading only."""
    if not pilot:
        yield Check(PILOT, Verdict.SKIPPED, "there is no meter to read it")
        return
    count = 1 if rig.meter_needs_operator else NOISE_READINGS
    readings = [rig.read_meter(label="background") for _ in range(count)]
    levels_db = [reading.level_db_spl or 0.0 for reading in readings]
    usual_db = median(levels_db)
    margin_db = pilot.level_db_spl - usual_db
    yield Check(PILOT, Verdict.OK, f"{pilot.level_db_spl:.1f} dB SPL, {margin_db:.0f} dB over the background")
    detail = f"{'under ' if all(reading.under_range for reading in readings) else ''}{usual_db:.0f} dBA"
    if count > 1:
        detail += f"; {count} readings of a second ran from {min(levels_db):.0f} to {max(levels_db):.0f}"
    if usual_db > LOUD_ROOM_DB:
        yield Check(
            NOISE, Verdict.NOTE, f"{detail}. It may hide weak phones' tones: switch fans off, or move"
        )
    else:
        yield Check(NOISE, Verdict.OK, detail)


def check_echoes(rig: Rig, phone: str, step: Step, distance_m: float) -> Check:
    """Sweep finely round the step's carrier. An echo shows as a ripple, whose period gives its delay."""
    known_hz = [frequency_hz for frequency_hz, _ in rig.conditions.emitter_curve] or CARRIERS_HZ
    low_hz = max(min(step.carrier_hz - ECHO_SPAN_HZ / 2, known_hz[-1] - ECHO_SPAN_HZ), known_hz[0])
    carriers_hz = carriers_between(low_hz, min(low_hz + ECHO_SPAN_HZ, known_hz[-1]), ECHO_STEP_HZ)
    response = sweep_carriers(rig, carriers_hz, distance_m, drive_vpp=step.drive_vpp, phones=[phone])[phone]
    if isinstance(response, Problem):
        return Check(ECHOES, Verdict.SKIPPED, f"{phone} gave no curve to find them in: {response.status}")
    if not response.curve.echoes:
        return Check(ECHOES, Verdict.OK, f"no ripple stands out in the response of {phone}")
    speed_m_per_s = rig.conditions.air.speed_m_per_s
    echoes = [
        f"one is {-echo.strength_db:.0f} dB under the direct sound, on a path "
        f"{100 * echo.delay_s * speed_m_per_s:.0f} cm longer"
        for echo in response.curve.echoes
    ]
    advice = "Table III takes their ripple out, but is more exact if you clear or pad those surfaces"
    return Check(ECHOES, Verdict.NOTE, f"{'; '.join(echoes)}. {advice}")
