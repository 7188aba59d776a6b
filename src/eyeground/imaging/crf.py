"""A fully connected conditional random field over two labels (Krähenbühl and Koltun 2011)."""

import numpy as np

from eyeground.core.maths import sigmoid

STEPS = 5


def refine(
    logits: np.ndarray, colours: np.ndarray, strength: float, space_sigma: float, colour_sigma: float
) -> np.ndarray:
    """Mean-field log-odds, given the network's and the picture (channels first) on the same small grid.

    Every pixel is drawn towards the label of those that are near it and look like it. The kernel is exact,
    so its size grows with the square of the pixels.
    """
    places = np.indices(logits.shape) / space_sigma
    features = np.concatenate([places, colours / colour_sigma]).reshape(-1, logits.size).T.astype(np.float32)
    features -= features.mean(axis=0)
    halves = (features**2).sum(axis=1) / 2
    kernel = np.exp(np.maximum(features @ features.T - halves - halves[:, None], -30))
    np.fill_diagonal(kernel, 0)
    scale = 1 / np.sqrt(kernel.sum(axis=1) + 1e-6)
    unary = belief = logits.ravel().astype(np.float32)
    for _ in range(STEPS):
        belief = unary + strength * scale * (kernel @ (scale * (2 * sigmoid(belief) - 1)))
    return belief.reshape(logits.shape)
