"""Small numerical helpers. SciPy has most of them too, but takes longer to import than a photograph takes."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from eyeground.core.errors import WrongCall


def parse_numbers(text: str, option: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise WrongCall(f"{option} is numbers with commas between them, not {text}") from None


def sigmoid(logits: ArrayLike) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(np.asarray(logits) / 2)


def logistic(weights: Mapping[str, float], terms: Mapping[str, float]) -> float:
    """The probability that a card's weights, with their `intercept`, give these terms."""
    return float(
        sigmoid(sum(weight * (1 if name == "intercept" else terms[name]) for name, weight in weights.items()))
    )


def softmax(logits: np.ndarray) -> np.ndarray:
    """Over the last axis."""
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)
