"""Which tasks a run does, and with which models."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from eyeground.core.errors import WrongCall
from eyeground.models.model import SHIPPED, Model

TASKS = ("disc", "glaucoma", "vessels", "oct")
#: Every step that has a model. The shipped default of each has the step's name.
STEPS = ("triage", "landmarks", *TASKS)


@dataclass(frozen=True)
class Choice:
    """What users choose. It is small enough to travel to a worker with every file."""

    tasks: tuple[str, ...]
    models: tuple[tuple[str, str], ...]
    gpu: bool = False

    @classmethod
    def of(
        cls, tasks: str | Iterable[str] | None, models: Mapping[str, str | Path] | None, gpu: bool = False
    ) -> "Choice":
        words = TASKS if tasks is None else tasks.split(",") if isinstance(tasks, str) else tasks
        chosen = {word.strip().lower() for word in words} - {""}
        if not chosen or chosen - set(TASKS):
            raise WrongCall(
                f"the tasks are {', '.join(TASKS)}, not {', '.join(sorted(chosen - set(TASKS))) or 'none'}"
            )
        models = models or {}
        if unknown := set(models) - set(STEPS):
            raise WrongCall(
                f"a model can be chosen for {', '.join(STEPS)}, not for {', '.join(sorted(unknown))}"
            )
        folders = tuple((step, str(Model(name).folder.absolute())) for step, name in sorted(models.items()))
        return cls(tuple(task for task in TASKS if task in chosen), folders, gpu)


class Lineup:
    """The models of a `Choice`. Their weights load when they are first needed."""

    def __init__(self, choice: Choice) -> None:
        self.tasks = choice.tasks
        self.models = {step: Model(dict(choice.models).get(step, step), choice.gpu) for step in STEPS}
        for step, model in self.models.items():
            if model.card.task != step:
                raise WrongCall(f"{model.folder} is a model for {model.card.task}, not for {step}")

    def __getitem__(self, step: str) -> Model:
        return self.models[step]

    def check(self) -> None:
        """Refuse, before any work is done, the user's own models if they can't run."""
        for model in self.models.values():
            if model.gpu or not model.folder.is_relative_to(SHIPPED):
                model.load()

    def basis(self, kind: str | None) -> dict[str, str]:
        """The tasks and models on which the result for a picture of this kind depends."""
        tasks = [task for task in self.tasks if kind and (task == "oct") == (kind == "oct")]
        steps = (
            ["triage", *tasks] if kind == "oct" or (kind and not tasks) else ["triage", "landmarks", *tasks]
        )
        if set(tasks) - {"oct"}:
            steps.append("disc")
        return {"tasks": ",".join(tasks)} | {step: self[step].fingerprint for step in steps}


def lineup_for(choice: Choice) -> Lineup:
    """Shared between calls, until one of the chosen models is trained anew."""
    return _cached_lineup(choice, tuple(repr(Model(folder).card) for _, folder in choice.models))


@lru_cache(maxsize=2)
def _cached_lineup(choice: Choice, cards: tuple[str, ...]) -> Lineup:
    return Lineup(choice)
