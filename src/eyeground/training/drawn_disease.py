"""Disease drawn into a traced B-scan, so that its boundaries stay known.

Heights are measured up from Bruch's membrane, in units of the scan's usual retinal thickness. Brightness runs
from 0 in the vitreous to about 1 in the pigment epithelium.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from eyeground.training.augment import log_uniform

#: The picture at these heights of the original, one for each pixel.
Source = Callable[[np.ndarray], np.ndarray]
KINDS = {
    "none": 0.17,
    "oedema": 0.16,
    "drusen": 0.08,
    "wet": 0.4,
    "serous": 0.05,
    "hole": 0.08,
    "atrophy": 0.06,
}


@dataclass(frozen=True, eq=False)
class Lesion:
    """What is added to each column."""

    under_epithelium: np.ndarray
    under_retina: np.ndarray
    #: Negative where the outer retina has wasted away.
    swelling: np.ndarray
    fibres: np.ndarray
    #: From 0 to 1: how much of the pigment epithelium is lost.
    atrophy: np.ndarray


class Disease:
    """One random disease, for a retina of that `thickness` in each column whose fovea is at column `centre`."""

    def __init__(self, rng: np.random.Generator, thickness: np.ndarray, centre: float, is_dry: bool) -> None:
        self.rng, self.width = rng, len(thickness)
        self.across = ((np.arange(self.width) - centre) / self.width).astype(np.float32)
        self.kind = rng.choice(list(KINDS), p=list(KINDS.values())) if is_dry else "none"
        self.is_dry = is_dry
        self.epithelium = rng.uniform(0.075, 0.12)
        self.thickness = np.maximum(thickness, 0.15).astype(np.float32)
        self.lesion = lesion = self._lesion()
        self.photoreceptors = np.minimum(self.epithelium + rng.uniform(0.02, 0.2), 0.6 * self.thickness)
        self.outer_retina = rng.uniform(0.35, 0.9) * (self.thickness - self.photoreceptors)
        lift = lesion.under_epithelium + lesion.under_retina
        # The retina drapes over a bump, and is squeezed on top of it.
        draped = rng.uniform(0.4, 1.1) * self._smooth(lift, rng.uniform(0.01, 0.04)) - lift
        self.stretched = np.maximum(self.outer_retina + draped + lesion.swelling, 0.3 * self.outer_retina)
        #: The height of the inner limiting membrane.
        self.surface = self.thickness + lift + self.stretched - self.outer_retina + lesion.fibres

    def draw(self, source: Source, heights: np.ndarray) -> np.ndarray:
        """The picture whose pixels lie at `heights`. A hole lowers `surface`."""
        self.heights, self.row = heights, float(heights[0, 0] - heights[1, 0])
        lesion, rng = self.lesion, self.rng
        floor = lesion.under_epithelium + self.epithelium
        base = lesion.under_epithelium + lesion.under_retina + self.photoreceptors
        original = (
            heights - _clip(heights, lesion.under_epithelium) - _clip(heights - floor, lesion.under_retina)
        )
        original -= _clip(heights - base, self.stretched) * (1 - self.outer_retina / self.stretched)
        if lesion.fibres.any():
            layer = lesion.fibres + 0.05
            original -= _clip(heights - self.surface + layer, layer) * (lesion.fibres / layer)
        self.picture = source(original)
        if self.kind not in ("none", "drusen") and rng.random() < 0.7:
            self._blur_layers(floor)
        if lesion.swelling.max() > 0.1 and rng.random() < 0.85:
            self._cysts(base)
        if lesion.under_retina.any():
            self._fill(floor, lesion.under_retina, is_solid=self.kind == "wet" and rng.random() < 0.55)
        if lesion.under_epithelium.any():
            self._detach_epithelium(source)
        if lesion.atrophy.any():
            self._waste()
        if self.kind in ("oedema", "wet") and rng.random() < 0.5:
            self._exudates(floor)
        if self.is_dry and rng.random() < 0.08:
            self._whiten_inner_retina()
        roof = self.surface
        if self.kind == "hole":
            self._hole(floor)
        self._shadows()
        if rng.random() < 0.2:
            self._membrane()
        if rng.random() < (0.7 if self.kind == "hole" else 0.3):
            self._vitreous(roof)
        return self.picture

    def _lesion(self) -> Lesion:
        rng, kind = self.rng, self.kind
        sub_epithelial, subretinal, swelling, fibres, atrophy = np.zeros((5, self.width), np.float32)
        if kind == "oedema" or (kind == "wet" and rng.random() < 0.45):
            for _ in range(rng.integers(1, 3)):
                swelling += log_uniform(rng, 0.15, 1.3) * self._bell(0.1, log_uniform(rng, 0.06, 0.4))
            swelling *= 1 + rng.uniform(0, 0.1) * self._wave(16)
            swelling += rng.uniform(0, 1.3) * np.maximum(1 - self.thickness, 0) * (np.abs(self.across) < 0.2)
        if kind == "hole":
            swelling += rng.uniform(0.1, 0.9) * self._bell(0, rng.uniform(0.07, 0.2))
            swelling += np.maximum(1 - self.thickness, 0) * self._bell(0, 0.2)
        if kind == "drusen" or (kind in ("wet", "atrophy") and rng.random() < 0.4):
            for _ in range(rng.integers(1, 12)):
                radius = log_uniform(rng, 0.012, 0.09)
                druse = min(radius * rng.uniform(2.5, 9), 0.6) * self._dome(0.2, radius)
                sub_epithelial = np.maximum(sub_epithelial, druse)
        if (kind == "wet" and rng.random() < 0.9) or (kind == "serous" and rng.random() < 0.3):
            for _ in range(rng.integers(1, 4)):
                mound = log_uniform(rng, 0.08, 1.3) * self._dome(0.12, log_uniform(rng, 0.07, 0.45))
                mound *= np.exp(rng.uniform(0, 0.3) * self._wave(int(rng.integers(8, 30))))
                sub_epithelial = np.maximum(sub_epithelial, mound)
        if kind in ("wet", "drusen") and rng.random() < 0.45:
            sub_epithelial = np.maximum(float(rng.choice([0, 0.5, 1])) * sub_epithelial, self._plateau())
        if kind == "serous" or rng.random() < {"wet": 0.7, "oedema": 0.25, "hole": 0.3}.get(kind, 0):
            depth = log_uniform(rng, 0.12, 1.4 if kind == "serous" else 0.7)
            pool = depth * self._dome(0.08, log_uniform(rng, 0.06, 0.4))
            tent = rng.random() * self._smooth(sub_epithelial, 0.05)
            subretinal = np.maximum(pool + tent * (tent > 0.02) - rng.random() * sub_epithelial, 0)
        if kind == "atrophy" or (kind in ("wet", "drusen") and rng.random() < 0.2):
            atrophy = np.minimum(4 * self._dome(0.15, rng.uniform(0.04, 0.35)), 1)
            swelling -= rng.uniform(0.1, 0.5) * self._smooth(atrophy, 0.02)
        if self.is_dry and rng.random() < 0.3:
            fibres += rng.uniform(0, 0.35) * self._bell(0.5, rng.uniform(0.1, 0.5))
            fibres += log_uniform(rng, 0.01, 0.08) * np.abs(self._wave(60)) * self._bell(0.2, 0.3)
        return Lesion(sub_epithelial, subretinal, swelling, fibres, atrophy)

    def _plateau(self) -> np.ndarray:
        """A wide detachment with a knobbly top, whose edge may lie outside the scan."""
        rng = self.rng
        outline = np.minimum(rng.uniform(1, 2.5) * self._dome(0.15, rng.uniform(0.15, 0.5)), 1)
        height = log_uniform(rng, 0.07, 0.9) * np.exp(
            rng.uniform(0.1, 0.4) * self._wave(int(rng.integers(6, 14)))
        )
        return outline * (height + rng.uniform(0, 0.12) * np.abs(self._wave(int(rng.integers(15, 50)))))

    def _blur_layers(self, floor: np.ndarray) -> None:
        """A sick retina loses its outer lines, and grows patchy."""
        rng, lesion = self.rng, self.lesion
        harm = lesion.under_epithelium + lesion.under_retina + np.abs(lesion.swelling)
        share = rng.uniform(0.4, 1) * np.minimum(self._smooth(harm, 0.03) * rng.uniform(2, 8), 1)
        top = floor + rng.uniform(0.4, 1) * (self.surface - floor - 0.08)
        tissue = rng.uniform(0.15, 0.5) * (1 + 0.25 * self._noise(10, 5) + 0.15 * self._noise(1.5, 1))
        self._paint(self._between(floor, top, 3) * share, tissue)

    def _cysts(self, base: np.ndarray) -> None:
        rng = self.rng
        size = log_uniform(rng, 3, 16)
        cells = self._noise(size, size * rng.uniform(1, 4))
        cells = np.abs(cells) if rng.random() < 0.6 else cells
        roof = self.surface - log_uniform(rng, 0.04, 0.35)
        inside = np.minimum(self.heights - base, roof - self.heights) * rng.uniform(4, 20)
        reach = np.minimum(self.lesion.swelling / self.lesion.swelling.max() * rng.uniform(1, 2) - 1, 0)
        cavity = cells + np.minimum(inside - 1, 0) + 2.5 * reach - rng.uniform(-0.1, 0.7)
        if rng.random() < 0.35:
            peak = self.across[self.lesion.swelling.argmax()]
            off = ((self.across - peak) / log_uniform(rng, 0.02, 0.1)) ** 2
            level = (2 * self.heights - base - roof) / np.maximum(roof - base, 0.01)
            cavity = np.maximum(cavity, 2 * (1 - off - level * level))
        self._paint(np.clip(5 * cavity, 0, 1) * (inside > 0), self._fluid())

    def _fill(self, bottom: np.ndarray, depth: np.ndarray, is_solid: bool) -> None:
        """Fluid, or scar, blood and new vessels, which may hang from the roof over a cleft."""
        rng, filling = self.rng, self._fluid()
        if is_solid:
            grain = rng.uniform(0.05, 0.3) * self._noise(log_uniform(rng, 5, 30), log_uniform(rng, 1.5, 6))
            solid = rng.uniform(0.25, 0.95) * (1 + grain + 0.12 * self._noise(1.5, 1))
            solid *= np.exp(log_uniform(rng, 0.1, 4) * np.minimum(self.heights - bottom - depth, 0))
            share = np.clip(2 * self._noise(40, 20) + rng.uniform(0, 5), 0, 1)
            filling += share * (solid - filling)
        self._paint(self._between(bottom, bottom + depth) * np.minimum(depth / self.row, 1), filling)

    def _detach_epithelium(self, source: Source) -> None:
        rng, lift = self.rng, self.lesion.under_epithelium
        self._fill(0 * lift, lift, is_solid=rng.random() < 0.85)
        if rng.random() < 0.5:
            # New vessels look much like the choroid, so the real one serves as their picture.
            depth = np.maximum(lift - self.heights, 0) * rng.uniform(0.3, 1) + rng.uniform(0, 0.05)
            self._paint(
                self._between(0 * lift, lift) * np.minimum(lift / 0.05, 1) * rng.uniform(0.5, 1),
                source(-depth),
            )
        if rng.random() < 0.2:
            cleft = rng.uniform(0.1, 0.4) * lift * self._dome(0.12, rng.uniform(0.1, 0.3))
            self._paint(self._between(0 * lift + self.row, cleft), self._fluid())
        lifted = np.minimum(lift / 0.06, 1)
        line = log_uniform(rng, 0.15, 0.8) * lifted * np.exp(0.2 * self._wave(20))
        self.picture = np.maximum(self.picture, self._line(0.7 * self.row, 0.8) * line * (rng.random() < 0.7))
        if rng.random() < 0.5:
            faded = rng.uniform(0.2, 0.7) * lifted * np.clip(0.6 + 0.5 * self._wave(25), 0, 1)
            self.picture *= 1 - self._between(lift, lift + self.epithelium + 0.1) * faded
        if rng.random() < 0.4:
            clumps = lift + self.epithelium * (1 + np.abs(self._wave(60)))
            self._paint(
                self._between(lift, clumps) * lifted, rng.uniform(0.6, 1.1) * (1 + 0.2 * self._noise(3, 2))
            )
        self._light(self.row * 2, np.exp(-log_uniform(rng, 0.1, 3) * lift + 0.15 * lifted * self._wave(50)))

    def _waste(self) -> None:
        rng, lost, lift = self.rng, self.lesion.atrophy, self.lesion.under_epithelium
        lost = lost * np.clip(1 + rng.uniform(0, 0.5) * self._wave(40), 0, 1)
        remains = rng.uniform(0.15, 0.5) * (1 + 0.25 * self._noise(3, 2))
        self._paint(self._between(lift + rng.uniform(0.015, 0.04), lift + 0.26) * lost, remains)
        glow = np.exp(np.minimum(self.heights, 0) * rng.uniform(0.5, 2)) * (0.4 + self.picture)
        self.picture += (
            (self.heights < 0) * glow * (lost * rng.uniform(0.2, 0.8) * (1 + 0.25 * self._wave(70)))
        )

    def _exudates(self, floor: np.ndarray) -> None:
        rng = self.rng
        size = log_uniform(rng, 2, 7)
        spots = np.clip(3 * (self._noise(size, size) + self._bell(0.15, 0.2) - rng.uniform(2, 3)), 0, 1)
        spots *= self._between(floor + 0.05, self.surface - 0.15)
        self.picture *= np.exp(np.cumsum(spots, axis=0) * -log_uniform(rng, 0.02, 0.25))
        self._paint(spots, rng.uniform(0.7, 1.2))

    def _whiten_inner_retina(self) -> None:
        """As after an artery's occlusion."""
        share = self.rng.uniform(0.3, 0.8) * np.minimum(2 * self._bell(0.3, 0.5), 1)
        middle = self.surface - 0.5 * self.thickness
        self._paint(self._between(middle, self.surface, 2) * share, 1 + 0.12 * self._noise(1.5, 1))
        self._light(middle, 1 - 0.8 * share)

    def _hole(self, floor: np.ndarray) -> None:
        """Full or lamellar, with overhanging edges; or closed by a thin roof."""
        rng, top = self.rng, float(self.surface[np.abs(self.across).argmin()])
        level = np.clip(self.heights / top, 0, 1.3)
        waist = log_uniform(rng, 0.006, 0.12) + rng.uniform(0.02, 0.25) * (level - rng.uniform(0.4, 0.8)) ** 2
        bottom = floor if rng.random() < 0.7 else floor + rng.uniform(0.15, 0.4)
        roof = self.surface + (1 if rng.random() < 0.8 else -rng.uniform(0.05, 0.15))
        gap = np.clip((waist - np.abs(self.across)) * self.width, 0, 1) * self._between(bottom, roof)
        self._paint(gap, self._fluid(0.02))
        self._light(floor, 1 + rng.uniform(0, 0.6) * np.clip(gap.sum(axis=0) * self.row / top, 0, 1))
        tissue = (gap < 0.5) & (self.heights < self.surface)
        first = np.take_along_axis(self.heights, tissue.argmax(axis=0)[None], axis=0)[0] + self.row / 2
        self.surface = np.where(first < self.surface - self.row, first, self.surface)

    def _shadows(self) -> None:
        rng = self.rng
        if self.lesion.swelling.max() > 0.1:
            light = np.exp(
                -rng.uniform(0, 1.1) * np.maximum(self.lesion.swelling, 0) * (1 + 0.3 * self._wave(50))
            )
            self._light(self.surface * rng.uniform(0.3, 0.7), light, 25)
        if rng.random() < 0.4:
            light = np.ones(self.width, np.float32)
            for _ in range(rng.integers(1, 6)):
                light *= 1 - rng.uniform(0.3, 0.9) * self._bell(0.35, log_uniform(rng, 0.003, 0.03))
            self._light(self.surface - rng.uniform(0.1, 0.3), light, 6)
        if rng.random() < 0.15:
            self.picture *= 1 - rng.uniform(0.3, 0.85) * self._bell(0.4, log_uniform(rng, 0.02, 0.25))

    def _membrane(self) -> None:
        """A bright sheet that rests on the ridges of the surface."""
        span = np.ones((1, self.rng.integers(3, self.width // 5)), np.uint8)
        sheet = cv2.morphologyEx(self.surface[None].astype(np.float32), cv2.MORPH_CLOSE, span)[0]
        sheet = np.maximum(self._smooth(sheet, 0.01), self.surface)
        extent = np.minimum(4 * self._dome(0.2, self.rng.uniform(0.15, 0.7)), 1)
        self._paint(self._line(sheet - 0.7 * self.row, 1.1) * extent, self.rng.uniform(0.5, 1.2))

    def _vitreous(self, roof: np.ndarray) -> None:
        """A detached hyaloid, perhaps still held at the fovea; haze, floaters or an operculum."""
        rng = self.rng
        free = np.maximum(np.abs(self.across - rng.normal(0, 0.04)) - rng.uniform(-0.1, 0.12), 0)
        gap = log_uniform(rng, 0.1, 1.5) * np.sin(np.minimum(free * rng.uniform(2, 9), 2.8))
        sheet = np.maximum(self._smooth(roof, 0.06) + gap, roof)
        bright = log_uniform(rng, 0.1, 0.9) * np.exp(0.3 * self._wave(14))
        added = self._line(sheet + self.row, log_uniform(rng, 0.7, 3.5)) * bright
        if rng.random() < 0.4:
            added += rng.uniform(0.03, 0.2) * (self.heights > sheet) * (1 + 0.4 * self._noise(20, 12))
        if rng.random() < 0.4:
            blob = self._line(roof.max() + rng.uniform(0.15, 0.8), rng.uniform(2, 6))
            added += rng.uniform(0.2, 0.8) * blob * self._dome(0.1, log_uniform(rng, 0.01, 0.08))
        self.picture += added * (self.heights > self.surface) * (1 + 0.25 * self._noise(1.5, 1))

    def _paint(self, share: np.ndarray, brightness: np.ndarray | float) -> None:
        self.picture += share * (brightness - self.picture)

    def _light(self, under: np.ndarray | float, light: np.ndarray, soft_rows: float = 2) -> None:
        self.picture *= 1 + (light - 1) * np.clip((under - self.heights) / (soft_rows * self.row), 0, 1)

    def _between(self, bottom: np.ndarray, top: np.ndarray, soft_rows: float = 1.5) -> np.ndarray:
        inside = np.minimum(self.heights - bottom, top - self.heights)
        return np.clip(inside / (soft_rows * self.row) + 0.5, 0, 1)

    def _line(self, height: np.ndarray | float, rows: float) -> np.ndarray:
        return np.maximum(1 - np.abs(self.heights - height) / (2 * rows * self.row), 0)

    def _fluid(self, most: float = 0.18) -> np.ndarray:
        return most * self.rng.random() ** 2 + self.rng.uniform(0.01, 0.04) * self._noise(1.3, 1)

    def _bell(self, scatter: float, radius: float) -> np.ndarray:
        return np.exp(-np.minimum(((self.across - self.rng.normal(0, scatter)) / radius) ** 2, 30))

    def _dome(self, scatter: float, radius: float) -> np.ndarray:
        off = (self.across - self.rng.normal(0, scatter)) / radius
        return np.maximum(1 - off**2, 0) ** self.rng.uniform(0.6, 2)

    def _smooth(self, values: np.ndarray, share: float) -> np.ndarray:
        return cv2.GaussianBlur(values[None].astype(np.float32), (0, 1), share * self.width)[0]

    def _wave(self, knots: int) -> np.ndarray:
        values = self.rng.standard_normal((1, knots), np.float32)
        return cv2.resize(values, (self.width, 1), interpolation=cv2.INTER_CUBIC)[0]

    def _noise(self, across: float, down: float) -> np.ndarray:
        """With grains of so many pixels."""
        height, width = self.heights.shape
        rows, columns = round(height / down) + 1, round(width / across) + 1
        start = self.rng.integers(len(_random_numbers()) - rows * columns)
        grains = _random_numbers()[start : start + rows * columns].reshape(rows, columns)
        return cv2.resize(
            grains, (width, height), interpolation=cv2.INTER_CUBIC if across > 2 else cv2.INTER_LINEAR
        )


def _clip(values: np.ndarray, most: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(values, 0), most)


@cache
def _random_numbers() -> np.ndarray:
    """Drawing fresh ones would take longer than all the rest."""
    return np.random.default_rng(0).standard_normal(2**20, np.float32)
