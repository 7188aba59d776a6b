"""Finding the camera's field of view."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from eyeground.core.geometry import Field, Frame, Outline, Point
from eyeground.core.images import Picture
from eyeground.imaging.resample import view

THUMBNAIL_SIZE = 384
RIM_TOLERANCE_PX = 1.5
# Less than this much of a circle's circumference is a shadow or a corner, not a rim.
LEAST_RIM_SHARE = 0.12
CLEAR_RIM_FIT = 0.75
BLACK = 16
LIGHTEST_SURROUND = 70


@dataclass(frozen=True)
class Rim:
    centre: np.ndarray
    radius: float
    #: The share of the border's curved part that lies on the circle.
    fit: float
    border: np.ndarray


def find_field(picture: Picture) -> Field:
    """The lit part of the picture: a circle that may be cut off or off-centre, or the whole frame."""
    frame = thumbnail_frame(picture, THUMBNAIL_SIZE)
    brightness, surround = against_surround(view(picture, frame))
    borders, rims = [], []
    for border in _lit_borders(brightness, surround):
        borders.append(border)
        if (rim := fit_rim(border)) and _is_abrupt(rim, brightness):
            if rim.fit > CLEAR_RIM_FIT:
                return round_field(rim, frame)
            rims.append(rim)
    if not borders or (not rims and surround > BLACK):
        right, bottom = picture.width - 0.5, picture.height - 0.5
        return _polygon_field(np.array([[-0.5, -0.5], [right, -0.5], [right, bottom], [-0.5, bottom]]))

    hull = cv2.convexHull(borders[0].astype(np.float32))[:, 0]
    if not rims:
        return _polygon_field(frame.to_input(hull))
    rim = max(rims, key=lambda rim: rim.fit)
    centre = (hull.min(axis=0) + hull.max(axis=0)) / 2
    is_convex = cv2.contourArea(borders[0].astype(np.float32)) > 0.985 * cv2.contourArea(hull)
    if is_convex and np.linalg.norm(centre - rim.centre) > 2 * RIM_TOLERANCE_PX:
        # Exports that stretch a cut-off field to a square leave an ellipse.
        diameter = 2 * frame.step * float(np.quantile(np.linalg.norm(borders[0] - centre, axis=1), 0.8))
        return Field(Outline(frame.to_input(hull)), Point(*frame.to_input(centre).tolist()), diameter, True)
    return round_field(rim, frame)


def thumbnail_frame(picture: Picture, size: int) -> Frame:
    whole = Frame.whole(picture.width, picture.height)
    step = max(max(picture.width, picture.height) / size, 1.0)
    return Frame(whole.centre, step, max(round(whole.width / step), 1), max(round(whole.height / step), 1))


def against_surround(thumbnail: np.ndarray) -> tuple[np.ndarray, float]:
    """Brightness, inverted if the surround is white, and the surround's own level."""
    smooth: np.ndarray = cv2.medianBlur(thumbnail, 3)
    rows, columns = (np.array([2, -3]) % side for side in smooth.shape[:2])
    corners: np.ndarray = smooth[rows][:, columns].reshape(4, 3)
    if (corners.min(axis=1) > 235).sum() >= 3:
        smooth, corners = 255 - smooth, 255 - corners
    brightness = reduce(np.maximum, cv2.split(smooth))
    # Text may cover a corner or two, so the surround is judged by the two plainest.
    return brightness, float(np.sort(corners.max(axis=1))[1])


def _lit_borders(brightness: np.ndarray, surround: float) -> Iterator[np.ndarray]:
    """The border of the largest region that differs from the surround, at rising thresholds.

    The lowest keeps a dark retina whole; the higher ones get past an uneven surround, as on scanned film.
    """
    gap = float(np.quantile(brightness[::4, ::4], 0.8)) - surround
    if surround > min(0.8 * gap, LIGHTEST_SURROUND):
        return
    for excess in (np.clip(0.12 * gap, 3, 16), 0.22 * gap, 0.36 * gap):
        lit: np.ndarray = (brightness > surround + excess).astype(np.uint8)
        lit = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
        contours, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        largest = max(contours, key=cv2.contourArea, default=None)
        if largest is not None and cv2.contourArea(largest) > 0.04 * brightness.size:
            yield largest[:, 0].astype(float)


