"""A brute-force model of the free room: every stage in the time domain at 192 kHz, and literally p + k2·p².

It shares only the descriptions of the phone and the emitter with `micbench.sim`, and none of its rendering.
"""

import numpy as np
from scipy import interpolate, signal

from micbench.sim.physics.emitter import Emitter

RATE_HZ = 192_000
TAPS = 32_768
FREQUENCY_HZ = np.fft.rfftfreq(TAPS, 1 / RATE_HZ)
SOUND_M_PER_S = 343.2
# ISO 9613-1 at 20 °C and 50 % humidity. From 20 to 40 kHz these are pyfar's figures; the ends hardly matter.
AIR_LOSS_DB_PER_M = {
    0: 0,
    4e3: 0.03,
    10e3: 0.16,
    20e3: 0.52,
    25e3: 0.73,
    28e3: 0.86,
    32e3: 1.02,
    40e3: 1.32,
    96e3: 3.2,
}
USUAL_PEAK = 0.9
USUAL_PEAK_V = 5.0


def record(
    stimulus,
    phone,
    rate_hz=48_000,
    *,
    distance_m=0.3,
    lead_in_s=0.5,
    tail_s=0.5,
    emitter=None,
    seed=0,
    overload_pa=None,
):
    """What a phone records of a (frames, 2) stimulus at 192 kHz: float32 mono, in 16-bit steps.

    Channel 1 is the loudspeaker, where 0.05 rms makes 72 dB SPL. Channel 2 is the emitter, where a peak of
    0.9 is the usual drive. Noise suppression is not modelled. With `overload_pa` the microphone
    limits softly, so that a strong carrier also lowers its gain for audible sound.
    """
    padding = (round(lead_in_s * RATE_HZ), round(tail_s * RATE_HZ))
    left, right = np.pad(np.asarray(stimulus, float), (padding, (0, 0))).T
    offset_m = phone.offset_m + phone.undeclared_offset_m
    pressure = (
        _filtered(left * _pascals(72) / 0.05, _delay(0.25))
        + _emitted(right * USUAL_PEAK_V / USUAL_PEAK, emitter or Emitter(), distance_m, offset_m)
        + _pink_noise(len(left), seed) * _pascals(40)
    )
    p = _filtered(pressure, phone.port_response(FREQUENCY_HZ))
    output = p + phone.k2_per_pa * p**2 / (1 + (p / phone.saturation_pa) ** 2)
    if overload_pa:
        output = overload_pa * np.tanh(output / overload_pa)
    anti_alias = signal.firwin(1_025, 0.47 * min(rate_hz, 48_000), window=("kaiser", 10), fs=RATE_HZ)
    output = _filtered(output, phone.audio_response(FREQUENCY_HZ) * abs(np.fft.rfft(anti_alias, TAPS)))
    instants = np.arange(0, len(output) - 1, RATE_HZ / (rate_hz * (1 + phone.drift_ppm * 1e-6)))
    samples = interpolate.CubicSpline(np.arange(len(output)), output)(instants)
    samples = np.clip(samples / (2**0.5 * _pascals(phone.full_scale_db_spl)), -1, 1)
    if phone.agc:
        samples = _agc(samples, rate_hz)
    return (np.clip(np.rint(samples * 32_768), -32_768, 32_767) / 32_768).astype(np.float32)


def _pascals(level_db_spl):
    return 20e-6 * 10 ** (level_db_spl / 20)


def _filtered(samples, response):
    taps = np.roll(np.fft.irfft(response), TAPS // 2) * signal.windows.tukey(TAPS, sym=False)
    return signal.oaconvolve(samples, taps)[TAPS // 2 :][: len(samples)]


def _delay(range_m):
    return np.exp(-2j * np.pi * FREQUENCY_HZ * range_m / SOUND_M_PER_S)


def _emitted(volts, emitter, distance_m, offset_m):
    range_m = np.hypot(distance_m, offset_m)
    loss_db_per_m = interpolate.PchipInterpolator(*zip(*AIR_LOSS_DB_PER_M.items(), strict=True))
    air = 10 ** ((loss_db_per_m(emitter.peak_hz) - loss_db_per_m(FREQUENCY_HZ) * range_m) / 20) / range_m
    _, section = signal.freqs([1 / emitter.q, 0], [1, 1 / emitter.q, 1], FREQUENCY_HZ / emitter.peak_hz)
    # The beam is the sum over narrow strips of the piston's face.
    strips = np.linspace(-1, 1, 129)
    lag_s = strips * emitter.diameter_m / 2 * offset_m / range_m / SOUND_M_PER_S
    beam = np.average(
        np.cos(2 * np.pi * np.outer(FREQUENCY_HZ, lag_s)), axis=1, weights=np.sqrt(1 - strips**2)
    )
    linear = _filtered(
        volts, _pascals(emitter.sensitivity_db_spl) * section**2 * beam * air * _delay(range_m)
    )
    distortion_pa = 2**0.5 * _pascals(emitter.distortion_db_spl) * (volts / (USUAL_PEAK_V / 2)) ** 2
    audible = signal.butter(4, [70, 16_000], "bandpass", fs=RATE_HZ, output="sos")
    return linear + _filtered(signal.sosfilt(audible, distortion_pa), _delay(range_m) * 0.3 / range_m)


def _pink_noise(count, seed):
    shape = (FREQUENCY_HZ < 20_000) / np.sqrt(np.hypot(50, FREQUENCY_HZ))
    noise = _filtered(np.random.default_rng(seed).standard_normal(count), shape)
    return noise / noise.std()


def _agc(samples, rate_hz):
    """Unlike the room's, this one follows the larger of a quick and a slow mean square, sample by sample."""
    quick, slow = (
        signal.lfilter([1 - keep], [1, -keep], samples**2)
        for keep in np.exp(-1 / (np.array([0.01, 0.2]) * rate_hz))
    )
    return samples * 10 ** (-30 / 20) / np.sqrt(np.maximum(np.maximum(quick, slow), 10 ** (-54 / 10)))
