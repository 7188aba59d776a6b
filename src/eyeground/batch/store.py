"""The SQLite store of a result folder, from which every table is exported."""

import datetime
import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from eyeground.batch.packing import unpack
from eyeground.core.columns import Row
from eyeground.core.errors import WrongCall
from eyeground.core.layout import STORE_FILE
from eyeground.core.version import __version__
from eyeground.pipeline.correction import Correction
from eyeground.pipeline.photograph import with_vessel_values
from eyeground.pipeline.result import Context, Result
from eyeground.pipeline.revise import revise
from eyeground.readers.discovery import Input
from eyeground.report.urgency import urgency

STORE_FORMAT = 1
APPLICATION_ID = 0x45594547
ROWS_A_READ = 200
# The columns that the worklist sorts and filters by are kept narrow, apart from the rows and findings.
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE cases (
    id INTEGER PRIMARY KEY, file TEXT NOT NULL UNIQUE, listed INTEGER NOT NULL DEFAULT 1,
    status TEXT, kind TEXT, eye TEXT, patient TEXT, date TEXT, refer INTEGER, quality REAL, vcdr REAL,
    glaucoma_probability REAL, oct_diagnosis TEXT, corrected TEXT, signed_by TEXT, urgency REAL, words TEXT
);
CREATE INDEX cases_by_urgency ON cases (listed, urgency DESC, file);
CREATE INDEX cases_by_patient ON cases (patient, date);
CREATE TABLE origins (
    id INTEGER PRIMARY KEY, paths TEXT, stamp TEXT, content TEXT, basis TEXT, context TEXT, outputs TEXT, version TEXT
);
CREATE TABLE rows (id INTEGER PRIMARY KEY, model TEXT NOT NULL, corrected TEXT);
CREATE TABLE findings (id INTEGER PRIMARY KEY, packed BLOB NOT NULL);
CREATE TABLE revisions (
    number INTEGER PRIMARY KEY, file TEXT NOT NULL, content TEXT NOT NULL, correction TEXT NOT NULL,
    action TEXT NOT NULL, grader TEXT, time TEXT NOT NULL, undoes_to INTEGER
);
CREATE INDEX revisions_by_file ON revisions (file);
CREATE INDEX revisions_by_content ON revisions (content);
CREATE TABLE written (path TEXT PRIMARY KEY, sha256 TEXT NOT NULL);
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {STORE_FORMAT};
COMMIT;
"""
INDEXED: tuple[str, ...] = ("status", "kind", "eye", "patient", "date", "refer", "quality", "vcdr")
INDEXED += ("glaucoma_probability", "oct_diagnosis", "corrected", "signed_by")


@dataclass(frozen=True)
class Origin:
    """What a stored result was made from."""

    source: Input
    #: Of sizes and times, which is quick to check; and of the bytes.
    stamp: str
    content: str
    #: The tasks and model hashes; None where the next run should try again.
    basis: dict[str, str] | None
    context: Context
    outputs: list[str]


@dataclass(frozen=True)
class Revision:
    """One step in a case's history. Steps are only ever added."""

    number: int = 0
    content: str = ""
    correction: Correction = field(default_factory=Correction)
    action: str = ""
    grader: str | None = None
    time: str = ""
    #: The number of the revision that an undo brings back, with 0 for the model's own answer.
    undoes_to: int | None = None


