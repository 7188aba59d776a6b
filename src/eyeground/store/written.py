"""The hash of each file that Eyeground wrote, by which it knows its own from those that people edited."""

from collections.abc import Iterable

from eyeground.store.cases import Outputs
from eyeground.store.database import Database


class Written:
    def __init__(self, database: Database) -> None:
        self._db = database

    def digest(self, path: str) -> str | None:
        return self._db.one("SELECT sha256 FROM written WHERE path = ?", path)

    def record(self, path: str, digest: str, file: str | None = None, owner: int | None = None) -> None:
        """`file` and `owner` are the name and number of the case that it belongs to."""
        self._db.run("REPLACE INTO written VALUES (?, ?, ?, ?)", path, digest, file, owner)

    def forget(self, path: str) -> None:
        self._db.run("DELETE FROM written WHERE path = ?", path)

    def under(self, folder: str) -> list[str]:
        return self._db.column("SELECT path FROM written WHERE path GLOB ?", f"{folder}/*")

    def owned(self, paths: Iterable[str], owner: int) -> list[str]:
        return [
            path for path in paths if self._db.one("SELECT owner FROM written WHERE path = ?", path) == owner
        ]

    def take_over(self, file: str, owner: int) -> list[str]:
        """The files under this name. Any other case that they belonged to gets them made again when it returns."""
        self._db.run(
            "UPDATE inputs SET outputs = ? WHERE id != ? AND id IN (SELECT owner FROM written WHERE file = ?)",
            *(Outputs().to_text(), owner, file),
        )
        return self._db.column("SELECT path FROM written WHERE file = ?", file)
