"""Finished models that label, for training, the photographs that nobody annotated.

Their answers are remembered, because the arms of a comparison all ask the same.
"""

from typing import Any

from eyeground.datasets.manifest import Sample
from eyeground.imaging.field import find_field
from eyeground.inference.disc import DiscOutlines, segment_disc
from eyeground.inference.landmarks import Landmarks, find_landmarks
from eyeground.models.model import Model
from eyeground.readers.pictures import read_picture

_answers: dict[tuple[Any, ...], Any] = {}


def locate_disc(sample: Sample, landmarks: Model) -> Landmarks:
    if (key := _key(sample, landmarks)) not in _answers:
        picture = read_picture(sample.image)
        _answers[key] = find_landmarks(landmarks, picture, find_field(picture))
    return _answers[key]


def outline_disc(
    sample: Sample, landmarks: Model, disc: Model, *, quick: bool = False
) -> DiscOutlines | None:
    """The disc and cup as analysis finds them."""
    if (key := (*_key(sample, landmarks, disc), quick)) not in _answers:
        guess, picture = locate_disc(sample, landmarks), read_picture(sample.image)
        found = guess.disc and segment_disc(
            disc, picture, find_field(picture), guess.disc, guess.diameter, quick=quick
        )
        _answers[key] = found
    return _answers[key]


def _key(sample: Sample, *models: Model) -> tuple[Any, ...]:
    return sample.image, sample.image.stat().st_mtime_ns, *(model.fingerprint for model in models)
