"""Glaucoma from a crop of the disc."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from eyeground.core.maths import sigmoid
from eyeground.core.metrics import auc
from eyeground.datasets.manifest import Sample
from eyeground.imaging.field import find_field
from eyeground.imaging.frames import inside_field
from eyeground.imaging.normalise import standardise_disc
from eyeground.imaging.resample import view
from eyeground.inference.glaucoma import MEASUREMENTS, glaucoma_evidence
from eyeground.measure.disc import measure_disc
from eyeground.models.model import Model
from eyeground.readers.pictures import read_picture
from eyeground.training import augment
from eyeground.training.calibration import fit_score, operating_point
from eyeground.training.crops import KnownDisc, resize_cup, warp_disc, within_reach
from eyeground.training.faults import spoil
from eyeground.training.losses.masked import cross_entropy
from eyeground.training.mentor import MENTOR_DEFAULTS, consensus, heeding, mentors_of, total, trust
from eyeground.training.networks.evidence_net import EvidenceNet
from eyeground.training.recipe import Batch, Example, Pool, Recipe, answers
from eyeground.training.teachers import outline_disc

SIMILAR_WIDTH = 0.9
#: The vCDR at which an ungraded disc is as likely glaucomatous as not, and how quickly that changes.
EVEN_RATIO, RATIO_SPREAD = 0.7, 0.035
MOST_UNGRADED_A_SET = 300
#: Mentors see the crop at the size at which most encoders were pretrained.
MENTOR_SIDE = 224


@dataclass(frozen=True)
class Graded:
    dataset: str
    disc: KnownDisc
    #: None where nobody graded the eye.
    label: float | None
    vcdr: float


class Glaucoma(Recipe):
    """Neither the data set nor the resolution says anything about an example's label.

    A data set and a picture size are drawn first, then the label by a fair coin, and last a picture with
    that label, which is reduced to that size. The options `landmarks` and `disc` name the models that cut
    the crops and measure the discs.

    With `ungraded`, rows without a label are learnt too, model-labelled by their vCDR. Half have their cup
    enlarged, so that their camera does not come to mean a healthy eye.
    """

    task = "glaucoma"
    summary = "Scores glaucoma from the picture of the disc and those measurements that have a weight below."
    outputs: ClassVar[tuple[str, ...]] = ("evidence", "vcdr")
    measurements: ClassVar[tuple[str, ...]] = MEASUREMENTS
    labels = ("glaucoma",)
    limits: ClassVar[tuple[str, ...]] = (
        "The probability holds at the card's prevalence; where glaucoma is rarer, it reads high.",
        "It judges the disc alone: no pressure, visual field or nerve-fibre thickness.",
        "Some training labels come from keywords in clinical notes, and include suspects.",
    )
    defaults: ClassVar[dict[str, Any]] = {
        "batch": 16,
        "rate": 1e-3,
        "encoder_rate": 5e-4,
        "size": 160,
        "disc_diameters": 1.9,
        "encoder": "efficientnet_b0.ra_in1k",
        "landmarks": "shipped:landmarks",
        "disc": "shipped:disc",
        "frozen": 0,
        **MENTOR_DEFAULTS,
        "ungraded": 0,
        # The share of examples that are blended with another.
        "blended": 0.0,
        # How many flipped copies of the crop analysis averages.
        "looks": 4,
        "prevalence": 0.1,
        "specificity": 0.9,
    }
    preprocessing: ClassVar[tuple[str, ...]] = ("size", "disc_diameters", "looks")
    choices: ClassVar[Mapping[str, Sequence[Any]]] = {"looks": (1, 2, 4)}

    def uses(self, sample: Sample) -> bool:
        is_spare = sample.split == "train" and not sample.is_oct and bool(self.options["ungraded"])
        return "glaucoma" in sample.numbers or is_spare

    def classes(self, sample: Sample) -> str:
        return str(sample.numbers.get(self.labels[0]))

    def network(self, pretrained: bool) -> nn.Module:
        network = EvidenceNet(self.options["encoder"], pretrained)
        network.encoder.freeze(self.options["frozen"])
        return network

    def mentor(self, encoder: str, pretrained: bool) -> nn.Module:
        return EvidenceNet(encoder, pretrained, MENTOR_SIDE)

    def prepare(self) -> None:
        finders = self._finders()
        graded_sets = {sample.dataset for sample in self.train if self.labels[0] in sample.numbers}
        rows = [sample for sample in self.train if self.labels[0] in sample.numbers]
        rows += self.thinned(
            [row for row in self.train if row.dataset not in graded_sets], MOST_UNGRADED_A_SET
        )
        self.discs: Pool[Graded] = self.pool(rows, lambda sample: _load(sample, finders, self.labels[0]))
        self.by_label: dict[tuple[str, float | None], list[Graded]] = {}
        for graded in (graded for group in self.discs.groups for graded in group):
            self.by_label.setdefault((graded.dataset, graded.label), []).append(graded)

    def graded(self, samples: Sequence[Sample], column: str = "") -> list[Graded]:
        finders = self._finders()
        return [graded for sample in samples if (graded := _load(sample, finders, column or self.labels[0]))]

    def example(self, rng: np.random.Generator) -> Example:
        graded = self._draw(rng)
        ratio = graded.vcdr
        if graded.label is None and rng.random() < 0.6:
            ratio = rng.uniform(0.74, 0.9) if rng.random() < 0.6 else rng.uniform(0.3, 0.62)
            ratio = within_reach(graded.vcdr, ratio)
        label = sigmoid((ratio - EVEN_RATIO) / RATIO_SPREAD) if graded.label is None else graded.label
        return {
            "image": self.augmented(graded, rng, ratio),
            "label": np.array(label),
            "vcdr": np.array(ratio),
        }

    def augmented(self, graded: Graded, rng: np.random.Generator, ratio: float | None = None) -> np.ndarray:
        known = graded.disc
        frame = known.random_frame(rng, self.options["disc_diameters"], self.options["size"])
        pixels, disc_px = view(known.picture, frame), known.diameter / frame.step
        if ratio is not None and ratio != graded.vcdr:
            pixels = warp_disc(pixels, resize_cup(known, frame, graded.vcdr, ratio, rng), disc_px, rng)
        # Glaucoma and cataract share an age, so haze must be seen on both classes alike.
        if rng.random() < 0.15:
            pixels = spoil(pixels, "hazy", rng.uniform(0.05, 0.3), disc_px, rng)
        if rng.random() < 0.9:
            pixels = augment.vary_optics(augment.vary_colour(pixels, rng), rng, worst_reduction=2.2)
        inside = inside_field(known.field, frame)
        if rng.random() < 0.35:
            inside &= known.tight_window(rng, frame)
        return standardise_disc(pixels, inside, self.options["disc_diameters"])

    def _draw(self, rng: np.random.Generator) -> Graded:
        template = self.discs.draw(rng)
        width = template.disc.picture.width
        labelled = self.by_label.get((template.dataset, float(rng.integers(2))), [])
        fine_enough = [graded for graded in labelled if graded.disc.picture.width >= SIMILAR_WIDTH * width]
        graded = fine_enough[rng.integers(len(fine_enough))] if fine_enough else template
        picture = graded.disc.picture
        if (factor := width / picture.pixels.shape[1]) < SIMILAR_WIDTH:
            reduced = cv2.resize(picture.pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
            picture = replace(picture, pixels=augment.compress(reduced, int(rng.integers(80, 95))))
        return replace(graded, disc=replace(graded.disc, picture=picture))

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        batch = _blended(batch, self.options["blended"])
        own, advised = network(batch["image"]), [mentor(batch["image"]) for mentor in mentors_of(network)]
        terms = _errors(own, batch)
        if not advised:
            return terms
        (said,) = consensus([[evidence.mean((1, 2))] for evidence, _ in advised])
        return terms | {
            "mentors": total(_errors(each, batch) for each in advised),
            "taught": 2 * trust(self.progress) * heeding(own[0].mean((1, 2)), said),
        }

    def validate(self, network: nn.Module) -> dict[str, float]:
        images, labels = self._checked
        return {"val_auc": auc(labels, answers(network, images)[0].mean((1, 2)).numpy())}

    @cached_property
    def _checked(self) -> tuple[list[np.ndarray], np.ndarray]:
        graded = self.graded(self.val)
        return [each.disc.network_input(self.options) for each in graded], np.array(
            [each.label for each in graded]
        )

    def calibrate(self, model: Model) -> dict[str, Any]:
        finders = self._finders()
        rows, cases = [], []
        for sample in self.val:
            if found := outline_disc(sample, *finders):
                picture, measured = read_picture(sample.image), measure_disc(found.disc, found.cup, None)
                logit = glaucoma_evidence(model, picture, find_field(picture), found.disc)[0].mean()
                rows.append([logit, *(measured[name] for name in self.measurements)])
                cases.append((sample.dataset, sample.numbers["glaucoma"]))
        features = dict(zip(("picture", *self.measurements), np.array(rows).T, strict=False))
        weights, chances = fit_score(features, cases, self.options["prevalence"], falling=["rim_to_disc"])
        fitted = {"weights": weights, "prevalence": self.options["prevalence"]}
        if self.measurements:
            # For a disc that a grader draws, whose picture the network has not seen.
            ratios = {name: features[name] for name in self.measurements}
            fitted["outline_weights"] = fit_score(ratios, cases, self.options["prevalence"], ["rim_to_disc"])[
                0
            ]
        return fitted | operating_point(chances, cases, self.options["specificity"])

    def _finders(self) -> tuple[Model, Model]:
        return Model(self.options["landmarks"]), Model(self.options["disc"])


def _blended(batch: Batch, share: float) -> Batch:
    """The crops all show a disc of one size in one place, so a blend of two has a cup between theirs."""
    draws = torch.rand(2, len(batch["image"]), device=batch["image"].device)
    other = 0.5 * draws[0] * (draws[1] < share)
    return {
        name: values.lerp(values.roll(1, 0), other.reshape(-1, *[1] * (values.ndim - 1)))
        for name, values in batch.items()
    }


def _errors(outputs: Sequence[Tensor], batch: Batch) -> dict[str, Tensor]:
    (evidence, vcdr), smoothed = outputs, 0.01 + 0.98 * batch["label"]
    return {
        "glaucoma": cross_entropy(evidence.mean((1, 2)), smoothed, torch.ones_like(smoothed)),
        "vcdr": 4 * (vcdr - batch["vcdr"]).abs().mean(),
    }


def _load(sample: Sample, finders: tuple[Model, Model], column: str) -> Graded | None:
    found = outline_disc(sample, *finders, quick=True)
    if found is None or found.cup is None:
        return None
    picture = read_picture(sample.image)
    known = KnownDisc(picture, find_field(picture), found.disc.centre, found.disc.diameter)
    return Graded(sample.dataset, known, sample.numbers.get(column), found.cup.height / found.disc.height)
