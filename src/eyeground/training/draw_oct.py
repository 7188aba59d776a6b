"""Drawn into strips of healthy retinas: what the labelled scans show on few scanners, or not at all."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from eyeground.core.diagnoses import HOLE
from eyeground.training.augment import log_uniform, to_bytes
from eyeground.training.augment_oct import grain


class Canvas:
    """A healthy strip, with the rows of its inner surface and its pigment epithelium in each column."""

    def __init__(self, strip: np.ndarray, rng: np.random.Generator) -> None:
        self.values: np.ndarray = strip.astype(np.float32)
        self.rng = rng
        height, width = strip.shape
        self.rows = np.arange(height, dtype=np.float32)[:, None]
        self.across = np.linspace(0, 1, width, dtype=np.float32)
        smooth = cv2.blur(self.values, (7, 3))
        peak = smooth.max(axis=0)
        self.surface = _evened((smooth > 0.35 * peak).argmax(axis=0), 1)
        deep = smooth * (
            self.rows > np.minimum(self.surface + 0.13 * height, np.median(self.surface) + 0.17 * height)
        )
        # The epithelium is the lowest of the outer bright bands.
        lowest = height - 1 - (deep[::-1] >= 0.88 * deep.max(axis=0)).argmax(axis=0)
        self.floor = np.maximum(_evened(lowest, 6) - 0.012 * height, self.surface + 4)

    def bump(self, centre: float, radius: float) -> np.ndarray:
        return np.exp(-(((self.across - centre) / radius) ** 2))

    def dome(self, centre: float, radius: float) -> np.ndarray:
        return np.maximum(1 - ((self.across - centre) / radius) ** 2, 0) ** self.rng.uniform(0.8, 1.8)

    def depth(self) -> np.ndarray:
        """0 at the surface and 1 at the epithelium."""
        return (self.rows - self.surface) / (self.floor - self.surface)

    def lift(self, base: np.ndarray, by: np.ndarray) -> np.ndarray:
        """Raise all that lies above the rows `base`, and give the gap that opens."""
        self.warp(self.rows + np.clip(base - self.rows, 0, by))
        self.surface = self.surface - by
        return np.clip(np.minimum(base - self.rows, self.rows - base + by + 1), 0, np.minimum(by, 1))

    def swell(self, factor: np.ndarray) -> None:
        self.warp(self.rows + np.maximum(self.floor - self.rows, 0) * (1 - 1 / factor))
        self.surface = self.floor - factor * (self.floor - self.surface)

    def warp(self, source_rows: np.ndarray) -> None:
        columns = np.tile(np.arange(len(self.across), dtype=np.float32), (len(self.rows), 1))
        self.values = cv2.remap(self.values, columns, source_rows.astype(np.float32), cv2.INTER_LINEAR)

    def fill(self, region: np.ndarray, level: float, roughness: float) -> None:
        texture = np.maximum(level + roughness * grain(self.rng, self.values.shape, 1.3, 1.1), 0)
        self.values += cv2.GaussianBlur(region.astype(np.float32), (3, 3), 0.7) * (texture - self.values)

    def drain(self, region: np.ndarray) -> None:
        """Clear fluid is about as dark as the vitreous."""
        self.fill(region, self.rng.uniform(0, 22), self.rng.uniform(2, 10))


def _evened(rows: np.ndarray, reach: float) -> np.ndarray:
    return gaussian_filter1d(median_filter(rows.astype(np.float32), int(6 * reach) + 1), reach)


def draw_arcades(strip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Away from the fovea a healthy retina has a thick layer of nerve fibres, and large vessels in it."""
    canvas, height = Canvas(strip, rng), len(strip)
    fibres = height * rng.uniform(0.01, 0.075) * canvas.bump(int(rng.integers(2)), log_uniform(rng, 0.2, 2))
    base = canvas.surface + 2
    canvas.fill(canvas.lift(base, fibres), rng.uniform(130, 200), rng.uniform(8, 22))
    for centre in rng.random(rng.integers(0, 5)):
        radius, column = log_uniform(rng, 0.004, 0.022), int(centre * len(canvas.across))
        place, size = canvas.bump(centre, radius) ** 2, height * (0.012 + radius * rng.uniform(0.5, 1.5))
        if radius > 0.01:
            canvas.lift(base + 4, size * rng.uniform(0, 0.9) * canvas.bump(centre, 2 * radius))
        below = (canvas.rows - canvas.surface[column]) / size - rng.uniform(1, 1.8)
        canvas.values += place * np.exp(-(below**2)) * (rng.uniform(120, 200) - canvas.values)
        shade = np.minimum(1.6 * place, 1) * rng.uniform(0.3, 0.8)
        canvas.values *= 1 - shade * np.clip(below - 1, 0, 1)
    return to_bytes(canvas.values)


