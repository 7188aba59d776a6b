"""Measures of agreement. Each gives NaN where it is not defined."""

import math
from collections.abc import Sequence

import numpy as np

CALIBRATION_BINS = 10


def dice(found: np.ndarray, truth: np.ndarray) -> float:
    total = np.count_nonzero(found) + np.count_nonzero(truth)
    return 2 * np.count_nonzero(found & truth) / total if total else 1.0


def overlap_error(dice_coefficient: float) -> float:
    """One less the intersection over the union."""
    return 1 - dice_coefficient / (2 - dice_coefficient)


def centreline_dice(found: np.ndarray, truth: np.ndarray) -> float:
    """clDice (Shit et al. 2021): how much of each mask's skeleton lies in the other."""
    from skimage.morphology import skeletonize

    if not found.any() or not truth.any():
        return float(found.any() == truth.any())
    precision, recall = truth[skeletonize(found)].mean(), found[skeletonize(truth)].mean()
    return float(2 * precision * recall / (precision + recall)) if precision else 0.0


def roc(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rates of false and true positives at every distinct threshold, from (0, 0) to (1, 1)."""
    levels, level = np.unique(-scores, return_inverse=True)
    false, true = (
        np.append(0, np.bincount(level[labels == label], minlength=len(levels)).cumsum()) for label in (0, 1)
    )
    with np.errstate(invalid="ignore"):
        return false / false[-1], true / true[-1]


def auc(labels: np.ndarray, scores: np.ndarray) -> float:
    false, true = roc(labels, scores)
    return float(np.trapezoid(true, false)) if len(labels) else math.nan


def sensitivity_at(specificity: float, labels: np.ndarray, scores: np.ndarray) -> float:
    false, true = roc(labels, scores)
    return math.nan if np.isnan(false[0]) else float(true[false <= 1 - specificity + 1e-9].max())


def calibration_error(labels: np.ndarray, chances: np.ndarray) -> float:
    """The mean gap between stated and observed frequency, over bins of equal width."""
    bins = np.minimum((chances * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, chances - labels)).sum() / len(labels))


def balanced_accuracy(labels: np.ndarray, is_right: np.ndarray) -> float:
    classes = np.unique(labels)
    return (
        float(np.mean([is_right[labels == label].mean() for label in classes]))
        if len(classes) > 1
        else math.nan
    )


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    from scipy.stats import spearmanr

    return float(spearmanr(first, second).statistic) if np.ptp(first) and np.ptp(second) else math.nan


def icc(groups: Sequence[np.ndarray]) -> float:
    """ICC(1,1): the share of the variance that lies between eyes, not between photographs of one eye."""
    groups = [group for group in groups if len(group) > 1]
    if len(groups) < 2:
        return math.nan
    sizes, means = np.array([len(group) for group in groups]), np.array([group.mean() for group in groups])
    total = sizes.sum()
    between = sizes @ (means - np.average(means, weights=sizes)) ** 2 / (len(groups) - 1)
    within = sum(((group - group.mean()) ** 2).sum() for group in groups) / (total - len(groups))
    typical_size = (total - sizes @ sizes / total) / (len(groups) - 1)
    return (
        float((between - within) / (between + (typical_size - 1) * within)) if between or within else math.nan
    )
