"""Live mode: microphone, selector, Modulation In, under the same limits as a take."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from micbench.errors import InputError
from micbench.rig.config.bench_file import Bench, rail_moved_by_hand
from micbench.rig.drivers.modulators import SIDEBAND_HZ, LiveModulation
from micbench.rig.safety.exposure import Exposure
from micbench.rig.safety.output import Output
from micbench.runner.benches import BenchSource, open_parts, set_up
from micbench.runs.records import is_simulated
from micbench.signals import markers
from micbench.signals.audio import Audio
from micbench.signals.modulation import Scheme
from micbench.signals.stimuli import Ultrasound
from micbench.speech.nec.live_shadow import LiveShadow, find_chirp

BLOCK_S = 0.01
SESSION_S = (0.5, 3600)
CHIRP_AT_S, LISTEN_S = 0.05, 0.8
PLAY_AT_S = 0.3
MAX_BOOST_DB = 12
MIN_CHIRP_CLARITY = 8  # Noise or speech alone reaches about 5.


@dataclass(frozen=True)
class LiveResult:
    processing_s: float
    card_s: float
    card_is_timed: bool  # By a chirp from the loudspeaker to the microphone; otherwise the card's own figure.
    dropouts: int
    slowest_block_s: float
    is_simulated: bool

    @property
    def latency_s(self) -> float:
        return self.processing_s + self.card_s


def run_live(
    source: BenchSource,
    references: Sequence[Audio],
    seconds: float,
    carrier_hz: float,
    drive_vpp: float | None = None,
    scheme: Scheme = "am",
    *,
    play: Audio | None = None,
    boost_db: float = 0,
    block_s: float = BLOCK_S,
) -> LiveResult:
    """Hide whoever speaks in `references`, on a bench file or "sim". It keeps no run.

    `play` goes to the loudspeaker, in place of people talking.
    """
    if not SESSION_S[0] <= seconds <= SESSION_S[1]:
        raise InputError(f"live mode lasts {SESSION_S[0]:g} to {SESSION_S[1]:g} s, not {seconds:g} s")
    if not 0.001 <= block_s <= 0.2:
        raise InputError(f"a block lasts 1 to 200 ms, not {block_s * 1e3:g} ms")
    if not 0 <= boost_db <= MAX_BOOST_DB:
        raise InputError(f"the boost is 0 to {MAX_BOOST_DB} dB, not {boost_db:g} dB")
    with set_up(source) as setup:
        # It needs no meter and moves nothing, so those may be unplugged.
        bench = setup.bench.model_copy(update={"meter": None, "rail": rail_moved_by_hand(), "axes": {}})
        rate_hz = round(bench.sound_card.rate_hz)
        drive_vpp = bench.drive_vpp if drive_vpp is None else drive_vpp
        carrier = Ultrasound(Audio(np.zeros(1), rate_hz), carrier_hz, drive_vpp, scheme)
        _check_exposure(setup.exposure, carrier)
        shadow = LiveShadow(references, rate_hz, boost_db)
        processing_s = shadow.measure_delay_s()
        with open_parts(replace(setup, bench=bench), "live") as hardware:
            output = hardware.output
            output.check(carrier)
            relay = _Relay(bench, output, output.prepare_live(carrier, seconds), shadow, play)
            with output.on(0):  # From then on, each block asks for it anew.
                stream = hardware.player.stream(relay, round(block_s * 1e3) * rate_hz // 1000, seconds)
            simulated = is_simulated(hardware.identities.values())
    heard_s, clarity = find_chirp(Audio(np.concatenate(relay.opening), rate_hz))
    is_timed = clarity >= MIN_CHIRP_CLARITY and heard_s > CHIRP_AT_S
    card_s = (heard_s - CHIRP_AT_S if is_timed else stream.latency_s) + stream.added_latency_s
    return LiveResult(processing_s, card_s, is_timed, stream.dropouts, relay.slowest_s, simulated)


def _check_exposure(exposure: Exposure, carrier: Ultrasound) -> None:
    """Nobody knows what will be said, so every full-scale tone that the shadow could be must pass."""
    time_s = np.arange(4_800) / 48_000
    for tone_hz in range(0, SIDEBAND_HZ + 1, 250):
        if not exposure.allows(replace(carrier, signal=Audio(np.cos(2 * np.pi * tone_hz * time_s), 48_000))):
            raise InputError(
                f"{carrier.carrier_hz / 1e3:g} kHz at {carrier.drive_vpp:g} Vpp could exceed the "
                f"exposure limits, with sidebands up to {SIDEBAND_HZ / 1e3:g} kHz away: "
                "lower the drive, or raise the carrier"
            )


class _Relay:
    """The stream's callback. Left is the loudspeaker: a chirp to time the card, then `play`."""

    def __init__(
        self, bench: Bench, output: Output, modulation: LiveModulation, shadow: LiveShadow, play: Audio | None
    ) -> None:
        self._output, self._modulation, self._shadow = output, modulation, shadow
        self._rate_hz = rate_hz = round(bench.sound_card.rate_hz)
        marker_rms = 10 ** (bench.sound_card.level_dbfs / 20)
        chirp = Audio(marker_rms * markers.chirp(rate_hz), rate_hz).cut(-CHIRP_AT_S, PLAY_AT_S).samples
        self._left = np.concatenate([chirp, play.at_rate(rate_hz).samples if play else []], dtype=np.float32)
        self._frame = 0
        self.opening: list[np.ndarray] = []
        self.slowest_s = 0.0

    def __call__(self, heard: np.ndarray) -> np.ndarray:
        self._output.keep_on()
        began_s = time.perf_counter()
        if self._frame < LISTEN_S * self._rate_hz:
            self.opening.append(heard)
        block = np.zeros((len(heard), 2), np.float32)
        left = self._left[self._frame :][: len(heard)]
        block[: len(left), 0], block[:, 1] = left, self._modulation(self._shadow(heard), self._frame)
        self._frame += len(heard)
        self.slowest_s = max(self.slowest_s, time.perf_counter() - began_s)
        return block
