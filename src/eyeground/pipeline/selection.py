"""Which tasks a run does, and with which models."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from eyeground.core.errors import WrongCall
from eyeground.core.version import __version__
from eyeground.models.model import Model, shipped
from eyeground.pipeline.fingerprints import code_fingerprint, digest
from eyeground.tasks.catalogue import OPTIONAL, TASKS

WITH_MODELS = tuple(task.name for task in TASKS if task.has_model)
OTHER_WORKER = (
    "a worker has another version of Eyeground or other models than this command, so the run is refused"
)


@dataclass(frozen=True)
class Selection:
    """What users choose. It is small enough to travel to a worker with every file."""

    tasks: tuple[str, ...]
    #: Task and model, where the user named one.
    own_models: tuple[tuple[str, str], ...]
    gpu: bool
    #: Of the version, the code and the models, as they were where the selection was made.
    fingerprint: str

    @classmethod
    def of(
        cls, tasks: str | Iterable[str] | None, models: Mapping[str, str | Path] | None, gpu: bool = False
    ) -> Selection:
        words = OPTIONAL if tasks is None else tasks.split(",") if isinstance(tasks, str) else tasks
        chosen = {word.strip().lower() for word in words} - {""}
        if not chosen or chosen - set(OPTIONAL):
            wrong = ", ".join(sorted(chosen - set(OPTIONAL))) or "none"
            raise WrongCall(f"the tasks are {', '.join(OPTIONAL)}, not {wrong}")
        models = models or {}
        if unknown := set(models) - set(WITH_MODELS):
            raise WrongCall(
                f"a model can be chosen for {', '.join(WITH_MODELS)}, not for {', '.join(sorted(unknown))}"
            )
        own = tuple((task, Model(name).address) for task, name in sorted(models.items()))
        return cls(
            tuple(name for name in OPTIONAL if name in chosen), own, gpu, ModelSet(own, gpu).fingerprint
        )

    def models(self) -> ModelSet:
        """Raises `WrongCall` in a process that has other code or models, as a cluster's worker may."""
        return _model_set(self.own_models, self.gpu, self.fingerprint)


class ModelSet(dict[str, Model]):
    """Each task's model by the task's name. The weights load when they are first needed."""

    def __init__(self, own: Iterable[tuple[str, str]], gpu: bool) -> None:
        addresses = {name: shipped(name) for name in WITH_MODELS} | dict(own)
        super().__init__({name: Model(address, gpu) for name, address in addresses.items()})
        for name, model in self.items():
            if model.card.task != name:
                raise WrongCall(f"{model.folder} is a model for {model.card.task}, not for {name}")
        #: By task: of all that decides its findings, which includes the tasks that it needs.
        self.fingerprints: dict[str, str] = {}
        for task in TASKS:
            self.fingerprints[task.name] = digest(
                code_fingerprint(type(task).__module__, "readers.inputs"),
                task.has_model and self[task.name].fingerprint,
                [self.fingerprints[needed.name] for needed in task.needs],
            )
        self.fingerprint = digest(__version__, code_fingerprint("pipeline.analysis"), self.fingerprints)

    def check(self) -> None:
        """Refuse, before any work is done, the user's own models if they can't run."""
        for model in self.values():
            if model.gpu or not model.is_shipped:
                model.load()


@lru_cache(maxsize=2)
def _model_set(own: tuple[tuple[str, str], ...], gpu: bool, fingerprint: str) -> ModelSet:
    if (models := ModelSet(own, gpu)).fingerprint != fingerprint:
        raise WrongCall(OTHER_WORKER)
    return models