class Store:
    """Use `with store.db:` around what must be written together."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder = folder
        path = folder / STORE_FILE
        if not create and not path.is_file():
            raise WrongCall(f"{folder} holds no results; make them with eyeground analyze")
        # The default journal, unlike the write-ahead log, also works on a network drive.
        self.db = sqlite3.connect(path, timeout=60, isolation_level="IMMEDIATE")
        self.db.row_factory = sqlite3.Row
        try:
            if create and not self._one("SELECT count(*) FROM sqlite_master"):
                self.db.executescript(SCHEMA)
            is_ours = self._one("PRAGMA application_id") == APPLICATION_ID
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):
                raise
            is_ours = False
        if not is_ours:
            raise WrongCall(f"{path} is not an Eyeground store; choose another folder")
        if self._one("PRAGMA user_version") > STORE_FORMAT:
            raise WrongCall(f"{path} was written by a newer Eyeground; upgrade to open it")
        self.db.execute("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        self.db.close()

    def id_of(self, file: str) -> int | None:
        return self._one("SELECT id FROM cases WHERE file = ?", file)

    def list_only(self, files: Iterable[str]) -> int:
        """Keep all other results out of the tables, and count them."""
        self.db.execute("UPDATE cases SET listed = 0")
        self.db.executemany("UPDATE cases SET listed = 1 WHERE file = ?", ((file,) for file in files))
        return self._one("SELECT count(*) FROM cases WHERE NOT listed")

    def origin(self, case: int) -> Origin:
        found = self.db.execute(
            "SELECT * FROM origins JOIN cases USING (id) WHERE id = ?", (case,)
        ).fetchone()
        path, *slices = map(Path, json.loads(found["paths"]))
        basis, context, outputs = (json.loads(found[name]) for name in ("basis", "context", "outputs"))
        return Origin(
            Input(found["file"], path, tuple(slices)),
            found["stamp"],
            found["content"],
            basis,
            Context(**context),
            outputs,
        )

    def save(self, origin: Origin, packed: bytes, row: Row) -> None:
        self.db.execute("INSERT OR IGNORE INTO cases (file) VALUES (?)", (origin.source.name,))
        case = self.id_of(origin.source.name)
        assert case
        self.db.execute("REPLACE INTO findings VALUES (?, ?)", (case, packed))
        self.db.execute("REPLACE INTO origins (id, version) VALUES (?, ?)", (case, __version__))
        self.set_origin(case, origin)
        self._adopt_history(origin)
        self.set_rows(case, row)

    def set_origin(self, case: int, origin: Origin) -> None:
        paths = [str(path) for path in (origin.source.path, *origin.source.slices)]
        self.db.execute(
            "UPDATE origins SET paths = ?, stamp = ?, content = ?, basis = ?, context = ?, outputs = ? WHERE id = ?",
            (
                json.dumps(paths),
                origin.stamp,
                origin.content,
                *map(json.dumps, (origin.basis, asdict(origin.context), origin.outputs)),
                case,
            ),
        )

    def set_rows(self, case: int, model_row: Row | None = None) -> None:
        """Bring a case's rows in line with its findings, its context and its correction."""
        model_row = model_row or self.result(case, corrected=False).row
        row = self.result(case).row if self.revision(case).number else model_row
        if not self.revision(case).number and self.history(case):
            notice = "a grader reviewed an earlier version of this file; the review page has that history"
            row = row | {"reason": "; ".join(filter(None, (str(row.get("reason", "")), notice)))}
        self.db.execute(
            "REPLACE INTO rows VALUES (?, ?, ?)",
            (case, json.dumps(model_row), None if row == model_row else json.dumps(row)),
        )
        words = " ".join(
            str(row.get(name, "")) for name in ("file", "patient", "note", "signed_by")
        ).casefold()
        self.db.execute(
            f"UPDATE cases SET {', '.join(f'{name} = ?' for name in INDEXED)}, urgency = ?, words = ? WHERE id = ?",
            (*map(row.get, INDEXED), urgency(model_row), words, case),
        )

    def result(self, case: int, *, corrected: bool = True, measure: bool = True) -> Result:
        """Without `measure`, a corrected result is quicker, but its vessel values are still the model's."""
        result = replace(
            unpack(self._one("SELECT packed FROM findings WHERE id = ?", case)),
            context=self.origin(case).context,
        )
        revision = self.revision(case)
        if not corrected or not revision.number:
            return result
        result = revise(result, revision.correction)
        return (
            with_vessel_values(result) if measure and set(revision.correction.changed) - {"grade"} else result
        )

    def row(self, case: int, *, corrected: bool = True) -> Row:
        return json.loads(self._one(f"SELECT {_row_column(corrected)} FROM rows WHERE id = ?", case))

    def rows(self, *, corrected: bool = True) -> Iterator[tuple[int, Row]]:
        """The listed cases by name, read a few at a time so that a writer never waits long."""
        last = ""
        query = (
            f"SELECT id, file, {_row_column(corrected)} FROM cases JOIN rows USING (id) "
            "WHERE +listed AND file > ? ORDER BY file LIMIT ?"
        )
        while page := self.db.execute(query, (last, ROWS_A_READ)).fetchall():
            yield from ((case, json.loads(text)) for case, _, text in page)
            last = page[-1]["file"]

    def ids(self, condition: str, order: str = "file", *values: Any) -> list[int]:
        query = f"SELECT id FROM cases WHERE listed AND {condition} ORDER BY {order}"
        return [case for (case,) in self.db.execute(query, values)]

    def history(self, case: int) -> list[Revision]:
        found = self.db.execute(
            "SELECT revisions.* FROM revisions JOIN cases USING (file) WHERE id = ? ORDER BY number", (case,)
        )
        return [
            Revision(number, content, Correction.from_json(correction), *rest)
            for number, _, content, correction, *rest in found
        ]

    def revision(self, case: int) -> Revision:
        """The last one that was made on the picture as it is now."""
        content = self._one("SELECT content FROM origins WHERE id = ?", case)
        return next((step for step in reversed(self.history(case)) if step.content == content), Revision())

    def add_revision(
        self, case: int, correction: Correction, action: str, grader: str | None, undoes_to: int | None
    ) -> None:
        origin = self.origin(case)
        self.db.execute(
            "INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (origin.source.name, origin.content, correction.to_json(), action, grader, utc_now(), undoes_to),
        )
        self.set_rows(case, self.row(case, corrected=False))

    def fact(self, name: str) -> Any:
        return json.loads(self._one("SELECT value FROM facts WHERE name = ?", name) or "null")

    def set_fact(self, name: str, value: Any) -> None:
        self.db.execute("REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    def _adopt_history(self, origin: Origin) -> None:
        """A reviewed picture that was renamed or moved takes its history along."""
        name, content = origin.source.name, origin.content
        if not self._one("SELECT 1 FROM revisions WHERE file = ? AND content = ?", name, content):
            self.db.execute(
                "UPDATE revisions SET file = ?1 WHERE content = ?2 AND file = ("
                "SELECT file FROM revisions JOIN cases USING (file) "
                "WHERE content = ?2 AND NOT listed ORDER BY number DESC)",
                (name, content),
            )

    def _one(self, query: str, *values: Any) -> Any:
        found = self.db.execute(query, values).fetchone()
        return found and found[0]


def utc_now() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _row_column(corrected: bool) -> str:
    return "coalesce(rows.corrected, model)" if corrected else "model"
