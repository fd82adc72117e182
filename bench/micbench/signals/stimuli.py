"""What a take can play."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from micbench.errors import InputError
from micbench.signals.audio import Audio
from micbench.signals.modulation import Scheme
from micbench.signals.units import check_carrier

SWEEP_DWELL_S = 0.028
"""How long each carrier of a sweep plays by default, in seconds."""
MIN_DWELL_S = 0.02
PROBE_HZ = 1000.0
PROBE_BANDS_HZ = ((200, 400), (860, 1_160), (1_680, 7_000))  # Clear of the pilot's tones.
# Noise suppressors spare a sound that is over this soon, if a rest this long follows.
BURST_S, REST_S = 0.13, 0.19
MAX_STEPS = 5_000
MAX_TAKE_S = 300
Route = Literal["modulation_in", "arb"]


def _check_ultrasound(carrier_hz: float, drive_vpp: float) -> None:
    check_carrier(carrier_hz)
    if not 0 < drive_vpp < math.inf:
        raise InputError(f"the drive must be above zero, not {drive_vpp} Vpp")


def _check_length(duration_s: float, hint: str = "") -> None:
    if not 0 < duration_s <= MAX_TAKE_S:
        raise InputError(f"a take must last between 0 and {MAX_TAKE_S} s, not {duration_s:.0f} s{hint}")


@dataclass(frozen=True)
class Step:
    """A carrier, modulated by a probe tone for `dwell_s` seconds.

    `probe_hz` is the tone's frequency, and `depth` its AM depth, from 0 to 1.
    A step of depth 0 is a rest: the carrier stays on, and the probe and the pilot are silent.
    """

    carrier_hz: float
    drive_vpp: float
    dwell_s: float = SWEEP_DWELL_S
    probe_hz: float = PROBE_HZ
    depth: float = 1.0

    def __post_init__(self) -> None:
        _check_ultrasound(self.carrier_hz, self.drive_vpp)
        if not self.dwell_s >= MIN_DWELL_S:
            raise InputError(
                f"a step must last at least {MIN_DWELL_S * 1e3:g} ms, not {self.dwell_s * 1e3:g} ms"
            )
        if not 0 <= self.depth <= 1:
            raise InputError(f"a probe's depth must be between 0 and 1, not {self.depth:g}")
        if not any(low_hz <= self.probe_hz <= high_hz for low_hz, high_hz in PROBE_BANDS_HZ):
            bands = ", ".join(f"{low_hz} to {high_hz}" for low_hz, high_hz in PROBE_BANDS_HZ)
            raise InputError(
                f"a probe of {self.probe_hz:g} Hz is not clear of the pilot. Choose from {bands} Hz"
            )


class Steps:
    """`steps` played in one take, over the loudspeaker's pilot. Each gives every phone a level."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps = tuple(steps)
        if not 0 < len(self.steps) <= MAX_STEPS:
            raise InputError(f"a take holds 1 to {MAX_STEPS} steps, not {len(self.steps)}")
        dwell_s = self.steps[0].dwell_s
        hint = f": did you mean steps of {dwell_s:g}ms?" if dwell_s >= MIN_DWELL_S * 1e3 else ""
        _check_length(sum(step.dwell_s for step in self.steps), hint)


class Sweep(Steps):
    """The carriers `carriers_hz` in turn, at one drive. The other arguments are those of a `Step`."""

    def __init__(
        self,
        carriers_hz: Iterable[float],
        drive_vpp: float,
        dwell_s: float = SWEEP_DWELL_S,
        probe_hz: float = PROBE_HZ,
        depth: float = 1.0,
    ) -> None:
        super().__init__(Step(float(hz), float(drive_vpp), dwell_s, probe_hz, depth) for hz in carriers_hz)


class Probe(Sweep):
    """One carrier with a probe tone. The arguments are those of a `Step`."""

    def __init__(
        self,
        carrier_hz: float,
        drive_vpp: float,
        dwell_s: float = 0.25,
        probe_hz: float = PROBE_HZ,
        depth: float = 1.0,
    ) -> None:
        super().__init__([carrier_hz], drive_vpp, dwell_s, probe_hz, depth)


