"""The signed-off cases as a data set that `eyeground train` and `eyeground adapt` take as it is."""

import io
from collections import Counter

import numpy as np
from PIL import Image

from eyeground.batch.own_files import OwnFiles
from eyeground.batch.store import Store
from eyeground.core.columns import Row
from eyeground.core.errors import EyegroundError
from eyeground.core.layout import REVIEWED_FOLDER
from eyeground.datasets.manifest import MANIFEST_FILE
from eyeground.measure.vessel_graph import Kind
from eyeground.pipeline.oct import DIAGNOSES
from eyeground.pipeline.result import Result
from eyeground.report.tables import write_table
from eyeground.review.originals import original_pixels

MASKS = ("disc", "cup", "vessel", "artery", "vein")
COLUMNS: tuple[str, ...] = ("image", "patient", "split", "view", "eye", *(f"{name}_mask" for name in MASKS))
COLUMNS += ("fovea_x", "fovea_y", "glaucoma", "diagnosis", "quality", "source_file", "label_source")
ONE_VAL_IN = 4


def export_reviewed(store: Store, own: OwnFiles) -> tuple[int, list[str]]:
    """How many cases were written, and why the others that are signed off were not."""
    rows, left_out = [], []
    for case in store.ids("signed_by IS NOT NULL"):
        result = store.result(case)
        try:
            labels = _scan_labels(result) if result.kind == "oct" else _photograph_labels(result)
            pictures = {
                "image": original_pixels(
                    store.origin(case), result, result.oct.worst_slice if result.oct else 0
                )
            }
        except EyegroundError as error:
            left_out.append(f"{result.file}: {error}")
            continue
        row: Row = {
            "patient": result.patient or f"case {case}",
            "eye": result.eye,
            "source_file": result.file,
        } | labels
        row["label_source"] = (
            f"corrected by a grader: {result.corrected}"
            if result.corrected
            else "model-labelled, accepted by a grader"
        )
        for column, values in (pictures | _masks(result)).items():
            row[column] = (
                f"images/{case}.png"
                if column == "image"
                else f"masks/{case}_{column.removesuffix('_mask')}.png"
            )
            with store.db:
                own.write(f"{REVIEWED_FOLDER}/{row[column]}", _png(values))
        rows.append(row)
    with store.db:
        _assign_splits(store, rows)
        current = {f"{REVIEWED_FOLDER}/{value}" for row in rows for value in (*row.values(), MANIFEST_FILE)}
        for name in set(own.under(REVIEWED_FOLDER)) - current:
            own.remove(name)
        if rows:
            with own.open(f"{REVIEWED_FOLDER}/{MANIFEST_FILE}") as file:
                write_table(file, COLUMNS, rows)
    return len(rows), left_out


def _photograph_labels(result: Result) -> Row:
    if result.grade == "ungradable":
        return {"quality": "reject"}
    labels: Row = {
        "view": "disc" if result.kind == "disc_crop" else "whole",
        "fovea_x": result.fovea_x,
        "fovea_y": result.fovea_y,
    }
    return labels | {"glaucoma": {"glaucoma": 1, "no glaucoma": 0}.get(result.grade)}


def _scan_labels(result: Result) -> Row:
    if not result.oct or result.oct_diagnosis not in DIAGNOSES:
        raise EyegroundError("its grade is none of normal, AMD and oedema.")
    if result.oct_slices > 1 and result.oct_diagnosis != "normal" and result.oct.diagnosis == "normal":
        raise EyegroundError("it is not known which slice shows the disease.")
    return {"diagnosis": result.oct_diagnosis}


def _masks(result: Result) -> dict[str, np.ndarray]:
    masks: dict[str, np.ndarray] = {}
    if (
        result.grade != "ungradable"
        and result.disc
        and result.disc.cup
        and (labels := result.disc_mask) is not None
    ):
        masks |= {"disc_mask": labels > 0, "cup_mask": labels == 2}
    # Nobody checks every vessel of a case, unless they have worked on them.
    if result.correction and result.correction.vessels and (labels := result.vessel_mask) is not None:
        crossing = labels == Kind.CROSSING
        masks |= {
            "vessel_mask": labels > 0,
            "artery_mask": crossing | (labels == Kind.ARTERY),
            "vein_mask": crossing | (labels == Kind.VEIN),
        }
    return masks


def _assign_splits(store: Store, rows: list[Row]) -> None:
    """A patient keeps their split in every later export, and each class soon has a patient in both."""
    splits: dict[str, str] = store.fact("splits") or {}
    seen: Counter[tuple[object, ...]] = Counter()
    counted = set()
    for row in sorted(rows, key=lambda row: str(row["patient"]).casefold() not in splits):
        patient, label = (
            str(row["patient"]).casefold(),
            (row.get("glaucoma"), row.get("diagnosis"), "cup_mask" in row),
        )
        needs_val = seen[*label, "train"] > (ONE_VAL_IN - 1) * seen[*label, "val"]
        row["split"] = splits.setdefault(patient, "val" if needs_val else "train")
        seen[*label, row["split"]] += (patient, label) not in counted
        counted.add((patient, label))
    store.set_fact("splits", splits)


def _png(values: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(values).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()
