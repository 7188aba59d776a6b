"""The tables for Excel, which garbles the accents, leading zeros and decimal points of a CSV file."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import IO

from eyeground.core.columns import Row
from eyeground.report.tables import PLAIN_NUMBER

#: A workbook is slow to write, so a larger one must be asked for. The second is Excel's own limit.
MOST_ROWS_UNASKED, MOST_ROWS = 5000, 2**20 - 1
COLUMN_WIDTH = 16


def write_workbook(
    file: IO[bytes], sheets: Mapping[str, tuple[Sequence[str], Iterable[Row]]], own: Iterable[str]
) -> None:
    """Text stays text, but for plain numbers in the user's `own` columns."""
    import xlsxwriter

    own = set(own)
    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        for title, (columns, rows) in sheets.items():
            sheet = book.add_worksheet(title)
            sheet.freeze_panes(1, 1)
            sheet.set_column(0, len(columns) - 1, COLUMN_WIDTH)
            places = {name: place for place, name in enumerate(columns)}
            header: Row = {name: name for name in columns}
            for line, row in enumerate(chain([header], rows)):
                for name, value in row.items():
                    if isinstance(value, bool):
                        sheet.write_boolean(line, places[name], value)
                    elif isinstance(value, str) and not (
                        line and name in own and PLAIN_NUMBER.fullmatch(value)
                    ):
                        sheet.write_string(line, places[name], value)
                    elif value is not None and math.isfinite(float(value)):
                        sheet.write_number(line, places[name], float(value))
