"""Local quadratic smoothing, as wide as the data's own noise asks for."""

from dataclasses import dataclass

import numpy as np

MAX_POINTS = 320
MAX_WIDTH_HZ = 900


@dataclass(frozen=True, eq=False)
class Curve:
    frequency_hz: np.ndarray
    level_db: np.ndarray
    error_db: np.ndarray  # One standard error.

    def at(self, frequency_hz: np.ndarray | float) -> np.ndarray:
        return np.interp(frequency_hz, self.frequency_hz, self.level_db)


def _smoother(at_hz: np.ndarray, points_hz: np.ndarray, weights: np.ndarray, width_hz: float) -> np.ndarray:
    """The matrix that takes the points' levels to the curve's."""
    distance = (points_hz - at_hz[:, None]) / width_hz
    kernel = np.exp(-0.5 * np.minimum(distance**2, 200)) * weights
    kernel /= kernel.sum(axis=1, keepdims=True)
    terms = [kernel]
    for _ in range(4):
        terms.append(terms[-1] * distance)
    moments = np.array([term.sum(axis=1) for term in terms]).T
    first_row = np.linalg.inv(moments[:, np.add.outer(range(3), range(3))] + 1e-9 * np.eye(3))[:, 0]
    return np.einsum("ap,pab->ab", first_row, np.array(terms[:3]))


def smooth(points_hz: np.ndarray, level_db: np.ndarray, variance_db2: np.ndarray, within_db: float) -> Curve:
    """The width is the one that best predicts left-out points within `within_db` of the top."""
    weights = 1 / variance_db2
    span_hz = points_hz[0], points_hz[-1]
    if len(points_hz) > MAX_POINTS:  # Pooling neighbours keeps the cost of a fine grid in step with its size.
        starts = np.arange(0, len(points_hz), -(-len(points_hz) // MAX_POINTS))
        pooled = np.add.reduceat([weights, weights * points_hz, weights * level_db], starts, axis=1)
        weights, (points_hz, level_db) = pooled[0], pooled[1:] / pooled[0]
    spacing_hz = float(np.median(np.diff(points_hz)))
    matters = level_db > level_db.max() - within_db

    def misfit(width_hz: float) -> float:
        matrix = _smoother(points_hz[matters], points_hz, weights, width_hz)
        left_out = (level_db[matters] - matrix @ level_db) / np.maximum(
            1 - matrix[:, matters].diagonal(), 1e-6
        )
        return float(np.mean(weights[matters] * left_out**2))

    widths_hz = np.unique(np.geomspace(0.8 * spacing_hz, max(MAX_WIDTH_HZ, 0.8 * spacing_hz), 8))
    scale, width_hz = min((misfit(width_hz), width_hz) for width_hz in widths_hz)
    grid_hz = np.linspace(*span_hz, 601)
    matrix = _smoother(grid_hz, points_hz, weights, width_hz)
    return Curve(grid_hz, matrix @ level_db, np.sqrt(matrix**2 @ (scale / weights)))
