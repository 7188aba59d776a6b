"""Errors whose messages are written for users."""

CANT_OPEN = "the file can't be opened"


class EyegroundError(Exception):
    """Base of every error that Eyeground raises on purpose."""


class WrongCall(EyegroundError):
    """The arguments, or a table or model that they name, can't be used. The command exits with 2."""


class Stopped(EyegroundError):
    """Results can't be written, as on a full disk. The command exits with 3, and goes on when run again."""


class UnreadableFile(EyegroundError):
    """A damaged, empty or oversized input. It becomes an `error` row."""


class UnsupportedInput(EyegroundError):
    """A readable input of a kind that is not analysed. It becomes an `unsupported` row."""


class MissingExtra(EyegroundError):
    """An optional part of the package is not installed."""

    HINT = "in the Eyeground folder, run pip install"

    def __init__(self, extra: str, purpose: str) -> None:
        super().__init__(f'{purpose} needs the "{extra}" extra: {self.HINT} ".[{extra}]"')
