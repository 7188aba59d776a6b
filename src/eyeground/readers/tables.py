"""Tables as people save them: CSV with any usual separator, or Excel."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from eyeground.core.errors import WrongCall
from eyeground.core.images import Eye, parse_eye
from eyeground.readers.workbooks import Uncomputed, read_sheets

MOST_TABLE_BYTES = 200_000_000
MOST_TITLE_ROWS = 30
SEPARATORS = ",;\t|"
BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\N{EN DASH}", "\N{EM DASH}"}
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
# 1,234 is a thousand and more in one country and little over one in the next.
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
#: Where a text could be several, the first counts: most bytes are something in Windows-1252.
ENCODINGS = ["utf_16", "utf_8", "cp1252"]


@dataclass(frozen=True, slots=True)
class TableRow:
    """Cells by their column's name, in lower case with underscores. Blank cells are left out."""

    table: str
    line: int
    cells: dict[str, str]
    #: Each column's title as it was typed.
    titles: Mapping[str, str]
    #: Whether commas separate the table's cells, in which case they are unlikely to be decimal marks.
    comma_separated: bool = False

    @property
    def place(self) -> str:
        return f"{self.table}, row {self.line}"

    def refuse(self, problem: str) -> WrongCall:
        return WrongCall(f"{self.place}: {problem}")

    def value(self, column: str) -> str | None:
        """The cell, unless it is one of the usual ways to write "unknown"."""
        # Otherwise one patient could have two ids that look the same.
        text = " ".join(unicodedata.normalize("NFC", self.cells.get(column, "")).replace("\0", "").split())
        return None if text.casefold() in BLANKS else text

    def number(self, column: str) -> float | None:
        if (text := self.value(column)) is None:
            return None
        text = text.replace("\N{MINUS SIGN}", "-")
        if not NUMBER.fullmatch(text) or not math.isfinite(number := float(text.replace(",", "."))):
            raise self.refuse(f"{column} is {text}, which is not a number; write it like 1234.5")
        if self.comma_separated and THOUSANDS.fullmatch(text):
            raise self.refuse(f"{column} is {text}, which can be read in two ways; write it like 1234.5")
        return number

    def eye(self) -> Eye | None:
        text = self.value("eye")
        if text is not None and parse_eye(text) is None:
            raise self.refuse(f"eye is {text}; write L, R, OS or OD, or leave it empty")
        return parse_eye(text or "")

    def path(self, column: str) -> str:
        """With forward slashes, also where Windows wrote it."""
        return self.cells[column].strip('"').replace("\\", "/")


Grid = Iterator[tuple[int, Sequence[str]]]


def read_table(path: Path, key: str, spellings: Mapping[str, str] | None = None) -> list[TableRow]:
    """The rows below the header, which is the first row with a column called `key`; of a workbook, on every sheet.

    `spellings` gives the column that another title means, for titles without spaces and punctuation.
    """
    try:
        if path.stat().st_size > MOST_TABLE_BYTES:
            raise WrongCall(f"{path} is above the limit of {MOST_TABLE_BYTES // 10**6} MB for a table")
        found: list[list[TableRow]] = []
        for table, separator, grid in _grids(path):
            for _, cells in islice(grid, MOST_TITLE_ROWS):
                if key in (header := _header(cells, spellings or {})):
                    found.append(_rows(table, header, cells, grid, separator == ","))
                    break
            if found and separator:
                break
    except OSError as error:
        raise WrongCall(f"{path} can't be read: {error.strerror}") from error
    except csv.Error as error:
        raise WrongCall(f"{path} is not a table ({error}); look for a quote that is not closed") from error
    if not found:
        raise WrongCall(
            f'{path} has no column called "{key}"; it must be CSV or .xlsx, with a header row in view'
        )
    return [row for rows in found for row in rows]


def _grids(path: Path) -> Iterator[tuple[str, str, Grid]]:
    """A workbook's sheets, or a text as each separator would split it."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        for title, grid in (sheets := read_sheets(path)).items():
            yield f"{path}, sheet {title}" if len(sheets) > 1 else str(path), "", enumerate(grid, 1)
        return
    from charset_normalizer import from_bytes

    # No threshold, since a short table of names looks like a mess to it.
    readings = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=math.inf)
    best = min(readings, key=lambda reading: ENCODINGS.index(reading.encoding), default=None)
    if best is None:
        raise WrongCall(
            f'{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as "CSV UTF-8" or as .xlsx'
        )
    for separator in SEPARATORS:
        lines = io.StringIO(str(best), newline=None)
        yield (
            str(path),
            separator,
            enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1),
        )


def _header(cells: Sequence[str], spellings: Mapping[str, str]) -> list[str]:
    """A column that has the very name keeps it from those that only could mean it."""
    names = [_column_name(cell) for cell in cells]
    meant = (spellings.get(re.sub(r"[\W_]", "", name), name) for name in names)
    return [name if other in names else other for name, other in zip(names, meant, strict=True)]


def _rows(
    table: str, header: list[str], typed: Sequence[str], grid: Grid, comma_separated: bool
) -> list[TableRow]:
    titles: dict[str, str] = {}
    for name, title in zip(header, map(_clean, typed), strict=True):
        if name and name in titles:
            raise WrongCall(
                f'{table} has more than one column for {name}: "{titles[name]}" and "{title}"; rename one'
            )
        titles[name] = title
    rows = []
    for line, raw in grid:
        cells = [_clean(cell) for cell in raw]
        named = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
        row = TableRow(table, line, named, titles, comma_separated)
        if formula := next((cell for cell in raw if isinstance(cell, Uncomputed)), None):
            raise row.refuse(
                f"{formula} is a formula without a stored value; open the workbook in Excel and save it"
            )
        if any(cells[len(header) :]):
            raise row.refuse(
                "it has more cells than the header; put quotes around a value that holds the separator"
            )
        if any("\n" in cell and cell.count(",") + cell.count(";") >= len(header) > 1 for cell in cells):
            raise row.refuse("a quote is not closed, so the following rows run into this one")
        if any(_column_name(cell) != _column_name(titles[name]) for name, cell in named.items()):
            rows.append(row)
    return rows


def _clean(cell: str) -> str:
    """Without padding, and without the apostrophe that keeps a spreadsheet from running a cell."""
    return re.sub(r"^'(?=[-+=@])", "", cell.strip().strip("\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}"))


@lru_cache(maxsize=256)
def _column_name(cell: str) -> str:
    plain = unicodedata.normalize("NFKC", _clean(cell)).casefold().replace("\N{GREEK SMALL LETTER MU}", "u")
    return re.sub(r"[\s_-]+", "_", plain)
