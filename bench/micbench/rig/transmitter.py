"""Making the sound of one take: the loudspeaker's track, and the ultrasound in step with it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from micbench.errors import InputError
from micbench.rig.config.bench_file import Bench
from micbench.rig.safety.output import Output
from micbench.signals.audio import Audio
from micbench.signals.modulation import modulate, predistort
from micbench.signals.stimuli import Playback, Step, Ultrasound
from micbench.signals.timeline import (
    BODY_START_S,
    GUARD_S,
    PROBES_HZ,
    TimedStep,
    Timeline,
    body_track,
    emitter_track,
    loudspeaker_track,
    schedule,
)
from micbench_instruments import Clock, InstrumentError, Player
from micbench_instruments.keysight import MIN_DRIVE_VPP

MODULATION_IN_FULL_SCALE_V = 5.0
MAX_AM_DEPTH = 1.2
ARB_RATE_HZ = 250_000
MIN_DWELL_SHARE = 0.6  # A late host catches up by shortening steps, down to this.
SIDEBAND_HZ = 8_000


class Stage:
    """With no generator, the sound card's right channel carries the modulated signal itself.

    Each way of playing calls `ready` once the generator is set up, just before the first sound.
    """

    def __init__(self, bench: Bench, player: Player, output: Output | None, clock: Clock) -> None:
        self._bench, self._player, self._output, self._clock = bench, player, output, clock
        self._rate_hz = player.rate_hz
        self._extra_step_s = 0.0  # Grows when the generator answers too slowly for the dwell.
        self.marker_rms = 10 ** (bench.sound_card.level_dbfs / 20)

    def depth(self, route: str = "modulation_in") -> float:
        """The AM depth that a full-scale signal should reach by that route."""
        if not self._output or route == "arb":
            return 1.0
        return min(MAX_AM_DEPTH * self._card_share, 1.0)

    @property
    def _card_share(self) -> float:
        return self._bench.card_full_scale_vpp / 2 / MODULATION_IN_FULL_SCALE_V

    def check_drive(self, drive_vpp: float) -> None:
        if drive_vpp > (max_vpp := self._bench.generator.max_vpp):
            raise InputError(f"a drive of {drive_vpp:g} Vpp is above the bench file's max_vpp of {max_vpp:g}")
        if self._output and drive_vpp < MIN_DRIVE_VPP:
            raise InputError(
                f"a drive of {drive_vpp:g} Vpp is below the generator's least, {MIN_DRIVE_VPP:g}"
            )

    def check(self, sound: Step | Ultrasound) -> None:
        self.check_drive(sound.drive_vpp)
        sideband_hz = max(PROBES_HZ) if isinstance(sound, Step) else SIDEBAND_HZ
        if not self._output and sound.carrier_hz + sideband_hz > 0.45 * self._rate_hz:
            raise InputError(
                f"a sound card at {self._rate_hz} Hz cannot carry {sound.carrier_hz:g} Hz and its sidebands"
            )
        if (
            self._output
            and isinstance(sound, Ultrasound)
            and sound.route == "arb"
            and not self._output.generator.has_arb
        ):
            raise InputError("this generator has no arbitrary waveforms: use the route modulation_in")

    def play_steps(self, number: int, steps: Sequence[Step], ready: Callable[[], None]) -> Timeline:
        """Returns the steps as they really fell."""
        if not self._output:
            timeline = schedule(number, steps)
            ready()
            with self._playing(
                timeline, None, emitter_track(timeline, self._bench.card_full_scale_vpp, self._rate_hz)
            ):
                return timeline
        timeline = schedule(number, steps, self._extra_step_s, slack_s=0.01 + self._extra_step_s)
        generator, first = self._output.generator, timeline.steps[0]
        generator.set_internal_am(first.carrier_hz, first.drive_vpp, first.probe_hz, first.depth)
        ready()
        timed: list[TimedStep] = []
        waits_s = []
        with self._playing(timeline, None, None) as began_s, self._body(timeline, began_s):
            for step in timeline.steps:
                if timed:
                    drive_vpp = None if step.drive_vpp == timed[-1].drive_vpp else step.drive_vpp
                    depth = None if step.depth == timed[-1].depth else step.depth
                    generator.step(step.carrier_hz, step.probe_hz, drive_vpp, depth)
                start_s = self._since(began_s)
                waits_s.append(start_s - (timed[-1].stop_s if timed else start_s))
                self._clock.sleep(
                    max(
                        step.stop_s - start_s,
                        MIN_DWELL_SHARE * (step.stop_s - step.start_s - self._extra_step_s),
                    )
                )
                timed.append(replace(step, start_s=start_s, stop_s=self._since(began_s)))
                if timed[-1].stop_s > timeline.closing_s - GUARD_S / 2:
                    self._extra_step_s = max(1.5 * self._extra_step_s, float(np.mean(waits_s)), 0.004)
                    raise InstrumentError(
                        f"the steps fell behind: the generator took {np.mean(waits_s) * 1e3:.0f} ms for each"
                    )
        return replace(timeline, steps=tuple(timed))

    def play(self, number: int, playback: Playback, ready: Callable[[], None]) -> Timeline:
        timeline = Timeline(number, playback.duration_s)
        ultrasound, right = playback.ultrasound, None
        if ultrasound and (signal := self._prepare(ultrasound)):
            right = body_track(timeline, signal, self._rate_hz)
        ready()
        with self._playing(timeline, playback.loudspeaker, right) as began_s:
            if ultrasound and self._output:
                # On early, so that the carrier's thump has died away when the body starts.
                with self._body(timeline, began_s, early_s=GUARD_S / 2):
                    if ultrasound.route == "arb":
                        self._wait_until(began_s, BODY_START_S)
                        self._output.generator.trigger()
                    self._wait_until(began_s, BODY_START_S + timeline.body_s + GUARD_S / 4)
        return timeline

    @contextlib.contextmanager
    def sounding(
        self, sound: Audio | Step | Ultrasound | None, seconds: float, ready: Callable[[], None]
    ) -> Iterator[None]:
        """A steady sound for the meter, with no markers. Audio repeats to fill the time."""
        stereo = np.zeros((round(seconds * self._rate_hz), 2), np.float32)
        if isinstance(sound, Step):
            tone = np.sin(2 * np.pi * PROBES_HZ[0] * np.arange(round(seconds * 16_000)) / 16_000)
            if self._output:
                self._output.generator.set_internal_am(sound.carrier_hz, sound.drive_vpp, PROBES_HZ[0])
            else:
                sound = Ultrasound(Audio(tone, 16_000), sound.carrier_hz, sound.drive_vpp)
        signal = (
            self._prepare(replace(sound, route="modulation_in")) if isinstance(sound, Ultrasound) else sound
        )
        ready()
        with contextlib.ExitStack() as stack:
            if isinstance(signal, Audio):
                channel = 1 if isinstance(sound, Ultrasound) else 0
                stereo[:, channel] = np.resize(signal.at_rate(self._rate_hz).samples, len(stereo)).clip(-1, 1)
                stack.callback(self._player.stop)
                self._player.play(stereo)
            if self._output and isinstance(sound, Step | Ultrasound):
                stack.enter_context(self._output.on(seconds))
            yield

    def select_modulation_in(self, ultrasound: Ultrasound) -> None:
        assert self._output
        self._output.generator.set_external_am(
            ultrasound.carrier_hz,
            ultrasound.drive_vpp,
            self.depth() / self._card_share,
            suppressed_carrier=ultrasound.scheme == "suppressed",
        )

    def _prepare(self, ultrasound: Ultrasound) -> Audio | None:
        """Set the generator up. Returns what the card's right channel must play, if anything."""
        signal, carrier_hz, scheme = ultrasound.signal, ultrasound.carrier_hz, ultrasound.scheme
        if not self._output:
            carried = modulate(signal, carrier_hz, self._rate_hz, scheme)
            return carried.scaled(ultrasound.drive_vpp / self._bench.card_full_scale_vpp)
        generator = self._output.generator
        if ultrasound.route == "arb":
            carried = modulate(signal, carrier_hz, ARB_RATE_HZ, scheme)
            # The generator stretches a waveform to its amplitude,
            # so the amplitude carries the signal's own peak.
            peak = max(float(abs(carried.samples).max()), 0.01)
            generator.load_waveform(carried.samples / peak, ARB_RATE_HZ, ultrasound.drive_vpp * peak)
            return None
        self.select_modulation_in(ultrasound)
        return Audio(predistort(signal.at_rate(self._rate_hz).samples, scheme, self.depth()), self._rate_hz)

    @contextlib.contextmanager
    def _playing(self, timeline: Timeline, body: Audio | None, right: np.ndarray | None) -> Iterator[float]:
        left = loudspeaker_track(timeline, body, self.marker_rms, self._rate_hz)
        try:
            self._player.play(np.column_stack([left, np.zeros_like(left) if right is None else right]))
            yield self._clock.monotonic()
            self._player.wait()
        finally:
            self._player.stop()

    @contextlib.contextmanager
    def _body(self, timeline: Timeline, began_s: float, early_s: float = 0.0) -> Iterator[None]:
        assert self._output
        self._wait_until(began_s, BODY_START_S - early_s)
        with self._output.on(timeline.body_s):
            yield

    def _since(self, began_s: float) -> float:
        return self._clock.monotonic() - began_s

    def _wait_until(self, began_s: float, time_s: float) -> None:
        self._clock.sleep(max(time_s - self._since(began_s), 0))
