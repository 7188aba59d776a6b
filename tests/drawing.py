"""Vessels of known shape, drawn as the share of each pixel that they cover."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from eyeground.core.geometry import Field, Frame, Outline
from eyeground.measure.profiles import VesselReading
from eyeground.measure.vessel_map import VesselMap
from eyeground.measure.vessels import measure_vessels

SIZE = 384
FRAME = Frame.whole(SIZE, SIZE)
FIELD = Field(Outline.circle(FRAME.centre, SIZE / 2 - 2), FRAME.centre, SIZE - 4, has_rim=True)


def turned(points, angle_deg):
    """Points around the origin, turned and moved to the middle of the picture."""
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    return points @ np.array([[cos, sin], [-sin, cos]]) + FRAME.centre


def wave(amplitude, wavelength, length=300):
    x = np.linspace(-length / 2, length / 2, 4 * length)
    return np.column_stack([x, amplitude * np.sin(2 * np.pi * x / wavelength)])


def ray(angle_deg, start=0, end=150):
    along = np.linspace(start, end, 4 * int(end - start))[:, None]
    return along * (np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg)))


def arc_over_chord(points):
    return np.linalg.norm(np.diff(points, axis=0), axis=1).sum() / np.linalg.norm(points[-1] - points[0])


def coverage(points, width):
    pixels = np.indices((SIZE, SIZE))[::-1].reshape(2, -1).T
    distance = KDTree(points).query(pixels, distance_upper_bound=width)[0].reshape(SIZE, SIZE)
    return np.clip((width / 2 - distance) / 1.5 + 0.5, 0, 1).astype(np.float32)


def traced(arteries=(), veins=(), blur=None, sureness=8):
    """The vessel map of (points, width) pairs. With `blur` there is a picture too, and the mask is too generous."""
    artery, vein = (
        np.max([np.zeros((SIZE, SIZE), np.float32), *(coverage(*vessel) for vessel in group)], axis=0)
        for group in (arteries, veins)
    )
    chance, green = np.maximum(artery, vein), None
    if blur:
        chance, green = cv2.dilate(chance, None), -cv2.GaussianBlur(chance, (0, 0), blur)
    return VesselMap.trace(VesselReading(chance, sureness * (2 * np.stack([artery, vein]) - 1), green), FRAME)


def measured(vessels, disc=None, temporal=None):
    return measure_vessels(vessels, FIELD, disc, temporal)[0]
