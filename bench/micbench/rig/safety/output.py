"""The one place that switches the generator's output on and off."""

import contextlib
import sys
from collections.abc import Iterator

from micbench.errors import HardwareError
from micbench.rig.config.bench_file import Generator
from micbench.rig.safety.guard import Watchdog, ask_run_to_stop, connection
from micbench.rig.safety.watchdog import WARNING
from micbench_instruments import InstrumentError, Keysight33500B
from micbench_instruments.keysight import switch_off

OFF_ATTEMPTS = 3
OVERDUE_S = 5  # How long past its plan the output may stay on before the watchdog steps in.


class Output:
    def __init__(self, generator: Keysight33500B, watchdog: Watchdog | None) -> None:
        self.generator = generator
        self._watchdog = watchdog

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


def switch_off_now(generator: Generator) -> None:
    """For `micbench off`. It takes no lock, so that it works while a run holds the bench."""
    try:
        try:
            ask_run_to_stop(generator)
        finally:
            switch_off(**connection(generator))
    except InstrumentError as error:
        raise HardwareError(f"{error}{WARNING}") from error
    except OSError as error:
        raise HardwareError(
            f"the output is off, but a run may switch it on again ({error}). End the run yourself"
        ) from error
