"""`eyeground adapt`: a shipped model fitted to local pictures, without any of its own training data.

The starting model labels what has no label, from clean pictures, and the new one learns from disturbed
ones. Its shallow features are aligned, by MMD, with the statistics that the starting model's batch norms
kept of the original data; deeper ones are left alone, because aligning them would erase a difference in
prevalence. Size constraints keep the regions anatomical.
"""

import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from eyeground.core.errors import WrongCall
from eyeground.datasets.manifest import Sample
from eyeground.evaluation.figures import STATISTICS, estimate
from eyeground.evaluation.scoring import Trial, score_trial
from eyeground.models.card import WEIGHTS_FILE, Card
from eyeground.models.model import Model, shipped
from eyeground.pipeline.selection import Selection
from eyeground.tasks.catalogue import BY_NAME, OPTIONAL
from eyeground.training.job import TrainingRun, find_recipe, recipe_options, run_recipe
from eyeground.training.local_data import LABELLED, TAUGHT, evidence_for, local_samples
from eyeground.training.loop import OnStep
from eyeground.training.losses.mmd import moment_mmd
from eyeground.training.losses.size_constraints import size_loss
from eyeground.training.recipe import Batch, Example, Recipe

SHALLOW_LAYERS = 8
MMD_WEIGHT, SIZE_WEIGHT = 0.1, 0.1
RATES = {"rate": 3e-4, "encoder_rate": 1e-4}
#: For each map of a task, the least and the greatest share of an example that anatomy allows.
SHARES = {"disc": ((0.18, 0.55), (0.005, 0.45)), "vessels": ((0.005, 0.3),)}


@dataclass(frozen=True)
class Verdict:
    held_back: int
    before: dict[str, float]
    after: dict[str, float]

    @property
    def kept_old(self) -> bool:
        gains = [
            (self.after[name] - value) * (-1 if "error" in name else 1) for name, value in self.before.items()
        ]
        return sum(gains) < 0


class Adaptation(Recipe):
    """A task's own recipe, with frozen batch norms and the terms for alignment and size."""

    def __init__(self, inner: Recipe, parent: Model) -> None:
        inner.parent = parent
        self.inner, self.thresholds = inner, parent.card.thresholds
        shared = ("task", "summary", "outputs", "labels", "limits", "preprocessing", "any_size")
        vars(self).update(vars(inner) | {name: getattr(inner, name) for name in shared})

    def uses(self, sample: Sample) -> bool:
        return self.inner.uses(sample)

    def input_shape(self) -> tuple[int, ...]:
        return self.inner.input_shape()

    def network(self, pretrained: bool) -> nn.Module:
        return self.inner.network(pretrained)

    def prepare(self) -> None:
        self.inner.workers = self.workers
        self.inner.prepare()

    def example(self, rng: np.random.Generator) -> Example:
        return self.inner.example(rng)

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        norms = [layer.eval() for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
        gaps, outputs = [], []
        self.inner.progress = self.progress

        def measure_gap(layer: Any, inputs: tuple[Tensor]) -> None:
            variance = layer.running_var + 0.01 * layer.running_var.mean()
            gaps.append(
                moment_mmd((inputs[0] - layer.running_mean[:, None, None]) * variance.rsqrt()[:, None, None])
            )

        hooks = [layer.register_forward_pre_hook(measure_gap) for layer in norms[:SHALLOW_LAYERS]]
        hooks.append(network.register_forward_hook(lambda _, __, output: outputs.append(output[0])))
        terms = self.inner.losses(network, batch) | {"mmd": MMD_WEIGHT * torch.stack(gaps).mean()}
        for hook in hooks:
            hook.remove()
        if shares := SHARES.get(self.task):
            maps = outputs[0][..., ::2, ::2]
            terms["size"] = SIZE_WEIGHT * size_loss(maps.flatten(0, 1), torch.tensor(shares * len(maps)))
        return terms

    def calibrate(self, model: Model) -> dict[str, Any]:
        """A handful of local cases would calibrate worse than the starting model's validation data did."""
        return self.thresholds


def adapt(job: TrainingRun, on_step: OnStep | None = None) -> Verdict:
    """`job.recipe` is the task, and its one manifest may be a folder of pictures."""
    task, (source,) = job.recipe, job.manifests
    if task not in OPTIONAL:
        raise WrongCall(f"--task is one of {', '.join(OPTIONAL)}")
    job = replace(job, start_from=job.start_from or shipped(task))
    parent = Model(job.start_from or "")
    if parent.card.recipe != task:
        raise WrongCall(
            f"{parent.folder} was not made by the recipe {task}, so it can't be adapted for that task"
        )
    samples = local_samples(source, task, parent)
    recipe_type = find_recipe(task)
    # The batches and patches of the starting model may have been sized for a GPU.
    local = {"batch", "size"} - set(recipe_type.preprocessing)
    trained_with = {
        name: value for name, value in parent.card.training["options"].items() if name not in local
    }
    options = {name: trained_with.get(name, value) for name, value in recipe_options(recipe_type, {}).items()}
    options |= RATES | {
        "mentors": "",
        "landmarks": "shipped:landmarks",
        "disc": "shipped:disc",
        "teacher": str(parent.folder),
    }
    weights: Mapping[str, float] = {LABELLED: 1.0, TAUGHT: 0.5}
    inner = recipe_type(
        [sample for sample in samples if sample.split == "train"], options, weights, calibrates=False
    )
    words = ["eyeground", "adapt", source.name, "--task", task, "--out", job.out.resolve().name]
    words += [*job.budget, "--seed", str(job.seed), "--start-from", parent.folder.name]
    card = run_recipe(Adaptation(inner, parent), job, shlex.join(words), on_step)

    held_back = evidence_for(task, [sample for sample in samples if sample.split == "val"])
    before, after = (_measure(task, folder, held_back) for folder in (parent.folder, job.out))
    verdict = Verdict(len(held_back), {name: before[name] for name in before if name in after}, after)
    if verdict.kept_old:
        shutil.copyfile(parent.folder / WEIGHTS_FILE, job.out / WEIGHTS_FILE)
        card = Card.read(parent.folder)
    adaptation = asdict(verdict) | {"kept_old": verdict.kept_old}
    replace(card, training=card.training | {"adaptation": adaptation}).write(job.out)
    return verdict


def _measure(task: str, model: Path, samples: Sequence[Sample]) -> dict[str, float]:
    selection = Selection.of(task, {task: model})
    scores = [score_trial(Trial(sample, selection)) for sample in samples]
    return {
        name: figure.value
        for name in BY_NAME[task].judged_by
        if (figure := estimate(STATISTICS[name], samples, scores))
    }
