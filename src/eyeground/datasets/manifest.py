"""The one format for labelled data: `manifest.csv`."""

import csv
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eyeground.core.geometry import Point
from eyeground.readers.pictures import read_mask


@dataclass(frozen=True, eq=False)
class Sample:
    """One row. `labels`, `numbers` and `masks` hold only what is annotated."""

    dataset: str
    row: int
    image: Path
    patient: str
    split: str
    labels: Mapping[str, str]
    numbers: Mapping[str, float]
    masks: Mapping[str, Path]

    def mask(self, name: str) -> np.ndarray:
        """The mask in the column `<name>_mask`."""
        return read_mask(self.masks[name])

    def point(self, name: str) -> Point | None:
        """The point in the columns `<name>_x` and `<name>_y`."""
        if f"{name}_x" not in self.numbers:
            return None
        return Point(self.numbers[f"{name}_x"], self.numbers[f"{name}_y"])


NUMBERS = ("disc_x", "disc_y", "fovea_x", "fovea_y", "vcdr", "glaucoma", "cataract", "edema", "cataract_score")


def read_manifests(paths: Iterable[Path]) -> list[Sample]:
    samples = []
    for path in paths:
        path = path / "manifest.csv" if path.is_dir() else path
        for number, row in enumerate(csv.DictReader(path.open()), 2):
            cells = {key: value for key, value in row.items() if value}
            samples.append(
                Sample(
                    path.parent.name,
                    number,
                    path.parent / cells["image"],
                    cells["patient"],
                    cells["split"],
                    cells,
                    {key: float(cells[key]) for key in NUMBERS if key in cells},
                    {k.replace("_mask", ""): path.parent / v for k, v in cells.items() if "_mask" in k},
                )
            )
    return samples
