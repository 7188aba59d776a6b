"""A training run from manifests to a model folder."""

import hashlib
import importlib
import math
import os
import runpy
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import torch

from eyeground.core.errors import WrongCall
from eyeground.core.version import __version__
from eyeground.datasets.credits import describe_data, merge_data
from eyeground.datasets.manifest import Sample, check_files, read_manifests
from eyeground.models.card import CARD_FILE, WEIGHTS_FILE, Card
from eyeground.models.model import SHIPPED_PREFIX, Model
from eyeground.training.checkpoint import read_state
from eyeground.training.curves import plot_curves
from eyeground.training.export import export_onnx, load_weights
from eyeground.training.loop import Budget, OnStep, fit
from eyeground.training.mentor import mentored
from eyeground.training.optimiser import OPTIMISER_CHOICES, OPTIMISER_DEFAULTS
from eyeground.training.recipe import Recipe

RECIPES = {
    "landmarks": "landmarks.LandmarksRecipe",
    "disc": "disc.Disc",
    "glaucoma": "glaucoma.Glaucoma",
    "retina": "retina.Retina",
    "vessels": "vessels.Vessels",
    "oct": "oct.Oct",
    "thickness": "thickness.Thickness",
    "triage": "triage.Triage",
    "weak-disc": "weak_disc.WeakDisc",
    "wnet-mcon": "wnet_mcon.WnetMcon",
    "transfer-source": "transfer_mmd.TransferSource",
    "transfer-mmd": "transfer_mmd.TransferMmd",
    "gabor-fcn": "gabor_fcn.GaborFcn",
    "joint-decision": "joint_decision.JointDecision",
}

MODEL_OPTIONS = ("teacher", "landmarks", "disc", "source")


@dataclass(frozen=True)
class TrainingRun:
    """The arguments of `eyeground train`."""

    recipe: str
    manifests: Sequence[Path]
    out: Path
    minutes: float = 2.5
    seed: int = 0
    start_from: str | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    weights: Mapping[str, float] = field(default_factory=dict)
    device: str = "auto"
    threads: int | None = None
    #: A budget that replaces `minutes`, and makes the run repeatable.
    steps: int | None = None
    workers: int = 0

    @property
    def budget(self) -> tuple[str, str]:
        """As an option and its value."""
        return ("--minutes", f"{self.minutes:g}") if self.steps is None else ("--steps", str(self.steps))

    def command(self) -> str:
        """The command that repeats this run, with `$DATA` for the folder that holds the data sets."""
        manifests = [path.resolve() for path in self.manifests]
        data = Path(
            os.path.commonpath([(path if path.is_dir() else path.parent).parent for path in manifests])
        )
        words = ["eyeground", "train", shlex.quote(Path(self.recipe).name)]
        words += [f"$DATA/{shlex.quote(path.relative_to(data).as_posix())}" for path in manifests]
        options = [
            ("--out", self.out.resolve().name),
            self.budget,
            ("--seed", self.seed),
        ]
        if self.start_from:
            options.append(("--start-from", Path(self.start_from).name))
        options += [("--set", f"{name}={value}") for name, value in _without_paths(self.settings).items()]
        options += [("--weight", f"{name}={value:g}") for name, value in self.weights.items()]
        return " ".join(words + [f"{option} {shlex.quote(str(value))}" for option, value in options])


def train(job: TrainingRun, on_step: OnStep | None = None, recipe_type: type[Recipe] | None = None) -> Card:
    """Train, or go on training; then export, calibrate and write the card."""
    recipe_type = recipe_type or find_recipe(job.recipe)
    options = recipe_options(recipe_type, job.settings)
    samples = read_manifests(job.manifests)
    if unknown := set(job.weights) - {sample.dataset for sample in samples}:
        raise WrongCall(f"--weight names no data set of this run: {', '.join(sorted(unknown))}")
    if not all(0 < weight < math.inf for weight in job.weights.values()):
        raise WrongCall("a --weight must be above 0")
    return run_recipe(recipe_type(samples, options, job.weights), job, job.command(), on_step)


