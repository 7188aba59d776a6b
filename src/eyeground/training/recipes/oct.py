"""Normal, AMD or oedema from a straightened B-scan, by joint decision."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from eyeground.datasets.manifest import Sample
from eyeground.imaging.retina import Retina, find_retina, strip_input
from eyeground.inference.oct import DIAGNOSES, NORMAL, OTHER, joint_chances, read_slice
from eyeground.models.model import Model
from eyeground.readers.pictures import read_picture
from eyeground.readers.pixels import to_grey
from eyeground.training import augment_oct
from eyeground.training.networks.joint_decision import JointDecisionNet
from eyeground.training.networks.pretrained import Encoder
from eyeground.training.recipe import Batch, Example, Pool, Recipe

CLASSES = np.eye(len(DIAGNOSES) + 1)
EDEMA = DIAGNOSES.index("edema")


@dataclass(frozen=True)
class Scan:
    retina: Retina
    #: 1 for each class that the label leaves possible.
    allowed: np.ndarray


class Oct(Recipe):
    """Each head's loss is weighted like its vote: by the validation error of `--start-from`, if it has one."""

    task = "oct"
    summary = "Tells normal, AMD and oedema apart in a macular B-scan, by the joint decision of three heads."
    outputs = ("heads", "evidence")
    labels: ClassVar[tuple[str, ...]] = (*DIAGNOSES, "other")
    limits: ClassVar[tuple[str, ...]] = (
        "The labelled scans are few, clear and through the fovea.",
        "Other diseases were learnt only from drawn holes and detachments; a subtle one, such as an "
        "epiretinal membrane, may be called normal.",
        "AMD means drusen or choroidal neovascularisation; oedema means diabetic macular oedema.",
    )
    defaults: ClassVar[dict[str, Any]] = {
        "batch": 12,
        "rate": 1e-3,
        "encoder_rate": 6e-4,
        "size": 128,
        "width": 256,
        "encoder": "mobilenetv3_large_100.ra_in1k",
    }
    preprocessing = ("size", "width")

    def uses(self, sample: Sample) -> bool:
        return sample.is_oct

    def classes(self, sample: Sample) -> str:
        return str(_allowed(sample))

    def network(self, pretrained: bool) -> nn.Module:
        return JointDecisionNet(
            Encoder(self.options["encoder"], pretrained, channels=1), 3, diseases=len(CLASSES) - 1
        )

    def input_shape(self) -> tuple[int, ...]:
        return 1, self.options["size"], self.options["width"]

    def prepare(self) -> None:
        self.scans: Pool[Scan] = self.pool(self.train, _load)

    def example(self, rng: np.random.Generator) -> Example:
        scan = self.scans.draw(rng)
        retina, allowed = augment_oct.vary_framing(scan.retina, rng), scan.allowed
        width, height, choice = self.options["width"], self.options["size"], rng.random()
        if allowed[NORMAL] and choice < 0.25:
            strip = augment_oct.beside_the_fovea(retina, rng, width, height)
        else:
            strip = retina.strip(width, height)
        if allowed[NORMAL] and choice > 0.85:
            strip, allowed = augment_oct.draw_other_disease(strip, rng), CLASSES[OTHER]
        if rng.random() < 0.85:
            strip = augment_oct.vary_scanner(strip, rng)
        return {"image": strip_input(strip[:, :: rng.choice([-1, 1])]), "allowed": allowed}

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        log_chances = network(batch["image"])[0].log_softmax(dim=2)
        likelihood = (log_chances + batch["allowed"][:, None].log()).logsumexp(dim=2)
        smoothed = -(0.98 * likelihood + 0.02 * log_chances.mean(dim=2)).mean(dim=0)
        weights = self.parent_thresholds.get("head_weights", (0.2, 0.4, 0.4))
        return {f"head{depth}": weight * smoothed[depth] for depth, weight in enumerate(weights)}

    def calibrate(self, model: Model) -> dict[str, Any]:
        scans = [scan for sample in self.val if (scan := _load(sample))]
        logits = np.array([read_slice(model, scan.retina).head_logits for scan in scans])
        allowed = np.array([scan.allowed for scan in scans])
        wrong = 1 - np.take_along_axis(allowed, logits.argmax(axis=2), axis=1)
        errors = (wrong.sum(axis=0) + 0.5) / (len(wrong) + 1)
        fitted: dict[str, Any] = {
            "head_errors": errors.round(4).tolist(),
            "head_weights": head_weights(errors).tolist(),
        }

        def surprise(temperature: float) -> float:
            chances = joint_chances(logits, fitted | {"temperature": temperature})
            return -float(np.log((chances * allowed).sum(axis=1)).mean())

        # A small validation set without a mistake would ask for unbounded confidence.
        fitted["temperature"] = float(min(np.arange(0.7, 3, 0.05).round(2), key=surprise))
        return fitted | {"least_normal": 0.6, "least_disease": 0.45, "least_vote": 0.5}


def head_weights(errors: np.ndarray) -> np.ndarray:
    """The multi-class boosting weight log((1 - e) / e) + log 2, normalised."""
    weights = np.maximum(np.log((1 - errors) / errors) + np.log(2), 1e-3)
    return (weights / weights.sum()).round(4)


def _allowed(sample: Sample) -> np.ndarray:
    if "diagnosis" in sample.labels:
        return CLASSES[Oct.labels.index(sample.labels["diagnosis"])]
    return CLASSES[EDEMA] if sample.numbers["edema"] else CLASSES[:EDEMA].sum(axis=0)


def _load(sample: Sample) -> Scan | None:
    retina = find_retina(to_grey(read_picture(sample.image).pixels))
    return Scan(retina, _allowed(sample)) if retina else None
