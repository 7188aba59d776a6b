import csv
import subprocess
import sys
import time

import numpy as np
from PIL import Image

COMMAND = [sys.executable, "-m", "eyeground"]


def cli(*arguments, expect=0, **options):
    """Run the command, and give all that it printed."""
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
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
