"""The connection, and the tables of format 2."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import orjson

from eyeground.core.errors import DamagedStore, WrongCall
from eyeground.core.layout import RUN_FILE, STORE_FILE

STORE_FORMAT = 2
APPLICATION_ID = 0x45594547
SCHEMA = f"""
PRAGMA page_size = 8192;
BEGIN IMMEDIATE;
-- By content: what the models found, and the numbers that follow without and with graders' work.
CREATE TABLE findings (
    content TEXT NOT NULL, task TEXT NOT NULL, fingerprint TEXT NOT NULL, checksum INTEGER NOT NULL,
    packed BLOB NOT NULL, UNIQUE (content, task)
);
CREATE TABLE analyses (content TEXT NOT NULL UNIQUE, made_by TEXT NOT NULL, summary TEXT NOT NULL, corrected TEXT);
-- By content: graders' work. Rows are only ever added.
CREATE TABLE revisions (number INTEGER PRIMARY KEY, content TEXT NOT NULL, step TEXT NOT NULL);
CREATE INDEX revisions_by_content ON revisions (content);
-- By input: a place that held that content, its name and its metadata.
CREATE TABLE inputs (
    id INTEGER PRIMARY KEY, paths TEXT NOT NULL, content TEXT NOT NULL, file TEXT NOT NULL, stamp TEXT NOT NULL,
    metadata TEXT NOT NULL, outputs TEXT NOT NULL, UNIQUE (paths, content)
);
CREATE INDEX inputs_by_content ON inputs (content);
-- The inputs of the latest run. It is derived, and narrow, since the worklist scans it.
CREATE TABLE listing (
    id INTEGER PRIMARY KEY, file TEXT NOT NULL, status TEXT, kind TEXT, eye TEXT, patient TEXT, date TEXT,
    refer INTEGER, urgency TEXT, quality REAL, corrected TEXT, signed_by TEXT, headline TEXT, rank REAL, tags TEXT,
    words TEXT
);
CREATE INDEX listing_by_file ON listing (file);
CREATE INDEX listing_by_rank ON listing (rank DESC, file);
CREATE INDEX listing_by_patient ON listing (patient, date, file);
CREATE TABLE briefs (id INTEGER PRIMARY KEY, brief TEXT NOT NULL);
CREATE TABLE written (path TEXT NOT NULL UNIQUE, sha256 TEXT NOT NULL, file TEXT, owner INTEGER);
CREATE INDEX written_by_file ON written (file);
CREATE TABLE facts (name TEXT NOT NULL UNIQUE, value TEXT NOT NULL);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {STORE_FORMAT};
COMMIT;
"""
DAMAGED = "the store of this result folder is damaged. Run eyeground analyze on it again, which mends it"
CACHE_KB = 32_000


class Database:
    def __init__(self, path: Path) -> None:
        # The default journal, unlike the write-ahead log, also works on a network drive.
        self._connection = sqlite3.connect(path, timeout=60, isolation_level=None)
        try:
            self.run("PRAGMA synchronous = FULL")
            self.run(f"PRAGMA cache_size = -{CACHE_KB}")
        except BaseException:
            self.close()
            raise

    def create(self) -> None:
        self._connection.executescript(SCHEMA)

    def close(self) -> None:
        self._connection.close()

    def run(self, query: str, *values: Any) -> list[Any]:
        try:
            return self._connection.execute(query, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise _named(error) from error

    def run_many(self, query: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            self._connection.executemany(query, rows)
        except sqlite3.DatabaseError as error:
            raise _named(error) from error

    def one(self, query: str, *values: Any) -> Any:
        return next(iter(self.column(query, *values)), None)

    def column(self, query: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.run(query, *values)]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """One inside another joins it."""
        if self._connection.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE")
        with self._connection:
            yield


def stored_format(folder: Path) -> int | None:
    """None where there is no store yet. One of another program or a newer release is refused."""
    path = folder / STORE_FILE
    if not path.is_file():
        return None
    try:
        with closing(Database(path)) as database:
            if not database.one("SELECT count(*) FROM sqlite_master"):
                return None
            is_ours, version = (
                database.one("PRAGMA application_id") == APPLICATION_ID,
                database.one("PRAGMA user_version"),
            )
    except DamagedStore:
        if (folder / RUN_FILE).is_file():
            raise
        is_ours, version = False, 0
    if not is_ours:
        raise WrongCall(f"{path} is not an Eyeground store; choose another folder")
    if version > STORE_FORMAT:
        raise WrongCall(f"{path} was written by a newer Eyeground; upgrade to open it")
    return version


def dumps(value: Any) -> str:
    return orjson.dumps(value, default=list, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def loads(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise DamagedStore(DAMAGED) from error


def _named(error: sqlite3.DatabaseError) -> Exception:
    """SQLite's own errors for a full disk or a lock pass as they are."""
    is_damage = type(error) is sqlite3.DatabaseError or str(error).startswith("Could not decode")
    return DamagedStore(DAMAGED) if is_damage else type(error)(*error.args)
