"""A classifier whose logit is the mean of a map, so that it shows what it looked at."""

from torch import Tensor, nn

from eyeground.training.networks.blocks import convolution
from eyeground.training.networks.pretrained import Encoder


class EvidenceNet(nn.Module):
    """The evidence map, and a guess of the vCDR that steers training towards the cup."""

    def __init__(self, encoder: str, pretrained: bool, side: int | None = None) -> None:
        super().__init__()
        self.enlarge = nn.Upsample(side, mode="bilinear") if side else nn.Identity()
        self.encoder = Encoder(encoder, pretrained)
        self.neck = nn.Sequential(convolution(self.encoder.widths[-1], 192, 1), nn.Dropout2d(0.2))
        self.head = nn.Conv2d(192, 2, 1)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.head(self.neck(self.encoder(self.enlarge(image))[-1]))
        return 2 * maps[:, 0], 0.5 + 0.25 * maps[:, 1].mean((1, 2))
