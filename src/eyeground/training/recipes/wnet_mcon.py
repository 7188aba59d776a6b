"""Disc and cup together, in polar coordinates (Yuan et al. 2020, doi 10.7507/1001-5515.201909006)."""

from dataclasses import replace
from typing import Any, ClassVar

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from eyeground.datasets.manifest import Sample
from eyeground.imaging.frames import inside_field
from eyeground.imaging.resample import resample, view
from eyeground.inference.disc import crop_input
from eyeground.training.losses.masked import dice_loss
from eyeground.training.networks.wnet import CupNet
from eyeground.training.recipe import Batch, Example
from eyeground.training.recipes.disc import Disc

FOCUS = 2
LAST_WEIGHT, SIDE_WEIGHT = 0.6, 0.1


class WnetMcon(Disc):
    """Two U-Nets in cascade with Mcon blocks, an image pyramid, four side outputs and the polar prior.

    The crop's radius is 2.2 disc radii, so that the prior never cuts a cup. The two unnamed branches of the
    Mcon block are 1x1 and 3x3, and the focal loss has the exponent 2.
    """

    summary = "Segments the optic disc and cup in polar coordinates, after the W-Net paper."
    defaults: ClassVar = {
        "batch": 6,
        "school_sd": Disc.defaults["school_sd"],
        "rate": 4e-3,
        "size": 192,
        "grid": 128,
        "disc_diameters": 2.2,
        "enhanced": 1,
        "shape": "wnet",
        "width": 16,
        "mcon": 1,
        "polar": 1,
        "landmarks": "shipped:landmarks",
    }
    choices: ClassVar = {"shape": ("unet", "mnet", "wnet"), "enhanced": (1,), "grid": range(48, 1025, 8)}
    preprocessing = ("size", "disc_diameters", "enhanced")

    def uses(self, sample: Sample) -> bool:
        return "cup" in sample.masks

    def input_shape(self) -> tuple[int, ...]:
        return 6, self.options["size"], self.options["size"]

    def network(self, pretrained: bool) -> nn.Module:
        chosen = self.options
        return CupNet(
            chosen["shape"], chosen["width"], chosen["mcon"], chosen["grid"], chosen["size"], chosen["polar"]
        )

    def example(self, rng: np.random.Generator) -> Example:
        outlined = self.images.draw(rng)
        known, picture = outlined.disc, outlined.disc.picture
        frame = known.random_frame(rng, self.options["disc_diameters"], self.options["size"])
        frame = replace(frame, angle_deg=180 * int(rng.integers(2)))
        pixels = _jitter(view(picture, frame), rng)
        labels = resample(outlined.labels, frame, (picture.width, picture.height), sharp=False)
        image = crop_input(pixels, inside_field(known.field, frame), self.options)
        return {"image": image, "target": labels.transpose(2, 0, 1) / np.float32(255)}

    def losses(self, network: Any, batch: Batch) -> dict[str, Tensor]:
        target = network.on_grid(batch["target"])
        target = torch.cat([target, 1 - target[:, :1]], dim=1)
        *sides, last = network.side_outputs(batch["image"])
        terms = {
            f"side{index}": SIDE_WEIGHT * dice_and_focal(side, target) for index, side in enumerate(sides, 1)
        }
        return terms | {"last": LAST_WEIGHT * dice_and_focal(last, target)}


def dice_and_focal(logits: Tensor, target: Tensor) -> Tensor:
    """Each channel is a label of its own."""
    surprise = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    focal = ((logits.sigmoid() - target).abs() ** FOCUS * surprise).mean()
    return dice_loss(logits, target, torch.ones_like(target[:1, :, :1, :1])) + focal


def _jitter(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """In hue, saturation and value."""
    levels = np.arange(256)
    gains = np.exp(rng.normal(0, 0.15, 2))
    curves = np.dstack(
        [(levels + rng.integers(-4, 5)) % 180, *(np.minimum(levels * gain, 255) for gain in gains)]
    )
    return cv2.cvtColor(
        cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), curves.astype(np.uint8)), cv2.COLOR_HSV2RGB
    )
