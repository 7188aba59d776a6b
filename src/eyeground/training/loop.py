"""The one training loop: seeds, device, precision, schedule, time budget, checkpoints and the log."""

import json
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn

from eyeground.core.errors import EyegroundError
from eyeground.training.checkpoint import RunState, restore_checkpoint, save_checkpoint
from eyeground.training.optimiser import build_optimisers, set_rates
from eyeground.training.recipe import Batch, Recipe

LOG_FILE = "log.jsonl"
#: The least and the most time between checkpoints.
CHECKPOINT_SECONDS = (5, 60)
SETTLING_BATCHES = 40
VALIDATIONS = 8

#: Called after every step with the share of the budget that is spent, and the loss.
OnStep = Callable[[float, float], None]


def fit(
    recipe: Recipe,
    network: nn.Module,
    state: RunState,
    folder: Path,
    *,
    seconds: float,
    seed: int,
    device: torch.device,
    on_step: OnStep | None = None,
) -> None:
    """Train `network` from `state` until `seconds` have been spent in all, and leave it on the CPU."""
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimisers = build_optimisers(network, recipe.options)
    if state.steps:
        restore_checkpoint(folder, network, optimisers)
    recipe.prepare()
    folder.mkdir(parents=True, exist_ok=True)
    half_precision = device.type == "cuda" and torch.cuda.is_bf16_supported()
    recent: defaultdict[str, list[float]] = defaultdict(list)
    saved_at, interval = state.seconds, min(max(seconds / 8, CHECKPOINT_SECONDS[0]), CHECKPOINT_SECONDS[1])
    while state.seconds < seconds:
        started = time.perf_counter()
        # A step's randomness depends on its number alone, so a resumed run sees no example twice.
        rng = np.random.default_rng([seed, state.steps])
        torch.manual_seed(int(rng.integers(2**31)))
        set_rates(optimisers, state.seconds / seconds)
        with torch.autocast(device.type, torch.bfloat16, enabled=half_precision):
            terms = recipe.losses(network, draw_batch(recipe, rng, device))
        loss = torch.stack(list(terms.values())).sum()
        if not loss.isfinite():
            raise EyegroundError(f"training diverged at step {state.steps}; try a lower --set rate=")
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        for optimiser in optimisers:
            optimiser.step()
        state.steps += 1
        state.seconds += time.perf_counter() - started

        for name, term in terms.items():
            recent[name].append(term.item())
        if state.seconds >= min(saved_at + interval, seconds):
            if state.seconds >= seconds:
                _settle_statistics(recipe, network, rng, device, min(state.steps, SETTLING_BATCHES))
            save_checkpoint(folder, state, network, optimisers)
            if interval < CHECKPOINT_SECONDS[1] or _part(state.seconds, seconds) > _part(saved_at, seconds):
                with torch.no_grad():
                    recent |= {name: [value] for name, value in recipe.validate(network.eval()).items()}
                network.train()
            _log(folder, state, recent)
            saved_at = state.seconds
            recent.clear()
        if on_step:
            on_step(min(state.seconds / seconds, 1.0), loss.item())
    network.cpu().eval()


def _part(spent: float, budget: float) -> int:
    return int(VALIDATIONS * spent / budget)


def draw_batch(recipe: Recipe, rng: np.random.Generator, device: torch.device) -> Batch:
    examples = [recipe.example(rng) for _ in range(recipe.options["batch"])]
    batch = {
        name: torch.from_numpy(np.stack([example[name] for example in examples], dtype=np.float32)).to(device)
        for name in examples[0]
    }
    batch["image"] = batch["image"].contiguous(memory_format=torch.channels_last)
    return batch


@torch.no_grad()
def _settle_statistics(
    recipe: Recipe, network: nn.Module, rng: np.random.Generator, device: torch.device, batches: int
) -> None:
    """Average the batch norms' statistics over many batches. Those of the last few are too noisy to ship."""
    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d) and layer.training]
    for count in range(1, batches + 1 if norms else 0):
        for layer in norms:
            layer.momentum = 1 / count
        recipe.losses(network, draw_batch(recipe, rng, device))


def _log(folder: Path, state: RunState, losses: dict[str, list[float]]) -> None:
    line = {"step": state.steps, "seconds": round(state.seconds)}
    means = {name: round(float(np.mean(values)), 4) for name, values in losses.items()}
    with (folder / LOG_FILE).open("a", encoding="utf-8") as log:
        log.write(json.dumps(line | means) + "\n")
