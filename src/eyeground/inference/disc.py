"""Disc and cup outlines, from a first guess of the disc."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from eyeground.core.geometry import Field, Frame, Outline, Point
from eyeground.core.images import Picture
from eyeground.imaging.crf import refine
from eyeground.imaging.filters import with_enhanced_copy
from eyeground.imaging.frames import inside_field
from eyeground.imaging.normalise import standardise_disc
from eyeground.imaging.resample import view
from eyeground.measure.outlines import keep_inside, trace_region
from eyeground.models.model import Model

# The cup's logit is moved by this much either way to see how sharply its height is defined.
DOUBT_LOGITS = 1.5
LEAST_CUP_LOGIT = -2.5
LEAST_SPREAD = 0.05
#: The CRF's reach, as a share of the crop's side and in spreads of a colour.
CRF_SPACE, CRF_COLOUR = 0.12, 0.5


@dataclass(frozen=True)
class DiscOutlines:
    disc: Outline
    #: None from a model that outlines the disc alone.
    cup: Outline | None
    #: Half the width of the vCDR's 90 % interval; None for outlines that a grader drew.
    vcdr_margin: float | None

    def upright(self, turn_deg: float) -> tuple[Outline, Outline | None]:
        return self.disc.upright(turn_deg), self.cup and self.cup.upright(turn_deg)

    def labels_on(self, target: Frame) -> np.ndarray:
        """0 background, 1 rim, 2 cup."""
        labels = self.disc.mask(target).view(np.uint8)
        if self.cup:
            rows = target.from_input(self.cup.points)[:, 1].clip(0)
            band = slice(int(rows.min()), int(rows.max()) + 1)
            labels[band] <<= self.cup.mask(target)[band].view(np.uint8)
        return labels


def segment_disc(
    model: Model,
    picture: Picture,
    field: Field,
    centre: Point,
    diameter: float,
    *,
    turn_deg: float = 0,
    quick: bool = False,
) -> DiscOutlines | None:
    """None where no disc is seen. `quick` takes a single look."""
    logits, grid = disc_logits(model, picture, field, centre, diameter, turn_deg, both_ways=not quick)
    disc = _outline(logits[0], grid)
    if disc and not quick and _is_badly_framed(disc, centre, diameter):
        logits, grid = disc_logits(model, picture, field, disc.centre, disc.diameter, turn_deg)
        disc = _outline(logits[0], grid)
    if disc is None or not 0.5 < disc.diameter / diameter < 1.8:
        return None
    if len(logits) == 1:
        return DiscOutlines(disc, None, None)
    if (cup_logits := logits[1]).max() < LEAST_CUP_LOGIT:
        return None

    # A faint cup is a small one, so the level falls until some of it shows.
    level = min(0.0, float(cup_logits.max()) - DOUBT_LOGITS)
    cup, loose, tight = (
        _outline(cup_logits, grid, level + shift) for shift in (0, -DOUBT_LOGITS, DOUBT_LOGITS)
    )
    if cup is None or loose is None or (cup := keep_inside(cup, disc).rounded()).area < 1e-3 * disc.area:
        return None
    most, least, whole = (each.upright(turn_deg).height if each else 0 for each in (loose, tight, disc))
    spread = LEAST_SPREAD + (most - least) / whole
    thresholds = model.card.thresholds
    margin = math.hypot(spread * thresholds.get("vcdr_interval", 1.0), thresholds.get("school_margin", 0.0))
    return DiscOutlines(disc, cup, margin)


def disc_input(
    settings: Mapping[str, Any],
    picture: Picture,
    field: Field,
    centre: Point,
    diameter: float,
    turn_deg: float = 0,
) -> tuple[np.ndarray, Frame]:
    """The crop that a disc or glaucoma model with this preprocessing takes, and its frame."""
    side = settings["disc_diameters"] * diameter
    if "field_share" in settings and field.has_rim:
        side = settings["field_share"] * field.diameter_px
    frame = Frame.square(centre, side, settings["size"], turn_deg)
    return crop_input(view(picture, frame), inside_field(field, frame), settings), frame


def crop_input(pixels: np.ndarray, inside: np.ndarray, settings: Mapping[str, Any]) -> np.ndarray:
    image = standardise_disc(pixels, inside, settings["disc_diameters"])
    return with_enhanced_copy(image, pixels, inside) if settings.get("enhanced") else image


def disc_logits(
    model: Model,
    picture: Picture,
    field: Field,
    centre: Point,
    diameter: float,
    turn_deg: float = 0,
    *,
    both_ways: bool = True,
) -> tuple[np.ndarray, Frame]:
    """The maps of the disc and, if the model has one, the cup, and their grid. `both_ways` adds a mirrored look."""
    settings = model.card.preprocessing
    image, frame = disc_input(settings, picture, field, centre, diameter, turn_deg)
    logits, *mirrored = model.run(np.stack([image, image[..., ::-1]]) if both_ways else image[None])["logits"]
    if mirrored:
        logits = (logits + mirrored[0][..., ::-1]) / 2
    size = logits.shape[-1]
    if strength := settings.get("crf_strength"):
        colours = np.stack([cv2.resize(plane, (size, size), interpolation=cv2.INTER_AREA) for plane in image])
        logits = refine(logits[0], colours, strength, CRF_SPACE * size, CRF_COLOUR)[None]
    return logits, Frame.square(centre, frame.step * frame.width, size, turn_deg)


def _outline(logits: np.ndarray, grid: Frame, level: float = 0.0) -> Outline | None:
    points = trace_region(logits, level)
    return None if points is None else Outline(grid.to_input(points)).rounded()


def _is_badly_framed(disc: Outline, centre: Point, diameter: float) -> bool:
    """Whether the first guess was further off than the crops that the network learnt from."""
    offset = np.hypot(*np.subtract(disc.centre, centre)) / diameter
    return bool(offset > 0.07 or abs(np.log(disc.diameter / diameter)) > 0.08)
