"""ROC and Bland-Altman plots of one data set."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from eyeground.core import metrics
from eyeground.evaluation.figures import STATISTICS
from eyeground.tasks.statistics import Scores

BLUE = "#2f6ea5"


def save_plots(dataset: str, scores: Sequence[Scores], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for statistic in (statistic for statistic in STATISTICS.values() if statistic.plot):
        (truth, found), name = _pairs(scores, *statistic.scores), statistic.scores[0].removeprefix("true_")
        if statistic.plot == "roc" and len(set(truth)) == 2:
            _roc(truth, found, f"{dataset}: {name}").savefig(folder / f"{dataset}_{name}_roc.png")
        elif statistic.plot == "agreement" and len(truth) > 1:
            _bland_altman(truth, found, f"{dataset}: {name}").savefig(
                folder / f"{dataset}_{name}_bland_altman.png"
            )


def _pairs(scores: Sequence[Scores], first: str, second: str) -> np.ndarray:
    return (
        np.array([(found[first], found[second]) for found in scores if first in found and second in found])
        .reshape(-1, 2)
        .T
    )


def _roc(labels: np.ndarray, values: np.ndarray, title: str) -> Figure:
    figure = Figure((4.5, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(*metrics.roc(labels, values), color=BLUE)
    axes.plot((0, 1), (0, 1), ":", color="grey")
    axes.set(
        title=f"{title}, AUC {metrics.auc(labels, values):.3f}",
        xlabel="1 - specificity",
        ylabel="sensitivity",
    )
    return figure


def _bland_altman(truth: np.ndarray, found: np.ndarray, title: str) -> Figure:
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    difference = found - truth
    axes.scatter((found + truth) / 2, difference, 12, color=BLUE)
    bias, spread = difference.mean(), 1.96 * difference.std(ddof=1)
    for level, style in ((bias, "-"), (bias - spread, "--"), (bias + spread, "--")):
        axes.axhline(level, linestyle=style, color="grey")
    axes.set(
        title=f"{title}, bias {bias:+.3f} ± {spread:.3f}",
        xlabel="mean of both",
        ylabel="Eyeground less the labels",
    )
    return figure
