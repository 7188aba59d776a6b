"""Batches of examples, drawn in this process or by workers."""

from collections.abc import Iterator
from itertools import count

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from eyeground.training.recipe import Batch, Recipe


class Batches(Dataset[dict[str, torch.Tensor]]):
    """A step's batch depends on its number alone, so neither resuming nor the workers change what a run sees."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        self.recipe, self.seed = recipe, seed

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self.seed, step])
        examples = [self.recipe.example(rng) for _ in range(self.recipe.options["batch"])]
        return {name: torch.from_numpy(np.stack([each[name] for each in examples])) for name in examples[0]}

    def from_step(self, step: int, device: torch.device) -> Iterator[Batch]:
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=count(step),
            num_workers=self.recipe.workers,
            worker_init_fn=_use_one_thread,
            pin_memory=device.type == "cuda",
        )
        for drawn in loader:
            batch = {name: values.to(device, non_blocking=True).float() for name, values in drawn.items()}
            batch["image"] = batch["image"].contiguous(memory_format=torch.channels_last)
            yield batch


def _use_one_thread(worker: int) -> None:
    cv2.setNumThreads(0)
