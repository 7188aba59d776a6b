"""Replacing a folder's store by a new one. Until that is whole, the old one is not touched."""

import itertools
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from eyeground.core.errors import DamagedStore
from eyeground.core.layout import STORE_FILE
from eyeground.store.analyses import MadeBy, is_whole
from eyeground.store.database import Database, loads
from eyeground.store.format_1 import copy_format_1
from eyeground.store.grading import read_journal
from eyeground.store.store import Store

NEW_FILE = f"{STORE_FILE}.new"
#: The tables that can't be derived, and the places of their columns that hold JSON.
RESCUED = {
    "revisions": (2,),
    "inputs": (1, 5, 6),
    "findings": (),
    "analyses": (1, 2),
    "written": (),
    "facts": (1,),
}
#: So many unreadable rows on end are taken for the end of a table.
MOST_FAILURES = 20_000


def upgrade(folder: Path) -> None:
    """From format 1. The caller is the folder's sole writer."""
    # The transaction keeps a review page of the older release from adding to it meanwhile.
    with _new_store(folder) as new, closing(Database(folder / STORE_FILE)) as old, old.transaction():
        copy_format_1(old, new)
    (folder / NEW_FILE).replace(folder / STORE_FILE)
    with closing(Store(folder)) as store:
        store.grading.copy_to_journal()


def rescue(folder: Path) -> Path:
    """Keep every row that is whole, and graders' work also from the journal. Gives the old store's new place."""
    with _new_store(folder):
        pass
    with closing(Database(folder / NEW_FILE)) as new, new.transaction():
        for table, json_columns in RESCUED.items():
            for row in _readable_rows(folder, table):
                with suppress(DamagedStore, sqlite3.IntegrityError):
                    _check(table, row, json_columns)
                    new.run(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", *row)
        new.run_many("INSERT OR IGNORE INTO revisions VALUES (?, ?, ?)", read_journal(folder))
        for content, text in new.run("SELECT content, made_by FROM analyses"):
            stored = dict(new.run("SELECT task, fingerprint FROM findings WHERE content = ?", content))
            if not MadeBy.from_text(text).fingerprints.items() <= stored.items():
                new.run("DELETE FROM analyses WHERE content = ?", content)
        reviewed = new.column("SELECT DISTINCT content FROM revisions")
    names = (folder / f"results.damaged-{number}.sqlite" for number in itertools.count(1))
    # A copy, so that the folder has a store whenever the command is stopped.
    aside = Path(shutil.copyfile(folder / STORE_FILE, next(name for name in names if not name.exists())))
    (folder / NEW_FILE).replace(folder / STORE_FILE)
    with closing(Store(folder)) as store, store.transaction():
        for content in reviewed:
            store.apply_grading(content)
    return aside


@contextmanager
def _new_store(folder: Path) -> Iterator[Store]:
    for leftover in (NEW_FILE, f"{NEW_FILE}-journal"):
        (folder / leftover).unlink(missing_ok=True)
    with closing(Store(folder, create=True, file=NEW_FILE)) as store, store.transaction():
        yield store


def _readable_rows(folder: Path, table: str) -> Iterator[tuple[Any, ...]]:
    """One at a time, and by number, so that neither a bad page nor a bad index hides the rest."""
    last = failures = 0
    with suppress(DamagedStore), closing(Database(folder / STORE_FILE)) as old:
        while failures < MOST_FAILURES:
            try:
                found = old.run(f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1", last)
            except DamagedStore, sqlite3.OperationalError:
                last, failures = last + 1, failures + 1
                continue
            if not found:
                return
            last, failures = max(found[0][0], last + 1), 0
            yield found[0][1:]


def _check(table: str, row: tuple[Any, ...], json_columns: tuple[int, ...]) -> None:
    for place in json_columns:
        loads(row[place])
    has_zeros = any(isinstance(value, str) and "\0" in value for value in row)
    if has_zeros or (table == "findings" and not is_whole(*row[-2:])):
        raise DamagedStore
