"""Does a disc's size teach as much as its mask? Scored on crops that are shifted at random."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from eyeground.core.geometry import Field, Frame, Outline
from eyeground.core.images import Picture
from eyeground.imaging.field import find_field
from eyeground.imaging.resample import project, view, view_mask
from eyeground.inference.disc import disc_logits
from eyeground.models.model import Model
from eyeground.readers.pictures import read_picture
from eyeground.tasks.statistics import Scores
from eyeground.training.comparisons.bench import Bench, Rows, means
from eyeground.training.job import recipe_options
from eyeground.training.losses.size_constraints import within_share
from eyeground.training.recipes.weak_disc import WeakDisc, classical_disc, crop_side, shifted
from eyeground.training.teachers import locate_disc

STATISTICS = means(IoU="iou", accuracy="accuracy", precision="precision")
STEPS = 1000
TIMED_CROPS = 30


@dataclass(frozen=True)
class Crop:
    picture: Picture
    field: Field
    frame: Frame
    truth: np.ndarray


def compare(bench: Bench) -> None:
    recipe = WeakDisc(bench.samples, recipe_options(WeakDisc, bench.job.settings), {})
    # A choice by masks would be supervision.
    bench.measure(STATISTICS, lambda sample: "disc" in sample.masks, on_val=False)
    crops = cache(partial(_crops, recipe))

    def fixed(title: str, segment: Callable[[Crop, float], np.ndarray]) -> None:
        def score(rows: Rows) -> list[Scores]:
            share = sum(recipe.bounds_of(rows)) / 2
            return [_scores(segment(crop, share), crop.truth) for crop in crops(tuple(rows))]

        bench.fixed_arm(title, score)

    def segmented(folder: Path, rows: Rows) -> list[Scores]:
        model = Model(folder)
        return [_scores(_segment(model, crop), crop.truth) for crop in crops(tuple(rows))]

    circle, brightest, otsu = "Centred circle", "Brightest pixels", "Classical (Otsu)"
    fixed(circle, _circle)
    fixed(brightest, _brightest)
    fixed(otsu, lambda crop, _: classical_disc(view(crop.picture, crop.frame)))

    arm, plain = partial(bench.trained_arm, score=segmented), {"crf_strength": 0}
    fused, with_crf, control, supervised = "Fused", "Fused with CRF", "Otsu's masks alone", "Supervised FCN"
    arm("Unfused", bench.model("unfused", plain | {"network": "unfused"}))
    sizes = bench.model("fused-crf")
    arm(fused, bench.variant("fused", sizes, preprocessing=plain), "Unfused")
    arm(
        unaided := "With CRF, without the bright start", bench.model("sizes-alone", {"bright_start": 0}), otsu
    )
    arm(with_crf, sizes, circle, brightest, otsu, fused, unaided, supervised)
    arm(control, bench.model("otsu-masks", plain | {"supervision": "classical"}), otsu)
    # The two rounds share one arm's steps.
    taught = {**plain, "supervision": "pseudo", "teacher": bench.model("first-round", budget_share=0.5)}
    arm(
        "Two rounds, of half the steps each",
        bench.model("second-round", taught, budget_share=0.5),
        with_crf,
        control,
        supervised,
    )
    arm(supervised, bench.model("supervised-fcn", {**plain, "supervision": "masks"}))
    arm(
        "Supervised U-Net",
        bench.model("supervised-unet", {**plain, "supervision": "masks", "network": "unet"}),
        supervised,
    )

    if with_crf in bench.arms:
        rows = next(iter(bench.sets.values()))
        model, bounds = Model(bench.arms[with_crf].models[0]), recipe.bounds_of(rows)
        spent = np.mean([_solver_ms(model, crop, bounds) for crop in crops(tuple(rows))[:TIMED_CROPS]])
        bench.notes.append(f"The solver takes {spent:.1f} ms an image.")


def _crops(recipe: WeakDisc, rows: Rows) -> list[Crop]:
    rng, crops = np.random.default_rng(0), []
    for sample in rows:
        picture = read_picture(sample.image)
        field, found = find_field(picture), locate_disc(sample, recipe.landmarks)
        side = crop_side(recipe.options, field, found.diameter)
        frame = Frame.square(shifted(found.disc or field.centre, side, rng), side, recipe.options["size"])
        crops.append(Crop(picture, field, frame, view_mask(sample.mask("disc"), frame) > 0.5))
    return crops


def _logits(model: Model, crop: Crop) -> tuple[np.ndarray, Frame]:
    diameter = crop.frame.step * crop.frame.width / model.card.preprocessing["disc_diameters"]
    logits, grid = disc_logits(model, crop.picture, crop.field, crop.frame.centre, diameter)
    return logits[0], grid


def _segment(model: Model, crop: Crop) -> np.ndarray:
    return project(*_logits(model, crop), crop.frame) > 0


def _circle(crop: Crop, share: float) -> np.ndarray:
    radius = crop.frame.step * crop.frame.width * np.sqrt(share / np.pi)
    return Outline.circle(crop.frame.centre, radius).mask(crop.frame)


def _brightest(crop: Crop, share: float) -> np.ndarray:
    brightness = cv2.cvtColor(view(crop.picture, crop.frame), cv2.COLOR_RGB2GRAY)
    return brightness > np.quantile(brightness, 1 - share)


def _scores(found: np.ndarray, truth: np.ndarray) -> Scores:
    hits = int((found & truth).sum())
    return {
        "iou": hits / max(int((found | truth).sum()), 1),
        "accuracy": float((found == truth).mean()),
        "precision": hits / max(int(found.sum()), 1),
    }


def _solver_ms(model: Model, crop: Crop, bounds: tuple[float, float]) -> float:
    """On the network's map, lowered so that the constraint binds."""
    logits = _logits(model, crop)[0] - 3
    started = time.process_time()
    within_share(logits, *bounds)
    return 1000 * (time.process_time() - started)
