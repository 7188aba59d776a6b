"""Does the vote of five layers beat the last one? Scored end to end, on the paper's three classes."""

from functools import partial
from pathlib import Path

import numpy as np

from eyeground.core.columns import Row
from eyeground.datasets.manifest import MANIFEST_FILE, read_manifests
from eyeground.evaluation.figures import STATISTICS as ALL_STATISTICS
from eyeground.models.card import Card
from eyeground.report.tables import write_table
from eyeground.training.comparisons.bench import Bench, Trained, means
from eyeground.training.comparisons.verdicts import figure_of, plot_lines
from eyeground.training.recipes.joint_decision import LAYERS, is_three_way

STATISTICS = {"mean recall": ALL_STATISTICS["oct_mean_recall"], **means(accuracy="oct_accuracy")}
STEPS = 1000
SHARES = (0.02, 0.1, 0.3, 0.6)
LAST, SOFT, BY_IMAGE = f"Layer {LAYERS} alone", "Soft vote", "split by image"


def compare(bench: Bench) -> None:
    bench.measure(STATISTICS, is_three_way)
    singles = [bench.model(f"layer-{layer}", {"layer": layer}) for layer in range(1, LAYERS + 1)]
    for layer, single in enumerate(singles, 1):
        bench.trained_arm(f"Layer {layer} alone", single)
    weighted = {"errors": partial(_errors, singles)}
    joint = bench.model("joint", weighted)
    bench.trained_arm("Joint vote", bench.variant("hard-vote", joint, thresholds={"vote": "hard"}), LAST)
    bench.trained_arm(SOFT, joint, LAST)

    for share in SHARES:
        fewer = {"share": share, "draw": lambda seed: seed}
        last, soft = (_title(method, share) for method in (LAST, SOFT))
        bench.trained_arm(last, bench.model(f"layer-{LAYERS}-share-{share}", fewer | {"layer": LAYERS}))
        bench.trained_arm(soft, bench.model(f"joint-share-{share}", fewer), last)
    where = next(iter(bench.sets))
    curves = {
        method: [
            (share, figure.value)
            for share in (*SHARES, 1)
            if (title := _title(method, share)) in bench.arms and (figure := figure_of(bench, title, where))
        ]
        for method in (LAST, SOFT)
    }
    plot_lines(bench, "training_size", curves, "share of the training patients", f"mean recall on {where}")

    mixed = _split_by_image(bench)
    bench.sets[BY_IMAGE] = [sample for sample in read_manifests([mixed]) if sample.split == "test"]
    model = bench.model("by-image", weighted, manifests=[mixed])
    bench.trained_arm(f"{SOFT}, {BY_IMAGE}", model, sets={BY_IMAGE: bench.sets[BY_IMAGE]})


def _title(method: str, share: float) -> str:
    return method if share == 1 else f"{method}, {share:.0%} of the patients"


def _errors(singles: list[Trained], seed: int) -> str:
    return ",".join(str(Card.read(single(seed)).thresholds["head_errors"][0]) for single in singles)


def _split_by_image(bench: Bench) -> Path:
    """Each class in splits of the same sizes, dealt without regard to the patient, as the paper's were."""
    rows: list[Row] = []
    rng, samples = np.random.default_rng(0), list(filter(is_three_way, bench.samples))
    for diagnosis in dict.fromkeys(sample.labels["diagnosis"] for sample in samples):
        own = [sample for sample in samples if sample.labels["diagnosis"] == diagnosis]
        rows += [
            {"image": str(sample.image), "split": split, "diagnosis": diagnosis}
            for sample, split in zip(own, rng.permutation([each.split for each in own]).tolist(), strict=True)
        ]
    path = bench.job.out / "mixed" / MANIFEST_FILE
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        write_table(file, list(rows[0]), rows)
    return path