def _serous_detachment(canvas: Canvas) -> None:
    rng, height = canvas.rng, len(canvas.rows)
    centre, radius = rng.normal(0.5, 0.09), rng.uniform(0.07, 0.38)
    lift = height * log_uniform(rng, 0.03, 0.26) * canvas.dome(centre, radius)
    roof = canvas.floor - 0.022 * height
    gap = canvas.lift(roof, lift)
    canvas.drain(gap)
    # Detached photoreceptors grow long and ragged.
    shag = height * rng.uniform(0, 0.035) * (1 + 0.5 * grain(rng, (1, len(lift)), 3))
    canvas.fill(gap * (canvas.rows < roof - lift + np.minimum(shag, 0.4 * lift)), rng.uniform(70, 140), 25)
    if rng.random() < 0.3:
        blister = canvas.dome(centre + radius * rng.uniform(-0.7, 0.7), rng.uniform(0.02, 0.08)) ** 0.6
        canvas.drain(canvas.lift(canvas.floor + 0.02 * height, height * rng.uniform(0.02, 0.12) * blister))


def _hole(canvas: Canvas) -> None:
    rng = canvas.rng
    width = len(canvas.across)
    middle = slice(width // 3, -width // 3)
    centre = float(canvas.across[middle][(canvas.floor - canvas.surface)[middle].argmin()])
    radius = rng.uniform(0.015, 0.08)
    canvas.swell(1 + rng.uniform(0.1, 0.9) * canvas.bump(centre, 0.06 + 1.5 * radius))
    depth, away = canvas.depth(), np.abs(canvas.across - centre) / radius
    waist = 1 + rng.uniform(0.5, 3) * np.minimum((depth - rng.uniform(0.3, 0.6)) ** 2, 0.4)
    bottom = 0.93 if rng.random() < 0.75 else rng.uniform(0.55, 0.75)
    cysts = grain(rng, depth.shape, 3, 9) > rng.uniform(-0.3, 1.5)
    cysts &= (np.abs(depth - 0.5) < 0.22 - 0.05 * away) & (away > 1.4)
    canvas.drain(((away < waist) & (depth < bottom) & (depth > -0.1)) | cysts)


def _artery_occlusion(canvas: Canvas) -> None:
    """The inner layers swell, turn bright and merge, and shade the outer ones. The pit is spared."""
    rng = canvas.rng
    thickness = canvas.floor - canvas.surface
    struck = np.clip((thickness / np.quantile(thickness, 0.6) - 0.7) / 0.2, 0, 1)
    if rng.random() < 0.5:
        struck *= np.clip((canvas.across - 0.5) * rng.choice([-15, 15]), 0, 1)
    canvas.swell(1 + rng.uniform(0.05, 0.45) * struck)
    depth = canvas.depth()
    outer = np.clip((depth - rng.uniform(0.5, 0.62)) * 12, 0, 1)
    inner = np.clip(depth * 25, 0, 1) * (1 - outer)
    canvas.fill(struck * inner * rng.uniform(0.55, 0.9), rng.uniform(150, 200), rng.uniform(8, 22))
    canvas.values *= 1 - rng.uniform(0.2, 0.55) * struck * outer


DISEASES: dict[str, Callable[[Canvas], None]] = {
    "central_serous": _serous_detachment,
    HOLE: _hole,
    "artery_occlusion": _artery_occlusion,
}
SHARES = (0.55, 0.25, 0.2)


def draw_disease(strip: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, str]:
    """The strip with a disease, and that disease's name."""
    canvas, name = Canvas(strip, rng), str(rng.choice(list(DISEASES), p=SHARES))
    DISEASES[name](canvas)
    return to_bytes(canvas.values), name
