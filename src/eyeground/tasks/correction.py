"""What a grader changed in one case."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eyeground.core.errors import WrongCall
from eyeground.core.geometry import Frame
from eyeground.tasks.records import Record


@dataclass(frozen=True)
class Correction:
    """Coordinates are pixels of the input, so that a correction outlives the model that it corrects."""

    #: By the names in the tasks' `edits`.
    edits: Mapping[str, Any] = field(default_factory=dict)
    #: By task, so that no grade cancels another task's referral.
    grades: Mapping[str, str] = field(default_factory=dict)
    note: str | None = None
    signed_by: str | None = None
    signed_at: str | None = None

    def to_record(self) -> Record:
        signature = [self.signed_by, self.signed_at]
        return {
            "edits": dict(self.edits),
            "grades": dict(self.grades),
            "note": self.note,
            "signature": signature,
        }

    @classmethod
    def from_record(cls, record: Record) -> Correction:
        return cls(record["edits"], record["grades"], record["note"], *record["signature"])


def checked_points(value: Any, grid: Frame, counts: range = range(1, 2)) -> list[list[float]]:
    """Points that the page sent, if there are so many and they are near the picture."""
    try:
        points = np.array(value, float)
    except TypeError, ValueError, OverflowError:
        points = np.zeros(0)
    size = np.array([grid.width, grid.height])
    is_shaped = points.ndim == 2 and points.shape[1] == 2 and len(points) in counts
    if not is_shaped or not (np.abs(points - size / 2) <= size).all():
        raise WrongCall("Those are not points on this picture.")
    return points.tolist()
