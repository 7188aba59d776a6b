"""Adapts a model to a data set that it has never seen, with no labels and with 20, and scores it on the test split.

Usage: python benchmarks/adaptation.py TASK STARTING_MODEL DATA_SET OUT MINUTES
"""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np

COMMAND = [sys.executable, "-m", "eyeground"]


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


if __name__ == "__main__":
    task, start, data_set, out, minutes = sys.argv[1:]
    for labels in (0, 20):
        source = local_manifest(Path(data_set).resolve(), labels, Path(out, f"data-{labels}"))
        model = Path(out, f"model-{labels}")
        print(f"With {labels} labels", flush=True)
        options = [
            "--task",
            task,
            "--start-from",
            start,
            "--out",
            model,
            "--minutes",
            minutes,
            "--threads",
            "1",
        ]
        subprocess.run([*COMMAND, "adapt", source, *options], check=True)
        subprocess.run(
            [*COMMAND, "evaluate", data_set, "--tasks", task, "--model", f"{task}={model}", "--workers", "1"],
            check=True,
        )
