"""How strongly a masking shadow modulates the carrier, and so how far it protects."""

import math

LEAST_RMS = 0.2
"""Of full modulation. Speech at this level needs hardly any limiting, so a weaker shadow gains nothing."""
MOST_RMS = 0.55
"""Beyond this, more gain adds mostly distortion."""

PROTECTING_FALL_DB = 3
"""The fall in the target's SDR from which a phone counts as protected."""

ORDINARY_CRITICAL_DISTANCE_M = 1.1
"""Where a talker's direct sound equals their reverberation: a room of 60 m³ that rings for 0.4 s."""

# Medians for `overshadow` at MOST_RMS, with no phone or room (tests/benchmarks/nec_ideal.py prints them).
_LIKE_OTHER, _LIKE_TARGET = 0.77, 0.16  # Its correlation with each talker.
_SPEECH_OVER_A_WEIGHTED_DB = 3.8

_LATE_SHARE = 0.38  # Of that room's reverberation comes after 28 ms, which SDR counts as another sound.
_SPEECH_DOUBT_DB = 1.5  # Half the spread between the middle half of talkers, in the level above.
_ROOM_DOUBT = 1.4  # The critical distance may be this many times longer or shorter.


def needed_tone_db(
    depth: float, distance_m: float, critical_distance_m: float = ORDINARY_CRITICAL_DISTANCE_M
) -> tuple[float, float]:
    """How far a demodulated tone must stand above the talker for `overshadow` to protect, and the ± doubt.

    The tone is 1 kHz at 100 % depth. The talker's level is A-weighted, and counts the direct sound only.
    `depth` is the AM depth that the shadow's route reaches. The emitter's beam is narrow and the talkers
    fill the room, so more is needed further away. `critical_distance_m` is `math.inf` in a free field.
    """
    # A square law gives an amplitude of depth × signal, and the tone's RMS is 1/√2.
    shadow_below_tone_db = -20 * math.log10(math.sqrt(2) * depth * MOST_RMS)
    usual, live, dead = (
        _needed_shadow_db((distance_m / critical_distance_m * factor) ** 2)
        for factor in (1, _ROOM_DOUBT, 1 / _ROOM_DOUBT)
    )
    doubt_db = math.hypot(_SPEECH_DOUBT_DB, (live - dead) / 2)
    return shadow_below_tone_db + _SPEECH_OVER_A_WEIGHTED_DB + usual, doubt_db


def _needed_shadow_db(reverberation: float) -> float:
    """The shadow's level that protects. It and `reverberation` are against one talker's direct power."""
    reverberation = min(reverberation, 10)  # Further out, the model of one ordinary room means little.
    target = 1 + (1 - _LATE_SHARE) * reverberation
    rest = 1 + (1 + _LATE_SHARE) * reverberation
    # A shadow of amplitude g adds in phase to each talker's direct sound, as far as it is like them.
    # The rest must grow `fall` times more than the target does, which is a·g² + b·g = fall - 1.
    fall = 10 ** (PROTECTING_FALL_DB / 10)
    a = (1 - _LIKE_TARGET**2) / rest - fall * _LIKE_TARGET**2 / target
    b = 2 * _LIKE_OTHER / rest - 2 * fall * _LIKE_TARGET / target
    return 20 * math.log10((math.sqrt(b * b + 4 * a * (fall - 1)) - b) / (2 * a))
