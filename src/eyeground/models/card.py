"""`card.json`: what travels with a model's weights."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from eyeground.core.errors import WrongCall

CARD_FORMAT = 1
CARD_FILE = "card.json"
WEIGHTS_FILE = "model.onnx"


@dataclass(frozen=True)
class Card:
    task: str
    recipe: str
    summary: str
    sha256: str
    preprocessing: dict[str, Any]
    labels: list[str]
    thresholds: dict[str, Any]
    commands: list[str]
    training: dict[str, Any]
    training_data: list[dict[str, Any]]
    licence: str
    limits: list[str]
    figures: dict[str, Any] = field(default_factory=dict)
    format: int = CARD_FORMAT

    @classmethod
    def read(cls, folder: Path) -> Card:
        path = folder / CARD_FILE
        try:
            fields = json.loads(path.read_bytes())
            if fields["format"] > CARD_FORMAT:
                raise WrongCall(f"{path} was written by a newer Eyeground; upgrade to use it")
            return cls(**fields)
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise WrongCall(f"{path} is not a model card: {error}") from error

    def write(self, folder: Path) -> None:
        text = json.dumps(asdict(self), indent=2, ensure_ascii=False)
        (folder / CARD_FILE).write_text(text + "\n", encoding="utf-8")
