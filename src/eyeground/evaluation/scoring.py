"""One labelled picture against its analysis. What the analysis refuses counts as wrong."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from eyeground.core.columns import COLUMNS
from eyeground.core.geometry import Frame
from eyeground.datasets.manifest import Sample
from eyeground.evaluation import metrics
from eyeground.imaging.resample import project
from eyeground.measure.disc import vertical_ratio
from eyeground.measure.outlines import extent
from eyeground.measure.vessel_graph import Kind
from eyeground.pipeline.analysis import analyse_input
from eyeground.pipeline.lineup import TASKS, Choice, Lineup, lineup_for
from eyeground.pipeline.oct import DIAGNOSES
from eyeground.pipeline.result import Result
from eyeground.pipeline.vessels import predict_vessels
from eyeground.readers.pictures import read_picture

#: Numbers by name. Those of the result's own row start with "row.".
Scores = dict[str, float]
DISC_TO_FOVEA_RADII = 5.3


@dataclass(frozen=True)
class Trial:
    sample: Sample
    choice: Choice


def labelled_tasks(samples: Iterable[Sample]) -> tuple[str, ...]:
    """The tasks that these rows can score; all of them for rows without such labels."""
    tasks = set()
    for sample in samples:
        tasks |= {"oct"} if sample.is_oct else set()
        tasks |= {"vessels"} if "vessel" in sample.masks else set()
        tasks |= {"disc", "glaucoma"} if "glaucoma" in sample.numbers else set()
        tasks |= {"disc"} if "disc" in sample.masks or "disc_x" in sample.numbers else set()
    return tuple(task for task in TASKS if task in tasks) or TASKS


def score_trial(trial: Trial) -> Scores:
    sample, lineup = trial.sample, lineup_for(trial.choice)
    result = analyse_input(sample.image.name, lambda: read_picture(sample.image), lineup)
    scores = {f"row.{name}": float(value or 0) for name, value in result.row.items() if COLUMNS[name].numeric}
    scores["kept"] = float(result.status == "ok")
    if "quality" in sample.labels:
        scores |= {
            "rejected": float(sample.labels["quality"] == "reject"),
            "poorness": 1 - (result.quality or 0),
        }
    if "cataract_score" in sample.numbers:
        scores |= {"haze": sample.numbers["cataract_score"], "poorness": 1 - (result.quality or 0)}
    if sample.is_oct:
        return scores | (_scan_scores(sample, result) if "oct" in lineup.tasks else {})
    scores |= _landmark_scores(sample, result)
    if "disc" in sample.masks and "disc" in lineup.tasks:
        scores |= _disc_scores(sample, result)
    if "glaucoma" in sample.numbers and "glaucoma" in lineup.tasks:
        label = sample.numbers["glaucoma"]
        scores |= {"glaucoma": label, "glaucoma_score": result.row.get("glaucoma_probability", 1 - label)}  # type: ignore[dict-item]
        scores["refer_right"] = float(result.glaucoma is not None and result.refer == bool(label))
    if "vessel" in sample.masks and "vessels" in lineup.tasks:
        scores |= _vessel_scores(sample, result, lineup)
    return scores


def _landmark_scores(sample: Sample, result: Result) -> Scores:
    scores = {"eye_right": float(result.eye == sample.labels["eye"])} if "eye" in sample.labels else {}
    disc, fovea = sample.point("disc"), sample.point("fovea")
    if "disc" in sample.masks:
        disc, diameter = extent(sample.mask("disc"))
    elif disc and fovea:
        diameter = 2 * math.dist(disc, fovea) / DISC_TO_FOVEA_RADII
    else:
        return scores
    for name, truth, found in (("disc", disc, result.disc_centre), ("fovea", fovea, result.fovea)):
        if truth:
            scores[f"{name}_located"] = float(found is not None and math.dist(truth, found) <= diameter / 4)
    return scores


def _disc_scores(sample: Sample, result: Result) -> Scores:
    disc, labels = sample.mask("disc"), result.disc_mask
    labels = np.zeros(disc.shape, np.uint8) if labels is None else labels
    scores = {"disc_dice": metrics.dice(labels > 0, disc)}
    if "cup" in sample.masks:
        cup = sample.mask("cup")
        truth = vertical_ratio(disc, cup)
        scores |= {"cup_dice": metrics.dice(labels == 2, cup), "true_vcdr": truth}
        scores["vcdr_error"] = abs(result.vcdr - truth) if result.vcdr is not None else max(truth, 1 - truth)
        scores["vcdr_covered"] = float(
            result.vcdr_low is not None and result.vcdr_low <= truth <= result.vcdr_high
        )
    return scores | {
        f"{name}_overlap_error": metrics.overlap_error(scores[f"{name}_dice"])
        for name in ("disc", "cup")
        if f"{name}_dice" in scores
    }


def _vessel_scores(sample: Sample, result: Result, lineup: Lineup) -> Scores:
    truth, labels = sample.mask("vessel"), result.vessel_mask
    field = sample.mask("field") if "field" in sample.masks else np.ones_like(truth)
    chance = np.zeros(truth.shape, np.float32)
    if result.vessels and result.field_of_view:
        picture, mirrored = read_picture(sample.image), result.vessels.frame.mirrored
        chance, _, frame = predict_vessels(lineup["vessels"], picture, result.field_of_view, mirrored)
        chance = project(chance, frame, Frame.whole(result.width, result.height))
    labels = np.zeros(truth.shape, np.uint8) if labels is None else labels
    scores = mask_scores(labels > 0, chance, truth, field)
    for name, kind in (("artery", Kind.ARTERY), ("vein", Kind.VEIN)):
        if name in sample.masks:
            scores[f"{name}_dice"] = metrics.dice(
                (labels == kind) | (labels == Kind.CROSSING), sample.mask(name)
            )
    return scores


def mask_scores(found: np.ndarray, strength: np.ndarray, truth: np.ndarray, field: np.ndarray) -> Scores:
    return {
        "vessel_dice": metrics.dice(found, truth),
        "vessel_cldice": metrics.centreline_dice(found, truth),
        "vessel_accuracy": float((found == truth)[field].mean()),
        "vessel_auc": metrics.auc(truth[field], strength[field]),
    }


def _scan_scores(sample: Sample, result: Result) -> Scores:
    truth, verdict = sample.labels.get("diagnosis"), result.oct_diagnosis
    has_edema = truth == "edema" if truth else bool(sample.numbers["edema"])
    scores = {
        "edema": float(has_edema),
        "edema_score": result.p_edema if result.oct else float(not has_edema),
        "edema_right": float(verdict in DIAGNOSES and (verdict == "edema") == has_edema),
        "oct_uncertain": float(verdict == "uncertain"),
    }
    if truth:
        scores["oct_accuracy"] = float(verdict == truth)
    if has_edema or truth == "amd":
        scores["oct_disease_called_normal"] = float(verdict == "normal")
    return scores
