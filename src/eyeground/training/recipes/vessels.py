"""Vessels, arteries and veins, from patches at one field diameter."""

from collections import defaultdict
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from eyeground.core import metrics
from eyeground.core.geometry import Frame, Point
from eyeground.datasets.manifest import Sample
from eyeground.imaging.frames import lit_field, vessel_frame
from eyeground.imaging.normalise import local_contrast
from eyeground.imaging.resample import view
from eyeground.inference.vessels import vessel_input
from eyeground.models.model import Model
from eyeground.training import augment
from eyeground.training.calibration import best_mask_level
from eyeground.training.export import stored_weights
from eyeground.training.losses.masked import cross_entropy, dice_loss
from eyeground.training.mentor import MENTOR_DEFAULTS, mentors_of, total, trust
from eyeground.training.networks.pretrained import Encoder
from eyeground.training.networks.vessel_net import NarrowUNet, VesselMentor, VesselNet
from eyeground.training.recipe import Batch, Example, Recipe, answers
from eyeground.training.tracings import Tracing, load_tracing

MOST_UNTRACED_A_SET = {"teacher": 60, "mentors": 150}
# The rim of a bright cup looks like a wide vessel, and only a small part of each picture shows it.
AT_THE_DISC = 0.12
LARGEST_LESION_PX = 60
MOST_FITTED_A_SET = 10


