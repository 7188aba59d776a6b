"""Vessels, arteries and veins of one photograph."""

from dataclasses import replace

import numpy as np

from eyeground.core.geometry import Field, Frame
from eyeground.core.images import Picture
from eyeground.core.maths import sigmoid
from eyeground.imaging.frames import inside_field, vessel_frame
from eyeground.imaging.normalise import local_contrast
from eyeground.imaging.resample import view
from eyeground.measure.vessel_map import VesselMap
from eyeground.models.model import Model


def predict_vessels(
    model: Model, picture: Picture, field: Field, mirrored: bool
) -> tuple[np.ndarray, np.ndarray, Frame]:
    """The probability of a vessel, the log-odds of artery against vein, and the frame that they cover."""
    settings = model.card.preprocessing
    frame = replace(vessel_frame(field, settings["field_diameter"]), mirrored=mirrored)
    inside = inside_field(field, frame, settings["rim_margin"])
    outputs = model.run(local_contrast(view(picture, frame), inside)[None])
    artery, vein = outputs["kind"][0]
    return sigmoid(outputs["vessel"][0, 0]) * inside, (artery - vein) / 2, frame


def find_vessels(model: Model, picture: Picture, field: Field, mirrored: bool) -> VesselMap | None:
    """Right eyes are `mirrored` into left ones, so that no bias of the network can tell a person's eyes apart."""
    return VesselMap.trace(*predict_vessels(model, picture, field, mirrored), model.card.thresholds["vessel"])
