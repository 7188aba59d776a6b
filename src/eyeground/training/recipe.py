"""What a training method must give the trainer."""

import copy
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from eyeground.core.errors import WrongCall
from eyeground.datasets.manifest import Sample
from eyeground.models.model import Model
from eyeground.training.spill import spilled

Example = dict[str, np.ndarray]
Batch = dict[str, Tensor]


class Recipe(ABC):
    """A network, its examples and its named loss terms.

    The network takes a batch of prepared images and returns a tuple in the order of `outputs`. Weights
    under its `encoder` attribute count as pretrained.
    """

    task: ClassVar[str]
    summary: ClassVar[str]
    outputs: ClassVar[tuple[str, ...]]
    labels: ClassVar[tuple[str, ...]] = ()
    limits: ClassVar[tuple[str, ...]] = ()
    #: Options that `--set` may change, with their defaults; `batch`, `rate` and `size` are required.
    defaults: ClassVar[dict[str, Any]]
    #: The options that analysis needs in order to prepare an image. They go on the card.
    preprocessing: ClassVar[tuple[str, ...]] = ("size",)
    #: The values that some options are limited to.
    choices: ClassVar[Mapping[str, Sequence[Any]]] = {}
    #: Whether analysis runs the network on other sizes than it was trained on.
    any_size: ClassVar[bool] = False
    needs_val: ClassVar[bool] = True
    #: The processes that draw examples, beside the one that trains.
    workers = 0
    #: In `losses`, the share of the budget that is spent.
    progress = 0.0

    def __init__(
        self,
        samples: Sequence[Sample],
        options: Mapping[str, Any],
        weights: Mapping[str, float],
        calibrates: bool = True,
    ):
        self.samples = samples
        self.options = options
        self.weights = weights
        #: The model that the run starts from, if any.
        self.parent: Model | None = None
        #: The rows that `prepare` really took. The card counts these.
        self.learnt_from: list[Sample] = []
        self.train = [sample for sample in samples if sample.split == "train" and self.uses(sample)]
        self.val = [sample for sample in samples if sample.split == "val" and self.uses(sample)]
        if not self.train:
            raise WrongCall(f"no row of the train split has the labels for the task {self.task}")
        if calibrates and self.needs_val and not self.val:
            raise WrongCall(f"the task {self.task} is calibrated on the val split, which has no labelled row")
        for split, rows in (("train", self.train), ("val", self.val)):
            if (
                calibrates
                and len(classes := {self.classes(sample) for sample in rows}) == 1
                and None not in classes
            ):
                raise WrongCall(f"the {split} split has one class only, that of {rows[0].place}")

    @abstractmethod
    def uses(self, sample: Sample) -> bool:
        """Whether the row has a label that this recipe learns from."""

    @abstractmethod
    def network(self, pretrained: bool) -> nn.Module: ...

    def mentor(self, encoder: str, pretrained: bool) -> nn.Module:
        """A network with the same outputs on a larger encoder; see `training.mentor`."""
        larger = copy.copy(self)
        larger.options = {**self.options, "encoder": encoder}
        return larger.network(pretrained)

    @abstractmethod
    def prepare(self) -> None:
        """Read the training images, usually into a `pool`."""

    @abstractmethod
    def example(self, rng: np.random.Generator) -> Example:
        """One augmented example, with the network's input under `image`."""

    @abstractmethod
    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        """Weighted loss terms; the trainer minimises their sum."""

    def calibrate(self, model: Model) -> dict[str, Any]:
        """The card's thresholds, if its task has any, from the exported model on the validation split."""
        return {}

    def validate(self, network: nn.Module) -> dict[str, float]:
        """Figures for the log, from the network as it is midway. They are outside the time budget."""
        return {}

    def classes(self, sample: Sample) -> str | None:
        """The row's class, if the recipe is a classifier."""
        return None

    def input_shape(self) -> tuple[int, ...]:
        return 3, self.options["size"], self.options["size"]

    @staticmethod
    def thinned(samples: Sequence[Sample], most_a_set: int) -> list[Sample]:
        """Evenly spaced rows, at most so many of each data set."""
        sets = defaultdict(list)
        for sample in samples:
            sets[sample.dataset].append(sample)
        return [sample for rows in sets.values() for sample in rows[:: math.ceil(len(rows) / most_a_set)]]

    def pool[Item](self, samples: Sequence[Sample], load: Callable[[Sample], Item | None]) -> Pool[Item]:
        groups = defaultdict(list)
        with ThreadPoolExecutor(self.workers + 1) as threads:
            items = spilled(threads.map(load, samples))
        for sample, item in zip(samples, items, strict=True):
            if item is not None:
                groups[sample.dataset].append(item)
                self.learnt_from.append(sample)
        return Pool([(items, self.weights.get(name, 1.0)) for name, items in groups.items()])


def answers(network: nn.Module, images: Sequence[np.ndarray], batch: int = 16) -> list[Tensor]:
    """Each of the network's outputs for all of the prepared images."""
    device = next(network.parameters()).device
    batches = (torch.from_numpy(np.stack(images[at : at + batch])) for at in range(0, len(images), batch))
    parts = [network(each.to(device, torch.float32, memory_format=torch.channels_last)) for each in batches]
    return [torch.cat(output).cpu() for output in zip(*parts, strict=True)]


class Pool[Item]:
    """Draws groups by weight and then an item, so that a large data set does not drown a small one."""

    def __init__(self, groups: Sequence[tuple[Sequence[Item], float]]) -> None:
        if not groups:
            raise WrongCall("none of the training images can be used")
        self.groups = [items for items, _ in groups]
        self.shares = np.array([weight for _, weight in groups]) / sum(weight for _, weight in groups)

    def draw(self, rng: np.random.Generator) -> Item:
        items = self.groups[rng.choice(len(self.groups), p=self.shares)]
        return items[int(rng.integers(len(items)))]
