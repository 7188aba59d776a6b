"""The grid on which the retina's boundaries are looked for: a B-scan's columns, each slid to lay the retina flat."""

from dataclasses import dataclass

import cv2
import numpy as np

from eyeground.imaging.retina import STRIP_BANDS, Retina

#: Bruch's membrane lies this far down a window, which leaves room above it for oedema.
FLOOR_SHARE = 0.74
#: A healthy retina fills this share of a window's height.
RETINA_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Window:
    """It spans the retina's columns. Row `r` of column `c` lies at `top[c] + r * step` in the scan."""

    retina: Retina
    top: np.ndarray
    step: float
    height: int

    @classmethod
    def on(cls, retina: Retina, floor: np.ndarray, thickness_px: float, height: int) -> Window:
        """With the rows `floor` level, at the scale that suits a retina of that thickness."""
        step = thickness_px / (RETINA_SHARE * height)
        return cls(retina, floor - FLOOR_SHARE * height * step, step, height)

    @classmethod
    def around(cls, retina: Retina, width: int, height: int, room: float = 1.0) -> Window:
        """On the bright band, before any boundary is known."""
        floor, thickness_px = rough_floor(retina, width)
        return cls.on(retina, floor, room * thickness_px, height)

    @property
    def columns(self) -> np.ndarray:
        return columns_of(self.retina, len(self.top))

    def pixels(self) -> np.ndarray:
        scan, width = self.retina.scan, len(self.top)
        rows = min(round(len(scan) / self.step), len(scan))
        reduced = levelled(self.retina, width, max(rows, 1))
        y = self.top.astype(np.float32) + np.arange(self.height, dtype=np.float32)[:, None] * np.float32(
            self.step
        )
        x = np.tile(np.arange(width, dtype=np.float32), (self.height, 1))
        return cv2.remap(reduced, x, (y + 0.5) * (len(reduced) / len(scan)) - 0.5, cv2.INTER_LINEAR)

    def in_scan(self, rows: np.ndarray) -> np.ndarray:
        return self.top + rows * self.step


def columns_of(retina: Retina, count: int) -> np.ndarray:
    """The middles of so many equal parts of the retina's width, in the scan's pixels."""
    left, right = round(retina.left), round(retina.right)
    return left + (np.arange(count) + 0.5) * (right - left) / count - 0.5


def rough_floor(retina: Retina, width: int) -> tuple[np.ndarray, float]:
    """Where the bright band suggests Bruch's membrane, and how thick a retina."""
    band = retina.strip_height / STRIP_BANDS
    return np.polyval(retina.middle, (2 * np.arange(width) + 1) / width - 1) + 0.55 * band, 0.87 * band


def levelled(retina: Retina, width: int, height: int) -> np.ndarray:
    """The retina's columns at that size, from the vitreous (0) to the brightest layers (about 200)."""
    part = retina.scan[:, round(retina.left) : round(retina.right)]
    levels = np.clip((np.arange(256) - retina.black) * 200 / (retina.white - retina.black), 0, 255)
    # Area resampling only averages where both axes shrink.
    part = cv2.resize(part, (width, len(part)), interpolation=cv2.INTER_AREA)
    return cv2.LUT(cv2.resize(part, (width, height), interpolation=cv2.INTER_AREA), levels.astype(np.uint8))
