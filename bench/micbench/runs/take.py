"""A stored take, as scripts see it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from micbench.errors import InputError
from micbench.runs.files import read_lossless
from micbench.runs.records import Clip, Header, Placement, TakeEntry
from micbench.runs.status import Status
from micbench.signals.audio import Audio


@dataclass(frozen=True, eq=False)
class Take:
    """One recording by all phones at once. Audio stays on disk until it is asked for."""

    folder: Path
    header: Header
    entry: TakeEntry

    @property
    def number(self) -> int:
        """Its number in the run. Readings and answers are counted too."""
        return self.entry.number

    @property
    def label(self) -> str:
        """The label that it was taken with."""
        return self.entry.label

    @property
    def tags(self) -> dict[str, Any]:
        """The tags that it was taken with."""
        return self.entry.tags

    @property
    def placement(self) -> Placement:
        """Where things really stood: `distance_m`, `axes`, `aim_m`, `seating`, `batch` and `talker`."""
        return self.entry.placement

    @property
    def clips(self) -> dict[str, Clip]:
        """Each phone's part of the take, with its `status`, and in `detail` the cause of a bad one."""
        return self.entry.clips

    @property
    def valid_phones(self) -> list[str]:
        """The phones whose recordings passed every check."""
        return [phone for phone, clip in self.clips.items() if clip.status == Status.OK]

    def offset_m(self, phone: str) -> float:
        """How far the phone stood from the beam's axis, with the sign of the bench file's offsets."""
        usual_m = next(known.offset_m for known in self.header.phones if known.name == phone)
        return self.placement.offsets_m.get(phone, usual_m) - self.placement.aim_m

    def recording(self, phone: str) -> Audio:
        """The audio of the phone's first microphone as it came, markers and all."""
        return self.channels(phone)[0]

    def channels(self, phone: str) -> list[Audio]:
        """As `recording`, for each microphone that the phone recorded with."""
        clip = self.clips[phone]
        if not clip.file:
            raise InputError(f"take {self.number} has no audio from {phone}: {clip.status}")
        return read_lossless(self.folder / clip.file, clip.checksum)

    def sound(self, name: str) -> Audio:
        """A playback's "loudspeaker" or "ultrasound" signal, or one of its references."""
        return read_lossless(self.folder / self.entry.sounds[name])[0]
