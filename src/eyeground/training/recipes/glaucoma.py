"""Glaucoma from a crop of the disc."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import cv2
import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor, nn

from eyeground.core.errors import WrongCall
from eyeground.core.maths import sigmoid
from eyeground.datasets.manifest import Sample
from eyeground.imaging.field import find_field
from eyeground.imaging.frames import inside_field
from eyeground.imaging.normalise import standardise_disc
from eyeground.imaging.resample import view
from eyeground.measure.disc import measure_disc
from eyeground.models.model import Model
from eyeground.pipeline.glaucoma import MEASUREMENTS, judge_disc
from eyeground.readers.pictures import read_picture
from eyeground.training import augment
from eyeground.training.crops import KnownDisc
from eyeground.training.losses.masked import cross_entropy
from eyeground.training.networks.evidence_net import EvidenceNet
from eyeground.training.recipe import Batch, Example, Pool, Recipe
from eyeground.training.teachers import outline_disc

SIMILAR_WIDTH = 0.9
#: Bounds on the intercept, the picture and the measurements. A larger cup must never lower the risk.
SIGNS = ((None, None), (0, None), (0, None), (0, None), (None, 0))


@dataclass(frozen=True)
class Graded:
    dataset: str
    disc: KnownDisc
    label: float
    vcdr: float


class Glaucoma(Recipe):
    """Neither the data set nor the resolution says anything about an example's label.

    A data set and a picture size are drawn first, then the label by a fair coin, and last a picture with
    that label, which is reduced to that size. The options `landmarks` and `disc` name the models that cut
    the crops and measure the discs.
    """

    task = "glaucoma"
    summary = "Scores glaucoma from the picture of the disc together with its ratios and narrowest rim."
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
        "landmarks": "landmarks",
        "disc": "disc",
        "prevalence": 0.1,
        "specificity": 0.9,
    }
    preprocessing = ("size", "disc_diameters")

    def uses(self, sample: Sample) -> bool:
        return "glaucoma" in sample.numbers

    def classes(self, sample: Sample) -> str:
        return str(sample.numbers[self.labels[0]])

    def network(self, pretrained: bool) -> nn.Module:
        return EvidenceNet(self.options["encoder"], pretrained)

    def prepare(self) -> None:
        finders = self._finders()
        self.discs: Pool[Graded] = self.pool(
            self.train, lambda sample: _load(sample, finders, self.labels[0])
        )
        self.by_label: dict[tuple[str, float], list[Graded]] = {}
        for graded in (graded for group in self.discs.groups for graded in group):
            self.by_label.setdefault((graded.dataset, graded.label), []).append(graded)

    def graded(self, samples: Sequence[Sample], column: str = "") -> list[Graded]:
        finders = self._finders()
        return [graded for sample in samples if (graded := _load(sample, finders, column or self.labels[0]))]

    def example(self, rng: np.random.Generator) -> Example:
        graded = self._draw(rng)
        return {
            "image": self.augmented(graded, rng),
            "label": np.array(graded.label),
            "vcdr": np.array(graded.vcdr),
        }

    def augmented(self, graded: Graded, rng: np.random.Generator) -> np.ndarray:
        known = graded.disc
        frame = known.random_frame(rng, self.options["disc_diameters"], self.options["size"])
        pixels = view(known.picture, frame)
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
        evidence, vcdr = network(batch["image"])
        smoothed = 0.05 + 0.9 * batch["label"]
        return {
            "glaucoma": cross_entropy(evidence.mean((1, 2)), smoothed, torch.ones_like(smoothed)),
            "vcdr": 4 * (vcdr - batch["vcdr"]).abs().mean(),
        }

    def calibrate(self, model: Model) -> dict[str, Any]:
        finders = self._finders()
        rows, cases = [], []
        for sample in self.val:
            if found := outline_disc(sample, *finders):
                picture, measured = read_picture(sample.image), measure_disc(found.disc, found.cup, None)
                logit = judge_disc(model, picture, find_field(picture), found.disc).picture_logit
                rows.append([logit, *(measured[name] for name in self.measurements)])
                cases.append((sample.dataset, sample.numbers["glaucoma"]))
        return fit_score(np.array(rows), cases, self.options["prevalence"], self.options["specificity"])

    def _finders(self) -> tuple[Model, Model]:
        return Model(self.options["landmarks"]), Model(self.options["disc"])


def fit_score(
    features: np.ndarray, cases: list[tuple[str, float]], prevalence: float, specificity: float
) -> dict[str, Any]:
    """Logistic weights at `prevalence`, and the threshold that gives `specificity`.

    Both classes weigh the same within each data set, so that no weight stands in for the data set.
    """
    labels = np.array([label for _, label in cases])
    if len(set(labels)) < 2:
        raise WrongCall("a disc was found in only one class of the val split, so nothing can be calibrated")
    counts = Counter(cases)
    rarer = {name: max(min(counts[name, 0.0], counts[name, 1.0]), 1) for name, _ in cases}
    weights = np.array([rarer[name] / counts[name, label] for name, label in cases])
    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
    design = np.column_stack([np.ones(len(labels)), (features - mean) / spread])

    def cost(terms: np.ndarray) -> float:
        return weights @ np.logaddexp(0, (1 - 2 * labels) * (design @ terms)) + terms[1:] @ terms[1:] / 2

    offset, *fitted = minimize(cost, np.zeros(design.shape[1]), bounds=SIGNS[: design.shape[1]]).x
    slopes = np.array(fitted) / spread
    fitted_odds = weights[labels == 1].sum() / weights[labels == 0].sum()
    intercept = offset - slopes @ mean + np.log(prevalence / (1 - prevalence) / fitted_odds)
    chances, healthy = sigmoid(features @ slopes + intercept), labels == 0
    threshold = np.quantile(chances[healthy], specificity, weights=weights[healthy], method="inverted_cdf")
    terms = zip(("intercept", "picture", *MEASUREMENTS), (intercept, *slopes), strict=False)
    return {
        "weights": {name: round(float(value), 4) for name, value in terms},
        "prevalence": prevalence,
        "refer_above": round(float(threshold), 4),
        "val_specificity": specificity,
        "val_sensitivity": round(
            float(np.average(chances[~healthy] > threshold, weights=weights[~healthy])), 3
        ),
    }


def _load(sample: Sample, finders: tuple[Model, Model], column: str) -> Graded | None:
    found = outline_disc(sample, *finders, quick=True)
    if found is None or found.cup is None:
        return None
    picture = read_picture(sample.image)
    known = KnownDisc(picture, find_field(picture), found.disc.centre, found.disc.diameter)
    return Graded(sample.dataset, known, sample.numbers[column], found.cup.height / found.disc.height)
