"""`eyeground review`."""

from pathlib import Path
from typing import Annotated

import typer


def review(
    folder: Annotated[Path, typer.Argument(help="A result folder of eyeground analyze.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default, a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    """Inspect, correct, sign off and export results in a local page."""
    import threading
    import webbrowser

    from eyeground.batch.faults import logging_faults
    from eyeground.review.server import ReviewServer

    server = ReviewServer(folder, port)
    typer.echo(f"Review at {server.address}\nPress Ctrl-C to stop; every step is saved as it is made.")
    if browser:
        # A text browser would block until it is closed.
        threading.Thread(target=webbrowser.open, args=(server.address,), daemon=True).start()
    with logging_faults(folder):
        server.serve()
