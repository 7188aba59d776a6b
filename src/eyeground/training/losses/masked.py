"""Losses over partly annotated data: a weight of zero means "not annotated"."""

from torch import Tensor
from torch.nn import functional


def weighted_mean(values: Tensor, weight: Tensor) -> Tensor:
    weight = weight.expand_as(values)
    return (values * weight).sum() / (weight.sum() + 1e-6)


def cross_entropy(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Binary cross-entropy; the target may be soft."""
    return weighted_mean(
        functional.binary_cross_entropy_with_logits(logits, target, reduction="none"), weight
    )


def dice_loss(logits: Tensor, target: Tensor, weight: Tensor, axes: tuple[int, ...] = (2, 3)) -> Tensor:
    """One less the soft Dice coefficient over `axes`; squares keep its optimum at a soft target."""
    predicted = logits.sigmoid()
    overlap = (predicted * target * weight).sum(axes)
    total = ((predicted.square() + target.square()) * weight).sum(axes)
    return (1 - (2 * overlap + 1) / (total + 1)).mean()
