"""Each part of the five published methods against an independent answer."""

import itertools
import math

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax, rel_entr
from sklearn.metrics import accuracy_score, balanced_accuracy_score, jaccard_score

from eyeground import WrongCall
from eyeground.imaging import crf
from eyeground.imaging.filters import filled_green, gabor_response
from eyeground.inference.oct import joint_chances
from eyeground.training.comparisons import classical
from eyeground.training.comparisons.wnet_mcon import confusion_scores
from eyeground.training.losses.mmd import gaussian_mmd, moment_mmd
from eyeground.training.losses.size_constraints import nearest_within, parse_bounds, within_share
from eyeground.training.networks.polar import Polar
from eyeground.training.networks.wnet import CupNet, Mcon
from eyeground.training.optimiser import OPTIMISER_DEFAULTS, build_optimisers, set_rates
from eyeground.training.recipes.joint_vote import head_weights
from eyeground.training.recipes.wnet_mcon import dice_and_focal


@pytest.mark.parametrize("seed", range(8))
def test_the_solver_agrees_with_scipy(seed):
    log_chances = log_softmax(np.random.default_rng(seed).normal(0, 1.5, (3, 8)), axis=0)
    weights, bounds = np.array([[0, 1.0, 0], [0, -1.0, 0], [1.0, 0, 0]]), np.array([0.05, -0.2, 0.5])
    constraints = [
        {"type": "eq", "fun": lambda p: p.reshape(3, 8).sum(axis=0) - 1},
        {"type": "ineq", "fun": lambda p: weights @ p.reshape(3, 8).mean(axis=1) - bounds},
    ]
    start = np.exp(log_chances).ravel()
    best = minimize(
        lambda p: rel_entr(p, start).sum(),
        start,
        method="SLSQP",
        bounds=[(1e-9, 1)] * 24,
        constraints=constraints,
        tol=1e-11,
        options={"maxiter": 500},
    )
    np.testing.assert_allclose(nearest_within(log_chances, weights, bounds).ravel(), best.x, atol=2e-3)


@pytest.mark.parametrize("seed", range(20))
def test_the_solver_reaches_the_nearer_bound_from_anywhere(seed):
    rng = np.random.default_rng(seed)
    logits = rng.normal(rng.uniform(-15, 15), rng.uniform(0.1, 8), (48, 48))
    free = (1 / (1 + np.exp(-logits))).mean()
    assert within_share(logits, 0.04, 0.07).mean() == pytest.approx(np.clip(free, 0.04, 0.07), abs=2e-4)


def test_the_papers_own_bounds_contradict_each_other():
    assert parse_bounds("0.04-0.07", "0.9-0.95") == pytest.approx((0.05, 0.07))
    with pytest.raises(WrongCall, match="add up to 1"):
        parse_bounds("0.04-0.07", "0.70-0.85")


def test_the_crf_agrees_with_a_brute_force_one():
    rng = np.random.default_rng(0)
    logits, colours = rng.normal(0, 1, (4, 5)), rng.normal(0, 1, (3, 4, 5))
    pixels = list(itertools.product(range(4), range(5)))

    def affinity(one, other):
        unlike = math.dist(colours[:, *one], colours[:, *other])
        return (one != other) * math.exp(
            -(math.dist(one, other) ** 2) / (2 * 2.0**2) - unlike**2 / (2 * 1.5**2)
        )

    totals = {one: sum(affinity(one, other) for other in pixels) for one in pixels}
    odds = logits.copy()
    for _ in range(crf.STEPS):
        chance = 1 / (1 + np.exp(-odds))
        for one in pixels:
            ties = {
                other: 3 * affinity(one, other) / math.sqrt(totals[one] * totals[other]) for other in pixels
            }
            cost_as_disc = sum(tie * (1 - chance[other]) for other, tie in ties.items())
            cost_as_background = sum(tie * chance[other] for other, tie in ties.items())
            odds[one] = logits[one] + cost_as_background - cost_as_disc
    np.testing.assert_allclose(crf.refine(logits, colours, 3, 2.0, 1.5), odds, atol=1e-3)


def test_mmd_between_two_gaussians_has_its_closed_form():
    source, target = torch.randn(2, 1500, 1, generator=torch.Generator().manual_seed(0))
    bandwidth, shift = 2.0, 1.5
    expected = 2 * math.sqrt(bandwidth / (bandwidth + 4)) * (1 - math.exp(-(shift**2) / (bandwidth + 4)))
    assert gaussian_mmd(source, target + shift, [bandwidth]).item() == pytest.approx(expected, rel=0.1)
    assert gaussian_mmd(source, source).item() == pytest.approx(0, abs=1e-5)


def test_mmd_from_moments_is_that_of_its_kernel():
    source, target = torch.tensor([-1.0, 1.0]), torch.tensor([0.3, 2.0, -0.4])

    def mean_kernel(one, other):
        return (one[:, None] * other + (one[:, None] * other) ** 2 / 4).mean()

    expected = mean_kernel(source, source) + mean_kernel(target, target) - 2 * mean_kernel(source, target)
    assert moment_mmd(target.view(3, 1, 1, 1)).item() == pytest.approx(expected.item())


@pytest.mark.parametrize("angle_deg", [0, 30, 130])
@pytest.mark.parametrize("wave_number", [2.0, 3.0, 4.5])
def test_the_gabor_response_to_a_wave_has_its_closed_form(angle_deg, wave_number):
    y, x = np.indices((160, 160))
    angle, scale = np.radians(angle_deg), 4
    wave = 10 * np.cos(wave_number / scale * (x * np.cos(angle) + y * np.sin(angle)))
    expected = 5 * np.exp(-((wave_number - 3) ** 2) / 2)
    np.testing.assert_allclose(gabor_response(wave, scale)[50:110, 50:110], expected, rtol=0.01)


