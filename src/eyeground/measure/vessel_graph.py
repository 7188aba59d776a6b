"""The vessel graph: centrelines with widths, segments, bifurcations and crossings."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from eyeground.core.geometry import Point
from eyeground.measure.curves import step_lengths


class Kind(IntEnum):
    """The values of the vessel mask."""

    ARTERY = 1
    VEIN = 2
    CROSSING = 3
    UNDECIDED = 4


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch of one vessel from a junction or tip to the next."""

    vessel: int
    kind: Kind
    points: np.ndarray
    widths_px: np.ndarray


@dataclass(frozen=True)
class Bifurcation:
    point: Point
    #: The vessel that passes through or ends here, and the one that leaves it.
    vessels: tuple[int, int]
    #: Between the two branches; None where they are too short to tell.
    angle_deg: float | None


@dataclass(frozen=True, eq=False)
class VesselGraph:
    """Centreline points in pixels of the input, vessel by vessel and in order along each.

    A vessel is a chain of segments that continue each other through junctions, and has one kind.
    """

    points: np.ndarray
    widths_px: np.ndarray
    #: For each point, the number of its segment and of its vessel.
    segment_of: np.ndarray
    vessel_of: np.ndarray
    #: For each vessel, its `Kind`.
    kinds: np.ndarray
    #: One row for each meeting of three arms: x, y, two vessels, and the angle in degrees or NaN.
    forks: np.ndarray
    #: Where four or more arms meet.
    crossings: np.ndarray

    @property
    def length_px(self) -> float:
        return float(step_lengths(self.points, self.vessel_of).sum())

    @property
    def segments(self) -> list[Segment]:
        starts = np.flatnonzero(np.diff(self.segment_of, prepend=-1))
        pieces = zip(
            starts, np.split(self.points, starts[1:]), np.split(self.widths_px, starts[1:]), strict=False
        )
        return [
            Segment(int(self.vessel_of[start]), Kind(self.kinds[self.vessel_of[start]]), points, widths)
            for start, points, widths in pieces
        ]

    @property
    def bifurcations(self) -> list[Bifurcation]:
        return [
            Bifurcation(Point(x, y), (int(trunk), int(branch)), None if np.isnan(angle) else angle)
            for x, y, trunk, branch, angle in self.forks[self.fork_kinds() != Kind.CROSSING].tolist()
        ]

    def fork_kinds(self) -> np.ndarray:
        """An artery that ends on a vein is no bifurcation, but a crossing of which one arm is not seen."""
        trunk, branch = self.kinds[self.forks[:, 2:4].astype(int)].T
        return np.where(trunk + branch == Kind.ARTERY + Kind.VEIN, Kind.CROSSING, np.minimum(trunk, branch))

    def with_kind(self, vessel: int, kind: Kind) -> "VesselGraph":
        kinds = self.kinds.copy()
        kinds[vessel] = kind
        return replace(self, kinds=kinds)
