"""The `eyeground` command. Commands import what they need when they run, so `--help` is quick."""

import gc
import io
import sys
import traceback
from typing import Annotated

import typer

from eyeground.cli.adapt import adapt
from eyeground.cli.analyze import analyze
from eyeground.cli.compare import compare
from eyeground.cli.evaluate import evaluate
from eyeground.cli.manifest import manifest
from eyeground.cli.models import models
from eyeground.cli.review import review
from eyeground.cli.train import train
from eyeground.core.errors import EyegroundError, Fault
from eyeground.core.version import __version__

app = typer.Typer(
    add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)
for command in (analyze, review, manifest, evaluate, train, adapt, compare, models):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"eyeground {__version__}")
        raise typer.Exit


@app.callback()
def describe(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """One trustworthy table from fundus photographs and macular OCT scans. For research use."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # File names may hold any script, and a Windows pipe takes few.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="eyeground")
    except EyegroundError as error:
        typer.echo(f"eyeground: {error}", err=True)
        sys.exit(error.exit_status)
    except Exception:  # noqa: BLE001 - Python's own status for it, 1, means "finished" here
        traceback.print_exc()
        sys.exit(Fault.exit_status)
    finally:
        # Python would search all that was imported for garbage before it ends. PyTorch's Triton needs that
        # search, or it prints a list of leaks.
        if "torch" not in sys.modules:
            gc.freeze()
