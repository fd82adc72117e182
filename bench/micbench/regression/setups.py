"""A setup: what a phone's figures were measured under. Figures can be judged only under the same one."""

import zlib

import numpy as np
from pydantic import BaseModel, ConfigDict

from micbench.runs.records import Origin, Phone
from micbench.runs.run import Run

SWEEP_OPTIONS = frozenset({"start_hz", "stop_hz", "step_hz", "dwell_s", "band_db", "drive_vpp", "distance_m"})


class Record(BaseModel):
    """A part of a baseline file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Setup(Record):
    """One phone's setup. Imported recordings have none of the optional parts."""

    origin: Origin
    audio_source: str
    serial: str
    level_unit: str
    sweep: str
    band_db: float
    emitter_curve: str
    drive_vpp: float | None = None
    distance_m: float | None = None
    amplifier_gain_db: float | None = None
    emitter: str = ""  # Its name. Naming an emitter that had none changes nothing.

    def differences(self, later: Setup) -> list[str]:
        """Each in words, such as "drive_vpp was 1.0, is 0.9"."""
        return [
            f"{key} was {setting_text(old)}, is {setting_text(new)}"
            for (key, old), (_, new) in zip(self, later, strict=True)
            if old != new and (key != "emitter" or (old and new))
        ]


def setting_text(value: object) -> str:
    return "unknown" if value in (None, "") else str(value)


def has_sweep(run: Run) -> bool:
    """Whether it is a run of table3 or of the regression suite, or an import."""
    return run.header.options.keys() >= SWEEP_OPTIONS


def distance_criterion(run: Run) -> tuple[float, float] | None:
    """The margin and the talker's level that define the run's maximum distances, if it has any."""
    options = run.header.options
    return (options["margin_db"], options["talker_db_spl"]) if "margin_db" in options else None


def level_unit(run: Run) -> str:
    if run.conditions.has_meter:
        return "dB SPL"
    if run.header.origin == "imported":
        return "dB against the pilot"
    return f"dB against the pilot at {run.header.bench['sound_card']['level_dbfs']:g} dBFS"


def emitter_curve_name(run: Run) -> str:
    curve = np.array(run.conditions.emitter_curve, "<f8")
    return f"checksum {zlib.crc32(curve.tobytes()):08x}" if curve.size else "none"


def setup_of(run: Run, phone: Phone) -> Setup:
    """From the run's header alone."""
    options, conditions, on_bench = run.options, run.conditions, run.header.origin != "imported"
    low_hz, high_hz = conditions.band_hz
    return Setup(
        origin=run.header.origin,
        audio_source=phone.source,
        serial=phone.serial,
        level_unit=level_unit(run),
        sweep=(
            f"{options.start_hz or low_hz:g} to {options.stop_hz or high_hz:g} Hz "
            f"in steps of {options.step_hz:g} Hz and {options.dwell_s * 1e3:g} ms"
        ),
        band_db=options.band_db,
        emitter_curve=emitter_curve_name(run),
        drive_vpp=(options.drive_vpp or conditions.drive_vpp) if on_bench else None,
        distance_m=options.distance_m if on_bench else None,
        amplifier_gain_db=conditions.amplifier_gain_db,
        emitter=conditions.emitter_name,
    )
