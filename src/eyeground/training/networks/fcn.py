"""FCN-8s: five pooled stages, climbed back by transposed convolutions."""

from itertools import pairwise

from torch import Tensor, nn

from eyeground.training.networks.blocks import Residual, convolution

WIDTHS = (16, 32, 64, 64, 96)
# Two maps, as in the original, could not say where in its 8 by 8 pixels a cell's vessel runs.
SCORE_MAPS = 64
#: The stages that end in pool4 and pool3.
FUSED = (3, 2)


class Fcn(nn.Module):
    """With `skips` it fuses pool5, pool4 and pool3; without, it has pool5 alone."""

    later_heads = ("deeper.",)

    def __init__(self, channels: int, skips: bool) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Sequential(convolution(before, after), nn.MaxPool2d(2))
            for before, after in pairwise((channels, *WIDTHS))
        )
        self.deeper = nn.ModuleDict({str(level): Residual(WIDTHS[level]) for level in FUSED})
        # They start as the identity, so that training can go on from a model without them.
        for block in self.deeper.values():
            nn.init.zeros_(block.get_parameter("second.1.weight"))
        self.deepest = nn.Sequential(nn.Dropout2d(0.1), convolution(WIDTHS[-1], SCORE_MAPS, 1))
        self.doublings = nn.ModuleList(nn.ConvTranspose2d(SCORE_MAPS, SCORE_MAPS, 4, 2, 1) for _ in range(2))
        self.skips = nn.ModuleList(convolution(WIDTHS[level], SCORE_MAPS, 1)[:2] for level in FUSED if skips)
        self.head = nn.ConvTranspose2d(SCORE_MAPS, 2, 16, 8, 4)

    def forward(self, image: Tensor) -> tuple[Tensor]:
        pools = [image]
        for level, stage in enumerate(self.stages):
            pooled = stage(pools[-1])
            pools.append(self.deeper[str(level)](pooled) if level in FUSED else pooled)
        scores = self.deepest(pools[5])
        for index, doubling in enumerate(self.doublings):
            scores = doubling(scores)
            scores = (scores + self.skips[index](pools[4 - index]) if self.skips else scores).relu()
        scores = self.head(scores)
        # A softmax over two classes is the sigmoid of their difference.
        return (scores[:, 1:] - scores[:, :1],)
