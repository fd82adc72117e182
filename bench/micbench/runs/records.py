"""What the journal holds. Stored runs must keep opening: new fields need defaults."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from micbench.errors import InputError
from micbench.signals.acoustics import Air
from micbench.signals.timeline import Timeline

AxisValue = float | str
USUAL_BAND_HZ = (20_000.0, 35_000.0)
Origin = Literal["measured", "simulated", "imported", "computed"]


def is_simulated(identities: Iterable[str]) -> bool:
    """Whether any of these instruments or phones is an emulator. Each says so in its identity."""
    return any("simulated" in identity.lower() for identity in identities)


@dataclass(frozen=True)
class Phone:
    """A phone of a run: as the bench file gives it, and as it described itself."""

    name: str
    kind: str = "adb"
    offset_m: float = 0.0
    source: str = ""
    is_reference: bool = False
    brand: str = ""
    model: str = ""
    serial: str = ""
    os_build: str = ""
    batch: int = 0  # From 1, where the phones outnumber the stack's places.
    is_controlled: bool = True  # False if a person records with it, and attaches the file after the run.

    def __post_init__(self) -> None:
        if self.kind == "app":  # Format 1 stored only the kind.
            object.__setattr__(self, "is_controlled", False)


def stacked_with(phones: Sequence[Phone], names: Iterable[str]) -> set[str]:
    """The phones that shared a batch with any of those named, and so met the bench in the same state."""
    names = set(names)
    batches = {phone.batch for phone in phones if phone.name in names}
    return {phone.name for phone in phones if phone.batch in batches}


@dataclass(frozen=True)
class Conditions:
    """What analysis needs to know of the bench. Imported recordings have none of the optional parts."""

    drive_vpp: float = 1.0
    amplifier_gain_db: float | None = None
    air: Air = field(default_factory=Air)
    emitter_diameter_m: float = 0.025
    emitter_curve: tuple[tuple[float, float], ...] = ()  # Hz, dB
    meter_tolerance_db: float | None = None
    safety: str = ""
    emitter_name: str = ""
    band_hz: tuple[float, float] = USUAL_BAND_HZ  # What a sweep covers unless it is told otherwise.
    carrier_db_spl: float | None = None  # At 1 m, `drive_vpp` and the emitter's peak, before air loss.

    @property
    def has_meter(self) -> bool:
        """Whether levels are in dB SPL, and not against the pilot."""
        return self.meter_tolerance_db is not None

    def carrier_at_db_spl(self, carrier_hz: float, drive_vpp: float, distance_m: float) -> float | None:
        """The carrier's level on the beam's axis, if the bench file gives the emitter's sensitivity."""
        if self.carrier_db_spl is None:
            return None
        gain_db = 20 * np.log10(drive_vpp / self.drive_vpp / distance_m) + self.emitter_db(carrier_hz)
        return float(self.carrier_db_spl + gain_db - self.air.loss_db_per_m(carrier_hz) * distance_m)

    def emitter_db(self, frequency_hz: ArrayLike) -> np.ndarray:
        """The emitter's response below its peak; flat when the bench file gives no curve."""
        frequency_hz = np.asarray(frequency_hz, dtype=float)
        if not self.emitter_curve:
            return np.zeros_like(frequency_hz)
        known_hz, level_db = np.transpose(self.emitter_curve)
        if frequency_hz.min() < known_hz[0] or frequency_hz.max() > known_hz[-1]:
            raise InputError(
                f"the emitter's curve covers {known_hz[0]:g}-{known_hz[-1]:g} Hz, "
                f"but the carriers span {frequency_hz.min():g}-{frequency_hz.max():g} Hz"
            )
        return np.interp(frequency_hz, known_hz, level_db - level_db.max())


@dataclass(frozen=True)
class Header:
    """What a run records once: what was run, on what, and when."""

    experiment: str
    options: dict[str, Any]
    seed: int
    origin: Origin
    conditions: Conditions
    phones: tuple[Phone, ...]
    bench: dict[str, Any] = field(default_factory=dict)  # The bench file's settings, defaults filled in.
    bench_path: str = ""
    simulator: dict[str, Any] | None = None  # How to build the embedded simulator again.
    instruments: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    started: str = ""
    finished: str = ""
    label: str = ""
    note: str = ""
    only: tuple[str, ...] = ()  # The phones that were chosen, if not all of the bench file's.
    file_digests: dict[str, str] = field(default_factory=dict)  # Of the files that the bench file names.


@dataclass(frozen=True)
class Placement:
    """Where things stand. A distance of None leaves the emitter where it is."""

    distance_m: float | None = None
    aim_m: float = 0.0  # The point of the phone stack that is on the beam's axis.
    seating: int = 0
    talker: bool = False  # The loudspeaker stands beside the emitter, not by the phones.
    axes: dict[str, AxisValue] = field(default_factory=dict, hash=False)  # Such as "angle_deg".
    batch: int = 0
    # The phones that this seating has moved from the bench file's offsets, and where to.
    offsets_m: dict[str, float] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Alignment:
    """Where a take's first frame falls in a recording, and how fast the recorder's clock ran."""

    start_s: float
    drift_ppm: float


@dataclass(frozen=True)
class Clip:
    """One phone's part of a take. An invalid clip keeps its audio, to be listened to."""

    status: str
    detail: str = ""
    attempt: int = 0
    file: str = ""
    checksum: int = 0
    alignment: Alignment | None = None
    settings: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class PilotLevel:
    """The meter's reading of the pilot alone, and the weight that the meter gives each of its tones."""

    level_db_spl: float
    tone_weights: tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What takes, readings and answers have in common."""

    number: int
    request: str  # The key of what was asked for, by which a resumed script gets it back.
    label: str
    placement: Placement  # With the distance that was reached.
    tags: dict[str, Any] = field(default_factory=dict)
    peak_drive_vpp: float = 0.0
    skipped_hz: tuple[float, ...] = ()  # Carriers over the exposure limits.
    moved: bool = False
    own_s: float = 0.0
    bench_s: float = 0.0  # Since the entry before, less the moves.
    position: int = 0  # Its place in the script's order, where that is not its number.
    is_set_aside: bool = False  # Kept, but no longer asked for, so it is in no result.


@dataclass(frozen=True, kw_only=True)
class TakeEntry(Entry):
    """A take as the journal holds it."""

    attempts: tuple[Timeline, ...]
    clips: dict[str, Clip]
    pilot: PilotLevel | None = None
    sounds: dict[str, str] = field(default_factory=dict)  # The files of what was played, and its references.


@dataclass(frozen=True, kw_only=True)
class Reading(Entry):
    """A meter reading, with the `label`, `tags` and `placement` that it was asked for with.

    `level_db_spl` is None when exposure limits forbade the carrier. If `under_range`, it is an upper bound.
    """

    level_db_spl: float | None
    weighting: str = "A"
    under_range: bool = False


@dataclass(frozen=True, kw_only=True)
class Answer(Entry):
    """What the operator answered to `rig.ask`."""

    prompt: str
    answer: str
