"""Disc crops as users have them, for the recipes that look at the disc."""

from dataclasses import dataclass

import cv2
import numpy as np

from eyeground.core.geometry import Field, Frame, Point
from eyeground.core.images import Picture
from eyeground.training import augment


@dataclass(frozen=True)
class KnownDisc:
    picture: Picture
    field: Field
    centre: Point
    diameter: float

    def random_frame(self, rng: np.random.Generator, disc_diameters: float, size: int) -> Frame:
        """The analysis frame, as wrong as a first guess of the disc is, on either eye and a little turned."""
        centre = np.asarray(self.centre) + rng.normal(0, 0.045, 2) * self.diameter
        step = disc_diameters * self.diameter * np.exp(rng.normal(0, 0.085)) / size
        angle = rng.normal(0, 12) + 180 * (rng.random() < 0.3)
        return Frame(Point(*centre), step, size, size, angle, mirrored=rng.random() < 0.5)

    def tight_window(self, rng: np.random.Generator, frame: Frame) -> np.ndarray:
        """What is left of `frame` when the user's file is a tight crop of the disc."""
        half_side = rng.uniform(0.55, 0.8) * self.diameter / frame.step
        centre = frame.from_input(self.centre) + rng.normal(0, 0.04, 2) * half_side
        across, down = (np.abs(np.arange(frame.width) - middle) < half_side for middle in centre)
        return across & down[:, None]


def add_atrophy(pixels: np.ndarray, disc: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A pale or pigmented crescent beside the disc, which is what most often gets taken for disc."""
    size = len(disc)
    shift = np.column_stack([np.eye(2), rng.normal(0, 0.07, 2) * size])
    grown = cv2.GaussianBlur(cv2.warpAffine(disc, shift, (size, size)), (0, 0), 0.03 * size)
    ragged = grown + 0.1 * augment.smooth_noise(rng, disc.shape, 10)
    crescent = np.clip((ragged - rng.uniform(0.25, 0.5)) * 6, 0, 1) * (
        1 - cv2.GaussianBlur(disc, (0, 0), 1.5)
    )
    mottled = crescent * (1 + 0.35 * augment.smooth_noise(rng, disc.shape, 20))
    tint = np.array([0.15, 0.35, 0.4] if rng.random() < 0.75 else [-0.25, -0.2, -0.1]) * rng.uniform(0.4, 1.3)
    return augment.to_bytes(pixels * (1 + mottled[..., None] * tint.astype(np.float32)))
