"""Vessels, arteries and veins, their graph and its measurements."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from eyeground.core import metrics
from eyeground.core.columns import Values
from eyeground.core.errors import WrongCall
from eyeground.core.geometry import Frame, Point
from eyeground.datasets.manifest import Sample
from eyeground.imaging.overlay import VESSEL_COLOURS, IndexedPicture, draw_vessels
from eyeground.imaging.resample import project
from eyeground.inference.vessels import find_vessels, predict_vessels
from eyeground.measure.vessel_graph import VesselGraph, VesselType, quantum
from eyeground.measure.vessel_map import VesselMap
from eyeground.measure.vessels import is_about, measure_vessels
from eyeground.measure.zones import ZONES_DD
from eyeground.readers.pictures import read_picture
from eyeground.tasks import records
from eyeground.tasks.correction import Correction, checked_points
from eyeground.tasks.disc import DISC
from eyeground.tasks.landmarks import LANDMARKS
from eyeground.tasks.statistics import Scores, means
from eyeground.tasks.subject import Subject
from eyeground.tasks.task import PHOTOGRAPH, WHOLE, Finding, Findings, Layer, Models, Refused, Task
from eyeground.tasks.triage import TRIAGE
from eyeground.tasks.vessel_definitions import VESSEL_COLUMNS

#: Where a poor picture shows neither disc nor fovea, its lines may be no vessels at all.
LEAST_UNPLACED_QUALITY = 0.5
LEAST_FIELD_PX = 360
LEAST_QUALITY_FOR_COUNTS = 0.75
# A retina's vessels, even a sick one's, add up to several times the field's diameter.
LEAST_VESSEL_LENGTH = 2.5
# In pixels of the working grid. Further off, a newer model has not found the vessel that a grader meant.
VESSEL_REACH = 8
POINTS_A_CORNER = 5
TYPES = {"artery": VesselType.ARTERY, "vein": VesselType.VEIN}


@dataclass(eq=False)
class VesselFinding:
    vessels: VesselMap
    #: The values and the reasons for those that are missing. After a correction they wait until they are needed.
    survey: tuple[dict[str, float], list[str]] | None = None

    def surveyed(self, found: Findings) -> tuple[dict[str, float], list[str]]:
        if self.survey is None:
            intake, anatomy, outlines = found.sure(TRIAGE), found.sure(LANDMARKS), found.of(DISC)
            disc, temporal = outlines.disc if outlines else None, None
            if disc and anatomy.fovea:
                temporal = np.subtract(anatomy.fovea, disc.centre)
            elif eye := anatomy.eye or intake.eye:
                upright = Frame.square(Point(0, 0), 1, 1, anatomy.turn_deg)
                temporal = upright.to_input(Point(-1 if eye == "R" else 1, 0))
            is_clear = intake.quality >= LEAST_QUALITY_FOR_COUNTS
            self.survey = measure_vessels(
                self.vessels, intake.photographed, disc, temporal, is_clear, anatomy.fovea
            )
        return self.survey


class VesselsTask(Task[VesselFinding]):
    name = "vessels"
    purpose = "the vessels' calibre and shape"
    takes = PHOTOGRAPH
    needs = (DISC,)
    column_rank = 9
    columns = VESSEL_COLUMNS
    edits = ("vessels",)
    label_columns = ("vessel_mask", "artery_mask", "vein_mask")
    attributes: ClassVar = {
        "vessel_mask": lambda value, grid: value.vessels.labels_on(grid),
        "graph": lambda value, grid: value.vessels.graph,
    }
    codes: ClassVar = {"fractal_dimension": ("126050", "DCM", "Fractal Dimension")}
    legend = "Yellow: arteries. Light blue: veins."
    statistics: ClassVar = means(
        "vessel_dice", "vessel_cldice", "vessel_auc", "vessel_accuracy", "artery_dice", "vein_dice"
    )
    judged_by = ("vessel_dice", "artery_dice", "vein_dice")

    def run(self, subject: Subject, found: Findings, models: Models) -> VesselFinding:
        intake, anatomy = found.sure(TRIAGE), found.sure(LANDMARKS)
        field = intake.photographed
        if anatomy.is_crop:
            raise Refused("vessels and the fovea need more than a crop of the disc")
        is_lost = not (anatomy.disc or anatomy.fovea) and intake.quality < LEAST_UNPLACED_QUALITY
        if is_lost or intake.quality < models[TRIAGE.name].card.thresholds["quality"]:
            raise Refused(f"vessels are not measured: the picture is {intake.faults}")
        if field.diameter_px < LEAST_FIELD_PX:
            raise Refused(f"vessels need a field at least {LEAST_FIELD_PX} pixels wide")
        is_right = (
            anatomy.eye == "R" if anatomy.eye else bool(anatomy.disc and anatomy.disc.x > field.centre.x)
        )
        vessels = find_vessels(models[self.name], subject.picture, field, is_right, anatomy.turn_deg)
        if (
            vessels is None
            or vessels.graph.length_px - vessels.graph.shared_px < LEAST_VESSEL_LENGTH * field.diameter_px
        ):
            raise Refused("too few vessels are seen to measure them")
        finding = VesselFinding(vessels)
        finding.surveyed(found)
        return finding

    def to_record(self, value: VesselFinding) -> records.Record:
        frame, graph = value.vessels.frame, value.vessels.graph
        return {
            "frame": records.frame_record(frame),
            "strength": records.levels_record(value.vessels.strength),
            "points": records.curve_record(graph.points, quantum(frame.step), order=2),
            "widths": records.curve_record(graph.widths_px, quantum(frame.step), order=1),
            "owners": np.diff([graph.segment_of, graph.vessel_of], prepend=0).astype(np.int32),
            "types": graph.types,
            "doubts": graph.doubts,
            "forks": graph.forks,
            "crossings": graph.crossings,
            "blur": graph.blur_px,
            "shared": graph.shared_px,
            "survey": value.survey,
        }

    def from_record(self, record: records.Record) -> VesselFinding:
        points, widths = (records.curve_from(record[name]) for name in ("points", "widths"))
        segment_of, vessel_of = record["owners"].cumsum(axis=1, dtype=np.int32)
        rest = record["types"], record["forks"], record["crossings"]
        graph = VesselGraph(
            points,
            widths,
            segment_of,
            vessel_of,
            *rest,
            doubts=record.get("doubts", np.zeros(len(record["types"]), np.float32)),
            blur_px=record.get("blur"),
            shared_px=record.get("shared", 0),
        )
        vessels = VesselMap(
            records.frame_from(record["frame"]), partial(records.levels_from, record["strength"]), graph
        )
        return VesselFinding(vessels, record["survey"])

    def measure(self, value: VesselFinding, found: Findings) -> Values:
        return value.surveyed(found)[0]

    def gaps(self, value: VesselFinding, found: Findings) -> list[str]:
        return value.surveyed(found)[1]

    def explains(self, gap: str, column: str) -> bool:
        return is_about(gap, column)

    def accept(self, change: Mapping[str, Any], found: Findings, edits: Mapping[str, Any]) -> dict[str, Any]:
        """Each is x, y and a type, which the vessel nearest to that point gets."""
        switch = change[self.name]
        if not (
            found.of(self) and isinstance(switch, list) and switch[2:] in ([each] for each in TYPES.values())
        ):
            raise WrongCall("A vessel of this case can't be set to that.")
        (point,) = checked_points([switch[:2]], found.sure(TRIAGE).grid)
        return {self.name: [*edits.get(self.name, ()), [*point, switch[2]]]}

    def corrected(self, finding: Finding, found: Findings, correction: Correction) -> Finding:
        if not finding.value or not correction.edits:
            return finding
        vessels = finding.value.vessels
        graph = vessels.graph
        for x, y, vessel_type in correction.edits.get(self.name, ()):
            distances = np.hypot(*(graph.points - (x, y)).T)
            if distances.min() < VESSEL_REACH * vessels.frame.step:
                graph = graph.with_type(
                    int(graph.vessel_of[distances.argmin()]), VesselType(int(vessel_type))
                )
        return Finding(VesselFinding(replace(vessels, graph=graph)))

    def labels(
        self, value: VesselFinding, row: Values, correction: Correction, grid: Frame
    ) -> dict[str, Any]:
        # Nobody checks every vessel of a case, unless they have worked on them.
        if self.name not in correction.edits:
            return {}
        return dict(zip(self.label_columns, self.regions(value, grid).values(), strict=True))

    def mask(self, value: VesselFinding, grid: Frame) -> IndexedPicture:
        return IndexedPicture(value.vessels.labels_on(grid), VESSEL_COLOURS)

    def regions(self, value: VesselFinding, grid: Frame) -> Mapping[str, np.ndarray]:
        labels = value.vessels.labels_on(grid)
        arteries, veins = (_of_type(labels, each) for each in TYPES.values())
        return {"Retinal vessels": labels > 0, "Retinal arteries": arteries, "Retinal veins": veins}

    def draw(self, value: VesselFinding, pixels: np.ndarray, frame: Frame, preview: int) -> np.ndarray:
        if preview == WHOLE:
            draw_vessels(pixels, value.vessels.labels_on(frame))
        return pixels

    def layers(self, value: VesselFinding) -> Iterator[Layer]:
        artery, vein = TYPES.values()
        for name, own, other in (("arteries", artery, vein), ("veins", vein, artery)):
            shown = own, VesselType.CROSSING, VesselType.UNDECIDED
            colours = {each.name.title(): VESSEL_COLOURS[each].tolist() for each in shown}
            picture = partial(_without, value.vessels, other)
            yield Layer(name, name.title(), name[0], value.vessels.frame, picture, colours=colours)

    def describe(self, value: VesselFinding, found: Findings) -> dict[str, Any]:
        """Longest first, which is the order in which the keyboard steps through them."""
        graph = value.vessels.graph
        starts: np.ndarray = np.flatnonzero(np.diff(graph.vessel_of, prepend=-1))
        types: list[int] = graph.types.take(graph.vessel_of.take(starts)).tolist()
        rounded: np.ndarray = graph.points.astype(float).round(1)
        pieces: list[np.ndarray] = np.split(rounded, starts[1:])
        lines = zip(types, pieces, strict=True)
        centrelines = [
            {"type": vessel_type, "points": [*points[:-1:POINTS_A_CORNER].tolist(), points[-1].tolist()]}
            for vessel_type, points in sorted(lines, key=lambda line: -len(line[1]))
            if len(points) > 2 * POINTS_A_CORNER
        ]
        return {"vessels": centrelines, "zones": ZONES_DD}

    def is_labelled(self, sample: Sample) -> bool:
        return "vessel" in sample.masks

    def score(self, sample: Sample, found: Findings, row: Values, models: Models) -> Scores:
        if not self.is_labelled(sample):
            return {}
        truth = sample.mask("vessel")
        field = sample.mask("field") if "field" in sample.masks else np.ones_like(truth)
        chance, labels = np.zeros(truth.shape, np.float32), np.zeros(truth.shape, np.uint8)
        if value := found.of(self):
            intake, used = found.sure(TRIAGE), value.vessels.frame
            reading, frame = predict_vessels(
                models[self.name],
                read_picture(sample.image),
                intake.photographed,
                used.mirrored,
                used.angle_deg,
            )
            chance, labels = project(reading.chance, frame, intake.grid), value.vessels.labels_on(intake.grid)
        return mask_scores(labels > 0, chance, truth, field) | {
            f"{name}_dice": metrics.dice(_of_type(labels, each), sample.mask(name))
            for name, each in TYPES.items()
            if name in sample.masks
        }

    def sure_labels(self, value: VesselFinding, row: Values) -> dict[str, Any]:
        return {}


def mask_scores(found: np.ndarray, strength: np.ndarray, truth: np.ndarray, field: np.ndarray) -> Scores:
    return {
        "vessel_dice": metrics.dice(found, truth),
        "vessel_cldice": metrics.centreline_dice(found, truth),
        "vessel_accuracy": float((found == truth)[field].mean()),
        "vessel_auc": metrics.auc(truth[field], strength[field]),
    }


def _of_type(labels: np.ndarray, vessel_type: VesselType) -> np.ndarray:
    return (labels == vessel_type) | (labels == VesselType.CROSSING)


def _without(vessels: VesselMap, hidden: VesselType, _: int) -> IndexedPicture:
    opacities = bytes(0 if label in (0, hidden) else 190 for label in range(len(VESSEL_COLOURS)))
    return IndexedPicture(vessels.labels, VESSEL_COLOURS, opacities)


VESSELS = VesselsTask()
