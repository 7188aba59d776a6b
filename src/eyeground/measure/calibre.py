"""The central vessel equivalents and the angle of the arcades, from where vessels cross rings around the disc."""

import math
from collections.abc import Sequence

import numpy as np

from eyeground.core.geometry import Outline
from eyeground.measure.curves import norms, starts
from eyeground.measure.vessel_graph import VesselGraph, VesselType
from eyeground.measure.zones import Zone

KNUDTSON_FACTOR = {VesselType.ARTERY: 0.88, VesselType.VEIN: 0.95}
#: The least and the most vessels of a type that count, on a whole ring and on half of one.
ON_A_RING, ON_HALF_A_RING = (3, 6), (2, 4)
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
            KNUDTSON_FACTOR[vessel_type] * math.hypot(remaining[i], remaining[-1 - i]) for i in range(half)
        ]
        remaining = sorted(merged + remaining[half:-half])
    return float(remaining[0])


def central_equivalents(graph: VesselGraph, disc: Outline, zone: Zone) -> list[float | None]:
    """CRAE and CRVE in pixels, averaged over rings.

    On a ring no vessel is counted beside its own branches, and one missed stretch changes little.
    """
    points, rings = _ring_crossings(graph, zone)
    widths, types = _usual_widths(graph, disc, points), graph.types[graph.vessel_of[points]]
    least, most = ON_HALF_A_RING if zone.towards else ON_A_RING
    found: list[float | None] = []
    for vessel_type in KNUDTSON_FACTOR:
        by_ring = (sorted(widths[(rings == ring) & (types == vessel_type)].tolist()) for ring in range(RINGS))
        equivalents = [knudtson(each[-most:], vessel_type) for each in by_ring if len(each) >= least]
        found.append(sum(equivalents) / len(equivalents) if len(equivalents) > RINGS / 2 else None)
    return found


def _usual_widths(graph: VesselGraph, disc: Outline, points: np.ndarray) -> np.ndarray:
    near = points[:, None] + np.arange(-WIDTH_REACH_POINTS, WIDTH_REACH_POINTS + 1)
    vessel = np.where(norms(graph.points - disc.centre) > disc.diameter / 2, graph.vessel_of, -1)
    counts = np.append(vessel, [-1])[near.clip(-1, len(vessel))] == vessel[points, None]
    ordered = np.sort(np.where(counts, graph.widths_px.take(near, mode="clip"), np.inf), axis=1)
    middles = (counts.sum(axis=1, keepdims=True) - (1, 0)) // 2
    return np.take_along_axis(ordered, middles, axis=1).mean(axis=1)


def arcade_angle(graph: VesselGraph, disc: Outline, temporal: np.ndarray) -> float | None:
    """Degrees at the disc's centre between the main vessels above and below the `temporal` direction."""
    angles = []
    points, rings = _ring_crossings(graph, Zone.around(disc.centre, ARCADE_RINGS_DD, disc.diameter))
    x, y = (graph.points[points] - disc.centre).T
    bearings = np.degrees(np.arctan2(y * temporal[0] - x * temporal[1], x * temporal[0] + y * temporal[1]))
    # By the fourth power, as for flow: the trunks decide, without a jump when two are alike.
    flows = graph.widths_px[points] ** 4
    for ring in range(RINGS):
        sides = [(rings == ring) & (way * bearings > 15) & (way * bearings < 105) for way in (1, -1)]
        if all(side.any() for side in sides):
            angles.append(sum(np.abs(bearings[side]) @ flows[side] / flows[side].sum() for side in sides))
    return float(np.median(angles)) if len(angles) > RINGS / 2 else None


def _ring_crossings(graph: VesselGraph, zone: Zone) -> tuple[np.ndarray, np.ndarray]:
    """One point of every passage, and its ring. A vessel that is traced through the disc passes twice."""
    is_beyond = norms(graph.points - zone.centre) > np.linspace(*zone.radii_px, RINGS)[:, None]
    counts = (graph.vessel_of[1:] == graph.vessel_of[:-1]) & zone.faces(*graph.points[:-1].T)
    rings, points = np.divmod(np.flatnonzero((is_beyond[:, 1:] != is_beyond[:, :-1]) & counts), len(counts))
    is_new = (
        starts(rings) | starts(graph.vessel_of[points]) | (np.diff(points, prepend=0) > SAME_PASSAGE_POINTS)
    )
    return points[is_new], rings[is_new]
