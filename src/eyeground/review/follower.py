"""Keeps a folder's tables up to date with what graders do, also if the server is killed."""

import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from eyeground.batch.export import export_folder, is_behind
from eyeground.batch.own_files import OwnFiles, sole_writer
from eyeground.core.errors import EyegroundError, Stopped
from eyeground.store.store import Store

LEAST_PAUSE_SECONDS = 3
#: Writing takes at most about this share of the time, so that a large folder's page stays quick.
BUSY_SHARE = 0.1
#: Held by whoever writes the folder from this process, who would otherwise be taken for another run.
WRITING = threading.Lock()


def catch_up(folder: Path) -> None:
    with WRITING, closing(Store(folder)) as store:
        if is_behind(store):
            with sole_writer(folder):
                export_folder(store, own := OwnFiles(store))
            if own.held:
                raise Stopped("; ".join(own.complaints()))


def follow(folder: Path, stop: threading.Event) -> None:
    pause = 0.0
    while not stop.wait(max(pause, LEAST_PAUSE_SECONDS)):
        started = time.monotonic()
        # A run or Excel is in the way, and the next turn tries again.
        with suppress(EyegroundError):
            catch_up(folder)
        pause = (time.monotonic() - started) / BUSY_SHARE
