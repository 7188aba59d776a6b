"""Disc and cup outlines, from a first guess of the disc."""

from dataclasses import dataclass

import numpy as np

from eyeground.core.geometry import Field, Frame, Outline, Point
from eyeground.core.images import Picture
from eyeground.imaging.frames import inside_field
from eyeground.imaging.normalise import standardise_disc
from eyeground.imaging.resample import view
from eyeground.measure.outlines import keep_inside, trace_region
from eyeground.models.model import Model

# The cup's logit is moved by this much either way to see how sharply its height is defined.
DOUBT_LOGITS = 1.5
LEAST_CUP_LOGIT = -2.5
LEAST_SPREAD = 0.05


@dataclass(frozen=True)
class DiscFinding:
    disc: Outline
    #: None from a model that outlines the disc alone.
    cup: Outline | None
    #: Half the width of the vCDR's 90 % interval; None for outlines that a grader drew.
    vcdr_margin: float | None

    def labels_on(self, target: Frame) -> np.ndarray:
        """0 background, 1 rim, 2 cup."""
        labels = self.disc.mask(target).view(np.uint8)
        if self.cup:
            labels <<= self.cup.mask(target).view(np.uint8)
        return labels


def segment_disc(
    model: Model, picture: Picture, field: Field, centre: Point, diameter: float, *, quick: bool = False
) -> DiscFinding | None:
    """None where no disc with a cup is seen. `quick` takes one look instead of three."""
    logits, grid = _look(
        model, picture, field, centre, diameter, mirrored=(False,) if quick else (False, True)
    )
    disc = _outline(logits[:, 0].mean(axis=0), grid)
    if disc and not quick and _is_badly_framed(disc, centre, diameter):
        logits, grid = _look(model, picture, field, disc.centre, disc.diameter, mirrored=(False, True))
        disc = _outline(logits[:, 0].mean(axis=0), grid)
    cup_logits = logits[:, 1].mean(axis=0)
    if disc is None or cup_logits.max() < LEAST_CUP_LOGIT or not 0.5 < disc.diameter / diameter < 1.8:
        return None

    # A faint cup is a small one, so the level falls until some of it shows.
    level = min(0.0, float(cup_logits.max()) - DOUBT_LOGITS)
    cup, loose, tight = (
        _outline(cup_logits, grid, level + shift) for shift in (0, -DOUBT_LOGITS, DOUBT_LOGITS)
    )
    if cup is None or loose is None or (cup := keep_inside(cup, disc)).area < 1e-3 * disc.area:
        return None
    spread = LEAST_SPREAD + (loose.height - (tight.height if tight else 0)) / disc.height
    return DiscFinding(disc, cup, spread * model.card.thresholds.get("vcdr_interval", 1.0))


def disc_input(
    model: Model, picture: Picture, field: Field, centre: Point, diameter: float
) -> tuple[np.ndarray, Frame]:
    """The crop that a disc or glaucoma model takes, and its frame."""
    span = model.card.preprocessing["disc_diameters"]
    frame = Frame.square(centre, span * diameter, model.card.preprocessing["size"])
    return standardise_disc(view(picture, frame), inside_field(field, frame), span), frame


def _look(
    model: Model, picture: Picture, field: Field, centre: Point, diameter: float, mirrored: tuple[bool, ...]
) -> tuple[np.ndarray, Frame]:
    image, frame = disc_input(model, picture, field, centre, diameter)
    logits = model.run(np.stack([image[..., ::-1] if flip else image for flip in mirrored]))["logits"]
    upright = np.stack(
        [maps[..., ::-1] if flip else maps for maps, flip in zip(logits, mirrored, strict=True)]
    )
    return upright, Frame.square(centre, frame.step * frame.width, logits.shape[-1])


def _outline(logits: np.ndarray, grid: Frame, level: float = 0.0) -> Outline | None:
    points = trace_region(logits, level)
    return None if points is None else Outline(grid.to_input(points))


def _is_badly_framed(disc: Outline, centre: Point, diameter: float) -> bool:
    """Whether the first guess was further off than the crops that the network learnt from."""
    offset = np.hypot(*np.subtract(disc.centre, centre)) / diameter
    return bool(offset > 0.07 or abs(np.log(disc.diameter / diameter)) > 0.08)
