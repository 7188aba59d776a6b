"""Boundaries on their way to the page, and a grader's changes on their way back."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from eyeground.core.boundaries import Boundaries
from eyeground.core.errors import WrongCall
from eyeground.measure.thickness import Thickness

LINES = ("inner", "outer")


def described(boundaries: Boundaries) -> dict[str, Any]:
    slices = zip(
        _listed(boundaries.inner),
        _listed(boundaries.outer),
        boundaries.is_sure.astype(int).tolist(),
        strict=True,
    )
    return {
        "x": boundaries.x.round(2).tolist(),
        "slices": {str(at): dict(zip((*LINES, "sure"), each, strict=True)) for at, each in enumerate(slices)},
    }


def accepted_slices(change: Any, now: Thickness) -> dict[str, Any]:
    """The line that a grader left alone is kept too, or another model would change their thickness."""
    boundaries, slices = now.boundaries, {}
    numbers = {str(index): index for index in range(len(boundaries.inner))}
    try:
        for number, lines in change["slices"].items():
            own = [lines.get(name, getattr(boundaries, name)[numbers[number]]) for name in LINES]
            slices[number] = np.array(own, float).reshape(len(LINES), len(boundaries.x))
    except KeyError, TypeError, ValueError, AttributeError, OverflowError:
        raise WrongCall("Those are not boundaries of this scan.") from None
    for rows in slices.values():
        if (np.abs(rows - now.grid.centre.y) > now.grid.height / 2).any():
            raise WrongCall("A boundary must stay on the scan.")
        if (rows[1] < rows[0] - 0.1).any():
            raise WrongCall("Bruch's membrane can't lie above the inner limiting membrane.")
        if np.isnan(rows.sum(axis=0)).all():
            raise WrongCall("Draw both boundaries.")
    span = boundaries.x[[0, -1]].tolist()
    return {number: {"x": span, "rows": _listed(rows)} for number, rows in slices.items()}


def accepted_centre(change: Any, now: Thickness) -> dict[str, float]:
    try:
        index, x = float(change["slice"]), float(change["x"])
    except KeyError, TypeError, ValueError, OverflowError:
        index = x = np.nan
    if not (0 <= index <= len(now.boundaries.inner) - 1 and -0.5 <= x <= now.grid.width - 0.5):
        raise WrongCall("The grid's centre must lie on the scan.")
    return {"slice": index, "x": x}


def edited(value: Thickness, edits: Mapping[str, Any]) -> Thickness:
    if slices := edits.get("boundaries"):
        old = value.boundaries
        inner, outer, is_sure = old.inner.copy(), old.outer.copy(), old.is_sure.copy()
        for number, drawn in slices.items():
            rows = np.array(drawn["rows"], float)
            x = np.linspace(drawn["x"][0], drawn["x"][1], rows.shape[1])
            rows = np.array([np.interp(old.x, x, each, np.nan, np.nan) for each in rows])
            is_sure[int(number)] = is_drawn = np.isfinite(rows).all(axis=0)
            inner[int(number)], outer[int(number)] = np.where(is_drawn, rows, np.nan)
        value = replace(value, boundaries=Boundaries(old.x, inner, outer, is_sure))
    if centre := edits.get("grid_centre"):
        value = replace(value, fovea=value.macula.place_of(centre["slice"], centre["x"]))
    return value


def _listed(rows: np.ndarray) -> list[Any]:
    return np.where(np.isnan(rows), None, rows.astype(float).round(2)).tolist()  # type: ignore[call-overload]
