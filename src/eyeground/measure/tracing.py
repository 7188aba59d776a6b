"""From a map of vessel probability to the vessel graph. Lengths here are pixels of that map."""

import math
from itertools import combinations

import numpy as np

from eyeground.core.geometry import Frame
from eyeground.core.maths import sigmoid
from eyeground.measure import curves
from eyeground.measure.edges import ACROSS, find_edges
from eyeground.measure.junctions import PIXELS_A_WITNESS, Arms, group_arms, pair_arms, settle_types
from eyeground.measure.overlaps import shared_branches
from eyeground.measure.profiles import SUREST, VesselReading
from eyeground.measure.skeleton import Branch, find_branches
from eyeground.measure.vessel_graph import VesselGraph, VesselType

POINT_STEP = 2.0
LEAST_TYPE_ODDS = 0.1
# The weight of a point whose cross-section runs into another vessel.
DISTRUSTED = 0.02
# That of a width from the mask, beside one from the picture.
FROM_THE_MASK = 0.1
TRUNK_EXCESS = 1.2
DOUBT_STEP = 1 / 32
#: The log-odds of each of the two branches that a shared one becomes.
CERTAIN = 20.0


def trace_vessels(reading: VesselReading, mask: np.ndarray, frame: Frame) -> VesselGraph | None:
    """`reading` and `mask` lie on `frame`. None without vessels."""
    branches = find_branches(mask)
    if not branches:
        return None
    arms = Arms.of(branches)
    junctions, links = group_arms(branches, arms)
    shared = [
        index for index in shared_branches(branches, reading.type_logits, frame.width) if index not in links
    ]
    veins = _split(shared, branches, arms, junctions)
    evidence = _evidence(branches, reading)
    evidence[shared], evidence[veins] = CERTAIN, -CERTAIN
    leaning = np.tanh(evidence / 2).tolist()
    pairs = [pair_arms(members, arms, leaning) for members in junctions]
    belief = settle_types(evidence, junctions, pairs)
    onward = {
        arm: partner
        for through in pairs
        for one, other in through
        if belief[one // 2] * belief[other // 2] >= 0
        for arm, partner in ((one, other), (other, one))
    }
    chains = _chains([index for index in range(len(branches)) if index not in links], onward)
    if not chains:
        return None

    entries = np.array([arm for chain in chains for arm in chain])
    vessel_of_segment = np.repeat(np.arange(len(chains)), [len(chain) for chain in chains])
    odds = np.bincount(vessel_of_segment, belief[entries // 2])
    strands = np.isin(entries // 2, shared), np.isin(entries // 2, veins)
    points, normals, widths, segment_of, trust = _centrelines(
        reading, branches, entries, vessel_of_segment, junctions, strands
    )
    vessel_of = vessel_of_segment[segment_of]
    is_alone, blur = ~(strands[0] | strands[1])[segment_of], None
    if reading.green is not None:
        widths, trust, blur = _from_the_picture(reading, points, normals, vessel_of, widths, trust, is_alone)
    widths = curves.local_mean(widths, vessel_of, 3.0, trust**2)
    types = np.select(
        [odds > LEAST_TYPE_ODDS, odds < -LEAST_TYPE_ODDS],
        [VesselType.ARTERY, VesselType.VEIN],
        VesselType.UNDECIDED,
    )
    forks, crossings = _describe_junctions(junctions, entries, vessel_of_segment, points, widths, segment_of)
    forks[:, :2] = frame.to_input(forks[:, :2])
    return VesselGraph(
        frame.to_input(points).astype(np.float32),
        (widths * frame.step).astype(np.float32),
        segment_of.astype(np.int32),
        vessel_of.astype(np.int32),
        types.astype(np.uint8),
        forks,
        frame.to_input(crossings),
        doubts=_doubts(reading.artery_odds(points) * np.sign(odds)[vessel_of], vessel_of, is_alone),
        blur_px=blur and blur * frame.step,
        shared_px=POINT_STEP * frame.step * int(strands[1][segment_of].sum()),
    )


def _split(shared: list[int], branches: list[Branch], arms: Arms, junctions: list[list[int]]) -> list[int]:
    """Add a twin of each of these branches between the same junctions, and give the twins' numbers."""
    twins = {index: len(branches) + number for number, index in enumerate(shared)}
    for index in shared:
        branches.append(branches[index])
        arms.directions.extend(arms.directions[2 * index : 2 * index + 2])
        arms.radii.extend(arms.radii[2 * index : 2 * index + 2])
    for members in junctions:
        members += [2 * twins[arm // 2] + arm % 2 for arm in members if arm // 2 in twins]
    return list(twins.values())


def _evidence(branches: list[Branch], reading: VesselReading) -> np.ndarray:
    owner = np.repeat(np.arange(len(branches)), [len(branch.pixels) for branch in branches])
    odds = reading.artery_odds(np.concatenate([branch.pixels for branch in branches]))
    return np.bincount(owner, odds) / PIXELS_A_WITNESS


def _doubts(support: np.ndarray, vessel_of: np.ndarray, is_alone: np.ndarray) -> np.ndarray:
    """From a vessel's mean log-odds for its type. A network errs on a whole vessel, so length adds no certainty."""
    means = np.bincount(vessel_of, np.where(is_alone, support, SUREST)) / np.bincount(vessel_of)
    return np.round(sigmoid(-means.clip(0)) / DOUBT_STEP).astype(np.float32) * DOUBT_STEP


def _chains(branches: list[int], onward: dict[int, int]) -> list[list[int]]:
    """Vessels as the arms through which their branches are entered. Rings, which have no tip, come last."""
    tips = [arm for index in branches for arm in (2 * index, 2 * index + 1) if arm not in onward]
    left, chains = set(branches), []
    for start in tips + [2 * index for index in branches]:
        chain, arm = [], start
        while arm // 2 in left:
            left.remove(arm // 2)
            chain.append(arm)
            arm = onward.get(arm ^ 1, arm)
        if chain:
            chains.append(chain)
    return chains


def _centrelines(
    reading: VesselReading,
    branches: list[Branch],
    entries: np.ndarray,
    vessel_of_segment: np.ndarray,
    junctions: list[list[int]],
    strands: tuple[np.ndarray, np.ndarray],
) -> tuple[np.ndarray, ...]:
    """Smooth, evenly spaced points midway between the vessel's edges, their normals, widths, segments and weights.

    `strands` marks the segments that are the artery and those that are the vein of a shared stretch.
    """
    crowded = {arm for members in junctions if len(members) > 2 for arm in members}
    pieces, clearances = [], []
    for arm in entries.tolist():
        branch, way = branches[arm // 2], -1 if arm % 2 else 1
        pieces.append(branch.pixels[::way])
        radii = branch.radii[::way]
        clearances.append(
            [1.5 * radii[0] + 1 if arm in crowded else 0, 1.5 * radii[-1] + 1 if arm ^ 1 in crowded else 0]
        )
    lengths = np.array([len(piece) for piece in pieces])
    segment = np.repeat(np.arange(len(pieces)), lengths)
    position = np.arange(len(segment)) - (np.cumsum(lengths) - lengths)[segment]
    before, after = np.array(clearances)[segment].T
    is_clear = (position >= before) & (lengths[segment] - 1 - position >= after)

    pixels = np.concatenate(pieces)
    indices = curves.even_steps(pixels, vessel_of_segment[segment], POINT_STEP)
    nearest = indices.round().astype(int)
    segment, is_clear = segment[nearest], is_clear[nearest]
    vessel = vessel_of_segment[segment]
    rough = curves.local_fit(curves.interpolate(pixels, indices), vessel, 3.0, np.where(is_clear, 1, 0.2))
    normals = rough.slope[:, ::-1] * (1, -1) / np.maximum(curves.norms(rough.slope), 1e-6)[:, None]
    offsets, widths, is_whole = reading.cross_sections(rough.points, normals)
    for kind, segments in enumerate(strands):
        if (at := segments[segment]).any():
            offsets[at], widths[at] = reading.strands(
                kind, rough.points[at], normals[at], offsets[at], widths[at]
            )

    trust = np.where(is_clear & is_whole, 1, DISTRUSTED)
    typical = np.exp(curves.local_mean(np.log(widths), vessel, 8.0, trust))
    trust = np.where(widths > 1.3 * typical + 0.5, DISTRUSTED, trust)
    centres = rough.points + normals * np.where(trust == 1, offsets, 0)[:, None]
    return curves.local_fit(centres, vessel, 2.5, trust).points, normals, widths, segment, trust


def _from_the_picture(
    reading: VesselReading,
    points: np.ndarray,
    normals: np.ndarray,
    vessel_of: np.ndarray,
    widths: np.ndarray,
    trust: np.ndarray,
    is_alone: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float | None]:
    """Widths, their weights and the blur. Where no profile stands free, the mask's width is scaled like the others."""
    at = np.flatnonzero(trust == 1)[::2]
    edges = len(at) and find_edges(
        reading.darkness(points[at], normals[at], ACROSS), vessel_of[at], widths[at]
    )
    if not edges:
        return widths, trust, None
    is_own = edges.is_sound & is_alone[at]
    at, found = at[is_own], edges.widths[is_own]
    widths, trust = widths * (found.sum() + 1) / (widths[at].sum() + 1), trust * FROM_THE_MASK
    widths[at], trust[at] = found, 1
    return widths, trust, edges.spread


def _describe_junctions(
    junctions: list[list[int]],
    entries: np.ndarray,
    vessel_of_segment: np.ndarray,
    points: np.ndarray,
    widths: np.ndarray,
    segment_of: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    starts = np.searchsorted(segment_of, np.arange(len(entries) + 1)).clip(max=len(points)).tolist()
    #: For each arm: its vessel, the index of its first point, the way along, and how many points follow.
    runs = {}
    for segment, arm in enumerate(entries.tolist()):
        first, count = (
            min(starts[segment], len(points) - 1),
            max(starts[segment + 1] - starts[segment] - 1, 0),
        )
        vessel = int(vessel_of_segment[segment])
        runs[arm], runs[arm ^ 1] = (vessel, first, 1, count), (vessel, first + count, -1, count)
    forks, crossings = [], []
    for members in junctions:
        vessels, firsts, _, _ = zip(*(runs[arm] for arm in members), strict=True)
        x, y = (
            sum(axis) / len(firsts)
            for axis in zip(*(points[first].tolist() for first in firsts), strict=True)
        )
        if len(members) > 3:
            crossings.append((x, y))
        elif len(members) == 3:
            by_arms = sorted(vessels, key=vessels.count)
            width = float(widths[list(firsts)].max())
            arm_widths = [
                float(widths[first + way * (count // 2)])
                for _, first, way, count in map(runs.__getitem__, members)
            ]
            headings = [_heading(points, *runs[arm][1:], width) for arm in members]
            forks.append((x, y, by_arms[-1], by_arms[0], _branch_angle(headings, arm_widths)))
    return np.array(forks).reshape(-1, 5), np.array(crossings).reshape(-1, 2)


def _heading(points: np.ndarray, first: int, way: int, count: int, width: float) -> float:
    """An arm's direction, taken beyond the stretch where the vessels are still merged."""
    near = round((1.2 * width + 4) / POINT_STEP)
    far = min(near + round((2 * width + 10) / POINT_STEP), count)
    if far - near < 3:
        return math.nan
    x, y = (points[first + way * far] - points[first + way * near]).tolist()
    return math.degrees(math.atan2(y, x))


def _branch_angle(headings: list[float], widths: list[float]) -> float:
    """Between the arms other than the trunk, which is the clearly widest or else opposite the narrowest angle."""
    if any(math.isnan(heading) for heading in headings):
        return math.nan
    if max(widths) > TRUNK_EXCESS * sorted(widths)[1]:
        del headings[widths.index(max(widths))]
    return min(abs((one - other + 180) % 360 - 180) for one, other in combinations(headings, 2))
