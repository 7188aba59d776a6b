"""Cases in the order of any column, or with the most unusual first."""

import csv
import hashlib
import io
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from eyeground.batch.export import EXPORTED_REVISIONS
from eyeground.core.columns import Row
from eyeground.core.errors import WrongCall
from eyeground.core.layout import RESULTS_FILE
from eyeground.pipeline.columns import COLUMNS, HEADLINES
from eyeground.report.tables import cell
from eyeground.store.store import Store
from eyeground.tasks.catalogue import BY_NAME

OUTLIERS = "outliers"
#: What is graded is a verdict, whose extremes are the disease and not a slip of measuring.
MEASURED = tuple(each.name for each in HEADLINES if each.numeric and not BY_NAME[each.source].grades)

Cells = Mapping[str, Sequence[str]]


def sorted_ids(store: Store, ids: Sequence[int], by: str, descending: bool) -> list[int]:
    """Empty values come last, and equal ones stay in the order given."""
    if by == OUTLIERS:
        values = _numbers(_cells(store, ids, MEASURED))
        keys = -_strangeness(values, quartiles(store)).max(axis=1, initial=-1)
    elif by in COLUMNS or by in store.cases.carried_columns():
        keys = _keys(_cells(store, ids, (by,))[:, 0]) * (-1 if descending else 1)
    else:
        raise WrongCall(f"There is no column {by}.")
    return np.array(ids, int)[np.argsort(keys, kind="stable")].tolist()


def quartiles(store: Store) -> np.ndarray:
    """The run's three, each for all of `MEASURED`."""
    cohort = store.fact("cohort") or {}
    return np.transpose([np.quantile(cohort.get(name, np.nan), (0.25, 0.5, 0.75)) for name in MEASURED])


def strangest(row: Row, cohort: np.ndarray) -> str | None:
    """The measurement that gives a case its place among the outliers."""
    (strangeness,) = _strangeness(np.array([list(map(row.get, MEASURED))], float), cohort)
    return MEASURED[strangeness.argmax()] if strangeness.max() >= 0 else None


def _strangeness(values: np.ndarray, cohort: np.ndarray) -> np.ndarray:
    """The distance from the median, over that of the quartile on the same side; -1 for an empty value."""
    low, median, high = cohort
    spread = np.where(values < median, median - low, high - median)
    return np.nan_to_num(np.abs(values - median) / np.maximum(spread, 0.01 * np.abs(median) + 1e-9), nan=-1)


def _keys(cells: np.ndarray) -> np.ndarray:
    try:
        return _numbers(cells)
    except ValueError:
        places = {text: place for place, text in enumerate(sorted(set(cells) - {""}, key=str.casefold))}
        return np.array([places.get(text, np.nan) for text in cells])


def _numbers(cells: np.ndarray) -> np.ndarray:
    return np.where(cells == "", "nan", cells).astype(float)


def _cells(store: Store, ids: Sequence[int], columns: tuple[str, ...]) -> np.ndarray:
    """Reading the written table is thirty times quicker than making its rows, so only newer ones are made."""
    written = _written(store.folder / RESULTS_FILE, store.written.digest(RESULTS_FILE), columns)
    files = store.listing.files_untouched_since(store.fact(EXPORTED_REVISIONS) or 0)

    def made(case: int) -> list[str]:
        row = store.row(store.cases.get(case))
        return [cell(row.get(name)) for name in columns]

    rows = [written.get(cell(files.get(case))) or made(case) for case in ids]
    return np.array(rows, object).reshape(len(ids), len(columns))


@lru_cache(maxsize=2)
def _written(path: Path, digest: str | None, columns: tuple[str, ...]) -> Cells:
    """By file. Nothing from a table that somebody has edited, or that an older release wrote without the columns."""
    try:
        with path.open("rb") as file, io.TextIOWrapper(file, encoding="utf-8", newline="") as text:
            if hashlib.file_digest(file, "sha256").hexdigest() != digest:
                return {}
            file.seek(0)
            titles = next(csv.reader(text))
            places = [titles.index(cell(name)) for name in ("file", *columns)]
            rows = np.loadtxt(text, object, None, ",", usecols=places, ndmin=2, quotechar='"').tolist()
    except OSError, ValueError:
        return {}
    return {name: cells for name, *cells in rows}
