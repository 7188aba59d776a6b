"""Is W-Net with Mcon the best of six? Scored end to end, in the photograph's own pixels."""

from functools import partial
from pathlib import Path

import numpy as np

from eyeground.datasets.manifest import Sample
from eyeground.measure.outlines import extent
from eyeground.pipeline.analysis import analyze
from eyeground.tasks.statistics import Scores
from eyeground.training.comparisons.bench import Bench, means
from eyeground.training.comparisons.verdicts import best_on_val

SHAPES = {"unet": "U-Net", "mnet": "M-Net", "wnet": "W-Net"}
MEASURES = {
    "OE": "overlap_error",
    "PA": "pixel_accuracy",
    "MA": "mean_accuracy",
    "mIoU": "mean_iou",
    "fwIoU": "weighted_iou",
}
STATISTICS = means(
    **{f"{part}_{short}": f"{part}_{name}" for short, name in MEASURES.items() for part in ("cup", "disc")}
)
STEPS = 1200
# Accuracies count the background, so they depend on how much of it there is.
WINDOW_DISC_DIAMETERS = 2.2


def compare(bench: Bench) -> None:
    bench.measure(STATISTICS, lambda sample: "cup" in sample.masks)
    arm = partial(bench.trained_arm, score=lambda model, rows: [_scores(model, row) for row in rows])
    designs = {
        name + " with Mcon" * mcon: {"shape": shape, "mcon": mcon}
        for shape, name in SHAPES.items()
        for mcon in (0, 1)
    }
    *others, papers = designs
    for title, design in designs.items():
        against = others if title == papers else [title.removesuffix(" with Mcon")] if design["mcon"] else []
        arm(title, bench.model(_folder(title), design), *against)
    if best := best_on_val(bench, designs):
        arm(
            f"{best}, not polar",
            bench.model(_folder(best) + "-not-polar", designs[best] | {"polar": 0}),
            best,
        )


def _folder(title: str) -> str:
    return title.lower().replace("-", "").replace(" with ", "-")


def confusion_scores(found: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """The paper's five measures of one region against its background."""
    counts = np.bincount(2 * truth.ravel() + found.ravel(), minlength=4).reshape(2, 2)
    right, true_sizes = counts.diagonal(), counts.sum(axis=1)
    ious = right / np.maximum(true_sizes + counts.sum(axis=0) - right, 1)
    return {
        "overlap_error": 1 - float(ious[1]),
        "pixel_accuracy": float(right.sum() / counts.sum()),
        "mean_accuracy": float((right / np.maximum(true_sizes, 1)).mean()),
        "mean_iou": float(ious.mean()),
        "weighted_iou": float(ious @ true_sizes / counts.sum()),
    }


def _scores(model: Path, sample: Sample) -> Scores:
    disc, labels = sample.mask("disc"), analyze(sample.image, tasks="disc", models={"disc": model}).disc_mask
    labels = np.zeros(disc.shape, np.uint8) if labels is None else labels
    centre, diameter = extent(disc)
    rows, columns = np.arange(disc.shape[0])[:, None], np.arange(disc.shape[1])
    window = (
        np.maximum(abs(columns - centre.x), abs(rows - centre.y)) < WINDOW_DISC_DIAMETERS * diameter / 2
    ) | (labels > 0)
    parts = {"disc": (labels > 0, disc), "cup": (labels == 2, sample.mask("cup"))}
    return {
        f"{part}_{name}": value
        for part, (found, truth) in parts.items()
        for name, value in confusion_scores(found[window], truth[window]).items()
    }
