"""Finding a take in a recording by its markers, and undoing the recorder's drift."""

from dataclasses import dataclass

import numpy as np
import soxr
from scipy import fft

from micbench.runs.records import Alignment
from micbench.signals import markers
from micbench.signals.audio import Audio
from micbench.signals.timeline import OPENING_S, Timeline

RATE_HZ = 16_000
BAND_START_HZ = 2_200
BAND_RATE_HZ = 4_000
# Of 1 for a perfect copy. Noise reaches it once in thousands of tries, and each of four halves must.
MIN_LIKENESS = 0.17
# A long recording is searched a stretch at a time, each with a margin that holds a whole marker.
STRETCH_S, MARGIN_S = 60, 1


@dataclass(frozen=True)
class Sighting:
    time_s: float


def _marker_band(samples: np.ndarray, count: int) -> np.ndarray:
    """The spectrum of the markers' band alone. Searching there is four times less work."""
    first = round(BAND_START_HZ / RATE_HZ * count)
    return fft.rfft(samples.astype(np.float32), count)[first:][: count * BAND_RATE_HZ // RATE_HZ]


def _template(samples: np.ndarray) -> np.ndarray:
    """A marker's half as it appears in the shifted band, at unit energy."""
    template = fft.ifft(_marker_band(samples, len(samples)))
    return template / np.linalg.norm(template)


def _chirps(samples: np.ndarray, duration_s: float) -> tuple[np.ndarray, ...]:
    """Each chirp's sample in the band, the fraction of one beyond, its strength, and the code after it."""
    # Whole multiples of 80 samples put the band's start on a bin.
    # The padding keeps ends from wrapping round.
    count = 80 * fft.next_fast_len(len(samples) // 80 + 80)
    spectrum = _marker_band(samples, count)
    band = fft.ifft(spectrum)
    chirp = _template(markers.chirp(RATE_HZ))
    match = abs(fft.ifft(spectrum * fft.fft(chirp, len(band)).conj()))[: -len(chirp)]
    energy = np.cumsum(np.r_[0, abs(band).astype(float) ** 2])
    energy = (energy[len(chirp) :] - energy[: -len(chirp)])[: len(match)]
    likeness = match / np.sqrt(energy + 1e-9 * energy.max() + 1e-30)

    code_count = round(markers.CODE_S * BAND_RATE_HZ)
    inner = match[1:-1]
    peaks = 1 + np.flatnonzero((likeness[1:-1] > MIN_LIKENESS) & (inner >= match[:-2]) & (inner > match[2:]))
    peaks = peaks[(peaks + len(chirp) + code_count) / BAND_RATE_HZ <= duration_s]
    before, at, after = match[peaks - 1], match[peaks], match[peaks + 1]
    fractions = (before - after) / (2 * (before - 2 * at + after))
    return peaks, fractions, at, band[peaks[:, None] + len(chirp) + np.arange(code_count)]


class MarkerSearch:
    """Finds every chirp once; each take then only checks its codes against them."""

    def __init__(self, recording: Audio) -> None:
        self._samples = recording.at_rate(RATE_HZ).samples
        stretches = []
        for start_s in range(0, int(recording.duration_s) + 1, STRETCH_S):
            first_s = max(start_s - MARGIN_S, 0)
            last_s = start_s + STRETCH_S + MARGIN_S
            samples = self._samples[first_s * RATE_HZ : last_s * RATE_HZ]
            peaks, *details = _chirps(samples, min(last_s, recording.duration_s) - first_s)
            peaks += first_s * BAND_RATE_HZ
            own = peaks // (STRETCH_S * BAND_RATE_HZ) == start_s // STRETCH_S
            stretches.append([column[own] for column in (peaks, *details)])
        peaks, fractions, self._strengths, self._codes = map(np.concatenate, zip(*stretches, strict=True))
        self._times_s = (peaks + fractions) / BAND_RATE_HZ
        self._code_norms = np.linalg.norm(self._codes, axis=1) + 1e-30

    def sightings(self, number: int) -> list[Sighting]:
        """Each time that the marker was heard, by its strongest path."""
        template = _template(markers.code(number, RATE_HZ))
        heard = np.flatnonzero(abs(self._codes @ template.conj()) / self._code_norms > MIN_LIKENESS)
        distinct: list[Sighting] = []
        for index in heard[np.argsort(-self._strengths[heard])]:
            if all(abs(self._times_s[index] - other.time_s) > markers.MARKER_S for other in distinct):
                distinct.append(Sighting(float(self._times_s[index])))
        return sorted(distinct, key=lambda sighting: sighting.time_s)

    def align(self, timeline: Timeline, opening: Sighting, closing: Sighting) -> Alignment:
        """Both chirps took the same path, so matching one to the other times them to microseconds."""
        count, fineness = round(markers.CHIRP_S * RATE_HZ), 16
        starts = [round(sighting.time_s * RATE_HZ) for sighting in (opening, closing)]
        first, second = (
            fft.rfft(self._samples[start:][:count] * np.hanning(count), 2048) for start in starts
        )
        frequency_hz = fft.rfftfreq(2048, 1 / RATE_HZ)
        in_band = (frequency_hz > markers.MARKER_BAND_HZ[0]) & (frequency_hz < markers.MARKER_BAND_HZ[1])
        match = fft.fftshift(fft.irfft(second * first.conj() * in_band, 2048 * fineness))
        lag = (int(match.argmax()) - len(match) // 2) / fineness
        pace = (starts[1] - starts[0] + lag) / RATE_HZ / (timeline.closing_s - OPENING_S)
        return Alignment(opening.time_s - OPENING_S * pace, (pace - 1) * 1e6)


def aligned(recording: Audio, alignment: Alignment, duration_s: float, rate_hz: int) -> Audio:
    """The recording on the take's own time axis."""
    pace = 1 + alignment.drift_ppm * 1e-6
    cut = recording.cut(alignment.start_s, duration_s * pace)
    return Audio(soxr.resample(cut.samples, recording.rate_hz * pace, rate_hz), rate_hz).cut(0, duration_s)
