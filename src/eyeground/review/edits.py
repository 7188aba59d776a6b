"""A grader's action, checked and added to a case's history."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from eyeground.batch.store import Revision, Store, utc_now
from eyeground.core.errors import EyegroundError, WrongCall
from eyeground.core.geometry import Outline
from eyeground.measure.outlines import keep_inside
from eyeground.measure.vessel_graph import Kind
from eyeground.pipeline.correction import Correction
from eyeground.pipeline.result import Result
from eyeground.review.cases import grades_for

MOST_NOTE_CHARACTERS, MOST_NAME_CHARACTERS = 4000, 100
OUTLINE_CORNERS = range(8, 721)
LEAST_AREA_PX = 9


class Conflict(EyegroundError):
    """The case has changed since this tab loaded it."""


def apply_action(store: Store, case: int, request: Mapping[str, Any]) -> None:
    grader = _text(request.get("grader"), "name", MOST_NAME_CHARACTERS)
    with store.db:
        store.db.execute("BEGIN IMMEDIATE")
        last = store.revision(case)
        if request.get("version") != f"{last.number}-{store.origin(case).content}":
            raise Conflict(
                "This case was changed elsewhere, so your last step was not saved. It now shows the newer state."
            )
        action, undoes_to = request.get("action"), last.number
        if action == "undo" and last.undoes_to is not None:
            earlier = next(
                (step for step in store.history(case) if step.number == last.undoes_to), Revision()
            )
            store.add_revision(case, earlier.correction, "undo", grader, earlier.undoes_to)
        elif action == "sign":
            if not grader:
                raise WrongCall("Enter your name before you sign a case off.")
            store.add_revision(
                case,
                replace(last.correction, signed_by=grader, signed_at=utc_now()),
                "signed off",
                grader,
                undoes_to,
            )
        elif action == "edit" and isinstance(change := request.get("change"), dict) and change:
            # A signature vouches only for what the grader saw.
            correction = _changed(
                replace(last.correction, signed_by=None, signed_at=None),
                change,
                store.result(case, measure=False),
            )
            store.add_revision(case, correction, f"changed {' and '.join(change)}", grader, undoes_to)
        else:
            raise WrongCall("There is nothing to undo." if action == "undo" else "That is not an action.")


def _changed(correction: Correction, change: Mapping[str, Any], result: Result) -> Correction:
    values: dict[str, Any] = {}
    for name, value in change.items():
        if name == "note":
            values[name] = _text(value, name, MOST_NOTE_CHARACTERS)
        elif (name == "grade" and value in (*grades_for(result), None)) or (
            name == "eye" and value in ("L", "R")
        ):
            values[name] = value
        elif name in ("disc", "cup") and result.field_of_view:
            values[name] = _points(value, result, OUTLINE_CORNERS)
        elif name == "fovea" and result.field_of_view:
            (values[name],) = _points([value], result, range(1, 2))
        elif (
            name == "vessel"
            and result.vessels
            and isinstance(value, list)
            and value[2:] in ([Kind.ARTERY], [Kind.VEIN])
        ):
            (point,) = _points([value[:2]], result, range(1, 2))
            values["vessels"] = [*(correction.vessels or ()), [*point, value[2]]]
        else:
            raise WrongCall(f"The {name} of this case can't be set to that.")
    correction = replace(correction, **values)
    if values.keys() & {"disc", "cup"}:
        return _with_both_outlines(correction, result)
    return correction


def _with_both_outlines(correction: Correction, result: Result) -> Correction:
    """The outline that a grader left alone is kept too, or another model would change their ratio."""
    disc = Outline(np.array(correction.disc)) if correction.disc else result.outlines[0]
    cup = Outline(np.array(correction.cup)) if correction.cup else result.outlines[1]
    if not disc or not cup:
        raise WrongCall("Draw both the disc and the cup.")
    if min(disc.area, keep_inside(cup, disc).area) < LEAST_AREA_PX:
        raise WrongCall("The cup must lie in the disc, and neither may be that small.")
    return replace(correction, disc=disc.points.tolist(), cup=cup.points.tolist())


def _points(value: Any, result: Result, counts: range) -> list[list[float]]:
    try:
        points = np.array(value, float)
    except (TypeError, ValueError, OverflowError):
        points = np.zeros(0)
    size = np.array([result.width, result.height])
    if (
        points.ndim != 2
        or points.shape[1] != 2
        or len(points) not in counts
        or not (np.abs(points - size / 2) <= size).all()
    ):
        raise WrongCall("Those are not points on this picture.")
    return points.tolist()


def _text(value: Any, name: str, most: int) -> str | None:
    if not isinstance(value, str | None) or len(value or "") > most:
        raise WrongCall(f"A {name} is text of at most {most} characters.")
    return (value or "").strip().encode(errors="replace").decode() or None
