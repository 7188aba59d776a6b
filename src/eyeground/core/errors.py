"""Errors whose messages are written for users. The type says what becomes of each."""

from collections.abc import Iterator
from contextlib import contextmanager


class EyegroundError(Exception):
    """Base of every error that Eyeground raises on purpose."""

    exit_status = 2


class WrongCall(EyegroundError):
    """The arguments, or a table or model that they name, can't be used."""


class Stopped(EyegroundError):
    """Results can't be written, as on a full disk. The command goes on when it is run again."""

    exit_status = 3


class ClusterLost(EyegroundError):
    """The scheduler stopped answering. The command goes on when it is run again."""

    exit_status = 4


class DamagedStore(EyegroundError):
    """Part of a result folder's store can't be read. `eyeground analyze` mends it."""

    exit_status = 5


class Fault(EyegroundError):
    """A mistake in Eyeground itself ended the command."""

    exit_status = 6


class InputError(EyegroundError):
    """It concerns one input, and becomes that input's row."""

    status = "error"
    #: Whether the cause lies outside the file, so that the next run tries again.
    is_retried = False


class UnreadableFile(InputError):
    """A damaged, empty or oversized input."""


class UnopenedFile(UnreadableFile):
    is_retried = True

    def __init__(self, cause: OSError) -> None:
        super().__init__(f"the file can't be opened: {cause.strerror}")


class AnalysisFailed(InputError):
    """The work on a file broke off, through no known fault of the file."""

    is_retried = True


class UnsupportedInput(InputError):
    """A readable input of a kind that is not analysed."""

    status = "unsupported"


class MissingExtra(InputError):
    """An optional part of the package is not installed."""

    is_retried = True

    def __init__(self, extra: str, purpose: str) -> None:
        super().__init__(
            f'{purpose} needs the "{extra}" extra: in the Eyeground folder, run pip install ".[{extra}]"'
        )


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around the imports of an optional part."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(extra, purpose) from error
