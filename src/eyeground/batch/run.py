"""`eyeground analyze`: from inputs to a result folder, doing only what is not done yet."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from eyeground.batch.export import export_tables
from eyeground.batch.metadata import read_contexts
from eyeground.batch.own_files import OwnFiles, sole_writer
from eyeground.batch.store import Origin, Store
from eyeground.batch.stream import OnProgress, run_jobs
from eyeground.batch.work import Job, Outcome, failed, process_job
from eyeground.core import layout
from eyeground.core.errors import WrongCall
from eyeground.pipeline.lineup import Choice, Lineup
from eyeground.readers.discovery import discover, is_dicom


@dataclass(frozen=True)
class Run:
    inputs: Sequence[Path]
    out: Path
    choice: Choice
    metadata: Path | None = None
    refer_above: float | None = None
    folder_volumes: bool = False
    dicom: bool = False
    workers: int | None = None
    scheduler: str | None = None


@dataclass
class Summary:
    statuses: Counter[str] = field(default_factory=Counter)
    analysed: int = 0
    other_files: int = 0
    #: Results of earlier runs whose files are not among this run's inputs.
    unlisted: int = 0
    unmatched_rows: list[str] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)


def run_analysis(run: Run, on_progress: OnProgress = lambda done, total: None) -> Summary:
    lineup = Lineup(run.choice)
    lineup.check()
    found = discover(run.inputs, run.folder_volumes)
    if not found.inputs:
        raise WrongCall(f"there is no picture or volume among the {found.other_files} files of the input")
    contexts, unmatched = read_contexts(run.metadata, found.inputs, run.refer_above)
    _claim(run.out)
    summary = Summary(other_files=found.other_files, unmatched_rows=unmatched)
    with sole_writer(run.out), closing(Store(run.out, create=True)) as store:
        own = OwnFiles(store)
        with store.db:
            summary.unlisted = store.list_only(source.name for source in found.inputs)
            store.set_fact("run", {"other_files": found.other_files, "unmatched_rows": unmatched})
            store.set_fact("models", {step: model.card.sha256 for step, model in lineup.models.items()})
        jobs = list(
            _due(
                store,
                lineup,
                (Job(source, run.choice, contexts[source.name], run.dicom) for source in found.inputs),
            )
        )
        done = len(found.inputs) - len(jobs)
        on_progress(done, len(found.inputs))
        with closing(run_jobs(process_job, jobs, run.workers, run.scheduler, in_order=False)) as answers:
            for done, (job, answer) in enumerate(answers, done + 1):  # noqa: B020
                outcome = answer or Outcome.of(failed(job), "", retry=True)
                with store.db:
                    _keep(store, own, lineup, job, outcome)
                summary.analysed += outcome.packed is not None
                on_progress(done, len(found.inputs))
        summary.statuses = export_tables(store, own)
        summary.set_aside = own.set_aside
    return summary


def _claim(folder: Path) -> None:
    if not (folder / layout.STORE_FILE).is_file():
        for name in (layout.RESULTS_FILE, layout.REPORT_FILE, layout.COLUMNS_FILE):
            if (folder / name).exists():
                raise WrongCall(
                    f"{folder / name} exists and is not from a run in this folder; choose another --out"
                )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WrongCall(f"{folder} can't be made a folder: {error.strerror}") from error


def _due(store: Store, lineup: Lineup, jobs: Iterator[Job]) -> Iterator[Job]:
    """The jobs without a result that still holds. One that only has a new context gets it here."""
    for job in jobs:
        job = replace(job, stamp=job.source.stamp())
        case = store.id_of(job.source.name)
        origin = store.origin(case) if case else None
        if not case or not origin or not _holds(store, lineup, case, origin, job):
            yield job
        elif origin.stamp != job.stamp:
            yield replace(job, known_content=origin.content)
        elif (origin.context, origin.source) != (job.context, job.source):
            with store.db:
                _bring_up_to_date(store, job)


def _holds(store: Store, lineup: Lineup, case: int, origin: Origin, job: Job) -> bool:
    status, kind = store.db.execute("SELECT status, kind FROM cases WHERE id = ?", (case,)).fetchone()
    if origin.basis != lineup.basis(kind) or not all(
        (store.folder / name).exists() for name in origin.outputs
    ):
        return False
    lacks_dicom = job.dicom and status == "ok" and not any(name.endswith(".dcm") for name in origin.outputs)
    return not (lacks_dicom and job.source.path.is_file() and is_dicom(job.source.path))


def _keep(store: Store, own: OwnFiles, lineup: Lineup, job: Job, outcome: Outcome) -> None:
    if outcome.packed is None:
        _bring_up_to_date(store, job)
        return
    for name, data in outcome.files.items():
        own.write(name, data)
    if case := store.id_of(job.source.name):
        for name in set(store.origin(case).outputs) - set(outcome.files):
            own.remove(name)
    kind = outcome.row.get("kind")
    basis = None if outcome.retry else lineup.basis(str(kind) if kind else None)
    store.save(
        Origin(job.source, job.stamp, outcome.content, basis, job.context, list(outcome.files)),
        outcome.packed,
        outcome.row,
    )


def _bring_up_to_date(store: Store, job: Job) -> None:
    case = store.id_of(job.source.name)
    assert case
    origin = store.origin(case)
    store.set_origin(case, replace(origin, source=job.source, stamp=job.stamp, context=job.context))
    if origin.context != job.context:
        store.set_rows(case)
