"""Trying each part of a bench on its own, so that one broken part hides no other. The output stays off."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from micbench.errors import HardwareError
from micbench.rig.config.bench_file import Bench
from micbench.rig.drivers.hardware import (
    open_card,
    open_generator,
    open_meter,
    open_operator,
    open_rail,
    open_recorders,
    retried,
)
from micbench.rig.recorders import Recorders
from micbench.signals.timeline import PROBES_HZ
from micbench_devices import SOURCES, PhoneError
from micbench_instruments import Clock, InstrumentError, Operator, Player

GENERATOR, CARD, METER, RAIL, BROWSER = "generator", "sound card", "meter", "rail", "browser page"
LEAST_DRIVE_VPP = 0.002  # A 33500B's minimum: 1 mVpp into 50 ohm is twice that into a high impedance.
TRIAL_CARRIER_HZ = 26_500
SILENCE_S = 0.3
METER_S = 0.6
OWN_APP = "it records with its own app, so it is checked only when `micbench attach` adds its file to a run"


class Verdict(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    FAILED = "FAILED"  # A limit, or one phone.
    BROKEN = "BROKEN"  # The bench cannot measure.


@dataclass(frozen=True)
class Check:
    part: str
    verdict: Verdict
    detail: str
    phone: str = ""
    identity: str = ""

    @property
    def is_bad(self) -> bool:
        return self.verdict in (Verdict.FAILED, Verdict.BROKEN)


def least_drive_vpp(usual_vpp: float) -> float:
    return min(LEAST_DRIVE_VPP, usual_vpp)


def other_sources(source: str) -> list[str]:
    """Android's audio sources, the least processed first."""
    return [each for each in SOURCES if each != source]


def confirm(bench: Bench, prompt: str) -> str:
    with contextlib.closing(retried(lambda: open_operator(bench))) as operator:
        return retried(lambda: operator.ask(prompt, "confirm"))


def check_parts(bench: Bench, distance_m: float, clock: Clock) -> Iterator[Check]:
    """The caller holds the bench's lock. A motor rail is homed, and moved to `distance_m`."""
    yield _tried(GENERATOR, lambda: _generator(bench))
    yield (card := _tried(CARD, lambda: _card(bench, clock)))
    yield _tried(METER, lambda: _meter(bench, clock, has_card=not card.is_bad))
    yield _tried(RAIL, lambda: _rail(bench, distance_m, clock))
    if any(phone.kind == "browser" for phone in bench.phones):
        yield _tried(BROWSER, lambda: _browser_page(bench, clock))
    yield from _phones(bench, clock)


def _tried(part: str, check: Callable[[], Check]) -> Check:
    """One try only: a part that works every second time should not pass."""
    try:
        return check()
    except (InstrumentError, PhoneError, HardwareError) as error:
        return Check(part, Verdict.BROKEN, str(error))


def _generator(bench: Bench) -> Check:
    if bench.card_is_generator:
        return Check(GENERATOR, Verdict.SKIPPED, "the sound card stands in for it")
    with open_generator(bench) as generator:
        generator.set_internal_am(TRIAL_CARRIER_HZ, bench.drive_vpp, PROBES_HZ[0])
        generator.set_internal_am(TRIAL_CARRIER_HZ, least_drive_vpp(bench.drive_vpp), PROBES_HZ[0])
        detail = f"output off, limited to {generator.max_vpp:g} Vpp"
        return Check(GENERATOR, Verdict.OK, detail, identity=generator.identity)


def _card(bench: Bench, clock: Clock) -> Check:
    with contextlib.closing(open_card(bench, clock)) as player:
        player.play(np.zeros((round(SILENCE_S * player.rate_hz), 2), np.float32))
        player.wait()
        return Check(CARD, Verdict.OK, f"plays at {player.rate_hz} Hz", identity=player.identity)


def _meter(bench: Bench, clock: Clock, has_card: bool) -> Check:
    if not bench.meter:
        return Check(METER, Verdict.SKIPPED, "there is none: levels are relative, and reach is not reported")
    if bench.meter.kind == "operator":
        return Check(METER, Verdict.SKIPPED, "it is read by eye")
    if bench.meter.kind == "microphone" and not has_card:
        return Check(METER, Verdict.SKIPPED, "the microphone needs the sound card")
    with contextlib.ExitStack() as stack:
        player: Player = None  # type: ignore[assignment]  # A serial meter is checked without the card.
        if bench.meter.kind == "microphone":
            player = stack.enter_context(contextlib.closing(open_card(bench, clock)))
        meter = stack.enter_context(contextlib.closing(open_meter(bench, _Nobody(), player, clock)))
        reading = meter.read(METER_S)
        level = f"{'under ' if reading.under_range else ''}{reading.level_db:.1f} dB{reading.weighting}"
        return Check(METER, Verdict.OK, f"reads {level}", identity=meter.identity)


def _rail(bench: Bench, distance_m: float, clock: Clock) -> Check:
    if bench.rail.kind == "operator":
        return Check(RAIL, Verdict.SKIPPED, "the emitter is moved by hand")
    with contextlib.closing(open_rail(bench, _Nobody(), clock)) as rail:
        detail = f"homed, and moved to {rail.move(distance_m):.2f} m"
        return Check(RAIL, Verdict.OK, detail, identity=rail.identity)


def _browser_page(bench: Bench, clock: Clock) -> Check:
    assert bench.browser
    with _recorders_of(bench, "browser", clock):
        return Check(BROWSER, Verdict.OK, f"can be served at {bench.browser.address}")


def _phones(bench: Bench, clock: Clock) -> Iterator[Check]:
    with _recorders_of(bench, "adb", clock) as recorders:
        answers = recorders.connect()
    for phone in bench.phones:
        answer = answers.get(phone.name)
        if isinstance(answer, PhoneError):
            yield Check("link", Verdict.FAILED, str(answer), phone.name)
        elif answer:
            identity = f"{answer.brand} {answer.model}, {answer.serial}"
            yield Check("link", Verdict.OK, "the recorder is ready", phone.name, identity)
        elif phone.kind == "app":
            yield Check("link", Verdict.SKIPPED, OWN_APP, phone.name)


def _recorders_of(bench: Bench, kind: str, clock: Clock) -> contextlib.AbstractContextManager[Recorders]:
    phones = [phone for phone in bench.phones if phone.kind == kind]
    return open_recorders(bench.model_copy(update={"phones": phones}), _Nobody(), clock)


class _Nobody(Operator):
    """A person is spared these checks: a browser's page is opened once, for the sound path."""

    identity = "nobody"

    def ask(self, prompt: str, action: str, **details: object) -> str:
        return ""
