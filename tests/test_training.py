"""Every recipe for a few steps: train, export, calibrate, and run the model."""

import tracemalloc
from dataclasses import replace
from functools import cache

import numpy as np
import onnx
import pytest
import torch
from diseased import cupped, with_lesions
from helpers import save, write_rows
from pictures import b_scan, photograph

import eyeground
from eyeground import WrongCall, analyze
from eyeground.core.metrics import dice
from eyeground.datasets.manifest import read_manifests
from eyeground.models.model import Model, shipped_names
from eyeground.training import loop
from eyeground.training.curves import read_curves
from eyeground.training.export import check_agreement
from eyeground.training.job import RECIPES
from eyeground.training.networks.vessel_net import NarrowUNet
from eyeground.training.recipes.vessels import Vessels
from eyeground.training.spill import spilled
from eyeground.training.tracings import load_tracing

GENTLE = {"rate": 1e-5, "batch": 2}
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")),
]
OWN_RECIPE = """
from torch import nn
from eyeground.training.recipes.gabor_fcn import GaborFcn

class OneLayer(nn.Conv2d):
    def forward(self, image):
        return (super().forward(image),)

class Linear(GaborFcn):
    def network(self, pretrained):
        return OneLayer(self.input_shape()[0], 1, 1)
"""


@cache
def by_default():
    return analyze(photograph())


