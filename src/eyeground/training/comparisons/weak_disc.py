"""Does a disc's size teach as much as its mask? Scored on crops that are shifted at random."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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
from eyeground.training.comparisons.bench import Bench, Figures, figures_of, means
from eyeground.training.job import recipe_options
from eyeground.training.losses.size_constraints import parse_bounds, within_share
from eyeground.training.recipes.weak_disc import WeakDisc, classical_disc, shifted
from eyeground.training.teachers import locate_disc

STATISTICS = means(IoU="iou", accuracy="accuracy", precision="precision")


@dataclass(frozen=True)
class Crop:
    picture: Picture
    field: Field
    frame: Frame
    truth: np.ndarray


def compare(bench: Bench) -> None:
    options = recipe_options(WeakDisc, bench.job.settings)
    bounds = parse_bounds(options["disc_share"], options["background_share"])
    share, landmarks, rng = sum(bounds) / 2, Model(options["landmarks"]), np.random.default_rng(0)
    samples, crops = [sample for sample in bench.split("test") if "disc" in sample.masks], []
    for sample in samples:
        picture = read_picture(sample.image)
        field = find_field(picture)
        side = options["field_share"] * field.diameter_px
        centre = shifted(locate_disc(sample, landmarks).disc or field.centre, side, rng)
        frame = Frame.square(centre, side, options["size"])
        crops.append(Crop(picture, field, frame, view_mask(sample.mask("disc"), frame) > 0.5))

    def scored(segment: Callable[[Crop], np.ndarray]) -> Figures:
        return figures_of(STATISTICS, samples, [_scores(segment(crop), crop.truth) for crop in crops])

    def network(title: str, folder: Path) -> None:
        bench.arm(title, lambda: scored(partial(_segment, Model(folder))))

    bench.arm("Centred circle", lambda: scored(partial(_circle, share)))
    bench.arm("Brightest pixels", lambda: scored(partial(_brightest, share)))
    bench.arm("Classical (Otsu)", lambda: scored(lambda crop: classical_disc(view(crop.picture, crop.frame))))
    network("Unfused", bench.model("unfused", network="unfused", crf_strength=0))
    fused = bench.model("fused-crf")
    network("Fused", bench.variant("fused", fused, preprocessing={"crf_strength": 0}))
    network("Fused with CRF", fused)
    network(
        "Second round on pseudo-masks",
        bench.model("second-round", supervision="pseudo", teacher=fused, crf_strength=0),
    )
    network("Supervised FCN", bench.model("supervised-fcn", supervision="masks", crf_strength=0))
    network(
        "Supervised U-Net",
        bench.model("supervised-unet", supervision="masks", network="unet", crf_strength=0),
    )
    timed = means(ms_an_image="ms")
    bench.arm(
        "The solver",
        lambda: figures_of(
            timed,
            samples,
            [_time_solver(Model(fused), crop, bounds) for crop in crops[:30]] + [{}] * len(crops[30:]),
        ),
    )


def _logits(model: Model, crop: Crop) -> tuple[np.ndarray, Frame]:
    diameter = crop.frame.step * crop.frame.width / model.card.preprocessing["disc_diameters"]
    logits, grid = disc_logits(model, crop.picture, crop.field, crop.frame.centre, diameter)
    return logits[0], grid


def _segment(model: Model, crop: Crop) -> np.ndarray:
    return project(*_logits(model, crop), crop.frame) > 0


def _circle(share: float, crop: Crop) -> np.ndarray:
    radius = crop.frame.step * crop.frame.width * np.sqrt(share / np.pi)
    return Outline.circle(crop.frame.centre, radius).mask(crop.frame)


def _brightest(share: float, crop: Crop) -> np.ndarray:
    brightness = cv2.cvtColor(view(crop.picture, crop.frame), cv2.COLOR_RGB2GRAY)
    return brightness > np.quantile(brightness, 1 - share)


def _scores(found: np.ndarray, truth: np.ndarray) -> Scores:
    hits = int((found & truth).sum())
    return {
        "iou": hits / max(int((found | truth).sum()), 1),
        "accuracy": float((found == truth).mean()),
        "precision": hits / max(int(found.sum()), 1),
    }


def _time_solver(model: Model, crop: Crop, bounds: tuple[float, float]) -> Scores:
    """On the network's map, lowered so that the constraint binds."""
    logits = _logits(model, crop)[0] - 3
    started = time.process_time()
    within_share(logits, *bounds)
    return {"ms": 1000 * (time.process_time() - started)}
