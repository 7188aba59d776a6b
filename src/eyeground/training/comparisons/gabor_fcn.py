"""Does an FCN on the Gabor response beat the matched filter? The networks are scored end to end."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from eyeground.core.geometry import Frame
from eyeground.core.metrics import dice
from eyeground.datasets.manifest import Sample
from eyeground.imaging.field import find_field
from eyeground.imaging.filters import filled_green
from eyeground.imaging.frames import lit_field, vessel_frame
from eyeground.imaging.resample import project, view
from eyeground.readers.pictures import read_picture
from eyeground.tasks.vessels import mask_scores
from eyeground.training.comparisons.bench import Bench, Figures, analysed, figures_of, means
from eyeground.training.comparisons.classical import matched_response

STATISTICS = means(Dice="vessel_dice", accuracy="vessel_accuracy", AUC="vessel_auc", clDice="vessel_cldice")
#: That of DRIVE, for which the filter's sizes were chosen.
FIELD_DIAMETER = 540
LEAST_AREA_PX = 60


def compare(bench: Bench) -> None:
    learnt, tested = (
        [row for row in bench.split(name) if "vessel" in row.masks] for name in ("train", "test")
    )

    def scored(model: Path) -> Figures:
        return figures_of(STATISTICS, tested, analysed(model, tested))

    bench.arm("Matched filter", partial(_matched_filter, learnt, tested))
    bench.arm("FCN on green alone", partial(scored, bench.model("green", gabor="none")))
    bench.arm("FCN with Gabor", partial(scored, bench.model("gabor")))
    bench.arm("With Gabor, without skips", partial(scored, bench.model("no-skips", skips=0)))


def _matched_filter(learnt: list[Sample], tested: list[Sample]) -> Figures:
    """At the threshold with the best Dice on the training split."""
    known = [(_response(sample), sample.mask("vessel")) for sample in learnt]
    threshold = max(
        np.arange(1, 3, 0.1),
        key=lambda level: sum(dice(_cleaned(found > level), truth) for found, truth in known),
    )
    scores = []
    for sample in tested:
        response, truth = _response(sample), sample.mask("vessel")
        field = sample.mask("field") if "field" in sample.masks else np.ones_like(truth)
        scores.append(mask_scores(_cleaned(response > threshold), response, truth, field))
    return figures_of(STATISTICS, tested, scores)


def _response(sample: Sample) -> np.ndarray:
    picture = read_picture(sample.image)
    field = find_field(picture)
    frame = vessel_frame(field, FIELD_DIAMETER)
    pixels = view(picture, frame)
    inside = lit_field(field, frame, pixels, margin=3)
    response = matched_response(filled_green(pixels, inside)) * inside
    return project(response, frame, Frame.whole(picture.width, picture.height))


def _cleaned(mask: np.ndarray) -> np.ndarray:
    _, regions, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return mask & (stats[:, cv2.CC_STAT_AREA] >= LEAST_AREA_PX)[regions.astype(int)]
