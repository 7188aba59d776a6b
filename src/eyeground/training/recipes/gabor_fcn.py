"""Vessels from the green channel and its Gabor response."""

from functools import cached_property
from typing import Any, ClassVar

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from eyeground.core.metrics import dice
from eyeground.datasets.manifest import Sample
from eyeground.imaging.field import find_field
from eyeground.imaging.resample import view_mask
from eyeground.inference.vessels import gabor_scales, vessel_input
from eyeground.models.model import Model
from eyeground.readers.pictures import read_picture
from eyeground.training.augment import mostly_upright
from eyeground.training.calibration import best_mask_level
from eyeground.training.losses.masked import cross_entropy, dice_loss
from eyeground.training.networks.fcn import Fcn
from eyeground.training.recipe import Batch, Example, Recipe, answers

MOST_CHECKED_A_SET = 8


class GaborFcn(Recipe):
    """FCN-8s on patches. `gabor` lists the wavelet's scales in pixels, or is `none` for green alone.

    The score maps have 64 channels until the last transposed convolution, and the stages have batch norms.
    """

    task = "vessels"
    summary = "Segments vessels, without telling arteries from veins, after the Gabor paper."
    outputs = ("vessel",)
    labels = ("vessel",)
    limits = ("All vessels are of undecided kind, so there is no AVR.", "Thin vessels break up.")
    any_size = True
    needs_val = False
    defaults: ClassVar = {
        "batch": 6,
        "rate": 4e-3,
        "size": 160,
        "field_diameter": 1024,
        "rim_margin": 3,
        "gabor": "4.4,6.5,9.5",
        "skips": 1,
    }
    preprocessing = ("field_diameter", "rim_margin", "gabor")

    def uses(self, sample: Sample) -> bool:
        return "vessel" in sample.masks

    def input_shape(self) -> tuple[int, ...]:
        return 1 + len(gabor_scales(self.options)), self.options["size"], self.options["size"]

    def network(self, pretrained: bool) -> nn.Module:
        return Fcn(self.input_shape()[0], self.options["skips"])

    def prepare(self) -> None:
        self.images = self.pool(self.train, self._load)

    def example(self, rng: np.random.Generator) -> Example:
        """The response is the same at every angle, so it is computed once and turned with the picture."""
        planes, size = self.images.draw(rng), self.options["size"]
        centre = rng.uniform(0.15, 0.85, 2) * planes.shape[:0:-1]
        matrix = cv2.getRotationMatrix2D(tuple(centre), mostly_upright(rng), np.exp(rng.normal(0, 0.08)))
        matrix[:, 2] += size / 2 - centre
        patch = np.stack([cv2.warpAffine(plane, matrix, (size, size)) for plane in planes])[
            ..., :: rng.choice([-1, 1])
        ]
        return {"image": patch[:-1] * np.exp(rng.normal(0, 0.15)), "vessel": patch[-1:]}

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        (logits,) = network(batch["image"])
        truth, weight = batch["vessel"], torch.ones_like(logits)
        return {
            "vessel": cross_entropy(logits, truth, weight),
            "dice": 0.5 * dice_loss(logits, truth, weight, axes=(0, 1, 2, 3)),
        }

    def validate(self, network: nn.Module) -> dict[str, float]:
        if not self.val:
            return {}
        scores = [
            dice(answers(network, [each[:-1]])[0][0, 0].numpy() > 0, each[-1] > 0.5) for each in self._checked
        ]
        return {"val_dice": float(np.mean(scores))}

    def calibrate(self, model: Model) -> dict[str, Any]:
        maps = [(model.run(each[None, :-1])["vessel"][0, 0], each[-1] > 0.5) for each in self._checked]
        return {"vessel": best_mask_level(maps)}

    @cached_property
    def _checked(self) -> list[np.ndarray]:
        """The val split, or without one some of the training pictures."""
        return [self._load(sample) for sample in self.thinned(self.val or self.train, MOST_CHECKED_A_SET)]

    def _load(self, sample: Sample) -> np.ndarray:
        """The network's input with the mask as a last plane."""
        picture = read_picture(sample.image)
        image, inside, frame = vessel_input(self.options, picture, find_field(picture), mirrored=False)
        return np.concatenate([image, [view_mask(sample.mask("vessel"), frame) * inside]])
