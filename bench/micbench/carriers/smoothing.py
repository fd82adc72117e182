"""A smooth curve through a sweep's levels, with the ripple of echoes taken out.

An echo that arrives t seconds late adds a ripple of period 1/t to the level in dB, with a mean of zero.
The levels are modelled as a smooth curve (a Gaussian process), plus such ripples, plus noise. The curve's
stiffness, and whether there is a ripple at all, are whatever makes the levels most likely.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.ndimage import gaussian_filter1d

from micbench.signals.stimuli import PROBE_HZ

DB_PER_NEPER = 20 / np.log(10)
MAX_POINTS = 320
GRID_POINTS = 601
CURVE_LENGTH_HZ = 8_000
STEEP_DB_PER_HZ, STEEP_SPAN_HZ = 0.0012, 900
CURVE_SIZES = 3.0 ** np.arange(3, 14)  # The curve's variance in dB², from stiff to supple.
# A sooner echo ripples so slowly that it cannot be told from the phone. A later one looks like noise.
ECHO_DELAYS_S = np.arange(0.75e-3, 5e-3, 0.0125e-3)
MAX_ECHOES = 4
RIPPLE_SIZES_DB = (1, 6)  # How large a ripple is expected to be: that of a faint echo, or a strong one.
ECHO_EVIDENCE = 6.0  # The gain in log likelihood that chance reaches in under one sweep of a hundred.
MIN_ECHO_POINTS, MIN_RIPPLES = 20, 2
RIPPLE_DRIFT_HZ = 7_000  # An echo's strength follows the emitter's pattern, which changes over such a span.
NOTCH_SPAN_HZ = 3_500
SKIRT_DOUBT = 0.1  # Far under the top, a step also holds the echo of the one before.
OUTLIER = 2.5  # Standard deviations.
PRIOR_POINTS = 3  # The stated variances count as this many points, so that a short sweep has errors too.


@dataclass(frozen=True)
class Echo:
    """A reflection of the ultrasound, as its ripple shows it."""

    delay_s: float
    ripple_db: float  # Its amplitude.
    strength_db: float  # Against the direct sound.


@dataclass(frozen=True, eq=False)
class Curve:
    """A level against the carrier, on a fine grid."""

    frequency_hz: np.ndarray
    level_db: np.ndarray
    error_db: np.ndarray  # One standard error.
    scatter_db: float = 0.0  # Of the points near the top, about the curve and its ripples.
    echoes: tuple[Echo, ...] = ()

    def at(self, frequency_hz: np.ndarray | float) -> np.ndarray:
        return np.interp(frequency_hz, self.frequency_hz, self.level_db)


class _Kernel:
    """Matérn's 5/2 covariance, with room for any mean level.

    A curve that is steep also bends sharply, so the carrier axis is stretched where a first curve is steep.
    """

    def __init__(self, grid_hz: np.ndarray, first_curve_db: np.ndarray | None = None) -> None:
        stretch = np.ones(len(grid_hz))
        if first_curve_db is not None and (spacing_hz := grid_hz[1] - grid_hz[0]):
            blur = STEEP_SPAN_HZ / spacing_hz
            slope = gaussian_filter1d(first_curve_db, blur / 2, order=1, mode="nearest") / spacing_hz
            stretch += gaussian_filter1d((slope / STEEP_DB_PER_HZ) ** 2, blur, mode="nearest")
        self._grid_hz, self._stretched_hz = grid_hz, np.cumsum(np.sqrt(stretch)) * (grid_hz[1] - grid_hz[0])

    def __call__(self, first_hz: np.ndarray, second_hz: np.ndarray) -> np.ndarray:
        first, second = (np.interp(hz, self._grid_hz, self._stretched_hz) for hz in (first_hz, second_hz))
        apart = abs(first[:, None] - second) * (5**0.5 / CURVE_LENGTH_HZ)
        return (1 + apart + apart**2 / 3) * np.exp(-apart) + 1


class _Model:
    """The points in a basis where noise and curve are both diagonal, so that each trial is cheap."""

    def __init__(
        self, kernel: _Kernel, points_hz: np.ndarray, level_db: np.ndarray, variance_db2: np.ndarray
    ) -> None:
        self._kernel = kernel
        self.points_hz, self.mean_db = points_hz, np.average(level_db, weights=1 / variance_db2)
        whiten = variance_db2**-0.5
        sizes, basis = linalg.eigh(kernel(points_hz, points_hz) * np.outer(whiten, whiten))
        self.rotation = basis.T * whiten
        self.levels = self.rotation @ (level_db - self.mean_db)
        self.weights = 1 / (1 + np.outer(CURVE_SIZES, sizes.clip(0)))  # A row for each stiffness.

    def precisions(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With further linear `terms`: the inverse covariance of each stiffness, as diag(weights) - P'P."""
        rotated = self.rotation @ terms
        weighted = self.weights[:, :, None] * rotated
        root = np.linalg.cholesky(rotated.T @ weighted + np.eye(terms.shape[1]))
        log_size = 2 * np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1) - np.log(self.weights).sum(axis=1)
        return np.linalg.solve(root, weighted.transpose(0, 2, 1)), log_size

    def evidence(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each stiffness: the log likelihood, and the factor on the variances that goes with it."""
        taken, log_size = self.precisions(terms)
        misfit = self.weights @ self.levels**2 - ((taken @ self.levels) ** 2).sum(axis=1)
        count = len(self.levels) + PRIOR_POINTS
        scale = (misfit + PRIOR_POINTS) / count
        return -0.5 * (count * np.log(scale) + log_size), scale

    def solve(self, terms: np.ndarray, at_hz: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The likeliest curve at `at_hz`, its standard error, and the terms' coefficients."""
        likelihoods, scales = self.evidence(terms)
        best = int(likelihoods.argmax())
        taken, weights, size = self.precisions(terms)[0][best], self.weights[best], CURVE_SIZES[best]
        residual = weights * self.levels - taken.T @ (taken @ self.levels)
        cross = size * self.rotation @ self._kernel(self.points_hz, at_hz)
        variance = 2 * size - weights @ cross**2 + ((taken @ cross) ** 2).sum(axis=0)
        error_db = np.sqrt(scales[best] * variance.clip(0))
        return self.mean_db + residual @ cross, error_db, residual @ self.rotation @ terms

    def likeliest_delays_s(self, terms: np.ndarray, delays_s: np.ndarray) -> np.ndarray:
        """For each stiffness, the delay whose plain ripple explains most of what `terms` leave."""
        phase = 2 * np.pi * np.outer(self.points_hz, delays_s)
        taken = self.precisions(terms)[0]
        residuals = self.weights * self.levels - np.einsum("stp,st->sp", taken, taken @ self.levels)
        gains = sum(
            (residuals @ wave) ** 2 / (self.weights @ wave**2 - ((taken @ wave) ** 2).sum(axis=1) + 1)
            for wave in (self.rotation @ np.cos(phase), self.rotation @ np.sin(phase))
        )
        return np.unique(delays_s[np.argmax(gains, axis=1)])


def _ripple_terms(points_hz: np.ndarray, delay_s: float, lopsided: np.ndarray) -> np.ndarray:
    """The shapes that one echo's ripple can take. It changes where one sideband outweighs the other."""
    along = (points_hz - points_hz.mean()) / RIPPLE_DRIFT_HZ
    envelopes = np.column_stack([np.ones_like(along), 0.6 * lopsided, 0.3 * along, 0.3 * along**2])
    phase = 2 * np.pi * delay_s * points_hz[:, None]
    return np.hstack([envelopes * np.cos(phase), envelopes * np.sin(phase)])


def _find_echoes(model: _Model, terms: np.ndarray, lopsided: np.ndarray) -> dict[float, np.ndarray]:
    """The ripple terms of each echo that the levels bear out, by its delay."""
    carriers_hz, ripples = np.unique(model.points_hz), dict[float, np.ndarray]()
    if len(carriers_hz) < MIN_ECHO_POINTS:
        return ripples
    seen = ECHO_DELAYS_S * np.median(np.diff(carriers_hz)) < 0.5
    delays_s = ECHO_DELAYS_S[seen & (ECHO_DELAYS_S * np.ptp(carriers_hz) >= MIN_RIPPLES)]
    best_score, best_count = model.evidence(terms)[0].max(), 0
    for count in range(1, 1 + (MAX_ECHOES if len(delays_s) else 0)):
        known = np.hstack([terms, *ripples.values()])
        trials = [
            (float(delay_s), size * _ripple_terms(model.points_hz, delay_s, lopsided))
            for delay_s in model.likeliest_delays_s(known, np.setdiff1d(delays_s, list(ripples)))
            for size in RIPPLE_SIZES_DB
        ]
        scores = [model.evidence(np.hstack([known, new]))[0].max() for _, new in trials]
        best_s, shapes = trials[int(np.argmax(scores))]
        ripples[best_s] = shapes
        if (score := max(scores) - count * ECHO_EVIDENCE) > best_score:
            best_score, best_count = score, count
        elif count > best_count + 1:  # Two echoes may pay only together, since either keeps the curve supple.
            break
    return dict(list(ripples.items())[:best_count])


def _echo(delay_s: float, ripple_db: np.ndarray, lopsided: np.ndarray) -> Echo:
    """The carrier and its two sidebands each meet the echo, and their ripples can add or cancel."""
    turn = 2 * np.pi * PROBE_HZ * delay_s
    gain = np.sqrt(np.mean((1 + np.cos(turn)) ** 2 + (lopsided * np.sin(turn)) ** 2))
    amplitude_db = float(np.sqrt(2 * np.mean(ripple_db**2)))
    return Echo(delay_s, amplitude_db, float(20 * np.log10(amplitude_db / DB_PER_NEPER / max(gain, 0.3))))


def _roughest_stretch(points_hz: np.ndarray, roughness: np.ndarray) -> np.ndarray:
    """Which points lie in the stretch, as wide as a notch and its two sidebands, with the most roughness."""
    half_hz = min(NOTCH_SPAN_HZ, np.ptp(points_hz) / 4) / 2
    stretches = abs(points_hz - points_hz[:, None]) < half_hz
    return stretches[(stretches @ roughness).argmax()]


def _pooled(columns: np.ndarray, variance_db2: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Neighbours averaged, which keeps the cost of a fine sweep in step with its size."""
    starts = np.arange(0, len(columns), -(-len(columns) // MAX_POINTS))
    weights = np.add.reduceat(1 / variance_db2, starts)
    return np.add.reduceat(columns / variance_db2[:, None], starts) / weights[:, None], 1 / weights


def smooth(
    points_hz: np.ndarray,
    level_db: np.ndarray,
    variance_db2: np.ndarray,
    within_db: float,
    places_in_burst: np.ndarray | None = None,
) -> Curve:
    """The curve through points that are sorted by carrier. Those within `within_db` of the top matter most.

    The room and a suppressor treat each place in a burst a little differently, which is taken out too.
    """
    places = np.zeros(len(points_hz)) if places_in_burst is None else places_in_burst
    members, span_hz = places[:, None] == np.unique(places), (points_hz[0], points_hz[-1])
    columns = np.column_stack(
        [points_hz, level_db, (places == 1) & (places.max() > 1), members - members.mean(axis=0)]
    )
    columns, variance_db2 = _pooled(columns, variance_db2)
    (points_hz, level_db, is_first), offsets = columns[:, :3].T, columns[:, 3:]

    grid_hz = np.linspace(*span_hz, GRID_POINTS)
    rough = _Model(_Kernel(grid_hz), points_hz, level_db, variance_db2 + 1).solve(offsets, grid_hz)[0]
    below_db, rough_db, above_db = (
        np.interp(points_hz + side * PROBE_HZ, grid_hz, rough) for side in (-1, 0, 1)
    )
    lopsided = np.tanh((above_db - below_db) / 4 / DB_PER_NEPER)
    depth_db = rough_db.max() - rough_db
    variance_db2 = variance_db2 + (SKIRT_DOUBT * (depth_db - within_db).clip(0)) ** 2
    matters = depth_db <= within_db
    # A suppressor opens more slowly for a weak burst.
    offsets = np.column_stack([offsets, is_first * depth_db.clip(max=within_db) / 5])

    # An echo ripples the whole sweep. A notch in the phone ripples one stretch, which must not count.
    is_excused = _roughest_stretch(points_hz, (level_db - rough_db) ** 2 / (variance_db2 + 1))
    model = _Model(_Kernel(grid_hz, rough), points_hz, level_db, variance_db2 + 100 * is_excused)
    ripples = _find_echoes(model, offsets, lopsided)
    terms = np.hstack([offsets, *ripples.values()])
    plain_db = level_db - terms @ model.solve(terms, points_hz)[2]
    supple = _Model(_Kernel(grid_hz, rough), points_hz, plain_db, variance_db2).solve(offsets, grid_hz)[0]

    kernel = _Kernel(grid_hz, supple)
    fitted_db, _, coefficients = _Model(kernel, points_hz, level_db, variance_db2).solve(terms, points_hz)
    residual_db = level_db - fitted_db - terms @ coefficients
    surprise = residual_db**2 / variance_db2
    usual = max(np.median(surprise[matters]) / 0.455, 0.1)  # The median of a squared normal is 0.455.
    model = _Model(kernel, points_hz, level_db, variance_db2 * np.maximum(surprise / (usual * OUTLIER**2), 1))

    curve_db, error_db, coefficients = model.solve(terms, grid_hz)
    shares = np.split(coefficients, np.cumsum([part.shape[1] for part in (offsets, *ripples.values())]))[1:]
    echoes = [
        _echo(delay_s, (shapes @ share)[matters], lopsided[matters])
        for (delay_s, shapes), share in zip(ripples.items(), shares, strict=False)
    ]
    scatter_db = float(np.sqrt(np.mean(residual_db[matters] ** 2)))
    return Curve(grid_hz, curve_db, error_db, scatter_db, tuple(echoes))
