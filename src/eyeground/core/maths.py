"""Probabilities from logits. SciPy has these too, but takes longer to import than a photograph takes."""

import numpy as np
from numpy.typing import ArrayLike


def sigmoid(logits: ArrayLike) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(np.asarray(logits) / 2)


def softmax(logits: np.ndarray) -> np.ndarray:
    """Over the last axis."""
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)
