"""Findings boiled down to numbers. A row is made from these, so a new table or threshold needs no finding."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from eyeground.core.columns import Values
from eyeground.tasks.catalogue import BY_NAME, FIRST, TASKS
from eyeground.tasks.correction import Correction
from eyeground.tasks.records import Record
from eyeground.tasks.task import SCAN, Findings, Task

SIGNIFICANT_DIGITS = 6


@dataclass(frozen=True)
class Summary:
    status: str
    reasons: list[str]
    #: The tasks that ran, and those of them that were chosen.
    ran: list[str] = field(default_factory=list)
    chosen: list[str] = field(default_factory=list)
    values: Values = field(default_factory=dict)
    grades: Mapping[str, str] = field(default_factory=dict)

    def to_record(self) -> Record:
        tasks = {"ran": self.ran, "chosen": self.chosen, "grades": dict(self.grades)}
        return {"status": self.status, "reasons": self.reasons, "values": self.values, **tasks}

    @classmethod
    def from_record(cls, record: Record) -> Summary:
        return cls(*(record[key] for key in ("status", "reasons", "ran", "chosen", "values", "grades")))


def tasks_for(shows: str, chosen: Iterable[str]) -> list[Task]:
    """Those of the chosen tasks that take such a picture, with all that they need, in their order."""
    wanted = {name for name in chosen if BY_NAME[name].takes in (shows, None)}
    for task in reversed(TASKS):
        wanted |= {needed.name for needed in task.needs} if task.name in wanted else set()
    return [task for task in TASKS if task.name in wanted]


def summarise(found: Findings, chosen: Iterable[str], correction: Correction | None = None) -> Summary:
    """`found` is already corrected."""
    reviewed, grades = (_review_values(correction), correction.grades) if correction else ({}, {})
    if ending := next((finding for finding in found.values() if finding.status), None):
        return Summary(ending.status, [ending.refusal], values=reviewed, grades=grades)
    intake = found.sure(FIRST)
    tasks = [task for task in tasks_for(intake.shows, chosen) if task.name in found]
    if not tasks:
        what = "an OCT scan" if intake.shows == SCAN else "a fundus photograph"
        kind = {"kind": FIRST.measure(intake, found)["kind"]}
        return Summary(
            "unsupported", [f"{what}, for which a task was not chosen"], values=kind | reviewed, grades=grades
        )

    values: Values = {}
    reasons = [found[task.name].refusal for task in tasks]
    answered = [(task, value) for task in tasks if (value := found.of(task))]
    asked = [task.name for task in tasks if task.name in chosen]
    is_ok = any(task.answers(value) for task, value in answered if task.name in asked)
    for task, value in answered:
        values |= task.measure(value, found)
        reasons += task.gaps(value, found) if is_ok or task.is_optional else ()
    for name, grade in grades.items():
        values |= BY_NAME[name].graded(grade)
    values = {name: _rounded(name, value) for name, value in (values | reviewed).items() if _is_known(value)}
    names = [task.name for task in tasks]
    return Summary("ok" if is_ok else "ungradable", list(filter(None, reasons)), names, asked, values, grades)


def _is_known(value: Any) -> bool:
    return math.isfinite(value) if isinstance(value, float) else value is not None


def _rounded(name: str, value: Any) -> Any:
    """Lengths keep more digits until they are converted, so that they are rounded only once."""
    digits = SIGNIFICANT_DIGITS + 4 * (name.endswith(("_px", "_px_per_dd")) and name != "um_per_px")
    return float(f"{value:.{digits}g}") if isinstance(value, float) else value


def _review_values(correction: Correction) -> Values:
    edited = [name for name in EDITS if name in correction.edits] + ["grade"] * bool(correction.grades)
    values = {
        "corrected": ", ".join(edited),
        "grade": "; ".join(correction.grades[task.name] for task in TASKS if task.name in correction.grades),
        "note": correction.note,
        "signed_by": correction.signed_by,
        "signed_at": correction.signed_at,
        "_edited_eye": correction.edits.get("eye"),
    }
    return {name: value for name, value in values.items() if value}


EDITS = {name: task for task in TASKS for name in task.edits}
