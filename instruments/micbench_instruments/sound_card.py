"""A sound card, through sounddevice and PortAudio."""

import contextlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .base import Input, Player, Process, StreamReport
from .errors import SettingError
from .portaudio import Device, Transfer, load_sounddevice
from .samples import block_count, frame_count, processed, stereo_samples


@dataclass(frozen=True)
class CardInfo:
    name: str  # With its host API, as `SoundCard` takes it.
    inputs: int
    outputs: int
    default_rate_hz: int

    def __str__(self) -> str:
        return f"{self.name} ({self.inputs} in, {self.outputs} out, {self.default_rate_hz} Hz)"


def list_sound_cards() -> list[CardInfo]:
    return [_describe(device) for device in load_sounddevice().query_devices()]


def _describe(device: dict) -> CardInfo:
    name = f"{device['name']}, {load_sounddevice().query_hostapis(device['hostapi'])['name']}"
    rate_hz = round(device["default_samplerate"])
    return CardInfo(name, device["max_input_channels"], device["max_output_channels"], rate_hz)


class SoundInput(Input):
    """The first channel of an input device, such as a USB microphone. `device` is some words of its name."""

    def __init__(self, device: Device, rate_hz: int) -> None:
        self.device, self.rate_hz = device, rate_hz
        self.identity = _check(device, rate_hz, "input", channels=1).name

    def record(self, seconds: float) -> np.ndarray:
        recording = np.zeros(frame_count(seconds, self.rate_hz), np.float32)

        def keep(frame: int, block: np.ndarray, _: None) -> None:
            part = recording[frame : frame + len(block)]
            part[:] = block[: len(part), 0]

        with contextlib.closing(
            Transfer(self.device, self.rate_hz, len(recording), keep, inputs=1)
        ) as transfer:
            transfer.finish()
            transfer.refuse_dropouts()
        return recording


class SoundCard(Player):
    """`device` is some words of the card's name, or None for the system's default.

    It records from `input_device`, or else from the same card's input.
    """

    def __init__(self, device: Device, rate_hz: int, input_device: Device = None) -> None:
        self._device, self._input_device, self.rate_hz = device, input_device, rate_hz
        self._playback: Transfer | None = None
        self.identity = _check(device, rate_hz, "output", channels=2).name

    def play(self, samples: np.ndarray) -> None:
        stereo = stereo_samples(samples)
        self.stop()

        def fill(frame: int, _: None, block: np.ndarray) -> None:
            part = stereo[frame : frame + len(block)]
            block[: len(part)] = part

        self._playback = Transfer(self._device, self.rate_hz, len(stereo), fill, outputs=2)
        self._playback.wait_for_first_frame()

    def wait(self) -> None:
        if self._playback:
            try:
                self._playback.finish()
                self._playback.refuse_dropouts()
            finally:
                self.stop()

    def stop(self) -> None:
        playback, self._playback = self._playback, None
        if playback:
            playback.close()

    def record(self, seconds: float) -> np.ndarray:
        return self._input.record(seconds)

    def stream(self, process: Process, block_frames: int, seconds: float) -> StreamReport:
        frames = block_frames * block_count(seconds, self.rate_hz, block_frames)
        devices = (self._input.device, self._device)
        self.stop()

        def relay(_: int, heard: np.ndarray, played: np.ndarray) -> None:
            played[:] = processed(process, heard[:, 0].copy())

        transfer = Transfer(
            devices, self.rate_hz, frames, relay, inputs=1, outputs=2, block_frames=block_frames
        )
        with contextlib.closing(transfer):
            transfer.finish()
        return StreamReport(transfer.latency_s, transfer.dropouts, transfer.added_latency_s)

    def close(self) -> None:
        self.stop()

    @cached_property
    def _input(self) -> SoundInput:
        device = _input_beside(self._device) if self._input_device is None else self._input_device
        return SoundInput(device, self.rate_hz)


def _input_beside(output: Device) -> Device:
    """Windows lists one card as "Speakers (CARD)" and "Line (CARD)", and not as one device."""
    if output is None:
        return None
    sounddevice = load_sounddevice()
    card = sounddevice.query_devices(output, "output")
    if card["max_input_channels"]:
        return int(card["index"])
    product = card["name"].partition("(")[2]
    inputs = [
        device["index"]
        for device in sounddevice.query_devices()
        if device["max_input_channels"]
        and (device["hostapi"], device["name"].partition("(")[2]) == (card["hostapi"], product)
    ]
    if not product or len(inputs) != 1:
        raise SettingError(
            f"cannot tell which input belongs to {card['name']}. Name it as input_device. {_choices('input')}"
        )
    return inputs[0]


def _check(device: Device, rate_hz: int, kind: str, channels: int) -> CardInfo:
    sounddevice = load_sounddevice()
    try:
        card = _describe(sounddevice.query_devices(device, kind))
    except (ValueError, sounddevice.PortAudioError) as error:
        wanted = "the default" if device is None else repr(device)
        raise SettingError(
            f"{wanted} is not the name of exactly one sound {kind}. {_choices(kind)}"
        ) from error
    try:
        getattr(sounddevice, f"check_{kind}_settings")(device, channels, samplerate=rate_hz)
    except sounddevice.PortAudioError as error:
        raise SettingError(
            f"{card.name} cannot open {channels} {kind} channel(s) at {rate_hz} Hz ({error}). Its "
            f"default rate is {card.default_rate_hz} Hz: use that, or change it in the sound settings"
        ) from error
    return card


def _choices(kind: str) -> str:
    cards = [str(card) for card in list_sound_cards() if getattr(card, f"{kind}s")]
    return f"There are: {'; '.join(cards) or 'none'}"
