"""From a network's scores on the validation split to probabilities, operating points and gates."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import minimize

from eyeground.core.errors import WrongCall
from eyeground.core.maths import sigmoid
from eyeground.core.metrics import dice

#: Each validation picture's data set and label.
Cases = Sequence[tuple[str, float]]
MASK_LEVELS = np.arange(0.2, 0.81, 0.02).round(2).tolist()
#: The share of good validation pictures that a gate may stop.
STOPPED_SHARE = 0.01


def fit_score(
    features: Mapping[str, np.ndarray], cases: Cases, prevalence: float, falling: Sequence[str] = ()
) -> tuple[dict[str, float], np.ndarray]:
    """Logistic weights at `prevalence`, and the cases' probabilities.

    The risk may only rise with a feature, or only fall with one of `falling`.
    """
    labels, weights = _weighted(cases)
    values = np.column_stack(list(features.values()))
    mean, spread = values.mean(axis=0), values.std(axis=0) + 1e-6
    design = np.column_stack([np.ones(len(labels)), (values - mean) / spread])

    def cost(terms: np.ndarray) -> float:
        return weights @ np.logaddexp(0, (1 - 2 * labels) * (design @ terms)) + terms[1:] @ terms[1:] / 2

    signs = [(None, None), *((None, 0) if name in falling else (0, None) for name in features)]
    offset, *fitted = minimize(cost, np.zeros(design.shape[1]), bounds=signs).x
    slopes = np.array(fitted) / spread
    fitted_odds = weights[labels == 1].sum() / weights[labels == 0].sum()
    intercept = offset - slopes @ mean + np.log(prevalence / (1 - prevalence) / fitted_odds)
    terms = zip(("intercept", *features), (intercept, *slopes), strict=True)
    return {name: round(float(value), 4) for name, value in terms}, sigmoid(values @ slopes + intercept)


def operating_point(chances: np.ndarray, cases: Cases, specificity: float) -> dict[str, float]:
    labels, weights = _weighted(cases)
    healthy = labels == 0
    threshold = np.quantile(chances[healthy], specificity, weights=weights[healthy], method="inverted_cdf")
    sensitivity = np.average(chances[~healthy] > threshold, weights=weights[~healthy])
    return {
        "refer_above": round(float(threshold), 4),
        "val_specificity": specificity,
        "val_sensitivity": round(float(sensitivity), 3),
    }


def best_mask_level(
    maps: Sequence[tuple[np.ndarray, np.ndarray]], weights: Sequence[float] | None = None
) -> float:
    """The probability with the best mean Dice, from pairs of logits and the true mask."""
    chances = [(sigmoid(logits), truth) for logits, truth in maps]
    scores = [[dice(found > level, truth) for found, truth in chances] for level in MASK_LEVELS]
    return MASK_LEVELS[int(np.average(scores, axis=1, weights=weights).argmax())]


def gate(scores: Sequence[float], usual: float, loosest: float) -> float:
    """The `usual` level, moved towards `loosest` until nearly all these `scores` of good pictures pass.

    It never tightens: a validation split seldom has the pictures that a gate is there to stop.
    """
    if not scores:
        return usual
    needed = np.quantile(scores, STOPPED_SHARE if loosest < usual else 1 - STOPPED_SHARE)
    return round(float(np.clip(needed, min(usual, loosest), max(usual, loosest))), 3)


def _weighted(cases: Cases) -> tuple[np.ndarray, np.ndarray]:
    """Both classes weigh the same within each data set, so that no weight stands in for the data set."""
    labels = np.array([label for _, label in cases])
    if len(set(labels)) < 2:
        raise WrongCall("only one class of the val split could be measured, so nothing can be calibrated")
    counts = Counter(cases)
    rarer = {name: max(min(counts[name, 0.0], counts[name, 1.0]), 1) for name, _ in cases}
    return labels, np.array([rarer[name] / counts[name, label] for name, label in cases])
