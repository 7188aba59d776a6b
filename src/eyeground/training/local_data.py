"""A clinic's pictures as samples for adaptation: some held back, and the unlabelled ones model-labelled."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from eyeground.core.errors import WrongCall
from eyeground.datasets.manifest import FLAGS, MANIFEST_FILE, WORDS, Sample, check_files, read_manifests
from eyeground.models.model import Model
from eyeground.pipeline.analysis import analyze
from eyeground.readers.discovery import discover
from eyeground.tasks.catalogue import BY_NAME
from eyeground.training.recipe import Recipe

LABELLED, TAUGHT = "local, labelled", "local, model-labelled"
#: Of the unlabelled pictures, which keeps the whole adaptation within minutes.
MOST_TAUGHT = 300
ONE_HELD_BACK_IN = 4
CLASSES = (*FLAGS, *WORDS)


def local_samples(source: Path, task: str, teacher: Model) -> list[Sample]:
    """Rows of the test split are left alone. Without val rows that can judge, a quarter of the patients become them."""
    if source.is_dir() and not (source / MANIFEST_FILE).is_file():
        found = discover([source]).inputs
        samples = [Sample(TAUGHT, each.name, each.path, each.name, "train", {}, {}, {}) for each in found]
    else:
        samples = [
            sample for sample in read_manifests([source], default_split="train") if sample.split != "test"
        ]
        check_files(samples)
    labelled = [replace(sample, dataset=LABELLED) for sample in samples if BY_NAME[task].is_labelled(sample)]
    evidence = evidence_for(task, labelled)
    held_back = {sample.patient for sample in evidence if sample.split == "val"} or _some_patients(
        evidence, task
    )
    labelled = [
        replace(sample, split="val" if sample.patient in held_back else "train") for sample in labelled
    ]
    others = [
        replace(sample, dataset=TAUGHT, split="train", labels={}, numbers={}, masks={})
        for sample in samples
        if not BY_NAME[task].is_labelled(sample) and sample.patient not in held_back
    ]
    taught = [
        row for sample in Recipe.thinned(others, MOST_TAUGHT) if (row := _taught(sample, task, teacher))
    ]
    if not taught and all(sample.split == "val" for sample in labelled):
        raise WrongCall(f"{source} has no picture that the task {task} can learn from")
    return labelled + taught


def evidence_for(task: str, samples: Sequence[Sample]) -> list[Sample]:
    """The rows that can judge a model of the task, which a model's own masks can't."""
    return [row for row in map(Sample.as_evidence, samples) if BY_NAME[task].is_labelled(row)]


def _some_patients(labelled: Sequence[Sample], task: str) -> set[str]:
    """Every fourth, counted through one class after the other, so that each class has its share."""

    def label(sample: Sample) -> str:
        return str(
            [
                sample.numbers.get(name, sample.labels.get(name))
                for name in ("edema", *BY_NAME[task].label_columns)
                if name in CLASSES
            ]
        )

    shuffled = [labelled[int(index)] for index in np.random.default_rng(0).permutation(len(labelled))]
    patients = list(dict.fromkeys(sample.patient for sample in sorted(shuffled, key=label)))
    return set(patients[1::ONE_HELD_BACK_IN])


def _taught(sample: Sample, name: str, teacher: Model) -> Sample | None:
    """With the classes that the teacher is sure of. The disc and vessel recipes draw their own masks."""
    task, result = BY_NAME[name], analyze(sample.image, tasks=name, models={name: teacher.folder})
    labels = task.sure_labels(result.findings.sure(task), result.row) if result.status == "ok" else None
    if labels is None:
        return None
    words = {column: label for column, label in labels.items() if column in WORDS}
    return replace(
        sample, labels=words, numbers={column: labels[column] for column in labels.keys() - words.keys()}
    )
