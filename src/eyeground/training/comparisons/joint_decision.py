"""Does the vote of five layers beat the last one? Scored end to end."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from eyeground.core.columns import Row
from eyeground.datasets.manifest import MANIFEST_FILE, Sample, read_manifests
from eyeground.models.card import Card
from eyeground.report.tables import write_table
from eyeground.training.comparisons.bench import Bench, Figures, analysed, figures_of, means
from eyeground.training.recipes.joint_decision import LAYERS

STATISTICS = means(accuracy="oct_accuracy")
SHARES = (0.1, 0.3)


def compare(bench: Bench) -> None:
    tested = [sample for sample in bench.split("test") if "diagnosis" in sample.labels]
    errors = []
    for layer in range(1, LAYERS + 1):
        single = bench.model(f"layer-{layer}", layer=layer)
        bench.arm(f"Layer {layer} alone", partial(_scored, single, tested))
        errors += Card.read(single).thresholds["head_errors"]
    joint = partial(bench.model, errors=",".join(map(str, errors)))
    soft = joint("joint")
    bench.arm(
        "Joint vote", partial(_scored, bench.variant("hard-vote", soft, thresholds={"vote": "hard"}), tested)
    )
    curve = [(1.0, bench.arm("Soft vote", partial(_scored, soft, tested))["accuracy"].value)]
    for share in SHARES:
        found = bench.arm(
            f"Soft vote, {share:.0%} of the patients",
            partial(_scored, joint(f"share-{share}", share=share), tested),
        )
        curve.append((share, found["accuracy"].value))
    bench.plot_lines(
        "training_size", {"Soft vote": sorted(curve)}, "share of the training patients", "accuracy"
    )
    mixed = _split_by_image(bench)
    mixed_test = [sample for sample in read_manifests([mixed]) if sample.split == "test"]
    bench.arm("Soft vote, split by image", partial(_scored, joint("by-image", manifests=[mixed]), mixed_test))


def _scored(model: Path, tested: Sequence[Sample]) -> Figures:
    return figures_of(STATISTICS, tested, analysed(model, tested))


def _split_by_image(bench: Bench) -> Path:
    """Splits of the same sizes, dealt without regard to the patient, as the paper's were."""
    samples = [sample for sample in bench.samples if "diagnosis" in sample.labels]
    splits = np.random.default_rng(0).permutation([sample.split for sample in samples]).tolist()
    rows: list[Row] = [
        {"image": str(sample.image), "split": split, "diagnosis": sample.labels["diagnosis"]}
        for sample, split in zip(samples, splits, strict=True)
    ]
    path = bench.job.out / "mixed" / MANIFEST_FILE
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        write_table(file, list(rows[0]), rows)
    return path
