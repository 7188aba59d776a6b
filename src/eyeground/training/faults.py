"""The faults of real photographs, made to order. A severity of 0.5 is where a grader would give up."""

import cv2
import numpy as np

from eyeground.training.augment import smooth_noise, to_bytes


def add_shadow(pixels: np.ndarray, severity: float, rng: np.random.Generator) -> np.ndarray:
    """The shadow that a small pupil casts on the macula, in the middle of a close-up."""
    offsets = np.linspace(-1, 1, len(pixels), dtype=np.float32)
    x, y = rng.normal(0, 0.12, 2)
    reach = np.hypot(offsets - x, offsets[:, None] - y) / rng.uniform(0.5, 1.1)
    left = 1 - (1 - 0.02**severity) * np.exp(-((reach + 0.1 * smooth_noise(rng, pixels.shape, 4)) ** 4))
    veil = rng.uniform(0, 25) * rng.uniform(0.6, 1, 3)
    return to_bytes(
        veil + (pixels - veil) * left[..., None] + rng.uniform(0, 1.2) * rng.standard_normal(pixels.shape)
    )


def spoil(
    pixels: np.ndarray, fault: str, severity: float, disc_px: float, rng: np.random.Generator
) -> np.ndarray:
    """`disc_px` is the disc's diameter in `pixels`, which sets the scale of a blur."""
    values: np.ndarray = pixels.astype(np.float32)
    if fault == "blurred":
        sigma = 0.085 * severity * disc_px + 0.1
        stretch = np.exp(rng.normal(0, 0.2))
        values = cv2.GaussianBlur(values, (0, 0), sigma * stretch, sigmaY=sigma / stretch)
    elif fault == "too dark":
        shadow = np.exp(-rng.uniform(0, 1.2) * severity * np.maximum(smooth_noise(rng, pixels.shape, 4), 0))
        gain = (3.5 / max(float(values[..., 0].mean()), 3.5)) ** severity
        values = values * (gain * shadow[..., None]) + severity * rng.uniform(0, 14)
    elif fault == "overexposed":
        green = float(values[..., 1].mean()) + 1
        rise = max(390 - green, 0) * severity * (1 + 0.2 * smooth_noise(rng, pixels.shape, 3))[..., None]
        stray = rng.uniform(0.2, 0.8)
        values = values + rise * (stray + (1 - stray) * values / green)
    else:
        light = cv2.resize(cv2.resize(values, (5, 5), interpolation=cv2.INTER_AREA), pixels.shape[1::-1])
        veil = light + rng.uniform(0, 0.6) * (light.max() * rng.uniform(0.6, 1, 3).astype(np.float32) - light)
        values = veil + 0.05**severity * (
            cv2.GaussianBlur(values, (0, 0), 0.025 * severity * disc_px + 0.1) - veil
        )
    return to_bytes(values + rng.uniform(0, 1.2) * rng.standard_normal(values.shape, np.float32))
