"""U-Net, M-Net and W-Net, with plain or Mcon blocks (Yuan et al. 2020)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from eyeground.training.networks.polar import Polar, wrapped

LEVELS = 4
#: Disc, cup and background.
MAPS = 3
#: The share of the radius beyond which the prior allows no disc, and no cup.
PRIOR_REACH = (2 / 3, 1 / 2)
RULED_OUT = 20.0


class Layer(nn.Module):
    """Convolution, batch norm and ReLU. With `wraps`, the first and the last column are neighbours."""

    def __init__(self, before: int, after: int, kernel: tuple[int, int], wraps: bool) -> None:
        super().__init__()
        self.wrap = kernel[1] // 2 if wraps else 0
        padding = (kernel[0] // 2, kernel[1] // 2 - self.wrap)
        self.body = nn.Sequential(
            nn.Conv2d(before, after, kernel, padding=padding, bias=False), nn.BatchNorm2d(after)
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.body(wrapped(features, self.wrap) if self.wrap else features).relu()


class Mcon(nn.Module):
    """Four branches of a quarter of the kernels each, joined with a skip; then 3x3 and 1x1 with an outer skip."""

    def __init__(self, before: int, after: int, wraps: bool) -> None:
        super().__init__()
        quarter = after // 4
        self.branches = nn.ModuleList(
            nn.Sequential(
                *(
                    Layer(quarter if index else before, quarter, kernel, wraps)
                    for index, kernel in enumerate(kernels)
                )
            )
            for kernels in ([(1, 1)], [(3, 3)], [(3, 3), (3, 3)], [(1, 7), (7, 1)])
        )
        self.skip = nn.Identity() if before == after else nn.Conv2d(before, after, 1, bias=False)
        self.tail = nn.Sequential(Layer(after, after, (3, 3), wraps), Layer(after, after, (1, 1), wraps))

    def forward(self, features: Tensor) -> Tensor:
        skipped = self.skip(features)
        return self.tail(torch.cat([branch(features) for branch in self.branches], dim=1) + skipped) + skipped


def block(before: int, after: int, mcon: bool, wraps: bool) -> nn.Module:
    if mcon:
        return Mcon(before, after, wraps)
    return nn.Sequential(Layer(before, after, (3, 3), wraps), Layer(after, after, (3, 3), wraps))


class UShape(nn.Module):
    """One encoder and decoder. `extra` is the width of what joins the encoder at each level."""

    def __init__(self, widths: list[int], extra: list[int], mcon: bool, wraps: bool) -> None:
        super().__init__()
        above = [0, *widths[:-1]]
        self.down = nn.ModuleList(
            block(above[level] + extra[level], widths[level], mcon, wraps) for level in range(LEVELS)
        )
        self.lift = nn.ModuleList(
            nn.Conv2d(widths[level + 1], widths[level], 1) for level in range(LEVELS - 1)
        )
        self.up = nn.ModuleList(
            block(2 * widths[level], widths[level], mcon, wraps) for level in range(LEVELS - 1)
        )

    def forward(self, joining: list[list[Tensor]]) -> list[Tensor]:
        levels: list[Tensor] = []
        for stage, inputs in zip(self.down, joining, strict=True):
            levels.append(
                stage(torch.cat([*(functional.max_pool2d(last, 2) for last in levels[-1:]), *inputs], dim=1))
            )
        for level in reversed(range(LEVELS - 1)):
            lifted = functional.interpolate(self.lift[level](levels[level + 1]), scale_factor=2.0)
            levels[level] = self.up[level](torch.cat([lifted, levels[level]], dim=1))
        return levels


class CupNet(nn.Module):
    """`shape` is unet (one output), mnet (an image pyramid and a side output at every level) or wnet."""

    prior: Tensor

    def __init__(self, shape: str, width: int, mcon: bool, size: int, crop_size: int, polar: bool) -> None:
        super().__init__()
        widths = [width * (level + 1) for level in range(LEVELS)]
        self.size, self.polar = size, Polar(size, crop_size) if polar else None
        self.pyramid = {"unet": (0,), "mnet": range(LEVELS), "wnet": (0, 2)}[shape]
        self.sides = {"unet": (0,), "mnet": (3, 2, 1, 0), "wnet": (2, 0)}[shape]
        pictures = [6 * (level in self.pyramid) for level in range(LEVELS)]
        self.shapes = nn.ModuleList([UShape(widths, pictures, mcon, polar)])
        if shape == "wnet":
            self.shapes.append(UShape(widths, widths, mcon, polar))
        self.heads = nn.ModuleList(
            nn.Conv2d(widths[level], MAPS, 1) for _ in self.shapes for level in self.sides
        )
        #: The side outputs, which an export leaves out.
        self.training_only = tuple(f"heads.{index}." for index in range(len(self.heads) - 1))
        radius = ((torch.arange(size) + 0.5) / size)[:, None]
        ruled_out = torch.stack([radius > reach for reach in (*PRIOR_REACH, 1.0)])
        self.register_buffer("prior", -RULED_OUT * ruled_out.float() * polar, False)

    def on_grid(self, crops: Tensor) -> Tensor:
        return (
            self.polar(crops)
            if self.polar
            else functional.interpolate(crops, (self.size, self.size), mode="bilinear")
        )

    def side_outputs(self, crops: Tensor) -> list[Tensor]:
        """Logits on the working grid; the last is the answer."""
        image = self.on_grid(crops).contiguous(memory_format=torch.channels_last)
        joining = [
            [functional.avg_pool2d(image, 2**level)] if level in self.pyramid else []
            for level in range(LEVELS)
        ]
        tapped = []
        for shape in self.shapes:
            levels = shape(joining)
            tapped += [levels[level] for level in self.sides]
            joining = [[level] for level in levels]
        maps = (head(level) for head, level in zip(self.heads, tapped, strict=True))
        return [
            functional.interpolate(each, (self.size, self.size), mode="bilinear") + self.prior
            for each in maps
        ]

    def forward(self, crops: Tensor) -> tuple[Tensor]:
        logits = self.side_outputs(crops)[-1][:, :2]
        return (self.polar.inverse(logits) if self.polar else logits,)
