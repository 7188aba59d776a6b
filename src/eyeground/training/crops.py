"""Disc crops as users have them, for the recipes that look at the disc."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from eyeground.core.geometry import Field, Frame, Point
from eyeground.core.images import Picture
from eyeground.core.maths import sigmoid
from eyeground.inference.disc import disc_input
from eyeground.training import augment

#: In log-odds of the ratio. Beyond it, the stretched rim no longer looks like one.
MOST_CUP_SHIFT = 1.15


@dataclass(frozen=True)
class KnownDisc:
    picture: Picture
    field: Field
    centre: Point
    diameter: float

    def random_frame(self, rng: np.random.Generator, disc_diameters: float, size: int) -> Frame:
        """The analysis frame, as wrong as a first guess of the disc is, on either eye and a little turned."""
        centre = np.asarray(self.centre) + rng.normal(0, 0.045, 2) * self.diameter
        step = disc_diameters * self.diameter * np.exp(rng.normal(0, 0.1)) / size
        angle = rng.normal(0, 12) + 180 * (rng.random() < 0.3)
        return Frame(Point(*centre), step, size, size, angle, mirrored=rng.random() < 0.5)

    def network_input(self, settings: Mapping[str, Any]) -> np.ndarray:
        """The undisturbed crop, as analysis cuts it."""
        return disc_input(settings, self.picture, self.field, self.centre, self.diameter)[0]

    def tight_window(self, rng: np.random.Generator, frame: Frame) -> np.ndarray:
        """What is left of `frame` when the user's file is a tight crop of the disc."""
        half_side = rng.uniform(0.55, 0.8) * self.diameter / frame.step
        centre = frame.from_input(self.centre) + rng.normal(0, 0.04, 2) * half_side
        across, down = (np.abs(np.arange(frame.width) - middle) < half_side for middle in centre)
        return across & down[:, None]


def resize_cup(
    known: KnownDisc, frame: Frame, ratio: float, wanted: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Source coordinates that turn a cup-to-disc `ratio` into about the `wanted` one, and leave the disc's edge.

    Every radius, as a share of the disc's, has its log-odds moved alike, so that the cup's edge gets no kink
    that would give it away. A cup grows upright, as in glaucoma.
    """
    shift = _log_odds(within_reach(ratio, wanted)) - _log_odds(ratio)
    radius = 0.5 * known.diameter / frame.step
    centre = frame.from_input(known.centre) + rng.normal(0, 0.06, 2) * radius
    x, y = np.meshgrid(*(np.arange(frame.width, dtype=np.float32) - np.float32(axis) for axis in centre))
    share = np.hypot(x, y) / np.float32(radius)
    angle = np.arctan2(y, x) + np.float32(np.radians(-frame.angle_deg if frame.mirrored else frame.angle_deg))
    uneven = rng.uniform(0, 0.25) * np.cos(angle - rng.uniform(0, 2 * np.pi))
    odds = np.exp(-shift * (1 + uneven - rng.uniform(0, 0.35) * np.cos(angle) ** 2))
    pull = np.where(share < 1, odds / (1 + (odds - 1) * np.minimum(share, 1)) - 1, 0).astype(np.float32)
    source_x, source_y = (
        np.float32(middle) + axis + cv2.GaussianBlur(axis * pull, (0, 0), 0.06 * radius)
        for middle, axis in zip(centre, (x, y), strict=True)
    )
    return source_x, source_y


def within_reach(ratio: float, wanted: float) -> float:
    """The ratio nearest to the `wanted` one that a cup can be warped to."""
    shift = np.clip(_log_odds(wanted) - _log_odds(ratio), -MOST_CUP_SHIFT, MOST_CUP_SHIFT)
    return float(sigmoid(_log_odds(ratio) + shift))


def warp_disc(
    pixels: np.ndarray, source: tuple[np.ndarray, np.ndarray], disc_px: float, rng: np.random.Generator
) -> np.ndarray:
    """The pallor follows `source` fully and the vessels only in part, or their width would tell the ratio."""
    reach = 2 * round(0.08 * disc_px) + 1
    pallor = cv2.blur(cv2.morphologyEx(pixels, cv2.MORPH_CLOSE, np.ones((reach, reach), np.uint8)), (5, 5))
    vessels = cv2.divide(pixels, pallor, dtype=cv2.CV_32F, scale=1.0)
    vessels = np.where(pallor > 0, vessels, np.float32(1))
    follows = np.float32(rng.uniform(0.25, 1))
    still = np.meshgrid(*[np.arange(len(pixels), dtype=np.float32)] * 2)
    partly = [rest + follows * (moved - rest) for rest, moved in zip(still, source, strict=True)]
    return augment.to_bytes(_warped(pallor, *source) * _warped(vessels, *partly))


def _warped(values: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return cv2.remap(values, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def _log_odds(share: float) -> float:
    return float(np.log(np.clip(share, 0.05, 0.95) / np.clip(1 - share, 0.05, 0.95)))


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
