"""The disc, learnt without masks from its size alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from eyeground.core.errors import WrongCall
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
from eyeground.training.teachers import locate_disc, outline_disc

#: As shares of the crop's side.
LARGEST_SHIFT = 0.2
EMPTY_SHARE = 0.3
#: `auto` bounds, as multiples of the median guess at the disc's share.
AROUND_THE_GUESS = (0.95, 1.25)
MOST_GUESSES = 40


@dataclass(frozen=True)
class Located:
    picture: Picture
    field: Field
    centre: Point
    #: Of a crop.
    side: float
    bounds: tuple[float, float]
    #: Disc, and where that is known, as two channels of 8 bits. None when only sizes supervise.
    labels: np.ndarray | None


class WeakDisc(Recipe):
    """VGG-16 with score maps fused from stages 2 to 5 and the last layer, trained under size constraints.

    Crops lie around the place that the `landmarks` model gives, and are shifted at random. They are a fixed share
    of the field, or in a picture that is itself a crop, `disc_diameters` of that model's guess. `disc_share` is a
    range, or with `auto` a range around that model's median guess for each data set. Sizes alone would fit any
    region, so some crops are taken away from the disc and must hold none, as absent classes do in Pathak et al.
    Even so a region beside the disc fits as well as the disc, so `bright_start` favours bright pixels at first.

    `supervision` is size, classical (Otsu's masks), pseudo (the pixels on which those and the `teacher` agree) or
    masks. Only the last reads a mask.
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
        "disc_share": "auto",
        "background_share": "0-1",
        # Log-odds for each spread of brightness. It falls to 0 over the first half of the run.
        "bright_start": 2.0,
        "crf_strength": 3.0,
        "teacher": "",
        "landmarks": "shipped:landmarks",
    }
    choices: ClassVar = {
        "network": ("fused", "unfused", "unet"),
        "supervision": ("size", "classical", "pseudo", "masks"),
    }
    preprocessing = ("size", "field_share", "disc_diameters", "crf_strength")

    def __init__(self, samples: Sequence[Sample], options: Mapping[str, Any], weights: Mapping[str, float]):
        self.landmarks = Model(options["landmarks"])
        parse_bounds(options["disc_share"].replace("auto", "0-1"), options["background_share"])
        if options["supervision"] == "pseudo" and not options["teacher"]:
            raise WrongCall("supervision=pseudo needs the first round's model, as --set teacher=FOLDER")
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
        self.images = self.pool(self.train, self._loader(self.train))

    def bounds_of(self, samples: Sequence[Sample]) -> tuple[float, float]:
        """The least and the greatest share of a crop that the disc may have in this data set."""
        if (disc := self.options["disc_share"]) == "auto":
            shares = []
            for sample in self.thinned(samples, MOST_GUESSES):
                diameter, field = (
                    locate_disc(sample, self.landmarks).diameter,
                    find_field(read_picture(sample.image)),
                )
                shares.append(np.pi / 4 * (diameter / crop_side(self.options, field, diameter)) ** 2)
            disc = "-".join(f"{min(factor * np.median(shares), 1):.4f}" for factor in AROUND_THE_GUESS)
        return parse_bounds(disc, self.options["background_share"])

    def _loader(self, samples: Sequence[Sample]) -> Callable[[Sample], Located | None]:
        teacher = Model(self.options["teacher"]) if self.options["supervision"] == "pseudo" else None
        bounds = {
            name: self.bounds_of([sample for sample in samples if sample.dataset == name])
            for name in {sample.dataset for sample in samples}
        }

        def load(sample: Sample) -> Located | None:
            picture = read_picture(sample.image)
            field, found = find_field(picture), locate_disc(sample, self.landmarks)
            if found.disc is None:
                return None
            side = crop_side(self.options, field, found.diameter)
            located = Located(picture, field, found.disc, side, bounds[sample.dataset], None)
            if "disc" in sample.masks:
                disc = sample.mask("disc")
                return replace(located, labels=np.dstack([disc, np.ones_like(disc)]).astype(np.uint8) * 255)
            if self.options["supervision"] == "size":
                return located
            return replace(
                located, labels=_pseudo_mask(located, found.diameter, self.options["size"], teacher)
            )

        return load

    def example(self, rng: np.random.Generator) -> Example:
        return self._cropped(self.images.draw(rng), rng)

    def _cropped(self, located: Located, rng: np.random.Generator) -> Example:
        side = located.side
        is_empty = located.labels is None and rng.random() < EMPTY_SHARE
        centre = _elsewhere(located, rng) if is_empty else shifted(located.centre, side, rng)
        size, picture = self.options["size"], located.picture
        frame = Frame(centre, side / size, size, size, rng.uniform(0, 360), mirrored=rng.random() < 0.5)
        pixels = augment.vary_colour(view(picture, frame), rng, 0.5)
        example = {
            "image": standardise_disc(
                pixels, inside_field(located.field, frame), self.options["disc_diameters"]
            )
        }
        if located.labels is None:
            return example | {
                "bounds": np.array((0, 1e-3) if is_empty else located.bounds),
                "brightness": _without_vessels(example["image"][0])[None],
            }
        labels = resample(
            located.labels, frame, (picture.width, picture.height), cv2.BORDER_REPLICATE, sharp=False
        )
        return example | {"labels": labels.transpose(2, 0, 1) / 255}

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        (logits,) = network(batch["image"])
        if "bounds" in batch:
            strength = self.options["bright_start"] * max(1 - 2 * self.progress, 0) if network.training else 0
            prior = strength * functional.avg_pool2d(batch["brightness"], 2)
            return {"size": size_loss(logits, batch["bounds"], prior)}
        labels = functional.avg_pool2d(batch["labels"], 2)
        return {"pixels": cross_entropy(logits, labels[:, :1], labels[:, 1:])}

    def validate(self, network: nn.Module) -> dict[str, float]:
        """The training loss on other pictures, since no mask may be read."""
        if not self._checked:
            return {}
        device = next(network.parameters()).device
        batch = {
            name: torch.from_numpy(np.stack([each[name] for each in self._checked])).to(device, torch.float32)
            for name in self._checked[0]
        }
        return {"val_loss": float(sum(self.losses(network, batch).values()))}

    @cached_property
    def _checked(self) -> list[Example]:
        rng, rows = np.random.default_rng(0), self.thinned(self.val, MOST_GUESSES)
        return [self._cropped(located, rng) for located in map(self._loader(rows), rows) if located]

    def calibrate(self, model: Model) -> dict[str, Any]:
        """Without masks no threshold can be fitted. The share of outlines that lie on the disc shows a collapse."""
        rows = self.thinned(self.val or self.train, MOST_GUESSES)
        hits = 0
        for sample in rows:
            guess, found = (
                locate_disc(sample, self.landmarks),
                outline_disc(sample, self.landmarks, model, quick=True),
            )
            hits += bool(
                found and guess.disc and math.dist(found.disc.centre, guess.disc) < guess.diameter / 4
            )
        return {"on_the_disc": round(hits / len(rows), 3)}


