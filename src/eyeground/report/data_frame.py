"""A result folder's table for pandas."""

import csv
import os
from pathlib import Path
from typing import TYPE_CHECKING

from eyeground.core.errors import WrongCall, needing_extra
from eyeground.core.layout import RESULTS_FILE
from eyeground.pipeline.columns import NUMERIC
from eyeground.report.tables import uncell

if TYPE_CHECKING:
    import pandas


def read_results(folder: str | os.PathLike[str]) -> pandas.DataFrame:
    """`results.csv` of a result folder, or that file itself, with every column in its own type.

    Unlike `pandas.read_csv`, it keeps an id such as `007` or `NA` as text, and an empty `refer` as missing.
    """
    with needing_extra("pandas", "read_results"):
        import pandas

    path = Path(folder) / RESULTS_FILE if Path(folder).is_dir() else Path(folder)
    try:
        with path.open(encoding="utf-8", newline="") as file:
            names = {name: uncell(name) for name in next(csv.reader(file))}
        types = {name: float if name in NUMERIC else "string" for name in names} | {"refer": "boolean"}
        frame = pandas.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
    except (OSError, ValueError, StopIteration, csv.Error) as error:
        raise WrongCall(f"{path} can't be read as Eyeground wrote it: {error}") from error
    for name in (name for name in names if types[name] == "string"):
        frame[name] = frame[name].map(uncell, na_action="ignore").astype("string")
    return frame.rename(columns=names)
