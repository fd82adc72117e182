"""From a bench file to open drivers."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from micbench.errors import HardwareError, InputError
from micbench.rig.config.bench_file import Bench
from micbench.rig.recorders import Page, Recorders
from micbench.rig.safety.guard import Watchdog, connection
from micbench.rig.safety.output import Output
from micbench_devices import AndroidPhone, default_key_path
from micbench_devices.recorder import PhoneError, Recorder
from micbench_instruments import (
    Clock,
    Dt8852,
    Grbl,
    Instrument,
    InstrumentError,
    Keysight33500B,
    MeasurementMicrophone,
    Meter,
    Operator,
    OperatorMeter,
    OperatorRail,
    Player,
    Rail,
    RemoteOperator,
    TerminalOperator,
    open_player,
)
from micbench_instruments.calibration import read_calibration

if TYPE_CHECKING:
    from micbench_devices.browser import BrowserPhone

ATTEMPTS = 3
Result = TypeVar("Result")
Part = TypeVar("Part", bound=Instrument)


@contextlib.contextmanager
def _as_hardware_errors() -> Iterator[None]:
    try:
        yield
    except (InstrumentError, PhoneError) as error:
        raise HardwareError(str(error)) from error


def retried(action: Callable[[], Result]) -> Result:
    """Drivers recover on their next call where they can, so a passing fault costs one more try."""
    for _ in range(ATTEMPTS - 1):
        with contextlib.suppress(InstrumentError):
            return action()
    with _as_hardware_errors():
        return action()


@dataclass(frozen=True)
class Hardware:
    clock: Clock
    operator: Operator
    output: Output | None
    player: Player
    meter: Meter | None
    rail: Rail
    recorders: Recorders

    @property
    def identities(self) -> dict[str, str]:
        parts = {
            "generator": self.output and self.output.generator,
            "sound card": self.player,
            "meter": self.meter,
            "rail": self.rail,
        }
        return {name: part.identity for name, part in parts.items() if part}


def open_operator(bench: Bench) -> Operator:
    return RemoteOperator(bench.operator.address) if bench.operator.address else TerminalOperator()


def open_generator(bench: Bench) -> Keysight33500B:
    return Keysight33500B(
        **connection(bench.generator), max_vpp=bench.generator.max_vpp, load_ohm=bench.amplifier.input_ohm
    )


def open_card(bench: Bench, clock: Clock) -> Player:
    return open_player(bench.sound_card.device, round(bench.sound_card.rate_hz), clock)


def open_meter(bench: Bench, operator: Operator, player: Player, clock: Clock) -> Meter:
    meter = bench.meter
    assert meter
    if meter.kind == "operator":
        return OperatorMeter(operator)
    if meter.kind == "dt8852":
        return Dt8852(str(meter.port), clock)
    calibration = read_calibration(meter.calibration) if meter.calibration else None
    return MeasurementMicrophone(
        player, full_scale_db_spl=meter.full_scale_db_spl or 0, calibration=calibration
    )


def open_rail(bench: Bench, operator: Operator, clock: Clock) -> Rail:
    rail = bench.rail
    if rail.kind == "operator":
        return OperatorRail(operator)
    return Grbl(
        str(rail.port),
        zero_m=rail.zero_m or 0,
        direction=rail.direction,
        feed_m_per_s=rail.feed_m_per_s,
        clock=clock,
    )


def _open_page(phone: "BrowserPhone", operator: Operator, is_room_empty: bool) -> Page:
    from micbench_devices.browser import qr_text

    link = f"{qr_text(phone.url)}\n{phone.url}\n"
    prompt = f"{link}Open this on {phone.name}, tap the page, then press Enter."
    operator.ask(prompt, "open_page", phone=phone.name, url=phone.url)
    lost = (
        f"{phone.name} has no page open. Unless it is back within {phone.timeouts.person_s:g} s, "
        "the run goes on without it."
    )
    if is_room_empty:
        advice = f"{lost} Stay out of the room. To bring it back, press Ctrl-C, then use `micbench resume`."
    else:
        advice = f"{link}{lost} Open this on it and tap the page, and it joins the next take."
    return Page(lambda: phone.has_page, advice)


@contextlib.contextmanager
def open_recorders(bench: Bench, operator: Operator, clock: Clock) -> Iterator[Recorders]:
    """Phones that use their own recorder app are not among them."""
    key_path = bench.adb.key or default_key_path()
    recorders: dict[str, Recorder] = {
        phone.name: AndroidPhone(phone.adb, key_path=key_path, source=phone.source, server=bench.adb.server)
        for phone in bench.phones
        if phone.adb
    }
    pages: dict[Recorder, Page] = {}
    with contextlib.ExitStack() as stack:
        if bench.browser and (names := [phone.name for phone in bench.phones if phone.kind == "browser"]):
            from micbench_devices.browser import BrowserHub

            host, _, port = bench.browser.address.rpartition(":")
            hub = stack.enter_context(
                BrowserHub(host.strip("[]"), int(port), bench.browser.certificates or key_path.parent)
            )
            for name in names:
                recorders[name] = recorder = hub.recorder(name)
                pages[recorder] = _open_page(recorder, operator, bench.safety.room == "empty")
        if names := [phone.name for phone in bench.phones if phone.kind == "app"]:
            operator.ask(f"Start the recorder app on {', '.join(names)}, then press Enter.", "confirm")
        yield stack.enter_context(contextlib.closing(Recorders(recorders, clock, pages)))


def check_files(bench: Bench) -> None:
    """Read the files that drivers will want, so that a mistake in one is found before hardware is touched."""
    if bench.meter and bench.meter.calibration:
        try:
            read_calibration(bench.meter.calibration)
        except (InstrumentError, ValueError) as error:
            raise InputError(f"meter.calibration: {error}") from error


@contextlib.contextmanager
def open_hardware(bench: Bench, watchdog: Watchdog | None, clock: Clock | None = None) -> Iterator[Hardware]:
    clock = clock or time
    with _as_hardware_errors(), contextlib.ExitStack() as stack:

        def opened(open_part: Callable[[], Part]) -> Part:
            part = retried(open_part)
            stack.enter_context(part)
            return part

        output = None
        if not bench.card_is_generator:
            output = Output(retried(lambda: open_generator(bench)), watchdog)
            stack.callback(output.close)
        operator = opened(lambda: open_operator(bench))
        player = opened(lambda: open_card(bench, clock))
        meter = opened(lambda: open_meter(bench, operator, player, clock)) if bench.meter else None
        rail = opened(lambda: open_rail(bench, operator, clock))
        recorders = stack.enter_context(open_recorders(bench, operator, clock))
        yield Hardware(clock, operator, output, player, meter, rail, recorders)
