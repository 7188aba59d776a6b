"""Whether vessels run out from a place, as they do from a disc and not from a scar or a reflection."""

import cv2
import numpy as np

from eyeground.core.geometry import Field, Frame, Point
from eyeground.core.images import Picture
from eyeground.imaging.frames import inside_field
from eyeground.imaging.resample import view

SIZE, DISC_PX = 128, 44
RAYS = 160
#: In disc diameters from the centre. Further out the vessels bend away.
NEAR, FAR = 0.35, 1.1
TRUNKS = 3
LEAST_RINGS = 8


def convergence(picture: Picture, field: Field, centre: Point, diameter: float) -> float:
    """By what share the three clearest spokes are darker than the retina beside them. A clear disc gives 0.1."""
    frame = Frame.square(centre, SIZE / DISC_PX * diameter, SIZE)
    red, green, _ = cv2.split(view(picture, frame).astype(np.float32))
    inside = cv2.erode(inside_field(field, frame).view(np.uint8), np.ones((7, 7), np.uint8))
    light = cv2.GaussianBlur(np.log(green + 0.25 * red + 16), (0, 0), 0.9)
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False, dtype=np.float32)[:, None]
    radii = np.arange(NEAR * DISC_PX, FAR * DISC_PX, dtype=np.float32)
    x, y = ((SIZE - 1) / 2 + radii * wave(angles) for wave in (np.cos, np.sin))
    polar, seen = cv2.remap(light, x, y, cv2.INTER_LINEAR), cv2.remap(inside, x, y, cv2.INTER_NEAREST)
    # A valley across the rays needs light on both sides, which the edge of a scar lacks.
    beside = np.minimum(*(np.roll(polar, step, axis=0) for step in (-4, 4)))
    depth = np.maximum(beside - polar, 0) * seen
    # A crop of the disc ends early, and is judged by the rings that it has.
    rings = max(int((seen.mean(axis=0) > 0.4).sum()), LEAST_RINGS)
    spokes = _along_bending_rays(depth[:, :rings])
    peaks = spokes[(spokes >= np.max([np.roll(spokes, step) for step in range(-5, 6)], axis=0))]
    return float(np.sort(peaks)[-TRUNKS:].mean())


def _along_bending_rays(depth: np.ndarray) -> np.ndarray:
    """For each ray, the best mean along a path outwards that may step to the next ray at every ring."""
    total = np.zeros(len(depth), np.float32)
    for ring in np.sqrt(depth).T:
        total = ring + np.maximum(total, np.maximum(np.roll(total, 1), np.roll(total, -1)))
    return (total / depth.shape[1]) ** 2
