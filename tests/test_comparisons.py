"""The five papers' comparisons for a step or two, and what makes them fair."""

import json
import shutil

import numpy as np
import pytest
import torch
from helpers import read_rows, save, write_rows
from pictures import photograph
from typer.testing import CliRunner

import eyeground
from eyeground import WrongCall
from eyeground.cli.app import app
from eyeground.datasets.manifest import Sample, read_manifests
from eyeground.datasets.subsets import share_of_patients
from eyeground.training.job import recipe_options
from eyeground.training.losses.mmd import gaussian_mmd
from eyeground.training.recipes.transfer_mmd import TransferMmd, TransferSource, at_prevalence
from eyeground.training.recipes.weak_disc import WeakDisc


def compare(paper, data, out, options, leave_out=()):
    """What it printed, and the table's cells by heading, and then by arm or by pair of arms."""
    words = ["compare", paper, str(data), "--out", str(out), "--set", "batch=2", *options.split()]
    said = CliRunner().invoke(
        app, words + [f"--leave-out={text}" for text in leave_out], catch_exceptions=False
    )
    tables = {}
    for section in (out / "table.md").read_text().split("## ")[1:]:
        rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("|")]
        tables[section.split(" (")[0]] = {
            tuple(row[:2]) if row[-1] in ("better", "worse", "undecided") else row[0]: row[1:] for row in rows
        }
    return said.output, tables


def value(cell):
    return float(cell.split()[0])


def test_gabor_with_seeds_an_unseen_set_and_resuming(labelled, tmp_path):
    data, out = shutil.copytree(labelled, tmp_path / "own"), tmp_path / "out"
    write_rows(
        data / "manifest.csv", [row for row in read_rows(data / "manifest.csv") if "0.jpg" in row["image"]]
    )
    rows = [{"image": labelled / "test0.jpg", "vessel_mask": labelled / "vessel.png"}]
    options = f"--steps 2 --set field_diameter=256 --unseen {write_rows(tmp_path / 'other.csv', rows)}"
    said, _ = compare("gabor-fcn", data, out, options + " --seeds 1", ["skips", "green"])
    assert said.count("training ") == 1
    said, tables = compare("gabor-fcn", data, out, options + " --seeds 2", ["skips", "green"])
    assert [line.split()[1] for line in said.splitlines() if line.startswith(("training", "scoring"))] == [
        "gabor-seed1"
    ] * 4

    assert list(tables) == ["own, test", f"{tmp_path.name}, unseen", "val"]
    arms = tables["own, test"]
    filtered, learnt = (value(arms[title][1]) for title in ("Matched filter", "FCN with Gabor"))
    assert (filtered > 0.5, arms["FCN with Gabor"][0], arms["FCN with Gabor"][-1].count(",")) == (
        True,
        "2",
        1,
    )
    _, gap, verdict = arms["FCN with Gabor", "Matched filter"]
    assert (value(gap), verdict) == (pytest.approx(learnt - filtered, abs=0.002), "worse")
    assert {"arms.png", "curves.png"} <= {path.name for path in out.iterdir()}

    with pytest.raises(WrongCall, match="has a picture of the sets that are trained on"):
        compare("gabor-fcn", labelled, out, options)
    write_rows(data / "manifest.csv", read_rows(data / "manifest.csv")[1:])
    with pytest.raises(WrongCall, match="other settings or rows"):
        compare("gabor-fcn", data, out, options)


def test_weak_disc_gives_two_rounds_the_steps_of_one(labelled, tmp_path):
    options = "--steps 2 --seeds 1 --set pretrained=0 --set size=64 --set width=0.06"
    _, tables = compare("weak-disc", labelled, tmp_path, options, ["unfused", "U-Net"])
    assert list(tables) == ["own, test"]
    assert value(tables["own, test"]["Brightest pixels"][1]) > 0.4
    assert ("Two rounds, of half the steps each", "Otsu's masks alone") in tables["own, test"]
    cards = {path.parent.name: json.loads(path.read_text()) for path in tmp_path.glob("*/card.json")}
    assert {name.removesuffix("-seed0"): card["training"]["steps"] for name, card in cards.items()} == {
        **dict.fromkeys(("fused", "fused-crf", "sizes-alone", "otsu-masks", "supervised-fcn"), 2),
        **dict.fromkeys(("first-round", "second-round"), 1),
    }


def test_weak_disc_learns_from_crops_within_bounds_that_fit_and_reads_no_mask(labelled, tmp_path):
    found = eyeground.analyze(photograph(), tasks="disc")
    x, y, reach = round(found.disc_x), round(found.disc_y), round(0.8 * found.disc_diameter_px)
    crop = save(tmp_path / "crop.png", photograph()[y - reach : y + reach, x - reach : x + reach])
    manifest = write_rows(
        tmp_path / "manifest.csv", [{"image": crop, "split": "train", "disc_mask": "none.png"}]
    )
    recipe = WeakDisc(read_manifests([manifest, labelled]), recipe_options(WeakDisc, {}), {})
    recipe.prepare()
    assert [len(group) for group in recipe.images.groups] == [1, 4]
    for located, *_ in recipe.images.groups:
        share = (found.disc_mask > 0).sum() / located.side**2
        assert 0.75 * located.bounds[0] < share < 1.25 * located.bounds[1]


