"""What a grader changed in one case."""

import json
from dataclasses import asdict, dataclass

from eyeground.core.images import Eye

PHOTOGRAPH_GRADES = ("no glaucoma", "glaucoma", "ungradable")
SCAN_GRADES = ("normal", "amd", "edema", "other disease", "ungradable")
HEALTHY_GRADES = ("no glaucoma", "normal")


@dataclass(frozen=True)
class Correction:
    """Coordinates are pixels of the input, so that a correction outlives the model that it corrects."""

    disc: list[list[float]] | None = None
    cup: list[list[float]] | None = None
    fovea: list[float] | None = None
    eye: Eye | None = None
    #: x, y and mask value: the vessel nearest to each point has that kind.
    vessels: list[list[float]] | None = None
    grade: str | None = None
    note: str | None = None
    signed_by: str | None = None
    signed_at: str | None = None

    @property
    def changed(self) -> list[str]:
        return [name for name in ("disc", "cup", "fovea", "eye", "vessels", "grade") if getattr(self, name)]

    def to_json(self) -> str:
        return json.dumps({name: value for name, value in asdict(self).items() if value})

    @classmethod
    def from_json(cls, text: str) -> "Correction":
        return cls(**json.loads(text))
