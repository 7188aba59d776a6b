"""The one definition of every column. The manual's list and `columns.csv` are made from it."""

from collections.abc import Iterator
from typing import NamedTuple

Value = str | float | int | bool | None
Row = dict[str, Value]

VESSEL_GROUPS = ("vessel", "artery", "vein")
UNITS = {
    "_per_dd": "per disc diameter",
    "_px": "pixels",
    "_dd": "disc diameters",
    "_um": "microns",
    "_deg": "degrees",
}


class Column(NamedTuple):
    name: str
    definition: str
    #: The step that gives it: run, landmarks, disc, glaucoma, vessels, oct or review.
    source: str
    numeric: bool = True

    @property
    def unit(self) -> str:
        if self.name.endswith(("_x", "_y")):
            return UNITS["_px"]
        if self.name == "um_per_px":
            return "microns a pixel"
        return next((unit for suffix, unit in UNITS.items() if self.name.endswith(suffix)), "")


_RUN = {
    "file": "Path relative to the input folder",
    "status": "ok, ungradable, unsupported or error",
    "reason": "Why the status is not ok, and why values are empty",
    "kind": "fundus, disc_crop or oct",
    "eye": "L or R; empty when it can't be told",
    "patient": "From the metadata table",
    "date": "From the metadata table",
    "refer": "Whether a person must look; false speaks only for what was looked for",
    "refer_reason": "Why a person must look",
}
_QUALITY = {
    "quality": "0 to 1, higher is better: the whole picture, which decides whether vessels are measured",
    "disc_quality": "0 to 1: the disc alone, which decides whether it is measured",
}
_GLAUCOMA = {"glaucoma_probability": "Calibrated at the prevalence on the model card"}
_DISC = {
    "vcdr": "Vertical cup-to-disc ratio: the cup's height over the disc's",
    "vcdr_low": "Lower end of the vCDR's 90 % interval",
    "vcdr_high": "Upper end of the vCDR's 90 % interval",
    "hcdr": "The cup's width over the disc's",
    "area_cdr": "The cup's area over the disc's",
    "rim_to_disc": "The narrowest rim over the disc's diameter on that meridian; at most 0.5",
    "disc_height_px": "The disc's height",
    "disc_width_px": "The disc's width",
    "disc_diameter_px": "Diameter of the circle with the disc's area; the length of one disc diameter",
} | {
    f"rim_{sector}_px": f"Mean rim width in the {sector} quadrant, along rays from the disc's centre"
    for sector in ("inferior", "superior", "nasal", "temporal")
}
_LANDMARKS = {
    f"{place}_{axis}": f"Centre of the {place}, from the {edge} of the upright input; 0 is the first pixel's centre"
    for place in ("disc", "fovea")
    for axis, edge in (("x", "left"), ("y", "top"))
}
_OCT = {
    "p_normal": "Probability of a normal macula",
    "p_amd": "Probability of age-related macular degeneration",
    "p_edema": "Probability of macular oedema",
    "oct_slices": "B-scans in the input",
    "oct_worst_slice": "The B-scan with the strongest finding, counted from 1",
}
_CALIBRE = {
    "crae_px": "Central retinal artery equivalent: Knudtson's six widest, averaged over rings in zone B",
    "crve_px": "Central retinal vein equivalent, in the same way",
    "avr": "CRAE over CRVE",
    "crae_zone_c_px": "CRAE over rings in zone C",
    "crve_zone_c_px": "CRVE over rings in zone C",
    "avr_zone_c": "AVR in zone C",
    "arcade_angle_deg": "Angle at the disc's centre between the upper and lower temporal arcades",
}
#: Measured for all vessels, arteries and veins, in the whole field and in zones B and C.
VESSEL_MEASURES = {
    "density": "Share of the area that they cover",
    "fractal_dimension": "Box-counting dimension of the centrelines, with boxes of 1/128 to 1/8 of the field",
    "tortuosity": "Arc over chord of the segments between junctions: the median by length, outside the disc",
    "mean_tortuosity": "Arc over chord of whole vessels: the mean by length, outside the disc",
    "length_px": "Total length of the centrelines",
    "width_px": "Mean width at half the height of the profile across the vessel, weighted by length",
    "curvature_per_dd": "Mean absolute curvature in radians, outside the disc",
    "tortuosity_density_per_dd": "Grisan's tortuosity density, weighted by length, outside the disc",
    "bifurcations": "Number of bifurcations outside the disc",
    "bifurcation_angle_deg": "Median angle between the two branches of a bifurcation",
}
_REVIEW = {
    "corrected": "What a grader changed; the model's own values are in model_results.csv",
    "grade": "A grader's verdict, which overrules the model's in refer",
    "note": "A grader's note",
    "signed_by": "The grader who signed the case off",
    "signed_at": "When, in UTC",
}


def vessel_column(group: str, measure: str, zone: str = "") -> str:
    """Such as `vessel_density`, `tortuosity` or `artery_width_zone_b_px`."""
    unit = next((suffix for suffix in UNITS if measure.endswith(suffix)), "")
    stem = measure.removesuffix(unit)
    if group != "vessel" or stem in ("density", "length", "width"):
        stem = f"{group}_{stem}"
    return f"{stem}_zone_{zone}{unit}" if zone else stem + unit


def _with_other_units(column: Column) -> Iterator[Column]:
    yield column
    if column.name.endswith("_px"):
        suffixes = ("_um",) if column.name.startswith("disc_") else ("_dd", "_um")
        yield from (column._replace(name=column.name.removesuffix("_px") + suffix) for suffix in suffixes)


def _all_columns() -> Iterator[Column]:
    def section(definitions: dict[str, str], source: str, numeric: bool = True) -> Iterator[Column]:
        for name, definition in definitions.items():
            yield from _with_other_units(Column(name, definition, source, numeric))

    yield from section(_RUN, "run", numeric=False)
    yield from section(_QUALITY, "run")
    yield from section(_GLAUCOMA, "glaucoma")
    yield from section(_DISC, "disc")
    yield from section(_LANDMARKS, "landmarks")
    yield Column("oct_diagnosis", "normal, amd, edema or uncertain", "oct", numeric=False)
    yield from section(_OCT, "oct")
    yield Column("um_per_px", "The scale behind the _um columns", "run")
    yield Column(
        "scale_source", "DICOM, metadata, or 'not given', which leaves the _um columns empty", "run", False
    )
    yield from section(_REVIEW, "review", numeric=False)
    yield from section(_CALIBRE, "vessels")
    for zone, where in (("", "whole field"), ("b", "zone B"), ("c", "zone C")):
        for group, who in zip(VESSEL_GROUPS, ("All vessels", "Arteries", "Veins"), strict=True):
            named = {
                vessel_column(group, name, zone): f"{who}, {where}. {text}"
                for name, text in VESSEL_MEASURES.items()
            }
            yield from section(named, "vessels")


COLUMNS = {column.name: column for column in _all_columns()}