def run_recipe(recipe: Recipe, job: TrainingRun, command: str, on_step: OnStep | None = None) -> Card:
    if not 0 < float(job.budget[1]) < math.inf:
        raise WrongCall(f"{job.budget[0]} must be above 0")
    device, options = _device(job.device), recipe.options
    check_files([*recipe.train, *recipe.val])
    state = read_state(job.out, command, _digest([*recipe.train, *recipe.val]))
    parent = Model(job.start_from) if job.start_from else None

    if job.threads:
        torch.set_num_threads(job.threads)
        cv2.setNumThreads(job.threads)
    torch.manual_seed(job.seed)
    recipe.workers, downloads = job.workers, bool(options["pretrained"]) and state.steps == 0
    recipe.parent = parent
    network = recipe.network(pretrained=downloads and parent is None)
    if parent:
        load_weights(network, parent)
    budget = Budget(60 * job.minutes, job.steps)
    with mentored(network, options.get("mentors", ""), lambda encoder: recipe.mentor(encoder, downloads)):
        fit(recipe, network, state, job.out, budget=budget, seed=job.seed, device=device, on_step=on_step)

    weights = export_onnx(network, recipe)
    (job.out / CARD_FILE).unlink(missing_ok=True)
    (job.out / WEIGHTS_FILE).write_bytes(weights)
    data = describe_data(recipe.samples, recipe.learnt_from)
    if parent:
        data = merge_data(data, parent.card.training_data)
    card = Card(
        task=recipe.task,
        recipe=Path(job.recipe).name,
        summary=recipe.summary,
        sha256=hashlib.sha256(weights).hexdigest(),
        preprocessing={name: options[name] for name in recipe.preprocessing},
        labels=list(recipe.labels),
        thresholds={},
        commands=[*(parent.card.commands if parent else []), state.command],
        training={
            "steps": state.steps,
            "options": _without_paths(options),
            "device": device.type,
            "version": __version__,
        },
        training_data=data,
        licence="For research, under the terms of the training data; see LICENSE-WEIGHTS.",
        limits=list(recipe.limits),
    )
    # The card is written last, so a folder that has one is finished.
    card = replace(card, thresholds=recipe.calibrate(Model(job.out, card=card)))
    card.write(job.out)
    plot_curves(job.out)
    return card


def _digest(samples: Sequence[Sample]) -> str:
    digest = hashlib.sha256()
    for sample in samples:
        labels = sample.dataset, sample.split, dict(sample.labels), dict(sample.numbers), list(sample.masks)
        digest.update(repr((labels, dict(sample.mask_values))).encode())
        for path in (sample.image, *sample.masks.values()):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _without_paths(options: Mapping[str, Any]) -> dict[str, Any]:
    """A card may be passed on, so it names other models by their folder's name alone."""
    return {
        name: Path(value.removeprefix(SHIPPED_PREFIX)).name if name in MODEL_OPTIONS and value else value
        for name, value in options.items()
    }


def find_recipe(name: str) -> type[Recipe]:
    """One of `RECIPES`, or `FILE.py:CLASS`."""
    file, _, type_name = name.rpartition(":")
    if file.endswith(".py"):
        found = runpy.run_path(file).get(type_name) if Path(file).is_file() else None
        if not (isinstance(found, type) and issubclass(found, Recipe)):
            raise WrongCall(f"there is no file {file} with a Recipe named {type_name}")
        return found
    if name not in RECIPES:
        raise WrongCall(f"there is no recipe {name}; choose from {', '.join(RECIPES)}")
    module, type_name = RECIPES[name].split(".")
    return getattr(importlib.import_module(f"eyeground.training.recipes.{module}"), type_name)


def recipe_options(recipe_type: type[Recipe], settings: Mapping[str, str]) -> dict[str, Any]:
    defaults: dict[str, Any] = OPTIMISER_DEFAULTS | {"pretrained": 1} | recipe_type.defaults
    options = dict(defaults)
    for name, text in settings.items():
        if name not in defaults:
            raise WrongCall(f"this recipe has no option {name}; it has {', '.join(defaults)}")
        try:
            options[name] = type(defaults[name])(text)
        except ValueError:
            raise WrongCall(f"--set {name}={text}: give a value like {defaults[name]}") from None
        allowed = {**OPTIMISER_CHOICES, **recipe_type.choices}.get(name)
        if allowed and options[name] not in allowed:
            raise WrongCall(f"--set {name}={text}: choose from {', '.join(map(str, allowed[:8]))}")
        if not isinstance(options[name], str) and not options[name] >= (
            name in ("batch", "size", "cut_every")
        ):
            raise WrongCall(f"--set {name}={text}: give a value like {defaults[name]}")
    return options


def _device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise WrongCall("--device is auto, cpu or cuda")
    if name == "cuda" and not torch.cuda.is_available():
        raise WrongCall("PyTorch finds no CUDA device")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
