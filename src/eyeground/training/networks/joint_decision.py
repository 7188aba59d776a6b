"""Decision layers at several depths of one encoder."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from eyeground.training.networks.blocks import convolution


class JointDecisionNet(nn.Module):
    """Each head maps evidence for each disease against normal; the strongest places decide.

    A lesion is local, so a soft maximum suits it better than a mean, and the maps show why.
    """

    def __init__(self, encoder: Any, depths: int, diseases: int) -> None:
        """The heads sit on the last `depths` levels of `encoder`, which lists their `widths`."""
        super().__init__()
        self.encoder = encoder
        self.necks = nn.ModuleList(convolution(width, 48) for width in encoder.widths[-depths:])
        self.heads = nn.ModuleList(nn.Conv2d(48, diseases, 1) for _ in range(depths))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        levels = self.encoder(image)[-len(self.heads) :]
        maps = [
            3 * head(neck(level)) for neck, head, level in zip(self.necks, self.heads, levels, strict=True)
        ]
        pooled = [found.flatten(2).logsumexp(2) - math.log(found.shape[2] * found.shape[3]) for found in maps]
        logits = functional.pad(torch.stack(pooled, dim=1), (1, 0))
        # The finer heads see too little to show why, so the picture comes from the two deepest.
        finer = maps[-2:][0]
        deepest = functional.interpolate(maps[-1], finer.shape[2:], mode="bilinear")
        return logits, ((finer + deepest).amax(dim=1) / 4 - 1).sigmoid()
