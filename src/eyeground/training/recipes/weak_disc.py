"""The disc, learnt without masks from its size alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import cv2
import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from eyeground.core.geometry import Field, Frame, Point
from eyeground.core.images import Picture
from eyeground.datasets.manifest import Sample
from eyeground.imaging.field import find_field
from eyeground.imaging.frames import inside_field
from eyeground.imaging.normalise import standardise_disc
from eyeground.imaging.resample import project, resample, view
from eyeground.inference.disc import disc_logits
from eyeground.models.model import Model
from eyeground.readers.pictures import read_picture
from eyeground.training import augment
from eyeground.training.losses.masked import cross_entropy
from eyeground.training.losses.size_constraints import parse_bounds, size_loss
from eyeground.training.networks.pretrained import UNet
from eyeground.training.networks.vgg import FusedScores, Vgg
from eyeground.training.recipe import Batch, Example, Recipe
from eyeground.training.teachers import locate_disc

#: As shares of the crop's side.
LARGEST_SHIFT = 0.2
EMPTY_SHARE = 0.3


@dataclass(frozen=True)
class Located:
    picture: Picture
    field: Field
    centre: Point
    #: Disc, and where that is known, as two channels of 8 bits. None when only sizes supervise.
    labels: np.ndarray | None


class WeakDisc(Recipe):
    """VGG-16 with score maps fused from stages 2 to 5 and the last layer, trained under size constraints.

    Crops are a fixed share of the field, around the place that the `landmarks` model gives, and shifted at
    random. Sizes alone would fit any region, so some crops are taken away from the disc and must hold none,
    as absent classes do in Pathak et al. `supervision` is size, pseudo (masks on which the `teacher` and a
    classical segmentation agree) or masks. Only the last reads a mask.
    """

    task = "disc"
    summary = (
        "Outlines the optic disc, but not the cup. Learnt under size constraints, after the weak-disc paper."
    )
    outputs = ("logits",)
    labels = ("disc",)
    limits = (
        "It gives no cup, and so no ratio and no glaucoma score.",
        "Made for fields of 30 to 45 degrees.",
    )
    needs_val = False
    defaults: ClassVar = {
        "batch": 6,
        "rate": 2e-3,
        "encoder_rate": 1e-3,
        "size": 96,
        "field_share": 0.34,
        "disc_diameters": 2.1,
        "width": 0.25,
        "network": "fused",
        "supervision": "size",
        "disc_share": "0.16-0.24",
        "background_share": "0.76-0.84",
        "crf_strength": 3.0,
        "teacher": "",
        "landmarks": "shipped:landmarks",
    }
    choices: ClassVar = {"network": ("fused", "unfused", "unet"), "supervision": ("size", "pseudo", "masks")}
    preprocessing = ("size", "field_share", "disc_diameters", "crf_strength")

    def __init__(self, samples: Sequence[Sample], options: Mapping[str, Any], weights: Mapping[str, float]):
        self.bounds = parse_bounds(options["disc_share"], options["background_share"])
        if options["supervision"] != "masks":
            samples = [replace(sample, masks={}) for sample in samples]
        super().__init__(samples, options, weights)

    def uses(self, sample: Sample) -> bool:
        return not sample.is_oct and ("disc" in sample.masks or self.options["supervision"] != "masks")

    def network(self, pretrained: bool) -> nn.Module:
        encoder = Vgg(self.options["width"], pretrained)
        if self.options["network"] == "unet":
            return UNet(encoder, (16, 24, 32, 48), maps=1)
        return FusedScores(encoder, (1, 2, 3, 4, 5) if self.options["network"] == "fused" else (5,))

    def prepare(self) -> None:
        landmarks = Model(self.options["landmarks"])
        teacher = Model(self.options["teacher"]) if self.options["supervision"] == "pseudo" else None
        self.images = self.pool(self.train, lambda sample: _load(sample, landmarks, teacher))

    def example(self, rng: np.random.Generator) -> Example:
        located = self.images.draw(rng)
        side = self.options["field_share"] * located.field.diameter_px
        is_empty = located.labels is None and rng.random() < EMPTY_SHARE
        centre = _elsewhere(located, side, rng) if is_empty else shifted(located.centre, side, rng)
        size, picture = self.options["size"], located.picture
        frame = Frame(centre, side / size, size, size, rng.uniform(0, 360), mirrored=rng.random() < 0.5)
        pixels = augment.vary_colour(view(picture, frame), rng, 0.5)
        example = {
            "image": standardise_disc(
                pixels, inside_field(located.field, frame), self.options["disc_diameters"]
            )
        }
        if located.labels is None:
            return example | {"bounds": np.array((0, 1e-3) if is_empty else self.bounds)}
        labels = resample(
            located.labels, frame, (picture.width, picture.height), cv2.BORDER_REPLICATE, sharp=False
        )
        return example | {"labels": labels.transpose(2, 0, 1) / 255}

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        (logits,) = network(batch["image"])
        if "bounds" in batch:
            return {"size": size_loss(logits, batch["bounds"])}
        labels = functional.avg_pool2d(batch["labels"], 2)
        return {"pixels": cross_entropy(logits, labels[:, :1], labels[:, 1:])}

    def calibrate(self, model: Model) -> dict[str, Any]:
        return {}


def shifted(centre: Point, side: float, rng: np.random.Generator) -> Point:
    return Point(*(centre + rng.uniform(-LARGEST_SHIFT, LARGEST_SHIFT, 2) * side))


def classical_disc(pixels: np.ndarray) -> np.ndarray:
    """The bright region of a crop once its vessels are closed over, by Otsu's threshold, made convex."""
    size = len(pixels)
    element = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size // 12 | 1,) * 2)
    closed = cv2.morphologyEx(pixels[..., 0], cv2.MORPH_CLOSE, element)
    bright = cv2.threshold(closed, 0, 1, cv2.THRESH_OTSU)[1]
    if bright.mean() > 0.3:
        bright = (closed > cv2.threshold(closed[bright > 0], 0, 1, cv2.THRESH_OTSU)[0]).astype(np.uint8)
    contours = cv2.findContours(
        cv2.morphologyEx(bright, cv2.MORPH_OPEN, element), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )[0]
    mask = np.zeros((size, size), np.uint8)
    if contours:
        cv2.fillConvexPoly(mask, cv2.convexHull(max(contours, key=cv2.contourArea)), (1,))
    return mask > 0


