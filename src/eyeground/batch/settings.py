"""The settings that a result folder remembers from one run to the next."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from eyeground.core.errors import WrongCall

#: As `--forget` takes them, which is as the options are called.
FORGETTABLE = ("metadata", "refer-above", "model", "dicom", "folder-volumes", "excel", "overlays")


@dataclass(frozen=True)
class Settings:
    #: The latest table. What it said is kept with each picture, and the file is not read again.
    metadata: str | None = None
    refer_above: float | None = None
    model: Mapping[str, str] = field(default_factory=dict)
    dicom: bool = False
    folder_volumes: bool = False
    excel: bool = False
    overlays: bool = False

    def to_record(self) -> dict[str, Any]:
        return {
            "metadata": self.metadata,
            "refer_above": self.refer_above,
            "model": dict(self.model),
            "dicom": self.dicom,
            "folder_volumes": self.folder_volumes,
            "excel": self.excel,
            "overlays": self.overlays,
        }

    def over(self, stored: Mapping[str, Any], forget: Collection[str]) -> tuple[Settings, list[str]]:
        """These settings, filled up with the stored ones, and those as options."""
        kept = {
            name: value for name, value in stored.items() if _option(name) not in forget and _is_set(value)
        }
        given = {name: value for name, value in self.to_record().items() if _is_set(value)}
        models = {task: name for task, name in kept.pop("model", {}).items() if task not in self.model}
        used = [
            f"--{_option(name)}" + ("" if value is True else f" {value}")
            for name, value in kept.items()
            if name not in given
        ]
        used += [f"--model {task}={name}" for task, name in models.items()]
        merged: dict[str, Any] = kept | given | {"model": models | dict(self.model)}
        return Settings(**merged), used


def to_forget(text: str | None) -> set[str]:
    words = {word.strip().lower().replace("_", "-") for word in (text or "").split(",")} - {""}
    if words - {"all", *FORGETTABLE}:
        raise WrongCall(f"--forget takes all, or some of {', '.join(FORGETTABLE)}")
    return set(FORGETTABLE) if "all" in words else words


def _option(name: str) -> str:
    return name.replace("_", "-")


def _is_set(value: Any) -> bool:
    return value is not None and value is not False and value != {}
