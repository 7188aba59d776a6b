"""Graders' work, by content. It can't be made again, so a journal beside the store holds a second copy."""

import datetime
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from eyeground.core.errors import DamagedStore
from eyeground.core.layout import JOURNAL_FILE
from eyeground.store.database import Database, dumps, loads
from eyeground.tasks.correction import Correction


@dataclass(frozen=True)
class Revision:
    """One step in a picture's history, with the whole correction as it was after it."""

    correction: Correction = field(default_factory=Correction)
    action: str = ""
    grader: str | None = None
    time: str = ""
    #: The number of the revision that an undo brings back, with 0 for the model's own answer.
    undoes_to: int | None = None
    #: What the picture was called then.
    file: str = ""
    number: int = 0
    #: After an undo, the number of the revision that it took back.
    redoes_to: int | None = None

    def to_text(self) -> str:
        who = {"action": self.action, "grader": self.grader, "time": self.time, "file": self.file}
        links = {"undoes_to": self.undoes_to, "redoes_to": self.redoes_to}
        return dumps({"correction": self.correction.to_record(), **links, **who})

    @classmethod
    def from_text(cls, number: int, text: str) -> Revision:
        step = loads(text)
        rest = {key: step[key] for key in ("action", "grader", "time", "undoes_to", "file")}
        correction = Correction.from_record(step["correction"])
        return cls(correction, **rest, number=number, redoes_to=step.get("redoes_to"))


class Grading:
    def __init__(self, database: Database, folder: Path) -> None:
        self._db, self._folder = database, folder

    def count(self) -> int:
        return self._db.one("SELECT count(*) FROM revisions")

    def history(self, content: str) -> list[Revision]:
        found = self._db.run("SELECT number, step FROM revisions WHERE content = ? ORDER BY number", content)
        return [Revision.from_text(*row) for row in found]

    def numbered(self, number: int) -> Revision:
        found = self._db.run("SELECT number, step FROM revisions WHERE number = ?", number)
        return Revision.from_text(*found[0]) if found else Revision()

    def latest(self, content: str) -> Revision:
        found = self._db.run(
            "SELECT number, step FROM revisions WHERE content = ? ORDER BY number DESC LIMIT 1", content
        )
        return Revision.from_text(*found[0]) if found else Revision()

    def add(self, content: str, revision: Revision) -> None:
        self._db.run(
            "INSERT INTO revisions VALUES (?, ?, ?)", revision.number or None, content, revision.to_text()
        )

    def check(self) -> None:
        """Raises `DamagedStore`."""
        for _, _, step in self._after(0):
            loads(step)

    def copy_to_journal(self) -> None:
        """Whatever is committed and not yet there."""
        path = self._folder / JOURNAL_FILE
        if steps := list(self._after(_last_number(path))):
            with path.open("a", encoding="utf-8") as journal:
                # A line that a power cut left unfinished must not swallow the next.
                journal.writelines(f"\n{dumps(step)}" for step in steps)
                journal.flush()
                os.fsync(journal.fileno())

    def _after(self, number: int) -> Iterator[tuple[int, str, str]]:
        while page := self._db.run(
            "SELECT * FROM revisions WHERE number > ? ORDER BY number LIMIT 200", number
        ):
            yield from page
            number = page[-1][0]


def read_journal(folder: Path) -> Iterator[tuple[int, str, str]]:
    with (
        suppress(FileNotFoundError),
        (folder / JOURNAL_FILE).open(encoding="utf-8", errors="replace") as journal,
    ):
        for line in journal:
            with suppress(DamagedStore):
                yield tuple(loads(line))


def _last_number(path: Path) -> int:
    """0 where the last line can't be read, after which all steps are written again."""
    with suppress(FileNotFoundError, DamagedStore), path.open("rb") as journal:
        journal.seek(max(journal.seek(0, os.SEEK_END) - 2**18, 0))
        return loads(journal.read().rpartition(b"\n")[2].decode(errors="replace"))[0]
    return 0


def utc_now() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
