from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest
import skimage
from drawing import FIELD, FRAME, SIZE, arc_over_chord, measured, ray, traced, turned, wave

from eyeground.core.geometry import Outline, Point
from eyeground.measure.calibre import expected_knudtson, knudtson
from eyeground.measure.thinning import thin
from eyeground.measure.vessel_graph import VesselType
from eyeground.measure.vessels import fractal_dimension, is_about, measure_vessels
from eyeground.tasks.vessel_definitions import VESSEL_COLUMNS

ANGLES = [0, 45, *np.random.default_rng(0).uniform(0, 360, 5).round(1).tolist()]


@pytest.mark.parametrize("angle", ANGLES)
@pytest.mark.parametrize(("amplitude", "wavelength", "width"), [(0, 100, 4), (12, 100, 7), (25, 120, 11)])
def test_width_length_and_tortuosity_at_any_rotation(angle, amplitude, wavelength, width):
    line = turned(wave(amplitude, wavelength), angle)
    found = measured(traced([(line, width)]))
    assert found["vessel_width_px"] == pytest.approx(width, rel=0.02)
    assert found["tortuosity"] == pytest.approx(arc_over_chord(line), rel=0.01)
    assert found["mean_tortuosity"] == pytest.approx(found["tortuosity"])
    assert found["artery_length_px"] == pytest.approx(np.hypot(*np.diff(line, axis=0).T).sum(), rel=0.03)
    assert "vein_length_px" not in found


@pytest.mark.parametrize("angle", ANGLES)
@pytest.mark.parametrize(("one", "other"), [(-25, 25), (-40, 45), (0, 70), (0, 110)])
def test_branch_angle_at_any_rotation(angle, one, other):
    arms = [(turned(ray(heading), angle), width) for heading, width in ((180, 9), (one, 7), (other, 6))]
    found = measured(traced(arms))
    assert found["bifurcations"] == 1
    assert found["bifurcation_angle_deg"] == pytest.approx(other - one, abs=2)


@pytest.mark.parametrize("angle", ANGLES)
def test_vessels_keep_their_type_through_a_crossing(angle):
    vessels = traced([(turned(ray(0, -150), angle), 6)], [(turned(ray(55, -150), angle), 9)])
    assert sorted(vessels.graph.types) == [VesselType.ARTERY, VesselType.VEIN]
    assert (len(vessels.graph.crossings), len(vessels.graph.bifurcations), len(vessels.graph.segments)) == (
        1,
        0,
        4,
    )
    assert vessels.labels[192, 192] == VesselType.CROSSING


@pytest.mark.parametrize("angle", ANGLES[:4])
@pytest.mark.parametrize("apart", [0, 7])
def test_an_artery_that_runs_on_a_vein_keeps_its_length_and_width(angle, apart):
    x = np.linspace(-170, 170, 1400)
    artery = np.column_stack([x, apart + 0.012 * np.maximum(np.abs(x) - 60, 0) ** 2])
    found = measured(traced([(turned(artery[150:-150], angle), 6)], [(turned(ray(0, -170, 170), angle), 10)]))
    length = np.hypot(*np.diff(artery[150:-150], axis=0).T).sum()
    assert (found["artery_length_px"], found["vein_length_px"]) == pytest.approx((length, 340), rel=0.05)
    assert (found["artery_width_px"], found["vein_width_px"]) == pytest.approx((6, 10), rel=0.06)


