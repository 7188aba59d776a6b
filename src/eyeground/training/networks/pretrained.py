"""Networks on a pretrained encoder."""

import logging
from collections.abc import Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from eyeground.core.errors import WrongCall
from eyeground.training.networks.blocks import Decoder

STRIDES = (2, 4, 8, 16, 32)


class Encoder(nn.Module):
    """Any timm network's features at the `STRIDES`.

    A fine level that it lacks is the image's own pixels, and a coarse one is pooled from the level before.
    """

    def __init__(self, name: str, pretrained: bool, channels: int = 3) -> None:
        super().__init__()
        if not timm.is_model(name):
            raise WrongCall(f"timm has no network {name}")
        # It would warn of the classifier's weights, which nothing needs.
        logging.getLogger("timm").setLevel(logging.ERROR)
        self.is_transformer = name.startswith(("vit", "deit", "eva"))
        extra: dict[str, Any] = {"dynamic_img_size": True, "out_indices": 1} if self.is_transformer else {}
        body: Any = timm.create_model(name, pretrained, in_chans=channels, features_only=True, **extra)
        if name.startswith("mobilenetv3"):
            # It ends on a wide 1x1 layer that only its classifier needs.
            body.blocks[-1] = nn.Identity()
        self.body, self.strides = body, body.feature_info.reduction()
        with torch.no_grad():
            self.widths = [level.shape[1] for level in self.eval()(torch.zeros(1, channels, 64, 64))]
        self.train()

    def freeze(self, levels: int) -> None:
        """Keep the weights behind the first so many `levels`, whose gradients cost a CPU the most."""
        if not levels:
            return
        weights = list(self.parameters())
        last = self.eval()(torch.zeros(1, 3, 64, 64))[levels - 1]
        for weight, gradient in zip(
            weights, torch.autograd.grad(last.sum(), weights, allow_unused=True), strict=True
        ):
            weight.requires_grad_(gradient is None)
        self.train()

    def forward(self, image: Tensor) -> list[Tensor]:
        if self.is_transformer:
            # Whatever its patches' size, each then stands for 16 pixels.
            size = [side // 16 * self.strides[-1] for side in image.shape[2:]]
            levels = {16: self.body(functional.interpolate(image, size, mode="bilinear"))[-1]}
        else:
            levels = dict(zip(self.strides, self.body(image), strict=True))
        for stride in STRIDES:
            if stride < min(self.strides):
                levels[stride] = functional.pixel_unshuffle(image, stride)
            elif stride not in levels:
                levels[stride] = functional.avg_pool2d(levels[stride // 2], 2)
        return [levels[stride] for stride in STRIDES]


class UNet(nn.Module):
    """Maps at the stride of the decoder's finest level: 2 with four widths, 4 with three, and so on."""

    def __init__(self, encoder: Any, widths: Sequence[int], maps: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.levels = len(widths) + 1
        self.decoder = Decoder(encoder.widths[-self.levels :], widths)
        self.head = nn.Conv2d(widths[0], maps, 1)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return (self.head(self.decoder(self.encoder(image)[-self.levels :])),)
