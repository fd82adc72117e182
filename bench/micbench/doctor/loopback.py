"""Proving with a cable that the sound card really plays the rate at which it opens."""

from micbench.doctor.bench import bench_to_check
from micbench.doctor.checks import Check, Results, Tell, Verdict
from micbench.doctor.parts import try_part
from micbench.doctor.timing import CARD_RATE
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.drivers.settings import Finding
from micbench.runner.benches import BenchSource
from micbench_instruments import check_loopback

MAX_TONE_HZ = 40_000
TONE_SHARE_OF_RATE = 0.4
PROMPT = "Join the sound card's left output to its first input, then press Enter (q ends)."


def check_card_loopback(source: BenchSource, show: Tell) -> Results:
    """Play a high tone from the card's output to its own input."""
    with bench_to_check(source, None) as checked, checked.locked():
        check = try_part(checked.bench, checked.clock, CARD_RATE, _loopback)
    show(check)
    return Results([check])


def _loopback(parts: OpenParts) -> Finding | Check:
    if parts.operator.ask(PROMPT, "confirm").lower().startswith("q"):
        return Check(CARD_RATE, Verdict.SKIPPED, "nothing was played")
    player = parts.player
    tone_hz = min(MAX_TONE_HZ, TONE_SHARE_OF_RATE * player.rate_hz)
    gain_db = check_loopback(player, tone_hz, left_only=True)  # The right channel may feed the amplifier.
    return Finding(f"{tone_hz / 1e3:g} kHz comes back at {gain_db:+.1f} dB against 1 kHz", player.identity)
