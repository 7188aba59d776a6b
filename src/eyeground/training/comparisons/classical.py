"""The methods without learnt features that the papers measure themselves against."""

from collections.abc import Sequence

import cv2
import numpy as np
import pywt
from skimage.transform import radon
from sklearn.cluster import MiniBatchKMeans

RADON_ANGLES = np.arange(0, 180, 20.0)
WAVELET_LEVELS = 4
VISUAL_WORDS = 64
MATCHED_SIGMA, MATCHED_LENGTH, MATCHED_ORIENTATIONS = 2.0, 9, 12


def bispectrum(signal: np.ndarray) -> np.ndarray:
    """X(f) X(g) X*(f + g), over the triangle that holds all of it."""
    spectrum = np.fft.rfft(signal - signal.mean())
    first, second = np.tril_indices(len(spectrum))
    inside = (second > 0) & (first + second < len(spectrum))
    return spectrum[first[inside]] * spectrum[second[inside]] * spectrum[(first + second)[inside]].conj()


def spectral_features(plane: np.ndarray) -> np.ndarray:
    """For each Radon projection: its bispectrum's mean magnitude, three entropies of it, and its phase's."""
    features = []
    # A cubed bispectrum overflows single precision.
    for projection in radon(plane.astype(float), RADON_ANGLES, circle=False, preserve_range=True).T:
        coupled = bispectrum(projection)
        magnitude, phases = np.abs(coupled) + 1e-9, np.histogram(np.angle(coupled), 16)[0] + 1e-9
        features += [
            np.log(magnitude.mean()),
            *map(_entropy, (magnitude, magnitude**2, magnitude**3, phases)),
        ]
    return np.array(features)


def wavelet_features(plane: np.ndarray) -> np.ndarray:
    """The mean magnitude and the energy of every detail band of the Daubechies transform, coarsest first."""
    _, *levels = pywt.wavedec2(plane, "db2", "periodization", WAVELET_LEVELS)
    return np.log(
        [np.mean(np.abs(band) ** power) + 1e-9 for bands in levels for band in bands for power in (1, 2)]
    )


def sift_features(planes: Sequence[np.ndarray], learnt_from: int) -> np.ndarray:
    """Bags of SIFT words. The vocabulary comes from the first `learnt_from` planes."""
    sift = cv2.SIFT.create(contrastThreshold=0.01)
    found = [
        sift.detectAndCompute(np.clip(128 + 40 * plane, 0, 255).astype(np.uint8), None)[1] for plane in planes
    ]
    descriptors = [
        np.zeros((1, 128), np.float32) if each is None or not len(each) else each for each in found
    ]
    pooled = np.concatenate(descriptors[:learnt_from])
    words = MiniBatchKMeans(min(VISUAL_WORDS, len(pooled)), random_state=0).fit(pooled)
    return np.sqrt(
        [np.bincount(words.predict(each), minlength=VISUAL_WORDS) / len(each) for each in descriptors]
    )


def matched_response(green: np.ndarray) -> np.ndarray:
    """The best of twelve Gaussian trough templates (Chaudhuri 1989), over its local spread."""
    x, y = np.meshgrid(*[np.arange(-8.0, 9)] * 2)
    best = np.full(green.shape, -np.inf, np.float32)
    for angle in np.arange(MATCHED_ORIENTATIONS) * np.pi / MATCHED_ORIENTATIONS:
        across, along = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        support = (abs(across) <= 3 * MATCHED_SIGMA) & (abs(along) <= MATCHED_LENGTH / 2)
        trough = -np.exp(-(across**2) / (2 * MATCHED_SIGMA**2))
        best = np.maximum(best, cv2.filter2D(green, -1, (trough - trough[support].mean()) * support))
    return best / (cv2.GaussianBlur(np.abs(best), (0, 0), 40) + 1e-3)


def _entropy(weights: np.ndarray) -> float:
    shares = weights / weights.sum()
    return -float(shares @ np.log(shares))
