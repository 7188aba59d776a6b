"""One small encoder for the kind of a picture, its quality and its faults."""

import torch
from torch import Tensor, nn

from eyeground.training.networks.blocks import convolution
from eyeground.training.networks.pretrained import Encoder

WIDTH = 128


class TriageNet(nn.Module):
    later_heads = ("wide_head.",)

    def __init__(self, encoder: str, pretrained: bool, kinds: int, faults: int) -> None:
        super().__init__()
        self.encoder = Encoder(encoder, pretrained)
        self.neck = convolution(self.encoder.widths[-1], WIDTH, 1)
        self.head = nn.Linear(2 * WIDTH, kinds + 1 + faults)
        self.wide_head = nn.Linear(2 * WIDTH, 1)
        self.kinds = kinds

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        features = self.neck(self.encoder(image)[-1])
        pooled = torch.cat([features.mean((2, 3)), features.amax((2, 3)) / 4], dim=1)
        logits, wide = self.head(pooled), self.wide_head(pooled)[:, 0]
        return logits[:, : self.kinds], logits[:, self.kinds], logits[:, self.kinds + 1 :], wide
