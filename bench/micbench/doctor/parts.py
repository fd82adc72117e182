"""Trying each part of a bench on its own, so that one broken part hides no other. The output stays off."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from micbench.doctor.checks import BROWSER, CARD, GENERATOR, METER, RAIL, Check, Verdict
from micbench.errors import HardwareError
from micbench.rig.config.bench_file import Bench
from micbench.rig.drivers.hardware import open_recorders
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.drivers.settings import TRIAL_CARRIER_HZ, TRIAL_PROBE_HZ, Finding
from micbench.signals.audio import Audio
from micbench.signals.stimuli import Ultrasound
from micbench_devices import PhoneError
from micbench_instruments import Clock, InstrumentError, SettingError

SECOND_CONNECTION, MODULATION_SET_UP = "emergency stop", "speech set-up"
SILENCE_S = 0.3


def check_parts(bench: Bench, distance_m: float, clock: Clock) -> Iterator[Check]:
    """The caller holds the bench's lock. A motor rail is homed, and moved to `distance_m`."""
    tried = partial(try_part, bench, clock)
    yield (generator := tried(GENERATOR, bench.generator.check))
    if generator.verdict == Verdict.OK:
        yield tried(SECOND_CONNECTION, _second_connection)
        yield tried(MODULATION_SET_UP, _modulation_set_up)
    yield (card := tried(CARD, _card))
    if not bench.meter:
        yield Check(
            METER, Verdict.SKIPPED, "there is none, so levels are relative and distances are not given"
        )
    elif bench.meter.needs_card and card.is_bad:
        yield Check(METER, Verdict.SKIPPED, "the microphone needs the sound card")
    else:
        yield tried(METER, bench.meter.check)
    yield tried(RAIL, lambda parts: bench.rail.check(parts, distance_m))
    for name, axis in bench.axes.items():
        yield tried(name, axis.check)
    if browser_phone := next((phone for phone in bench.phones if phone.has_page), None):
        yield tried(BROWSER, browser_phone.check)
    yield from _phones(bench, clock)


def try_part(bench: Bench, clock: Clock, part: str, check: Callable[[OpenParts], Finding | Check]) -> Check:
    """One try only: a part that works every second time should not pass."""
    try:
        with OpenParts(bench, clock) as parts:
            finding = check(parts)
    except (InstrumentError, PhoneError, HardwareError) as error:
        return Check(part, Verdict.BROKEN, str(error))
    if isinstance(finding, Check):
        return finding
    verdict = Verdict.SKIPPED if finding.is_skipped else Verdict.OK
    return Check(part, verdict, finding.detail, identity=finding.identity)


def _second_connection(parts: OpenParts) -> Check:
    """Do what the watchdog and `micbench off` do, while the generator is open as it is in a run."""
    settings, check = parts.bench.generator, partial(Check, SECOND_CONNECTION)
    with contextlib.closing(settings.open(parts)) as generator:
        began_s = parts.clock.monotonic()
        try:
            settings.switch_off()
            taken_ms = 1000 * (parts.clock.monotonic() - began_s)
            generator.is_output_on()  # Some instruments drop one connection for the next.
        except InstrumentError:
            if settings.allows_one_connection:
                return check(Verdict.OK, "it takes one connection, so a run that hangs is ended to free it")
            return check(
                Verdict.FAILED,
                "the generator takes no second connection, so a run that hangs would keep its output on. "
                "Set generator.one_connection = true",
            )
    return check(Verdict.OK, f"a second connection switches the output off in {taken_ms:.0f} ms")


def _modulation_set_up(parts: OpenParts) -> Check:
    """Modulation In at the usual drive asks more of the generator than a probe does."""
    settings, check = parts.bench.generator, partial(Check, MODULATION_SET_UP)
    drive_vpp = settings.usual_drive_vpp
    with contextlib.closing(settings.open(parts)) as generator:
        modulator = settings.modulator(generator, parts)
        try:
            for scheme in ("suppressed", "am"):
                modulator.prepare_live(
                    Ultrasound(Audio(np.zeros(1), 16_000), TRIAL_CARRIER_HZ, drive_vpp, scheme), 0
                )
        except InstrumentError as error:
            verdict = Verdict.NOTE if isinstance(error, SettingError) else Verdict.FAILED
            return check(verdict, f"not every speech experiment can run: {error}")
        finally:
            # In case someone switches the output on by hand.
            generator.set_internal_am(TRIAL_CARRIER_HZ, settings.least_drive_vpp, TRIAL_PROBE_HZ)
    return check(Verdict.OK, f"the generator accepts Modulation In at {drive_vpp:g} Vpp")


def _card(parts: OpenParts) -> Finding:
    player = parts.player
    began_s = parts.clock.monotonic()
    player.play(np.zeros((round(SILENCE_S * player.rate_hz), 2), np.float32))
    start_ms = 1000 * (parts.clock.monotonic() - began_s)
    player.wait()
    return Finding(f"opens at {player.rate_hz} Hz, and starts to play in {start_ms:.0f} ms", player.identity)


def _phones(bench: Bench, clock: Clock) -> Iterator[Check]:
    with OpenParts(bench, clock) as parts:
        linked = [phone for phone in bench.phones if phone.is_controlled and not phone.has_page]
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