def crop_side(options: Mapping[str, Any], field: Field, diameter: float) -> float:
    return (
        options["field_share"] * field.diameter_px if field.has_rim else options["disc_diameters"] * diameter
    )


def shifted(centre: Point, side: float, rng: np.random.Generator) -> Point:
    return Point(*(centre + rng.uniform(-LARGEST_SHIFT, LARGEST_SHIFT, 2) * side))


def classical_disc(pixels: np.ndarray) -> np.ndarray:
    """The bright region of a crop once its vessels are closed over, by Otsu's threshold, made convex."""
    size, closed = len(pixels), _without_vessels(pixels[..., 0])
    bright = cv2.threshold(closed, 0, 1, cv2.THRESH_OTSU)[1]
    if bright.mean() > 0.3:
        bright = (closed > cv2.threshold(closed[bright > 0], 0, 1, cv2.THRESH_OTSU)[0]).astype(np.uint8)
    opened = cv2.morphologyEx(bright, cv2.MORPH_OPEN, _vessel_cover(size))
    contours = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    mask = np.zeros((size, size), np.uint8)
    if contours:
        cv2.fillConvexPoly(mask, cv2.convexHull(max(contours, key=cv2.contourArea)), (1,))
    return mask > 0


def _vessel_cover(size: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size // 12 | 1,) * 2)


def _without_vessels(plane: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(plane, cv2.MORPH_CLOSE, _vessel_cover(len(plane)))


def _elsewhere(located: Located, rng: np.random.Generator) -> Point:
    """A crop on the far side of the field's middle, or, around a central disc, anywhere beside it."""
    x, y = np.subtract(located.field.centre, located.centre)
    angle = np.arctan2(y, x) + rng.normal(0, 0.7)
    reach = rng.uniform(0.85, 1.3) * located.side
    return Point(*(located.centre + reach * np.array([np.cos(angle), np.sin(angle)])))


def _pseudo_mask(located: Located, diameter: float, size: int, teacher: Model | None) -> np.ndarray:
    picture, frame = located.picture, Frame.square(located.centre, located.side, size)
    deep = classical = classical_disc(view(picture, frame))
    if teacher:
        logits, grid = disc_logits(teacher, picture, located.field, located.centre, diameter)
        deep = project(logits[0], grid, frame) > 0
    whole = Frame.whole(picture.width, picture.height)
    labels = project(np.dstack([deep & classical, deep != classical]).astype(np.uint8) * 255, frame, whole)
    labels[..., 1] = 255 - labels[..., 1]
    return labels
