"""Points, outlines and working grids.

Coordinates are pixels of the upright input unless a name says otherwise. Zero is the centre of
the first pixel, x runs right and y runs down. Arrays of points have the shape (n, 2), x first.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np


class Point(NamedTuple):
    x: float
    y: float


@dataclass(frozen=True)
class Frame:
    """A working grid laid over the input: its middle, its size and the input pixels in one step."""

    centre: Point
    step: float
    width: int
    height: int
    angle_deg: float = 0.0
    mirrored: bool = False

    @classmethod
    def square(cls, centre: Point, side_px: float, size: int, angle_deg: float = 0.0) -> Frame:
        """A grid of `size` by `size` that covers `side_px` of the input."""
        return cls(centre, side_px / size, size, size, angle_deg)

    @classmethod
    def whole(cls, width: int, height: int) -> Frame:
        """The input's own grid."""
        return cls(Point((width - 1) / 2, (height - 1) / 2), 1.0, width, height)

    @cached_property
    def matrix(self) -> np.ndarray:
        """The 2x3 affine map from grid to input."""
        cos, sin = math.cos(math.radians(self.angle_deg)), math.sin(math.radians(self.angle_deg))
        flip = -1.0 if self.mirrored else 1.0
        linear = self.step * np.array([[cos * flip, -sin], [sin * flip, cos]])
        middle = np.array([self.width - 1, self.height - 1]) / 2
        return np.column_stack([linear, np.asarray(self.centre) - linear @ middle])

    def to_input(self, points: np.ndarray | Point) -> np.ndarray:
        return np.asarray(points) @ self.matrix[:, :2].T + self.matrix[:, 2]

    def from_input(self, points: np.ndarray | Point) -> np.ndarray:
        return (np.asarray(points) - self.matrix[:, 2]) @ self.matrix[:, :2] / self.step**2


@dataclass(frozen=True, eq=False)
class Outline:
    """A closed polygon with sub-pixel corners."""

    points: np.ndarray

    @classmethod
    def circle(cls, centre: Point, radius: float, corners: int = 180) -> Outline:
        angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
        return cls(np.asarray(centre) + radius * np.column_stack([np.cos(angles), np.sin(angles)]))

    @property
    def width(self) -> float:
        return float(np.ptp(self.points[:, 0]))

    @property
    def height(self) -> float:
        return float(np.ptp(self.points[:, 1]))

    @cached_property
    def area(self) -> float:
        return abs(float(self._edge_areas.sum()))

    @property
    def diameter(self) -> float:
        """Diameter of the circle with the same area."""
        return 2 * math.sqrt(self.area / math.pi)

    @cached_property
    def centre(self) -> Point:
        """Centroid of the enclosed region."""
        shifted = self.points - self.points.mean(axis=0)
        moments = self._edge_areas @ (shifted + np.roll(shifted, -1, axis=0)) / 3
        x, y = self.points.mean(axis=0) + moments / (self._edge_areas.sum() or 1.0)
        return Point(float(x), float(y))

    @cached_property
    def _edge_areas(self) -> np.ndarray:
        x, y = (self.points - self.points.mean(axis=0)).T
        return (x * np.roll(y, -1) - np.roll(x, -1) * y) / 2

    def rounded(self) -> Outline:
        """To a 256th of a pixel, which stores in a third of the space."""
        return Outline(np.round(self.points * 256) / 256)

    def upright(self, turn_deg: float) -> Outline:
        """As it looks on a frame at that angle."""
        return Outline(Frame(Point(0, 0), 1.0, 1, 1, turn_deg).from_input(self.points)) if turn_deg else self

    def mask(self, frame: Frame) -> np.ndarray:
        """True for the pixels of `frame` whose centres are inside.

        Drawing libraries also fill the pixels that an edge touches, which grows a small cup by several
        per cent.
        """
        start = frame.from_input(self.points)
        end = np.roll(start, -1, axis=0)
        top, bottom = np.clip(np.ceil(np.sort([start[:, 1], end[:, 1]], axis=0)), 0, frame.height).astype(int)
        edge = np.repeat(np.arange(len(start)), bottom - top)
        row = np.arange(len(edge)) + (bottom - np.cumsum(bottom - top))[edge]
        along = (row - start[edge, 1]) / (end[edge, 1] - start[edge, 1])
        crossing = start[edge, 0] + along * (end[edge, 0] - start[edge, 0])
        # Read as one long line, the picture changes between outside and inside at every crossing.
        changes = np.sort(row * frame.width + np.clip(np.ceil(crossing), 0, frame.width).astype(int))
        runs = np.diff(changes, prepend=0, append=frame.width * frame.height)
        return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(frame.height, frame.width)


@dataclass(frozen=True)
class Field:
    """The part of a photograph that shows retina.

    `centre` and `diameter_px` belong to the camera's whole circle, also where the picture cuts it off.
    Without a visible rim (`has_rim` false) they are the picture's middle and diagonal.
    """

    outline: Outline
    centre: Point
    diameter_px: float
    has_rim: bool


@dataclass(frozen=True)
class Scale:
    """The size of an input pixel on the retina, and who says so."""

    um_per_px: float
    source: str
