"""`eyeground analyze`."""

from pathlib import Path
from typing import Annotated

import typer

from eyeground.cli.options import ModelOption, TasksOption, WorkersOption, parse_pairs, progress_bar

MOST_NAMED = 5


def analyze(
    inputs: Annotated[
        list[Path], typer.Argument(help="Files and folders; folders are searched to any depth.")
    ],
    out: Annotated[Path, typer.Option(help="The result folder. The same command resumes in it.")],
    workers: WorkersOption = None,
    tasks: TasksOption = None,
    metadata: Annotated[
        Path | None, typer.Option(help="CSV or .xlsx with file and any of patient, eye, date, um_per_px.")
    ] = None,
    refer_above: Annotated[
        float | None, typer.Option(help="Your own glaucoma threshold, from 0 to 1.")
    ] = None,
    model: ModelOption = None,
    folder_volumes: Annotated[
        bool, typer.Option("--folder-volumes", help="Each folder of B-scans is one volume.")
    ] = False,
    dicom: Annotated[
        bool, typer.Option("--dicom", help="Also write SEG and SR objects for DICOM inputs.")
    ] = False,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on a Dask cluster.")] = None,
    gpu: Annotated[bool, typer.Option("--gpu", help="Use ONNX Runtime's GPU provider.")] = False,
) -> None:
    """Analyse photographs and OCT scans into a table, masks and a report."""
    from eyeground.batch.run import Run, run_analysis
    from eyeground.core.layout import REPORT_FILE, RESULTS_FILE
    from eyeground.pipeline.lineup import Choice

    choice = Choice.of(tasks, parse_pairs("--model", model), gpu)
    with progress_bar("analysing") as on_progress:
        run = Run(inputs, out, choice, metadata, refer_above, folder_volumes, dicom, workers, scheduler)
        summary = run_analysis(run, on_progress)

    total = summary.statuses.total()
    counts = ", ".join(f"{count} {status}" for status, count in summary.statuses.most_common())
    typer.echo(
        f"Inputs: {total} ({counts}). Analysed now: {summary.analysed}. Other files: {summary.other_files}."
    )
    if summary.unmatched_rows:
        typer.echo(f"Metadata rows that match no file: {_some(summary.unmatched_rows)}")
    if summary.unlisted:
        typer.echo(
            f"Earlier results that are not among these inputs stay in the store, not the table: {summary.unlisted}."
        )
    if summary.set_aside:
        typer.echo(f"Files that were edited by hand are kept under new names: {_some(summary.set_aside)}")
    typer.echo(f"Wrote {out / RESULTS_FILE} and {out / REPORT_FILE}")
    raise typer.Exit(1 if summary.statuses["error"] else 0)


def _some(names: list[str]) -> str:
    shown = ", ".join(name if name.isprintable() else ascii(name) for name in names[:MOST_NAMED])
    return shown + (f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else "")
