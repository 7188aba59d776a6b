"""Filters that bring out vessels and the cup, for the published methods."""

from collections.abc import Sequence

import cv2
import numpy as np

from eyeground.imaging.normalise import standardise

ORIENTATIONS = 18
WAVE_NUMBER = 3.0
RIM_FILL_SIGMA = 6


def filled_green(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The green channel, continued smoothly beyond the field so that its rim is no edge."""
    green, weight = pixels[..., 1].astype(np.float32), inside.astype(np.float32)
    near, coverage = (cv2.GaussianBlur(plane, (0, 0), RIM_FILL_SIGMA) for plane in (green * weight, weight))
    return np.where(inside, green, (near + 1e-4 * green[inside].mean()) / (coverage + 1e-4))


def gabor_response(plane: np.ndarray, scale: float) -> np.ndarray:
    """The modulus of the Gabor wavelet transform (anisotropy 1, k = [0, 3]), at its best orientation.

    A wave of the wavelet's own frequency and direction gives half its amplitude.
    """
    margin = round(4 * scale)
    padded = np.pad(plane - plane.mean(), margin, mode="reflect").astype(np.float32)
    shape = [cv2.getOptimalDFTSize(side) for side in padded.shape]
    padded = np.pad(padded, [(0, new - old) for new, old in zip(shape, padded.shape, strict=True)])
    spectrum = cv2.dft(padded, flags=cv2.DFT_COMPLEX_OUTPUT)
    down, across = (2 * np.pi * scale * np.fft.fftfreq(side).astype(np.float32) for side in shape)
    best = np.zeros_like(padded)
    for angle in np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS:
        centre = WAVE_NUMBER * np.array([np.cos(angle), np.sin(angle)], np.float32)
        window = np.outer(np.exp(-((down - centre[0]) ** 2) / 2), np.exp(-((across - centre[1]) ** 2) / 2))
        window[window < 1e-6] = 0
        response = cv2.idft(spectrum * window[..., None], flags=cv2.DFT_SCALE)
        best = np.maximum(best, cv2.magnitude(*cv2.split(response)))
    return best[margin : margin + plane.shape[0], margin : margin + plane.shape[1]]


def green_and_gabor(pixels: np.ndarray, inside: np.ndarray, scales: Sequence[float]) -> np.ndarray:
    """The green channel and its response at each scale, each standardised over the field."""
    green = filled_green(pixels, inside)
    planes = [green, *(gabor_response(green, scale) for scale in scales)]
    return np.stack(
        [(plane - plane[inside].mean()) / (plane[inside].std() + 1e-3) * inside for plane in planes]
    )


def with_enhanced_copy(image: np.ndarray, pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Three more channels: `pixels` after contrast stretching, CLAHE and colour normalisation."""
    equaliser = cv2.createCLAHE(clipLimit=2.0, tileGridSize=(4, 4))
    low, high = np.quantile(pixels[::2, ::2][inside[::2, ::2]], (0.01, 0.99), axis=0)
    stretched = [
        cv2.LUT(plane, np.interp(np.arange(256), (dark, bright + 1), (0, 255)).astype(np.uint8))
        for plane, dark, bright in zip(cv2.split(pixels), low, high, strict=True)
    ]
    return np.concatenate([image, standardise(cv2.merge(list(map(equaliser.apply, stretched))), inside)])
