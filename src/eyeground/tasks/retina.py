"""Retinal disease on a photograph. An eye whose macula can't be read is never cleared."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from eyeground.core.columns import Column, Values, probability
from eyeground.core.geometry import Frame, Outline, Point
from eyeground.core.maths import logistic, sigmoid
from eyeground.core.referral import ROUTINE, URGENT, Referral
from eyeground.datasets.manifest import Sample
from eyeground.imaging.overlay import LESIONS, IndexedPicture, draw_rings
from eyeground.imaging.resample import project
from eyeground.inference.retina import RetinaReading, grade_chances, read_retina
from eyeground.inference.triage import judge_close_up
from eyeground.tasks import records
from eyeground.tasks.correction import Correction
from eyeground.tasks.landmarks import DISC_TO_FOVEA_RADII, LANDMARKS, Anatomy
from eyeground.tasks.statistics import Scores, clear_verdict, means, screening_scores, screening_statistics
from eyeground.tasks.subject import Subject
from eyeground.tasks.task import PHOTOGRAPH, WHOLE, Context, Findings, Layer, Models, Refused, Task
from eyeground.tasks.triage import CLEAR, TRIAGE

LEAST_FIELD_PX = 200
#: The macula, as a circle of one disc diameter around the fovea, must be this much in view.
LEAST_MACULA_IN_VIEW = 0.8
#: Without disc or fovea, only its looks say that a photograph is not a wide-field one.
MOST_WIDE_UNPLACED = 0.1
#: A photograph too poor to read keeps its probability only above this. Dense cataracts stay well below it.
PLAIN_DISEASE = 0.6
REFERRED_GRADE, URGENT_GRADE = 2, 3
#: The chance of severe or proliferative retinopathy that makes a referral urgent.
URGENT_CHANCE = 0.3
DR_GRADES = ("no retinal disease", "mild retinopathy", "moderate", "severe", "proliferative")
OTHER_DISEASE = "other retinal disease"


@dataclass(frozen=True, eq=False)
class RetinaFinding:
    probability: float
    refer_above: float
    #: Of the grades 0 to 4.
    grade_chances: np.ndarray
    #: Why the macula can't be read; otherwise empty.
    macula_fault: str
    #: In 8 bits on `frame`; 128 and more where a place has a real share in a referral.
    heat: np.ndarray
    frame: Frame


def _grade_referral(grade: int) -> Referral | None:
    urgency = URGENT if grade >= URGENT_GRADE else ROUTINE
    return Referral("retina", urgency, f"{DR_GRADES[grade]} retinopathy") if grade >= REFERRED_GRADE else None


class RetinaTask(Task[RetinaFinding]):
    name = cause = "retina"
    purpose = "diabetic retinopathy and other retinal disease"
    takes = PHOTOGRAPH
    needs = (LANDMARKS,)
    column_rank = 2
    columns = (
        probability(
            "retina_probability",
            "Of retinal disease that needs a referral, calibrated at the prevalence on the model card",
            "Retinal disease probability",
        ),
        Column(
            "dr_grade",
            "The likeliest grade of diabetic retinopathy: 0 none, 1 mild, 2 moderate, 3 severe, 4 proliferative",
            title="Retinopathy grade",
            span=(0, 4),
            words=("none", "mild", "moderate", "severe", "proliferative"),
        ),
    )
    filters: ClassVar = {"retina": "Retina referral"}
    eye_columns: ClassVar = {
        "retina_file": "file",
        "retina_probability": "retina_probability",
        "dr_grade": "dr_grade",
    }
    grades: ClassVar = {
        **{name: _grade_referral(grade) for grade, name in enumerate(DR_GRADES)},
        OTHER_DISEASE: Referral("retina", ROUTINE, "maculopathy or another retinal disease"),
    }
    label_columns = ("retina_disease", "dr_grade")
    legend = "Green rings: evidence of retinal disease."
    statistics: ClassVar = screening_statistics("retina", prefix="retina_") | means(
        "dr_grade_right", "dr_grade_within_one", "severe_cleared", "severe_urgent", "retakes"
    )
    judged_by = ("retina_auc", "retina_calibration_error")

    def run(self, subject: Subject, found: Findings, models: Models) -> RetinaFinding:
        intake, anatomy = found.sure(TRIAGE), found.sure(LANDMARKS)
        field, least = intake.photographed, models[TRIAGE.name].card.thresholds
        if anatomy.is_crop:
            raise Refused("the retina was not looked at: this is a crop of the disc")
        if field.diameter_px < LEAST_FIELD_PX:
            raise Refused(f"the retina needs a field at least {LEAST_FIELD_PX} pixels wide")
        # Atrophy hides the disc and the fovea of a clear photograph, and a poor one with a clear disc shows lesions.
        is_clear = intake.quality >= CLEAR
        if not anatomy.fovea and not field.has_rim:
            raise Refused("the retina is not read: this is a part of a photograph, without the fovea")
        is_placed = bool(anatomy.disc or anatomy.fovea)
        if not is_placed and intake.wide >= MOST_WIDE_UNPLACED:
            raise Refused("the retina is not read, since neither disc nor fovea is seen")
        macula_fault, model = _macula_fault(subject, found, models), models[self.name]
        # Right eyes are mirrored into left ones, so that no bias of the network can tell a person's eyes apart.
        reading = read_retina(model, subject.picture, field, anatomy.turn_deg, mirrored=anatomy.eye == "R")
        fitted = model.card.thresholds
        chance = logistic(fitted["weights"], reading.terms)
        if not is_clear and anatomy.disc_fault and (macula_fault or intake.quality < least["quality"]):
            macula_fault = macula_fault if is_placed and macula_fault else intake.faults
            # Disease is often what spoilt the picture, and a retake would only delay its referral.
            if chance <= max(PLAIN_DISEASE, fitted["refer_above"]):
                raise Refused(f"the retina is not read: the macula is {macula_fault}")
        return RetinaFinding(
            chance,
            fitted["refer_above"],
            grade_chances(reading.grade_logits),
            macula_fault,
            _heat(reading),
            reading.frame,
        )

    def to_record(self, value: RetinaFinding) -> records.Record:
        return {
            "probability": value.probability,
            "threshold": value.refer_above,
            "grades": value.grade_chances.tolist(),
            "macula": value.macula_fault,
            "heat": value.heat,
            "frame": records.frame_record(value.frame),
        }

    def from_record(self, record: records.Record) -> RetinaFinding:
        scores = record["probability"], record["threshold"], np.array(record["grades"])
        return RetinaFinding(*scores, record["macula"], record["heat"], records.frame_from(record["frame"]))

    def measure(self, value: RetinaFinding, found: Findings) -> Values:
        return {
            "retina_probability": value.probability,
            "dr_grade": int(value.grade_chances.argmax()),
            "_retina_threshold": value.refer_above,
            "_severe_chance": float(value.grade_chances[URGENT_GRADE:].sum()),
            "_macula_unread": bool(value.macula_fault),
        }

    def gaps(self, value: RetinaFinding, found: Findings) -> Iterator[str]:
        if value.macula_fault:
            yield f"the macula is {value.macula_fault}, so the retina's probability and grade may read low"

    def referrals(self, values: Values, context: Context) -> Iterator[Referral]:
        if "retina_probability" not in values:
            # A crop was never meant to show the retina, and its row says that it was not looked at.
            yield from (
                () if values["kind"] == "disc_crop" else [Referral.retake("the retina could not be read")]
            )
        elif values["_severe_chance"] >= URGENT_CHANCE:
            yield Referral(self.cause, URGENT, "signs of severe retinal disease")
        elif values["retina_probability"] > values["_retina_threshold"]:
            yield Referral(
                self.cause, ROUTINE, f"retinal disease probability above {values['_retina_threshold']:g}"
            )
        elif values["dr_grade"] >= REFERRED_GRADE:
            yield Referral(self.cause, ROUTINE, "moderate retinopathy is the likeliest grade")
        elif values["_macula_unread"]:
            yield Referral.retake("the macula could not be read")

    def concern(self, values: Values) -> float:
        return values.get("retina_probability", 0)

    def headline(self, values: Values) -> str:
        return f"retina {values['retina_probability']:.2f}" if "retina_probability" in values else ""

    def merit(self, values: Values) -> tuple[float, ...]:
        """Photographs of one eye show different places, so one with disease counts before a clearer one."""
        said = next(self.referrals(values, Context()), None)
        rank = {URGENT: 3, ROUTINE: 2}.get(said.urgency, 0) if said else 1
        return "retina_probability" in values, rank, self.concern(values)

    def graded(self, grade: str) -> Values:
        return {"dr_grade": DR_GRADES.index(grade) if grade in DR_GRADES else None}

    def labels(
        self, value: RetinaFinding, row: Values, correction: Correction, grid: Frame
    ) -> dict[str, Any]:
        grade = correction.grades.get(self.name)
        return {"retina_disease": int(bool(self.grades[grade])), **self.graded(grade)} if grade else {}

    def draw(self, value: RetinaFinding, pixels: np.ndarray, frame: Frame, preview: int) -> np.ndarray:
        if preview == WHOLE and value.probability > value.refer_above:
            draw_rings(pixels, project(value.heat, value.frame, frame))
        return pixels

    def layers(self, value: RetinaFinding) -> Iterator[Layer]:
        yield Layer(
            "lesions",
            "Retina evidence",
            "l",
            value.frame,
            lambda _: IndexedPicture.of_heat(value.heat, LESIONS),
            colours={"Evidence of retinal disease": LESIONS},
        )

    def is_labelled(self, sample: Sample) -> bool:
        return "retina_disease" in sample.numbers

    def score(self, sample: Sample, found: Findings, row: Values, models: Models) -> Scores:
        scores = screening_scores(self.cause, sample.numbers.get("retina_disease"), row)
        scores["retakes"] = float(row.get("urgency") == "retake")
        if (grade := sample.numbers.get("dr_grade")) is not None:
            miss = abs(row.get("dr_grade", np.inf) - grade)
            scores |= {"dr_grade_right": float(miss == 0), "dr_grade_within_one": float(miss <= 1)}
            if grade >= URGENT_GRADE:
                scores["severe_cleared"] = float(row.get("refer") is False)
                scores["severe_urgent"] = float(row.get("urgency") == URGENT)
        return scores

    def sure_labels(self, value: RetinaFinding, row: Values) -> dict[str, Any] | None:
        verdict = None if value.macula_fault else clear_verdict(value.probability, value.refer_above)
        return None if verdict is None else {"retina_disease": verdict}


def _macula_fault(subject: Subject, found: Findings, models: Models) -> str:
    anatomy, field, triage = found.sure(LANDMARKS), found.sure(TRIAGE).photographed, models[TRIAGE.name]
    fovea = anatomy.fovea or _expected_fovea(anatomy)
    if fovea is None:
        return "not found"
    grid = Frame.square(fovea, 2 * anatomy.diameter, 32)
    if (
        field.outline.mask(grid)[Outline.circle(fovea, anatomy.diameter).mask(grid)].mean()
        < LEAST_MACULA_IN_VIEW
    ):
        return "out of view"
    scores, least = (
        judge_close_up(triage, subject.picture, field, fovea, anatomy.diameter),
        triage.card.thresholds,
    )
    return scores.faults if scores.quality < least.get("macula_quality", least["quality"]) else ""


def _expected_fovea(anatomy: Anatomy) -> Point | None:
    """A lesion can hide the fovea and leave the macula in plain view."""
    if not anatomy.disc or not anatomy.eye:
        return None
    across = DISC_TO_FOVEA_RADII / 2 * (-1 if anatomy.eye == "R" else 1)
    return Point(
        *Frame.square(anatomy.disc, anatomy.diameter, 1, anatomy.turn_deg).to_input(Point(across, 0.3))
    )


def _heat(reading: RetinaReading) -> np.ndarray:
    """Half hot is a cell with a twentieth of even odds, or of the hottest cell's, if those are greater."""
    level = max(float(reading.evidence.max()), 0) - np.log(20)
    return (255 * sigmoid(2 * (reading.evidence - level))).astype(np.uint8)


RETINA = RetinaTask()
