"""The thickness of a scan's slices, laid out on the retina, and the fovea.

Places are (x, y) as on a fundus picture, in lateral pixels, so nothing here needs a scale.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eyeground.core.boundaries import Boundaries

LEAST_FOVEA_CHANCE = 0.2
#: As shares of a slice's length.
PIT_RADIUS, RIM_RADIUS, AIM_RADIUS = 0.04, 0.12, 0.35
#: The floor of a pit is thinner than its rim by this share at least.
LEAST_PIT_DEPTH = 0.08


class Samples(NamedTuple):
    thickness_px: np.ndarray
    #: Whether the place lies between two slices or on one, and there shows retina.
    is_covered: np.ndarray
    is_sure: np.ndarray
    #: To the nearest slice.
    distance_px: np.ndarray


@dataclass(frozen=True, eq=False)
class Macula:
    boundaries: Boundaries
    #: Each slice's left and right edge.
    lines: np.ndarray
    #: Of a slice.
    width: int

    @classmethod
    def of(cls, boundaries: Boundaries, lines: np.ndarray | None, width: int) -> Macula:
        """Slices whose places are not known fill a square, which serves to look at but not to measure."""
        if lines is None:
            rows = (np.arange(len(boundaries.inner)) + 0.5) * width / len(boundaries.inner)
            lines = np.array([[(0, row), (width, row)] for row in rows], float)
        return cls(boundaries, lines, width)

    @cached_property
    def places(self) -> np.ndarray:
        """Of each slice's columns."""
        along = (self.boundaries.x[:, None] + 0.5) / self.width
        return self.lines[:, :1] + along * (self.lines[:, 1:] - self.lines[:, :1])

    @property
    def middle(self) -> np.ndarray:
        return self.lines.mean(axis=(0, 1))

    @property
    def is_star(self) -> bool:
        return bool(np.abs(self.lines.mean(axis=1) - self.middle).max() < 0.01 * self.width)

    def line_through(self, place: np.ndarray) -> tuple[Macula, np.ndarray]:
        """The nearest slice alone, and the nearest place on it."""
        (index, column), whole = self.nearest_column(place), self.boundaries
        own = Boundaries(whole.x, whole.inner[[index]], whole.outer[[index]], whole.is_sure[[index]])
        return Macula(own, self.lines[[index]], self.width), self.places[index, column]

    def place_of(self, index: float, x: float) -> np.ndarray:
        """The slice `index` may lie between two."""
        before, share = int(index), index % 1
        start, end = (1 - share) * self.lines[before] + share * self.lines[
            min(before + 1, len(self.lines) - 1)
        ]
        return start + (x + 0.5) / self.width * (end - start)

    def nearest_column(self, place: np.ndarray) -> tuple[int, int]:
        """A slice, and an index of the boundaries' `x`."""
        distances = np.linalg.norm(self.places - place, axis=2)
        index, column = np.unravel_index(distances.argmin(), distances.shape)
        return int(index), int(column)

    def at(self, places: np.ndarray) -> Samples:
        """Linear between the nearest slice and the nearest on the other side, which suits any raster or star."""
        thickness = self.boundaries.thickness_px
        is_present = np.isfinite(thickness)
        read = np.flatnonzero(is_present.any(axis=1))
        columns = np.arange(thickness.shape[1])
        rows: list[np.ndarray] = [
            np.interp(columns, columns[is_present[i]], thickness[i, is_present[i]]) for i in read.tolist()
        ]
        filled = np.array(rows)
        first, course = self.places[:, 0], self.places[:, -1] - self.places[:, 0]
        lengths = np.linalg.norm(course, axis=1)
        normals = course[:, ::-1] * (1, -1) / lengths[:, None]
        sides = places @ normals.T - (first * normals).sum(axis=1)
        # What lies nearest to a slice that can't be read is bridged, but in doubt.
        is_read = is_present.any(axis=1)[np.abs(sides).argmin(axis=1)]
        first, course, lengths, normals, sides = (
            first[read],
            course[read],
            lengths[read],
            normals[read],
            sides[:, read],
        )
        each = np.arange(len(places))
        near = np.abs(sides).argmin(axis=1)
        is_across = (normals @ normals.T)[near] * sides * sides[each, near, None] < 0
        far = np.where(is_across, np.abs(sides), np.inf).argmin(axis=1)
        distance, is_between = np.abs(sides[each, near]), is_across.any(axis=1)
        share = is_between * distance / np.maximum(distance + np.abs(sides[each, far]), 1e-9)

        def along(lines: np.ndarray) -> np.ndarray:
            feet = places
            if self.is_star:
                # Between spokes, a place takes after those that are as far from the hub.
                way = np.sign(((places - self.middle) * course[lines]).sum(axis=1))
                radii = np.linalg.norm(places - self.middle, axis=1)
                feet = self.middle + (way * radii / lengths[lines])[:, None] * course[lines]
            return ((feet - first[lines]) * course[lines]).sum(axis=1) / lengths[lines] ** 2 * columns[-1]

        values = np.zeros(len(places))
        for lines, weight in ((near, 1 - share), (far, share)):
            flat = lines * len(columns) + along(lines).clip(0, columns[-1])
            values += weight * np.interp(flat, np.arange(filled.size), filled.ravel())
        column = np.rint(along(near))
        own = read[near], column.clip(0, columns[-1]).astype(int)
        is_covered = (is_between | (distance < 1)) & (column == own[1]) & is_present[own]
        return Samples(values, is_covered, is_covered & is_read & self.boundaries.is_sure[own], distance)

    def find_fovea(self, chances: np.ndarray) -> np.ndarray | None:
        """Where the network sees it; then, if there is a pit, the middle of the pit's floor."""
        places, thickness = self.places.reshape(-1, 2), self.boundaries.thickness_px.ravel()
        chances, length = chances.ravel(), float(np.linalg.norm(self.lines[0, 1] - self.lines[0, 0]))
        # Scans are aimed at the fovea, so a dip near their edge needs more evidence.
        chances = chances * np.exp(
            -((np.linalg.norm(places - self.middle, axis=1) / (AIM_RADIUS * length)) ** 4)
        )
        if chances.max() < LEAST_FOVEA_CHANCE:
            return None
        is_near = np.linalg.norm(places - places[chances.argmax()], axis=1) < RIM_RADIUS * length
        fovea = np.average(places, axis=0, weights=is_near * chances**4)
        for _ in range(4):
            distances = np.where(
                np.isfinite(thickness), np.linalg.norm(places - fovea, axis=1) / length, np.inf
            )
            is_floor, is_rim = distances < PIT_RADIUS, (distances > 2 * PIT_RADIUS) & (distances < RIM_RADIUS)
            if not is_floor.any() or not is_rim.any():
                break
            floor, rim = thickness[is_floor], np.quantile(thickness[is_rim], 0.25)
            if floor.min() > (1 - LEAST_PIT_DEPTH) * rim:
                break
            fovea = np.average(places[is_floor], axis=0, weights=np.maximum(rim - floor, 0) ** 4)
        return fovea
