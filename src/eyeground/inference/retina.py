"""Retinal disease on a photograph: its probability, the grade of retinopathy, and where the evidence is."""

from dataclasses import dataclass, replace

import numpy as np

from eyeground.core.geometry import Field, Frame, Point
from eyeground.core.images import Picture
from eyeground.core.maths import sigmoid
from eyeground.imaging.frames import lit_field, overview_frame
from eyeground.imaging.normalise import against_background
from eyeground.imaging.resample import view
from eyeground.models.model import Model

MAP_STRIDE = 16
#: The network halves its input five times.
MULTIPLE = 32
RIM_MARGIN = 3


@dataclass(frozen=True, eq=False)
class RetinaReading:
    logit: float
    #: The log-odds of retinopathy of at least grade 1, 2, 3 and 4.
    grade_logits: np.ndarray
    #: Each cell's share in the odds of disease, as a logarithm, on `frame`.
    evidence: np.ndarray
    frame: Frame

    @property
    def terms(self) -> dict[str, float]:
        """What the probability is fitted on. One spot can raise the first; the second goes by how many there are."""
        return {"picture": self.logit, "severity": float(self.grade_logits[1:3].mean())}


def retina_frame(field: Field, size: int, turn_deg: float, mirrored: bool) -> Frame:
    """The overview, without the rows or columns that a cut-off field leaves empty."""
    square, outline = overview_frame(field, size), field.outline.upright(turn_deg)
    width, height = (
        min(MULTIPLE * int(np.ceil(side / square.step / MULTIPLE)), size)
        for side in (outline.width, outline.height)
    )
    return Frame(square.centre, square.step, width, height, turn_deg, mirrored)


def retina_input(pixels: np.ndarray, field: Field, frame: Frame) -> np.ndarray:
    return against_background(pixels, lit_field(field, frame, pixels, RIM_MARGIN))


def read_retina(
    model: Model, picture: Picture, field: Field, turn_deg: float = 0, mirrored: bool = False
) -> RetinaReading:
    frame = retina_frame(field, model.card.preprocessing["size"], turn_deg, mirrored)
    outputs = model.run(retina_input(view(picture, frame), field, frame)[None])
    evidence = outputs["evidence"][0]
    # Each halving centres a cell on its first pixel, not on the middle of its two.
    middle = Point(*frame.to_input((np.array([frame.width, frame.height]) - MAP_STRIDE) / 2))
    cells = replace(
        frame, centre=middle, step=MAP_STRIDE * frame.step, width=evidence.shape[1], height=len(evidence)
    )
    return RetinaReading(float(outputs["disease"][0]), outputs["grades"][0], evidence, cells)


def grade_chances(grade_logits: np.ndarray) -> np.ndarray:
    """The probabilities of the grades 0 to 4."""
    at_least = np.minimum.accumulate(sigmoid(grade_logits))
    return -np.diff([1, *at_least, 0])
