"""A clinic's pictures as samples for adaptation: some held back, and the unlabelled ones model-labelled."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from eyeground.core.errors import WrongCall
from eyeground.datasets.manifest import MANIFEST_FILE, Sample, check_files, read_manifests
from eyeground.models.model import Model
from eyeground.pipeline.analysis import analyze
from eyeground.pipeline.oct import DIAGNOSES
from eyeground.pipeline.result import Result
from eyeground.readers.discovery import discover
from eyeground.training.recipe import Recipe

LABELLED, TAUGHT = "local, labelled", "local, model-labelled"
#: Of the unlabelled pictures, which keeps the whole adaptation within minutes.
MOST_TAUGHT = 300
ONE_HELD_BACK_IN = 4
SURE = 0.8


def local_samples(source: Path, task: str, teacher: Model) -> list[Sample]:
    """Rows of the test split are left alone. Without labelled val rows, a quarter of the patients become them."""
    if source.is_dir() and not (source / MANIFEST_FILE).is_file():
        found = discover([source]).inputs
        samples = [Sample(TAUGHT, each.name, each.path, each.name, "train", {}, {}, {}) for each in found]
    else:
        samples = [
            sample for sample in read_manifests([source], default_split="train") if sample.split != "test"
        ]
        check_files(samples)
    labelled = [replace(sample, dataset=LABELLED) for sample in samples if is_labelled(sample, task)]
    held_back = {sample.patient for sample in labelled if sample.split == "val"} or _some_patients(
        labelled, task
    )
    labelled = [
        replace(sample, split="val" if sample.patient in held_back else "train") for sample in labelled
    ]
    others = [
        replace(sample, dataset=TAUGHT, split="train", labels={}, numbers={}, masks={})
        for sample in samples
        if not is_labelled(sample, task) and sample.patient not in held_back
    ]
    taught = [
        row for sample in Recipe.thinned(others, MOST_TAUGHT) if (row := _taught(sample, task, teacher))
    ]
    if not taught and all(sample.split == "val" for sample in labelled):
        raise WrongCall(f"{source} has no picture that the task {task} can learn from")
    return labelled + taught


def is_labelled(sample: Sample, task: str) -> bool:
    has_label = {"disc": "disc" in sample.masks, "vessels": "vessel" in sample.masks, "oct": sample.is_oct}
    return has_label.get(task, "glaucoma" in sample.numbers)


def _some_patients(labelled: Sequence[Sample], task: str) -> set[str]:
    """Every fourth, counted through one class after the other, so that each class has its share."""

    def label(sample: Sample) -> str:
        return str((sample.numbers.get("edema" if task == "oct" else task), sample.labels.get("diagnosis")))

    shuffled = [labelled[index] for index in np.random.default_rng(0).permutation(len(labelled))]
    patients = list(dict.fromkeys(sample.patient for sample in sorted(shuffled, key=label)))
    return set(patients[1::ONE_HELD_BACK_IN])


def _taught(sample: Sample, task: str, teacher: Model) -> Sample | None:
    """Classes are filled in here where the teacher is sure; the disc and vessel recipes draw their own masks."""
    if task in ("disc", "vessels"):
        result = analyze(sample.image, tasks="disc")
        is_usable = result.kind == "fundus" or (task == "disc" and result.kind == "disc_crop")
        return sample if result.status == "ok" and is_usable else None
    result = analyze(sample.image, tasks=task, models={task: teacher.folder})
    return _with_diagnosis(sample, result) if task == "oct" else _with_glaucoma(sample, result)


def _with_diagnosis(sample: Sample, result: Result) -> Sample | None:
    if (
        result.oct_slices != 1
        or result.oct_diagnosis not in DIAGNOSES
        or getattr(result, f"p_{result.oct_diagnosis}") < SURE
    ):
        return None
    return replace(sample, labels={"diagnosis": result.oct_diagnosis})


def _with_glaucoma(sample: Sample, result: Result) -> Sample | None:
    if not result.glaucoma:
        return None
    chance, threshold = result.glaucoma_probability, result.glaucoma.refer_above
    if threshold / 3 < chance < min(3 * threshold, SURE):
        return None
    return replace(sample, numbers={"glaucoma": float(result.refer)})