def test_weak_disc_favours_bright_pixels_in_the_first_half_of_its_run_only(labelled):
    recipe = WeakDisc(read_manifests([labelled]), recipe_options(WeakDisc, {}), {})
    brightness = torch.zeros(1, 1, 8, 8)
    brightness[..., :4, :4] = 2
    batch = {"image": None, "brightness": brightness, "bounds": torch.tensor([[0.2, 0.3]])}
    pulls = []
    for recipe.progress in (0, 0.5):
        network, logits = torch.nn.Module(), torch.zeros(1, 1, 4, 4, requires_grad=True)
        network.forward = lambda _, logits=logits: (logits,)
        recipe.losses(network, batch)["size"].backward()
        pulls.append(-logits.grad[0, 0])
    assert pulls[0][0, 0] > 0 > pulls[0][3, 3]
    assert pulls[1][0, 0] == pulls[1][3, 3] < 0


def test_wnet_repeats_the_best_on_val_without_polar_coordinates(labelled, tmp_path, monkeypatch):
    # An untrained network outlines no cup to calibrate on.
    monkeypatch.setattr("eyeground.training.recipes.disc.Disc.calibrate", lambda *_: {})
    options = "--steps 1 --seeds 1 --set grid=48 --set size=32 --set width=4"
    _, tables = compare("wnet-mcon", labelled, tmp_path, options, ["W-Net", "Mcon"])
    best = min(("U-Net", "M-Net"), key=lambda title: value(tables["val"][title][1]))
    assert (f"{best}, not polar", best) in tables["own, test"]


def test_transfer_has_arms_at_few_labels(labelled, tmp_path):
    left_out = ["200", "transfer, all", "MMD, all", "GoogLeNet", "ResNet", "VGG"]
    _, tables = compare("transfer-mmd", labelled, tmp_path, "--steps 1 --seeds 1 --set size=48", left_out)
    arms = tables["own, test"]
    assert ("With transfer and MMD, 50 labels", "With transfer, 50 labels") in arms
    assert ("AlexNet from scratch, all labels", "SIFT") in arms
    assert value(arms["Wavelets"][1]) == 1
    options = json.loads((tmp_path / "transfer-mmd-50-seed0/card.json").read_text())["training"]["options"]
    assert (options["labelled"], options["source"]) == (50, "source-seed0")


def test_joint_decision_weighs_its_vote_by_the_single_layers(labelled, tmp_path):
    options = "--steps 1 --seeds 1 --set size=32 --set width=64"
    _, tables = compare("joint-decision", labelled, tmp_path, options, ["2%", "30%", "60%"])
    assert {("Joint vote", "Layer 5 alone"), "Soft vote, 10% of the patients"} <= set(tables["own, test"])
    assert "Soft vote, split by image" in tables["split by image"]
    singles, (joint,) = (
        [json.loads(path.read_text()) for path in sorted(tmp_path.glob(f"{name}-seed0/card.json"))]
        for name in ("layer-?", "joint")
    )
    errors = [str(card["thresholds"]["head_errors"][0]) for card in singles]
    assert (len(errors), joint["training"]["options"]["errors"]) == (5, ",".join(errors))
    assert (tmp_path / "training_size.png").is_file()


def eyes(seed):
    rng = np.random.default_rng(seed)
    return [
        Sample("set", "", None, str(patient), split, {}, labels, {})
        for patient, split in enumerate(["train"] * 500 + ["val"] * 100)
        for labels in [{"glaucoma": float(rng.random() < 0.12), "cataract": float(rng.random() < 0.2)}] * 2
    ]


@pytest.mark.parametrize("seed", range(3))
def test_source_and_target_share_their_prevalence_but_no_patient(seed):
    samples = eyes(seed)
    source = TransferSource(samples, recipe_options(TransferSource, {}), {}).train
    whole, few = (
        TransferMmd(samples, recipe_options(TransferMmd, {"labelled": count, "draw": str(seed)}), {})
        for count in ("0", "50")
    )
    assert whole.source_rows == source
    assert {row.patient for row in source}.isdisjoint(row.patient for row in whole.train)
    assert (len(source) + len(whole.train), len(few.train)) == (1000, pytest.approx(50, abs=2))
    prevalences = [
        np.mean([row.numbers["glaucoma"] for row in rows]) for rows in (source, whole.train, few.train)
    ]
    assert np.ptp(prevalences) < 0.03


def test_a_smaller_share_lies_within_a_larger_and_keeps_every_class():
    samples = eyes(0)
    small, large = (
        share_of_patients(samples, share, lambda row: row.numbers["glaucoma"]) for share in (0.002, 0.3)
    )
    assert set(small) < set(large)
    assert {row.numbers["glaucoma"] for row in small} == {0, 1}


def test_a_balanced_batch_at_the_sources_prevalence_has_no_discrepancy():
    source, labels = torch.tensor([0.0] * 7 + [1.0]), torch.tensor([0.0, 1.0, 1.0, 0.0, 1.0])
    weights = at_prevalence(labels, 1 / 8)
    assert gaussian_mmd(source[:, None], labels[:, None], weights=weights).item() == pytest.approx(
        0, abs=1e-6
    )
    assert gaussian_mmd(source[:, None], labels[:, None]).item() > 0.1
