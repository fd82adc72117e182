"""The level of each step's probe against the pilot, which cancels a phone's gain and its AGC."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from micbench.analysis.alignment import BAND_START_HZ, aligned
from micbench.runs.records import Alignment
from micbench.signals import markers
from micbench.signals.audio import Audio
from micbench.signals.timeline import OPENING_S, PROBES_HZ, TimedStep, Timeline

LOW_RATE_HZ, HIGH_RATE_HZ = 4_000, 16_000  # The first holds the pilot and the usual probes.
MAX_LAG_S = 0.25  # Between the host's clock and the sound: the card's latency error and the travel time.
MAX_LAG_IN_BURSTS_S = 0.03  # Any more, and a step would lie where the pilot pauses.
NOISE_WINDOW_S = 0.024
ECHO_REACH_S = 0.004
# A step is disturbed where the noise on both sides of its probe is well over the take's usual.
SIDE_OFFSETS_HZ = (-330, -250, -170, 170, 250, 330)
USUAL_SPREAD = 1.6
_PILOT_BINS = np.round(markers.PILOT_TONES_HZ * markers.PILOT_PERIOD_S).astype(int)


@dataclass(frozen=True, eq=False)
class ProbeLevels:
    """Amplitudes are RMS, against the pilot's at that moment. One for each of `Timeline.probed`."""

    amplitude: np.ndarray
    noise: np.ndarray  # From the quiet round the markers.
    noise_at_markers: np.ndarray  # At the take's two ends, on a scale of its own.
    disturbance: np.ndarray  # The factor by which a bump or a voice raised the noise during the step.
    pilot_phase: np.ndarray  # Near zero throughout unless samples were lost.
    pilot_tone_shares: np.ndarray  # Each tone's share of the pilot's power.
    # The pilot against each marker. AGC moves both, but noise suppression spares the brief marker.
    pilot_over_markers_db: np.ndarray
    lag_s: float  # How much later than the timeline says the steps lie in the recording.


class _Windows:
    """Hann windows of any lengths over one signal, summed in one pass."""

    def __init__(self, starts_s: np.ndarray, stops_s: np.ndarray, limit: int, rate_hz: int) -> None:
        self.rate_hz = rate_hz
        self.counts = np.maximum(np.round((stops_s - starts_s) * rate_hz).astype(int), 8)
        self._offsets = np.cumsum(self.counts) - self.counts
        within = np.arange(self.counts.sum()) - self.spread(self._offsets)
        self.index = np.clip(self.spread(np.round(starts_s * rate_hz).astype(int)) + within, 0, limit - 1)
        self.weight = np.sin(np.pi * (within + 0.5) / self.spread(self.counts)) ** 2

    def spread(self, per_window: np.ndarray) -> np.ndarray:
        return np.repeat(per_window, self.counts)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values * self.weight, self._offsets) / (self.counts / 2)

    def turn(self, frequency_hz: np.ndarray) -> np.ndarray:
        """What shifts each window's own frequency to zero."""
        return np.exp(-2j * np.pi / self.rate_hz * self.spread(frequency_hz) * self.index)


def _find_lag_s(samples: np.ndarray, steps: list[TimedStep], rate_hz: int, max_lag_s: float) -> float:
    """The shift at which the probes hop in the audio as they did on the host."""
    count = fft.next_fast_len(len(samples), real=True)
    frequency_hz = fft.rfftfreq(count, 1 / rate_hz)
    probes_hz = sorted({step.probe_hz for step in steps})
    near = np.any([abs(frequency_hz - probe_hz) < 160 for probe_hz in probes_hz], axis=0)
    band = fft.irfft(fft.rfft(samples, count) * near, count)[: len(samples)]
    lags = np.round(np.arange(-max_lag_s, max_lag_s, 0.0005) * rate_hz).astype(int)
    score = np.zeros(len(lags))
    for probe_hz in probes_hz:
        spans_s = [(step.start_s, step.stop_s) for step in steps if step.probe_hz == probe_hz]
        spans = np.round(np.reshape(spans_s, (-1, 2, 1)) * rate_hz).astype(int)
        turn = np.exp(-2j * np.pi * probe_hz / rate_hz * np.arange(len(band)))
        total = np.cumsum(band * turn).take(spans + lags, mode="clip")
        score += abs(total[:, 1] - total[:, 0]).sum(axis=0)
    # The gaps between steps flatten the peak; the centre of a smoothed one is the lag.
    return float(lags[np.convolve(score, np.hanning(21), "same").argmax()] / rate_hz)


