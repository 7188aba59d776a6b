"""Writing into a result folder without ever replacing what somebody else wrote or edited."""

import errno
import hashlib
import itertools
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from filelock import FileLock, Timeout

from eyeground.core.errors import Stopped, WrongCall
from eyeground.core.layout import LOCK_FILE
from eyeground.store.store import Store

#: Long enough for a review server to finish writing a small folder's tables.
WAITING_SECONDS = 3
PARTIAL = ".eyeground-partial"
#: The faults of one path, as opposed to those of the whole disk.
PATH_ERRORS = (
    errno.ENAMETOOLONG,
    errno.ENOTDIR,
    errno.EISDIR,
    errno.EEXIST,
    errno.EINVAL,
    errno.EILSEQ,
    errno.ENOENT,
)


class Hashed(NamedTuple):
    """A file's bytes with their SHA-256, which its worker has time for."""

    data: bytes
    digest: str

    @classmethod
    def all_of(cls, files: Mapping[str, bytes]) -> dict[str, Hashed]:
        return {name: cls(data, hashlib.sha256(data).hexdigest()) for name, data in files.items()}


class UnusablePath(Exception):
    pass


class OwnFiles:
    """Use it within `sole_writer`. The store keeps the hash of each file as it was written."""

    def __init__(self, store: Store) -> None:
        self.store = store
        #: The new names of files that stood in the way.
        self.set_aside: list[str] = []
        #: Files that another program holds open, as Excel does on Windows, and where their new content is.
        self.held: dict[str, str] = {}
        for leftover in store.folder.glob(f"{PARTIAL}*"):
            leftover.unlink()

    def complaints(self) -> list[str]:
        return [
            f"{name} is open in another program, so its new content is in {spare}"
            for name, spare in self.held.items()
        ]

    def write(self, name: str, data: bytes) -> None:
        with self.open(name) as file:
            file.write(data)

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """The file appears whole or not at all."""
        with self._partial() as partial:
            with partial.open("xb") as file:
                yield file
            digest = _digest(partial)
            spare = Path(name).with_stem(f"{Path(name).stem}.new").as_posix()
            try:
                self._move_in(partial, name, digest, self.store.written.digest(name))
                self.remove(spare)
            except PermissionError:
                self._move_in(partial, spare, digest, self.store.written.digest(spare))
                self.held[name], name = spare, spare
        self.store.written.record(name, digest)

    def place(self, name: str, file: Hashed, recorded: str | None) -> str:
        """Write a case's file and give its hash, without the store, so that several threads can."""
        data, digest = file
        with self._partial() as partial:
            partial.write_bytes(data)
            try:
                self._move_in(partial, name, digest, recorded)
            except OSError as error:
                if error.errno not in PATH_ERRORS:
                    raise
                raise UnusablePath(f"its files could not be written: {error.strerror}") from error
        return digest

    def remove(self, name: str) -> None:
        """An outdated file, unless somebody has edited it."""
        path = self.store.folder / name
        if recorded := self.store.written.digest(name):
            # One that is held open stays on record, and goes the next time.
            with suppress(PermissionError):
                if _digest(path) == recorded:
                    path.unlink()
                self.store.written.forget(name)

    @contextmanager
    def _partial(self) -> Iterator[Path]:
        partial = self.store.folder / f"{PARTIAL}-{threading.get_native_id()}"
        try:
            yield partial
        except BaseException:
            partial.unlink(missing_ok=True)
            raise

    def _move_in(self, partial: Path, name: str, digest: str, recorded: str | None) -> None:
        path = self.store.folder / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
        elif _digest(path) not in (digest, recorded):
            self._move_aside(path)
        partial.replace(path)

    def _move_aside(self, path: Path) -> None:
        names = (path.with_stem(f"{path.stem}.edited-{number}") for number in itertools.count(1))
        aside = path.rename(next(name for name in names if not name.exists()))
        self.set_aside.append(aside.relative_to(self.store.folder).as_posix())


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, however that happens."""
    try:
        with FileLock(folder / LOCK_FILE, timeout=WAITING_SECONDS):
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
