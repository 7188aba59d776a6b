"""Many inputs through a pool of workers, with only a few in flight."""

import faulthandler
import os
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from eyeground.batch.cluster import DaskPool
from eyeground.batch.faults import DIED
from eyeground.batch.metadata import read_metadata
from eyeground.batch.pool import LocalPool, usable_cores
from eyeground.batch.work import FileJob, analyse_file
from eyeground.core.errors import WrongCall
from eyeground.pipeline.analysis import checked_threshold
from eyeground.pipeline.result import Result
from eyeground.pipeline.selection import Selection
from eyeground.readers.discovery import discover
from eyeground.readers.limits import MOST_SECONDS
from eyeground.store.cases import Metadata

#: Called with the number of inputs that are finished and that there are.
OnProgress = Callable[[int, int], None]
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
JOBS_A_WORKER = 3


def analyze_many(
    inputs: Paths,
    *,
    tasks: str | Iterable[str] | None = None,
    models: Mapping[str, str | Path] | None = None,
    metadata: str | Path | None = None,
    refer_above: float | None = None,
    folder_volumes: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    gpu: bool = False,
) -> Iterator[Result]:
    """One result for every input in files and folders, in the order of their names. Nothing is written."""
    selection = Selection.of(tasks, models, gpu)
    checked_threshold(refer_above)
    found = discover(map(Path, [inputs] if isinstance(inputs, str | os.PathLike) else inputs), folder_volumes)
    table = read_metadata(Path(metadata), found.inputs) if metadata else None
    known = table.by_file if table else {}
    if table and (unmatched := table.unmatched_rows):
        warnings.warn(
            f"{len(unmatched)} rows of {metadata} match no file, first {unmatched[0]}", stacklevel=2
        )
    jobs = (FileJob(source, selection, None) for source in found.inputs)
    return (
        replace(
            result or Result.failed(job.source.name, DIED),
            context=known.get(job.source.name, Metadata()).context(refer_above),
        )
        for job, result in run_jobs(analyse_file, jobs, selection, workers, scheduler, in_order=True)
    )


def run_jobs[Work, Answer](
    function: Callable[[Work], Answer],
    jobs: Iterable[Work],
    selection: Selection,
    workers: int | None,
    scheduler: str | None,
    *,
    in_order: bool = False,
) -> Generator[tuple[Work, Answer | None]]:
    """Each job with its answer, which is None where the worker died."""
    if workers is not None and workers < 1:
        raise WrongCall("workers must be 1 or more")
    jobs, limited = iter(jobs), partial(_within_time, MOST_SECONDS, function)
    flying: dict[Future, Work] = {}
    with closing(
        DaskPool(scheduler, selection) if scheduler else LocalPool(workers or usable_cores())
    ) as pool:
        while True:
            room = max(JOBS_A_WORKER * pool.size - len(flying), 0)
            flying |= {pool.submit(limited, job): job for job in islice(jobs, room)}
            if not flying:
                return
            # A wait without an end can't be interrupted on Windows.
            for future in wait(list(flying)[: 1 if in_order else None], 1.0, FIRST_COMPLETED).done:
                job = flying.pop(future)
                yield job, pool.answer(future)


def _within_time[Work, Answer](seconds: float, function: Callable[[Work], Answer], job: Work) -> Answer:
    """A decoder that hangs holds Python's lock, so only a thread outside Python can end its worker."""
    with Path(os.devnull).open("w") as nowhere:
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        try:
            return function(job)
        finally:
            faulthandler.cancel_dump_traceback_later()