class Vessels(Recipe):
    """Patches are disturbed and softened while their labels stay, so that the answer follows the eye, not the camera.

    `variety` scales how much patches are disturbed, and `turn_deg` is how far most are turned. Photographs without
    masks show it more cameras and diseases: `mentors` answer for them, or a `teacher` model traces them beforehand.
    The teacher also says which vessels are arteries where a mask does not.
    """

    task = "vessels"
    summary = "Segments vessels and tells arteries from veins, on a field of 1,024 pixels."
    outputs = ("vessel", "kind")
    labels = ("vessel", "artery", "vein")
    limits = (
        "Trained on fields of 30 to 50 degrees.",
        "Vessels narrower than a thousandth of the field are not resolved.",
        "Small vessels far from their trunk are the likeliest to get the wrong type.",
    )
    defaults: ClassVar = {
        "batch": 3,
        "rate": 4e-3,
        # On smaller patches the deepest layers always see the edge, and then misjudge widths in a whole picture.
        "size": 512,
        "field_diameter": 1024,
        "rim_margin": 2,
        "variety": 1.0,
        "turn_deg": augment.USUAL_TURN_DEG,
        "teacher": "",
        # For the end of a training: a few patches give the batch norms other statistics than analysis has.
        "fixed_norms": 0,
        **MENTOR_DEFAULTS,
    }
    preprocessing = ("field_diameter", "rim_margin")
    any_size = True
    needs_val = False

    def uses(self, sample: Sample) -> bool:
        is_taught = bool(self.options["teacher"] or self.options["mentors"])
        return "vessel" in sample.masks or (is_taught and not sample.is_oct)

    def network(self, pretrained: bool) -> nn.Module:
        is_narrow = self.parent and "head.bias" in stored_weights(self.parent)
        return NarrowUNet() if is_narrow else VesselNet()

    def mentor(self, encoder: str, pretrained: bool) -> nn.Module:
        return VesselMentor(Encoder(encoder, pretrained))

    def prepare(self) -> None:
        teacher = Model(self.options["teacher"]) if self.options["teacher"] else None
        untraced = [sample for sample in self.train if "vessel" not in sample.masks]
        self.train = [sample for sample in self.train if "vessel" in sample.masks]
        self.train += self.thinned(untraced, MOST_UNTRACED_A_SET["teacher" if teacher else "mentors"])
        self.images = self.pool(self.train, lambda sample: load_tracing(sample, teacher))

    def example(self, rng: np.random.Generator) -> Example:
        tracing = self.images.draw(rng)
        frame = self._patch(tracing, rng)
        pixels = view(tracing.picture, frame)
        inside = lit_field(tracing.field, frame, pixels, self.options["rim_margin"])
        example = {
            "image": local_contrast(self._disturbed(pixels, rng), inside),
            "inside": inside[None],
            "labels": tracing.labels_on(frame).transpose(2, 0, 1),
            "is_traced": np.full((1, 1, 1), tracing.labels is not None),
        }
        return example | ({"clean": local_contrast(pixels, inside)} if self.options["mentors"] else {})

    def _disturbed(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        lesions, colour, optics = rng.random(3) < self.options["variety"] * np.array([0.2, 0.65, 0.7])
        if lesions:
            pixels = augment.add_lesions(pixels, rng, LARGEST_LESION_PX)
        if colour:
            pixels = augment.vary_colour(pixels, rng, 0.7)
        return augment.vary_optics(pixels, rng, worst_reduction=2.6) if optics else pixels

    def _patch(self, tracing: Tracing, rng: np.random.Generator) -> Frame:
        field, size, variety = tracing.field, self.options["size"], self.options["variety"]
        step = vessel_frame(field, self.options["field_diameter"]).step * np.exp(
            rng.normal(0, 0.13 * variety)
        )
        towards = field.outline.points[rng.integers(len(field.outline.points))]
        reach = max(1 - 0.5 * size / self.options["field_diameter"], 0) * np.sqrt(rng.random())
        centre = np.asarray(field.centre) + (towards - field.centre) * reach
        if tracing.densest and rng.random() < AT_THE_DISC:
            centre = tracing.densest + rng.normal(0, 0.2 * size * step, 2)
        angle = augment.mostly_upright(rng, self.options["turn_deg"])
        return Frame(Point(*centre), step, size, size, angle, mirrored=rng.random() < 0.5)

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        if self.options["fixed_norms"]:
            network.eval()
            for mentor in mentors_of(network):
                mentor.train()
        ours = [each.float() for each in network(batch["image"])]
        terms = _against_labels(ours, batch)
        for number, mentor in enumerate(mentors_of(network), 1):
            theirs = [each.float() for each in mentor(batch["clean"])]
            terms[f"mentor{number}"] = total([_against_labels(theirs, batch)])
            terms[f"taught{number}"] = trust(self.progress) * _against_mentor(
                ours, [each.detach() for each in theirs], batch
            )
        return terms

    def validate(self, network: nn.Module) -> dict[str, float]:
        figures = defaultdict(list)
        for name, image, labels in self._checked:
            vessel, kind = (each[0].numpy() for each in answers(network, [image]))
            found, is_artery = (
                (vessel[0] > 0) & image.any(axis=0),
                np.kron(kind[0] > kind[1], np.ones((2, 2), bool)),
            )
            figures[f"val_dice_{name}"].append(metrics.dice(found, labels[..., 0]))
            if (typed := labels[..., 1] != labels[..., 2]).any():
                figures[f"val_type_accuracy_{name}"].append(
                    (is_artery == labels[..., 1])[typed & found].mean()
                )
        return {name: float(np.mean(values)) for name, values in figures.items()}

    @cached_property
    def _checked(self) -> list[tuple[str, np.ndarray, np.ndarray]]:
        return [self._check(sample) for sample in self.val if "vessel" in sample.masks]

    def _check(self, sample: Sample) -> tuple[str, np.ndarray, np.ndarray]:
        tracing = load_tracing(sample, None)
        assert tracing
        image, _, frame = vessel_input(self.options, tracing.picture, tracing.field, mirrored=False)
        return sample.dataset, image, tracing.labels_on(frame) > 127

    def calibrate(self, model: Model) -> dict[str, Any]:
        """A few `val` pictures give their tracer's habit, so the level is fitted on some of `train` as well."""
        traced = [sample for sample in self.train if "vessel" in sample.masks]
        checked = self._checked + [self._check(sample) for sample in self.thinned(traced, MOST_FITTED_A_SET)]
        maps = [
            (np.where(image.any(axis=0), model.run(image[None])["vessel"][0, 0], -np.inf), labels[..., 0])
            for _, image, labels in checked
        ]
        weights = [self.weights.get(name, 1.0) for name, _, _ in checked]
        return {"vessel": best_mask_level(maps, weights) if maps else 0.5}


def _against_labels(outputs: list[Tensor], batch: Batch) -> dict[str, Tensor]:
    vessel_logits, type_logits = outputs
    labels = batch["labels"] * batch["inside"] / 255
    types = functional.avg_pool2d(labels[:, 1:3], 2)
    traced_type = types.amax(dim=1, keepdim=True)
    # A centreline pixel counts for more, or thin vessels, which have few pixels, would break up.
    emphasis = (1 + 0.5 * labels[:, 3:]) * batch["is_traced"]
    return {
        "vessel": 2 * cross_entropy(vessel_logits, labels[:, :1], emphasis),
        "dice": dice_loss(vessel_logits, labels[:, :1], emphasis, axes=(0, 1, 2, 3)),
        "kind": 0.5 * cross_entropy(type_logits, types / (traced_type + 1e-6), traced_type),
    }


def _against_mentor(ours: list[Tensor], theirs: list[Tensor], batch: Batch) -> Tensor:
    chance = theirs[0].sigmoid() * batch["inside"]
    loss = 3 * cross_entropy(ours[0], chance, torch.ones_like(chance))
    return loss + 0.7 * cross_entropy(ours[1], theirs[1].sigmoid(), functional.avg_pool2d(chance, 2))
