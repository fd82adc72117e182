"""Putting a recording with no markers in step with its clean reference, and checking that it is whole."""

from dataclasses import dataclass

import numpy as np

from micbench.signals.audio import Audio, spooled
from micbench.speech.scoring.locating import (
    MIN_STRENGTH,
    RATE_HZ,
    SURE_STRENGTH,
    Correlator,
    best_match,
    cut,
    whitened,
)
from micbench.speech.scoring.unscorable import Unscorable

MIN_DURATION_S = 0.5
MIN_COVERED = 0.499  # Half, less what drift and rounding may take.
MAX_BLANK_SHARE = 0.01  # Of the reference's energy.
BLANK_FRAME_S = 0.02
CODEC_DELAY_S = 0.2  # Encoders put up to this much silence before and after a recording.
DRIFT_ERROR = 10  # Divided by a match's strength, the largest error of its total drift, in samples.
_HEARD_STRENGTH = 5.0
_FAR_SEARCHES = 8


@dataclass(frozen=True)
class Aligned:
    """The part of the reference that the recording holds, and the recording in step with it."""

    reference: Audio
    audio: Audio
    start_s: float
    """Where that part starts in the whole reference."""
    offset_s: float
    """Where the whole reference starts in the recording: below zero if the recording began late."""
    drift_ppm: float
    """Positive when the recorder's clock runs fast."""


def check_audible(audio: Audio) -> None:
    if audio.duration_s < MIN_DURATION_S:
        raise Unscorable("too_short", f"it lasts {audio.duration_s:.2f} s, less than {MIN_DURATION_S} s")
    if not any(map(np.ptp, audio.blocks())):
        raise Unscorable("silent", "it is silent")


def align(reference: Audio, recording: Audio) -> Aligned:
    """Raises Unscorable unless the recording holds at least half of the reference, unbroken."""
    check_audible(reference)
    check_audible(recording)
    if recording.duration_s < MIN_COVERED * reference.duration_s:
        raise Unscorable("too_short", "it is less than half as long as the reference")
    clean, heard = whitened(reference, is_reference=True), whitened(recording)
    match = best_match(clean, heard)
    if match.strength >= MIN_STRENGTH:
        heard = _at_pace(Audio(heard, RATE_HZ), match.drift, RATE_HZ).loaded().samples
        _check_unbroken(clean, heard, round(match.offset_s(match.drift) / (1 + match.drift) * RATE_HZ))
    if match.spread_strength < MIN_STRENGTH:
        raise Unscorable("unaligned", "the reference was not found in it: another sound, or buried too deep")
    del clean, heard

    # Files on one clock are not resampled by the estimate's own small error: that would filter them too.
    recorded = min(reference.duration_s, recording.duration_s) * RATE_HZ
    drift = match.drift if abs(match.drift) * recorded > DRIFT_ERROR / match.strength else 0.0
    aligned = _overlap(reference, recording, match.offset_s(drift), drift)
    _check_not_blank(aligned)
    return aligned


def _at_pace(recording: Audio, drift: float, rate_hz: int) -> Audio:
    """The recording on the reference's clock."""
    return spooled(recording.blocks(rate_hz / (1 + drift)), rate_hz)


def _overlap(reference: Audio, recording: Audio, offset_s: float, drift: float) -> Aligned:
    rate_hz, length = reference.rate_hz, len(reference.samples)
    heard = _at_pace(recording, drift, rate_hz) if drift else recording.at_rate(rate_hz)
    offset, edge = round(offset_s / (1 + drift) * rate_hz), round(CODEC_DELAY_S * rate_hz)
    start, stop = max(-offset, 0), min(len(heard.samples) - offset, length)
    if (covered := (stop - start) / length) < MIN_COVERED:
        raise Unscorable("incomplete", f"it holds {covered:.1%} of the reference, and a score needs half")
    if start > 0:
        start += _leading_blank(np.asarray(heard.samples[:edge]))
    if stop < length:
        stop -= _leading_blank(np.asarray(heard.samples[-edge:])[::-1])
    return Aligned(
        Audio(reference.samples[start:stop], rate_hz),
        Audio(heard.samples[start + offset : stop + offset], rate_hz),
        start / rate_hz,
        offset_s,
        drift * 1e6,
    )


def _leading_blank(samples: np.ndarray) -> int:
    return int(np.argmax(abs(samples) >= 1e-3 * abs(samples).max()))


def _check_unbroken(clean: np.ndarray, heard: np.ndarray, offset: int) -> None:
    """After lost samples, the speech is plainly there but at another lag. Both sounds are whitened."""

    def check(second: int, strongest: float, on_time: float) -> None:
        if strongest > max(SURE_STRENGTH, 3 * on_time):
            raise Unscorable("lost_samples", f"its timing jumps near {second} s into the reference")

    unexplained, unheard = heard.copy(), []
    for second in range(len(clean) // RATE_HZ):
        piece, start = cut(clean, second * RATE_HZ, RATE_HZ), second * RATE_HZ + offset
        strengths = Correlator(cut(heard, start - RATE_HZ // 2, 2 * RATE_HZ), RATE_HZ).strengths(piece)
        on_time, is_speech = strengths[RATE_HZ - 4 : RATE_HZ + 5].max(), piece.std() > 0.5
        is_recorded = 0 <= start <= len(heard) - RATE_HZ
        if is_speech and is_recorded:
            check(second, strengths.max(), on_time)
        if on_time > _HEARD_STRENGTH:
            unexplained[max(start, 0) : max(start + RATE_HZ, 0)] = 0
        elif is_speech:
            unheard.append((second, on_time))
    # After a long gap, speech that was not heard in its place lies far away, where nothing else explains it.
    if unheard:
        anywhere = Correlator(unexplained, RATE_HZ)
        for index in np.unique(np.linspace(0, len(unheard) - 1, _FAR_SEARCHES).round().astype(int)):
            second, on_time = unheard[index]
            check(second, anywhere.strengths(cut(clean, second * RATE_HZ, RATE_HZ)).max(), on_time)


def _check_not_blank(aligned: Aligned) -> None:
    energy, heard_power = (_frame_powers(audio) for audio in (aligned.reference, aligned.audio))
    blank = energy[heard_power < 1e-8 * heard_power.mean()].sum() / energy.sum()
    if blank > MAX_BLANK_SHARE:
        raise Unscorable("incomplete", f"it is blank during {blank:.0%} of the reference's energy")


def _frame_powers(audio: Audio) -> np.ndarray:
    frame = round(BLANK_FRAME_S * audio.rate_hz)
    frames = (block[: len(block) // frame * frame].reshape(-1, frame) for block in audio.blocks())
    return np.concatenate([block.var(axis=1) for block in frames])
