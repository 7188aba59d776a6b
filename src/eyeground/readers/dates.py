"""A table's dates. Each is read rightly or refused."""

import datetime
import re
from collections.abc import Sequence

from eyeground.readers.tables import TableRow

DATE = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})([ T].*)?")
NAMED_MONTH_FORMATS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
#: Anything else is a number that only looks like a date, or a slip.
YEARS = range(1900, 2100)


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
    elif re.fullmatch(r"\d{8}", text):
        day_first = month_first = _parse_date(text, "%Y%m%d")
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
        date = datetime.datetime.strptime(text, form).date()
    except ValueError:
        return None
    return date if date.year in YEARS else None
