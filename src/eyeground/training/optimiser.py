"""Optimisers and the schedule."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from eyeground.training.mentor import mentors_of

#: Options that every recipe has.
OPTIMISER_DEFAULTS = {
    "optimiser": "muon",
    "momentum": 0.9,
    "decay": 0.01,
    "schedule": "ramp",
    "cut_every": 1000,
    "cut_to": 0.1,
}
OPTIMISER_CHOICES = {"optimiser": ("muon", "adam", "sgd"), "schedule": ("ramp", "constant", "cuts")}
#: A transformer forgets its pretraining at the rates that suit convolutions.
TRANSFORMER_SHARE = 0.25


class Muon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised (Jordan et al. 2024), for convolutions trained from scratch.

    PyTorch's own takes only matrices and iterates in bfloat16, which most processors emulate slowly.
    """

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            # Kernels of one shape move together: on a GPU, starting a small product costs more than doing it.
            alike = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    alike[weight.shape].append(weight)
            for weights in alike.values():
                self._move(weights, group["lr"], group["weight_decay"])

    def _move(self, weights: list[Any], rate: float, decay: float) -> None:
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
        gradients, momenta = (
            [each.grad for each in weights],
            [self.state[each]["momentum"] for each in weights],
        )
        torch._foreach_lerp_(momenta, gradients, 0.1)
        updates = orthogonalise(torch.stack(gradients).lerp(torch.stack(momenta), 0.9).flatten(2))
        # This gives an update the size of Adam's, so that one rate serves both.
        size = 0.3 * max(updates.shape[1:]) ** 0.5
        torch._foreach_mul_(weights, 1 - rate * decay)
        torch._foreach_add_(weights, updates.reshape(-1, *weights[0].shape).unbind(), alpha=-rate * size)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push all singular values towards 1 with a quintic Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(
            gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445
        )
    return matrices


def build_optimisers(network: nn.Module, options: Mapping[str, Any]) -> list[torch.optim.Optimizer]:
    """`muon` means Muon for new convolutions, and AdamW for the encoder, biases and output layers."""
    pretrained, kernels, others = [], [], []
    mentors = [
        mentor.get_submodule("encoder") for mentor in mentors_of(network) if hasattr(mentor, "encoder")
    ]
    of_mentors = {weight for encoder in mentors for weight in encoder.parameters()}
    for name, weight in network.named_parameters():
        if weight in of_mentors:
            continue
        is_kernel = weight.ndim == 4 and min(weight.shape[:2]) > 1 and "head" not in name
        if name.startswith("encoder."):
            pretrained.append(weight)
        elif is_kernel and options["optimiser"] == "muon":
            kernels.append(weight)
        else:
            others.append(weight)
    rate, decay = options["rate"], options["decay"]
    groups = [{"params": others, "lr": rate}, {"params": pretrained, "lr": options.get("encoder_rate", rate)}]
    for encoder in mentors:
        share = TRANSFORMER_SHARE if getattr(encoder, "is_transformer", False) else 1
        groups.append({"params": list(encoder.parameters()), "lr": share * options["mentor_rate"]})
    optimisers: list[torch.optim.Optimizer] = [
        torch.optim.SGD(groups, momentum=options["momentum"], weight_decay=decay)
        if options["optimiser"] == "sgd"
        else torch.optim.AdamW(groups, betas=(options["momentum"], 0.999), weight_decay=decay, fused=True)
    ]
    if kernels:
        optimisers.append(Muon(kernels, rate, weight_decay=5 * decay))
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["peak_lr"] = group["lr"]
    return optimisers


def set_rates(
    optimisers: Iterable[torch.optim.Optimizer], options: Mapping[str, Any], progress: float, step: int
) -> None:
    """`ramp` warms up, holds, and falls to nearly nothing as `progress` goes to 1; `cuts` come by steps."""
    factor = {
        "ramp": max(min(progress / 0.02, 1.0, (1 - progress) / 0.7), 0.01),
        "constant": 1.0,
        "cuts": options["cut_to"] ** (step // options["cut_every"]),
    }[options["schedule"]]
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["lr"] = group["peak_lr"] * factor
