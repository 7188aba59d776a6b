"""The regions in which vessels are measured, and how much of each a picture shows."""

from dataclasses import dataclass

import numpy as np

from eyeground.core.geometry import Field, Frame, Point

#: From the disc's centre, in disc diameters.
ZONES_DD = {"b": (1.0, 1.5), "c": (1.0, 2.5)}
#: From the fovea: about the 5.5 mm of the anatomical macula.
MACULA_DD = (0.0, 1.5)
SAMPLES = 100


@dataclass(frozen=True)
class Zone:
    """A ring, or the half of it that lies `towards` a direction."""

    centre: Point
    radii_px: tuple[float, float]
    towards: tuple[float, float] | None = None

    @classmethod
    def around(cls, centre: Point, radii_dd: tuple[float, float], disc_diameter: float) -> Zone:
        return cls(centre, (radii_dd[0] * disc_diameter, radii_dd[1] * disc_diameter))

    @property
    def area(self) -> float:
        inner, outer = self.radii_px
        return np.pi * (outer**2 - inner**2) / (2 if self.towards else 1)

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        across, down = x - self.centre.x, y - self.centre.y
        squared = across * across + down * down
        within = (squared >= self.radii_px[0] ** 2) & (squared < self.radii_px[1] ** 2)
        return within & self.faces(x, y) if self.towards else within

    def faces(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Whether the points are on the zone's side of its centre."""
        across, down = self.towards or (0, 0)
        return (x - self.centre.x) * across + (y - self.centre.y) * down >= 0

    def share_in(self, field: Field) -> float:
        grid = Frame.square(self.centre, 2 * self.radii_px[1], SAMPLES)
        offsets = (np.arange(SAMPLES) - (SAMPLES - 1) / 2) * grid.step
        within = self.holds(self.centre.x + offsets, self.centre.y + offsets[:, None])
        return float(field.outline.mask(grid)[within].mean())
