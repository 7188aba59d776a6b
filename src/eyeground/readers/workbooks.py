"""The visible sheets of an Excel workbook, as the text that a person sees in them."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from eyeground.core.errors import WrongCall

MOST_WORKBOOK_BYTES = 20_000_000


class Uncomputed(str):
    """A formula whose value the program that saved it left out."""


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    import openpyxl

    if len(data := path.read_bytes()) > MOST_WORKBOOK_BYTES:
        raise WrongCall(
            f"{path} is above the limit of {MOST_WORKBOOK_BYTES // 10**6} MB for a workbook; save it as CSV"
        )
    with _parsing(path):
        values = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
        formulas = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
        return {
            sheet.title: _grid(sheet, formulas[sheet.title])
            for sheet in values.worksheets
            if sheet.sheet_state == "visible"
        }


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:  # Its zip and XML parsers raise all kinds.
        raise WrongCall(f"{path} is not an Excel workbook that can be read") from error


def _grid(sheet: Any, formulas: Any) -> list[list[str]]:
    # Programs other than Excel often state a sheet's size wrongly.
    formulas.reset_dimensions()
    grid = [
        [
            _text(sheet.cell(row, column), cell) if cell.value is not None else ""
            for column, cell in enumerate(cells, 1)
        ]
        for row, cells in enumerate(formulas.iter_rows(), 1)
    ]
    for merged in sheet.merged_cells.ranges:
        # One that spans columns is a title, and says nothing about the columns after its first.
        column, rows = merged.min_col - 1, grid[merged.min_row - 1 : merged.max_row]
        for cells in rows:
            cells += [""] * (column + 1 - len(cells))
            cells[column] = rows[0][column]
    return grid


def _text(cell: Any, as_written: Any) -> str:
    value = cell.value
    if value is None:
        return Uncomputed(cell.coordinate) if as_written.data_type == "f" and cell.data_type == "n" else ""
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        # An id such as 007 is kept as 7 with a format of zeros.
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return str(value).removesuffix(" 00:00:00")
