"""Ultrasound at the operator's place, against IRPA/INIRC's occupational guidance. This is no certificate."""

import numpy as np

from micbench.errors import InputError
from micbench.rig.config.bench_file import SENSITIVITY_RANGE_DB_SPL, Bench
from micbench.rig.config.emitter_curve import EmitterCurve
from micbench.signals.modulation import modulate
from micbench.signals.stimuli import PROBE_HZ, Step, Ultrasound
from micbench.signals.timeline import PROBES_HZ

# Third-octave bands from 16 kHz up. The guidance starts at 20 kHz; the band below is held to the same figure.
BAND_CENTRES_HZ = 10 ** (np.arange(42, 51) / 10)
LIMITS_DB_SPL = np.where(BAND_CENTRES_HZ < 22_000, 75.0, 110.0)
_INNER_EDGES_HZ = BAND_CENTRES_HZ[:-1] * 10**0.05


class Exposure:
    """Assumes the worst place at the operator's distance: on the beam's axis, with no loss in the air."""

    def __init__(self, bench: Bench, curve: EmitterCurve) -> None:
        self._curve = np.transpose(curve.points) if curve.points else np.array([[0.0], [0.0]])
        measured_db = self._curve[1].max() if curve.is_absolute else None
        low_db, high_db = SENSITIVITY_RANGE_DB_SPL
        if measured_db is not None and not low_db <= measured_db <= high_db:
            raise InputError(
                f"{bench.emitter.response}: its sensitivity_db_spl peaks at {measured_db:g}, but an "
                f"emitter's is from {low_db} to {high_db} dB SPL. "
                "If the values are relative, call that column response_db"
            )
        known_db = [level for level in (bench.emitter.sensitivity_db_spl, measured_db) if level is not None]
        distance_m, room = bench.safety.operator_distance_m, bench.safety.room
        self._peak_db_per_volt: float | None = None
        if distance_m and known_db:
            self._peak_db_per_volt = max(known_db) + bench.amplifier.gain_db - 20 * np.log10(distance_m)
            self.statement = f"held to IRPA/INIRC occupational guidance at {distance_m:g} m"
        elif distance_m:
            raise InputError(
                "safety.operator_distance_m: checking exposure needs emitter.sensitivity_db_spl too"
            )
        elif known_db and not room:
            raise InputError("safety.operator_distance_m: missing; it is how near the emitter anyone comes")
        elif room:
            self.statement = "the room is empty" if room == "empty" else "those present are protected"
        else:
            raise InputError(
                "safety.room: missing. The carrier is loud and inaudible: "
                'state room = "empty" or "protected", '
                "or give emitter.sensitivity_db_spl and safety.operator_distance_m to have exposure checked"
            )

    def band_levels_db_spl(self, frequency_hz: np.ndarray, power_v2: np.ndarray) -> np.ndarray:
        """From the mean-square voltage of each of the generator's spectral lines."""
        known_hz, level_db = self._curve
        # Outside its curve the emitter is taken to be at its loudest.
        below_peak_db = np.interp(frequency_hz, known_hz, level_db - level_db.max(), left=0, right=0)
        power = power_v2 * 10 ** ((below_peak_db + self._peak_db_per_volt) / 10)
        bands = np.bincount(np.searchsorted(_INNER_EDGES_HZ, frequency_hz), power, len(BAND_CENTRES_HZ))
        return 10 * np.log10(bands + 1e-12)

    def allows(self, sound: Step | Ultrasound) -> bool:
        if self._peak_db_per_volt is None:
            return True
        if isinstance(sound, Step):
            frequency_hz = sound.carrier_hz + np.array([-1, 0, 1]) * (
                sound.probe_hz + max(PROBES_HZ) - PROBE_HZ
            )
            power = np.array([1 / 4, 1 / 2, 1 / 4]) ** 2 / 2
        else:
            # At full depth, which Modulation In can only fall short of.
            signal = modulate(sound.signal, sound.carrier_hz, 192_000, sound.scheme)
            frequency_hz = np.fft.rfftfreq(len(signal.samples), 1 / signal.rate_hz)
            power = 2 * abs(np.fft.rfft(signal.samples) / len(signal.samples)) ** 2
        levels_db_spl = self.band_levels_db_spl(frequency_hz, power * (sound.drive_vpp / 2) ** 2)
        return bool((levels_db_spl <= LIMITS_DB_SPL).all())
