"""The `--metadata` table: who, which eye, when, and at what scale."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath

from eyeground.core.errors import WrongCall
from eyeground.pipeline.analysis import checked_threshold
from eyeground.pipeline.result import Context
from eyeground.readers.discovery import Input
from eyeground.readers.tables import TableRow, read_dates, read_table

KNOWN_COLUMNS = ("patient", "eye", "date", "um_per_px")
#: No fundus camera's pixel is outside this; a value below it is in millimetres.
PLAUSIBLE_UM_PER_PX = (0.2, 200)


def read_contexts(
    table: Path | None, inputs: Sequence[Input], refer_above: float | None
) -> tuple[dict[str, Context], list[str]]:
    """Every input's context by its name, and the rows that match no input."""
    plain = Context(refer_above=checked_threshold(refer_above))
    contexts = dict.fromkeys((source.name for source in inputs), plain)
    if table is None:
        return contexts, []
    rows = read_table(table, "file")
    if not any(column in row.cells for row in rows for column in KNOWN_COLUMNS):
        raise WrongCall(f"{table} has no value under any of the columns {', '.join(KNOWN_COLUMNS)}")
    given: dict[str, TableRow] = {}
    unmatched = []
    for row, date, name in zip(rows, read_dates(rows, "date"), _match(rows, inputs), strict=True):
        context = replace(
            plain,
            patient=row.value("patient"),
            date=date.isoformat() if date else None,
            eye=row.eye(),
            um_per_px=_scale(row),
        )
        if name is None:
            unmatched.append(f"row {row.line} ({row.cells.get('file', 'no file')})")
        elif given.setdefault(name, row) is not row and contexts[name] != context:
            raise row.refuse(f"it says other things about {name} than row {given[name].line} does")
        else:
            contexts[name] = context
    return contexts, unmatched


def _scale(row: TableRow) -> float | None:
    scale = row.number("um_per_px")
    if scale is not None and not PLAUSIBLE_UM_PER_PX[0] <= scale <= PLAUSIBLE_UM_PER_PX[1]:
        raise row.refuse(
            f"um_per_px is {row.cells['um_per_px']}; give microns a pixel, such as 6.5, or leave it empty"
        )
    return scale


def _match(rows: Sequence[TableRow], inputs: Sequence[Input]) -> list[str | None]:
    """A row may give a file's name in the table, the end of its path, or its whole path on another computer."""
    names = {source.name for source in inputs}
    by_ending: dict[tuple[str, ...], set[str]] = defaultdict(set)
    by_name: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for source in inputs:
        by_name[_parts(source.name)].add(source.name)
        for parts in (_parts(source.path.as_posix()), _parts(source.path.with_suffix("").as_posix())):
            for start in range(len(parts)):
                by_ending[parts[start:]].add(source.name)

    def candidates(row: TableRow) -> tuple[set[str], bool]:
        """The inputs that fit, and whether only their folder's name speaks against it."""
        path = row.path("file") if "file" in row.cells else ""
        parts = _parts(path)
        if found := ({row.cells.get("file", ""), path} & names) or by_name.get(parts) or by_ending.get(parts):
            return found, False
        if PureWindowsPath(path).anchor or path.startswith("../"):
            for start in range(1, len(parts)):
                if found := by_name.get(parts[start:]):
                    return found, not found & by_ending.get(parts[start - 1 :], set())
        return set(), False

    fits = [candidates(row) for row in rows]
    # Where some rows name our own folder, those that name another folder are about other files.
    knows_folder = any(
        found and not is_elsewhere and PureWindowsPath(row.path("file")).anchor
        for row, (found, is_elsewhere) in zip(rows, fits, strict=True)
    )
    for row, (found, _) in zip(rows, fits, strict=True):
        if len(found) > 1:
            raise row.refuse(
                f"{row.cells['file']} could be {' or '.join(sorted(found)[:2])}; give its path as that"
            )
    return [
        None if not found or (is_elsewhere and knows_folder) else next(iter(found))
        for found, is_elsewhere in fits
    ]


def _parts(path: str) -> tuple[str, ...]:
    # macOS and Windows ignore letter case, and compose accents differently.
    return PurePosixPath(unicodedata.normalize("NFC", path).casefold()).parts
