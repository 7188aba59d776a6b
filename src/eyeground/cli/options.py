"""Arguments that several commands share."""

from collections.abc import Iterable
from typing import Annotated

import typer

from eyeground.core.errors import WrongCall

ModelOption = Annotated[
    list[str] | None,
    typer.Option("--model", metavar="TASK=NAME_OR_FOLDER", help="Another shipped model, or your own."),
]


def parse_pairs(option: str, pairs: Iterable[str] | None) -> dict[str, str]:
    """`NAME=VALUE` arguments as a dictionary."""
    parsed = {}
    for pair in pairs or ():
        name, _, value = pair.partition("=")
        if not name or not value:
            raise WrongCall(f"{option} takes NAME=VALUE, not {pair}")
        parsed[name] = value
    return parsed
