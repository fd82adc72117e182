"""The stimulus file: a carrier sweep for any player, and the description that goes with it."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import TypeAdapter, ValidationError

from micbench.carriers.sweeps import fixed_sweeps, halved_drives_vpp
from micbench.errors import InputError
from micbench.rig.config.bench_reader import read_text
from micbench.signals.audio import Audio, write_wav
from micbench.signals.stimuli import Sweep, carriers_between
from micbench.signals.timeline import Timeline, emitter_track, loudspeaker_track, schedule

FILE_RATE_HZ = 192_000
VERSION_1_DRIVES = (1.0, 0.5, 0.25)
FILE_PEAK = 0.9
FILE_MARKER_RMS = 0.05
FILE_LEAD_S = 0.5  # Players fade in, and cut the end short.
FILE_PAUSE_S = 0.2  # Between takes, so that a noise suppressor hears no long pilot.


@dataclass(frozen=True)
class StimulusFile:
    """What stimulus.json holds."""

    start_hz: float
    stop_hz: float
    step_hz: float
    version: Literal[1, 2] = 1

    def timelines(self) -> list[Timeline]:
        """The file's takes. Recordings are analysed against these, so a change here needs a new version."""
        carriers_hz = carriers_between(self.start_hz, self.stop_hz, self.step_hz)
        takes = (
            fixed_sweeps(carriers_hz, halved_drives_vpp(1.0))
            if self.version == 2
            else [Sweep(carriers_hz, drive) for drive in VERSION_1_DRIVES]
        )
        # The markers follow from the sweep, so that a recording of another sweep is not taken for this one's.
        first = zlib.crc32(np.array(carriers_hz, "<f8").tobytes()) * len(takes)
        return [schedule(first + index, take.steps) for index, take in enumerate(takes)]

    def channels(self) -> list[Audio]:
        """What the loudspeaker and the emitter play."""
        timelines, pause = self.timelines(), (0, round(FILE_PAUSE_S * FILE_RATE_HZ))
        left = [loudspeaker_track(timeline, None, FILE_MARKER_RMS, FILE_RATE_HZ) for timeline in timelines]
        right = [emitter_track(timeline, 1 / FILE_PEAK, FILE_RATE_HZ) for timeline in timelines]
        joined = (np.concatenate([np.pad(track, pause) for track in tracks]) for tracks in (left, right))
        return [Audio(np.pad(samples, round(FILE_LEAD_S * FILE_RATE_HZ)), FILE_RATE_HZ) for samples in joined]

    def options(self) -> dict[str, Any]:
        """The options of the experiment `table3` that describe this sweep."""
        return {"start_hz": self.start_hz, "stop_hz": self.stop_hz, "step_hz": self.step_hz}


_STIMULUS_FILE = TypeAdapter(StimulusFile)


def write_stimulus(
    folder: Path, start_hz: float = 20_000, stop_hz: float = 35_000, step_hz: float = 100
) -> Path:
    """Write into `folder` a sweep from `start_hz` to `stop_hz`, in steps of `step_hz`, for any player.

    Channel 1 is the loudspeaker's, and channel 2 the emitter's. Returns the sound file's path.
    """
    stimulus = StimulusFile(float(start_hz), float(stop_hz), float(step_hz), version=2)
    channels = stimulus.channels()
    if (folder / "stimulus.json").exists() and read_stimulus(folder) != stimulus:
        raise InputError(f"{folder} holds another sweep, which its recordings need. Choose another --out")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "stimulus.json").write_bytes(_STIMULUS_FILE.dump_json(stimulus, indent=2))
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    write_wav(folder / "stimulus.wav", *channels, subtype="PCM_24")
    return folder / "stimulus.wav"


def read_stimulus(folder: Path) -> StimulusFile:
    path = folder / "stimulus.json"
    if not path.is_file():
        raise InputError(f"{folder} has no stimulus.json: give the folder that `micbench stimulus` wrote")
    try:
        return _STIMULUS_FILE.validate_json(read_text(path))
    except ValidationError as error:
        raise InputError(f"{path} is damaged: {error.errors()[0]['msg']}") from None
