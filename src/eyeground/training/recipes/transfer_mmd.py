"""Glaucoma from few labels, by transfer from cataract and by MMD."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from eyeground.core.errors import WrongCall
from eyeground.datasets.manifest import Sample
from eyeground.datasets.subsets import share_of_patients
from eyeground.models.model import Model
from eyeground.training.calibration import fit_score, operating_point
from eyeground.training.export import load_weights
from eyeground.training.losses.mmd import gaussian_mmd
from eyeground.training.networks.classifiers import Classifier
from eyeground.training.recipe import Batch, Example
from eyeground.training.recipes.glaucoma import Glaucoma

SHALLOW_STAGES = 3
TASKS = ("cataract", "glaucoma")
#: The same for every run, so that a source model never saw another run's target.
DEALING_SEED = 0


class TransferMmd(Glaucoma):
    """An AlexNet-like network whose shallow layers come from `source`, a `transfer-source` model.

    The loss is cross-entropy plus `mmd` times the discrepancy between the deep features of source and
    target pictures. The input is a z-scored crop of the disc, black outside the field, which leaves out any
    burnt-in text. The score comes from the picture alone.

    No patient is in both the source and the target: of those with both labels, `source_share` go to the source.
    Batches hold both classes equally, so for the discrepancy they are weighted back to the target's prevalence,
    which the source is taken to share. `labelled` keeps about so many target photographs, picked by the seed `draw`.
    """

    summary = "Scores glaucoma from a crop of the disc alone, after the transfer paper."
    outputs = ("evidence",)
    measurements = ()
    defaults: ClassVar = Glaucoma.defaults | {
        "rate": 2e-3,
        "size": 96,
        "disc_diameters": 2.0,
        "network": "alexnet",
        "dropout": 0.2,
        "source": "shipped:transfer-source",
        "mmd": 0.25,
        "source_share": 0.5,
        "labelled": 0,
        "draw": 0,
    }
    del (
        defaults["encoder"],
        defaults["encoder_rate"],
        defaults["frozen"],
        defaults["mentors"],
        defaults["mentor_rate"],
        defaults["ungraded"],
        defaults["blended"],
    )
    choices: ClassVar = {**Glaucoma.choices, "network": ("alexnet", "googlenet", "resnet50", "vgg")}

    def __init__(self, samples: Sequence[Sample], options: Mapping[str, Any], weights: Mapping[str, float]):
        if not 0 <= options["source_share"] < 1:
            raise WrongCall("source_share is from 0 to under 1")
        self.source_rows, target = source_and_target(samples, options["source_share"])
        if 0 < options["labelled"] < len(target):
            target = share_of_patients(
                target, options["labelled"] / len(target), self.classes, options["draw"]
            )
        own = target if self.task == "glaucoma" else self.source_rows
        super().__init__([*own, *(sample for sample in samples if sample.split != "train")], options, weights)
        self.samples = samples

    def uses(self, sample: Sample) -> bool:
        return self.labels[0] in sample.numbers

    def network(self, pretrained: bool) -> nn.Module:
        network = Classifier(self.options["network"], self.options["size"], self.options["dropout"])
        if pretrained and self.options["source"] and self.options["network"] == "alexnet":
            shallow = tuple(f"trunk.body.stages.{stage}." for stage in range(SHALLOW_STAGES))
            load_weights(network, Model(self.options["source"]), only=shallow)
        return network

    def prepare(self) -> None:
        super().prepare()
        self.source = self.graded(self.source_rows, "cataract") if self.options["mmd"] else []
        if self.options["mmd"] and not self.source:
            raise WrongCall("MMD needs train rows with a cataract label as its source; or use --set mmd=0")
        self.prevalence = float(np.mean([sample.numbers[self.labels[0]] for sample in self.learnt_from]))

    def example(self, rng: np.random.Generator) -> Example:
        example = super().example(rng)
        if self.source:
            example["source"] = self.augmented(self.source[int(rng.integers(len(self.source)))], rng)
        return example

    def losses(self, network: Any, batch: Batch) -> dict[str, Tensor]:
        count = len(batch["image"])
        features = network.features(
            torch.cat([batch["image"], batch["source"]]) if self.source else batch["image"]
        )
        logits = network.head(features[:count])[:, 0]
        terms = {"label": functional.binary_cross_entropy_with_logits(logits, batch["label"])}
        if self.source:
            weights = at_prevalence(batch["label"], self.prevalence)
            terms["mmd"] = self.options["mmd"] * gaussian_mmd(
                features[count:], features[:count], weights=weights
            )
        return terms


class TransferSource(TransferMmd):
    """The same network on the related task, cataract. Its model is only a `source` for `transfer-mmd`."""

    task = "cataract"
    summary = "Tells cataract from a crop of the disc, as the source of a transfer."
    labels = ("cataract",)
    limits = ("It can't be used for analysis.",)
    defaults: ClassVar = TransferMmd.defaults | {"mmd": 0.0, "source": ""}

    def calibrate(self, model: Model) -> dict[str, Any]:
        """So that the card shows how well the source task was learnt."""
        images, labels = self._checked
        logits = np.array([model.run(image[None])["evidence"].mean() for image in images])
        cases = [("val", label) for label in labels]
        weights, chances = fit_score({"picture": logits}, cases, self.options["prevalence"])
        return {"weights": weights} | operating_point(chances, cases, self.options["specificity"])


def source_and_target(samples: Sequence[Sample], source_share: float) -> tuple[list[Sample], list[Sample]]:
    """The training rows for cataract and for glaucoma, with no patient in both."""
    source, target = (
        [sample for sample in samples if sample.split == "train" and column in sample.numbers]
        for column in TASKS
    )
    in_source = {_person(sample) for sample in source}
    both = [sample for sample in target if _person(sample) in in_source]
    given = share_of_patients(
        both, source_share, lambda row: tuple(map(row.numbers.get, TASKS)), DEALING_SEED
    )
    of_source = set(map(_person, given if source_share else ()))
    target = [sample for sample in target if _person(sample) not in of_source]
    of_target = set(map(_person, target))
    return [sample for sample in source if _person(sample) not in of_target], target


def at_prevalence(labels: Tensor, prevalence: float) -> Tensor:
    """Weights under which a batch's positives make up that share."""
    positives = labels.sum()
    return labels * prevalence / positives.clamp(min=1) + (1 - labels) * (1 - prevalence) / (
        len(labels) - positives
    ).clamp(min=1)


def _person(sample: Sample) -> tuple[str, str]:
    return sample.dataset, sample.patient
