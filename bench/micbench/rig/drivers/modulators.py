"""Putting a signal on the carrier: a generator does it itself, and for a sound card it is computed."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from micbench.errors import InputError
from micbench.rig.config.bench_file import Bench
from micbench.rig.drivers.devices import Generator
from micbench.signals.audio import Audio
from micbench.signals.modulation import FADE_S, envelope, modulate, predistort, steady_carrier
from micbench.signals.stimuli import Step, Ultrasound
from micbench.signals.timeline import Timeline, emitter_track

ARB_RATE_HZ = 250_000
SIDEBAND_HZ = 8_000
USABLE_SHARE_OF_RATE = 0.45

# From a block of the signal, and the index of its first frame, to that block of the card's right channel.
LiveModulation = Callable[[np.ndarray, int], np.ndarray]


class Modulator(Protocol):
    """Each `prepare` leaves the output off, and returns any signal for the card's right channel."""

    steps_are_in_track: bool  # The steps fall exactly as scheduled, so nobody has to send them.

    def depth(self, route: str) -> float:
        """The AM depth that a full-scale signal should reach by that route."""

    def check(self, sound: Step | Ultrasound) -> None:
        """Raise InputError for a sound that this wiring cannot make."""

    def prepare_steps(self, timeline: Timeline) -> np.ndarray | None: ...

    def prepare_tone(self, step: Step, seconds: float) -> Audio | None: ...

    def prepare_signal(self, ultrasound: Ultrasound) -> Audio | None: ...

    def prepare_live(self, carrier: Ultrasound, seconds: float) -> LiveModulation: ...


class GeneratorModulator:
    """A generator makes the carrier. Speech reaches it through Modulation In, or as an uploaded waveform."""

    steps_are_in_track = False

    def __init__(self, generator: Generator, bench: Bench) -> None:
        self._generator, self._settings = generator, bench.generator
        self._rate_hz = round(bench.sound_card.rate_hz)
        self._card_share = bench.card_full_scale_vpp / 2 / bench.generator.modulation_in_v

    def depth(self, route: str = "modulation_in") -> float:
        if route == "arb":
            return 1.0
        return min((self._settings.max_external_depth or 1.0) * self._card_share, 1.0)

    def check(self, sound: Step | Ultrasound) -> None:
        if isinstance(sound, Ultrasound) and sound.route == "arb" and not self._generator.has_arb:
            raise InputError("this generator has no arbitrary waveforms: use the route modulation_in")

    def prepare_steps(self, timeline: Timeline) -> None:
        first = timeline.steps[0]
        self._generator.set_internal_am(first.carrier_hz, first.drive_vpp, first.probe_hz, first.depth)

    def prepare_tone(self, step: Step, seconds: float) -> None:
        self._generator.set_internal_am(step.carrier_hz, step.drive_vpp, step.probe_hz, step.depth)

    def prepare_signal(self, ultrasound: Ultrasound) -> Audio | None:
        if ultrasound.route != "arb":
            modulation = self.prepare_live(ultrasound, 0)
            return Audio(modulation(ultrasound.signal.at_rate(self._rate_hz).samples, 0), self._rate_hz)
        carried = modulate(ultrasound.signal, ultrasound.carrier_hz, ARB_RATE_HZ, ultrasound.scheme)
        # The generator stretches a waveform to its amplitude, so the amplitude carries the signal's own peak.
        peak = max(float(abs(carried.samples).max()), 0.01)
        self._generator.load_waveform(carried.samples / peak, ARB_RATE_HZ, ultrasound.drive_vpp * peak)
        return None

    def prepare_live(self, carrier: Ultrasound, seconds: float) -> LiveModulation:
        depth = self.depth()
        # The generator's setting turns the card's voltage into that depth; lacking one, the level does.
        gain = depth / self._card_share
        setting, card_level = (gain, 1.0) if self._settings.max_external_depth else (1.0, gain)
        self._generator.set_external_am(
            carrier.carrier_hz, carrier.drive_vpp, setting, suppressed_carrier=carrier.scheme == "suppressed"
        )
        return lambda signal, _: card_level * predistort(signal, carrier.scheme, depth)


class CardModulator:
    """The card's right channel plays the modulated carrier."""

    steps_are_in_track = True

    def __init__(self, bench: Bench) -> None:
        self._rate_hz, self._full_scale_vpp = round(bench.sound_card.rate_hz), bench.card_full_scale_vpp

    def depth(self, route: str = "modulation_in") -> float:
        return 1.0

    def check(self, sound: Step | Ultrasound) -> None:
        sideband_hz = sound.probe_hz if isinstance(sound, Step) else SIDEBAND_HZ
        if sound.carrier_hz + sideband_hz > USABLE_SHARE_OF_RATE * self._rate_hz:
            raise InputError(
                f"a sound card at {self._rate_hz} Hz cannot carry {sound.carrier_hz:g} Hz and its sidebands"
            )

    def prepare_steps(self, timeline: Timeline) -> np.ndarray:
        return emitter_track(timeline, self._full_scale_vpp, self._rate_hz)

    def prepare_tone(self, step: Step, seconds: float) -> Audio:
        time_s = np.arange(round(seconds * self._rate_hz)) / self._rate_hz
        tone = Audio(step.depth * np.sin(2 * np.pi * step.probe_hz * time_s), self._rate_hz)
        return self.prepare_signal(Ultrasound(tone, step.carrier_hz, step.drive_vpp))

    def prepare_signal(self, ultrasound: Ultrasound) -> Audio:
        carried = modulate(ultrasound.signal, ultrasound.carrier_hz, self._rate_hz, ultrasound.scheme)
        return carried.scaled(ultrasound.drive_vpp / self._full_scale_vpp)

    def prepare_live(self, carrier: Ultrasound, seconds: float) -> LiveModulation:
        last_frame, level = round(seconds * self._rate_hz), carrier.drive_vpp / self._full_scale_vpp

        def modulation(signal: np.ndarray, first_frame: int) -> np.ndarray:
            frames = first_frame + np.arange(len(signal))
            fade = (np.minimum(frames, last_frame - frames) / (FADE_S * self._rate_hz)).clip(0, 1)
            wave = steady_carrier(carrier.carrier_hz, self._rate_hz, len(signal), first_frame)
            return level * fade * envelope(signal, carrier.scheme) * wave

        return modulation
