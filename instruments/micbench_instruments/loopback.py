"""Proof that a sound card really carries a frequency. Systems accept any rate, and quietly resample."""

import numpy as np

from .base import Player
from .errors import InstrumentError, require_range

REFERENCE_HZ = 1000
AMPLITUDE = 0.1
LISTEN_S = 0.2
PLAY_S = 3.0  # Time enough for the input to open.
MAX_LOSS_DB = 12


def check_loopback(player: Player, tone_hz: float, left_only: bool = False) -> float:
    """With a cable from the card's outputs to its input, returns the tone's level relative to 1 kHz.

    Both channels play the tone at a tenth of full scale, so disconnect the amplifier or set `left_only`.
    """
    require_range("tone_hz", tone_hz, 2 * REFERENCE_HZ, 0.49 * player.rate_hz)
    cycles = np.outer([REFERENCE_HZ, tone_hz], np.arange(round(PLAY_S * player.rate_hz)) / player.rate_hz)
    tones = AMPLITUDE * np.sin(2 * np.pi * cycles).sum(axis=0)
    player.play(np.column_stack([tones, tones * (not left_only)]))
    try:
        heard = player.record(2 * LISTEN_S)[-round(LISTEN_S * player.rate_hz) :]
    finally:
        player.stop()
    window = np.hanning(len(heard))
    reference, tone = (
        2 * np.abs(np.exp(2j * np.pi * cycles[:, : len(heard)]) @ (heard * window)) / window.sum()
    )
    if reference < AMPLITUDE / 100:
        raise InstrumentError("the sound card does not hear itself. Connect its output to its first input")
    gain_db = float(20 * np.log10(max(tone, 1e-9) / reference))
    if gain_db < -MAX_LOSS_DB:
        raise InstrumentError(
            f"the sound card accepts {player.rate_hz} Hz, but {tone_hz:g} Hz comes back "
            f"{-gain_db:.0f} dB down. Set the card to that rate in the system's sound settings"
        )
    return gain_db
