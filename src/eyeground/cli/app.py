"""The `eyeground` command. Commands import what they need when they run, so `--help` is quick."""

import sys

import typer

from eyeground.cli.train import train
from eyeground.core.errors import EyegroundError

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (train,):
    app.command()(command)


@app.callback()
def describe() -> None:
    """One trustworthy table from fundus photographs and macular OCT scans. For research use."""


def main() -> None:
    try:
        app(prog_name="eyeground")
    except EyegroundError as error:
        typer.echo(f"eyeground: {error}", err=True)
        sys.exit(2)
