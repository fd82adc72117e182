"""From a bench file to open drivers."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from micbench.errors import HardwareError, InputError
from micbench.rig.config.bench_file import Bench
from micbench.rig.drivers.devices import Axis
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.drivers.settings import RecorderSettings
from micbench.rig.recorders import Recorders
from micbench.rig.safety.guard import Watchdog
from micbench.rig.safety.output import Output
from micbench_devices.recorder import PhoneError
from micbench_instruments import Clock, Instrument, InstrumentError, Meter, Operator, Player, SettingError
from micbench_instruments.base import REAL_CLOCK

ATTEMPTS = 3


@contextlib.contextmanager
def as_micbench_errors() -> Iterator[None]:
    """Turn a driver's error into the one whose exit status fits it."""
    try:
        yield
    except SettingError as error:
        raise InputError(str(error)) from error
    except (InstrumentError, PhoneError) as error:
        raise HardwareError(str(error)) from error


def retried[Result](action: Callable[[], Result]) -> Result:
    """Drivers recover on their next call where they can, so a passing fault costs one more try."""
    with as_micbench_errors():
        for _ in range(ATTEMPTS - 1):
            try:
                return action()
            except SettingError:
                raise
            except InstrumentError:
                pass
        return action()


@dataclass(frozen=True)
class Hardware:
    """A bench with all its parts open. `axes` holds only those that have a table in the bench file."""

    clock: Clock
    operator: Operator
    output: Output
    player: Player
    meter: Meter | None
    rail: Axis
    axes: Mapping[str, Axis]
    recorders: Recorders

    @property
    def identities(self) -> dict[str, str]:
        parts = {
            "generator": self.output.generator,
            "sound card": self.player,
            "meter": self.meter,
            "rail": self.rail,
            **self.axes,
        }
        return {name: part.identity for name, part in parts.items() if part and part.identity}


def open_output(parts: OpenParts, watchdog: Watchdog | None) -> Output:
    """The generator, under the safety rules. It is closed with `parts`."""
    generator = retried(partial(parts.bench.generator.open, parts))
    return parts.enter_context(contextlib.closing(Output(generator, parts, watchdog)))


def open_recorders(parts: OpenParts, phones: Sequence[RecorderSettings]) -> Recorders:
    """Phones that use their own recorder app are not among them. They are closed with `parts`."""
    controlled = [phone for phone in phones if phone.is_controlled]
    recorders = {phone.name: phone.open(parts) for phone in controlled}
    pages = {
        recorders[phone.name]: page
        for phone in controlled
        if (page := phone.page(recorders[phone.name], parts))
    }
    if names := [phone.name for phone in phones if not phone.is_controlled]:
        parts.operator.ask(f"Start the recorder app on {', '.join(names)}, then press Enter.", "confirm")
    return parts.enter_context(contextlib.closing(Recorders(recorders, parts.clock, pages)))


@contextlib.contextmanager
def open_hardware(bench: Bench, watchdog: Watchdog | None, clock: Clock | None = None) -> Iterator[Hardware]:
    with as_micbench_errors(), OpenParts(bench, clock or REAL_CLOCK) as parts:

        def opened[Part: Instrument](open_part: Callable[[OpenParts], Part]) -> Part:
            return parts.enter_context(contextlib.closing(retried(partial(open_part, parts))))

        output = open_output(parts, watchdog)
        yield Hardware(
            clock=parts.clock,
            operator=parts.operator,
            output=output,
            player=retried(lambda: parts.player),
            meter=opened(bench.meter.open) if bench.meter else None,
            rail=opened(bench.rail.open),
            axes={name: opened(axis.open) for name, axis in bench.axes.items()},
            recorders=open_recorders(parts, bench.phones),
        )
