"""Cup-to-disc ratios and rim widths, from outlines."""

import numpy as np

from eyeground.core.geometry import Outline
from eyeground.core.images import Eye
from eyeground.measure.outlines import DIRECTIONS, reach


def measure_disc(disc: Outline, cup: Outline | None, eye: Eye | None) -> dict[str, float]:
    """Ratios, and lengths in pixels. Nasal and temporal need the eye and are left out without it."""
    size = {"disc_height_px": disc.height, "disc_width_px": disc.width, "disc_diameter_px": disc.diameter}
    if cup is None:
        return size
    rim = rim_profile(disc, cup)
    radii = reach(disc, disc.centre)
    diameters = radii + np.roll(radii, len(radii) // 2)
    sectors = {"inferior": (0, 1), "superior": (0, -1)}
    if eye:
        nasal = 1 if eye == "R" else -1
        sectors |= {"nasal": (nasal, 0), "temporal": (-nasal, 0)}
    return {
        "vcdr": cup.height / disc.height,
        "hcdr": cup.width / disc.width,
        "area_cdr": cup.area / disc.area,
        **size,
        "rim_to_disc": float((rim / np.maximum(diameters, 1e-9)).min()),
    } | {
        f"rim_{name}_px": float(rim[DIRECTIONS @ axis > np.sqrt(0.5)].mean())
        for name, axis in sectors.items()
    }


def rim_profile(disc: Outline, cup: Outline) -> np.ndarray:
    """Rim width in pixels along rays from the disc's centre, clockwise on the picture from its right."""
    return np.maximum(reach(disc, disc.centre) - reach(cup, disc.centre), 0)


def vertical_ratio(disc_mask: np.ndarray, cup_mask: np.ndarray) -> float:
    """The vCDR of two masks: the rows that the cup spans over those that the disc spans."""
    disc, cup = (np.flatnonzero(mask.any(axis=1)) for mask in (disc_mask, cup_mask))
    return float(np.ptp(cup) + 1) / float(np.ptp(disc) + 1) if len(cup) else 0.0
