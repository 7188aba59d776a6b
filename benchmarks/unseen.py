"""Trains a model without one camera or scanner, and scores it there: as it is, and adapted with 0 and 20 labels.

Usage: python benchmarks/unseen.py DATA OUT [TASK...]
"""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np

COMMAND = [sys.executable, "-m", "eyeground"]
STEPS, ADAPTING_STEPS = 1000, 100
#: For each task: the set that it never sees, those that it learns from, and its options.
TRIALS = {
    "disc": (
        "drishti_gs",
        "refuge refuge_crops cups100 ords",
        "--weight refuge=1.5 --weight refuge_crops=1.2 --weight ords=0.3 --weight cups100=0.7",
    ),
    "oct": ("octid", "kermany mexico_oct octdl", "--weight kermany=0.8 --weight mexico_oct=0.7"),
    "glaucoma": (
        "acrima",
        "refuge refuge_crops odir hrf drishti_gs",
        "--weight odir=2.5 --weight hrf=0.1 --weight drishti_gs=0.25 --set frozen=2 --set blended=0.5 --set looks=2",
    ),
}


def local_manifest(data_set, labels, folder):
    """The rows outside the test split, of which `labels` keep their labels."""
    with (data_set / "manifest.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row.pop("split") != "test"]
    labelled = set(np.random.default_rng(0).permutation(len(rows))[:labels])
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "manifest.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        for index, row in enumerate(rows):
            kept = row if index in labelled else {name: row[name] for name in ("image", "patient")}
            writer.writerow(
                {
                    name: data_set / value if name.endswith(("image", "_mask")) else value
                    for name, value in kept.items()
                }
            )
    return folder


def run(*words):
    subprocess.run([*COMMAND, *map(str, words)], check=True)


def trial(task, data, out):
    unseen, seen, options = TRIALS[task]
    first = out / "trained"

    def score(model):
        print(f"\n{task} on {unseen}, {model.name}", flush=True)
        run("evaluate", data / unseen, "--tasks", task, "--model", f"{task}={model}", "--workers", 1)

    sets = (data / name for name in seen.split())
    run("train", task, *sets, *options.split(), "--steps", STEPS, "--threads", 1, "--out", first)
    score(first)
    for labels in (0, 20):
        source = local_manifest(data / unseen, labels, out / f"data-{labels}")
        model = out / f"adapted-with-{labels}-labels"
        budget = "--steps", ADAPTING_STEPS, "--threads", 1
        run("adapt", source, "--task", task, "--start-from", first, *budget, "--out", model)
        score(model)


if __name__ == "__main__":
    for task in sys.argv[3:] or TRIALS:
        trial(task, Path(sys.argv[1]).resolve(), Path(sys.argv[2], task))
