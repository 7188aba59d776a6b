"""Network inputs that depend as little as possible on the camera."""

import cv2
import numpy as np

# Illumination and contrast are smooth, so they are estimated on a grid this many times coarser.
COARSE = 8


def plain_levels(pixels: np.ndarray) -> np.ndarray:
    """The picture as it is, for judging its exposure and colour. Channels come first."""
    return (np.ascontiguousarray(pixels.transpose(2, 0, 1), dtype=np.float32) - 90) / 60


def standardise(pixels: np.ndarray, inside: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
    """Each colour to mean 0 and about unit spread over `reference`, and 0 outside. Channels come first."""
    counted = inside if reference is None else inside & reference
    mean, spread = (value.ravel() for value in cv2.meanStdDev(pixels, mask=counted.view(np.uint8)))
    # A flat channel, such as a saturated red or an empty blue, would be blown up into noise.
    spread = 0.7 * spread + 0.3 * spread.mean() + 1
    planes = np.ascontiguousarray(pixels.transpose(2, 0, 1), dtype=np.float32)
    planes -= mean.astype(np.float32)[:, None, None]
    planes /= spread.astype(np.float32)[:, None, None]
    planes *= inside
    return planes


def standardise_disc(pixels: np.ndarray, inside: np.ndarray, disc_diameters: float) -> np.ndarray:
    """A crop that is `disc_diameters` wide, standardised by the disc and a narrow ring around it.

    The tightest crop that users have still shows that much, so all crops of one disc look alike.
    """
    size = len(pixels)
    offsets = np.arange(size, dtype=np.float32) - (size - 1) / 2
    return standardise(pixels, inside, np.hypot(offsets, offsets[:, None]) < 0.6 * size / disc_diameters)


def local_contrast(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Each colour relative to its own surroundings, at even contrast, and 0 outside. Channels come first.

    The three colours share one gain, because their ratio tells an artery from a vein.
    """
    size = pixels.shape[1::-1]
    weight = inside.astype(np.float32)
    coverage = _coarse(weight)
    planes = np.empty((3, *inside.shape), np.float32)
    for plane, channel in zip(planes, cv2.split(pixels), strict=True):
        _relative(channel, weight, coverage, sigma=2.5, out=plane)
    spread = np.abs(planes[1])
    spread *= weight
    gain = cv2.resize(0.6 / (_local_mean(spread, coverage, sigma=8) + 0.012), size, dst=spread)
    gain *= weight
    for plane in planes:
        plane *= gain
        np.clip(plane, -6, 6, out=plane)
    return planes


def against_background(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Each colour over its broad surroundings, at one contrast for the picture, and 0 outside. Channels come first.

    A local gain, as in `local_contrast`, would flatten a large lesion and raise the noise around it.
    """
    weight = inside.astype(np.float32)
    coverage = _coarse(weight)
    planes = np.empty((3, *inside.shape), np.float32)
    for plane, channel in zip(planes, cv2.split(pixels), strict=True):
        _relative(channel, weight, coverage, sigma=3, out=plane)
    planes *= weight
    # The median, so that lesions don't dim themselves.
    green: np.ndarray = planes[1, ::4, ::4][inside[::4, ::4]]
    contrast = float(np.median(abs(green))) if green.size else 0
    planes *= 0.5 / (contrast + 0.012)
    return np.clip(planes, -8, 8, out=planes)


def _relative(
    channel: np.ndarray, weight: np.ndarray, coverage: np.ndarray, sigma: float, out: np.ndarray
) -> None:
    np.multiply(channel, weight, out=out)
    background = cv2.resize(_local_mean(out, coverage, sigma), channel.shape[::-1])
    out -= background
    background += 16
    out /= background


def _coarse(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane, None, fx=1 / COARSE, fy=1 / COARSE, interpolation=cv2.INTER_AREA)


def _local_mean(masked: np.ndarray, coverage: np.ndarray, sigma: float) -> np.ndarray:
    """A blur that ignores what is outside the field, so that the rim leaves no edge."""
    return cv2.GaussianBlur(_coarse(masked), (0, 0), sigma) / (
        cv2.GaussianBlur(coverage, (0, 0), sigma) + 1e-4
    )
