"""Tracebacks for the result folder's log. They hold places in code and nothing else, since messages quote files."""

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from eyeground.core.errors import AnalysisFailed, EyegroundError, Fault
from eyeground.core.layout import LOG_FILE
from eyeground.core.version import __version__
from eyeground.readers.limits import MOST_SECONDS
from eyeground.store.grading import utc_now

DIED = AnalysisFailed(
    f"the worker died on this file: it ran out of memory, or took over {MOST_SECONDS} seconds"
)


def as_input_error(error: Exception) -> AnalysisFailed:
    cause = "there is not enough memory" if isinstance(error, MemoryError) else "a fault in Eyeground"
    return AnalysisFailed(f"the analysis failed: {cause} ({type(error).__name__})")


def trace_of(error: BaseException) -> str:
    lines = [
        f"  {'/'.join(Path(frame.filename).parts[-3:])}, line {frame.lineno}, in {frame.name}"
        for frame in traceback.extract_tb(error.__traceback__)
    ]
    cause = f"\ncaused by\n{trace_of(error.__cause__)}" if error.__cause__ else ""
    return "\n".join([*lines, type(error).__name__]) + cause


@contextmanager
def logging_faults(folder: Path) -> Iterator[None]:
    try:
        yield
    except EyegroundError:
        raise
    except Exception as error:
        if not folder.is_dir():
            raise
        log_traces(folder, [trace_of(error)])
        raise Fault(
            f"a fault in Eyeground ended the run ({type(error).__name__}). Finished results are kept, and "
            f"{folder / LOG_FILE} has the place"
        ) from error


def log_traces(folder: Path, traces: Iterable[str]) -> None:
    if text := "".join(f"{utc_now()} Eyeground {__version__}\n{trace}\n\n" for trace in traces):
        with (folder / LOG_FILE).open("a", encoding="utf-8") as log:
            log.write(text)
