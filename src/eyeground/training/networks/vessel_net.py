"""Vessel networks. Each gives vessel logits at full size, and at half size those of artery and vein, given a vessel."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from eyeground.training.networks.blocks import Decoder, Residual, convolution
from eyeground.training.networks.pretrained import Encoder


class Separable(nn.Module):
    """A residual block that filters each channel alone and then mixes them."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.filter = nn.Sequential(
            nn.Conv2d(width, width, kernel, padding=kernel // 2, groups=width, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
        )
        self.mix = convolution(width, width, 1)[:2]

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(features + self.mix(self.filter(features)))


class Heads(nn.Module):
    """From features at half size, of which each cell predicts its own four pixels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.vessel = nn.Conv2d(width, 4, 1)
        self.kind = nn.Conv2d(width, 2, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        return functional.pixel_shuffle(self.vessel(features), 2), self.kind(features)


class VesselNet(nn.Module):
    """A U-Net that is cheap enough for a megapixel, and sees far enough to follow a vessel to its trunk."""

    WIDTHS = (16, 32, 48, 80, 144)
    #: The kernels of each level's blocks, on the way down and on the way up.
    DOWN = ((3, 3), (3, 5), (5, 5, 5), (7, 7, 7, 7))
    UP = ((3,), (3, 3, 3), (5, 3), (5, 5))

    def __init__(self) -> None:
        super().__init__()
        self.stem = convolution(3, self.WIDTHS[0], 4, 2)
        self.down = nn.ModuleList(
            nn.Sequential(convolution(before, after, stride=2), *(Separable(after, each) for each in kernels))
            for (before, after), kernels in zip(pairwise(self.WIDTHS), self.DOWN, strict=True)
        )
        self.lift = nn.ModuleList(convolution(low, width, 1)[:2] for width, low in pairwise(self.WIDTHS))
        self.up = nn.ModuleList(
            nn.Sequential(*(Separable(width, each) for each in kernels))
            for width, kernels in zip(self.WIDTHS, self.UP, strict=False)
        )
        self.heads = Heads(self.WIDTHS[0])

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        pyramid = [self.stem(image)]
        for stage in self.down:
            pyramid.append(stage(pyramid[-1]))
        features = pyramid.pop()
        for level in reversed(range(len(self.up))):
            lifted = functional.interpolate(self.lift[level](features), scale_factor=2.0, mode="nearest")
            features = self.up[level](lifted + pyramid.pop())
        return self.heads(features)


class VesselMentor(nn.Module):
    """A pretrained encoder for context, beside a few layers of its own for detail."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.stem = nn.Sequential(convolution(3, 32, 6, 2), convolution(32, 32))
        self.decoder = Decoder((32, *encoder.widths[1:]), (32, 64, 128, 192))
        self.finish = Residual(32)
        self.heads = Heads(32)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return self.heads(self.finish(self.decoder([self.stem(image), *self.encoder(image)[1:]])))


class NarrowUNet(nn.Module):
    """Release 0.1's network, so that training can go on from its models."""

    WIDTHS = (16, 32, 48, 64, 96)

    def __init__(self) -> None:
        super().__init__()
        first = self.WIDTHS[0]
        stages = [nn.Sequential(convolution(3, first, 6, 2), convolution(first, first))]
        for level, (before, after) in enumerate(pairwise(self.WIDTHS)):
            body = Residual(after) if level else convolution(after, after)
            stages.append(nn.Sequential(convolution(before, after, stride=2), body))
        self.stages = nn.ModuleList(stages)
        self.decoder = Decoder(self.WIDTHS, self.WIDTHS[:-1])
        self.head = nn.Conv2d(first, 6, 1)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        pyramid = [image]
        for stage in self.stages:
            pyramid.append(stage(pyramid[-1]))
        logits = self.head(self.decoder(pyramid[1:]))
        return functional.pixel_shuffle(logits[:, :4], 2), logits[:, 4:]
