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
WIDTH_REACH_POINTS = 60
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
    widths = _usual_widths(graph, disc, points)
    # A row for each ring, from its widest vessel down. Where a ring has fewer, the chances are 0.
    order: np.ndarray = np.lexsort((-widths, rings))
    vessels: np.ndarray = graph.vessel_of.take(points.take(order))
    ranks: np.ndarray = np.arange(len(rings)) - np.searchsorted(rings, rings)
    by_ring, chances = np.zeros((2, RINGS, ranks.max(initial=0) + 1))
    by_ring[rings, ranks] = widths.take(order)
    counted = ON_HALF_A_RING if zone.towards else ON_A_RING
    found: list[float | None] = []
    for vessel_type in KNUDTSON_FACTOR:
        chances[rings, ranks] = graph.chances_of(vessel_type).take(vessels)
        equivalents = expected_knudtson(by_ring, chances, vessel_type, *counted)
        found.append(sum(equivalents) / len(equivalents) if len(equivalents) > RINGS / 2 else None)
    return found


def expected_knudtson(
    widths: np.ndarray, chances: np.ndarray, vessel_type: VesselType, least: int, most: int
) -> list[float]:
    """Of the `most` widest, for each row that probably has `least` vessels of the type. Rows go from the widest down.

    A vessel counts by its chance to be of the type. Taken for sure, one doubtful vessel would move both
    equivalents by up to a tenth from one photograph to the next.
    """
    # The chance that just so many are taken so far; and that each vessel is taken as the first, second and so on.
    taken = np.tile(np.eye(1, most + 1), (len(widths), 1))
    ranks = np.zeros((widths.shape[1], len(widths), most))
    for rank, chance in zip(ranks, chances.T, strict=True):
        rank[:] = chance[:, None] * taken[:, :-1]
        taken[:, :-1] -= rank
        taken[:, 1:] += rank
    ranked = np.einsum("vrk,rv->rk", ranks, widths) / np.maximum(ranks.sum(axis=0), 1e-12)
    return [
        sum(share * knudtson(row[:count], vessel_type) for count, share in enumerate(shares, least) if share)
        / sum(shares)
        for row, shares in zip(ranked.tolist(), taken[:, least:].tolist(), strict=True)
        if sum(shares) > 0.5
    ]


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
