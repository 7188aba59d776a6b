"""Glaucoma from few labels, by transfer from cataract and by MMD."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from eyeground.core.errors import WrongCall
from eyeground.datasets.manifest import Sample
from eyeground.models.model import Model
from eyeground.training.export import load_weights
from eyeground.training.losses.mmd import gaussian_mmd
from eyeground.training.networks.classifiers import Classifier
from eyeground.training.recipe import Batch, Example
from eyeground.training.recipes.glaucoma import Glaucoma, Graded

SHALLOW_STAGES = 3


class TransferMmd(Glaucoma):
    """An AlexNet-like network whose shallow layers come from `source`, a `transfer-source` model.

    The loss is cross-entropy plus `mmd` times the discrepancy between the deep features of source and
    target pictures. The input is a z-scored crop of the disc, black outside the field, which leaves out any
    burnt-in text. The score comes from the picture alone.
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
    }
    del defaults["encoder"], defaults["encoder_rate"]
    choices: ClassVar = {"network": ("alexnet", "googlenet", "resnet50", "vgg")}

    def network(self, pretrained: bool) -> nn.Module:
        network = Classifier(self.options["network"], self.options["size"], self.options["dropout"])
        if pretrained and self.options["source"] and self.options["network"] == "alexnet":
            shallow = tuple(f"trunk.body.stages.{stage}." for stage in range(SHALLOW_STAGES))
            load_weights(network, Model(self.options["source"]), only=shallow)
        return network

    def prepare(self) -> None:
        super().prepare()
        self.source: list[Graded] = []
        if self.options["mmd"]:
            rows = [
                sample for sample in self.samples if sample.split == "train" and "cataract" in sample.numbers
            ]
            self.source = self.graded(rows, "cataract")
            if not self.source:
                raise WrongCall(
                    "MMD needs train rows with a cataract label as its source; or use --set mmd=0"
                )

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
            terms["mmd"] = self.options["mmd"] * gaussian_mmd(features[count:], features[:count])
        return terms


class TransferSource(TransferMmd):
    """The same network on the related task, cataract. Its model is only a `source` for `transfer-mmd`."""

    task = "cataract"
    summary = "Tells cataract from a crop of the disc, as the source of a transfer."
    labels = ("cataract",)
    limits = ("It can't be used for analysis.",)
    defaults: ClassVar = TransferMmd.defaults | {"mmd": 0.0, "source": ""}

    def uses(self, sample: Sample) -> bool:
        return "cataract" in sample.numbers

    def calibrate(self, model: Model) -> dict[str, Any]:
        return {}
