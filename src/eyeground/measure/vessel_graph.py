"""The vessel graph: centrelines with widths, segments, bifurcations and crossings."""

from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from eyeground.core.geometry import Point
from eyeground.measure.curves import step_lengths


def quantum(step_px: float) -> float:
    """About a fiftieth of a working grid's step, and a power of two, whose multiples are exact."""
    return float(2 ** np.floor(np.log2(step_px / 32)))


class VesselType(IntEnum):
    """The values of the vessel mask."""

    ARTERY = 1
    VEIN = 2
    CROSSING = 3
    UNDECIDED = 4


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch of one vessel from a junction or tip to the next."""

    vessel: int
    kind: VesselType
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

    A vessel is a chain of segments that continue each other through junctions, and has one type.
    """

    points: np.ndarray
    widths_px: np.ndarray
    #: For each point, the number of its segment and of its vessel.
    segment_of: np.ndarray
    vessel_of: np.ndarray
    #: For each vessel, its `VesselType`.
    types: np.ndarray
    #: One row for each meeting of three arms: x, y, two vessels, and the angle in degrees or NaN.
    forks: np.ndarray
    #: Where four or more arms meet.
    crossings: np.ndarray
    #: For each vessel, the chance that it is of the other type, at most a half.
    doubts: np.ndarray = field(kw_only=True)
    #: The spread of the wide vessels' edges in the photograph; None for a graph from masks alone.
    blur_px: float | None = field(default=None, kw_only=True)
    #: The length over which an artery and a vein run together, which `length_px` counts for each.
    shared_px: float = field(default=0.0, kw_only=True)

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
            Segment(int(self.vessel_of[start]), VesselType(self.types[self.vessel_of[start]]), points, widths)
            for start, points, widths in pieces
        ]

    @property
    def bifurcations(self) -> list[Bifurcation]:
        return [
            Bifurcation(Point(x, y), (int(trunk), int(branch)), None if np.isnan(angle) else angle)
            for x, y, trunk, branch, angle in self.forks[self.fork_types() != VesselType.CROSSING].tolist()
        ]

    def fork_types(self) -> np.ndarray:
        """An artery that ends on a vein is no bifurcation, but a crossing of which one arm is not seen."""
        trunk, branch = self.types[self.forks[:, 2:4].astype(int)].T
        return np.where(
            trunk + branch == VesselType.ARTERY + VesselType.VEIN,
            VesselType.CROSSING,
            np.minimum(trunk, branch),
        )

    def rounded(self, step_px: float) -> VesselGraph:
        """Points and widths at the precision that is stored, for a working grid of that step."""
        points, widths = (
            (np.round(values / quantum(step_px)) * quantum(step_px)).astype(np.float32)
            for values in (self.points, self.widths_px)
        )
        return replace(self, points=points, widths_px=widths)

    def with_type(self, vessel: int, vessel_type: VesselType) -> VesselGraph:
        """As a person has decided, beyond doubt."""
        types, doubts = self.types.copy(), self.doubts.copy()
        types[vessel], doubts[vessel] = vessel_type, 0
        return replace(self, types=types, doubts=doubts)

    def chances_of(self, vessel_type: VesselType) -> np.ndarray:
        """That each vessel is an artery, or a vein. An undecided one is neither."""
        chances = np.where(self.types == vessel_type, 1 - self.doubts, self.doubts)
        return chances * (self.types != VesselType.UNDECIDED)
