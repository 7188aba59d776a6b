"""One referral with its urgency, for a picture and for a person."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import act, read_rows, results, shown

from eyeground.core.geometry import Outline, Point
from eyeground.pipeline.row import Conclusion
from eyeground.pipeline.summary import Summary
from eyeground.report.people import brief_of, call_list
from eyeground.tasks.correction import Correction
from eyeground.tasks.landmarks import DISC_UM
from eyeground.tasks.task import Context, Finding, Findings

TASKS = ["disc", "glaucoma", "retina"]
DISC = {
    "vcdr": 0.4,
    "rim_to_disc": 0.2,
    "disc_diameter_px": 90,
    "glaucoma_probability": 0.01,
    "_glaucoma_threshold": 0.1,
}
RETINA = {
    "retina_probability": 0.02,
    "dr_grade": 0,
    "_retina_threshold": 0.2,
    "_severe_chance": 0,
    "_macula_unread": False,
}
HEALTHY = {"kind": "fundus", "quality": 0.9, "disc_quality": 0.9, "_ruler": (90, *DISC_UM)} | DISC | RETINA
NO_DISC, NO_RETINA = dict.fromkeys(DISC), dict.fromkeys(RETINA)
SEVERE = {"retina_probability": 0.9, "dr_grade": 3, "_severe_chance": 0.7}


def shot(eye="L", grades=None, patient="P", date="2026", **changes):
    values = {name: value for name, value in (HEALTHY | changes).items() if value is not None}
    summary = Summary("ok", [], ["triage", "landmarks", *TASKS], TASKS, values, grades or {})
    return Conclusion.of(f"{eye}{values['disc_quality']}", summary, Context(patient, date, eye))


def failed(eye):
    return Conclusion.of("failed", Summary("error", ["the file is empty"]), Context("P", "2026", eye))


def said(row):
    assert row["refer"] == (row["urgency"] != "none")
    return row.get("refer_for"), row["urgency"]


@pytest.mark.parametrize(
    ("changes", "grades", "expected"),
    [
        ({}, {}, (None, "none")),
        ({"vcdr": 0.8}, {}, ("glaucoma", "routine")),
        ({"vcdr": 0.95}, {}, ("glaucoma", "urgent")),
        ({"rim_to_disc": 0.01}, {}, ("glaucoma", "routine")),
        ({"retina_probability": 0.3}, {}, ("retina", "routine")),
        ({"dr_grade": 2}, {}, ("retina", "routine")),
        (SEVERE | {"glaucoma_probability": 0.5}, {}, ("glaucoma;retina", "urgent")),
        (SEVERE | NO_DISC, {}, ("retina;retake", "urgent")),
        ({"_macula_unread": True}, {}, ("retake", "retake")),
        (NO_RETINA, {}, ("retake", "retake")),
        (NO_RETINA | {"kind": "disc_crop"}, {}, (None, "none")),
        (SEVERE | {"vcdr": 0.85}, {"glaucoma": "no glaucoma"}, ("retina", "urgent")),
        ({"_macula_unread": True}, {"glaucoma": "no glaucoma"}, ("retake", "retake")),
        (NO_DISC, {"glaucoma": "no glaucoma"}, (None, "none")),
        (SEVERE | {"vcdr": 0.85}, {"retina": "mild retinopathy"}, ("glaucoma", "routine")),
        ({}, {"retina": "proliferative"}, ("retina", "urgent")),
        (SEVERE, {"triage": "ungradable"}, ("retake", "retake")),
    ],
)
def test_a_pictures_referral(changes, grades, expected):
    assert said(shot(grades=grades, **changes).row()) == expected


def people(*conclusions):
    return list(call_list(map(brief_of, conclusions)))


REJECTED = {"triage": "ungradable"}


@pytest.mark.parametrize(
    ("pictures", "expected"),
    [
        ([shot("L"), shot("R")], (None, "none")),
        ([shot("L"), failed("R")], ("retake", "retake")),
        ([shot("L"), failed(None)], ("retake", "retake")),
        ([failed(None)], ("retake", "retake")),
        ([shot("L"), shot("R"), failed("R"), failed(None)], (None, "none")),
        ([shot("L"), shot("R", REJECTED)], ("retake", "retake")),
        ([shot("L"), shot("L", REJECTED, vcdr=0.9, disc_quality=1)], (None, "none")),
        ([shot("L"), shot("L", _macula_unread=True, retina_probability=0.1, **NO_DISC)], (None, "none")),
        ([shot("L"), shot("L", disc_quality=0.4, **SEVERE)], ("retina", "urgent")),
        ([shot("L"), shot("R"), shot(None, **SEVERE)], ("retina", "urgent")),
        ([shot("L"), shot("L", {"glaucoma": "glaucoma"}, disc_quality=0.4)], ("glaucoma", "routine")),
        ([shot("L"), shot("R", vcdr=0.6)], ("glaucoma", "routine")),
        ([shot("L"), shot("R", {"glaucoma": "no glaucoma"}, vcdr=0.6)], (None, "none")),
    ],
)
def test_a_persons_referral(pictures, expected):
    (visit,) = people(*pictures)
    assert said(visit) == expected


def test_the_call_list_is_by_urgency_with_reasons():
    rows = people(
        shot(patient="A"),
        shot(patient="B", **NO_DISC),
        shot(patient="C", vcdr=0.8),
        shot("R", patient="D", **SEVERE),
    )
    assert [(row["patient"], row["urgency"]) for row in rows] == [
        ("D", "urgent"),
        ("C", "routine"),
        ("B", "retake"),
        ("A", "none"),
    ]
    assert rows[0]["refer_reason"] == "right eye: signs of severe retinal disease"


def test_visits_compare_each_eyes_best_picture_that_nobody_rejected():
    first, third, second = sorted(
        people(
            shot("L", date="2024"),
            shot("L", date="2024", vcdr=0.9, disc_quality=0.4),
            shot("R", date="2024", vcdr=0.5, glaucoma_probability=0.05),
            shot("R", REJECTED, date="2025", vcdr=0.3),
            shot("R", date="2026", vcdr=0.7),
        ),
        key=lambda row: row["urgency"],
    )
    assert (first["left_vcdr"], first["worse_eye"], first["vcdr_difference"], first["refer"]) == (
        0.4,
        "R",
        0.1,
        False,
    )
    assert (second["right_vcdr"], second["right_vcdr_change"]) == (None, None)
    assert (third["right_vcdr_change"], third["right_vcdr_change_since"], third["worse_eye"]) == (
        0.2,
        "2024",
        None,
    )


def test_a_cup_corrected_to_095_is_referred(clinic):
    out = clinic / "out"
    disc = np.array(shown(out, "left.jpg")["disc"])
    act(out, "left.jpg", {"cup": (disc.mean(axis=0) + 0.95 * (disc - disc.mean(axis=0))).tolist()})
    row, (person,) = results(out)["left.jpg"], read_rows(out / "people.csv")
    assert (row["refer_for"], row["urgency"], person["urgency"]) == ("glaucoma", "urgent", "urgent")


def test_a_disc_that_a_grader_draws_gets_a_score(sample_result):
    missed = Findings(sample_result.findings | {"disc": Finding(None, "no disc found")})
    missed["glaucoma"] = Finding(replace(sample_result.glaucoma, evidence=None, has_cup=False))
    assert replace(sample_result, findings=missed).glaucoma_probability is None

    def drawn(findings, ratio, centre):
        edits = {
            name: Outline.circle(centre, 100 * share).points.tolist()
            for name, share in (("disc", 1), ("cup", ratio))
        }
        return replace(sample_result, findings=findings).corrected_by(Correction(edits))

    small, large = (drawn(missed, ratio, Point(230, 640)) for ratio in (0.3, 0.75))
    assert (small.refer, large.refer_for) == (False, "glaucoma")
    assert small.glaucoma_probability < 0.05 < large.glaucoma_probability
    # What the network saw at another place says nothing about this one.
    elsewhere = drawn(sample_result.findings, 0.3, Point(900, 640))
    assert elsewhere.glaucoma_probability == pytest.approx(small.glaucoma_probability, rel=1e-3)
