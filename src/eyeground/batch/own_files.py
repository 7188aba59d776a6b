"""Writing into a result folder without ever replacing what somebody else wrote or edited."""

import hashlib
import itertools
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from eyeground.batch.store import Store
from eyeground.core.errors import Stopped, WrongCall
from eyeground.core.layout import LOCK_FILE

PARTIAL = ".eyeground-partial"


class OwnFiles:
    """Use it within `sole_writer`. The store keeps the hash of each file as it was written."""

    def __init__(self, store: Store) -> None:
        self.store = store
        #: The new names of files that stood in the way.
        self.set_aside: list[str] = []

    def write(self, name: str, data: bytes) -> None:
        with self.open(name) as file:
            file.write(data)

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """The file appears whole or not at all."""
        path, partial = self.store.folder / name, self.store.folder / PARTIAL
        partial.unlink(missing_ok=True)
        try:
            with partial.open("xb") as file:
                yield file
            digest = _digest(partial)
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists() and _digest(path) not in (digest, self._recorded(name)):
                self._move_aside(path)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        self.store.db.execute("REPLACE INTO written VALUES (?, ?)", (name, digest))

    def remove(self, name: str) -> None:
        """An outdated file, unless somebody has edited it."""
        path = self.store.folder / name
        if (recorded := self._recorded(name)) and _digest(path) == recorded:
            path.unlink()
        self.store.db.execute("DELETE FROM written WHERE path = ?", (name,))

    def under(self, folder: str) -> list[str]:
        return [
            name
            for (name,) in self.store.db.execute(
                "SELECT path FROM written WHERE path GLOB ?", (f"{folder}/*",)
            )
        ]

    def _recorded(self, name: str) -> str | None:
        found = self.store.db.execute("SELECT sha256 FROM written WHERE path = ?", (name,)).fetchone()
        return found and found[0]

    def _move_aside(self, path: Path) -> None:
        names = (path.with_stem(f"{path.stem}.edited-{number}") for number in itertools.count(1))
        aside = path.rename(next(name for name in names if not name.exists()))
        self.set_aside.append(aside.relative_to(self.store.folder).as_posix())


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, however that happens."""
    try:
        with FileLock(folder / LOCK_FILE, blocking=False):
            yield
    except Timeout as error:
        raise WrongCall(f"another run is writing to {folder}; wait for it to finish") from error
    except (OSError, sqlite3.OperationalError) as error:
        raise Stopped(
            f"can't write to {folder}: {error}. Finished results are kept, and the same command goes on"
        ) from error


def _digest(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
