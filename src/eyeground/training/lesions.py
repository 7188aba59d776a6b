"""Lesions laid on healthy eyes, so that every camera has both labels and each lesion's place is known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from eyeground.training.augment import log_uniform, smooth_noise, to_bytes

RED, BRIGHT = 0, 1
#: Lesions are kept at the scale of a field of this diameter.
FIELD_PX = 512
PATCH_PX = 64
LEAST_CONTRAST = 0.07


@dataclass(frozen=True)
class Lesion:
    #: The factor on each colour of the retina beneath, less 1.
    change: np.ndarray
    colour: int


def cut_lesions(pixels: np.ndarray, masks: Sequence[np.ndarray], field_px: float) -> Iterator[Lesion]:
    """The traced red and bright lesions of one photograph, in overlapping patches."""
    scale = FIELD_PX / field_px
    grown = [cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8)) for mask in masks]
    beneath = cv2.inpaint(pixels, np.max(grown, axis=0), 4, cv2.INPAINT_TELEA)
    change = (pixels + 8.0) / (cv2.GaussianBlur(beneath, (0, 0), 1.5) + 8.0) - 1
    fade = np.clip(3 * np.hanning(PATCH_PX), 0, 1)
    for colour, mask in enumerate(grown):
        opacity = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 0.7)[..., None]
        alone = cv2.resize((change * opacity).astype(np.float32), None, fx=scale, fy=scale)
        for top in range(0, alone.shape[0] - PATCH_PX, PATCH_PX // 2):
            for left in range(0, alone.shape[1] - PATCH_PX, PATCH_PX // 2):
                patch = alone[top : top + PATCH_PX, left : left + PATCH_PX] * np.outer(fade, fade)[..., None]
                if (np.abs(patch[..., 1]) > 1.5 * LEAST_CONTRAST).sum() >= 6:
                    yield Lesion(patch.astype(np.float32), colour)


def draw_lesion(rng: np.random.Generator) -> Lesion:
    """Dots and blots of blood, or a cluster of exudates."""
    shape, colour = (PATCH_PX, PATCH_PX), int(rng.random() < 0.45)
    offsets = np.arange(PATCH_PX, dtype=np.float32) - PATCH_PX / 2
    spots = np.zeros(shape, np.float32)
    for _ in range(rng.integers(1, 4) if colour == RED else rng.integers(3, 16)):
        x, y = np.clip(rng.normal(0, 9, 2), -20, 20)
        across, down = log_uniform(rng, 1.2, 5 if colour == RED else 2.6) * np.exp(rng.normal(0, 0.25, 2))
        spots = np.maximum(
            spots, np.exp(-(((offsets - x) / across) ** 2) - ((offsets[:, None] - y) / down) ** 2)
        )
    ragged = np.clip(1.6 * spots * (1 + 0.35 * smooth_noise(rng, shape, 22)), 0, 1)
    tint = (-0.14, -0.36, -0.22) if colour == RED else (0.17, 0.42, rng.uniform(0.1, 0.4))
    return Lesion((ragged[..., None] * tint * rng.uniform(0.6, 1.2)).astype(np.float32), colour)


def draw_speck(rng: np.random.Generator) -> Lesion:
    """What is no reason to refer: a lone microaneurysm, or a druse with its soft edge."""
    colour, offsets = int(rng.random() < 0.6), np.arange(PATCH_PX, dtype=np.float32) - PATCH_PX / 2
    radius = rng.uniform(0.9, 1.7) if colour == RED else log_uniform(rng, 1.3, 5)
    spot = np.exp(-(offsets**2 + offsets[:, None] ** 2) / radius**2)
    tint = (-0.1, -0.3, -0.18) if colour == RED else (0.14, 0.26, rng.uniform(0.05, 0.25))
    return Lesion((spot[..., None] * tint * rng.uniform(0.5, 1.2)).astype(np.float32), colour)


def lay_lesions(
    pixels: np.ndarray,
    lesions: Sequence[Lesion],
    places: np.ndarray,
    field_px: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The picture with each lesion at its place (x, y), and the red and bright ones as two 8-bit channels."""
    change = np.zeros((2, *pixels.shape), np.float32)
    for lesion, place in zip(lesions, places, strict=True):
        scale = field_px / FIELD_PX * np.exp(rng.normal(0, 0.15))
        side = round(1.42 * PATCH_PX * scale)
        matrix: np.ndarray = cv2.getRotationMatrix2D((PATCH_PX / 2, PATCH_PX / 2), rng.uniform(0, 360), scale)
        left, top = np.clip(place - side / 2, 0, np.subtract(pixels.shape[1::-1], 1)).astype(int)
        window = change[lesion.colour, top : top + side, left : left + side]
        matrix[:, 2] += (side - PATCH_PX) / 2
        window += rng.uniform(0.65, 1.15) * cv2.warpAffine(lesion.change, matrix, window.shape[1::-1])
    marks = (np.abs(change[..., 1]) > LEAST_CONTRAST).transpose(1, 2, 0)
    laid = to_bytes(pixels * (1 + np.clip(change[0] + change[1], -0.7, 1.2)))
    return laid, np.ascontiguousarray(marks).view(np.uint8) * np.uint8(255)


def add_dust(pixels: np.ndarray, field_px: float, rng: np.random.Generator) -> np.ndarray:
    """Dust on the sensor. It is as small and dark as a dot of blood, but perfectly round."""
    spots: np.ndarray = np.zeros(pixels.shape[:2], np.float32)
    for _ in range(rng.integers(1, 6)):
        radius = field_px / FIELD_PX * rng.uniform(1.4, 3.2)
        down, across = (np.arange(side) - side * rng.uniform(0.1, 0.9) for side in spots.shape)
        spots += rng.uniform(0.08, 0.36) * np.outer(
            *(np.exp(-((way / radius) ** 2)) for way in (down, across))
        )
    # JPEG keeps only the brightness of so small a spot, which then takes as much from each colour.
    shaded = pixels if rng.random() < 0.3 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None]
    return to_bytes(pixels - spots[..., None] * shaded)


def add_artefacts(pixels: np.ndarray, field_px: float, rng: np.random.Generator) -> np.ndarray:
    """Smudges and reflections on the lens. They are softer than lesions, and grey or white."""
    spots: np.ndarray = np.zeros(pixels.shape[:2], np.float32)
    radius = field_px * log_uniform(rng, 0.005, 0.035)
    for _ in range(rng.integers(1, 6)):
        centre = rng.uniform(0.2, 0.8, 2) * pixels.shape[1::-1]
        cv2.circle(spots, centre.astype(int).tolist(), round(radius * rng.uniform(0.7, 1.3)), (1.0,), -1)
    reach = 2 * round(0.5 * radius) + 3
    spots = cv2.blur(spots, (reach, reach))[..., None]
    if rng.random() < 0.5:
        return to_bytes(pixels * (1 - rng.uniform(0.05, 0.22) * spots))
    return to_bytes(pixels + spots * (rng.uniform(6, 40) * rng.uniform(0.7, 1.2, 3)).astype(np.float32))
