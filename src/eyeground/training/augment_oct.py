"""What OCT scanners differ in, and drawn diseases that the labelled scans lack."""

from dataclasses import replace

import cv2
import numpy as np

from eyeground.imaging.retina import Retina
from eyeground.training.augment import compress, log_uniform, smooth_noise, to_bytes


def vary_framing(retina: Retina, rng: np.random.Generator) -> Retina:
    """Another aspect, tilt, curvature and scan length."""
    width = rng.uniform(0.75, 1.0) if rng.random() < 0.6 else rng.uniform(1.0, 1.3)
    start = (1 - width) * rng.uniform(0.2, 0.8)
    part = retina.between(start, start + width)
    height = part.strip_height * np.exp(rng.normal(0, 0.17))
    bend = rng.normal(0, (0.06, 0.05, 0.04)) * height
    return replace(part, strip_height=height, middle=np.polyadd(part.middle, bend))


def beside_the_fovea(retina: Retina, rng: np.random.Generator, width: int, height: int) -> np.ndarray:
    """A strip without a pit, as most slices of a healthy volume are."""
    share = rng.uniform(0.28, 0.38)
    side = retina.between(0, share) if rng.random() < 0.5 else retina.between(1 - share, 1)
    half = side.strip(width // 2, height)
    return np.hstack([half, half[:, ::-1]] if rng.random() < 0.5 else [half[:, ::-1], half])


def vary_scanner(strip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another grey scale, fall-off with depth, focus, speckle, shadowing and crop."""
    height, width = strip.shape
    values: np.ndarray = (strip.astype(np.float32) / 200) ** log_uniform(rng, 0.55, 1.6)
    depth = np.linspace(-1, 1, height, dtype=np.float32)[:, None]
    values *= np.exp(
        rng.normal(0, 0.1)
        + rng.normal(0.05, 0.3) * depth
        + rng.uniform(0, 0.15) * smooth_noise(rng, strip.shape, 3)
    )
    if rng.random() < 0.4:
        # A longer wavelength shows the choroid as bright, coarse texture.
        choroid = np.clip((depth - rng.uniform(0.45, 0.6)) * 10, 0, 1) * np.minimum(values * 4, 1)
        values += rng.uniform(0.1, 0.4) * choroid * (1 + 0.6 * smooth_noise(rng, strip.shape, 32))
    if rng.random() < 0.3:
        for column in rng.integers(0, width, rng.integers(1, 8)):
            values[round(height * rng.uniform(0.3, 0.4)) :, column : column + rng.integers(1, 4)] *= (
                rng.uniform(0.5, 0.85)
            )
    if rng.random() < 0.45:
        values = cv2.GaussianBlur(values, (0, 0), rng.uniform(0.3, 1.5), sigmaY=rng.uniform(0.3, 1.2))
    if rng.random() < 0.6:
        grain = (round(width / rng.uniform(1, 2)), round(height / rng.uniform(1, 1.6)))
        speckle = cv2.resize(rng.standard_normal(grain[::-1], np.float32), (width, height))
        values += speckle * (rng.uniform(0, 0.09) + rng.uniform(0, 0.2) * values)
    if rng.random() < 0.25:
        values[round(height * rng.uniform(0.78, 0.95)) :] = 0
    if rng.random() < 0.15:
        values[: round(height * rng.uniform(0.05, 0.22))] = 0
    varied = to_bytes(200 * (values + rng.normal(0, 0.025)))
    return compress(varied, int(rng.integers(35, 90))) if rng.random() < 0.2 else varied


def draw_other_disease(strip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A macular hole, a lamellar hole or a serous detachment, drawn into a strip of a dry retina."""
    height, width = strip.shape
    smooth = cv2.GaussianBlur(strip, (0, 0), 4, sigmaY=1.2)
    centre = width * (0.5 + rng.normal(0, 0.06))
    lower = round(0.5 * height)
    brightest = lower + smooth[lower:].argmax(axis=0)
    columns, rows = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    floor = np.polyval(np.polyfit(columns, brightest, 4), columns) - 2
    above_floor = np.maximum(floor - rows, 0)
    from_centre = np.abs(columns - centre) / width
    kind = rng.choice(["hole", "lamellar", "serous"], p=[0.5, 0.15, 0.35])
    if kind == "serous":
        lift = (
            height
            * rng.uniform(0.05, 0.25)
            * np.clip(1 - (from_centre / rng.uniform(0.08, 0.3)) ** 2, 0, 1) ** 1.3
        )
        source, fluid = (
            np.minimum(above_floor, np.maximum(above_floor - lift, 0)),
            (above_floor < lift) & (above_floor > 0),
        )
    else:
        radius = rng.uniform(0.02, 0.08)
        source = above_floor / (1 + rng.uniform(0.1, 0.7) * np.exp(-((from_centre / (2.5 * radius)) ** 2)))
        waist = 1 + rng.uniform(0.2, 1) * (above_floor / (0.2 * height) - 1) ** 2
        base = 0 if kind == "hole" else height * rng.uniform(0.04, 0.08)
        fluid = (from_centre < radius * np.minimum(waist, 2)) & (above_floor > base)
    source_rows = (rows + above_floor - source).astype(np.float32)
    lifted = cv2.remap(strip, np.tile(columns, (height, 1)), source_rows, cv2.INTER_LINEAR)
    opening = cv2.GaussianBlur(fluid.astype(np.float32), (0, 0), 1.0)
    vitreous = np.resize(strip[height // 16 : height // 6], strip.shape)
    return to_bytes(lifted * (1 - opening) + opening * vitreous)
