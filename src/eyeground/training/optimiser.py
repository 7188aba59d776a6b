"""Optimisers and the schedule."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn


class Muon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised (Jordan et al. 2024), for convolutions trained from scratch.

    PyTorch's own takes only matrices and iterates in bfloat16, which most processors emulate slowly.
    """

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.1)
                update = orthogonalise(weight.grad.lerp(momentum, 0.9).flatten(1))
                # This gives the update the size of Adam's, so that one rate serves both.
                size = 0.3 * max(update.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update.view_as(weight), alpha=-group["lr"] * size)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push all singular values towards 1 with a quintic Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T.contiguous()
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


def build_optimisers(network: nn.Module, rate: float, encoder_rate: float) -> list[torch.optim.Optimizer]:
    """Muon for new convolutions; AdamW for the pretrained encoder, biases and output layers."""
    pretrained, kernels, others = [], [], []
    for name, weight in network.named_parameters():
        if name.startswith("encoder."):
            pretrained.append(weight)
        elif weight.ndim == 4 and min(weight.shape[:2]) > 1 and "head" not in name:
            kernels.append(weight)
        else:
            others.append(weight)
    groups = [{"params": others, "lr": rate}, {"params": pretrained, "lr": encoder_rate}]
    optimisers: list[torch.optim.Optimizer] = [torch.optim.AdamW(groups, weight_decay=0.01, fused=True)]
    if kernels:
        optimisers.append(Muon(kernels, rate, weight_decay=0.05))
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["peak_lr"] = group["lr"]
    return optimisers


def set_rates(optimisers: Iterable[torch.optim.Optimizer], progress: float) -> None:
    """Warm up, hold, then fall to nearly nothing as `progress` goes from 0 to 1."""
    factor = max(min(progress / 0.02, 1.0, (1 - progress) / 0.7), 0.01)
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["lr"] = group["peak_lr"] * factor
