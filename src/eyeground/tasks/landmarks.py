"""Where a photograph's disc and fovea are, which eye it shows and which way up, and how clear both places are."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from eyeground.core.columns import Column, Values
from eyeground.core.errors import UnsupportedInput, WrongCall
from eyeground.core.geometry import Field, Frame, Outline, Point
from eyeground.core.images import Eye, Picture
from eyeground.datasets.manifest import Sample
from eyeground.imaging.overlay import draw_landmarks
from eyeground.inference.landmarks import Landmarks, eye_from, find_landmarks
from eyeground.inference.triage import judge_close_up
from eyeground.measure.convergence import convergence
from eyeground.measure.outlines import extent
from eyeground.tasks import records
from eyeground.tasks.correction import Correction, checked_points
from eyeground.tasks.statistics import Scores, means
from eyeground.tasks.subject import Subject
from eyeground.tasks.task import PHOTOGRAPH, Context, Finding, Findings, Models, Task
from eyeground.tasks.triage import CLEAR, NEITHER, TRIAGE, WIDE_FIELD

# The disc's diameter over the field's: about 0.13 at 45 degrees, 0.22 at 30, and 0.03 at 200.
WIDEST_FIELD, NARROWEST_FIELD, NARROWEST_RIMLESS_FIELD = 0.06, 0.4, 0.215
LEAST_DISC_PX = 20
LEAST_QUALITY_WITHOUT_DISC = 0.6
#: A clear picture without a disc has only its looks to show that it is an eye, or a left or right macula.
LEAST_FUNDUS_WITHOUT_DISC, LEAST_FUNDUS_OF_MACULA = 0.93, 0.85
#: The vessels' convergence that a disc needs, if the model is sure of it and if it is not.
SURE_DISC, LEAST_CONVERGENCE, CONVINCING_CONVERGENCE = 0.85, 0.01, 0.09
#: The widths that a scale may give a disc, which is 1.8 mm on average, or else a field of 20 to 60 degrees.
DISC_UM, FIELD_UM = (900, 3200), (4000, 22000)
DISC_TO_FOVEA_RADII = 5.3
TURNS = {90: "a quarter turn clockwise", 180: "upside down", 270: "a quarter turn anticlockwise"}


@dataclass(frozen=True)
class Anatomy:
    #: None where no disc passes for one.
    disc: Point | None
    diameter: float
    fovea: Point | None
    eye: Eye | None
    is_crop: bool
    disc_quality: float | None = None
    #: Why the disc can't be measured; otherwise empty.
    disc_fault: str = ""
    #: The angle of a frame that shows the picture upright, and whether that is certain.
    turn_deg: int = 0
    knows_up: bool = True


class LandmarksTask(Task[Anatomy]):
    name = "landmarks"
    takes = PHOTOGRAPH
    needs = (TRIAGE,)
    is_optional = False
    column_rank = 4
    columns = (
        Column("disc_quality", "0 to 1: the disc alone, which decides whether it is measured"),
        *(
            Column(
                f"{place}_{axis}",
                f"Centre of the {place}, from the {edge} of the input; 0 is the first pixel's centre",
            )
            for place in ("disc", "fovea")
            for axis, edge in (("x", "left"), ("y", "top"))
        ),
        Column("turned_deg", "How far the eye lies turned clockwise in the input: 0, 90, 180 or 270"),
    )
    edits = ("fovea",)
    label_columns = ("view", "fovea_x", "fovea_y")
    legend = "Cross: fovea."
    statistics: ClassVar = means("disc_located", "fovea_located", "eye_right")

    def run(self, subject: Subject, found: Findings, models: Models) -> Anatomy:
        intake, picture, triage = found.sure(TRIAGE), subject.picture, models[TRIAGE.name]
        field, least = intake.photographed, triage.card.thresholds
        seen = find_landmarks(models[self.name], picture, field)
        anatomy = Anatomy(
            None, seen.diameter, seen.fovea, seen.eye, False, None, "", seen.turn_deg, seen.knows_up
        )
        if not seen.disc or not _passes_for_a_disc(picture, field, seen):
            is_a_macula = seen.fovea and seen.eye and field.has_rim
            least_fundus = LEAST_FUNDUS_OF_MACULA if is_a_macula else LEAST_FUNDUS_WITHOUT_DISC
            if intake.quality >= CLEAR and intake.fundus < least_fundus:
                raise UnsupportedInput(NEITHER)
            cause = "no vessels lead to one" if seen.disc else "disc out of view"
            cause = f"the picture is {intake.faults}" if intake.quality < least["quality"] else cause
            # Where there is no disc to go by, any dark spot of a poor picture passes for the fovea.
            fovea = seen.fovea if intake.quality >= LEAST_QUALITY_WITHOUT_DISC else None
            return replace(anatomy, fovea=fovea, disc_fault=f"no disc found: {cause}")
        share = seen.diameter / field.diameter_px
        if share < WIDEST_FIELD:
            raise UnsupportedInput(WIDE_FIELD)
        # A crop may hold a piece of the rim, so what counts is how much of the circle is in view.
        share_of_view = seen.diameter / max(field.outline.width, field.outline.height)
        is_crop = share_of_view > NARROWEST_FIELD if field.has_rim else share > NARROWEST_RIMLESS_FIELD
        anatomy = replace(anatomy, disc=seen.disc, is_crop=is_crop, fovea=None if is_crop else seen.fovea)
        if seen.diameter < LEAST_DISC_PX:
            return replace(
                anatomy, disc_fault=f"the disc is under {LEAST_DISC_PX} pixels wide, too small to measure"
            )
        close_up = judge_close_up(triage, picture, field, seen.disc, seen.diameter)
        fault = f"the disc is {close_up.faults}" if close_up.quality < least["disc_quality"] else ""
        return replace(anatomy, disc_quality=close_up.quality, disc_fault=fault)

    def to_record(self, value: Anatomy) -> records.Record:
        return {
            "disc": value.disc,
            "diameter": value.diameter,
            "fovea": value.fovea,
            "eye": value.eye,
            "crop": value.is_crop,
            "disc_gate": [value.disc_quality, value.disc_fault],
            "turn": [value.turn_deg, value.knows_up],
        }

    def from_record(self, record: records.Record) -> Anatomy:
        disc, fovea = (records.point_from(record[name]) for name in ("disc", "fovea"))
        return Anatomy(
            disc,
            record["diameter"],
            fovea,
            record["eye"],
            record["crop"],
            *record["disc_gate"],
            *record["turn"],
        )

    def measure(self, value: Anatomy, found: Findings) -> Values:
        values: Values = {"disc_quality": value.disc_quality, "_seen_eye": value.eye}
        values["_ruler"] = (
            (value.diameter, *DISC_UM)
            if value.disc
            else (found.sure(TRIAGE).photographed.diameter_px, *FIELD_UM)
        )
        values |= {"kind": "disc_crop"} if value.is_crop else {}
        for name, point in (("disc", value.disc), ("fovea", value.fovea)):
            values |= {f"{name}_x": point.x, f"{name}_y": point.y} if point else {}
        return values | ({"turned_deg": value.turn_deg} if value.knows_up else {})

    def gaps(self, value: Anatomy, found: Findings) -> Iterator[str]:
        if not value.knows_up:
            yield "the picture may be upside down, which leaves the rim's sides unknown"
        elif value.turn_deg:
            yield f"the picture lies {TURNS[value.turn_deg]}, and is measured upright"
        if not value.is_crop and not value.fovea:
            yield "the fovea is not seen"

    def conclude(self, values: Values, context: Context) -> Iterator[str]:
        length_px, least_um, most_um = values["_ruler"]
        if length_px and "um_per_px" in values and not least_um < length_px * values["um_per_px"] < most_um:
            source, scale = values["scale_source"], values.pop("um_per_px")
            yield f"the {source} scale of {scale:g} microns a pixel does not fit an eye, and is not used"
            values["scale_source"] = "refused"
        if values["status"] != "ok":
            values |= dict.fromkeys(("disc_x", "disc_y", "fovea_x", "fovea_y", "turned_deg"))
        elif (
            "disc_x" in values
            and "fovea_x" in values
            and values.get("_seen_eye", values["eye"]) != values["eye"]
        ):
            yield "the picture looks like the other eye"

    def accept(self, change: Mapping[str, Any], found: Findings, edits: Mapping[str, Any]) -> dict[str, Any]:
        intake = found.sure(TRIAGE)
        (fovea,) = checked_points([change["fovea"]], intake.grid)
        if not intake.photographed.outline.mask(Frame.square(Point(*fovea), 1, 1)).any():
            raise WrongCall("The fovea must lie on the photograph.")
        return {"fovea": fovea}

    def corrected(self, finding: Finding, found: Findings, correction: Correction) -> Finding:
        anatomy, edits = finding.value, correction.edits
        if "disc" in edits:
            anatomy = replace(anatomy, disc=Outline(np.array(edits["disc"])).centre)
        if "fovea" in edits:
            fovea = Point(*edits["fovea"])
            is_oriented = anatomy.disc and anatomy.knows_up
            eye = eye_from(anatomy.disc, fovea, anatomy.turn_deg) if is_oriented else anatomy.eye
            anatomy = replace(anatomy, fovea=fovea, eye=eye)
        return Finding(replace(anatomy, eye=edits.get("eye", anatomy.eye)))

    def labels(self, value: Anatomy, row: Values, correction: Correction, grid: Frame) -> dict[str, Any]:
        return {"view": "disc" if value.is_crop else "whole"} | {
            name: row.get(name) for name in ("fovea_x", "fovea_y")
        }

    def draw(self, value: Anatomy, pixels: np.ndarray, frame: Frame, preview: int) -> np.ndarray:
        draw_landmarks(pixels, frame, None, None, value.fovea)
        return pixels

    def describe(self, value: Anatomy, found: Findings) -> dict[str, Any]:
        return {"fovea": value.fovea}

    def score(self, sample: Sample, found: Findings, row: Values, models: Models) -> Scores:
        scores = (
            {"eye_right": float(row.get("eye") == sample.labels["eye"])} if "eye" in sample.labels else {}
        )
        disc, fovea = sample.point("disc"), sample.point("fovea")
        if "disc" in sample.masks:
            disc, diameter = extent(sample.mask("disc"))
        elif disc and fovea:
            diameter = 2 * math.dist(disc, fovea) / DISC_TO_FOVEA_RADII
        else:
            return scores
        for name, truth in (("disc", disc), ("fovea", fovea)):
            if truth:
                place = [float(row.get(f"{name}_{axis}", math.inf) or 0) for axis in "xy"]
                scores[f"{name}_located"] = float(math.dist(truth, place) <= diameter / 4)
        return scores


def _passes_for_a_disc(picture: Picture, field: Field, seen: Landmarks) -> bool:
    """Atrophy and reflections are bright and round too, but vessels don't run out from them."""
    assert seen.disc
    least = LEAST_CONVERGENCE if seen.disc_confidence >= SURE_DISC else CONVINCING_CONVERGENCE
    return convergence(picture, field, seen.disc, seen.diameter) >= least


LANDMARKS = LandmarksTask()
