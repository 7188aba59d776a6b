"""Thresholds follow the model and its validation pictures."""

import numpy as np
import pytest
import torch

import eyeground
from eyeground.datasets.manifest import read_manifests
from eyeground.models.model import Model
from eyeground.training.calibration import best_mask_level, gate
from eyeground.training.job import find_recipe, recipe_options


def test_a_gate_loosens_for_good_pictures_within_its_bounds():
    scores = np.linspace(0, 1, 101)
    assert gate(list(0.25 + scores), usual=0.35, loosest=0.2) == 0.26
    assert gate(list(scores), usual=0.35, loosest=0.2) == 0.2
    assert gate(list(0.5 + scores), usual=0.35, loosest=0.2) == gate([], usual=0.35, loosest=0.2) == 0.35
    assert gate(list(3 * scores), usual=1.5, loosest=4) == 2.97


def test_the_mask_level_is_where_the_classes_part():
    chances = np.linspace(0.005, 0.995, 100)
    assert best_mask_level([(np.log(chances / (1 - chances)), chances > 0.36)]) == 0.36
    schools = [(np.log(chances / (1 - chances)), chances > level) for level in (0.36, 0.6)]
    assert (best_mask_level(schools, [9, 1]), best_mask_level(schools, [1, 9])) == (0.36, 0.6)


def calibrated(name, labelled, monkeypatch, output, shift):
    run, recipe = Model.run, find_recipe(name)

    def shifted(model, images):
        outputs = run(model, images)
        return outputs | {output: outputs[output] + np.float32(shift)}

    with monkeypatch.context() as patch:
        patch.setattr(Model, "run", shifted)
        return recipe(read_manifests([labelled]), recipe_options(recipe, {}), {}).calibrate(Model(name))


@pytest.mark.parametrize(
    ("name", "output", "shift", "level"),
    [
        ("landmarks", "turn", 20, "sideways"),
        ("triage", "wide", 20, "wide"),
        ("vessels", "vessel", 1, "vessel"),
    ],
)
def test_a_model_that_reads_high_gets_a_higher_level(labelled, monkeypatch, name, output, shift, level):
    plain, high = (calibrated(name, labelled, monkeypatch, output, each) for each in (0, shift))
    assert high[level] > plain[level] + 0.01
    assert Model(name).card.thresholds.keys() <= plain.keys()


def test_frozen_levels_get_no_gradient():
    network = eyeground.network(recipe="retina", settings={"frozen": 2, "pretrained": False})
    levels = network.encoder(torch.zeros(2, 3, 64, 64))
    assert [level.requires_grad for level in levels] == [False, False, True, True, True]
