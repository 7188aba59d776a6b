"""`eyeground compare`."""

import importlib
from pathlib import Path
from typing import Annotated

import typer

from eyeground.cli.options import (
    DeviceOption,
    ManifestsArgument,
    SettingsOption,
    ThreadsOption,
    needs_training_extra,
    parse_pairs,
)
from eyeground.core.errors import WrongCall

PAPERS = ("weak-disc", "wnet-mcon", "transfer-mmd", "gabor-fcn", "joint-decision")


def compare(
    recipe: Annotated[str, typer.Argument(help=", ".join(PAPERS))],
    manifests: ManifestsArgument,
    out: Annotated[
        Path, typer.Option(help="A folder for the models, table and plots. The same command resumes in it.")
    ],
    minutes: Annotated[float, typer.Option(help="The time budget of each arm.")] = 2.5,
    settings: SettingsOption = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
) -> None:
    """Rerun a paper's comparison: train every arm, and score it on the test split."""
    if recipe not in PAPERS:
        raise WrongCall(f"there is no comparison {recipe}; choose from {', '.join(PAPERS)}")
    with needs_training_extra():
        from eyeground.training.comparisons.bench import Bench
        from eyeground.training.job import TrainingRun

        comparison = importlib.import_module(f"eyeground.training.comparisons.{recipe.replace('-', '_')}")
    job = TrainingRun(
        recipe,
        manifests,
        out,
        minutes,
        seed,
        settings=parse_pairs("--set", settings),
        device=device,
        threads=threads,
    )
    bench = Bench(job, typer.echo)
    comparison.compare(bench)
    bench.write_table()
    typer.echo(f"Wrote {out / 'table.md'} and its plots")
