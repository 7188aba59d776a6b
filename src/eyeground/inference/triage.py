"""What kind of picture this is, and how good."""

from dataclasses import dataclass

import cv2
import numpy as np

from eyeground.core.geometry import Field, Frame, Point
from eyeground.core.images import Picture
from eyeground.core.maths import sigmoid, softmax
from eyeground.imaging.frames import overview_frame
from eyeground.imaging.normalise import plain_levels
from eyeground.imaging.preview import field_view
from eyeground.imaging.retina import Retina
from eyeground.models.model import Model

CLASSES = ("fundus", "oct", "other")
FAULTS = ("blurred", "too dark", "overexposed", "hazy")
CLOSE_UP_DISC_DIAMETERS = 2.5


@dataclass(frozen=True)
class TriageScores:
    fundus: float
    #: The chance of a B-scan, given that it is no photograph.
    oct: float
    quality: float
    #: The likeliest faults in plain words, which mean something only where the quality is low.
    faults: str
    #: The chance of a wide-field photograph, given that it is one of the fundus.
    wide: float


def judge_field(model: Model, picture: Picture, field: Field) -> TriageScores:
    return _judge_frame(model, picture, field, overview_frame(field, model.card.preprocessing["size"]))


def judge_close_up(
    model: Model, picture: Picture, field: Field, centre: Point, diameter: float
) -> TriageScores:
    frame = Frame.square(centre, CLOSE_UP_DISC_DIAMETERS * diameter, model.card.preprocessing["size"])
    return _judge_frame(model, picture, field, frame)


def judge_scan(model: Model, retina: Retina) -> TriageScores:
    size = model.card.preprocessing["size"]
    return judge(model, plain_levels(cv2.cvtColor(retina.strip(size, size), cv2.COLOR_GRAY2RGB)))


def _judge_frame(model: Model, picture: Picture, field: Field, frame: Frame) -> TriageScores:
    return judge(model, plain_levels(field_view(picture, field, frame)))


def judge(model: Model, image: np.ndarray) -> TriageScores:
    """Of a prepared image."""
    outputs = model.run(image[None])
    fundus, scan, other = softmax(outputs["kind"][0].astype(float)).tolist()
    chances = sigmoid(outputs["faults"][0])
    faults = [FAULTS[index] for index in np.argsort(-chances)[:2] if chances[index] > 0.6 * chances.max()]
    quality, wide = (
        float(sigmoid(outputs[name][0])) if name in outputs else 0.0 for name in ("quality", "wide")
    )
    return TriageScores(fundus, scan / (scan + other), quality, " and ".join(faults), wide)