def test_the_rim_of_the_field_is_no_vessel():
    inside = np.hypot(*(np.indices((128, 128)) - 64)) < 50
    pixels = np.dstack([inside * np.uint8(120)] * 3)
    assert (
        gabor_response(filled_green(pixels, inside), 3).max() < 0.01 * gabor_response(pixels[..., 1], 3).max()
    )


def test_polar_there_and_back():
    polar = Polar(96, 64)
    y, x = torch.meshgrid(*[torch.linspace(-1 + 1 / 64, 1 - 1 / 64, 64)] * 2, indexing="ij")
    picture, radius = (torch.sin(3 * x) + y * x + y)[None, None], torch.hypot(x, y)
    assert (polar.inverse(polar(picture)) - picture)[0, 0][radius < 0.95].abs().max() < 0.01
    assert torch.allclose(polar(radius[None, None])[0, 0, 47], torch.tensor(47.5 / 96), atol=1e-3)


def test_an_mcon_block_wraps_around_the_angle():
    block, features = Mcon(6, 16, wraps=True).eval(), torch.randn(1, 6, 8, 16)
    assert torch.allclose(block(features.roll(5, 3)), block(features).roll(5, 3), atol=1e-5)


def test_wnet_has_four_side_outputs_and_its_prior():
    sides = CupNet("wnet", 8, mcon=True, size=48, crop_size=48, polar=True).side_outputs(
        torch.randn(2, 6, 48, 48)
    )
    assert [side.shape for side in sides] == [(2, 3, 48, 48)] * 4
    chances = sides[-1].sigmoid()
    assert max(chances[:, 0, 32:].max(), chances[:, 1, 24:].max()) < 1e-4 < chances[:, 1, :24].min()


def test_dice_and_focal_at_even_odds():
    logits, target = torch.zeros(1, 1, 100, 100), torch.ones(1, 1, 100, 100)
    assert dice_and_focal(logits, target).item() == pytest.approx(1 - 1 / 1.25 + 0.25 * math.log(2), abs=1e-3)


def test_the_five_measures_agree_with_scikit_learn():
    found, truth = np.random.default_rng(0).random((2, 500)) < 0.3
    ious = [jaccard_score(truth, found, average=average) for average in ("binary", "macro", "weighted")]
    expected = [1 - ious[0], accuracy_score(truth, found), balanced_accuracy_score(truth, found), *ious[1:]]
    assert list(confusion_scores(found, truth).values()) == pytest.approx(expected)


def test_votes_follow_the_boosting_weights():
    assert head_weights(np.array([0.2, 0.5])) == pytest.approx([0.75, 0.25])
    logits, weights = (
        np.log([[0.4, 0.3, 0.3], [0.4, 0.3, 0.3], [0.01, 0.98, 0.01]]),
        {"head_weights": [0.3, 0.3, 0.4]},
    )
    assert joint_chances(logits, weights | {"vote": "hard"}) == pytest.approx([0.6, 0.4, 0])
    assert joint_chances(logits, weights) == pytest.approx([0.244, 0.572, 0.184])


def test_the_bispectrum_shows_only_coupled_frequencies():
    time = 2 * np.pi * np.arange(64) / 64
    coupled, free = (np.cos(3 * time) + np.cos(7 * time) + np.cos(third * time) for third in (10, 12))
    assert np.abs(classical.bispectrum(coupled)).max() == pytest.approx(32**3)
    assert np.abs(classical.bispectrum(free)).max() < 1e-6


def test_spectral_features_of_a_crop_of_high_contrast_differ_only_in_scale():
    plane = np.random.default_rng(0).normal(size=(96, 96)).astype(np.float32)
    faint, strong = (classical.spectral_features(gain * plane).reshape(-1, 5) for gain in (1, 1024))
    assert strong - faint == pytest.approx(np.tile([3 * np.log(1024), 0, 0, 0, 0], (9, 1)), abs=1e-6)


def test_wavelet_features_tell_the_direction_and_the_scale_of_stripes():
    fine, coarse = (np.tile(np.cos(np.pi * np.arange(64) / period + 1), (64, 1)) for period in (1, 8))
    energies = [
        classical.wavelet_features(plane).reshape(4, 3, 2)[..., 1] for plane in (fine, fine.T, coarse)
    ]
    assert [np.unravel_index(each.argmax(), (4, 3)) for each in energies] == [(3, 1), (3, 0), (0, 1)]


def test_the_matched_filter_finds_a_dark_line():
    green = np.tile(100 - 20 * np.exp(-((np.arange(96) - 40) ** 2) / 8), (96, 1)).astype(np.float32)
    assert set(classical.matched_response(green).argmax(axis=1)) == {40}


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({"schedule": "cuts"}, [1, 1e-2, 1e-3, 1e-6]),
        ({"schedule": "cuts", "cut_every": 3000, "cut_to": 0.9}, [1, 1, 0.9, 0.81]),
        ({"schedule": "constant"}, [1, 1, 1, 1]),
    ],
)
def test_the_papers_schedules(settings, shares):
    options = OPTIMISER_DEFAULTS | {"rate": 1e-4, "optimiser": "sgd"} | settings
    optimisers = build_optimisers(torch.nn.Linear(1, 1), options)
    for step, share in zip((0, 2999, 3000, 6000), shares, strict=True):
        set_rates(optimisers, options, step / 30000, step)
        assert optimisers[0].param_groups[0]["lr"] == pytest.approx(1e-4 * share)
