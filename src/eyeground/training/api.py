"""Training and networks for programs and notebooks."""

import os
from collections.abc import Mapping
from pathlib import Path

from torch import nn

from eyeground.core.errors import WrongCall
from eyeground.datasets.manifest import Manifests, as_paths
from eyeground.models.card import Card
from eyeground.models.model import Model
from eyeground.training import job
from eyeground.training.export import load_weights
from eyeground.training.loop import OnStep
from eyeground.training.recipe import Recipe

Settings = Mapping[str, object]


def train(
    recipe: str | type[Recipe],
    manifests: Manifests,
    out: str | os.PathLike[str],
    *,
    steps: int | None = None,
    minutes: float = 2.5,
    seed: int = 0,
    start_from: str | os.PathLike[str] | None = None,
    settings: Settings | None = None,
    weights: Mapping[str, float] | None = None,
    device: str = "auto",
    threads: int | None = None,
    workers: int = 0,
    on_step: OnStep | None = None,
) -> Card:
    """`eyeground train`: write a model folder, and give its card. `recipe` may also be a subclass of `Recipe`."""
    run = job.TrainingRun(
        recipe if isinstance(recipe, str) else recipe.__name__,
        as_paths(manifests),
        Path(out),
        minutes,
        seed,
        os.fspath(start_from) if start_from else None,
        _as_text(settings),
        weights or {},
        device,
        threads,
        steps,
        workers,
    )
    return job.train(run, on_step, _recipe_type(recipe))


def network(
    model: str | os.PathLike[str] | None = None,
    *,
    recipe: str | type[Recipe] | None = None,
    settings: Settings | None = None,
) -> nn.Module:
    """The PyTorch network of a shipped model or a model folder, with its weights and in evaluation mode.

    With only `recipe`, it is the network as that recipe starts to train it. A model of your own recipe needs both.
    """
    if model is None and recipe is None:
        raise WrongCall("name a model, or a recipe")
    trained = None if model is None else Model(os.fspath(model))
    # A card may come from anyone, so a file that it names is never run.
    if trained and not recipe and trained.card.recipe not in job.RECIPES:
        raise WrongCall(f"{trained.folder} was made by {trained.card.recipe}; give that as recipe=")
    recipe_type = _recipe_type(recipe or (trained.card.recipe if trained else ""))
    # A network depends on the options alone, so it needs no data.
    builder = recipe_type.__new__(recipe_type)
    builder.parent = trained
    builder.options = job.recipe_options(recipe_type, _as_text(settings))
    if not trained:
        return builder.network(pretrained=bool(builder.options["pretrained"]))
    builder.options |= trained.card.training.get("options", {})
    built = builder.network(pretrained=False)
    load_weights(built, trained)
    return built.eval()


def _recipe_type(recipe: str | type[Recipe]) -> type[Recipe]:
    return job.find_recipe(recipe) if isinstance(recipe, str) else recipe


def _as_text(settings: Settings | None) -> dict[str, str]:
    return {
        name: str(int(value) if isinstance(value, bool) else value)
        for name, value in (settings or {}).items()
    }
