"""Heat maps of the disc and the fovea, with "out of view" as one more place."""

import torch
from torch import Tensor, nn

from eyeground.training.networks.blocks import Decoder, convolution
from eyeground.training.networks.pretrained import Encoder

CONTEXT_WIDTH = 64


class LandmarkNet(nn.Module):
    later_heads = ("turn_head.",)

    def __init__(self, encoder: str, pretrained: bool) -> None:
        super().__init__()
        self.encoder = Encoder(encoder, pretrained)
        self.context = convolution(self.encoder.widths[-1], CONTEXT_WIDTH)
        self.decoder = Decoder([*self.encoder.widths[-3:-1], CONTEXT_WIDTH], (32, 48))
        self.map_head = nn.Conv2d(32, 3, 1)
        self.picture_head = nn.Linear(2 * CONTEXT_WIDTH, 3)
        self.turn_head = nn.Sequential(
            convolution(CONTEXT_WIDTH, CONTEXT_WIDTH), nn.Conv2d(CONTEXT_WIDTH, 2, 1)
        )

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        *_, fine, middle, coarse = self.encoder(image)
        context = self.context(coarse)
        maps = self.map_head(self.decoder([fine, middle, context])).flatten(2)
        overall = self.picture_head(torch.cat([context.mean((2, 3)), context.amax((2, 3))], dim=1))
        # The factor lets sharp peaks form within a short run.
        places = 3 * torch.cat([maps[:, :2], overall[:, :2, None]], dim=2)
        return places, maps[:, 2] - 1.4, overall[:, 2], 3 * self.turn_head(context).mean((2, 3))
