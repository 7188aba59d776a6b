"""The glaucoma probability: the picture of the disc and its measurements, combined."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from eyeground.core.geometry import Field, Frame, Outline
from eyeground.core.images import Picture
from eyeground.core.maths import sigmoid
from eyeground.models.model import Model
from eyeground.pipeline.disc import disc_input

#: The measurements that enter the score beside the picture's logit.
MEASUREMENTS = ("vcdr", "area_cdr", "rim_to_disc")
FLIPS = ((), (-1,), (-2,), (-2, -1))


@dataclass(frozen=True, eq=False)
class GlaucomaFinding:
    """All that the score needs, so that it follows a corrected outline without the network."""

    picture_logit: float
    weights: Mapping[str, float]
    refer_above: float
    #: Where the picture speaks for glaucoma, in 8 bits, on `frame`.
    heat: np.ndarray
    frame: Frame

    def probability(self, measurements: Mapping[str, float]) -> float:
        terms = {"intercept": 1.0, "picture": self.picture_logit, **measurements}
        return float(sigmoid(sum(weight * terms[name] for name, weight in self.weights.items())))


def judge_disc(model: Model, picture: Picture, field: Field, disc: Outline) -> GlaucomaFinding:
    image, frame = disc_input(model.card.preprocessing, picture, field, disc.centre, disc.diameter)
    maps = model.run(np.stack([np.flip(image, axes) for axes in FLIPS]))["evidence"]
    evidence = np.mean([np.flip(each, axes) for each, axes in zip(maps, FLIPS, strict=True)], axis=0)
    thresholds = model.card.thresholds
    return GlaucomaFinding(
        float(evidence.mean()),
        thresholds.get("weights", {"picture": 1.0}),
        thresholds.get("refer_above", 0.5),
        (255 * np.clip(evidence / max(float(evidence.max()), 4.0), 0, 1)).astype(np.uint8),
        Frame.square(frame.centre, frame.step * frame.width, len(evidence)),
    )
