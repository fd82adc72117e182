"""When each thing happens in a take, in seconds from the first frame played.

| opening marker | guard | body | guard | closing marker |, with ultrasound in the body only.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from micbench.signals import markers
from micbench.signals.audio import Audio
from micbench.signals.modulation import FADE_S, envelope, fade, oscillator
from micbench.signals.stimuli import PROBE_HZ, REST_S, Step

OPENING_S = 0.06
GUARD_S = 0.08
BODY_START_S = OPENING_S + markers.MARKER_S + GUARD_S
# Just far enough apart to tell in one step: a sharp resonance treats wider sidebands differently.
PROBES_HZ = (1000.0, 960.0, 1040.0)
CHECK_DWELL_S = 0.1
# The pilot reaches this far into a rest, since the generator keeps time less well than the sound card.
PILOT_MARGIN_S = 0.02


@dataclass(frozen=True)
class TimedStep:
    """A step, and the span in which it was certainly in force."""

    carrier_hz: float
    drive_vpp: float
    probe_hz: float
    start_s: float
    stop_s: float
    is_check: bool = False
    depth: float = 1.0


@dataclass(frozen=True)
class Timeline:
    number: int
    body_s: float
    steps: tuple[TimedStep, ...] = ()

    @property
    def probed(self) -> list[TimedStep]:
        """The steps that are not rests, with a check step at each end."""
        return [step for step in self.steps if step.depth]

    @property
    def has_bursts(self) -> bool:
        return any(not step.depth for step in self.steps)

    @property
    def marker_numbers(self) -> tuple[int, int]:
        return 2 * self.number, 2 * self.number + 1

    @property
    def closing_s(self) -> float:
        # Whole hundredths are whole samples at every usual rate, so rounding never reads as drift.
        return round(BODY_START_S + self.body_s + GUARD_S, 2)

    @property
    def duration_s(self) -> float:
        return self.closing_s + markers.MARKER_S + 0.02


def schedule(number: int, steps: Sequence[Step], extra_s: float = 0.0, slack_s: float = 0.0) -> Timeline:
    """The steps back to back, each `extra_s` longer, between two copies of a check step."""
    middle = sorted(
        (step for step in steps if step.depth), key=lambda step: (-step.drive_vpp, step.carrier_hz)
    )
    middle = [step for step in middle if step.drive_vpp == middle[0].drive_vpp] or list(steps)
    check = replace(middle[len(middle) // 2], dwell_s=CHECK_DWELL_S, depth=middle[0].depth or 1.0)
    # The probes hop in an order that never repeats, so the steps can be found in the audio at one lag only.
    # A rest already has the next step's probe, which saves the generator a command.
    hops = np.cumsum(
        [0]
        + [
            (1 + int(index**2 * 0.6180339887 % 1 < 0.5)) * bool(steps[index - 1].depth)
            for index in range(1, len(steps))
        ]
    )
    probes_hz = [PROBES_HZ[1], *(PROBES_HZ[hop % 3] for hop in hops), PROBES_HZ[1]]
    planned = [(step, probe_hz, False) for step, probe_hz in zip(steps, probes_hz[1:-1], strict=True)]
    planned = [(check, probes_hz[0], True), *planned, (check, probes_hz[-1], True)]
    if not steps[0].depth:  # Switching the output on takes a while, and a late burst would miss its pilot.
        planned.insert(0, (replace(check, dwell_s=steps[0].dwell_s, depth=0.0), probes_hz[0], False))
    timed, start_s = [], BODY_START_S
    for step, probe_hz, is_check in planned:
        stop_s = start_s + step.dwell_s + extra_s
        probe_hz += step.probe_hz - PROBE_HZ
        timed.append(
            TimedStep(step.carrier_hz, step.drive_vpp, probe_hz, start_s, stop_s, is_check, step.depth)
        )
        start_s = stop_s
    return Timeline(number, start_s - BODY_START_S + slack_s, tuple(timed))


def body_track(timeline: Timeline, body: Audio | None, rate_hz: int) -> np.ndarray:
    """A whole take's worth of samples, silent but for the body."""
    if body is None:
        return np.zeros(round(timeline.duration_s * rate_hz), np.float32)
    samples = body.at_rate(rate_hz).cut(-BODY_START_S, timeline.duration_s).samples
    return np.clip(samples, -1, 1).astype(np.float32)  # Resampling can overshoot full scale.


def loudspeaker_track(timeline: Timeline, body: Audio | None, rms: float, rate_hz: int) -> np.ndarray:
    """The markers round the body, and the pilot if there are steps. It pauses in their rests."""
    track = body_track(timeline, body, rate_hz)
    if timeline.steps:
        pilot = rms * markers.pilot(timeline.duration_s, rate_hz)
        for rest in (step for step in timeline.steps if not step.depth):
            first, last = (
                round(at_s * rate_hz)
                for at_s in (
                    max(rest.start_s, rest.stop_s - REST_S) + PILOT_MARGIN_S,
                    rest.stop_s - PILOT_MARGIN_S,
                )
            )
            if last - first > 2 * FADE_S * rate_hz:
                pilot[first:last] *= 1 - fade(np.ones(last - first), rate_hz)
        track += pilot
    for number, start_s in zip(timeline.marker_numbers, (OPENING_S, timeline.closing_s), strict=True):
        marker = markers.marker(number, rate_hz)
        track[round(start_s * rate_hz) :][: len(marker)] += rms * marker
    return track


def emitter_track(timeline: Timeline, full_scale_vpp: float, rate_hz: int) -> np.ndarray:
    """The steps modulated on the host, for a sound card that stands in for the generator."""
    steps = timeline.steps
    counts = np.diff(
        [round(time_s * rate_hz) for time_s in (steps[0].start_s, *(step.stop_s for step in steps))]
    )
    carrier_hz, probe_hz, drive_vpp, depth = (
        np.repeat([getattr(step, name) for step in steps], counts)
        for name in ("carrier_hz", "probe_hz", "drive_vpp", "depth")
    )
    peak, depth = _eased(drive_vpp, rate_hz) / full_scale_vpp, _eased(depth, rate_hz)
    carrier_hz = carrier_hz[0] + _eased(carrier_hz - carrier_hz[0], rate_hz)
    body = peak * envelope(depth * oscillator(probe_hz, rate_hz), "am") * oscillator(carrier_hz, rate_hz)
    return body_track(timeline, Audio(fade(body, rate_hz), rate_hz), rate_hz)


def _eased(values: np.ndarray, rate_hz: int) -> np.ndarray:
    """Each jump as a short ramp, since a jump would click."""
    ramp = round(FADE_S * rate_hz)
    total = np.cumsum(np.r_[np.zeros(ramp), values])
    return (total[ramp:] - total[:-ramp]) / ramp
