"""Networks on an ImageNet encoder."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn

from eyeground.core.errors import WrongCall
from eyeground.training.networks.blocks import Decoder


class Encoder(nn.Module):
    """A timm MobileNet or EfficientNet without its classifier: features at strides 2, 4, 8, 16 and 32."""

    def __init__(self, name: str, pretrained: bool, channels: int = 3) -> None:
        super().__init__()
        if not name.startswith(("mobilenetv3", "efficientnet")) or not timm.is_model(name):
            raise WrongCall(f"{name} is not a MobileNetV3 or EfficientNet of timm")
        source = timm.create_model(name, pretrained=pretrained, in_chans=channels)
        self.stem = nn.Sequential(source.get_submodule("conv_stem"), source.get_submodule("bn1"))
        # MobileNetV3 ends on a wide 1x1 layer that only its classifier needs.
        stages = list(source.get_submodule("blocks").children())
        self.stages = nn.ModuleList(stages[:-1] if name.startswith("mobilenetv3") else stages)
        with torch.no_grad():
            self.widths = [level.shape[1] for level in self.eval()(torch.zeros(1, channels, 64, 64))]
        self.train()

    def forward(self, image: Tensor) -> list[Tensor]:
        pyramid = [self.stem(image)]
        for stage in self.stages:
            features = stage(pyramid[-1])
            if features.shape[-1] == pyramid[-1].shape[-1]:
                pyramid.pop()
            pyramid.append(features)
        return pyramid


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
