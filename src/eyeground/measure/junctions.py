"""Which branch goes on as which at a junction, and the type that each branch has as a result.

An arm is one end of a branch, numbered twice the branch's index, plus one for its last pixel.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from eyeground.measure.skeleton import FREE, Branch

STRAIGHT = 0.8
LEAST_CONTINUATION = 0.3
# How strongly a type carries over, in log-odds: along a vessel, and from a trunk to its side branch.
ALONG, SIDEWAYS = 5.0, 2.0
# Neighbouring pixels are no independent witnesses: about this many count as one.
PIXELS_A_WITNESS = 14


@dataclass(frozen=True)
class Arms:
    """For every arm: its unit direction away from the junction, and its branch's half-width."""

    directions: list[tuple[float, float]]
    radii: list[float]

    @classmethod
    def of(cls, branches: list[Branch]) -> Arms:
        directions, radii = [], []
        for branch in branches:
            last = len(branch.pixels) - 1
            middle = branch.radii[last // 4 : last - last // 4 + 1].tolist()
            radius = sum(middle) / len(middle)
            near, far = min(round(radius), last // 3), min(round(3 * radius) + 10, last)
            for start, end in ((near, far), (last - near, last - far)):
                x, y = (branch.pixels[end] - branch.pixels[start]).tolist()
                length = math.hypot(x, y) or 1.0
                directions.append((x / length, y / length))
                radii.append(radius)
        return cls(directions, radii)

    def straightness(self, one: int, other: int) -> float:
        """1 where one arm is the straight continuation of the other, -1 where it doubles back."""
        (ax, ay), (bx, by) = self.directions[one], self.directions[other]
        return -(ax * bx + ay * by)

    def continuation(self, one: int, other: int) -> float:
        return self.straightness(one, other) - 0.5 * abs(math.log(self.radii[one] / self.radii[other]))


def group_arms(branches: list[Branch], arms: Arms) -> tuple[list[list[int]], set[int]]:
    """The arms at each junction, and the branches that lie within one.

    A skeleton draws a crossing as two forks joined by a link, which is the longer the flatter the angle.
    """
    at: dict[int, list[int]] = defaultdict(list)
    for index, branch in enumerate(branches):
        for side, junction in enumerate(branch.junctions):
            if junction != FREE:
                at[junction].append(2 * index + side)
    home = {arm: junction for junction, members in at.items() for arm in members}
    links = set()
    inner = [index for index, branch in enumerate(branches) if FREE not in branch.junctions]
    for index in sorted(inner, key=lambda index: len(branches[index].pixels)):
        length, radius = len(branches[index].pixels), arms.radii[2 * index]
        if length > 7 * radius + 6:
            continue
        first, last = home[2 * index], home[2 * index + 1]
        here, there = ([arm for arm in at[end] if arm // 2 != index] for end in (first, last))
        if first == last:
            at[first] = here
        elif length < radius + 2 or _cross(here, there, arms):
            at[first] = here + there
            del at[last]
            home |= dict.fromkeys(there, first)
        else:
            continue
        links.add(index)
    return [members for members in at.values() if len(members) > 1], links


def _cross(here: list[int], there: list[int], arms: Arms) -> bool:
    if len(here) != 2 or len(there) != 2:
        return False
    return any(
        min(arms.straightness(here[0], one), arms.straightness(here[1], other)) > STRAIGHT
        for one, other in (there, there[::-1])
    )


def pair_arms(members: list[int], arms: Arms, leaning: list[float]) -> list[tuple[int, int]]:
    """The arms of one junction that continue each other, best first. `leaning` is -1 (vein) to 1 (artery)."""
    scored = [
        (arms.continuation(one, other) + 0.4 * min(leaning[one // 2] * leaning[other // 2], 0), one, other)
        for one, other in combinations(members, 2)
        if one // 2 != other // 2
    ]
    pairs: list[tuple[int, int]] = []
    taken: set[int] = set()
    for score, one, other in sorted(scored, reverse=True):
        if (score > LEAST_CONTINUATION or len(members) == 2) and not {one, other} & taken:
            pairs.append((one, other))
            taken |= {one, other}
    return pairs


def settle_types(
    evidence: np.ndarray, junctions: list[list[int]], pairs: list[list[tuple[int, int]]]
) -> np.ndarray:
    """Each branch's log-odds of being an artery once its neighbours have had their say (belief propagation)."""
    ties = []
    for members, through in zip(junctions, pairs, strict=True):
        ties += [(one // 2, other // 2, ALONG) for one, other in through]
        if len(members) == 3 and through:
            (side,) = set(members) - set(through[0])
            ties += [(side // 2, trunk // 2, SIDEWAYS / 2) for trunk in through[0]]
    if not ties:
        return evidence
    one, other, strength = (np.array(column) for column in zip(*ties, strict=True))
    source, target = np.concatenate([one, other]), np.concatenate([other, one])
    coupling = np.tanh(np.tile(strength, 2) / 2)
    messages, belief = np.zeros(len(source)), evidence
    for _ in range(20):
        cavity = belief[source] - np.roll(messages, len(one))
        messages = 0.3 * messages + 0.7 * 2 * np.arctanh(coupling * np.tanh(cavity / 2))
        belief = evidence + np.bincount(target, messages, len(evidence))
    return belief
