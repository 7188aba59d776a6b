"""One small encoder for the kind of a picture, its quality and its faults."""

import torch
from torch import Tensor, nn

from eyeground.training.networks.blocks import convolution
from eyeground.training.networks.pretrained import Encoder

WIDTH = 128


class TriageNet(nn.Module):
    def __init__(self, encoder: str, pretrained: bool, kinds: int, faults: int) -> None:
        super().__init__()
        self.encoder = Encoder(encoder, pretrained)
        self.neck = convolution(self.encoder.widths[-1], WIDTH, 1)
        self.head = nn.Linear(2 * WIDTH, kinds + 1 + faults)
        self.kinds = kinds

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.neck(self.encoder(image)[-1])
        logits = self.head(torch.cat([features.mean((2, 3)), features.amax((2, 3)) / 4], dim=1))
        return logits[:, : self.kinds], logits[:, self.kinds], logits[:, self.kinds + 1 :]
