"""One case as the page needs it."""

import base64
from dataclasses import asdict
from typing import Any

import numpy as np

from eyeground.batch.store import Store
from eyeground.core.geometry import Frame, Outline
from eyeground.measure.disc import rim_profile
from eyeground.measure.vessel_graph import VesselGraph
from eyeground.measure.vessels import ZONES_DD
from eyeground.pipeline.correction import PHOTOGRAPH_GRADES, SCAN_GRADES
from eyeground.pipeline.result import Result
from eyeground.review.worklist import fellow_eye

POINTS_A_CORNER = 5


def describe_case(store: Store, case: int, result: Result) -> dict[str, Any]:
    revision, content = store.revision(case), store.origin(case).content
    history = [
        asdict(step)
        | {
            "changed": step.correction.changed,
            "correction": {"grade": step.correction.grade, "note": step.correction.note},
        }
        for step in store.history(case)
    ]
    described = {
        "id": case,
        "version": f"{revision.number}-{content}",
        "content": content,
        "can_undo": revision.undoes_to is not None,
        "row": store.row(case),
        "model_row": store.row(case, corrected=False),
        "history": history,
        "fellow": fellow_eye(store, case),
        "grades": grades_for(result),
        "size": (result.width, result.height),
    }
    if result.previews:
        preview = result.previews[0]
        described["preview"] = _placed(preview.frame) | {"jpeg": base64.b64encode(preview.jpeg).decode()}
    if result.oct:
        chances = [
            None if np.isnan(row[0]) else row.round(3).tolist() for row in result.oct.slice_probabilities
        ]
        described |= {"slices": chances, "worst_slice": result.oct.worst_slice}
    if result.field_of_view:
        described |= {
            "field_diameter": result.field_of_view.diameter_px,
            "fovea": result.fovea,
            "zones": ZONES_DD,
        }
    if found := result.disc:
        described |= {
            "disc": _corners(found.disc),
            "cup": found.cup and _corners(found.cup),
            "disc_diameter": found.disc.diameter,
        }
        if found.cup:
            described["rim"] = _rim_from_temporal(
                rim_profile(found.disc, found.cup) / found.disc.diameter, result
            )
    if result.glaucoma:
        described["heat"] = _placed(result.glaucoma.frame)
    if result.vessels:
        described |= {
            "vessel_mask": _placed(result.vessels.frame),
            "vessels": _centrelines(result.vessels.graph),
        }
    return described


def grades_for(result: Result) -> tuple[str, ...]:
    return SCAN_GRADES if result.kind == "oct" else PHOTOGRAPH_GRADES


def _placed(frame: Frame) -> dict[str, Any]:
    return {"matrix": frame.matrix.T.ravel().tolist(), "width": frame.width, "height": frame.height}


def _corners(outline: Outline) -> list[list[float]]:
    return outline.points.round(3).tolist()


def _rim_from_temporal(profile: np.ndarray, result: Result) -> dict[str, Any]:
    """In the order that clinics plot it: temporal, superior, nasal, inferior."""
    eye = result.seen_eye or result.eye
    ordered = np.roll(profile, len(profile) // 2) if eye == "R" else np.roll(profile[::-1], 1)
    sides = ("T", "S", "N", "I", "T") if eye else ("right", "up", "left", "down", "right")
    return {"widths_dd": ordered.round(4).tolist(), "sides": sides}


def _centrelines(graph: VesselGraph) -> list[dict[str, Any]]:
    """Longest first, which is the order in which the keyboard steps through them."""
    starts = np.flatnonzero(np.diff(graph.vessel_of, prepend=-1))
    lines = sorted(
        zip(starts, np.split(graph.points.astype(float).round(1), starts[1:]), strict=True),
        key=lambda line: -len(line[1]),
    )
    return [
        {
            "kind": int(graph.kinds[graph.vessel_of[start]]),
            "points": [*points[:-1:POINTS_A_CORNER].tolist(), points[-1].tolist()],
        }
        for start, points in lines
        if len(points) > 2 * POINTS_A_CORNER
    ]