def _elsewhere(located: Located, side: float, rng: np.random.Generator) -> Point:
    """A crop on the far side of the field's middle, or, around a central disc, anywhere beside it."""
    x, y = np.subtract(located.field.centre, located.centre)
    angle = np.arctan2(y, x) + rng.normal(0, 0.7)
    return Point(*(located.centre + rng.uniform(0.85, 1.3) * side * np.array([np.cos(angle), np.sin(angle)])))


def _load(sample: Sample, landmarks: Model, teacher: Model | None) -> Located | None:
    picture = read_picture(sample.image)
    field, found = find_field(picture), locate_disc(sample, landmarks)
    if found.disc is None or not field.has_rim:
        return None
    labels = None
    if "disc" in sample.masks:
        disc = sample.mask("disc")
        labels = np.dstack([disc, np.ones_like(disc)]).astype(np.uint8) * 255
    elif teacher:
        logits, grid = disc_logits(teacher, picture, field, found.disc, found.diameter)
        frame = Frame.square(grid.centre, grid.step * grid.width, 2 * grid.width)
        deep, classical = cv2.resize(logits[0], None, fx=2, fy=2) > 0, classical_disc(view(picture, frame))
        whole = Frame.whole(picture.width, picture.height)
        labels = project(
            np.dstack([deep & classical, deep != classical]).astype(np.uint8) * 255, frame, whole
        )
        labels[..., 1] = 255 - labels[..., 1]
    return Located(picture, field, found.disc, labels)
