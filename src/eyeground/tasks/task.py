"""What a task declares. The store, the tables, the report, the page and the evaluator know only this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from eyeground.core.columns import Column, Row, Values
from eyeground.core.geometry import Frame
from eyeground.core.images import Eye
from eyeground.core.referral import Referral
from eyeground.datasets.manifest import Sample
from eyeground.imaging.overlay import IndexedPicture
from eyeground.imaging.preview import Preview
from eyeground.models.model import Model
from eyeground.tasks.correction import Correction
from eyeground.tasks.records import Record
from eyeground.tasks.statistics import Scores, Statistic
from eyeground.tasks.subject import Subject

Models = Mapping[str, Model]
PHOTOGRAPH, SCAN = "photograph", "scan"
#: The places of a case's small pictures.
WHOLE, CLOSE_UP = 0, 1


class Refused(Exception):
    """A task can't measure this picture. The message is the reason."""


@dataclass(frozen=True)
class Context:
    """What users know about an input and its programme. It changes the row, but never a finding."""

    patient: str | None = None
    date: str | None = None
    eye: Eye | None = None
    um_per_px: float | None = None
    refer_above: float | None = None
    #: The other columns of the metadata table.
    carried: Mapping[str, str] = field(default_factory=dict)
    #: Of a scan's own pixels. They overrule what its file states.
    axial_um_per_px: float | None = None
    lateral_um_per_px: float | None = None


@dataclass(frozen=True, eq=False)
class Finding:
    """A task's answer for one picture, or why it has none."""

    value: Any = None
    refusal: str = ""
    #: `unsupported` or `error`, where the refusal holds for the whole input.
    status: str = ""


class Findings(dict[str, Finding]):
    """By task name."""

    def of[T](self, task: Task[T]) -> T | None:
        return self[task.name].value if task.name in self else None

    def sure[T](self, task: Task[T]) -> T:
        """The value of a task without which nothing else would have run."""
        return self[task.name].value


class Layer(NamedTuple):
    """A picture that the page can lay over a case."""

    name: str
    title: str
    key: str
    #: None for one that covers a scan, and has a picture for each slice.
    frame: Frame | None
    picture: Callable[[int], IndexedPicture]
    is_on: bool = False
    #: RGB colours by what they mean, for the page's legend.
    colours: Mapping[str, Iterable[int]] = {}


class Table(NamedTuple):
    """A further table of the result folder. Its rows get the column `file` in front."""

    file: str
    columns: tuple[str, ...]


