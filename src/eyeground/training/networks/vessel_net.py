"""A narrow U-Net that is cheap enough for a megapixel."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from eyeground.training.networks.blocks import Decoder, Residual, convolution

WIDTHS = (16, 32, 48, 64, 96)


class VesselNet(nn.Module):
    """Vessel logits at full size, and artery and vein logits (given a vessel) at half size.

    No layer works at full size: each half-size cell predicts its own four pixels.
    """

    def __init__(self) -> None:
        super().__init__()
        stages = [nn.Sequential(convolution(3, WIDTHS[0], 6, 2), convolution(WIDTHS[0], WIDTHS[0]))]
        for level, (before, after) in enumerate(pairwise(WIDTHS)):
            body = Residual(after) if level else convolution(after, after)
            stages.append(nn.Sequential(convolution(before, after, stride=2), body))
        self.stages = nn.ModuleList(stages)
        self.decoder = Decoder(WIDTHS, WIDTHS[:-1])
        self.head = nn.Conv2d(WIDTHS[0], 6, 1)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        pyramid = [image]
        for stage in self.stages:
            pyramid.append(stage(pyramid[-1]))
        logits = self.head(self.decoder(pyramid[1:]))
        return functional.pixel_shuffle(logits[:, :4], 2), logits[:, 4:]
