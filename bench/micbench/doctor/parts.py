"""Trying each part of a bench on its own, so that one broken part hides no other. The output stays off."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from micbench.errors import HardwareError
from micbench.rig.config.bench_file import Bench
from micbench.rig.drivers.hardware import open_recorders, retried
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.drivers.settings import Finding
from micbench_devices import SOURCES, PhoneError
from micbench_instruments import Clock, InstrumentError

GENERATOR, CARD, METER, RAIL, BROWSER = "generator", "sound card", "meter", "rail", "browser page"
LEAST_DRIVE_VPP = 0.002  # A 33500B's minimum: 1 mVpp into 50 ohm is twice that into a high impedance.
TRIAL_CARRIER_HZ = 26_500
SILENCE_S = 0.3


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
    with OpenParts(bench) as parts:
        return retried(lambda: parts.operator.ask(prompt, "confirm"))


def check_parts(bench: Bench, distance_m: float, clock: Clock) -> Iterator[Check]:
    """The caller holds the bench's lock. A motor rail is homed, and moved to `distance_m`."""

    def tried(part: str, check: Callable[[OpenParts], Finding]) -> Check:
        """One try only: a part that works every second time should not pass."""
        try:
            with OpenParts(bench, clock) as parts:
                finding = check(parts)
        except (InstrumentError, PhoneError, HardwareError) as error:
            return Check(part, Verdict.BROKEN, str(error))
        verdict = Verdict.SKIPPED if finding.is_skipped else Verdict.OK
        return Check(part, verdict, finding.detail, identity=finding.identity)

    yield tried(GENERATOR, bench.generator.check)
    yield (card := tried(CARD, _card))
    if not bench.meter:
        yield Check(METER, Verdict.SKIPPED, "there is none: levels are relative, and reach is not reported")
    elif bench.meter.needs_card and card.is_bad:
        yield Check(METER, Verdict.SKIPPED, "the microphone needs the sound card")
    else:
        yield tried(METER, bench.meter.check)
    yield tried(RAIL, lambda parts: bench.rail.check(parts, distance_m))
    if browser_phone := next((phone for phone in bench.phones if phone.kind == "browser"), None):
        yield tried(BROWSER, browser_phone.check)
    yield from _phones(bench, clock)


def _card(parts: OpenParts) -> Finding:
    player = parts.player
    player.play(np.zeros((round(SILENCE_S * player.rate_hz), 2), np.float32))
    player.wait()
    return Finding(f"plays at {player.rate_hz} Hz", player.identity)


def _phones(bench: Bench, clock: Clock) -> Iterator[Check]:
    with OpenParts(bench, clock) as parts:
        linked = [phone for phone in bench.phones if phone.is_controlled and phone.kind != "browser"]
        answers = open_recorders(parts, linked).connect()
        for phone in bench.phones:
            answer = answers.get(phone.name)
            if isinstance(answer, PhoneError):
                yield Check("link", Verdict.FAILED, str(answer), phone.name)
            elif answer:
                identity = f"{answer.brand} {answer.model}, {answer.serial}"
                yield Check("link", Verdict.OK, "the recorder is ready", phone.name, identity)
            elif not phone.is_controlled:
                yield Check("link", Verdict.SKIPPED, phone.check(parts).detail, phone.name)
