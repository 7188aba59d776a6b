"""What the models found, by content, task and fingerprint."""

import sqlite3
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from eyeground.core.errors import DamagedStore
from eyeground.pipeline.summary import Summary
from eyeground.store.database import DAMAGED, Database, dumps, loads
from eyeground.store.packing import unpack
from eyeground.tasks.catalogue import BY_NAME
from eyeground.tasks.task import Findings

#: Each run checks this much of the findings, going on where the last one stopped.
CHECKED_BYTES = 256 * 2**20
CHECKED_UP_TO = "checked up to"


@dataclass(frozen=True)
class MadeBy:
    """What an analysis of one content comes from."""

    #: All tasks that were ever chosen for it.
    tasks: tuple[str, ...]
    #: By each task that ran.
    fingerprints: Mapping[str, str]
    #: Of the code that makes a summary. Empty where the next run should try again.
    rules: str

    def to_text(self) -> str:
        return dumps([self.tasks, self.fingerprints, self.rules])

    @classmethod
    def from_text(cls, text: str) -> MadeBy:
        tasks, fingerprints, rules = loads(text)
        return cls(tuple(name for name in tasks if name in BY_NAME), fingerprints, rules)


@dataclass(frozen=True)
class Analysis:
    content: str
    made_by: MadeBy
    summary: Summary
    #: The findings that are new, by task.
    packed: Mapping[str, bytes]


class Analyses:
    def __init__(self, database: Database) -> None:
        self._db = database

    def is_empty(self) -> bool:
        return not self._db.one("SELECT 1 FROM analyses LIMIT 1")

    def made_by(self, content: str) -> MadeBy | None:
        text = self._db.one("SELECT made_by FROM analyses WHERE content = ?", content)
        return text and MadeBy.from_text(text)

    def save(self, analysis: Analysis) -> None:
        """An older finding of a task gives way to the new one, so the store does not grow with upgrades."""
        content, fingerprints = analysis.content, analysis.made_by.fingerprints
        self._db.run_many(
            "REPLACE INTO findings VALUES (?, ?, ?, ?, ?)",
            (
                (content, task, fingerprints[task], zlib.crc32(data), data)
                for task, data in analysis.packed.items()
            ),
        )
        texts = analysis.made_by.to_text(), dumps(analysis.summary.to_record())
        self._db.run("REPLACE INTO analyses VALUES (?, ?, ?, NULL)", content, *texts)

    def set_corrected(self, content: str, summary: Summary) -> None:
        self._db.run(
            "UPDATE analyses SET corrected = ? WHERE content = ?", dumps(summary.to_record()), content
        )

    def packed(self, content: str, fingerprints: Mapping[str, str]) -> dict[str, bytes]:
        """The findings that were made with these fingerprints."""
        query = "SELECT task, fingerprint, rowid, checksum, packed FROM findings WHERE content = ?"
        return {
            task: self._checked(*stored)
            for task, fingerprint, *stored in self._db.run(query, content)
            if fingerprints.get(task) == fingerprint
        }

    def findings(self, content: str, made_by: MadeBy) -> Findings:
        packed = self.packed(content, made_by.fingerprints)
        if packed.keys() != made_by.fingerprints.keys():
            raise DamagedStore(DAMAGED)
        return Findings(
            {name: unpack(task, packed[name]) for name, task in BY_NAME.items() if name in packed}
        )

    def check_some(self) -> None:
        """Raises `DamagedStore`."""
        start = last = loads(self._db.one("SELECT value FROM facts WHERE name = ?", CHECKED_UP_TO) or "0")
        query, checked = (
            "SELECT rowid, checksum, packed FROM findings WHERE rowid > ? ORDER BY rowid LIMIT 100",
            0,
        )
        has_wrapped = not start
        while checked < CHECKED_BYTES:
            page = self._db.run(query, last)
            checked += sum(len(self._checked(*stored)) for stored in page)
            last = page[-1][0] if page else 0
            if has_wrapped and (not page or 0 < start <= last):
                break
            has_wrapped |= not page
        self._go_on_from(last)

    def _checked(self, number: int, checksum: int, packed: Any) -> bytes:
        if not is_whole(checksum, packed):
            with suppress(DamagedStore, sqlite3.Error):
                self._go_on_from(number - 1)
            raise DamagedStore(DAMAGED)
        return packed

    def _go_on_from(self, number: int) -> None:
        self._db.run("REPLACE INTO facts VALUES (?, ?)", CHECKED_UP_TO, dumps(number))


def is_whole(checksum: int, packed: Any) -> bool:
    return isinstance(packed, bytes) and zlib.crc32(packed) == checksum
