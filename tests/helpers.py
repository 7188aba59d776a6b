import csv
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
from PIL import Image

from eyeground.batch.export import export_folder
from eyeground.batch.own_files import OwnFiles
from eyeground.review.cases import describe_case
from eyeground.review.edits import apply_action
from eyeground.store.store import Store

COMMAND = [sys.executable, "-m", "eyeground"]


def cli(*arguments, expect=0, **options):
    """Run the command, and give all that it printed."""
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    assert "leaked" not in done.stderr
    return done.stdout + done.stderr


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def results(folder, name="results.csv"):
    rows = read_rows(folder / name)
    by_file = {row["file"]: row for row in rows}
    assert len(by_file) == len(rows)
    return by_file


def save(path, pixels, **options):
    """An array as a picture, or a list of them as pages."""
    path.parent.mkdir(parents=True, exist_ok=True)
    first, *rest = (
        Image.fromarray(np.ascontiguousarray(page))
        for page in (pixels if isinstance(pixels, list) else [pixels])
    )
    first.save(
        path,
        **{"quality": 92} if path.suffix.lower() == ".jpg" else {},
        **options,
        **{"save_all": True, "append_images": rest} if rest else {},
    )
    return path


def act(folder, file, change=None, action="edit", grader="grader 1"):
    """One step of a grader, as the review page sends it. Gives the case as the page then shows it."""
    with closing(Store(folder)) as store:
        case = store.cases.get(store.listing.id_of(file))
        request = {"version": describe_case(store, case)["version"], "action": action, "grader": grader}
        apply_action(store, case, request | {"change": change})
        export_folder(store, OwnFiles(store))
    return shown(folder, file)


def shown(folder, file):
    with closing(Store(folder)) as store:
        return describe_case(store, store.cases.get(store.listing.id_of(file)))


def stored_findings(out):
    with closing(sqlite3.connect(out / "results.sqlite")) as database:
        return set(database.execute("SELECT task, content, fingerprint, rowid FROM findings"))


def write_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found
