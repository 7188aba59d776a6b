"""Smooth sub-pixel outlines from a network's maps."""

import cv2
import numpy as np

from eyeground.core.geometry import Outline, Point

RAYS = 180
ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
DIRECTIONS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
RAY_STEP = 0.5
# Enough for a notch in the rim, too few for the dent that a vessel leaves.
HARMONICS = 8


def trace_region(logits: np.ndarray, level: float = 0.0) -> np.ndarray | None:
    """The border of the largest region above `level`, in the map's own coordinates."""
    count, labels, stats, centroids = cv2.connectedComponentsWithStats((logits > level).view(np.uint8))
    if count < 2:
        return None
    largest = 1 + int(stats[1:, cv2.CC_STAT_AREA].argmax())
    alone = np.where((labels == largest) | (labels == 0), logits - level, -1).astype(np.float32)
    centre = centroids[largest]
    distances = np.arange(0, 0.75 * max(logits.shape), RAY_STEP)
    rays = (centre + DIRECTIONS[:, None] * distances[:, None]).astype(np.float32)
    profiles = cv2.remap(alone, rays[..., 0], rays[..., 1], cv2.INTER_LINEAR, borderValue=(-1.0,))
    profiles[:, 0], profiles[:, -1] = np.maximum(profiles[:, 0], 1e-3), -1
    last_inside = len(distances) - 1 - (profiles[:, ::-1] > 0).argmax(axis=1)
    within, beyond = profiles[np.arange(RAYS), last_inside], profiles[np.arange(RAYS), last_inside + 1]
    spectrum = np.fft.rfft(RAY_STEP * (last_inside + within / (within - beyond)))
    radii = np.fft.irfft(spectrum[: HARMONICS + 1], RAYS)
    return centre + DIRECTIONS * np.maximum(radii, RAY_STEP)[:, None]


def reach(outline: Outline, origin: Point, directions: np.ndarray = DIRECTIONS) -> np.ndarray:
    """How far from `origin` each ray last crosses the outline; 0 where it misses."""
    start = outline.points - origin
    edge = np.roll(start, -1, axis=0) - start
    x, y = directions[:, :1], directions[:, 1:]
    with np.errstate(divide="ignore", invalid="ignore"):
        slant = x * edge[:, 1] - y * edge[:, 0]
        along_edge = (start[:, 0] * y - start[:, 1] * x) / slant
        distance = (start[:, 0] * edge[:, 1] - start[:, 1] * edge[:, 0]) / slant
    return np.where((along_edge > -1e-9) & (along_edge < 1 + 1e-9) & (distance > 0), distance, 0).max(axis=1)


def extent(mask: np.ndarray) -> tuple[Point, float]:
    """A region's centroid, and the diameter of the circle with its area."""
    moments = cv2.moments(mask.view(np.uint8), binaryImage=True)
    area = max(moments["m00"], 1)
    return Point(moments["m10"] / area, moments["m01"] / area), 2 * float(np.sqrt(area / np.pi))


def keep_inside(cup: Outline, disc: Outline) -> Outline:
    """The cup, with whatever crosses the disc's border pulled back to it."""
    offsets = cup.points - disc.centre
    lengths = np.maximum(np.linalg.norm(offsets, axis=1), 1e-9)
    limits = reach(disc, disc.centre, offsets / lengths[:, None])
    return Outline(disc.centre + offsets * np.minimum(limits / lengths, 1)[:, None])
