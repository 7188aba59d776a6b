"""Vessels, arteries and veins of one photograph."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from eyeground.core.geometry import Field, Frame
from eyeground.core.images import Picture
from eyeground.core.maths import parse_numbers
from eyeground.imaging.filters import green_and_gabor
from eyeground.imaging.frames import lit_field, vessel_frame
from eyeground.imaging.normalise import local_contrast
from eyeground.imaging.resample import view
from eyeground.measure.profiles import VesselReading
from eyeground.measure.vessel_map import VesselMap
from eyeground.models.model import Model


def predict_vessels(
    model: Model, picture: Picture, field: Field, mirrored: bool, turn_deg: float = 0
) -> tuple[VesselReading, Frame]:
    """What the network says, and the frame that it covers."""
    image, inside, frame = vessel_input(model.card.preprocessing, picture, field, mirrored, turn_deg)
    outputs = {name: batch[0] for name, batch in model.run(image[None]).items()}
    # The sigmoid, in a third of NumPy's time.
    chance = cv2.divide(inside.view(np.uint8), cv2.exp(-outputs["vessel"][0]) + 1, dtype=cv2.CV_32F)
    types = outputs.get("kind", np.zeros((2, *inside.shape), np.float32))
    green = image[0 if "gabor" in model.card.preprocessing else 1]
    return VesselReading(chance, types, green), frame


def vessel_input(
    settings: Mapping[str, Any], picture: Picture, field: Field, mirrored: bool, turn_deg: float = 0
) -> tuple[np.ndarray, np.ndarray, Frame]:
    """What a vessel model with this preprocessing takes, the field within it, and its frame."""
    frame = replace(vessel_frame(field, settings["field_diameter"], turn_deg), mirrored=mirrored)
    pixels = view(picture, frame)
    inside = lit_field(field, frame, pixels, settings["rim_margin"])
    if "gabor" in settings:
        return green_and_gabor(pixels, inside, gabor_scales(settings)), inside, frame
    return local_contrast(pixels, inside), inside, frame


def gabor_scales(settings: Mapping[str, Any]) -> list[float]:
    return [] if settings["gabor"] == "none" else parse_numbers(settings["gabor"], "gabor")


def find_vessels(
    model: Model, picture: Picture, field: Field, mirrored: bool, turn_deg: float = 0
) -> VesselMap | None:
    """Right eyes are `mirrored` into left ones, so that no bias of the network can tell a person's eyes apart."""
    return VesselMap.trace(
        *predict_vessels(model, picture, field, mirrored, turn_deg), model.card.thresholds["vessel"]
    )
