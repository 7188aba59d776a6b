"""Does an FCN on the Gabor response beat the matched filter? The networks are scored end to end."""

from functools import cache, partial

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
from eyeground.tasks.statistics import Scores
from eyeground.tasks.vessels import mask_scores
from eyeground.training.comparisons.bench import Bench, means
from eyeground.training.comparisons.classical import matched_response

STATISTICS = means(Dice="vessel_dice", accuracy="vessel_accuracy", AUC="vessel_auc", clDice="vessel_cldice")
STEPS = 2400
#: That of DRIVE, for which the filter's sizes were chosen.
FIELD_DIAMETER = 540
LEAST_AREA_PX = 60


def compare(bench: Bench) -> None:
    bench.measure(STATISTICS, lambda sample: "vessel" in sample.masks)
    learnt = [row for row in bench.split("train") if "vessel" in row.masks]
    threshold = cache(partial(_best_threshold, learnt))
    matched, green, gabor = "Matched filter", "FCN on green alone", "FCN with Gabor"
    bench.fixed_arm(matched, lambda rows: [_matched_filter(row, threshold()) for row in rows])
    bench.trained_arm(green, bench.model("green", {"gabor": "none"}), matched)
    bench.trained_arm(gabor, bench.model("gabor"), matched, green)
    bench.trained_arm("With Gabor, without skips", bench.model("no-skips", {"skips": 0}), gabor)


def _best_threshold(learnt: list[Sample]) -> float:
    known = [(_response(sample), sample.mask("vessel")) for sample in learnt]
    return max(
        np.arange(1, 3, 0.1).tolist(),
        key=lambda level: sum(dice(_cleaned(found > level), truth) for found, truth in known),
    )


def _matched_filter(sample: Sample, threshold: float) -> Scores:
    response, truth = _response(sample), sample.mask("vessel")
    field = sample.mask("field") if "field" in sample.masks else np.ones_like(truth)
    return mask_scores(_cleaned(response > threshold), response, truth, field)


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
