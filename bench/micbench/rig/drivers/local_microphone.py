"""A microphone on this computer as one of the bench's recorders."""

from typing import Annotated

from pydantic import Field

from micbench.rig.drivers.parts import OpenParts
from micbench.rig.drivers.settings import RecorderSettings
from micbench.signals.units import Hz
from micbench_devices import LocalMicrophone, Recorder


class LocalMicrophoneSettings(RecorderSettings):
    """Any microphone on this computer: a laptop's own, one on USB, or a board of MEMS microphones."""

    device: Annotated[str, Field(min_length=1)] | int = Field(
        description="words from the input device's name, or its number; `python -m sounddevice` lists them"
    )
    channels: list[Annotated[int, Field(ge=1)]] | None = Field(default=None, min_length=1, max_length=8)
    rate_hz: Hz | None = Field(default=None, ge=16_000, le=384_000)

    def open(self, parts: OpenParts) -> Recorder:
        rate_hz = round(self.rate_hz) if self.rate_hz else None
        return LocalMicrophone(self.device, channels=self.channels, rate_hz=rate_hz)
