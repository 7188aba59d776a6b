"""Disc and cup from a crop of the disc."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import cv2
import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from eyeground.core.errors import WrongCall
from eyeground.core.geometry import Frame, Outline
from eyeground.datasets.manifest import Sample
from eyeground.imaging.field import find_field
from eyeground.imaging.frames import inside_field
from eyeground.imaging.normalise import standardise_disc
from eyeground.imaging.resample import resample, view
from eyeground.measure.disc import vertical_ratio
from eyeground.measure.outlines import extent, keep_inside
from eyeground.models.model import Model
from eyeground.readers.pictures import read_picture
from eyeground.training import augment
from eyeground.training.crops import KnownDisc, add_atrophy, resize_cup, warp_disc
from eyeground.training.losses.masked import cross_entropy, dice_loss, weighted_mean
from eyeground.training.networks.pretrained import Encoder, UNet
from eyeground.training.recipe import Batch, Example, Recipe, answers
from eyeground.training.teachers import outline_disc

MOST_TAUGHT_A_SET = 500
TAUGHT_SHARE = 0.75
#: Real cups outside this range are few, and are drawn three times as often.
USUAL_RATIOS, RARE_REPEATS = (0.36, 0.6), 3
WANTED_RATIOS = (0.12, 0.92)
#: The normal distribution's two-sided 90 % point.
NINE_IN_TEN = 1.645


@dataclass(frozen=True)
class Outlined:
    disc: KnownDisc
    #: Disc and cup as the two channels of one 8-bit picture.
    labels: np.ndarray
    has_cup: bool

    @cached_property
    def ratio(self) -> float:
        return vertical_ratio(self.labels[..., 0] > 0, self.labels[..., 1] > 0) if self.has_cup else 0.45


class Disc(Recipe):
    """With `teacher`, that model outlines the photographs without masks, and the surer ones are learnt too.

    The teacher sees a clean picture and the student a disturbed one, which carries the model to cameras
    for which there are no masks. A teacher shrinks towards the usual cup, so `label_shift` adds that much to the
    vCDR of its outlines in rows with glaucoma, and takes half as much from those without.
    The option `landmarks` names the model that finds the disc.
    """

    task = "disc"
    summary = "Segments the optic disc and cup in a crop that is scaled to the disc."
    outputs = ("logits",)
    labels = ("disc", "cup")
    limits = (
        "The cup is judged from colour and vessel bends in one photograph, not from depth.",
        "Schools of grading draw the cup differently; the vCDR interval allows for that, the vCDR does not.",
        "Few training discs are swollen, tilted or malformed.",
    )
    defaults: ClassVar[dict[str, Any]] = {
        "batch": 8,
        "rate": 2e-3,
        "encoder_rate": 1e-3,
        "size": 160,
        "disc_diameters": 1.6,
        "encoder": "mobilenetv3_large_100.ra_in1k",
        "landmarks": "shipped:landmarks",
        "teacher": "",
        "label_shift": 0.0,
        # The share of examples whose cup is warped to another size.
        "warped": 0.6,
        # The spread of the vCDR between schools of grading, which one's own validation data can't show.
        "school_sd": 0.075,
    }
    preprocessing: ClassVar[tuple[str, ...]] = ("size", "disc_diameters")

    def uses(self, sample: Sample) -> bool:
        return "disc" in sample.masks or (sample.split == "train" and bool(self.options["teacher"]))

    def network(self, pretrained: bool) -> nn.Module:
        return UNet(Encoder(self.options["encoder"], pretrained), (16, 24, 40, 64), maps=2)

    def prepare(self) -> None:
        taught = self._taught([sample for sample in self.train if "disc" not in sample.masks])
        self.images = self.pool(
            self.train, lambda sample: _load(sample) if "disc" in sample.masks else taught.get(sample)
        )
        self.images.groups = [
            [outlined for outlined in group for _ in range(_repeats(outlined))]
            for group in self.images.groups
        ]

    def _taught(self, samples: list[Sample]) -> dict[Sample, Outlined]:
        taught: dict[Sample, Outlined] = {}
        if not samples:
            return taught
        finders = Model(self.options["landmarks"]), Model(self.options["teacher"])
        for dataset in {sample.dataset for sample in samples}:
            thinned = self.thinned(
                [sample for sample in samples if sample.dataset == dataset], MOST_TAUGHT_A_SET
            )
            guesses = [
                (sample, guess)
                for sample in thinned
                if (guess := _guess(sample, finders, self.options["label_shift"]))
            ]
            guesses.sort(key=lambda pair: pair[1][0])
            taught |= {
                sample: outlined
                for sample, (_, outlined) in guesses[: math.ceil(TAUGHT_SHARE * len(guesses))]
            }
        return taught

    def example(self, rng: np.random.Generator) -> Example:
        outlined = self.images.draw(rng)
        known, picture = outlined.disc, outlined.disc.picture
        frame = known.random_frame(rng, self.options["disc_diameters"], self.options["size"])
        pixels = view(picture, frame)
        labels = resample(outlined.labels, frame, (picture.width, picture.height), sharp=False)
        if rng.random() < self.options["warped"]:
            source = resize_cup(known, frame, outlined.ratio, rng.uniform(*WANTED_RATIOS), rng)
            pixels = warp_disc(pixels, source, known.diameter / frame.step, rng)
            labels = cv2.remap(labels, *source, cv2.INTER_LINEAR)
        target = labels.transpose(2, 0, 1).astype(np.float32) / 255
        if rng.random() < 0.25:
            pixels = add_atrophy(pixels, target[0], rng)
        if rng.random() < 0.85:
            pixels = augment.vary_optics(augment.vary_colour(pixels, rng), rng, worst_reduction=2.2)
        inside = inside_field(known.field, frame)
        if rng.random() < 0.35:
            inside &= known.tight_window(rng, frame)
        return {
            "image": standardise_disc(pixels, inside, self.options["disc_diameters"]),
            "target": target,
            "annotated": np.array([1.0, outlined.has_cup])[:, None, None],
        }

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        target, annotated = batch["target"], batch["annotated"]
        logits = functional.interpolate(network(batch["image"])[0], target.shape[2:], mode="bilinear")
        ratio_error = (_vertical_ratio((3 * logits).sigmoid()) - _vertical_ratio(target)).abs()
        return {
            "pixels": 2 * cross_entropy(logits, target, annotated),
            "dice": dice_loss(logits, target, annotated),
            "ratio": 1.0 * weighted_mean(ratio_error, annotated[:, 1, 0, 0]),
        }

    def validate(self, network: nn.Module) -> dict[str, float]:
        if not self._checked:
            return {}
        images, ratios = zip(*self._checked, strict=True)
        found = _vertical_ratio((3 * answers(network, images)[0]).sigmoid()).numpy()
        return {"val_vcdr_error": float(np.abs(found - ratios).mean())}

    @cached_property
    def _checked(self) -> list[tuple[np.ndarray, float]]:
        cups = [_load(sample) for sample in self.val if "cup" in sample.masks]
        return [(each.disc.network_input(self.options), each.ratio) for each in cups]

    def calibrate(self, model: Model) -> dict[str, Any]:
        """The factor on a disc's own doubt that holds the vCDR nine times in ten, and the margin for other schools."""
        landmarks = Model(self.options["landmarks"])
        ratios, datasets = [], []
        for sample in (sample for sample in self.val if "cup" in sample.masks):
            found = outline_disc(sample, landmarks, model)
            if found and found.cup and found.vcdr_margin:
                error = found.cup.height / found.disc.height - vertical_ratio(
                    sample.mask("disc"), sample.mask("cup")
                )
                ratios.append(abs(error) / found.vcdr_margin)
                datasets.append(sample.dataset)
        if not ratios:
            raise WrongCall(
                "the vCDR interval is calibrated on val rows with a cup_mask, and none could be measured"
            )
        # Each camera counts by the root of its cases: neither drowned by a large set nor ruled by a few.
        weights = [datasets.count(name) ** -0.5 for name in datasets]
        factor = float(np.quantile(ratios, 0.9, weights=weights, method="inverted_cdf"))
        return {
            "vcdr_interval": round(factor, 4),
            "school_margin": round(NINE_IN_TEN * self.options["school_sd"], 4),
        }


