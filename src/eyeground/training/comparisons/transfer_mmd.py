"""Do cataract transfer and MMD help a small network learn glaucoma? Scored end to end."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from eyeground.core import metrics
from eyeground.datasets.manifest import Sample
from eyeground.evaluation.figures import STATISTICS as ALL_STATISTICS
from eyeground.inference.disc import disc_input
from eyeground.tasks.statistics import Statistic
from eyeground.training.comparisons import classical
from eyeground.training.comparisons.bench import Bench, Figures, analysed, figures_of, logged
from eyeground.training.job import recipe_options
from eyeground.training.recipes.transfer_mmd import TransferMmd

STATISTICS = {
    "AUC": ALL_STATISTICS["glaucoma_auc"],
    "balanced accuracy": Statistic(("glaucoma", "refer_right"), metrics.balanced_accuracy),
    "sensitivity": ALL_STATISTICS["refer_sensitivity"],
    "specificity": ALL_STATISTICS["refer_specificity"],
}
CLASSICAL: dict[str, Callable[[Sequence[np.ndarray], int], np.ndarray]] = {
    "Higher-order spectra": lambda planes, _: np.array(list(map(classical.spectral_features, planes))),
    "Wavelets": lambda planes, _: np.array(list(map(classical.wavelet_features, planes))),
    "SIFT": classical.sift_features,
}


def compare(bench: Bench) -> None:
    tested = [sample for sample in bench.split("test") if "glaucoma" in sample.numbers]
    recipe = TransferMmd(bench.samples, recipe_options(TransferMmd, bench.job.settings), {})
    for title, describe in CLASSICAL.items():
        bench.arm(title, partial(_classical, recipe, tested, describe))
    source = bench.model("source", recipe="transfer-source")
    arms: dict[str, tuple[str, dict[str, object]]] = {
        "AlexNet from scratch": ("alexnet", {"mmd": 0, "source": ""}),
        "With cataract transfer": ("transfer", {"mmd": 0, "source": source}),
        "With transfer and MMD": ("transfer-mmd", {"source": source}),
        "GoogLeNet": ("googlenet", {"mmd": 0, "network": "googlenet"}),
        "ResNet-50": ("resnet50", {"mmd": 0, "network": "resnet50"}),
        "VGG": ("vgg", {"mmd": 0, "network": "vgg"}),
    }
    curves = {}
    for title, (name, settings) in arms.items():
        model = bench.model(name, "", (), **settings)
        bench.arm(title, partial(_end_to_end, model, tested))
        curves[title] = logged(model, "val_auc")
    bench.plot_lines("convergence", curves, "seconds of training", "AUC on val")


def _end_to_end(model: Path, tested: Sequence[Sample]) -> Figures:
    return figures_of(STATISTICS, tested, analysed(model, tested))


def _classical(
    recipe: TransferMmd, tested: Sequence[Sample], describe: Callable[[Sequence[np.ndarray], int], np.ndarray]
) -> Figures:
    """Logistic regression on the green channel of the networks' own crops, at their specificity on val."""
    train, val, test = (
        recipe.graded(recipe.train),
        recipe.graded(recipe.val),
        [recipe.graded([row]) for row in tested],
    )
    graded = [*train, *val, *(each for found in test for each in found)]
    planes = [
        disc_input(recipe.options, d.picture, d.field, d.centre, d.diameter)[0][1]
        for d in (each.disc for each in graded)
    ]
    features, labels = describe(planes, len(train)), np.array([each.label for each in graded])
    fit = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, class_weight="balanced", max_iter=1000))
    chances = fit.fit(features[: len(train)], labels[: len(train)]).predict_proba(features)[:, 1]
    on_val = slice(len(train), len(train) + len(val))
    threshold = np.quantile(chances[on_val][labels[on_val] == 0], recipe.options["specificity"])
    answers, scores = iter(chances[on_val.stop :]), []
    for sample, found in zip(tested, test, strict=True):
        label = sample.numbers["glaucoma"]
        chance = next(answers) if found else 1 - label
        scores.append(
            {"glaucoma": label, "glaucoma_score": chance, "refer_right": float((chance > threshold) == label)}
        )
    return figures_of(STATISTICS, tested, scores)
