"""What can't be measured gets no numbers, and what lies oddly is measured as it should be."""

import cv2
import numpy as np
import pytest
from diseased import cupped, with_lesions
from pictures import b_scan, photograph

from eyeground import analyze
from eyeground.core.geometry import Point
from eyeground.core.images import Picture
from eyeground.datasets.manifest import read_manifests
from eyeground.imaging.field import find_field
from eyeground.measure.convergence import convergence

SCREENING = "disc,glaucoma,retina"
EYE, FELLOW = photograph(), photograph()[:, ::-1]


@pytest.fixture(scope="module")
def upright():
    return analyze(EYE)


@pytest.mark.parametrize("quarters", [1, 3])
def test_a_photograph_on_its_side_is_measured_upright(upright, quarters):
    turned = analyze(np.rot90(EYE, -quarters))
    assert (turned.turned_deg, turned.eye, "measured upright" in turned.reason) == (90 * quarters, "L", True)
    for name in ("vcdr", "hcdr", "rim_superior_px", "rim_nasal_px", "vessel_density", "arcade_angle_deg"):
        assert turned.row[name] == pytest.approx(upright.row[name], rel=0.02)
    assert (np.rot90(turned.disc_mask, quarters) != upright.disc_mask).sum() < 150


def test_one_upside_down_never_swaps_its_eye_or_rims(upright):
    turned = analyze(EYE[::-1, ::-1], tasks="disc")
    assert "upside down" in turned.reason
    assert turned.eye in ("L", None)
    assert turned.rim_superior_px in (None, pytest.approx(upright.rim_superior_px, rel=0.02))


def on_white(*pictures):
    row = np.hstack([np.pad(each, ((0, 0), (30, 30), (0, 0)), constant_values=255) for each in pictures])
    return np.pad(row, ((200, 900), (40, 40), (0, 0)), constant_values=255)


def screenshot(*pictures, level=225):
    screen = np.full((1080, 1920, 3), level, np.uint8)
    screen[:60], screen[60:, :260] = (40, 90, 160), 180
    for line in range(12):
        cv2.putText(screen, "Doe, Jane 1947-11-23", (12, 120 + 60 * line), 0, 0.7, (0, 0, 0), 2)
    for index, pixels in enumerate(pictures):
        screen[250:850, 420 + 700 * index : 1020 + 700 * index] = pixels
    return screen


@pytest.mark.parametrize(
    "page",
    [np.hstack([FELLOW, EYE]), np.vstack([FELLOW, EYE]), on_white(FELLOW, EYE), screenshot(FELLOW, EYE)],
    ids=["beside", "above", "printed", "on screen"],
)
def test_a_page_with_two_eyes_is_refused_for_that(page):
    found = analyze(page, tasks="disc")
    assert (found.status, "more than one photograph" in found.reason) == ("unsupported", True)


@pytest.mark.parametrize("level", [225, 110, 30])
def test_a_photograph_inside_a_screenshot(upright, level):
    found = analyze(screenshot(EYE, level=level), tasks=SCREENING)
    assert (found.eye, found.refer) == ("L", False)
    assert (found.vcdr, found.disc_x) == (
        pytest.approx(upright.vcdr, abs=0.02),
        pytest.approx(upright.disc_x + 420, abs=3),
    )


def test_a_scan_with_a_photograph_beside_it_is_a_scan():
    assert analyze(np.hstack([photograph(496), np.dstack([b_scan(width=768)] * 3)])).kind == "oct"


def test_vessels_converge_on_the_disc_and_not_on_a_bright_spot(upright):
    spotted = cv2.circle(EYE.copy(), (330, 300), 42, (255, 215, 160), -1)
    picture = Picture.of(cv2.GaussianBlur(spotted, (0, 0), 0.8))
    disc, spot = (
        convergence(picture, find_field(picture), Point(*place), 84)
        for place in ((upright.disc_x, upright.disc_y), (330, 300))
    )
    assert disc > 0.08 > 2 * spot


def test_lesions_are_referred_and_the_evidence_lies_on_them(upright):
    pixels = with_lesions()
    assert (upright.refer, upright.urgency, upright.dr_grade) == (False, "none", 0)
    for picture, x in ((pixels, 400), (pixels[:, ::-1], 199)):
        found = analyze(picture, tasks="retina")
        assert (found.refer_for, found.dr_grade >= 2) == ("retina", True)
        hot = found.retina.frame.to_input(np.argwhere(found.retina.heat > 127)[:, ::-1])
        assert hot.mean(axis=0) == pytest.approx((x, 230), abs=30)


def test_a_cupped_disc_is_referred_for_glaucoma(upright):
    assert upright.vcdr < 0.6 and "glaucoma" not in (upright.refer_for or "")
    for picture in (cupped(), cupped()[:, ::-1]):
        found = analyze(picture, tasks=SCREENING)
        assert (found.vcdr > 0.7, found.refer, "glaucoma" in found.refer_for) == (True, True, True)
        assert found.glaucoma_probability > 5 * upright.glaucoma_probability


@pytest.fixture(scope="module")
def referred_shares(data):
    """Of real eyes without glaucoma, and with it."""
    rows = [row for row in read_manifests([data / "refuge"]) if row.split == "val"]
    return [
        np.mean([analyze(row.image, tasks="glaucoma").refer for row in own[:8]])
        for own in ([row for row in rows if row.numbers["glaucoma"] == label] for label in (0, 1))
    ]


def test_most_real_glaucomas_are_referred_and_few_healthy_eyes(referred_shares):
    assert referred_shares[0] <= 0.25 and referred_shares[1] >= 0.75


def test_a_macula_in_shadow_or_out_of_view_is_never_cleared():
    y, x = np.mgrid[:600, :600]
    shadow = 1 - 0.96 * np.exp(-((np.hypot(x - 310, y - 296) / 120) ** 4))
    for pixels, fault in (
        ((EYE * shadow[..., None]).astype(np.uint8), "too dark"),
        (EYE * (x < 300)[..., None], "out of view"),
    ):
        found = analyze(pixels, tasks=SCREENING)
        assert (found.urgency, f"the macula is {fault}" in found.reason) == ("retake", True)


@pytest.mark.parametrize(
    "name",
    [
        "mexico_fundus/images/0065_OI_f_1",
        "mexico_fundus/images/0138_OD_f_1",
        "odir/images/1349_left",
        "odir/images/1209_left",
    ],
)
def test_no_disc_is_invented(data, name):
    found = analyze(data / f"{name}.jpg", tasks=SCREENING)
    assert (found.vcdr, found.disc_x, found.glaucoma_probability) == (None, None, None)
    assert "retake" in found.refer_for


@pytest.mark.parametrize("name", ["mexico_fundus/images/0065_OI_f_1", "odir/images/1209_left"])
def test_a_poor_photograph_without_disc_or_fovea_is_ungradable(data, name):
    found = analyze(data / f"{name}.jpg")
    assert (found.status, found.row.get("vessel_width_px")) == ("ungradable", None)


@pytest.mark.parametrize("name", ["1213_left", "1150_right", "569_left", "2645_left"])
def test_a_fundus_that_is_dim_or_shows_no_disc_is_a_fundus(data, name):
    found = analyze(data / f"odir/images/{name}.jpg", tasks=SCREENING)
    assert (found.kind, found.refer) == ("fundus", True)


def test_wet_amd_with_a_haemorrhage_is_referred(data):
    assert analyze(data / "odir/images/266_left.jpg", tasks="retina").refer_for == "retina"
