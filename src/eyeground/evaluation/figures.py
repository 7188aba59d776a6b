"""A data set's figures, with intervals from resampling its patients."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from eyeground.core import metrics
from eyeground.datasets.manifest import Sample
from eyeground.tasks.catalogue import TASKS
from eyeground.tasks.statistics import Scores, Statistic

RESAMPLES = 500
STATISTICS = {name: statistic for task in TASKS for name, statistic in task.statistics.items()}


class Figure(NamedTuple):
    value: float
    #: The 95 % interval.
    low: float
    high: float
    images: int


def summarise(samples: Sequence[Sample], scores: Sequence[Scores]) -> dict[str, Figure]:
    figures = {name: estimate(statistic, samples, scores) for name, statistic in STATISTICS.items()}
    return {name: figure for name, figure in figures.items() if figure}


def estimate(statistic: Statistic, samples: Sequence[Sample], scores: Sequence[Scores]) -> Figure | None:
    """Over the pictures that have all of the statistic's scores."""
    by_patient = defaultdict(list)
    for sample, found in zip(samples, scores, strict=True):
        if all(name in found for name in statistic.scores):
            by_patient[sample.patient].append([found[name] for name in statistic.scores])
    patients = [np.array(rows) for rows in by_patient.values()]
    return _bootstrap(patients, lambda drawn: statistic.compute(*np.concatenate(drawn).T))


def repeatability(samples: Sequence[Sample], scores: Sequence[Scores]) -> dict[str, Figure]:
    """Each column's ICC between the photographs that share a patient and, where it is given, an eye."""
    figures = {}
    for name in dict.fromkeys(name for found in scores for name in found if name.startswith("row.")):
        by_eye = defaultdict(list)
        for sample, found in zip(samples, scores, strict=True):
            if name in found:
                by_eye[sample.patient, sample.labels.get("eye")].append(found[name])
        if figure := _bootstrap([np.array(values) for values in by_eye.values()], metrics.icc):
            figures[f"icc_{name.removeprefix('row.')}"] = figure
    return figures


def _bootstrap(groups: list[np.ndarray], compute: Callable[[list[np.ndarray]], float]) -> Figure | None:
    if not groups or math.isnan(value := float(compute(groups))):
        return None
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    values = [value, *(compute([groups[index] for index in draw]) for draw in draws)]
    low, high = np.nanquantile(values, (0.025, 0.975)).tolist()
    return Figure(round(value, 4), round(low, 4), round(high, 4), sum(map(len, groups)))
