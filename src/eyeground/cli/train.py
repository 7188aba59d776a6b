"""`eyeground train`."""

from pathlib import Path
from typing import Annotated

import typer

from eyeground.cli.options import ManifestsArgument, parse_pairs
from eyeground.core.errors import MissingExtra, WrongCall


def train(
    recipe: Annotated[str, typer.Argument(help="landmarks, disc, glaucoma, vessels, oct or triage.")],
    manifests: ManifestsArgument,
    out: Annotated[Path, typer.Option(help="The model folder. The same command resumes in it.")],
    minutes: Annotated[float, typer.Option(help="The time budget for training steps.")] = 2.5,
    start_from: Annotated[
        str | None, typer.Option(help="A shipped model or model folder to go on from.")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="An option of the recipe.")
    ] = None,
    weight: Annotated[
        list[str] | None, typer.Option(metavar="DATA_SET=WEIGHT", help="Draw a data set more or less often.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    threads: Annotated[int | None, typer.Option(min=1, help="Cores to use; by default, all.")] = None,
) -> None:
    """Train a model on labelled data."""
    from rich.progress import Progress

    try:
        from eyeground.training import job
    except ModuleNotFoundError as error:
        raise MissingExtra("train", "Training") from error
    try:
        weights = {name: float(value) for name, value in parse_pairs("--weight", weight).items()}
    except ValueError as error:
        raise WrongCall(f"--weight takes a number: {error}") from error

    chosen = parse_pairs("--set", settings)
    run = job.Job(recipe, manifests, out, minutes, seed, start_from, chosen, weights, device, threads)
    with Progress() as progress:
        bar = progress.add_task("reading images", total=1)
        card = job.train(
            run, lambda done, loss: progress.update(bar, completed=done, description=f"loss {loss:.3f}")
        )
    typer.echo(f"Trained for {card.training['steps']} steps. Use it with --model {card.task}={out}")
