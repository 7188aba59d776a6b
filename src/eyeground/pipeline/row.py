"""A result as a row of the table: units, referral and the reasons for what is empty."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from eyeground.core.columns import COLUMNS, Row
from eyeground.core.geometry import Scale
from eyeground.measure.disc import measure_disc
from eyeground.pipeline.correction import HEALTHY_GRADES, Correction
from eyeground.pipeline.oct import DIAGNOSES

if TYPE_CHECKING:
    from eyeground.pipeline.result import Result

SIGNIFICANT_DIGITS = 6
FINDINGS = {"amd": "the OCT shows AMD", "edema": "the OCT shows oedema", "uncertain": "the OCT is uncertain"}


def build_row(result: Result) -> Row:
    """The columns that have a value, in the table's order."""
    context, correction = result.context, result.correction or Correction()
    row: Row = {"file": result.file, "status": result.status, "kind": result.kind}
    row |= {
        "patient": context.patient,
        "date": context.date,
        "eye": correction.eye or context.eye or result.stated_eye or result.seen_eye,
    }
    row |= {"quality": result.quality, "disc_quality": result.disc_quality}
    for name, point in (("disc", result.disc_centre), ("fovea", result.fovea)):
        row |= {f"{name}_x": point.x, f"{name}_y": point.y} if point else {}
    if result.kind in ("fundus", "disc_crop"):
        row |= _photograph_values(result)
    if result.oct:
        row |= {
            f"p_{name}": chance
            for name, chance in zip(DIAGNOSES, result.oct.probabilities.tolist(), strict=True)
        }
        row |= {"oct_diagnosis": result.oct.diagnosis, "oct_slices": len(result.oct.slice_probabilities)}
        row["oct_worst_slice"] = result.oct.worst_slice + 1
    row["reason"] = "; ".join([*result.refusals, *_gaps(result, row)]) or None
    if set(result.tasks) & {"glaucoma", "oct"} or ("disc" in result.tasks and not result.disc):
        row["refer_reason"] = _referral(result, row)
        row["refer"] = row["refer_reason"] is not None
    row |= _review_values(correction, is_scan=result.kind == "oct")
    return {name: _rounded(row[name]) for name in COLUMNS if row.get(name) is not None}


def _photograph_values(result: Result) -> dict[str, Any]:
    values: dict[str, Any] = dict(result.vessel_values)
    if found := result.disc:
        # Nasal is towards the side that the picture shows, also where it is mirrored or mislabelled.
        measured = measure_disc(
            found.disc, found.cup, result.seen_eye or result.context.eye or result.stated_eye
        )
        if result.glaucoma:
            values["glaucoma_probability"] = result.glaucoma.probability(measured)
        if found.vcdr_margin is not None:
            measured["vcdr_low"] = max(measured["vcdr"] - found.vcdr_margin, 0.0)
            measured["vcdr_high"] = min(measured["vcdr"] + found.vcdr_margin, 1.0)
        values |= measured if "disc" in result.tasks else {}
    scale = Scale(result.context.um_per_px, "metadata") if result.context.um_per_px else result.stated_scale
    factors = {"_dd": 1 / found.disc.diameter if found else 0, "_um": scale.um_per_px if scale else 0}
    lengths = {name.removesuffix("_px"): value for name, value in values.items() if name.endswith("_px")}
    values |= {
        stem + unit: value * factor
        for stem, value in lengths.items()
        for unit, factor in factors.items()
        if factor
    }
    return values | (
        {"um_per_px": scale.um_per_px, "scale_source": scale.source}
        if scale
        else {"scale_source": "not given"}
    )


def _gaps(result: Result, row: Row) -> Iterator[str]:
    if result.status != "ok":
        return
    if result.oct and result.oct.doubt:
        yield result.oct.doubt
    if result.kind == "fundus" and not result.fovea:
        yield "the fovea is not seen"
    if not row["eye"]:
        yield (
            "the file does not say which eye it is"
            if result.kind == "oct"
            else "the picture does not show which eye it is"
        )
    elif result.seen_eye and result.fovea and result.disc_centre and result.seen_eye != row["eye"]:
        yield "the picture looks like the other eye"
    if result.disc and not result.disc.cup:
        yield "this disc model does not outline the cup"
    elif result.disc and result.disc.vcdr_margin is None:
        yield "a grader's outlines have no interval"
    yield from result.vessel_gaps


def _referral(result: Result, row: Row) -> str | None:
    if result.kind == "oct":
        return FINDINGS.get(result.oct.diagnosis) if result.oct else "the scan could not be graded"
    if not result.glaucoma:
        return "the disc has no glaucoma score" if result.disc else "the disc could not be graded"
    threshold = (
        result.glaucoma.refer_above if result.context.refer_above is None else result.context.refer_above
    )
    return (
        f"glaucoma probability above {threshold:g}"
        if _rounded(row["glaucoma_probability"]) > threshold
        else None
    )


def _review_values(correction: Correction, is_scan: bool) -> Row:
    values: Row = {"corrected": ", ".join(correction.changed) or None, "grade": correction.grade}
    values |= {"note": correction.note, "signed_by": correction.signed_by, "signed_at": correction.signed_at}
    if grade := correction.grade:
        is_referred = grade not in HEALTHY_GRADES
        values |= {
            "refer": is_referred,
            "refer_reason": f"a grader's verdict: {grade}" if is_referred else None,
        }
        if is_scan:
            values["oct_diagnosis"] = grade if grade in DIAGNOSES else "uncertain"
    return values


def _rounded(value: Any) -> Any:
    return float(f"{value:.{SIGNIFICANT_DIGITS}g}") if isinstance(value, float) else value
