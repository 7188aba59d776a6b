"""The diagnosis of a macular B-scan or volume."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from eyeground.core import metrics
from eyeground.core.columns import Column, Row, Values, probability
from eyeground.core.geometry import Frame
from eyeground.core.referral import ROUTINE, URGENT, Referral
from eyeground.datasets.manifest import Sample
from eyeground.imaging.overlay import IndexedPicture, draw_heat, with_strip
from eyeground.imaging.preview import Preview
from eyeground.inference.oct import DIAGNOSES, OctVerdict, judge, read_slice
from eyeground.tasks import records
from eyeground.tasks.correction import Correction
from eyeground.tasks.statistics import Scores, Statistic, means
from eyeground.tasks.subject import Subject
from eyeground.tasks.task import SCAN, WHOLE, Context, Findings, Layer, Models, Refused, Table, Task
from eyeground.tasks.triage import TRIAGE

LEAST_CONTRAST_TO_NOISE = 1.7
# A lesion could hide in the slices that can't be read.
LEAST_READ_FOR_NORMAL = 0.8
SURE = 0.8
WORDS = {"normal": "normal", "amd": "AMD", "edema": "oedema", "uncertain": "uncertain"}
# AMD is urgent because wet AMD is, and the two are not told apart.
REFERRALS = {
    "amd": Referral("oct", URGENT, "the OCT shows AMD"),
    "edema": Referral("oct", URGENT, "the OCT shows oedema"),
    "uncertain": Referral("oct", ROUTINE, "the OCT is uncertain"),
}


@dataclass(frozen=True, eq=False)
class OctFinding:
    #: None where no slice can be read.
    verdict: OctVerdict | None
    #: Of the worst slice.
    preview: Preview


class OctTask(Task[OctFinding]):
    name = cause = "oct"
    takes = SCAN
    needs = (TRIAGE,)
    column_rank = 5
    columns = (
        Column("oct_diagnosis", "normal, amd, edema or uncertain", numeric=False, title="OCT"),
        probability("p_normal", "Probability of a normal macula", "OCT: normal"),
        probability("p_amd", "Probability of age-related macular degeneration", "OCT: AMD"),
        probability("p_edema", "Probability of macular oedema", "OCT: oedema"),
        Column("oct_slices", "B-scans in the input"),
        Column("oct_worst_slice", "The B-scan with the strongest finding, counted from 1"),
    )
    table = Table("oct_slices.csv", ("slice", *(f"p_{name}" for name in DIAGNOSES)))
    filters: ClassVar = {name: f"OCT {word}" for name, word in WORDS.items()}
    eye_columns: ClassVar = {"oct_file": "file", "oct_diagnosis": "oct_diagnosis"}
    grades: ClassVar = {
        "normal": None,
        "amd": Referral("oct", URGENT, "AMD"),
        "edema": Referral("oct", URGENT, "oedema"),
        "other disease": Referral("oct", ROUTINE, "other disease"),
    }
    label_columns = ("diagnosis",)
    attributes: ClassVar = {"oct": lambda value, grid: value.verdict}
    legend = (
        "On a scan, orange marks evidence of disease; the strip has one bar a slice: grey normal, orange AMD, "
        "blue oedema."
    )
    statistics: ClassVar = {
        **means("oct_accuracy", "oct_uncertain", "oct_disease_called_normal"),
        "edema_auc": Statistic(("edema", "edema_score"), metrics.auc, "roc"),
        "edema_balanced_accuracy": Statistic(("edema", "edema_right"), metrics.balanced_accuracy),
        "edema_calibration_error": Statistic(("edema", "row.p_edema"), metrics.calibration_error),
    }
    judged_by = ("edema_balanced_accuracy", "oct_accuracy", "edema_auc")

    def run(self, subject: Subject, found: Findings, models: Models) -> OctFinding:
        model, retinas = models[self.name], subject.retinas
        readings = [
            read_slice(model, retina)
            if retina and retina.contrast_to_noise >= LEAST_CONTRAST_TO_NOISE
            else None
            for retina in retinas
        ]
        seen = [retina for retina in retinas if retina]
        if not any(readings):
            return OctFinding(None, Preview.of_scan(seen[len(seen) // 2]))
        verdict = judge(model, readings)
        if verdict.diagnosis == "normal" and readings.count(None) > (1 - LEAST_READ_FOR_NORMAL) * len(
            readings
        ):
            verdict = replace(
                verdict, diagnosis="uncertain", doubt="too few slices can be read to call it normal"
            )
        return OctFinding(verdict, Preview.of_scan(retinas[verdict.worst_slice] or seen[0]))

    def to_record(self, value: OctFinding) -> records.Record:
        record = {"preview": records.preview_record(value.preview)}
        if not (verdict := value.verdict):
            return record
        return record | {
            "diagnosis": [verdict.diagnosis, verdict.doubt],
            "chances": verdict.probabilities,
            "slices": verdict.slice_probabilities,
            "worst": verdict.worst_slice,
            "heat": verdict.heat,
        }

    def from_record(self, record: records.Record) -> OctFinding:
        verdict = None
        if "diagnosis" in record:
            diagnosis, doubt = record["diagnosis"]
            verdict = OctVerdict(
                diagnosis, doubt, record["chances"], record["slices"], record["worst"], record["heat"]
            )
        return OctFinding(verdict, records.preview_from(record["preview"]))

    def answers(self, value: OctFinding) -> bool:
        return value.verdict is not None

    def measure(self, value: OctFinding, found: Findings) -> Values:
        if not (verdict := value.verdict):
            return {}
        chances = {
            f"p_{name}": chance
            for name, chance in zip(DIAGNOSES, verdict.probabilities.tolist(), strict=True)
        }
        slices = {"oct_slices": len(verdict.slice_probabilities), "oct_worst_slice": verdict.worst_slice + 1}
        return {"oct_diagnosis": verdict.diagnosis, **chances, **slices}

    def gaps(self, value: OctFinding, found: Findings) -> Iterator[str]:
        if not value.verdict:
            yield "the scan is too noisy or too dark"
            return
        if (unread := np.isnan(value.verdict.slice_probabilities[:, 0])).any():
            yield f"{unread.sum()} of {len(unread)} slices show no clear retina"
        if value.verdict.doubt:
            yield value.verdict.doubt

    def table_rows(self, value: OctFinding) -> Iterator[Row]:
        for number, chances in enumerate(
            value.verdict.slice_probabilities.round(6).tolist() if value.verdict else (), 1
        ):
            yield dict(zip(self.table.columns, (number, *chances), strict=True))

    def referrals(self, values: Values, context: Context) -> Iterator[Referral]:
        if "oct_diagnosis" not in values:
            yield Referral.retake("the scan could not be graded")
        elif values["oct_diagnosis"] in REFERRALS:
            yield REFERRALS[values["oct_diagnosis"]]

    def concern(self, values: Values) -> float:
        return 1 - values.get("p_normal", 1)

    def headline(self, values: Values) -> str:
        return self.filters.get(values.get("oct_diagnosis", ""), "")

    def passes(self, values: Values) -> list[str]:
        return [values["oct_diagnosis"]] if "oct_diagnosis" in values else []

    def merit(self, values: Values) -> tuple[float, ...]:
        """Scans of one eye show different places, so the worst counts."""
        said = REFERRALS.get(values.get("oct_diagnosis", ""))
        return (
            "oct_diagnosis" in values,
            bool(said),
            bool(said and said.urgency == URGENT),
            self.concern(values),
        )

    def graded(self, grade: str) -> Values:
        return {"oct_diagnosis": grade if grade in DIAGNOSES else "uncertain"}

    def labels(self, value: OctFinding, row: Values, correction: Correction, grid: Frame) -> dict[str, Any]:
        if not value.verdict or row["oct_diagnosis"] not in DIAGNOSES:
            raise Refused("its grade is none of normal, AMD and oedema.")
        if row["oct_slices"] > 1 and row["oct_diagnosis"] != "normal" and value.verdict.diagnosis == "normal":
            raise Refused("it is not known which slice shows the disease.")
        return {"diagnosis": row["oct_diagnosis"]}

    def previews(self, value: OctFinding) -> Mapping[int, Preview]:
        return {WHOLE: value.preview}

    def shown_slice(self, value: OctFinding) -> int:
        return value.verdict.worst_slice if value.verdict else 0

    def draw(self, value: OctFinding, pixels: np.ndarray, frame: Frame, preview: int) -> np.ndarray:
        if not (verdict := value.verdict):
            return pixels
        draw_heat(pixels, verdict.heat[verdict.worst_slice])
        return with_strip(pixels, verdict.slice_probabilities, verdict.worst_slice)

    def layers(self, value: OctFinding) -> Iterator[Layer]:
        if verdict := value.verdict:
            yield Layer(
                "scan-heat", "Evidence", "h", None, lambda at: IndexedPicture.of_heat(verdict.heat[at]), True
            )

    def describe(self, value: OctFinding, found: Findings) -> dict[str, Any]:
        if not (verdict := value.verdict):
            return {}
        slices = [None if np.isnan(row[0]) else row.round(3).tolist() for row in verdict.slice_probabilities]
        classes = {name: WORDS[name] for name in DIAGNOSES}
        return {"slices": slices, "slice_classes": classes, "worst_slice": verdict.worst_slice}

    def is_labelled(self, sample: Sample) -> bool:
        return sample.is_oct

    def score(self, sample: Sample, found: Findings, row: Values, models: Models) -> Scores:
        if not self.is_labelled(sample):
            return {}
        truth, verdict = sample.labels.get("diagnosis"), row.get("oct_diagnosis")
        has_edema = truth == "edema" if truth else bool(sample.numbers["edema"])
        scores = {
            "edema": float(has_edema),
            "edema_score": row.get("p_edema", float(not has_edema)),
            "edema_right": float(verdict in DIAGNOSES and (verdict == "edema") == has_edema),
            "oct_uncertain": float(verdict == "uncertain"),
        }
        if truth:
            scores["oct_accuracy"] = float(verdict == (truth if truth in DIAGNOSES else "uncertain"))
        if has_edema or truth not in (None, "normal"):
            scores["oct_disease_called_normal"] = float(verdict == "normal")
        return scores

    def sure_labels(self, value: OctFinding, row: Values) -> dict[str, Any] | None:
        is_sure = row["oct_slices"] == 1 and row.get(f"p_{row['oct_diagnosis']}", 0) >= SURE
        return {"diagnosis": row["oct_diagnosis"]} if is_sure else None


OCT = OctTask()