def _fit_pilot(windows: _Windows, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pilot as this phone hears it (analytic, unit RMS), its complex gain per window, and its tones."""
    period = round(markers.PILOT_PERIOD_S * windows.rate_hz)
    phase = windows.index % period
    gain = np.ones(len(windows.counts))
    for _ in range(2):
        level = windows.spread(abs(gain))
        coverage = np.bincount(phase, windows.weight * level**2, period) + 1e-30
        folded = np.bincount(phase, windows.weight * level * samples, period) / coverage
        tones = fft.fft(folded)[_PILOT_BINS]
        tones /= np.linalg.norm(tones) + 1e-30
        spectrum = np.zeros(period, complex)
        spectrum[_PILOT_BINS] = tones * np.sqrt(2) * period
        pilot = fft.ifft(spectrum)[phase]
        gain = 2 * windows.mean(samples * pilot.conj()) / (windows.mean(abs(pilot) ** 2) + 1e-30)
    return pilot, gain, tones


def _marker_amplitudes(recording: Audio, alignment: Alignment, timeline: Timeline) -> np.ndarray:
    """Of the two markers' codes. A desk's echo splits a match in two, so its energy is summed."""
    amplitudes, reach = [], round(ECHO_REACH_S * HIGH_RATE_HZ)
    for number, start_s in zip(timeline.marker_numbers, (OPENING_S, timeline.closing_s), strict=True):
        code = markers.code(number, HIGH_RATE_HZ)
        at_s = alignment.start_s + (start_s + markers.CHIRP_S) * (1 + alignment.drift_ppm * 1e-6)
        heard = recording.cut(at_s - ECHO_REACH_S, markers.CODE_S + 2 * ECHO_REACH_S).at_rate(HIGH_RATE_HZ)
        # Under the same window as the pilot, so that a gain that is changing counts alike for both.
        template, played = code * np.hanning(len(code)), np.pad(code, reach)
        match, ideal = (np.correlate(sound, template)[: 2 * reach] for sound in (heard.samples, played))
        amplitudes.append(np.linalg.norm(match) / np.linalg.norm(ideal))
    return np.array(amplitudes) + 1e-30


def probe_levels(recording: Audio, alignment: Alignment, timeline: Timeline) -> ProbeLevels:
    steps = timeline.probed
    rate_hz = LOW_RATE_HZ if max(step.probe_hz for step in steps) < 1_400 else HIGH_RATE_HZ
    samples = aligned(recording, alignment, timeline.duration_s, rate_hz).samples.astype(float)
    lag_s = _find_lag_s(samples, steps, rate_hz, MAX_LAG_IN_BURSTS_S if timeline.has_bursts else MAX_LAG_S)
    starts_s, stops_s = np.transpose([(step.start_s, step.stop_s) for step in steps]) + lag_s
    starts_s += 0.4 * np.maximum(stops_s - starts_s - 0.03, 0)  # Where there is time, let the room settle.
    marker_starts_s = np.array([OPENING_S, timeline.closing_s])
    code_starts_s = marker_starts_s + markers.CHIRP_S
    # The ultrasound is off round the markers, so the probes' bins hold the noise there.
    quiet_s = np.add.outer(marker_starts_s, np.arange(0, markers.MARKER_S - NOISE_WINDOW_S, 0.006)).ravel()
    windows = _Windows(
        np.r_[starts_s, quiet_s, code_starts_s],
        np.r_[stops_s, quiet_s + NOISE_WINDOW_S, code_starts_s + markers.CODE_S],
        len(samples),
        rate_hz,
    )
    # The markers' own band is not quiet then. The usual probes stand in for it, where rooms are no quieter.
    noise_hz = sorted({step.probe_hz for step in steps if step.probe_hz < BAND_START_HZ}) or PROBES_HZ
    probes_hz = np.r_[[step.probe_hz for step in steps], np.resize(noise_hz, len(quiet_s) + 2)]
    turn = windows.turn(probes_hz)

    # Either of probe and pilot can be 30 dB above the other, so each is measured with the other taken out.
    heard = samples[windows.index]
    probe = 2 * (windows.spread(windows.mean(heard * turn)) * turn.conj()).real
    pilot, gain, tones = _fit_pilot(windows, heard - probe)
    rest = heard - (windows.spread(gain) * pilot).real
    probe_mean = windows.mean(rest * turn)
    amplitude = np.sqrt(2) * abs(probe_mean) / (abs(gain) + 1e-30)
    rest -= 2 * (windows.spread(probe_mean) * turn.conj()).real
    sides = [windows.mean(rest * windows.turn(probes_hz + offset_hz)) for offset_hz in SIDE_OFFSETS_HZ]
    beside = np.linalg.norm(sides, axis=0) * np.sqrt(windows.counts) / (abs(gain) + 1e-30) + 1e-30

    in_steps = slice(len(steps))
    noise = np.median(amplitude[len(steps) : -2]) / np.sqrt(np.log(2))  # The RMS of a Rayleigh spread.
    return ProbeLevels(
        amplitude=amplitude[in_steps],
        noise=(noise + 1e-9) * np.sqrt(NOISE_WINDOW_S * rate_hz / windows.counts[in_steps]),
        noise_at_markers=np.median(amplitude[len(steps) : -2].reshape(2, -1), axis=1) + 1e-9,
        disturbance=np.maximum(beside[in_steps] / np.median(beside[in_steps]) / USUAL_SPREAD, 1),
        pilot_phase=np.angle(gain[in_steps]),
        pilot_tone_shares=abs(tones) ** 2,
        pilot_over_markers_db=20
        * np.log10(abs(gain[-2:]) / _marker_amplitudes(recording, alignment, timeline) + 1e-9),
        lag_s=lag_s,
    )
