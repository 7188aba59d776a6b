"""`eyeground evaluate`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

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


def evaluate(
    manifests: ManifestsArgument,
    split: Annotated[str, typer.Option(help="train, val, test, or several with commas.")] = "test",
    model: ModelOption = None,
    tasks: TasksOption = None,
    json_file: Annotated[Path | None, typer.Option("--json", help="Also write the figures here.")] = None,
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
    from eyeground.batch.trials import score_samples
    from eyeground.datasets.manifest import check_files, read_manifests
    from eyeground.evaluation import figures
    from eyeground.pipeline.selection import Selection

    selection = Selection.of(tasks, parse_pairs("--model", model))
    models = selection.models()
    models.check()
    own = {task: models[task].folder for task, _ in selection.own_models if not models[task].is_shipped}
    if write_cards and (not own or len(own) < len(selection.own_models)):
        raise WrongCall(
            "--write-cards needs --model with folders of your own; a shipped model's card is not changed"
        )
    samples = [sample for sample in read_manifests(manifests) if sample.split in split.lower().split(",")]
    if not samples:
        raise WrongCall(f"no row is in the split {split}")
    if json_file and not json_file.parent.is_dir():
        raise WrongCall(f"there is no folder {json_file.parent}")
    if plots:
        with needing_extra("plots", "--plots"):
            from eyeground.evaluation.plots import save_plots
    check_files(samples)
    with progress_bar("evaluating") as on_progress:
        scores = score_samples(
            samples, selection, workers, on_progress, labelled_only=not (tasks or repeatability)
        )

    report: dict[str, Any] = {}
    for dataset in dict.fromkeys(sample.dataset for sample in samples):
        rows, found = zip(
            *(pair for pair in zip(samples, scores, strict=True) if pair[0].dataset == dataset), strict=True
        )
        measured = figures.summarise(rows, found) | (
            figures.repeatability(rows, found) if repeatability else {}
        )
        report[dataset] = {name: figure._asdict() for name, figure in measured.items()}
        typer.echo(f"{dataset}, {split}: value, 95 % interval, images")
        for name, (value, low, high, images) in measured.items():
            typer.echo(f"  {name:<28} {value:7.4f}  {low:7.4f} to {high:.4f}  {images:5}")
        if plots:
            save_plots(dataset, found, plots)
    if json_file:
        json_file.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
    for task, folder in own.items() if write_cards else ():
        _write_card(folder, task, split, report)


def _write_card(folder: Path, task: str, split: str, report: dict[str, Any]) -> None:
    from eyeground.models.card import Card
    from eyeground.tasks.catalogue import BY_NAME

    card = Card.read(folder)
    own = BY_NAME[task].statistics
    added = {
        f"{data}, {split}": {name: found[name]["value"] for name in own if name in found}
        for data, found in report.items()
    }
    replace(card, figures=card.figures | {key: values for key, values in added.items() if values}).write(
        folder
    )
