"""Learning from the sizes of regions alone (Pathak et al. 2015)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from eyeground.core.errors import WrongCall

MOST_ITERATIONS = 50
TOLERANCE = 1e-4
LONGEST_STEP = 4.0


def parse_bounds(disc: str, background: str) -> tuple[float, float]:
    """The least and the greatest share of disc that two ranges such as `0.04-0.07` leave."""
    try:
        (low, high), (back_low, back_high) = (map(float, text.split("-")) for text in (disc, background))
    except ValueError:
        raise WrongCall("give each size bound as two shares, such as 0.04-0.07") from None
    low, high = max(low, 1 - back_high), min(high, 1 - back_low)
    if not 0 <= low <= high <= 1:
        raise WrongCall(
            f"no picture has {disc} of disc and {background} of background: the two must add up to 1"
        )
    return low, high


def nearest_within(log_chances: np.ndarray, weights: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The distribution P nearest in KL to the network's for which `weights` @ mean(P) >= `bounds`.

    `log_chances` is labels by pixels, and `weights` constraints by labels. The dual is climbed by projected
    gradient ascent, with steps scaled by its curvature and halved whenever they overshoot.
    """
    duals, last_gradient, reach = np.zeros(len(bounds)), np.zeros(len(bounds)), LONGEST_STEP
    for _ in range(MOST_ITERATIONS):
        shifted = log_chances + (duals @ weights)[:, None]
        chances = np.exp(shifted - shifted.max(axis=0))
        chances /= chances.sum(axis=0)
        expected = weights @ chances
        gradient = bounds - expected.mean(axis=1)
        gradient[(duals == 0) & (gradient < 0)] = 0
        if np.abs(gradient).max() < TOLERANCE:
            break
        reach /= 2 if gradient @ last_gradient < 0 else 1
        curvature = weights**2 @ chances.mean(axis=1) - (expected**2).mean(axis=1)
        step = gradient / (np.count_nonzero(gradient) * curvature + 1e-9)
        duals, last_gradient = np.maximum(duals + np.clip(step, -reach, reach), 0), gradient
    return chances


def within_share(logits: np.ndarray, low: float, high: float) -> np.ndarray:
    """For two labels: the nearest map of chances whose mean lies from `low` to `high`."""
    both = np.stack([np.zeros(logits.size), logits.ravel()])
    return nearest_within(both, np.array([[0, 1.0], [0, -1.0]]), np.array([low, -high]))[1].reshape(
        logits.shape
    )


def size_loss(logits: Tensor, bounds: Tensor, prior: Tensor | float = 0.0) -> Tensor:
    """A cross-entropy step towards the nearest maps that fit. `bounds` has a low and a high share for each.

    `prior` is added to the logits before those maps are sought.
    """
    maps = (logits.detach().float() + prior).cpu().numpy()
    targets = np.stack([within_share(each, *pair) for each, pair in zip(maps, bounds.tolist(), strict=True)])
    return functional.binary_cross_entropy_with_logits(logits, torch.from_numpy(targets).to(logits))