def assert_does_its_task(task, model):
    tasks = {"triage": "disc", "landmarks": "disc"}.get(task, task)

    def found(picture):
        result = analyze(picture, tasks=tasks, models={task: model})
        assert result.status == "ok", result.reason
        return result

    if task == "oct":
        assert found(b_scan(cysts=True)).p_normal < 0.5 < found(b_scan()).p_normal
    elif task == "thickness":
        # In its middle, the drawn retina's top lies 55 pixels above row 290, and 152 with cysts.
        tops = [found(b_scan(cysts=sick)).boundaries.inner[0] for sick in (False, True)]
        assert [top[len(top) // 2] for top in tops] == pytest.approx([235, 138], abs=5)
    elif task in ("glaucoma", "retina"):
        healthy, sick = map(found, (photograph(), cupped() if task == "glaucoma" else with_lesions()))
        assert sick.row[f"{task}_probability"] > 2 * healthy.row[f"{task}_probability"]
    elif task == "vessels":
        assert dice(found(photograph()).vessel_mask > 0, by_default().vessel_mask > 0) > 0.65
    else:
        assert dice(found(photograph()).disc_mask > 0, by_default().disc_mask > 0) > 0.8


@pytest.mark.parametrize("recipe", [name for name in RECIPES if name != "transfer-source"])
def test_a_recipe_goes_on_from_its_shipped_model(labelled, tmp_path, monkeypatch, recipe):
    # Two pictures would be all that the batch norms then know.
    monkeypatch.setattr(loop, "SETTLING_BATCHES", 0)
    parent, out = Model(recipe).card, tmp_path / "model"
    shaping = {*parent.preprocessing, "network", "shape", "mcon", "grid", "encoder"}
    settings = {
        name: value for name, value in parent.training.get("options", {}).items() if name in shaping
    } | GENTLE
    card = eyeground.train(recipe, labelled, out, steps=1, start_from=recipe, settings=settings, device="cpu")
    assert card.training["steps"] == 1
    assert card.commands[-1].startswith(f"eyeground train {recipe} $DATA/own --out model --steps 1")
    assert all(b"private" not in path.read_bytes() for path in out.iterdir())
    before, after = (eyeground.network(model).state_dict() for model in (recipe, out))
    assert any(not torch.equal(before[name], after[name]) for name in before if name.endswith("bias"))
    # A bias that is computed at run time makes the model twice as slow.
    nodes = onnx.load(out / "model.onnx").graph.node
    computed = {node.output[0] for node in nodes if node.op_type == "Expand"}
    assert computed.isdisjoint(node.input[-1] for node in nodes if node.op_type == "Conv")
    assert_does_its_task(card.task, out)


@pytest.mark.parametrize("name", sorted(set(shipped_names()) - {"transfer-source"}))
def test_a_shipped_model_works_by_name(name):
    card = Model(name).card
    assert card.commands and card.training_data and card.limits
    assert_does_its_task(card.task, name)


@pytest.mark.parametrize("device", DEVICES)
def test_a_stopped_training_resumes_to_the_same_model(labelled, tmp_path, monkeypatch, device):
    def train(name, **more):
        options = {"steps": 40, "settings": {"batch": 4, "size": 48, "width": 96}, "device": device}
        return eyeground.train("joint-decision", labelled, tmp_path / name, **options | more)

    def interrupt(done, loss):
        if done == 0.4:
            monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", (0, 0))
        if done == 0.5:
            monkeypatch.undo()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("stopped", on_step=interrupt)
    with pytest.raises(WrongCall, match="holds another run"):
        train("stopped", seed=1)
    progress = []
    card = train("stopped", on_step=lambda done, loss: progress.append(done))
    assert progress == pytest.approx(np.arange(21, 41) / 40)
    found = [
        analyze(b_scan(9, cysts=sick), tasks="oct", models={"oct": tmp_path / "stopped"}) for sick in (0, 1)
    ]
    assert [each.oct_diagnosis for each in found] == ["normal", "edema"]
    curves = read_curves(tmp_path / "stopped")
    assert curves["layer5"][-1][1] < curves["layer5"][0][1] / 2
    assert curves["val_mean_recall"][-1] == (40, 1)
    assert (tmp_path / "stopped/curves.png").is_file()
    if device == "cpu":
        assert train("whole", workers=1).sha256 == card.sha256 != train("other", seed=1).sha256


def test_transfer_carries_the_shallow_layers_only(labelled, tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"
    eyeground.train("transfer-source", labelled, source, steps=1, settings=GENTLE)
    eyeground.train("transfer-mmd", labelled, target, steps=1, seed=1, settings=GENTLE | {"source": source})
    source, target = (eyeground.network(folder).state_dict() for folder in (source, target))
    names = (f"trunk.body.stages.{stage}.0.0.weight" for stage in range(5))
    assert [np.allclose(source[name], target[name], atol=2e-3) for name in names] == [True] * 3 + [False] * 2


def test_a_shipped_network_answers_as_its_model_and_a_changed_one_is_caught():
    network, weights, images = (
        eyeground.network("gabor-fcn"),
        Model("gabor-fcn").weights(),
        torch.randn(1, 4, 64, 64),
    )
    check_agreement(network, weights, images)
    torch.nn.init.normal_(network.head.weight)
    with pytest.raises(Exception, match="differs from the trained one"):
        check_agreement(network, weights, images)


def test_training_goes_on_from_the_first_vessel_network(labelled, tmp_path):
    class First(Vessels):
        def network(self, pretrained):
            return NarrowUNet()

    settings = GENTLE | {"size": 64, "fixed_norms": 1}
    eyeground.train(First, labelled, tmp_path / "first", steps=1, settings=settings)
    eyeground.train(
        "vessels", labelled, tmp_path / "next", steps=1, settings=settings, start_from=tmp_path / "first"
    )
    network = eyeground.network(tmp_path / "next")
    assert isinstance(network, NarrowUNet)
    assert not network.stages[0][0][1].running_mean.any()


def test_a_teacher_types_the_vessels_of_a_mask_that_does_not(labelled):
    sample = next(each for each in read_manifests([labelled]) if "vessel" in each.masks)
    untyped = replace(sample, masks={"vessel": sample.masks["vessel"]})
    alone, taught = (load_tracing(untyped, teacher).labels > 0 for teacher in (None, Model("vessels")))
    vessel, typed = taught[..., 0], taught[..., 1] | taught[..., 2]
    assert not alone[..., 1:3].any()
    assert np.array_equal(vessel, sample.mask("vessel"))
    assert typed[vessel].mean() > 0.5
    assert not typed[~vessel].any()


@pytest.mark.parametrize("encoder", ["resnet10t", "convnext_atto"])
def test_any_timm_encoder_fits(encoder):
    network = eyeground.network(recipe="disc", settings={"encoder": encoder, "pretrained": False})
    assert network(torch.zeros(2, 3, 64, 64))[0].shape == (2, 2, 32, 32)


def test_a_recipe_in_a_file_of_ones_own(labelled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(OWN_RECIPE)
    settings = {"rate": 0.2, "size": 64, "field_diameter": 512, "gabor": "2,3"}
    card = eyeground.train("mine.py:Linear", labelled, "model", steps=40, settings=settings)
    found = analyze(photograph(), tasks="vessels", models={"vessels": "model"})
    assert dice(found.vessel_mask > 0, by_default().vessel_mask > 0) > 0.5
    # The threshold is fitted: few steps leave the vessels' probabilities low.
    assert card.thresholds["vessel"] < 0.4
    assert eyeground.network("model", recipe="mine.py:Linear").weight.shape == (1, 3, 1, 1)
    with pytest.raises(WrongCall, match="give that as recipe="):
        eyeground.network("model")


def test_what_cannot_be_learnt_is_refused_before_training(labelled, tmp_path):
    refuge = save(tmp_path / "m.bmp", np.array([255, 128, 0], np.uint8)[by_default().disc_mask])
    labels = {"glaucoma": 0, "disc_mask": refuge, "cup_mask": refuge}
    rows = [{"image": labelled / f"{split}0.jpg", "split": split} | labels for split in ("train", "val")]
    for recipe, message in {"glaucoma": "one class only", "disc": "has the values 0, 128, 255"}.items():
        with pytest.raises(WrongCall, match=message):
            eyeground.train(recipe, write_rows(tmp_path / "manifest.csv", rows), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_training_pictures_are_not_held_in_memory():
    tracemalloc.start()
    pictures = spilled({"pixels": np.full((1000, 1000), level, np.uint8)} for level in range(60))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
    assert [each["pixels"][-1, -1] for each in pictures] == list(range(60))
