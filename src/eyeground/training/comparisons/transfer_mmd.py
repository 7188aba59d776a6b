"""Do cataract transfer and MMD help a small network learn glaucoma from few labels?

Every arm is scored on the eyes in which a disc is found. Refusals would cap all alike, and hide their differences.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from eyeground.core import metrics
from eyeground.core.geometry import Outline
from eyeground.core.maths import logistic
from eyeground.evaluation.figures import STATISTICS as ALL_STATISTICS
from eyeground.inference.glaucoma import glaucoma_evidence
from eyeground.models.model import Model
from eyeground.tasks.statistics import Scores, Statistic
from eyeground.training.comparisons import classical
from eyeground.training.comparisons.bench import Bench, Rows
from eyeground.training.job import recipe_options
from eyeground.training.recipes.glaucoma import Graded
from eyeground.training.recipes.transfer_mmd import TransferMmd

STATISTICS = {
    "AUC": ALL_STATISTICS["glaucoma_auc"],
    "balanced accuracy": Statistic(("glaucoma", "glaucoma_right"), metrics.balanced_accuracy),
    "sensitivity": ALL_STATISTICS["refer_sensitivity"],
    "specificity": ALL_STATISTICS["refer_specificity"],
}
STEPS = 1000
#: How many labelled photographs an arm gets; 0 is all.
LABELS = (50, 200, 0)
LARGE = {"GoogLeNet": "googlenet", "ResNet-50": "resnet50", "VGG": "vgg"}
Describe = Callable[[Sequence[np.ndarray], int], np.ndarray]
CLASSICAL: dict[str, Describe] = {
    "Higher-order spectra": lambda planes, _: np.array(list(map(classical.spectral_features, planes))),
    "Wavelets": lambda planes, _: np.array(list(map(classical.wavelet_features, planes))),
    "SIFT": classical.sift_features,
}


def compare(bench: Bench) -> None:
    recipe = TransferMmd(bench.samples, recipe_options(TransferMmd, bench.job.settings), {})
    bench.measure(STATISTICS, lambda sample: "glaucoma" in sample.numbers and bool(recipe.graded([sample])))
    graded = cache(lambda rows: recipe.graded(rows))
    for title, describe in CLASSICAL.items():
        bench.fixed_arm(title, partial(_classical, recipe, graded, describe))

    arm = partial(bench.trained_arm, score=lambda model, rows: _network(model, graded(tuple(rows))))
    source = bench.model("source", recipe="transfer-source")
    for count in LABELS:
        few, word = {"labelled": count, "draw": lambda seed: seed}, count or "all"
        scratch, transfer, aligned = (
            f"{method}, {word} labels"
            for method in ("AlexNet from scratch", "With transfer", "With transfer and MMD")
        )
        arm(
            scratch,
            bench.model(f"alexnet-{word}", few | {"mmd": 0, "source": ""}),
            *(() if count else CLASSICAL),
        )
        arm(transfer, bench.model(f"transfer-{word}", few | {"mmd": 0, "source": source}), scratch)
        arm(aligned, bench.model(f"transfer-mmd-{word}", few | {"source": source}), scratch, transfer)
    for title, name in LARGE.items():
        arm(f"{title}, all labels", bench.model(name, {"mmd": 0, "network": name}), aligned)


def _network(folder: Path, eyes: Sequence[Graded]) -> list[Scores]:
    model, scores = Model(folder), []
    fitted = model.card.thresholds
    for eye in eyes:
        disc = Outline.circle(eye.disc.centre, eye.disc.diameter / 2)
        logit = float(glaucoma_evidence(model, eye.disc.picture, eye.disc.field, disc)[0].mean())
        scores.append(_scores(eye, logistic(fitted["weights"], {"picture": logit}), fitted["refer_above"]))
    return scores


def _classical(
    recipe: TransferMmd, graded: Callable[[Rows], list[Graded]], describe: Describe, rows: Rows
) -> list[Scores]:
    """Logistic regression on the green channel of the networks' own crops, at their specificity on val."""
    train, val, tested = (graded(tuple(part)) for part in (recipe.train, recipe.val, rows))
    eyes = [*train, *val, *tested]
    features = describe([eye.disc.network_input(recipe.options)[1] for eye in eyes], len(train))
    labels = np.array([eye.label for eye in eyes])
    fit = make_pipeline(
        StandardScaler(), LogisticRegression(alpha=10, class_weight="balanced", max_iter=1000)
    )
    chances = fit.fit(features[: len(train)], labels[: len(train)]).predict_proba(features)[:, 1]
    on_val = slice(len(train), len(train) + len(val))
    threshold = np.quantile(chances[on_val][labels[on_val] == 0], recipe.options["specificity"])
    return [
        _scores(eye, chance, threshold) for eye, chance in zip(tested, chances[on_val.stop :], strict=True)
    ]


def _scores(eye: Graded, chance: float, threshold: float) -> Scores:
    label = eye.label or 0.0
    return {
        "glaucoma": label,
        "glaucoma_score": chance,
        "glaucoma_right": float((chance > threshold) == label),
    }