def _repeats(outlined: Outlined) -> int:
    return 1 if USUAL_RATIOS[0] < outlined.ratio < USUAL_RATIOS[1] else RARE_REPEATS


def _vertical_ratio(maps: Tensor) -> Tensor:
    heights = maps.amax(dim=3).sum(dim=2)
    return heights[:, 1] / (heights[:, 0] + 1)


def _guess(sample: Sample, finders: tuple[Model, Model], label_shift: float) -> tuple[float, Outlined] | None:
    """The teacher's doubt and outlines."""
    found = outline_disc(sample, *finders)
    if found is None or found.cup is None or found.vcdr_margin is None:
        return None
    picture = read_picture(sample.image)
    whole = Frame.whole(picture.width, picture.height)
    shift = {1.0: label_shift, 0.0: -label_shift / 2}.get(sample.numbers.get("glaucoma", math.nan), 0.0)
    # Glaucoma takes the upper and lower rim first.
    growth = 1 + shift * found.disc.height / found.cup.height * np.array([0.4 if shift > 0 else 1, 1])
    cup = keep_inside(
        Outline(found.cup.centre + (found.cup.points - found.cup.centre) * growth.clip(0.7)), found.disc
    )
    labels = np.dstack([found.disc.mask(whole), cup.mask(whole)]).astype(np.uint8) * 255
    known = KnownDisc(picture, find_field(picture), found.disc.centre, found.disc.diameter)
    return found.vcdr_margin, Outlined(known, labels, has_cup=True)


def _load(sample: Sample) -> Outlined:
    picture = read_picture(sample.image)
    disc = sample.mask("disc")
    has_cup = "cup" in sample.masks
    cup = sample.mask("cup") if has_cup else np.zeros_like(disc)
    labels = np.dstack([disc, cup]).astype(np.uint8) * 255
    return Outlined(KnownDisc(picture, find_field(picture), *extent(disc)), labels, has_cup)
