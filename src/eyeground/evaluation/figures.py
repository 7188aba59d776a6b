"""A data set's figures, with intervals from resampling its patients."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from eyeground.datasets.manifest import Sample
from eyeground.evaluation import metrics
from eyeground.evaluation.scoring import Scores

RESAMPLES = 500


class Figure(NamedTuple):
    value: float
    #: The 95 % interval.
    low: float
    high: float
    images: int


class Statistic(NamedTuple):
    #: The step whose model it speaks for.
    step: str
    scores: tuple[str, ...]
    compute: Callable[..., float]


def _means(step: str, *names: str) -> dict[str, Statistic]:
    return {name: Statistic(step, (name,), np.mean) for name in names}


def _share_right(label: int, labels: np.ndarray, is_right: np.ndarray) -> float:
    return float(is_right[labels == label].mean()) if (labels == label).any() else math.nan


RANKED, ANSWERED = ("glaucoma", "glaucoma_score"), ("glaucoma", "row.glaucoma_probability")
STATISTICS = {
    **_means("triage", "kept"),
    "reject_auc": Statistic("triage", ("rejected", "poorness"), metrics.auc),
    "haze_spearman": Statistic("triage", ("haze", "poorness"), metrics.rank_correlation),
    **_means("landmarks", "disc_located", "fovea_located", "eye_right"),
    **_means(
        "disc",
        "disc_dice",
        "cup_dice",
        "disc_overlap_error",
        "cup_overlap_error",
        "vcdr_error",
        "vcdr_covered",
    ),
    "glaucoma_auc": Statistic("glaucoma", RANKED, metrics.auc),
    "glaucoma_auc_answered": Statistic("glaucoma", ANSWERED, metrics.auc),
    "sensitivity_at_90": Statistic("glaucoma", RANKED, partial(metrics.sensitivity_at, 0.90)),
    "sensitivity_at_95": Statistic("glaucoma", RANKED, partial(metrics.sensitivity_at, 0.95)),
    "refer_sensitivity": Statistic("glaucoma", ("glaucoma", "refer_right"), partial(_share_right, 1)),
    "refer_specificity": Statistic("glaucoma", ("glaucoma", "refer_right"), partial(_share_right, 0)),
    "calibration_error": Statistic("glaucoma", ANSWERED, metrics.calibration_error),
    **_means(
        "vessels", "vessel_dice", "vessel_cldice", "vessel_auc", "vessel_accuracy", "artery_dice", "vein_dice"
    ),
    **_means("oct", "oct_accuracy", "oct_uncertain", "oct_disease_called_normal"),
    "edema_auc": Statistic("oct", ("edema", "edema_score"), metrics.auc),
    "edema_balanced_accuracy": Statistic("oct", ("edema", "edema_right"), metrics.balanced_accuracy),
    "edema_calibration_error": Statistic("oct", ("edema", "row.p_edema"), metrics.calibration_error),
}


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
