"""The working grids that bring every camera to one scale."""

import math

import cv2
import numpy as np

from eyeground.core.geometry import Field, Frame, Point

MOST_REFINED = 1.2
RIM_DEPTH, DARKEST_LIT = 14, 0.22


def overview_frame(field: Field, size: int) -> Frame:
    """A square that just holds the field."""
    return Frame.square(_middle(field), max(field.outline.width, field.outline.height), size)


def vessel_frame(field: Field, diameter: float, turn_deg: float = 0, multiple: int = 32) -> Frame:
    """The field's bounding box, with sides that a network can halve.

    A whole circle is `diameter` pixels wide. A cut-off one gets as many pixels, and so a finer grid.
    """
    outline = field.outline.upright(turn_deg)
    step = (
        max(math.sqrt(field.outline.width * field.outline.height), field.diameter_px / MOST_REFINED)
        / diameter
    )
    width, height = (
        max(math.ceil(side / step / multiple - 0.05), 1) * multiple
        for side in (outline.width, outline.height)
    )
    return Frame(_middle(field), step, width, height, turn_deg)


def inside_field(field: Field, frame: Frame) -> np.ndarray:
    return field.outline.mask(frame)


def lit_field(field: Field, frame: Frame, pixels: np.ndarray, margin: int) -> np.ndarray:
    """The field less its blurred rim and any black sliver along it, which would both look like a vessel."""
    inside, red = inside_field(field, frame).view(np.uint8), pixels[..., 0]
    usual = cv2.mean(red[::8, ::8], inside[::8, ::8])[0]
    return _eroded(_eroded(inside, RIM_DEPTH) | (inside & (red > DARKEST_LIT * usual)), margin).view(bool)


def _eroded(mask: np.ndarray, depth: int) -> np.ndarray:
    return cv2.erode(mask, np.ones((2 * depth + 1,) * 2, np.uint8))


def _middle(field: Field) -> Point:
    points = field.outline.points
    return Point(*((points.min(axis=0) + points.max(axis=0)) / 2).tolist())
