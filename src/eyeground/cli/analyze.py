"""`eyeground analyze`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eyeground.cli.options import ModelOption, TasksOption, WorkersOption, parse_pairs, progress_bar
from eyeground.core.errors import Stopped

if TYPE_CHECKING:
    from eyeground.batch.run import RunReport


def analyze(
    context: typer.Context,
    inputs: Annotated[
        list[Path], typer.Argument(help="Files and folders; folders are searched to any depth.")
    ],
    out: Annotated[Path, typer.Option(help="The result folder. The same command resumes in it.")],
    workers: WorkersOption = None,
    tasks: TasksOption = None,
    metadata: Annotated[
        Path | None,
        typer.Option(help="CSV or .xlsx with file, patient, eye, date, scales and more; see formats.md."),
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
    excel: Annotated[
        bool, typer.Option("--excel", help="Write results.xlsx also above 5,000 inputs.")
    ] = False,
    overlays: Annotated[
        bool, typer.Option("--overlays", help="Also write each picture with its findings drawn on it.")
    ] = False,
    forget: Annotated[
        str | None,
        typer.Option(
            metavar="SETTINGS",
            help="Clear what the folder remembers: all, or options by name, as in metadata,refer-above.",
        ),
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on a Dask cluster.")] = None,
    gpu: Annotated[bool, typer.Option("--gpu", help="Use ONNX Runtime's GPU provider.")] = False,
) -> None:
    """Analyse photographs and OCT scans into a table, masks and a report."""
    from eyeground.batch.pool import head_start

    if not scheduler:
        context.with_resource(head_start("eyeground.batch.stream", "eyeground.models.runtime"))

    from eyeground.batch.faults import logging_faults
    from eyeground.batch.run import Run, run_analysis
    from eyeground.batch.settings import Settings, to_forget
    from eyeground.core.layout import REPORT_FILE, RESULTS_FILE

    table = str(metadata.absolute()) if metadata else None
    settings = Settings(
        table, refer_above, parse_pairs("--model", model), dicom, folder_volumes, excel, overlays
    )
    with logging_faults(out), progress_bar("analysing") as on_progress:
        report = run_analysis(
            Run(inputs, out, tasks, settings, to_forget(forget), workers, scheduler, gpu), on_progress
        )
    for line in _lines(report):
        typer.echo(line)
    if report.complaints:
        raise Stopped(
            f"{'; '.join(report.complaints)}. All else is written. Close it, and run the command again"
        )
    typer.echo(f"Wrote {out / RESULTS_FILE} and {out / REPORT_FILE}")
    raise typer.Exit(1 if report.statuses["error"] else 0)


def _lines(report: RunReport) -> Iterator[str]:
    if report.was_upgraded:
        yield "The folder was brought up to this release's format."
    if report.damaged_store:
        yield f"The store was damaged, and has been mended. The old one is {report.damaged_store}."
    counts = ", ".join(f"{count} {status}" for status, count in report.statuses.most_common())
    total = report.statuses.total()
    yield f"Inputs: {total} ({counts}). Analysed now: {report.analysed}. Other files: {report.other_files}."
    if report.remembered:
        yield f"Remembered from earlier runs: {', '.join(report.remembered)}. --forget clears them."
    if report.without_metadata:
        yield f"Inputs that no earlier table was about: {report.without_metadata}. Give --metadata for them."
    if report.unopened:
        yield f"Not looked into, though they may hold pictures: {_some(report.unopened)}"
    if table := report.table:
        used = _some([f"{name} from {title!r}" for name, title in table.used.items()])
        yield f"Metadata: {used}." + (
            f" Carried into the results: {_some(table.carried, 30)}." if table.carried else ""
        )
        if table.unmatched_rows:
            yield f"Metadata rows that match no file: {_some(table.unmatched_rows)}"
    if report.unlisted:
        yield f"Earlier results that are not among these inputs stay in the store, not the table: {report.unlisted}."
    if report.set_aside:
        yield f"Files that were edited by hand are kept under new names: {_some(report.set_aside)}"


def _some(names: list[str], most: int = 5) -> str:
    shown = ", ".join(name if name.isprintable() else ascii(name) for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")
