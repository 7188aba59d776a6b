"""Decision layers at several depths of one encoder."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from eyeground.training.networks.blocks import convolution
from eyeground.training.networks.pretrained import Encoder

DEPTHS = 3


class JointDecisionNet(nn.Module):
    """Each head maps evidence for each disease against normal; the strongest places decide.

    A lesion is local, so a soft maximum suits it better than a mean, and the maps show why.
    """

    def __init__(self, encoder: str, pretrained: bool, diseases: int) -> None:
        super().__init__()
        self.encoder = Encoder(encoder, pretrained, channels=1)
        self.necks = nn.ModuleList(convolution(width, 48) for width in self.encoder.widths[-DEPTHS:])
        self.heads = nn.ModuleList(nn.Conv2d(48, diseases, 1) for _ in range(DEPTHS))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        levels = self.encoder(image)[-DEPTHS:]
        maps = [
            3 * head(neck(level)) for neck, head, level in zip(self.necks, self.heads, levels, strict=True)
        ]
        pooled = [found.flatten(2).logsumexp(2) - math.log(found.shape[2] * found.shape[3]) for found in maps]
        logits = functional.pad(torch.stack(pooled, dim=1), (1, 0))
        # The finest head sees too little to show why, so the picture comes from the two deeper ones.
        deepest = functional.interpolate(maps[-1], scale_factor=2.0, mode="bilinear")
        return logits, ((maps[-2] + deepest).amax(dim=1) / 4 - 1).sigmoid()
