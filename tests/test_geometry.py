import cv2
import numpy as np
import pytest
from pictures import photograph

from eyeground.core.geometry import Frame, Outline, Point
from eyeground.core.images import Picture
from eyeground.imaging.field import find_field
from eyeground.imaging.resample import project, view
from eyeground.measure.disc import measure_disc, vertical_ratio
from eyeground.measure.outlines import extent, keep_inside, trace_region


def random_frame(rng):
    centre = Point(*rng.uniform(180, 220, 2))
    return Frame(centre, rng.uniform(0.5, 3), 96, 80, rng.uniform(0, 360), mirrored=rng.random() < 0.5)


def ellipse(centre, across, down):
    return Outline(np.asarray(centre) + Outline.circle(Point(0, 0), 1).points * (across, down))


@pytest.mark.parametrize("seed", range(20))
def test_points_go_to_a_frame_and_back(seed):
    rng = np.random.default_rng(seed)
    frame, points = random_frame(rng), rng.uniform(-500, 500, (10, 2))
    np.testing.assert_allclose(frame.to_input(frame.from_input(points)), points, atol=1e-9)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("held_side", [400, 200])
def test_pixels_move_as_points_do(seed, held_side):
    frame, spot = random_frame(np.random.default_rng(seed)), Point(201.3, 198.6)
    y, x = np.indices((400, 400))
    blob = (255 * np.exp(-((x - spot.x) ** 2 + (y - spot.y) ** 2) / 18)).astype(np.float32)
    frame = Frame(Point(200, 200), *list(vars(frame).values())[1:6])
    seen = view(
        Picture(cv2.resize(blob, (held_side, held_side), interpolation=cv2.INTER_AREA), 400, 400), frame
    )
    for values, expected in (
        (seen, frame.from_input(spot)),
        (project(seen, frame, Frame.whole(400, 400)), spot),
    ):
        moments = cv2.moments(values)
        np.testing.assert_allclose(
            np.array([moments["m10"], moments["m01"]]) / moments["m00"], expected, atol=0.08
        )


@pytest.mark.parametrize("seed", range(10))
def test_an_outline_and_its_mask_agree(seed):
    rng = np.random.default_rng(seed)
    outline = ellipse(rng.uniform(90, 110, 2), *rng.uniform(20, 70, 2))
    centre, diameter = extent(outline.mask(Frame.whole(200, 200)))
    assert diameter == pytest.approx(outline.diameter, rel=0.003)
    assert centre == pytest.approx(outline.centre, abs=0.1)


@pytest.mark.parametrize("seed", range(10))
def test_outlines_are_traced_between_pixels(seed):
    rng = np.random.default_rng(seed)
    (x0, y0), across, down = rng.uniform(38, 42, 2), *rng.uniform(12, 20, 2)
    y, x = np.indices((80, 80))
    logits = (12 * (1 - np.hypot((x - x0) / across, (y - y0) / down))).astype(np.float32)
    logits[2:5, 2:5] = 3
    traced = Outline(trace_region(logits))
    assert (traced.width, traced.height) == pytest.approx((2 * across, 2 * down), abs=0.15)


def test_ratios_and_rims_of_known_shapes():
    disc, cup = ellipse((100, 100), 50, 50), ellipse((100, 110), 20, 30)
    found = measure_disc(disc, cup, "R")
    assert (found["vcdr"], found["hcdr"], found["area_cdr"]) == pytest.approx((0.6, 0.4, 0.24), abs=1e-3)
    assert found["rim_to_disc"] == pytest.approx(0.1, abs=1e-3)
    assert found["rim_inferior_px"] < found["rim_superior_px"] - 10
    grid = Frame.whole(200, 200)
    assert vertical_ratio(disc.mask(grid), cup.mask(grid)) == pytest.approx(0.6, abs=0.015)


def test_nasal_is_the_right_of_a_right_eye_and_needs_the_eye():
    disc, cup = ellipse((100, 100), 50, 50), ellipse((90, 100), 20, 20)
    right, left = measure_disc(disc, cup, "R"), measure_disc(disc, cup, "L")
    assert right["rim_nasal_px"] == pytest.approx(left["rim_temporal_px"])
    assert right["rim_nasal_px"] > right["rim_temporal_px"] + 15
    assert "rim_nasal_px" not in measure_disc(disc, cup, None)


@pytest.mark.parametrize("seed", range(10))
def test_the_cup_is_kept_in_the_disc(seed):
    rng = np.random.default_rng(seed)
    cup = keep_inside(ellipse(rng.uniform(70, 130, 2), *rng.uniform(20, 60, 2)), ellipse((100, 100), 50, 50))
    assert np.hypot(*(cup.points - 100).T).max() < 50.001


def captioned(pixels):
    return cv2.putText(
        np.pad(pixels, ((0, 0), (120, 120), (0, 0))), "DOE J 1950", (4, 24), 0, 0.7, (255, 255, 255), 2
    )


@pytest.mark.parametrize(
    ("change", "centre"),
    [
        (lambda pixels: pixels, (300, 300)),
        (lambda pixels: pixels[70:-70], (300, 230)),
        (lambda pixels: np.pad(pixels, ((10, 90), (260, 0), (0, 0))), (560, 310)),
        (captioned, (420, 300)),
    ],
    ids=["round", "cut off", "off-centre", "with text"],
)
def test_the_field_is_found(change, centre):
    field = find_field(Picture.of(np.ascontiguousarray(change(photograph()))))
    assert field.has_rim
    assert field.centre == pytest.approx(centre, abs=6)
    assert field.diameter_px == pytest.approx(595, rel=0.02)


def test_a_field_may_fill_the_frame():
    field = find_field(Picture.of(photograph()[130:470, 110:490].copy()))
    assert not field.has_rim
    assert field.outline.area == pytest.approx(340 * 380, rel=0.02)


@pytest.mark.parametrize("size", [(1600, 1200), (1602, 1204), (1601, 1203)])
def test_overviews_that_share_a_halved_copy_keep_every_place(size):
    spot = np.array([1411.0, 977.0])
    rows, columns = np.indices(size[::-1])
    levels = 250 * np.exp(-((columns - spot[0]) ** 2 + (rows - spot[1]) ** 2) / (2 * 30**2))
    picture = Picture.of(np.dstack([levels.round().astype(np.uint8)] * 3))
    for cells in (100, 200, 400):
        frame = Frame.square(Point(830, 610), 1700, cells, 10)
        seen = view(picture, frame)[..., 0]
        middle = [np.average(axis, weights=seen) for axis in np.indices(seen.shape)[::-1]]
        assert frame.to_input(np.array(middle)) == pytest.approx(spot, abs=0.2)