class Task[T](ABC):
    """`T` is what the task finds in one picture. All but the abstract methods have a default that does nothing."""

    name: ClassVar[str]
    #: What it looks for, in a few words for the report's first lines. Optional tasks give it.
    purpose: ClassVar[str] = ""
    #: `PHOTOGRAPH` or `SCAN`; None for both.
    takes: ClassVar[str | None]
    needs: ClassVar[tuple[Task, ...]] = ()
    #: False for a task that runs only because others need it.
    is_optional: ClassVar[bool] = True
    #: The shipped model has the task's name.
    has_model: ClassVar[bool] = True

    # Finding and storing

    @abstractmethod
    def run(self, subject: Subject, found: Findings, models: Models) -> T:
        """Raises `Refused`, or `UnsupportedInput` to end the input's analysis."""

    @abstractmethod
    def to_record(self, value: T) -> Record:
        """Its keys are the stored format, so `from_record` must go on reading every one that was released."""

    @abstractmethod
    def from_record(self, record: Record) -> T: ...

    def answers(self, value: T) -> bool:
        """False for a value that holds no measurement."""
        return True

    # The row

    columns: ClassVar[tuple[Column, ...]] = ()
    #: The table has tasks' columns in the order of this, and the graders' at 7.
    column_rank: ClassVar[int] = 6
    table: ClassVar[Table | None] = None

    @abstractmethod
    def measure(self, value: T, found: Findings) -> Values:
        """Lengths in pixels. They are stored, so that a new `Context` needs no finding."""

    def gaps(self, value: T, found: Findings) -> Iterable[str]:
        """Why some of its columns are empty."""
        return ()

    def explains(self, gap: str, column: str) -> bool:
        """Whether one of its `gaps` is about this column, beside which the page then shows it."""
        return True

    def conclude(self, values: Values, context: Context) -> Iterable[str]:
        """Set the values that depend on the context, and give further reasons."""
        return ()

    def table_rows(self, value: T) -> Iterable[Row]:
        return ()

    # The referral

    #: Its word in `refer_for`, if a row may say "no referral" once this task has looked.
    cause: ClassVar[str] = ""

    def referrals(self, values: Values, context: Context) -> Iterable[Referral]:
        return ()

    def concern(self, values: Values) -> float:
        """From 0 to about 1. It orders cases of the same urgency."""
        return 0.0

    def headline(self, values: Values) -> str:
        """A few words for a list of cases."""
        return ""

    #: The page's filters, by their titles.
    filters: ClassVar[Mapping[str, str]] = {}

    def passes(self, values: Values) -> Iterable[str]:
        """The `filters` that a row passes. One with the name of the cause needs no mention."""
        return ()

    # People

    #: The columns of `people.csv` that come for each eye, and the column of the row that each is taken from.
    eye_columns: ClassVar[Mapping[str, str]] = {}
    #: Those that `compare` adds.
    visit_columns: ClassVar[tuple[str, ...]] = ()

    def merit(self, values: Values) -> tuple[float, ...]:
        """Of one eye's pictures at a visit, that with the greatest speaks for it."""
        return ()

    def compare(
        self, eyes: Mapping[str, Values], earlier: dict[str, Values]
    ) -> tuple[Row, Mapping[str, Referral]]:
        """Values of a visit, and referrals by eye. It may keep in `earlier` what later visits need."""
        return {}, {}

    # Graders' work

    #: Each grade with its referral, which replaces all for this task's cause.
    grades: ClassVar[Mapping[str, Referral | None]] = {}
    #: What graders can redraw.
    edits: ClassVar[tuple[str, ...]] = ()

    def accept(self, change: Mapping[str, Any], found: Findings, edits: Mapping[str, Any]) -> dict[str, Any]:
        """The edits to store for what the page sends, given those stored so far. Raises `WrongCall`."""
        raise NotImplementedError

    def corrected(self, finding: Finding, found: Findings, correction: Correction) -> Finding:
        """`found` has the earlier tasks' findings, already corrected."""
        return finding

    def graded(self, grade: str) -> Values:
        """The values that a grade overrules."""
        return {}

    #: The manifest's columns that `labels` fills.
    label_columns: ClassVar[tuple[str, ...]] = ()

    def labels(self, value: T, row: Values, correction: Correction, grid: Frame) -> dict[str, Any]:
        """A signed case's labels and boolean masks. Raises `Refused` to leave the case out of the data set."""
        return {}

    # Pictures

    #: What `Result` offers beside the columns, from the value and the input's grid.
    attributes: ClassVar[Mapping[str, Callable[[Any, Frame], Any]]] = {}
    #: Explains `draw` in the report.
    legend: ClassVar[str] = ""
    #: DICOM's value, scheme and meaning for those of its columns and `regions` that the standard has a code for.
    codes: ClassVar[Mapping[str, tuple[str, str, str]]] = {}

    #: Where its mask is not named after the task.
    mask_name: ClassVar[str] = ""

    def in_context(self, value: T, context: Context) -> T:
        """The value as it is drawn and handed to Python."""
        return value

    def mask(self, value: T, grid: Frame) -> IndexedPicture | None:
        """`masks/<file>.<task>.png`."""
        return None

    def regions(self, value: T, grid: Frame) -> Mapping[str, np.ndarray]:
        """The segments of a DICOM SEG."""
        return {}

    def previews(self, value: T) -> Mapping[int, Preview]:
        return {}

    def shown_slice(self, value: T) -> int:
        """The slice of a volume that its preview and its labels are of."""
        return 0

    def draw(self, value: T, pixels: np.ndarray, frame: Frame, preview: int) -> np.ndarray:
        return pixels

    def layers(self, value: T) -> Iterable[Layer]:
        return ()

    def describe(self, value: T, found: Findings) -> dict[str, Any]:
        """Shapes for the page's drawing tools, in pixels of the input."""
        return {}

    # Evaluation

    statistics: ClassVar[Mapping[str, Statistic]] = {}
    #: `adapt` keeps a new model that gains in the sum of these.
    judged_by: ClassVar[tuple[str, ...]] = ()

    def is_labelled(self, sample: Sample) -> bool:
        return False

    def score(self, sample: Sample, found: Findings, row: Values, models: Models) -> Scores:
        """What the analysis refused counts as wrong."""
        return {}

    def sure_labels(self, value: T, row: Values) -> dict[str, Any] | None:
        """For `adapt`, the labels that the model is sure of. With none, the recipe draws its own."""
        return None
