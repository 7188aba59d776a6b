"""Vessels, arteries and veins from patches at one field diameter."""

from dataclasses import dataclass
from typing import Any, ClassVar

import cv2
import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from eyeground.core.geometry import Field, Frame, Point
from eyeground.core.images import Picture
from eyeground.datasets.manifest import Sample
from eyeground.imaging.field import find_field
from eyeground.imaging.frames import lit_field, vessel_frame
from eyeground.imaging.normalise import local_contrast
from eyeground.imaging.resample import resample, view
from eyeground.inference.vessels import find_vessels
from eyeground.measure.vessel_graph import VesselType
from eyeground.models.model import Model
from eyeground.readers.pictures import read_picture
from eyeground.training import augment
from eyeground.training.losses.masked import cross_entropy, dice_loss
from eyeground.training.networks.vessel_net import VesselNet
from eyeground.training.recipe import Batch, Example, Recipe

MOST_TAUGHT_A_SET = 60
# The rim of a bright cup looks like a wide vessel, and only a small part of each picture shows it.
AT_THE_DISC = 0.12


@dataclass(frozen=True)
class Traced:
    picture: Picture
    field: Field
    #: Vessel, artery, vein and centreline as the four channels of one 8-bit picture.
    labels: np.ndarray
    #: Where the vessels are densest, which is the disc.
    densest: Point


class Vessels(Recipe):
    """`variety` scales how much patches are disturbed, and `turn_deg` is how far they are turned.

    With `teacher`, that model traces some photographs without masks, which shows the student more cameras
    and diseases. The teacher's types come from its graph, so they hold along each vessel.
    """

    task = "vessels"
    summary = "Segments vessels and tells arteries from veins, at a field diameter of about 1,000 pixels."
    outputs = ("vessel", "kind")
    labels = ("vessel", "artery", "vein")
    limits = (
        "Trained on fields of 30 to 50 degrees.",
        "Vessels narrower than a thousandth of the field are not resolved.",
        "Small vessels far from their trunk are the likeliest to get the wrong type.",
    )
    defaults: ClassVar = {
        "batch": 6,
        "rate": 4e-3,
        "size": 256,
        "field_diameter": 1024,
        "rim_margin": 3,
        "variety": 1.0,
        "turn_deg": 180,
        "teacher": "",
    }
    preprocessing = ("field_diameter", "rim_margin")
    any_size = True
    needs_val = False

    def uses(self, sample: Sample) -> bool:
        return "vessel" in sample.masks or (bool(self.options["teacher"]) and not sample.is_oct)

    def network(self, pretrained: bool) -> nn.Module:
        return VesselNet()

    def prepare(self) -> None:
        teacher = Model(self.options["teacher"]) if self.options["teacher"] else None
        masked = [sample for sample in self.train if "vessel" in sample.masks]
        self.train = masked + self.thinned(
            [row for row in self.train if row not in masked], MOST_TAUGHT_A_SET
        )
        self.images = self.pool(self.train, lambda sample: _load(sample, teacher))

    def example(self, rng: np.random.Generator) -> Example:
        traced = self.images.draw(rng)
        frame, variety = self._patch(traced, rng), self.options["variety"]
        pixels = view(traced.picture, frame)
        inside = lit_field(traced.field, frame, pixels, self.options["rim_margin"])
        if rng.random() < 0.3 * variety:
            pixels = augment.add_lesions(pixels, rng, largest_px=48)
        if rng.random() < 0.8 * variety:
            pixels = augment.vary_colour(pixels, rng, strength=0.7)
        if rng.random() < 0.6 * variety**2:
            pixels = augment.vary_optics(pixels, rng)
        labels = resample(traced.labels, frame, (traced.picture.width, traced.picture.height), sharp=False)
        return {"image": local_contrast(pixels, inside), "labels": labels.transpose(2, 0, 1) * inside}

    def _patch(self, traced: Traced, rng: np.random.Generator) -> Frame:
        field, size, variety = traced.field, self.options["size"], self.options["variety"]
        step = vessel_frame(field, self.options["field_diameter"]).step * np.exp(
            rng.normal(0, 0.13 * variety)
        )
        towards = field.outline.points[rng.integers(len(field.outline.points))]
        centre = np.asarray(field.centre) + (towards - field.centre) * 0.9 * np.sqrt(rng.random())
        if rng.random() < AT_THE_DISC:
            centre = traced.densest + rng.normal(0, 0.2 * size * step, 2)
        angle = rng.uniform(-1, 1) * self.options["turn_deg"]
        return Frame(Point(*centre), step, size, size, angle, mirrored=rng.random() < 0.5)

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        vessel_logits, type_logits = network(batch["image"])
        labels = batch["labels"] / 255
        vessel, centreline = labels[:, :1], labels[:, 3:]
        types = functional.avg_pool2d(labels[:, 1:3], 2)
        traced_type = types.amax(dim=1, keepdim=True)
        # A centreline pixel counts for more, or thin vessels, which have few pixels, would break up.
        emphasis = 1 + centreline
        return {
            "vessel": 2 * cross_entropy(vessel_logits, vessel, emphasis),
            "dice": dice_loss(vessel_logits, vessel, emphasis, axes=(0, 2, 3)),
            "kind": 0.5 * cross_entropy(type_logits, types / (traced_type + 1e-6), traced_type),
        }

    def calibrate(self, model: Model) -> dict[str, Any]:
        return {"vessel": 0.5}


def _load(sample: Sample, teacher: Model | None) -> Traced | None:
    from skimage.morphology import skeletonize

    picture = read_picture(sample.image, full_size=True)
    field = find_field(picture)
    if "vessel" in sample.masks:
        vessel = sample.mask("vessel")
        has_types = "artery" in sample.masks and "vein" in sample.masks
        types = [sample.mask(name) if has_types else np.zeros_like(vessel) for name in ("artery", "vein")]
    elif teacher and (found := find_vessels(teacher, picture, field, mirrored=False)):
        guess = found.labels_on(Frame.whole(picture.width, picture.height))
        vessel, types = (
            guess > 0,
            [np.isin(guess, (each, VesselType.CROSSING)) for each in (VesselType.ARTERY, VesselType.VEIN)],
        )
    else:
        return None
    labels = cv2.merge([mask.astype(np.uint8) * 255 for mask in (vessel, *types, skeletonize(vessel))])
    coarse = cv2.GaussianBlur(cv2.resize(labels[..., 0], (32, 32), interpolation=cv2.INTER_AREA), (0, 0), 1.5)
    densest = (np.array(cv2.minMaxLoc(coarse)[3]) + 0.5) / 32 * (picture.width, picture.height)
    return Traced(picture, field, labels, Point(*densest))