def shuffled[Item](items: Sequence[Item]) -> list[Item]:
    """In an order that spreads neighbours far apart. It is the same in every release."""
    return [items[index] for index in sorted(range(len(items)), key=lambda index: index * 0.6180339887 % 1)]


class Bursts(Steps):
    """`steps` in short bursts with rests between, which a phone's noise suppression lets through.

    It takes about twice as long as `Steps`. The steps of each drive are shuffled, so that whatever a
    suppressor remembers of one step becomes scatter and not a slope. A long step is played in several parts.
    """

    def __init__(self, steps: Iterable[Step]) -> None:
        by_drive: dict[float, list[Step]] = defaultdict(list)
        for step in steps:
            count = math.ceil(step.dwell_s / BURST_S)
            by_drive[step.drive_vpp] += [replace(step, dwell_s=step.dwell_s / count)] * count
        played: list[Step] = []
        burst_s = math.inf
        for step in (step for same_drive in by_drive.values() for step in shuffled(same_drive)):
            if burst_s + step.dwell_s > BURST_S or step.drive_vpp != played[-1].drive_vpp:
                played.append(replace(step, dwell_s=REST_S, depth=0.0))
                burst_s = 0.0
            played.append(step)
            burst_s += step.dwell_s
        super().__init__([*played, *(replace(step, dwell_s=REST_S, depth=0.0) for step in played[-1:])])


@dataclass(frozen=True)
class Ultrasound:
    """A `signal` in -1..1 on a carrier, for a `Playback`.

    `scheme` is the modulation: "am", "suppressed" or "square_root". `route` is "modulation_in", through the
    sound card, or "arb", as an uploaded waveform. Only the first shares the loudspeaker's clock.
    """

    signal: Audio
    carrier_hz: float
    drive_vpp: float
    scheme: Scheme = "am"
    route: Route = "modulation_in"

    def __post_init__(self) -> None:
        _check_ultrasound(self.carrier_hz, self.drive_vpp)


@dataclass(frozen=True)
class Playback:
    """Sound from the loudspeaker, the emitter or both, starting together.

    `references` are stored with the take for scoring, and not played.
    """

    loudspeaker: Audio | None = None
    ultrasound: Ultrasound | None = None
    references: Mapping[str, Audio] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_length(self.duration_s)
        for name, audio in self.played.items():
            if not (peak := float(abs(audio.samples).max(initial=0))) <= 1:
                raise InputError(f"the {name} signal peaks at {peak:.2f}; full scale is 1")

    @property
    def played(self) -> dict[str, Audio]:
        sounds = {
            "loudspeaker": self.loudspeaker,
            "ultrasound": self.ultrasound.signal if self.ultrasound else None,
        }
        return {name: audio for name, audio in sounds.items() if audio is not None}

    @property
    def duration_s(self) -> float:
        return max((audio.duration_s for audio in self.played.values()), default=0.0)


Stimulus = Steps | Playback


def carriers_between(start_hz: float, stop_hz: float, step_hz: float) -> list[float]:
    """The carriers of a sweep, both ends included where the step fits."""
    check_carrier(start_hz)
    check_carrier(stop_hz)
    if stop_hz <= start_hz:
        raise InputError(f"the sweep must stop ({stop_hz:g} Hz) above its start ({start_hz:g} Hz)")
    if step_hz <= 0:
        raise InputError(f"the step must be above zero, not {step_hz:g} Hz")
    count = int(min((stop_hz - start_hz) / step_hz, 1e9) + 1e-9) + 1
    if not 5 <= count <= MAX_STEPS:
        raise InputError(f"steps of {step_hz:g} Hz give {count} carriers; a sweep takes 5 to {MAX_STEPS}")
    return [start_hz + index * step_hz for index in range(count)]
