"""The scale of an OCT scan, and where its slices lie on the retina."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

#: No scanner's pixel is outside these, so a file that says so has its field unset or in another unit.
AXIAL_UM_PER_PX = (0.5, 20)
LATERAL_UM_PER_PX = (1, 200)


@dataclass(frozen=True, eq=False)
class ScanGeometry:
    """What a file states. Each part is None where it does not, and none is ever assumed."""

    axial_um_per_px: float | None = None
    lateral_um_per_px: float | None = None
    #: By slice, its left and right edge as (x, y), seen as on a fundus picture: x to the right, y down. The
    #: origin is arbitrary. The unit is a lateral pixel, so a raster keeps its shape without a scale.
    lines_px: np.ndarray | None = None
    #: The kind of file that says so.
    source: str = ""

    @classmethod
    def stated(
        cls,
        source: str,
        axial_um: float | None,
        lateral_um: float | None = None,
        lines: ArrayLike | None = None,
        width: int = 0,
    ) -> ScanGeometry:
        """Leaves out what can't be true. `lines` may be in any unit; the first is `width` pixels long."""
        lines_px = None
        ends = np.array([] if lines is None else lines, float).reshape(-1, 2, 2)
        if len(ends) and np.isfinite(ends).all() and np.ptp(ends, axis=1).any(axis=1).all():
            lines_px = ends * (width / math.dist(*ends[0]))
        axial, lateral = _within(axial_um, AXIAL_UM_PER_PX), _within(lateral_um, LATERAL_UM_PER_PX)
        return cls(axial, lateral, lines_px, source if axial or lateral or lines_px is not None else "")

    @property
    def lines_um(self) -> np.ndarray | None:
        if self.lines_px is None or self.lateral_um_per_px is None:
            return None
        return self.lines_px * self.lateral_um_per_px

    def overruled(self, axial_um_per_px: float | None, lateral_um_per_px: float | None) -> ScanGeometry:
        """With the scales that a user gives."""
        return replace(
            self,
            axial_um_per_px=axial_um_per_px or self.axial_um_per_px,
            lateral_um_per_px=lateral_um_per_px or self.lateral_um_per_px,
            source="metadata" if axial_um_per_px or lateral_um_per_px else self.source,
        )


def raster(across: float, down: float, slices: int) -> list[tuple[float, ...]]:
    """Level lines from the top down, each in the middle of its equal share of the area."""
    return [(0, y, across, y) for y in (np.arange(slices) + 0.5) * down / slices]


def _within(value: float | None, limits: tuple[float, float]) -> float | None:
    return float(value) if value and limits[0] <= value <= limits[1] else None