def test_knudtson_gives_the_published_values():
    assert knudtson([100] * 6 + [5], VesselType.ARTERY) == pytest.approx(174.84, abs=0.01)
    assert knudtson([100] * 6, VesselType.VEIN) == pytest.approx(213.76, abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_doubtful_vessels_give_the_mean_over_all_their_typings(seed):
    rng = np.random.default_rng(seed)
    widths, chances = np.sort(rng.uniform(5, 12, 10))[::-1], rng.uniform(0.1, 1, 10)
    typings = [np.array(each) for each in product((False, True), repeat=10) if sum(each) >= 3]
    exact = np.average(
        [knudtson(widths[each], VesselType.VEIN) for each in typings],
        weights=[np.where(each, chances, 1 - chances).prod() for each in typings],
    )
    rows = np.array([chances, typings[-1 - seed], np.arange(10) < 2])
    doubtful, sure = expected_knudtson(np.tile(widths, (3, 1)), rows, VesselType.VEIN, 3, 6)
    assert doubtful == pytest.approx(exact, rel=0.015)
    assert sure == pytest.approx(knudtson(widths[typings[-1 - seed]], VesselType.VEIN))


def test_calibres_do_not_jump_when_a_doubtful_vessel_changes_its_type():
    vessels, disc = spokes(), Outline.circle(FRAME.centre, 35)
    vein = int(np.argmax(vessels.graph.types == VesselType.VEIN))

    def avr(vessel_type, doubt):
        graph = vessels.graph.with_type(vein, vessel_type)
        assert graph.doubts[vein] == 0
        graph.doubts[vein] = doubt
        return measured(replace(vessels, graph=graph), disc)["avr"]

    assert avr(VesselType.ARTERY, 0) > 1.1 * avr(VesselType.VEIN, 0)
    assert avr(VesselType.ARTERY, 0.48) == pytest.approx(avr(VesselType.VEIN, 0.48), rel=0.01)


def test_a_vessel_is_as_doubtful_as_the_network_is_along_it():
    (doubt,) = traced([(wave(0, 100), 7)], sureness=1).graph.doubts
    assert doubt == pytest.approx(1 / (1 + np.e), abs=0.02)


def spokes():
    return traced(
        *(
            [(turned(ray(first + 60 * step, 28, 185), 0), width) for step in range(6)]
            for first, width in ((7, 5), (37, 8))
        )
    )


def test_calibres_and_zones_around_a_disc():
    found = measured(spokes(), Outline.circle(FRAME.centre, 35))
    assert (found["crae_px"], found["crve_px"]) == pytest.approx((5 * 1.7484, 8 * 2.1376), rel=0.02)
    assert found["avr"] == pytest.approx(5 * 1.7484 / (8 * 2.1376), rel=0.02)
    assert found["vein_length_zone_b_px"] == pytest.approx(6 * 35, rel=0.04)
    assert found["artery_density_zone_c"] == pytest.approx(6 * 5 * 105 / (np.pi * (175**2 - 70**2)), rel=0.05)


def test_a_vessel_through_the_disc_counts_on_both_sides():
    through = [
        (turned(ray(heading, -185, 185), 0) + shift, 8) for heading, shift in ((95, (-20, 0)), (80, (25, 0)))
    ]
    found = measured(traced(veins=through), Outline.circle(FRAME.centre, 35))
    assert found["crve_px"] == pytest.approx(knudtson([8] * 4, VesselType.VEIN), rel=0.03)


def test_a_zone_out_of_the_picture_is_empty_with_a_reason():
    values, reasons = measure_vessels(spokes(), FIELD, Outline.circle(Point(30, 192), 35), None)
    assert "avr" not in values
    assert "zone B is too far out of the picture" in reasons


def test_the_temporal_half_is_measured_where_the_nasal_is_cut_off():
    cut = Outline(np.clip(FIELD.outline.points, (FRAME.centre.x - 20, 0), SIZE))
    disc = Outline.circle(FRAME.centre, 35)
    values, reasons = measure_vessels(spokes(), replace(FIELD, outline=cut), disc, np.array([1.0, 0]))
    assert values["zone_b_in_view"] == pytest.approx(0.5 + np.arcsin(20 / 87.5) / np.pi, abs=0.015)
    assert values["zone_b_temporal_in_view"] == 1
    assert values["crae_temporal_px"] == pytest.approx(knudtson([5] * 3, VesselType.ARTERY), rel=0.02)
    assert values["crve_temporal_px"] == pytest.approx(knudtson([8] * 3, VesselType.VEIN), rel=0.02)
    for column in {column.name for column in VESSEL_COLUMNS} - values.keys():
        assert any(is_about(reason, column) for reason in reasons), column
    assert [reason for reason in reasons if is_about(reason, "avr")] == [
        "zone B is too far out of the picture"
    ]


def test_the_macula_is_a_circle_around_the_fovea():
    disc = Outline.circle(Point(40, 60), 30)
    values, _ = measure_vessels(
        traced([(turned(ray(30, -150), 0), 6)]), FIELD, disc, None, fovea=FRAME.centre
    )
    assert values["artery_density_macula"] == pytest.approx(6 * 180 / (np.pi * 90**2), rel=0.04)
    assert values["vessel_width_macula_px"] == pytest.approx(6, rel=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_thinning_agrees_with_scikit_image(seed):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal((70, 90)), (0, 0), 0.6 + seed)
    mask = np.pad(noise > 0, 1)
    assert thin(mask).tolist() == np.flatnonzero(skimage.morphology.thin(mask)).tolist()


@pytest.mark.parametrize("angle", ANGLES[:3])
def test_widths_and_blur_come_from_the_picture_and_not_the_mask(angle):
    for blur in (1.0, 1.5):
        lines = [
            (turned(wave(10, 150) + np.array([0, y]), angle), width) for y, width in ((-40, 8), (40, 12))
        ]
        graph = traced(lines[:1], lines[1:], blur).graph
        assert graph.blur_px == pytest.approx(blur, abs=0.25)
        widths = sorted(np.median(segment.widths_px) for segment in graph.segments)
        assert widths == pytest.approx([8, 12], rel=0.08)


@pytest.mark.parametrize(
    ("softness", "counts", "widths"), [(1.2, True, True), (2, False, True), (3.3, False, False)]
)
def test_a_soft_picture_loses_its_counts_and_then_its_widths(softness, counts, widths):
    vessels = spokes()
    vessels = replace(vessels, graph=replace(vessels.graph, blur_px=softness * FIELD.diameter_px / 1000))
    values, reasons = measure_vessels(vessels, FIELD, Outline.circle(FRAME.centre, 35), None)
    assert (values["softness"], "tortuosity" in values) == (pytest.approx(softness), True)
    for column, is_given in (("vessel_length_px", counts), ("avr", widths), ("vein_width_zone_b_px", widths)):
        assert (column in values) == is_given
        assert any("sharper" in reason and is_about(reason, column) for reason in reasons) != is_given


def test_an_unclear_picture_keeps_shapes_but_not_counts():
    values, reasons = measure_vessels(spokes(), FIELD, None, None, is_clear=False)
    assert ("tortuosity" in values, "vessel_density" in values) == (True, False)
    assert "clearer picture" in reasons[0]


def test_the_arcade_angle():
    arcades = traced(veins=[(turned(ray(heading, 28, 185), 0), 9) for heading in (-55, 65, 170)])
    found = measured(arcades, Outline.circle(FRAME.centre, 35), np.array([1.0, 0]))
    assert found["arcade_angle_deg"] == pytest.approx(120, abs=2)


def test_the_curvature_of_a_circle_is_one_over_its_radius():
    arc = Outline.circle(FRAME.centre, 120, 3000).points[:1200]
    assert measured(traced([(arc, 6)]), Outline.circle(FRAME.centre, 30))[
        "curvature_per_dd"
    ] == pytest.approx(0.5, rel=0.03)


def test_the_fractal_dimension_of_a_line_and_a_plane():
    assert fractal_dimension(ray(20, 0, 1000)) == pytest.approx(1, abs=0.06)
    assert fractal_dimension(np.indices((250, 250)).reshape(2, -1).T * 4.0) == pytest.approx(2, abs=0.08)
