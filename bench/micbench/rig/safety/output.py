"""The one place that switches the generator's output on and off."""

import contextlib
import math
import sys
from collections.abc import Callable, Iterator

import numpy as np

from micbench.errors import HardwareError, InputError
from micbench.rig.drivers.devices import Generator
from micbench.rig.drivers.modulators import LiveModulation
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.safety.guard import StoppedError, Watchdog
from micbench.rig.safety.warning import sound_warning
from micbench.rig.safety.watchdog import WARNING
from micbench.signals.audio import Audio
from micbench.signals.stimuli import Step, Ultrasound
from micbench.signals.timeline import TimedStep, Timeline
from micbench_instruments import Clock, InstrumentError, OutputOffError

OFF_ATTEMPTS = 3
OVERDUE_S = 5  # How long past its plan the output may stay on before the watchdog steps in.
KEEP_ON_S = 0.3
WARN_AGAIN_AFTER_S = 300  # Someone may have come in since the last ultrasound.
WAKE_EVERY_S = 0.1
WENT_OFF = "the generator's output was switched off at its front panel, or by another program"


class _BenchClock:
    """The bench's time, less the warnings. A long wait keeps calling `on_waking`, which may raise."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.uncounted_s = 0.0
        self.on_waking: Callable[[], None] | None = None

    def monotonic(self) -> float:
        return self._clock.monotonic() - self.uncounted_s

    def sleep(self, seconds: float, /) -> None:
        until_s = self._clock.monotonic() + seconds
        while on_waking := self.on_waking:
            on_waking()
            if (seconds := max(until_s - self._clock.monotonic(), 0)) <= WAKE_EVERY_S:
                break
            self._clock.sleep(WAKE_EVERY_S)
        self._clock.sleep(seconds)


class Output:
    """The bench's ultrasound, whether a generator or the sound card makes it.

    Each `prepare` leaves the output off, and returns what the card's right channel must play, if anything.
    Once anyone or anything has switched the output off, every later use raises StoppedError.
    """

    def __init__(self, generator: Generator, parts: OpenParts, watchdog: Watchdog | None) -> None:
        self.generator = generator
        self._settings, self._watchdog = parts.bench.generator, watchdog
        self._modulator = self._settings.modulator(generator, parts)
        self.steps_are_in_track = self._modulator.steps_are_in_track
        self._parts, self._clock = parts, _BenchClock(parts.clock)
        parts.clock = self._clock  # So that a stop also ends the waits of the card and the meter.
        self._is_guarded = self._may_be_on = self._has_failed = self._went_off = False
        self._last_sound_s = -math.inf

    @property
    def pace_s(self) -> float:
        """How long the generator takes for one step of a sweep."""
        return self.generator.pace_s

    @property
    def switch_on_s(self) -> float:
        """How long `on` takes to switch the output on."""
        return self.generator.switch_on_s

    def depth(self, route: str = "modulation_in") -> float:
        """The AM depth that a full-scale signal should reach by that route."""
        return self._modulator.depth(route)

    def check_drive(self, drive_vpp: float) -> None:
        least_vpp, max_vpp = self._settings.min_drive_vpp, self._settings.max_vpp
        if drive_vpp > max_vpp:
            raise InputError(f"a drive of {drive_vpp:g} Vpp is above the bench file's max_vpp of {max_vpp:g}")
        if drive_vpp < least_vpp:
            raise InputError(f"a drive of {drive_vpp:g} Vpp is below the generator's least, {least_vpp:g}")

    def check(self, sound: Step | Ultrasound) -> None:
        """Refuse a sound that this bench cannot or may not make."""
        self.check_drive(sound.drive_vpp)
        self._modulator.check(sound)

    def prepare_steps(self, timeline: Timeline) -> np.ndarray | None:
        self._get_ready()
        return self._modulator.prepare_steps(timeline)

    def prepare_tone(self, step: Step, seconds: float) -> Audio | None:
        self._get_ready()
        return self._modulator.prepare_tone(step, seconds)

    def prepare_signal(self, ultrasound: Ultrasound) -> Audio | None:
        self._get_ready()
        return self._modulator.prepare_signal(ultrasound)

    def prepare_live(self, carrier: Ultrasound, seconds: float) -> LiveModulation:
        self._get_ready()
        return self._modulator.prepare_live(carrier, seconds)

    def arm(self) -> None:
        """Check the set-up now, just before a take, so that `on` is quick."""
        self.generator.arm()

    def step(self, step: TimedStep, previous: TimedStep) -> None:
        """Retune with the output on."""
        drive_vpp = None if step.drive_vpp == previous.drive_vpp else step.drive_vpp
        depth = None if step.depth == previous.depth else step.depth
        with self._commanding():
            self.generator.step(step.carrier_hz, step.probe_hz, drive_vpp, depth)

    def trigger(self) -> None:
        """Start the uploaded waveform."""
        with self._commanding():
            self.generator.trigger()

    @contextlib.contextmanager
    def guarded(self, planned_s: float) -> Iterator[None]:
        """The watchdog stands guard within this block. Play a track that carries ultrasound inside it."""
        self._check_not_stopped()
        if self._is_guarded or not self._watchdog:
            yield
            return
        try:
            self._watchdog.ask_for_output(planned_s + OVERDUE_S)
            self._is_guarded, self._clock.on_waking = True, self._check_not_stopped
            yield
        finally:
            self._is_guarded, self._clock.on_waking = False, None
            if not self._may_be_on:
                self._watchdog.confirm_off()
            elif not self._settings.allows_one_connection:
                self._watchdog.keep_output(0)  # Switching off failed or was interrupted, so it takes over.

    @contextlib.contextmanager
    def on(self, planned_s: float) -> Iterator[None]:
        """The output is on within this block, which should last about `planned_s`."""
        with self.guarded(planned_s):
            self._may_be_on, self._has_failed = True, False
            try:
                with self._commanding():
                    self.generator.output_on()
                self._check_not_stopped()  # It may have come just before the output went on.
                try:
                    yield
                finally:
                    self._keep_on_for(OVERDUE_S)  # Time to switch off in good order.
                self._check_still_on()  # Silence would pass for a phone that does not demodulate.
            except InstrumentError:
                # The take will be tried again, which must not undo a press of the key that came first.
                if not self._has_failed:
                    with contextlib.suppress(InstrumentError):
                        self._check_still_on()
                raise
            finally:
                self._off()

    def keep_on(self) -> None:
        """For a stream with no plan: after one call, the output goes off unless more keep coming."""
        self._check_not_stopped()
        self._keep_on_for(KEEP_ON_S)

    def close(self) -> None:
        with contextlib.suppress(InstrumentError):  # An output that stayed on has been reported already.
            self.generator.close()

    def _get_ready(self) -> None:
        """Warn the room, unless it has just had ultrasound."""
        self._check_not_stopped()
        began_s, bench = self._clock.monotonic(), self._parts.bench
        if began_s - self._last_sound_s > WARN_AGAIN_AFTER_S:
            sound_warning(
                self._parts.player, self._clock, bench.safety.warning_s, bench.sound_card.level_dbfs
            )
            if self._watchdog:
                self._watchdog.wait_until_ready()
            self._clock.uncounted_s += self._clock.monotonic() - began_s
            self._last_sound_s = began_s

    def _keep_on_for(self, seconds: float) -> None:
        if self._watchdog:
            self._watchdog.keep_output(seconds)

    def _check_not_stopped(self) -> None:
        if self._watchdog:
            self._watchdog.check_not_stopped()
        if self._went_off:
            raise StoppedError(WENT_OFF)

    def _check_still_on(self) -> None:
        with self._commanding():
            if not self.generator.is_output_on():
                raise OutputOffError

    @contextlib.contextmanager
    def _commanding(self) -> Iterator[None]:
        try:
            with self._timing_call():
                yield
        except OutputOffError:
            self._went_off = True
            self._check_not_stopped()
        except InstrumentError:
            self._has_failed = True  # Its driver may have switched it off, so "off" proves nothing now.
            raise

    def _timing_call(self) -> contextlib.AbstractContextManager[None]:
        """A driver that times out by itself gets its retry. One that hangs loses the output."""
        if not self._watchdog:
            return contextlib.nullcontext()
        return self._watchdog.timing_call(self._settings.longest_call_s + KEEP_ON_S)

    def _off(self) -> None:
        for attempts_left in reversed(range(OFF_ATTEMPTS)):
            try:
                with self._timing_call():
                    self.generator.output_off()
                break
            except InstrumentError as error:
                with contextlib.suppress(OSError):  # The terminal may be gone.
                    print(f"\a\n{WARNING}\n", file=sys.stderr, flush=True)
                if not attempts_left:
                    raise HardwareError(
                        f"the output could not be switched off, so do it by hand: {error}"
                    ) from error
        self._may_be_on, self._last_sound_s = False, self._clock.monotonic()
