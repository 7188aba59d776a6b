"""Arguments that several commands share."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from eyeground.core.errors import WrongCall, needing_extra

ModelOption = Annotated[
    list[str] | None,
    typer.Option("--model", metavar="TASK=NAME_OR_FOLDER", help="Another shipped model, or your own."),
]
ManifestsArgument = Annotated[list[Path], typer.Argument(help="Manifests, or folders with a manifest.csv.")]
TasksOption = Annotated[
    str | None,
    typer.Option(help="Some of disc,glaucoma,retina,vessels,oct,thickness; by default all that apply."),
]
WorkersOption = Annotated[int | None, typer.Option(min=1, help="Processes; by default, one a core.")]
ModelFolderOption = Annotated[Path, typer.Option(help="The model folder. The same command resumes in it.")]
SettingsOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="An option of the recipe.")
]
StepsOption = Annotated[
    int | None,
    typer.Option(min=1, help="A budget in steps instead. With the same seed, it gives the same model."),
]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
ThreadsOption = Annotated[int | None, typer.Option(min=1, help="Cores to use; by default, all.")]

#: For mallopt: M_MMAP_MAX and M_TRIM_THRESHOLD.
KEEP_MEMORY = {-4: 0, -1: 2**31 - 1}


def needs_training_extra() -> AbstractContextManager[None]:
    if platform.libc_ver()[0] == "glibc":
        # It would map each step's tensors anew, and a fifth of the time would go to page faults.
        for parameter, value in KEEP_MEMORY.items():
            ctypes.CDLL(None).mallopt(parameter, value)
    return needing_extra("train", "Training")


@contextmanager
def training_bar() -> Iterator[Callable[[float, float], None]]:
    """A function that takes the share that is done and the loss."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), refresh_per_second=2) as progress:
        bar = progress.add_task("reading images", total=1)
        yield lambda done, loss: progress.update(bar, completed=done, description=f"loss {loss:.3f}")


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """A function that takes how much is done and how much there is."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as progress:
        bar = progress.add_task(title, total=None)

        def show(done: int, total: int) -> None:
            # What an earlier run did must not count as speed.
            report = progress.reset if progress.tasks[0].total is None else progress.update
            report(bar, completed=done, total=total)

        yield show


def as_model(folder: Path) -> str:
    """As `--model` takes it: a path, which no shipped model's name can be mistaken for."""
    return str(folder) if len(folder.parts) > 1 else f".{os.sep}{folder}"


def parse_pairs(option: str, pairs: Iterable[str] | None) -> dict[str, str]:
    """`NAME=VALUE` arguments as a dictionary."""
    parsed = {}
    for pair in pairs or ():
        name, _, value = pair.partition("=")
        if not name or not value:
            raise WrongCall(f"{option} takes NAME=VALUE, not {pair}")
        if name in parsed:
            raise WrongCall(f"{option} is given twice for {name}")
        parsed[name] = value
    return parsed
