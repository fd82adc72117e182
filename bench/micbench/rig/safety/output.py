"""The one place that switches the generator's output on and off."""

import contextlib
import sys
from collections.abc import Iterator

import numpy as np

from micbench.errors import HardwareError, InputError
from micbench.rig.drivers.devices import Generator
from micbench.rig.drivers.modulators import LiveModulation
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.drivers.settings import GeneratorSettings
from micbench.rig.safety.guard import Watchdog, ask_run_to_stop
from micbench.rig.safety.watchdog import WARNING
from micbench.signals.audio import Audio
from micbench.signals.stimuli import Step, Ultrasound
from micbench.signals.timeline import TimedStep, Timeline
from micbench_instruments import InstrumentError

OFF_ATTEMPTS = 3
OVERDUE_S = 5  # How long past its plan the output may stay on before the watchdog steps in.


class Output:
    """The bench's ultrasound, whether a generator or the sound card makes it.

    Each `prepare` leaves the output off, and returns what the card's right channel must play, if anything.
    """

    def __init__(self, generator: Generator, parts: OpenParts, watchdog: Watchdog | None) -> None:
        self.generator = generator
        self._settings, self._watchdog = parts.bench.generator, watchdog
        self._modulator = self._settings.modulator(generator, parts)
        self.pace_s = self._settings.pace_s
        self.steps_are_in_track = self._modulator.steps_are_in_track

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
        return self._modulator.prepare_steps(timeline)

    def prepare_tone(self, step: Step, seconds: float) -> Audio | None:
        return self._modulator.prepare_tone(step, seconds)

    def prepare_signal(self, ultrasound: Ultrasound) -> Audio | None:
        return self._modulator.prepare_signal(ultrasound)

    def prepare_live(self, carrier: Ultrasound, seconds: float) -> LiveModulation:
        return self._modulator.prepare_live(carrier, seconds)

    def step(self, step: TimedStep, previous: TimedStep) -> None:
        """Retune with the output on."""
        drive_vpp = None if step.drive_vpp == previous.drive_vpp else step.drive_vpp
        depth = None if step.depth == previous.depth else step.depth
        self.generator.step(step.carrier_hz, step.probe_hz, drive_vpp, depth)

    def trigger(self) -> None:
        """Start the uploaded waveform."""
        self.generator.trigger()

    @contextlib.contextmanager
    def on(self, planned_s: float) -> Iterator[None]:
        if self._watchdog:
            self._watchdog.expect_on(planned_s + OVERDUE_S)
        try:
            self.generator.output_on()
            if self._watchdog:
                self._watchdog.check_not_stopped()  # It may have come just before the output went on.
            yield
            if not self.generator.is_output_on():  # Silence would pass for a phone that does not demodulate.
                raise InstrumentError("the generator's output went off during the take")
        finally:
            self._off()

    def close(self) -> None:
        with contextlib.suppress(
            InstrumentError
        ):  # An output that would not go off has been reported already.
            self.generator.close()

    def _off(self) -> None:
        for attempts_left in reversed(range(OFF_ATTEMPTS)):
            try:
                self.generator.output_off()
                break
            except InstrumentError as error:
                with contextlib.suppress(OSError):  # The terminal may be gone.
                    print(WARNING, file=sys.stderr, flush=True)
                if not attempts_left:
                    raise HardwareError(
                        f"the output could not be switched off, so do it by hand: {error}"
                    ) from error
        if self._watchdog:
            self._watchdog.confirm_off()


def switch_off_now(generator: GeneratorSettings) -> None:
    """For `micbench off`. It takes no lock, so that it works while a run holds the bench."""
    try:
        try:
            ask_run_to_stop(generator)
        finally:
            generator.switch_off()
    except InstrumentError as error:
        raise HardwareError(f"{error}{WARNING}") from error
    except OSError as error:
        raise HardwareError(
            f"the output is off, but a run may switch it on again ({error}). End the run yourself"
        ) from error
