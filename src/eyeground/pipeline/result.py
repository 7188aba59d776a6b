"""All that is known about one input."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from eyeground.core.columns import Row
from eyeground.core.errors import InputError
from eyeground.core.geometry import Frame
from eyeground.imaging.preview import Preview, encode_jpeg
from eyeground.pipeline.columns import COLUMNS, HEADLINES
from eyeground.pipeline.row import Conclusion
from eyeground.pipeline.summary import Summary, summarise
from eyeground.tasks.catalogue import BY_NAME, FIRST, TASKS
from eyeground.tasks.correction import Correction
from eyeground.tasks.task import WHOLE, Context, Finding, Findings, Task

ATTRIBUTES = {name: (task, derive) for task in TASKS for name, derive in task.attributes.items()}


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """One input's findings. `row` has them as the columns of `results.csv`, and each is an attribute too.

    So is each task's finding, by the task's name, and what the tasks derive from them, such as `disc_mask`.
    """

    file: str
    findings: Findings
    #: The tasks that were chosen.
    tasks: tuple[str, ...] = ()
    context: Context = field(default_factory=Context)
    correction: Correction | None = None

    @classmethod
    def failed(cls, file: str, error: InputError) -> Result:
        return cls(file, Findings({FIRST.name: Finding(None, str(error), error.status)}))

    def corrected_by(self, correction: Correction) -> Result:
        found = Findings()
        for task in (task for task in TASKS if task.name in self.findings):
            finding = self.findings[task.name]
            found[task.name] = finding if finding.status else task.corrected(finding, found, correction)
        return replace(self, findings=found, correction=correction)

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.findings, self.tasks, self.correction)

    @cached_property
    def row(self) -> Row:
        """The columns that have a value, in the table's order."""
        row = Conclusion.of(self.file, self.summary, self.context).row()
        return {name: row[name] for name in COLUMNS if name in row} | dict(self.context.carried)

    @property
    def grid(self) -> Frame:
        """The input's own pixels."""
        return self.findings.sure(FIRST).grid

    def values(self, *, chosen_only: bool = False) -> Iterator[tuple[Task, Any]]:
        """Each task that found something, with what it found."""
        if not any(finding.status for finding in self.findings.values()):
            for task in TASKS:
                if (task.name in self.tasks or not chosen_only) and (value := self._value(task)):
                    yield task, value

    @cached_property
    def previews(self) -> dict[int, Preview]:
        return {place: each for task, value in self.values() for place, each in task.previews(value).items()}

    def overlay(self, preview: int = WHOLE, zoom: float = 1.5) -> np.ndarray | None:
        """An RGB picture of the findings: the whole input, or with `preview=1` the disc or thickness map."""
        if preview not in self.previews:
            return None
        pixels, frame = self.previews[preview].enlarged(zoom)
        for task, value in reversed(list(self.values())):
            pixels = task.draw(value, pixels, frame, preview)
        return pixels

    def _value(self, task: Task) -> Any:
        value = self.findings.of(task)
        return value and task.in_context(value, self.context)

    def __getattr__(self, name: str) -> Any:
        if name in COLUMNS:
            return self.row.get(name)
        if name in ATTRIBUTES:
            task, derive = ATTRIBUTES[name]
            return derive(value, self.grid) if (value := self._value(task)) else None
        if name in BY_NAME:
            return self._value(BY_NAME[name])
        raise AttributeError(f"a result has no attribute or column {name}")

    def __repr__(self) -> str:
        shown = ("file", "status", "kind", "eye", *(column.name for column in HEADLINES), "refer", "urgency")
        return f"Result({', '.join(f'{name}={self.row[name]!r}' for name in shown if name in self.row)})"

    def _repr_jpeg_(self) -> bytes | None:
        pixels = self.overlay()
        return None if pixels is None else encode_jpeg(pixels)
