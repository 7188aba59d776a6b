"""Finished models that label, for training, the photographs that nobody annotated."""

from eyeground.core.geometry import Field
from eyeground.core.images import Picture
from eyeground.models.model import Model
from eyeground.pipeline.disc import DiscFinding, segment_disc
from eyeground.pipeline.landmarks import find_landmarks


def outline_disc(
    landmarks: Model, disc: Model, picture: Picture, field: Field, *, quick: bool = False
) -> DiscFinding | None:
    """The disc and cup as analysis finds them."""
    guess = find_landmarks(landmarks, picture, field)
    return guess.disc and segment_disc(disc, picture, field, guess.disc, guess.diameter, quick=quick)
