"""A model folder, opened."""

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from eyeground.core.errors import WrongCall
from eyeground.models.card import CARD_FILE, WEIGHTS_FILE, Card

SHIPPED = Path(__file__).parent / "shipped"
SHIPPED_PREFIX = "shipped:"


class Model:
    """A card and its weights. The weights load at the first run."""

    def __init__(self, name_or_folder: str | Path, gpu: bool = False, card: Card | None = None) -> None:
        name = str(name_or_folder)
        self.folder = _folder_of(name) if isinstance(name_or_folder, str) else name_or_folder
        if not card and not (self.folder / CARD_FILE).is_file():
            raise WrongCall(
                f"{name} is neither a folder with a {CARD_FILE} nor a shipped model "
                f"({', '.join(shipped_names())})"
            )
        self.card = card or Card.read(self.folder)
        self.gpu = gpu
        self._session: Any = None

    @property
    def is_shipped(self) -> bool:
        return self.folder.resolve().is_relative_to(SHIPPED.resolve())

    @property
    def address(self) -> str:
        """A name that means this model from any working folder and, if it is shipped, on any machine."""
        return shipped(self.folder.name) if self.is_shipped else str(self.folder.absolute())

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides the model's answers."""
        deciding = json.dumps([self.card.sha256, self.card.preprocessing, self.card.thresholds])
        return hashlib.sha256(deciding.encode()).hexdigest()[:16]

    def weights(self) -> bytes:
        """The ONNX file, checked against the card."""
        path = self.folder / WEIGHTS_FILE
        try:
            weights = path.read_bytes()
        except OSError as error:
            raise WrongCall(f"{path} can't be read: {error.strerror}") from error
        if hashlib.sha256(weights).hexdigest() != self.card.sha256:
            raise WrongCall(f"{path} is not the file that its card describes: the hash differs")
        return weights

    def run(self, images: np.ndarray) -> dict[str, np.ndarray]:
        """The network's named outputs for a batch of prepared images."""
        self.load()
        names = [output.name for output in self._session.get_outputs()]
        return dict(zip(names, self._session.run(names, {"image": images}), strict=True))

    def load(self) -> None:
        from eyeground.models.runtime import open_session

        self._session = self._session or open_session(self.weights(), self.gpu)


def shipped(name: str) -> str:
    """The name of a shipped model that no folder of the user's can hide."""
    return SHIPPED_PREFIX + name


def _folder_of(name: str) -> Path:
    """The user's own model folder comes before a shipped model of its name."""
    plain = name.removeprefix(SHIPPED_PREFIX)
    is_own = plain == name and (Path(name) / CARD_FILE).is_file()
    return (
        SHIPPED / plain
        if not is_own and plain.replace("-", "").isalnum() and (SHIPPED / plain).is_dir()
        else Path(name)
    )


def shipped_names() -> list[str]:
    return sorted(card.parent.name for card in SHIPPED.glob(f"*/{CARD_FILE}"))
