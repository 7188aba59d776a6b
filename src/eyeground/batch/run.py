"""`eyeground analyze`: from inputs to a result folder, doing only what is not done yet."""

import importlib.util
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from eyeground.batch.export import export_folder, prepare_export
from eyeground.batch.faults import DIED
from eyeground.batch.folder import claim, upgrade_if_older
from eyeground.batch.keeper import Keeper
from eyeground.batch.metadata import MetadataTable, read_metadata
from eyeground.batch.own_files import OwnFiles, sole_writer
from eyeground.batch.plan import Plan
from eyeground.batch.settings import Settings
from eyeground.batch.stream import OnProgress, run_jobs
from eyeground.batch.work import Outcome, process_file
from eyeground.core.errors import DamagedStore, MissingExtra, WrongCall
from eyeground.core.layout import STORE_FILE
from eyeground.core.version import __version__
from eyeground.pipeline.analysis import checked_threshold
from eyeground.pipeline.selection import Selection
from eyeground.readers.discovery import Input, discover
from eyeground.store.grading import utc_now
from eyeground.store.store import SETTINGS, Store


@dataclass(frozen=True)
class Run:
    inputs: Sequence[Path]
    out: Path
    tasks: str | None = None
    #: As given. The folder adds those that it remembers, less `forget`.
    settings: Settings = field(default_factory=Settings)
    forget: Collection[str] = ()
    workers: int | None = None
    scheduler: str | None = None
    gpu: bool = False


@dataclass
class RunReport:
    statuses: Counter[str] = field(default_factory=Counter)
    #: Inputs on which a task ran.
    analysed: int = 0
    other_files: int = 0
    #: Pictures of earlier runs that are not among this run's inputs.
    unlisted: int = 0
    remembered: list[str] = field(default_factory=list)
    #: Inputs that a remembered table says nothing about.
    without_metadata: int = 0
    table: MetadataTable | None = None
    #: Archives, documents and films among the other files.
    unopened: list[str] = field(default_factory=list)
    #: About files that another program held open.
    complaints: list[str] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)
    was_upgraded: bool = False
    #: Where a damaged store was put.
    damaged_store: Path | None = None


class _Work(NamedTuple):
    """A run that has been checked."""

    settings: Settings
    selection: Selection
    inputs: list[Input]


def run_analysis(run: Run, on_progress: OnProgress = lambda done, total: None) -> RunReport:
    report = RunReport()
    checked_threshold(run.settings.refer_above)
    # A wrong call must leave nothing behind. An existing folder is read only once it is locked.
    work = None if (run.out / STORE_FILE).is_file() else _checked(run, {}, report)
    claim(run.out)
    with sole_writer(run.out):
        try:
            _run(run, work, report, on_progress)
        except DamagedStore:
            from eyeground.store.mending import rescue

            report.damaged_store = rescue(run.out)
            _run(run, work, report, on_progress)
    return report


def _run(run: Run, work: _Work | None, report: RunReport, on_progress: OnProgress) -> None:
    report.was_upgraded |= upgrade_if_older(run.out)
    with closing(Store(run.out, create=True)) as store:
        settings, selection, inputs = work or _checked(run, store.fact(SETTINGS) or {}, report)
        store.analyses.check_some()
        store.grading.check()
        store.grading.copy_to_journal()
        with store.transaction():
            if "metadata" in run.forget:
                store.cases.forget_metadata()
            store.set_fact(SETTINGS, settings.to_record())
            store.set_fact("run", _description(run, selection, settings, report) | {"files": len(inputs)})
        metadata = report.table.by_file if report.table else None
        own, plan = OwnFiles(store), Plan(store, selection, settings, metadata)
        done = plan.survey(inputs)
        with ThreadPoolExecutor(1) as meanwhile:
            meanwhile.submit(prepare_export)
            _work_through(
                plan, Keeper(store, own), run, report, lambda more: on_progress(done + more, len(inputs))
            )
        report.statuses, report.set_aside = export_folder(store, own), own.set_aside
        report.complaints = own.complaints()
        report.unlisted = store.cases.count_unlisted()
        if settings.metadata and not report.table:
            report.without_metadata = store.cases.count_without_metadata()


def _checked(run: Run, stored_settings: dict[str, Any], report: RunReport) -> _Work:
    settings, report.remembered = run.settings.over(stored_settings, run.forget)
    selection = _selection(run, settings)
    found = discover(run.inputs, settings.folder_volumes)
    if not found.inputs:
        hint = f"; unpack or export {found.unopened[0]} first" if found.unopened else ""
        raise WrongCall(
            f"there is no picture or volume among the {found.other_files} files of the input{hint}"
        )
    report.other_files, report.unopened = found.other_files, found.unopened
    if run.settings.metadata:
        report.table = read_metadata(Path(run.settings.metadata), found.inputs)
    return _Work(replace(settings, model=dict(selection.own_models)), selection, found.inputs)


def _selection(run: Run, settings: Settings) -> Selection:
    try:
        selection = Selection.of(run.tasks, settings.model, run.gpu)
    except WrongCall as error:
        # This raises if the fault is in what was given.
        Selection.of(run.tasks, run.settings.model, run.gpu)
        raise WrongCall(
            f"{error}. This folder remembers that model; give another, or use --forget model"
        ) from error
    selection.models().check()
    if settings.dicom and not importlib.util.find_spec("highdicom"):
        raise MissingExtra("dicom", "--dicom")
    return selection


def _description(run: Run, selection: Selection, settings: Settings, report: RunReport) -> dict[str, Any]:
    """For `run.json`."""
    models = selection.models()
    return {
        "version": __version__,
        "started": utc_now(),
        "settings": {"tasks": selection.tasks, **settings.to_record(), "gpu": run.gpu},
        "models": {
            task: {
                "name": model.address,
                "sha256": model.card.sha256,
                "fingerprint": models.fingerprints[task],
            }
            for task, model in models.items()
        },
        "inputs": [str(path.absolute()) for path in run.inputs],
        "other_files": report.other_files,
        "unopened_files": report.unopened,
        "metadata_columns": report.table.used if report.table else {},
        "unmatched_rows": report.table.unmatched_rows if report.table else [],
    }


def _work_through(
    plan: Plan, keeper: Keeper, run: Run, report: RunReport, on_done: Callable[[int], None]
) -> None:
    done = 0
    on_done(done)
    try:
        with closing(run_jobs(process_file, plan, plan.selection, run.workers, run.scheduler)) as answers:
            for job, answer in answers:
                if isinstance(answer, str):
                    plan.follow_up(job, answer)
                    continue
                outcome = answer or Outcome.of_failure(job, DIED)
                keeper.keep(job, outcome)
                report.analysed += bool(outcome.analysis.packed)
                on_done(done := done + 1)
    finally:
        keeper.flush()
