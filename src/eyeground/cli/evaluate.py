"""`eyeground evaluate`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eyeground.cli.options import (
    ManifestsArgument,
    ModelOption,
    TasksOption,
    WorkersOption,
    parse_pairs,
    progress_bar,
)
from eyeground.core.errors import WrongCall, needing_extra

if TYPE_CHECKING:
    from eyeground.evaluation.outcome import Evaluation


def evaluate(
    manifests: ManifestsArgument,
    split: Annotated[
        str | None,
        typer.Option(help="train, val, test, or several with commas; by default test, if there is one."),
    ] = None,
    model: ModelOption = None,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="TASK=NAME_OR_FOLDER", help="A model to compare with, on the same pictures."),
    ] = None,
    tasks: TasksOption = None,
    json_file: Annotated[Path | None, typer.Option("--json", help="Also write the figures here.")] = None,
    scores: Annotated[Path | None, typer.Option(help="A CSV file for each picture's scores.")] = None,
    worst: Annotated[Path | None, typer.Option(help="An HTML file for a sheet of the worst cases.")] = None,
    plots: Annotated[Path | None, typer.Option(help="A folder for ROC and Bland-Altman plots.")] = None,
    repeatability: Annotated[
        bool, typer.Option("--repeatability", help="A patient's rows show one eye: give each column's ICC.")
    ] = False,
    write_cards: Annotated[
        bool, typer.Option("--write-cards", help="Put the figures on the cards of --model.")
    ] = False,
    workers: WorkersOption = None,
) -> None:
    """Measure the models on labelled data, end to end, with a refusal counted as a miss."""
    from eyeground.batch.evaluate import evaluate as measure
    from eyeground.evaluation.worst import write_worst
    from eyeground.models.model import Model
    from eyeground.report.tables import write_table

    models = parse_pairs("--model", model)
    if write_cards and (not models or any(Model(name).is_shipped for name in models.values())):
        raise WrongCall(
            "--write-cards needs --model with folders of your own; a shipped model's card is not changed"
        )
    _check_outputs([file for file in (json_file, scores, worst) if file], manifests)
    if plots:
        with needing_extra("plots", "--plots"):
            from eyeground.evaluation.plots import save_plots
    with progress_bar("evaluating") as on_progress:
        found = measure(
            manifests,
            split=split,
            models=models,
            against=parse_pairs("--against", against),
            tasks=tasks,
            repeatability=repeatability,
            workers=workers,
            on_progress=on_progress,
        )
    typer.echo(repr(found))
    if json_file:
        json_file.write_text(json.dumps(_as_json(found), indent=1) + "\n", encoding="utf-8")
    if scores:
        with scores.open("wb") as file:
            write_table(file, list(dict.fromkeys(name for row in found.rows for name in row)), found.rows)
    if worst:
        write_worst(found, worst)
    if plots:
        for each in found.sets:
            save_plots(each.name, each.scores, plots)
    for task, name in models.items() if write_cards else ():
        _write_card(Model(name).folder, task, found)


def _check_outputs(files: list[Path], manifests: list[Path]) -> None:
    from eyeground.datasets.manifest import manifest_file

    for file in files:
        if not file.parent.is_dir():
            raise WrongCall(f"there is no folder {file.parent}")
        if file.is_dir() or file.resolve() in (manifest_file(path).resolve() for path in manifests):
            raise WrongCall(f"{file} is a folder or a manifest; choose another name to write to")


def _as_json(found: Evaluation) -> dict[str, dict[str, dict[str, object]]]:
    report: dict[str, dict[str, dict[str, object]]] = {
        dataset: {name: figure._asdict() for name, figure in figures.items()}
        for dataset, figures in found.figures.items()
    }
    for dataset, differences in found.differences.items():
        for name, gap in differences.items():
            report[dataset][name] |= {
                "against": found.against[dataset][name]._asdict(),
                "difference": gap._asdict(),
            }
    return report


def _write_card(folder: Path, task: str, found: Evaluation) -> None:
    from eyeground.models.card import Card
    from eyeground.tasks.catalogue import BY_NAME

    card = Card.read(folder)
    own = BY_NAME[task].statistics
    added = {
        f"{dataset}, {found.split}": {name: figures[name].value for name in own if name in figures}
        for dataset, figures in found.figures.items()
    }
    replace(card, figures=card.figures | {key: values for key, values in added.items() if values}).write(
        folder
    )
