"""Workers' outcomes into the result folder, many to a transaction."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from eyeground.batch.faults import log_traces
from eyeground.batch.own_files import Hashed, OwnFiles, UnusablePath
from eyeground.batch.work import FileJob, Outcome
from eyeground.store.store import Store

#: Outcomes wait at most this long and up to this size, which is all that a crash can cost.
MOST_WAITING_SECONDS, MOST_WAITING_BYTES = 0.5, 32 * 2**20
WRITING_THREADS = 4
EARLIER_VERSION = "a grader reviewed an earlier version of this file, and that work stays with it"


class Keeper:
    def __init__(self, store: Store, own: OwnFiles) -> None:
        self.store, self.own = store, own
        self._waiting: list[tuple[FileJob, Outcome]] = []
        self._waiting_bytes, self._flushed_at = 0, time.monotonic()

    def keep(self, job: FileJob, outcome: Outcome) -> None:
        self._waiting.append((job, outcome))
        self._waiting_bytes += sum(len(file.data) for file in outcome.files.values()) + sum(
            map(len, outcome.analysis.packed.values())
        )
        if (
            self._waiting_bytes > MOST_WAITING_BYTES
            or time.monotonic() > self._flushed_at + MOST_WAITING_SECONDS
        ):
            self.flush()

    def flush(self) -> None:
        """Files first, each whole or not at all, and then the transaction."""
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        files = [
            (name, data, self.store.written.digest(name))
            for _, each in waiting
            for name, data in each.files.items()
        ]
        with ThreadPoolExecutor(WRITING_THREADS) as threads:
            shares = threads.map(
                self._place_all, (files[start::WRITING_THREADS] for start in range(WRITING_THREADS))
            )
            placed = {name: digest for share in shares for name, digest in share.items()}
        with self.store.transaction():
            cases = [self.store.cases.get(self._save(job, outcome, placed)) for job, outcome in waiting]
            self.store.listing.replace_namesakes(cases, self.store.refer_above)
        log_traces(self.store.folder, (outcome.trace for _, outcome in waiting if outcome.trace))
        self._flushed_at = time.monotonic()

    def _place_all(self, files: list[tuple[str, Hashed, str | None]]) -> dict[str, str | UnusablePath]:
        placed: dict[str, str | UnusablePath] = {}
        for name, data, recorded in files:
            try:
                placed[name] = self.own.place(name, data, recorded)
            except UnusablePath as error:
                placed[name] = error
        return placed

    def _save(self, job: FileJob, outcome: Outcome, placed: dict[str, str | UnusablePath]) -> int:
        store, source, content = self.store, job.source, outcome.analysis.content
        digests = {name: digest for name in outcome.files if isinstance(digest := placed[name], str)}
        notices = [
            *outcome.outputs.notices,
            *{str(placed[name]) for name in outcome.files.keys() - digests.keys()},
        ]
        key = "" if notices else outcome.outputs.key
        if not job.revision.number and store.cases.has_reviewed_predecessor(source, content):
            notices.append(EARLIER_VERSION)
        outputs = replace(outcome.outputs, names=list(digests), key=key, notices=notices)
        metadata = job.metadata or store.cases.remembered_metadata(source, job.stamp, content)
        before = store.cases.earlier_outputs(source, content).names
        store.save_analysis(outcome.analysis)
        case = store.cases.save(source, job.stamp, content, metadata, outputs)
        # A mask must never lie under the name of another eye.
        for name in {
            *store.written.take_over(source.name, case),
            *store.written.owned(before, case),
        } - placed.keys():
            self.own.remove(name)
        for name, digest in digests.items():
            store.written.record(name, digest, source.name, case)
        return case
