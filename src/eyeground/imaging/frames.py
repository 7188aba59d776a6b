"""The working grids that bring every camera to one scale."""

import math

import cv2
import numpy as np

from eyeground.core.geometry import Field, Frame, Point


def overview_frame(field: Field, size: int) -> Frame:
    """A square that just holds the field."""
    return Frame.square(_middle(field), max(field.outline.width, field.outline.height), size)


def vessel_frame(field: Field, diameter: float, multiple: int = 32) -> Frame:
    """The field's bounding box at a field diameter of `diameter` pixels, with sides that a network can halve."""
    step = field.diameter_px / diameter
    width, height = (
        max(math.ceil(side / step / multiple - 0.05), 1) * multiple
        for side in (field.outline.width, field.outline.height)
    )
    return Frame(_middle(field), step, width, height)


def inside_field(field: Field, frame: Frame, margin: int = 0) -> np.ndarray:
    """The field on `frame`, less `margin` pixels of its blurred rim."""
    inside = field.outline.mask(frame)
    if margin:
        inside = cv2.erode(inside.view(np.uint8), np.ones((2 * margin + 1,) * 2, np.uint8)).view(bool)
    return inside


def _middle(field: Field) -> Point:
    points = field.outline.points
    return Point(*((points.min(axis=0) + points.max(axis=0)) / 2).tolist())
