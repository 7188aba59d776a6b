"""The one format for labelled data: `manifest.csv`."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from eyeground.core.errors import UnreadableFile, WrongCall
from eyeground.core.geometry import Point
from eyeground.datasets.masks import MaskValues, UnclearMask, parse_values, read_mask
from eyeground.datasets.plausibility import implausibility
from eyeground.readers.pictures import picture_size
from eyeground.readers.tables import TableRow, read_table

MANIFEST_FILE = "manifest.csv"
MASKS = ("disc", "cup", "vessel", "artery", "vein", "field", "red_lesion", "bright_lesion", "retina")
SECOND_OBSERVER = "_2"
MASK_COLUMN = re.compile(f"({'|'.join(MASKS)})_mask({SECOND_OBSERVER})?")
#: How `label_source` starts in a set of reviewed cases.
MODEL_LABELLED, CORRECTED = "model-labelled", "corrected by a grader:"
NUMBERS = ("disc_x", "disc_y", "fovea_x", "fovea_y", "vcdr", "cataract_score")
FLAGS = ("glaucoma", "cataract", "edema", "retina_disease")
DR_GRADES = range(5)
WORDS = {
    "split": ("train", "val", "test"),
    "view": ("whole", "disc", "wide"),
    "quality": ("good", "usable", "reject"),
    "diagnosis": ("normal", "amd", "edema", "other"),
}
SPELLINGS = {"training": "train", "validation": "val", "valid": "val", "testing": "test", "oedema": "edema"}
Manifests = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
YES_OR_NO = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True, eq=False)
class Sample:
    """One row. `labels`, `numbers` and `masks` hold only what is annotated."""

    dataset: str
    #: The manifest and row, for messages.
    place: str
    image: Path
    patient: str
    split: str
    labels: Mapping[str, str]
    numbers: Mapping[str, float]
    masks: Mapping[str, Path]
    #: The columns `<name>_values`.
    mask_values: Mapping[str, MaskValues] = field(default_factory=dict)
    #: Those of `masks` that a model drew.
    model_masks: tuple[str, ...] = ()

    @property
    def is_oct(self) -> bool:
        return "diagnosis" in self.labels or "edema" in self.numbers

    def mask(self, name: str) -> np.ndarray:
        """The mask in the column `<name>_mask`."""
        kind = name.removesuffix(SECOND_OBSERVER)
        try:
            return read_mask(self.masks[name], kind, self.mask_values.get(kind, ()))
        except WrongCall as error:
            where = f", in a column {kind}_values" * isinstance(error, UnclearMask)
            raise WrongCall(f"{self.place}: {error}{where}") from error

    def as_evidence(self) -> Sample:
        """Without the masks that a model drew, which would favour that model."""
        masks = {name: path for name, path in self.masks.items() if name not in self.model_masks}
        return replace(self, masks=masks, model_masks=())

    def point(self, name: str) -> Point | None:
        """The point in the columns `<name>_x` and `<name>_y`."""
        if f"{name}_x" not in self.numbers:
            return None
        return Point(self.numbers[f"{name}_x"], self.numbers[f"{name}_y"])


def read_manifests(paths: Iterable[Path], default_split: str | None = None) -> list[Sample]:
    """The rows of manifests, or of folders that hold one. Each data set is named after its folder."""
    samples: list[Sample] = []
    for path in dict.fromkeys(manifest_file(path).absolute() for path in paths):
        name = path.resolve().parent.name
        while any(sample.dataset == name for sample in samples):
            name += "+"
        rows = samples_of(read_table(path, "image"), name, path.parent, default_split)
        if not rows:
            raise WrongCall(f"{path} has no rows")
        samples += rows
    return samples


def as_paths(manifests: Manifests) -> list[Path]:
    return list(map(Path, [manifests] if isinstance(manifests, str | os.PathLike) else manifests))


def manifest_file(path: Path) -> Path:
    return path / MANIFEST_FILE if path.is_dir() else path


def samples_of(
    rows: Iterable[TableRow], dataset: str, folder: Path, default_split: str | None = None
) -> list[Sample]:
    samples = [_sample(row, dataset, folder, default_split) for row in rows]
    _check_splits(samples)
    return samples


def check_files(samples: Iterable[Sample]) -> None:
    """Refuse the first row whose picture or mask is missing, unreadable, of another size or not plausible."""
    never_set: dict[tuple[str, str], Sample | None] = {}
    for sample in samples:
        size = _size(sample, sample.image)
        for path in sample.masks.values():
            if (found := _size(sample, path)) != size:
                raise WrongCall(
                    f"{sample.place}: {path.name} is {found[0]} by {found[1]} pixels, "
                    f"but its image is {size[0]} by {size[1]}"
                )
        masks = {name: sample.mask(name) for name in sample.masks if name in MASKS}
        if fault := implausibility(masks):
            name, how = fault
            raise WrongCall(
                f"{sample.place}: read from {sample.masks[name].name}, the {name}_mask {how}; give the right "
                f"file, or its right values in a column {name}_values, or leave the cell empty"
            )
        for name in masks.keys() & sample.mask_values.keys():
            key = sample.dataset, name
            never_set[key] = None if masks[name].any() else never_set.get(key, sample)
    for (_, name), first in never_set.items():
        if first:
            raise WrongCall(f"{first.place}: no {name}_mask of this data set has any of the {name}_values")


def _size(sample: Sample, path: Path) -> tuple[int, int]:
    try:
        return picture_size(path)
    except UnreadableFile as error:
        raise WrongCall(f"{sample.place}: {path}: {error}") from error


def _sample(row: TableRow, dataset: str, folder: Path, default_split: str | None) -> Sample:
    for column in ("image",) if default_split else ("image", "split"):
        if not row.value(column):
            raise row.refuse(f"{column} is empty")
    labels = {column: _word(row, column) for column in WORDS if row.value(column)}
    if eye := row.eye():
        labels["eye"] = eye
    if subtype := row.value("subtype"):
        labels["subtype"] = subtype.casefold()
    numbers = {column: number for column in NUMBERS if (number := row.number(column)) is not None}
    numbers |= {column: _flag(row, column) for column in FLAGS if row.value(column)}
    if (grade := row.number("dr_grade")) is not None:
        if grade not in DR_GRADES:
            raise row.refuse(f"dr_grade is {row.cells['dr_grade']}; write 0, 1, 2, 3 or 4, or leave it empty")
        numbers["dr_grade"] = grade
    masks = {
        column.replace("_mask", ""): folder / row.path(column)
        for column in row.cells
        if MASK_COLUMN.fullmatch(column) and row.value(column)
    }
    for name in ("disc", "fovea"):
        if (f"{name}_x" in numbers) != (f"{name}_y" in numbers):
            raise row.refuse(f"give both {name}_x and {name}_y, or neither")
    if "cup" in masks and "disc" not in masks:
        raise row.refuse("a cup_mask needs its disc_mask")
    if "artery" in masks and masks["artery"] == masks.get("vein"):
        masks.setdefault("vessel", masks["artery"])
    image = row.path("image")
    return Sample(
        dataset,
        row.place,
        folder / image,
        row.value("patient") or image,
        labels.get("split", default_split or ""),
        labels,
        numbers,
        masks,
        {name: _values(row, text) for name in MASKS if (text := row.value(f"{name}_values"))},
        _model_masks(row.value("label_source") or "", masks),
    )


def _values(row: TableRow, text: str) -> MaskValues:
    try:
        return parse_values(text)
    except WrongCall as error:
        raise row.refuse(str(error)) from None


def _model_masks(source: str, names: Iterable[str]) -> tuple[str, ...]:
    """Graders redraw the disc and the cup. Of vessels they change only the types, and the outlines stay."""
    if not source.casefold().startswith((MODEL_LABELLED, CORRECTED)):
        return ()
    is_redrawn = source.casefold().startswith(CORRECTED) and "disc" in re.findall(r"\w+", source)
    return tuple(name for name in names if not (is_redrawn and name in ("disc", "cup")))


def _word(row: TableRow, column: str) -> str:
    word = row.cells[column].casefold()
    if (word := SPELLINGS.get(word, word)) not in WORDS[column]:
        raise row.refuse(f"{column} is {row.cells[column]}; write one of {', '.join(WORDS[column])}")
    return word


def _flag(row: TableRow, column: str) -> float:
    word = row.cells[column].casefold()
    flag = YES_OR_NO[word] if word in YES_OR_NO else row.number(column)
    if flag not in (0, 1):
        raise row.refuse(f"{column} is {row.cells[column]}; write 0 or 1, or leave it empty")
    return float(flag)


def _check_splits(samples: Sequence[Sample]) -> None:
    first: dict[str | Path, Sample] = {}
    for sample in samples:
        for what, key in (
            (f"patient {sample.patient}", sample.patient.casefold()),
            (sample.image.name, sample.image),
        ):
            if (other := first.setdefault(key, sample)).split != sample.split:
                raise WrongCall(
                    f"{sample.place}: {what} is in {sample.split} here and in {other.split} at {other.place}"
                )
