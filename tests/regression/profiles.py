"""Profiles made up for tests of the comparison and the baseline files."""

from micbench.regression.baseline import METRICS, Figure, Profile
from micbench.regression.setups import Setup

SETUP = Setup(
    origin="measured",
    audio_source="mic",
    serial="S1",
    level_unit="dB SPL",
    sweep="20 to 35 kHz",
    band_db=10,
    emitter_curve="none",
    drive_vpp=1.0,
    distance_m=0.3,
    amplifier_gain_db=20,
    emitter="Vifa",
)
VALUES = {
    "noise_db": 20,
    "low_khz": 24,
    "high_khz": 30,
    "centre_khz": 27,
    "best_khz": 27,
    "peak_db": 70,
    "slope_db_per_db": 2,
}


def profile(name="A", changes=None, **fields):
    figures = {
        figure: Figure(value=value + (changes or {}).get(figure, 0), limit=METRICS[figure].limit)
        for figure, value in VALUES.items()
    }
    usual = {"setup": SETUP, "figures": figures, "curve_khz_db": [(20, 50), (27, 70), (35, 40)]}
    return Profile(name=name, **usual | fields)


def silent(name="A", floor_db=30, **fields):
    """A phone whose sweep heard nothing, before any immunity is granted."""
    return profile(name, status="no demodulation", floor_db=floor_db, figures={}, curve_khz_db=[], **fields)
