"""What kind of picture this is, and how good."""

from dataclasses import dataclass

import cv2
import numpy as np

from eyeground.core.geometry import Field, Frame, Point
from eyeground.core.images import Picture
from eyeground.core.maths import sigmoid, softmax
from eyeground.imaging.frames import inside_field, overview_frame
from eyeground.imaging.normalise import plain_levels
from eyeground.imaging.resample import view
from eyeground.imaging.retina import Retina
from eyeground.models.model import Model

KINDS = ("fundus", "oct", "other")
FAULTS = ("blurred", "too dark", "overexposed", "hazy")
CLOSE_UP_DISC_DIAMETERS = 2.5


@dataclass(frozen=True)
class Impression:
    fundus: float
    #: The chance of a B-scan, given that it is no photograph.
    oct: float
    quality: float
    #: The likeliest faults in plain words, which mean something only where the quality is low.
    faults: str


def judge_field(model: Model, picture: Picture, field: Field) -> Impression:
    return _judge_frame(model, picture, field, overview_frame(field, model.card.preprocessing["size"]))


def judge_close_up(
    model: Model, picture: Picture, field: Field, centre: Point, diameter: float
) -> Impression:
    frame = Frame.square(centre, CLOSE_UP_DISC_DIAMETERS * diameter, model.card.preprocessing["size"])
    return _judge_frame(model, picture, field, frame)


def judge_scan(model: Model, retina: Retina) -> Impression:
    size = model.card.preprocessing["size"]
    return _judge(model, plain_levels(cv2.cvtColor(retina.strip(size, size), cv2.COLOR_GRAY2RGB)))


def _judge_frame(model: Model, picture: Picture, field: Field, frame: Frame) -> Impression:
    return _judge(model, plain_levels(view(picture, frame) * inside_field(field, frame)[..., None]))


def _judge(model: Model, image: np.ndarray) -> Impression:
    outputs = model.run(image[None])
    fundus, scan, other = softmax(outputs["kind"][0].astype(float)).tolist()
    chances = sigmoid(outputs["faults"][0])
    faults = [FAULTS[index] for index in np.argsort(-chances)[:2] if chances[index] > 0.6 * chances.max()]
    return Impression(
        fundus, scan / (scan + other), float(sigmoid(outputs["quality"][0])), " and ".join(faults)
    )
