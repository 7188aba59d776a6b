"""Tables as people save them: CSV with any usual separator, or Excel."""

import csv
import datetime
import io
import math
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from eyeground.core.errors import WrongCall
from eyeground.core.images import Eye, parse_eye

MOST_TABLE_BYTES = 200_000_000
MOST_TITLE_ROWS = 30
SEPARATORS = ",;\t|"
BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\N{EN DASH}", "\N{EM DASH}"}
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
# 1,234 is a thousand and more in one country and little over one in the next.
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
DATE = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})([ T].*)?")
NAMED_MONTH_FORMATS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y%m%d")


@dataclass(frozen=True)
class TableRow:
    """Cells by their column's name, in lower case with underscores. Blank cells are left out."""

    table: str
    line: int
    cells: dict[str, str]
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


def read_table(path: Path, key: str) -> list[TableRow]:
    """The rows below the header, which is the first row with a column called `key`."""
    try:
        if path.stat().st_size > MOST_TABLE_BYTES:
            raise WrongCall(f"{path} is above the limit of {MOST_TABLE_BYTES // 10**6} MB for a table")
        for separator, grid in (
            _excel_grids(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _text_grids(path)
        ):
            for _, cells in islice(grid, MOST_TITLE_ROWS):
                if key in (header := [_column_name(cell) for cell in cells]):
                    return _rows(str(path), header, grid, separator == ",")
    except OSError as error:
        raise WrongCall(f"{path} can't be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise WrongCall(f'{path} is not UTF-8 text; save it as "CSV UTF-8" or as .xlsx') from error
    except csv.Error as error:
        raise WrongCall(f"{path} is not a table ({error}); look for a quote that is not closed") from error
    raise WrongCall(f'{path} has no column called "{key}"; it must be UTF-8 CSV or .xlsx, with a header row')


def read_dates(rows: Sequence[TableRow], column: str) -> list[datetime.date | None]:
    """A column's dates. Whether day or month comes first is taken from the dates that leave no doubt."""
    readings = [_date_readings(row, column) for row in rows]
    orders = [order for order in (0, 1) if all(pair[order] for pair in readings if pair)]
    for row, pair in zip(rows, readings, strict=True):
        if pair and ((not orders and not pair[0]) or (len(orders) == 2 and pair[0] != pair[1])):
            raise row.refuse(
                f"{column} is {row.cells[column]}, and the table does not show "
                "whether day or month comes first; write it like 2024-01-31"
            )
    return [pair and pair[orders[0]] for pair in readings]


def _date_readings(row: TableRow, column: str) -> tuple[datetime.date | None, datetime.date | None] | None:
    """The date with the day first, and with the month first."""
    if (text := row.value(column)) is None:
        return None
    if parts := DATE.fullmatch(text):
        first, mark, second, third, _ = parts.groups()
        orders = (
            ["%Y %m %d"] * 2 if len(first) == 4 else ["%d %m %Y", "%d %m %Y" if mark == "." else "%m %d %Y"]
        )
        day_first, month_first = (_parse_date(f"{first} {second} {third}", order) for order in orders)
    else:
        words = " ".join(re.split(r"[-,. ]+", text))
        day_first = month_first = next(
            filter(None, (_parse_date(words, form) for form in NAMED_MONTH_FORMATS)), None
        )
    if not day_first and not month_first:
        raise row.refuse(
            f"{column} is {text}, which is not a date with a four-digit year; write it like 2024-01-31"
        )
    return day_first, month_first


def _parse_date(text: str, form: str) -> datetime.date | None:
    try:
        return datetime.datetime.strptime(text, form).date()
    except ValueError:
        return None


Grid = Iterator[tuple[int, Sequence[str]]]


def _text_grids(path: Path) -> Iterator[tuple[str, Grid]]:
    text = path.read_text(encoding="utf-8-sig")
    for separator in SEPARATORS:
        yield (
            separator,
            enumerate(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 1),
        )


def _excel_grids(path: Path) -> Iterator[tuple[str, Grid]]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
            for sheet in workbook.worksheets:
                # Programs other than Excel often state a sheet's size wrongly.
                sheet.reset_dimensions()
                yield "", enumerate([[_cell_text(cell) for cell in cells] for cells in sheet.iter_rows()], 1)
    except OSError:
        raise
    except Exception as error:  # Its zip and XML parsers raise all kinds.
        raise WrongCall(f"{path} is not an Excel workbook that can be read") from error


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        # An id such as 007 is kept as 7 with a format of zeros.
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return "" if value is None else str(value)


def _rows(table: str, header: list[str], grid: Grid, comma_separated: bool) -> list[TableRow]:
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise WrongCall(f"{table} has more than one column called {repeated[0]}")
    rows = []
    for line, raw in grid:
        cells = [_clean(cell) for cell in raw]
        row = TableRow(
            table,
            line,
            {name: cell for name, cell in zip(header, cells, strict=False) if name and cell},
            comma_separated,
        )
        if any(cells[len(header) :]):
            raise row.refuse(
                "it has more cells than the header; put quotes around a value that holds the separator"
            )
        if any("\n" in cell and cell.count(",") + cell.count(";") >= len(header) > 1 for cell in cells):
            raise row.refuse("a quote is not closed, so the following rows run into this one")
        if row.cells and any(_column_name(cell) != name for name, cell in row.cells.items()):
            rows.append(row)
    return rows


def _clean(cell: str) -> str:
    """Without padding, and without the apostrophe that keeps a spreadsheet from running a cell."""
    return re.sub(r"^'(?=[-+=@])", "", cell.strip().strip("\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}"))


def _column_name(cell: str) -> str:
    plain = unicodedata.normalize("NFKC", _clean(cell)).casefold().replace("\N{GREEK SMALL LETTER MU}", "u")
    return re.sub(r"[\s_-]+", "_", plain)