def fit_rim(border: np.ndarray) -> Rim | None:
    """The circle through most of the border; cuts, notches, shadows and text are the outliers."""
    low, high = border.min(axis=0), border.max(axis=0)
    points = border[((border > low + 1) & (border < high - 1)).all(axis=1)]
    if len(points) < 24:
        return None
    rows = np.column_stack([2 * points, np.ones(len(points))])
    squares = (points**2).sum(axis=1)
    triples = np.random.default_rng(0).integers(len(points), size=(120, 3))
    triples = triples[np.abs(np.linalg.det(rows[triples])) > 1]
    solutions = np.linalg.solve(rows[triples], squares[triples][..., None])[..., 0]
    radii = np.sqrt(solutions[:, 2] + (solutions[:, :2] ** 2).sum(axis=1))
    diagonal = np.linalg.norm(high - low)
    plausible = (radii > 0.3 * diagonal) & (radii < 0.55 * diagonal)
    if not plausible.any():
        return None
    x, y = solutions[plausible, :1] - points[:, 0], solutions[plausible, 1:2] - points[:, 1]
    near = np.abs(np.sqrt(x * x + y * y) - radii[plausible, None]) < RIM_TOLERANCE_PX
    on_rim = near[near.sum(axis=1).argmax()]
    for _ in range(2):
        solution = np.linalg.lstsq(rows[on_rim], squares[on_rim])[0]
        centre, radius = solution[:2], math.sqrt(solution[2] + solution[:2] @ solution[:2])
        on_rim = np.abs(np.linalg.norm(points - centre, axis=1) - radius) < RIM_TOLERANCE_PX
    if on_rim.sum() < LEAST_RIM_SHARE * 2 * math.pi * radius:
        return None
    return Rim(centre, radius, float(on_rim.mean()), border)


def _is_abrupt(rim: Rim, brightness: np.ndarray) -> bool:
    """Whether light ends at the circle. Around the disc in a crop it only fades."""
    rings = [
        Outline.circle(Point(*rim.centre), rim.radius + offset).points.round().astype(int)
        for offset in (-5, 4)
    ]
    seen = ((rings[1] >= 0) & (rings[1] < brightness.shape[::-1]) & (rings[0] >= 0)).all(axis=1)
    seen &= (rings[0] < brightness.shape[::-1]).all(axis=1)
    if not seen.any():
        return True
    within, beyond = (float(np.median(brightness[ring[seen, 1], ring[seen, 0]])) for ring in rings)
    return beyond < max(min(0.5 * within, LIGHTEST_SURROUND), BLACK)


def round_field(rim: Rim, frame: Frame) -> Field:
    """The circle, ended by the picture's edges and by straight cuts. A side that fades into shadow is no cut."""
    low, high = rim.border.min(axis=0), rim.border.max(axis=0)
    straight_run = 0.2 * (high - low).max()
    low = np.where((rim.border <= low + 2).sum(axis=0) > straight_run, low, 0)
    high = np.where(
        (rim.border >= high - 2).sum(axis=0) > straight_run, high, (frame.width - 1, frame.height - 1)
    )
    edges: np.ndarray = np.array([low - 0.5, high + 0.5])
    points = Outline.circle(Point(*rim.centre), rim.radius).points.clip(edges[0], edges[1])
    centre = Point(*frame.to_input(rim.centre).tolist())
    return Field(Outline(frame.to_input(points)), centre, 2 * rim.radius * frame.step, has_rim=True)


def _polygon_field(points: np.ndarray) -> Field:
    outline = Outline(points)
    middle = Point(*((points.min(axis=0) + points.max(axis=0)) / 2).tolist())
    return Field(outline, middle, math.hypot(outline.width, outline.height), has_rim=False)
