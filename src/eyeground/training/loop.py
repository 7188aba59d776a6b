"""The one training loop: seeds, device, precision, schedule, budget, checkpoints and the log."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from eyeground.core.errors import EyegroundError
from eyeground.training.batches import Batches
from eyeground.training.checkpoint import RunState, restore_checkpoint, save_checkpoint
from eyeground.training.log import Log
from eyeground.training.mentor import mentors_of
from eyeground.training.optimiser import build_optimisers, set_rates
from eyeground.training.recipe import Batch, Recipe

#: A checkpoint follows once the run has grown by a quarter, but within these bounds.
CHECKPOINT_SECONDS = (5, 120)
SETTLING_BATCHES = 40

#: Called after every step with the share of the budget that is spent, and the loss.
OnStep = Callable[[float, float], None]


@dataclass(frozen=True)
class Budget:
    """In steps if they are given, and else in seconds."""

    seconds: float
    steps: int | None = None

    def spent(self, state: RunState) -> float:
        return min(state.steps / self.steps if self.steps else state.seconds / self.seconds, 1.0)


def fit(
    recipe: Recipe,
    network: nn.Module,
    state: RunState,
    folder: Path,
    *,
    budget: Budget,
    seed: int,
    device: torch.device,
    on_step: OnStep | None = None,
) -> None:
    """Train `network` from `state` until the budget is spent, and leave it on the CPU."""
    recipe.prepare()
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimisers = build_optimisers(network, recipe.options)
    folder.mkdir(parents=True, exist_ok=True)
    log = Log(folder, state)
    if state.steps:
        restore_checkpoint(folder, network, optimisers)
    batches, saved_at = Batches(recipe, seed).from_step(state.steps, device), state.seconds
    while budget.spent(state) < 1:
        started, batch = time.perf_counter(), next(batches)
        torch.manual_seed(int(np.random.default_rng([seed, state.steps, 1]).integers(2**31)))
        recipe.progress = budget.spent(state)
        set_rates(optimisers, recipe.options, recipe.progress, state.steps)
        terms = _step(recipe, network, optimisers, batch)
        if not math.isfinite(loss := sum(terms.values())):
            raise EyegroundError(f"training diverged at step {state.steps}; try a lower --set rate=")
        state.steps += 1
        state.seconds += time.perf_counter() - started
        log.note(terms)

        if is_done := budget.spent(state) == 1:
            _settle_statistics(recipe, network, batches, min(state.steps, SETTLING_BATCHES))
        if is_done or log.is_due(budget.spent(state)):
            log.add_line(budget.spent(state), _validate(recipe, network))
        if is_done or state.seconds >= saved_at + np.clip(saved_at / 4, *CHECKPOINT_SECONDS):
            save_checkpoint(folder, state, network, optimisers)
            log.write()
            saved_at = state.seconds
        if on_step:
            on_step(budget.spent(state), loss)
    network.cpu().eval()


def _losses(recipe: Recipe, network: nn.Module, batch: Batch) -> dict[str, torch.Tensor]:
    device = batch["image"].device.type
    with torch.autocast(device, torch.bfloat16, enabled=_has_bfloat16(device)):
        return recipe.losses(network, batch)


def _has_bfloat16(device: str) -> bool:
    """In hardware. Where it is emulated, it is slower than single precision."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _step(
    recipe: Recipe, network: nn.Module, optimisers: Sequence[torch.optim.Optimizer], batch: Batch
) -> dict[str, float]:
    terms = _losses(recipe, network, batch)
    values = torch.stack([term.float() for term in terms.values()])
    network.zero_grad()
    values.sum().backward()
    nn.utils.clip_grad_norm_(network.parameters(), 5.0)
    for optimiser in optimisers:
        optimiser.step()
    return dict(zip(terms, values.tolist(), strict=True))


@torch.no_grad()
def _validate(recipe: Recipe, network: nn.Module) -> dict[str, float]:
    figures = recipe.validate(network.eval())
    for number, mentor in enumerate(mentors_of(network), 1):
        figures |= {f"mentor{number}_{name}": value for name, value in recipe.validate(mentor).items()}
    network.train()
    return figures


@torch.no_grad()
def _settle_statistics(recipe: Recipe, network: nn.Module, batches: Iterator[Batch], how_many: int) -> None:
    """Average the batch norms' statistics over many batches. Those of the last few are too noisy to ship."""
    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d) and layer.training]
    for count in range(1, how_many + 1 if norms else 0):
        for layer in norms:
            layer.momentum = 1 / count
        _losses(recipe, network, next(batches))
