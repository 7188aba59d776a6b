"""Polar coordinates inside a network, so that its model takes and gives ordinary crops."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


class Polar(nn.Module):
    """Rows run outwards from the crop's middle to its edge, and columns once around."""

    outwards: Tensor
    back: Tensor

    def __init__(self, size: int, crop_size: int) -> None:
        super().__init__()
        centres = (torch.arange(size) + 0.5) / size
        radius, angle = centres[:, None], 2 * math.pi * centres
        self.register_buffer(
            "outwards", torch.stack([radius * angle.cos(), radius * angle.sin()], dim=2), False
        )
        offsets = 2 * (torch.arange(crop_size) + 0.5) / crop_size - 1
        x, y = torch.meshgrid(offsets, offsets, indexing="xy")
        turn = (torch.atan2(y, x) / (2 * math.pi)) % 1
        # The polar picture gets one wrapped column on either side before it is read.
        column = 2 * (turn * size + 1) / (size + 2) - 1
        self.register_buffer("back", torch.stack([column, 2 * torch.hypot(x, y) - 1], dim=2), False)

    def forward(self, crops: Tensor) -> Tensor:
        return _sample(crops, self.outwards)

    def inverse(self, polar: Tensor) -> Tensor:
        return _sample(wrapped(polar, 1), self.back)


def wrapped(polar: Tensor, columns: int) -> Tensor:
    # Slices would each get a gradient of the whole map's size, which takes longer than the convolution.
    first, middle, last = polar.split([columns, polar.shape[3] - 2 * columns, columns], dim=3)
    return torch.cat([last, first, middle, last, first], dim=3)


def _sample(pictures: Tensor, grid: Tensor) -> Tensor:
    grids = grid[None].expand(pictures.shape[0], -1, -1, -1)
    return functional.grid_sample(pictures, grids, padding_mode="border", align_corners=False)
