"""A page of the pictures with the worst scores, each with its labels beside what was found."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import cv2
import jinja2
import numpy as np

from eyeground.core.errors import InputError
from eyeground.datasets.manifest import FLAGS, Sample
from eyeground.evaluation.figures import STATISTICS
from eyeground.evaluation.outcome import Evaluation, Scored
from eyeground.evaluation.scoring import Trial, analyse_trial
from eyeground.imaging.field import thumbnail_frame
from eyeground.imaging.overlay import CUP, DISC, draw_vessels
from eyeground.imaging.preview import encode_jpeg
from eyeground.imaging.resample import view, view_mask
from eyeground.measure.vessel_graph import VesselType
from eyeground.pipeline.result import Result
from eyeground.pipeline.selection import Selection
from eyeground.readers.pictures import read_picture
from eyeground.tasks.catalogue import TASKS
from eyeground.tasks.statistics import Scores, Statistic
from eyeground.tasks.task import CLOSE_UP, WHOLE, Task

CASES_A_SCORE = 6
SIDE = 512
SHOWN_LABELS = (*FLAGS, "dr_grade", "diagnosis", "subtype")
#: The tasks whose mistakes show in the close-up of the disc.
CLOSE = ("disc", "glaucoma")


class Case(NamedTuple):
    file: str
    score: float
    labelled: str
    found: str
    #: JPEGs in base 64: with the labels, and with the findings.
    pictures: list[str]


def write_worst(evaluation: Evaluation, path: Path) -> None:
    sections = [section for scored in evaluation.sets for section in _sections(scored, evaluation.selection)]
    template = files(__package__).joinpath("worst.html").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True).render(sections=sections, split=evaluation.split)
    path.write_text(page, encoding="utf-8", errors="replace")


def _sections(scored: Scored, selection: Selection) -> Iterator[tuple[str, list[Case]]]:
    for task in TASKS:
        alone = replace(selection, tasks=(task.name,))
        for name in task.judged_by:
            statistic = STATISTICS[name]
            misses = [_miss(name, statistic, scores) for scores in scored.scores]
            worst = [int(index) for index in np.argsort(misses)[::-1][:CASES_A_SCORE] if misses[index] > 0]
            shown = statistic.scores[-1]
            if worst:
                cases = [
                    _case(task, Trial(scored.samples[at], alone), scored.scores[at][shown]) for at in worst
                ]
                yield f"{scored.name}: {shown}", cases


def _miss(name: str, statistic: Statistic, scores: Scores) -> float:
    """How far one picture is from perfect; 0 where the statistic has no such share for it."""
    if not all(each in scores for each in statistic.scores):
        return 0
    first, *rest = (scores[each] for each in statistic.scores)
    if rest:
        return abs(first - rest[0]) if statistic.plot == "roc" else 0
    return first if "error" in name else 1 - first


def _case(task: Task, trial: Trial, score: float) -> Case:
    sample, result = trial.sample, analyse_trial(trial)
    labels = {**sample.numbers, **sample.labels}
    said = [(column.name, result.row.get(column.name)) for column in task.columns if column.title]
    if result.status != "ok" or not result.findings.of(task):
        said = [("refused:", result.reason)]
    try:
        pictures = [base64.b64encode(encode_jpeg(each)).decode() for each in _pictures(task, sample, result)]
    except InputError:
        pictures = []
    labelled = _listed([(name, labels.get(name)) for name in SHOWN_LABELS])
    return Case(sample.image.name, score, labelled, _listed(said), pictures)


def _listed(values: Sequence[tuple[str, object]]) -> str:
    return ", ".join(
        f"{name} {value:.2g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in values
        if value is not None
    )


def _pictures(task: Task, sample: Sample, result: Result) -> list[np.ndarray]:
    place = CLOSE_UP if task.name in CLOSE and CLOSE_UP in result.previews else WHOLE
    picture, preview = read_picture(sample.image), result.previews.get(place)
    frame, found = thumbnail_frame(picture, SIDE), []
    if preview:
        drawn, grid = preview.enlarged(SIDE / preview.frame.width)
        if not sample.is_oct:
            drawn, frame = view(picture, grid), grid
        value = result.findings.of(task)
        found = [task.draw(value, drawn, grid, place) if value else drawn]
    pixels = view(picture, frame)
    masks = {
        name: view_mask(sample.mask(name), frame) > 0.5
        for name in sample.masks
        if f"{name}_mask" in task.label_columns
    }
    for name, colour in (("disc", DISC), ("cup", CUP)):
        if name in masks:
            outlines = cv2.findContours(masks[name].view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
            cv2.drawContours(pixels, outlines, -1, colour, 2, cv2.LINE_AA)
    if "vessel" in masks:
        kinds = VesselType.ARTERY * masks.get("artery", 0) + VesselType.VEIN * masks.get("vein", 0)
        draw_vessels(pixels, np.where(kinds, kinds, VesselType.UNDECIDED * masks["vessel"]))
    return [pixels, *found]
