"""Many curves in one array of points, so that no step loops over them.

`owner` gives each point's curve; a curve's points are consecutive.
"""

from typing import NamedTuple

import cv2
import numpy as np


class Fit(NamedTuple):
    points: np.ndarray
    #: First and second derivative by point index.
    slope: np.ndarray
    bend: np.ndarray

    @property
    def curvature(self) -> np.ndarray:
        """Signed, in radians a unit of length."""
        turn = self.slope[:, 0] * self.bend[:, 1] - self.slope[:, 1] * self.bend[:, 0]
        return turn / np.maximum(norms(self.slope), 1e-6) ** 3


def norms(vectors: np.ndarray) -> np.ndarray:
    """Several times quicker than `hypot`, which guards against overflow."""
    x, y = vectors.T
    return np.sqrt(x * x + y * y)


def starts(owner: np.ndarray) -> np.ndarray:
    """True for each curve's first point."""
    is_first = np.ones(len(owner), bool)
    np.not_equal(owner[1:], owner[:-1], out=is_first[1:])
    return is_first


def step_lengths(points: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """The distance from each point to the next of its curve; 0 for a curve's last."""
    return np.append(norms(points[1:] - points[:-1]) * (owner[1:] == owner[:-1]), [0.0])[: len(points)]


def even_steps(points: np.ndarray, owner: np.ndarray, step: float) -> np.ndarray:
    """Fractional indices into `points` about `step` apart, with both ends of every curve among them."""
    first = np.flatnonzero(starts(owner))
    last = np.append(first[1:], len(owner)) - 1
    travelled = np.append(0, np.cumsum(np.maximum(step_lengths(points, owner), 1e-3)))[:-1]
    lengths = travelled[last] - travelled[first]
    counts = np.maximum(np.round(lengths / step).astype(int), 1) + 1
    curve = np.repeat(np.arange(len(first)), counts)
    share = (np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)) / (counts[curve] - 1)
    indices = np.interp(travelled[first][curve] + share * lengths[curve], travelled, np.arange(len(points)))
    return np.clip(indices, first[curve], last[curve])


def interpolate(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Rows of `values` at fractional indices."""
    return np.column_stack([np.interp(indices, np.arange(len(values)), column) for column in values.T])


def local_mean(values: np.ndarray, owner: np.ndarray, sigma: float, weights: np.ndarray) -> np.ndarray:
    """A weighted Gaussian mean along each curve; `sigma` counts points."""
    (total,), (weight,) = _moments([values * weights, weights], owner, sigma, 1)
    return total / weight


def local_fit(points: np.ndarray, owner: np.ndarray, sigma: float, weights: np.ndarray | None = None) -> Fit:
    """A parabola through each point's neighbourhood, which unlike a mean cuts no bend and shortens no end."""
    weights = np.ones(len(points)) if weights is None else weights
    ((s0, s1, s2, s3, s4),) = _moments([weights], owner, sigma, 5)
    # A little stiffness keeps curves of one or two points solvable.
    s2_held, s4 = s2 + 1e-6 * s0, s4 + 1e-3 * s0
    a, b, c = s2_held * s4 - s3 * s3, s2 * s3 - s1 * s4, s1 * s3 - s2 * s2_held
    d, e, f = s0 * s4 - s2 * s2, s1 * s2 - s0 * s3, s0 * s2_held - s1 * s1
    determinant = s0 * a + s1 * b + s2 * c
    t0, t1, t2 = _moments([*weights * points.T], owner, sigma, 3).swapaxes(0, 1) / determinant
    level, slope, bend = ((p * t0 + q * t1 + r * t2).T for p, q, r in ((a, b, c), (b, d, e), (c, e, f)))
    return Fit(level, slope / sigma, 2 * bend / sigma**2)


def _moments(series: list[np.ndarray], owner: np.ndarray, sigma: float, count: int) -> np.ndarray:
    reach = int(np.ceil(3 * sigma))
    offsets = np.arange(-reach, reach + 1) / sigma
    kernels = np.exp(-(offsets**2) / 2) * offsets ** np.arange(count)[:, None]
    # Gaps between the curves let one correlation serve them all.
    slots = np.arange(len(owner)) + reach * (np.cumsum(starts(owner)) - 1)
    spread = np.zeros((len(series), slots[-1] + 2 * reach + 1))
    spread[:, slots + reach] = series
    return np.stack(
        [cv2.sepFilter2D(spread, -1, kernel, np.ones(1)).take(slots + reach, axis=1) for kernel in kernels],
        axis=1,
    )
