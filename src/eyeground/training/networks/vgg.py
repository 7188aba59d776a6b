"""VGG-16 at any width, and the fully convolutional networks on it."""

from collections.abc import Sequence
from itertools import pairwise

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from eyeground.training.networks.blocks import convolution

STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
FULLY_CONNECTED = 4096


class Vgg(nn.Module):
    """The five stages before their pooling, and then the fully connected layers as convolutions.

    It has batch norms, which short runs need. From ImageNet it keeps each layer's strongest filters.
    """

    def __init__(self, width: float, pretrained: bool) -> None:
        super().__init__()
        self.widths = [round(width * maps) for maps, _ in STAGES] + [round(width * FULLY_CONNECTED / 8)]
        self.stages = nn.ModuleList(
            nn.Sequential(convolution(before, after), *(convolution(after, after) for _ in range(depth - 1)))
            for (before, after), (_, depth) in zip(pairwise([3, *self.widths]), STAGES, strict=False)
        )
        last = self.widths[-1]
        self.stages.append(nn.Sequential(convolution(self.widths[-2], last), convolution(last, last, 1)))
        if pretrained:
            self._take_filters(timm.create_model("vgg16.tv_in1k", pretrained=True))

    def forward(self, image: Tensor) -> list[Tensor]:
        levels = [self.stages[0](image)]
        for stage in list(self.stages)[1:]:
            levels.append(stage(functional.max_pool2d(levels[-1], 2)))
        return levels

    @torch.no_grad()
    def _take_filters(self, source: nn.Module) -> None:
        ours, theirs = (
            [layer for layer in net.modules() if isinstance(layer, nn.Conv2d)] for net in (self, source)
        )
        kept = torch.arange(3)
        for layer, original in zip(ours, theirs, strict=True):
            weight = functional.adaptive_avg_pool2d(original.weight[:, kept], layer.weight.shape[-1])
            kept = weight.abs().sum((1, 2, 3)).topk(layer.out_channels).indices
            layer.weight.copy_(weight[kept])


class FusedScores(nn.Module):
    """Two score maps from each of some levels, added at half size. Its logit is their difference."""

    def __init__(self, encoder: Vgg, levels: Sequence[int]) -> None:
        super().__init__()
        self.encoder, self.levels = encoder, levels
        self.heads = nn.ModuleList(nn.Conv2d(encoder.widths[level], 2, 1) for level in levels)

    def forward(self, image: Tensor) -> tuple[Tensor]:
        features = self.encoder(image)
        maps = [head(features[level]) for head, level in zip(self.heads, self.levels, strict=True)]
        size = features[1].shape[2:]
        scores = torch.stack([functional.interpolate(each, size, mode="bilinear") for each in maps]).sum(
            dim=0
        )
        return (scores[:, 1:] - scores[:, :1],)
