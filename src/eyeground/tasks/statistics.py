"""How a task's scores on single pictures become a data set's figures."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from eyeground.core import metrics
from eyeground.core.columns import Row

#: Numbers by name. Those of the result's own row start with "row.".
Scores = dict[str, float]


class Statistic(NamedTuple):
    scores: tuple[str, ...]
    compute: Callable[..., float]
    #: `roc` or `agreement`, where `evaluate --plots` draws its two scores.
    plot: str = ""


def means(*names: str) -> dict[str, Statistic]:
    return {name: Statistic((name,), np.mean) for name in names}


def screening_scores(cause: str, label: float | None, row: Row) -> Scores:
    """For the column `<cause>_probability` and the referral for that cause. No probability gets the worst rank."""
    chance = row.get(f"{cause}_probability")
    is_referred = cause in str(row.get("refer_for")).split(";")
    scores = {f"{cause}_referred": float(is_referred)}
    if label is not None:
        scores |= {cause: label, f"{cause}_score": float(1 - label if chance is None else chance)}
        scores[f"{cause}_right"] = float(chance is not None and is_referred == bool(label))
    return scores


def screening_statistics(cause: str, prefix: str) -> dict[str, Statistic]:
    ranked, answered = (cause, f"{cause}_score"), (cause, f"row.{cause}_probability")
    judged = (cause, f"{cause}_right")
    return {
        f"{cause}_auc": Statistic(ranked, metrics.auc, "roc"),
        f"{cause}_auc_answered": Statistic(answered, metrics.auc),
        f"{prefix}sensitivity_at_90": Statistic(ranked, partial(metrics.sensitivity_at, 0.90)),
        f"{prefix}sensitivity_at_95": Statistic(ranked, partial(metrics.sensitivity_at, 0.95)),
        f"{prefix}refer_sensitivity": Statistic(judged, partial(_share_right, 1)),
        f"{prefix}refer_specificity": Statistic(judged, partial(_share_right, 0)),
        f"{prefix}calibration_error": Statistic(answered, metrics.calibration_error),
        **means(f"{cause}_referred"),
    }


def clear_verdict(chance: float, threshold: float) -> float | None:
    """1 or 0 for a probability that is far from its threshold, in odds."""
    odds = chance * (1 - threshold) / max((1 - chance) * threshold, 1e-9)
    return 1.0 if odds > 3 else 0.0 if odds < 1 / 3 else None


def _share_right(label: int, labels: np.ndarray, is_right: np.ndarray) -> float:
    return float(is_right[labels == label].mean()) if (labels == label).any() else math.nan
