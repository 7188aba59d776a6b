"""The central vessel equivalents and the angle of the arcades, from where vessels cross rings around the disc."""

import statistics
from collections.abc import Iterator, Sequence

import numpy as np

from eyeground.core.geometry import Outline
from eyeground.measure.vessel_graph import VesselGraph, VesselType

KNUDTSON_FACTOR = {VesselType.ARTERY: 0.88, VesselType.VEIN: 0.95}
LEAST_VESSELS = 3
RINGS = 11
# Where an artery runs on a vein, both read as one wide vessel, so a width is a median along the vessel.
WIDTH_REACH_POINTS = 40
# Crossings this close along one vessel are a wobble on the ring.
SAME_PASSAGE_POINTS = 25
ARCADE_RINGS_DD = (1.0, 2.0)


def knudtson(widths: Sequence[float] | np.ndarray, vessel_type: VesselType) -> float:
    """The trunk's width from the six widest vessels, pairing widest with narrowest (Knudtson 2003)."""
    remaining = sorted(widths)[-6:]
    while len(remaining) > 1:
        half = len(remaining) // 2
        merged = [
            KNUDTSON_FACTOR[vessel_type] * np.hypot(remaining[i], remaining[-1 - i]) for i in range(half)
        ]
        remaining = sorted(merged + remaining[half:-half])
    return float(remaining[0])


def central_equivalent(
    graph: VesselGraph, disc: Outline, vessel_type: VesselType, zone_dd: tuple[float, float]
) -> float | None:
    """CRAE or CRVE in pixels, averaged over rings.

    On a ring no vessel is counted beside its own branches, and one missed stretch changes little.
    """
    of_type = graph.types[graph.vessel_of] == vessel_type
    off_disc = np.hypot(*(graph.points - disc.centre).T) > disc.diameter / 2

    def usual_width(point: int) -> float:
        near = slice(max(point - WIDTH_REACH_POINTS, 0), point + WIDTH_REACH_POINTS + 1)
        return statistics.median(
            graph.widths_px[near][(graph.vessel_of[near] == graph.vessel_of[point]) & off_disc[near]].tolist()
        )

    rings = [list(map(usual_width, ring[of_type[ring]])) for ring in _ring_crossings(graph, disc, zone_dd)]
    equivalents = [knudtson(widths, vessel_type) for widths in rings if len(widths) >= LEAST_VESSELS]
    return float(np.mean(equivalents)) if len(equivalents) > RINGS / 2 else None


def arcade_angle(graph: VesselGraph, disc: Outline, temporal: np.ndarray) -> float | None:
    """Degrees at the disc's centre between the main vessels above and below the `temporal` direction."""
    angles = []
    for ring in _ring_crossings(graph, disc, ARCADE_RINGS_DD):
        x, y = (graph.points[ring] - disc.centre).T
        bearing = np.degrees(np.arctan2(y * temporal[0] - x * temporal[1], x * temporal[0] + y * temporal[1]))
        sides = [(way * bearing > 15) & (way * bearing < 105) for way in (1, -1)]
        if all(side.any() for side in sides):
            # By the fourth power, as for flow: the trunks decide, without a jump when two are alike.
            angles.append(
                sum(
                    np.average(np.abs(bearing[side]), weights=graph.widths_px[ring][side] ** 4)
                    for side in sides
                )
            )
    return float(np.median(angles)) if len(angles) > RINGS / 2 else None


def _ring_crossings(graph: VesselGraph, disc: Outline, zone_dd: tuple[float, float]) -> Iterator[np.ndarray]:
    """For each ring, one point of every passage. A vessel that is traced through the disc passes twice."""
    distance = np.hypot(*(graph.points - disc.centre).T) / disc.diameter
    continues = np.diff(graph.vessel_of) == 0
    for radius in np.linspace(*zone_dd, RINGS):
        crossing = np.flatnonzero(np.diff(distance > radius) & continues)
        is_other_vessel = np.diff(graph.vessel_of[crossing], prepend=-1) != 0
        yield crossing[is_other_vessel | (np.diff(crossing, prepend=0) > SAME_PASSAGE_POINTS)]
