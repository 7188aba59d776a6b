"""A straightened B-scan's diagnosis and its finer name, by joint decision."""

from collections import defaultdict
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from eyeground.core import metrics
from eyeground.core.diagnoses import DIAGNOSES, DRY_AMD, FINDINGS, NORMAL, OTHER, WET_AMD, finding_of
from eyeground.datasets.manifest import Sample
from eyeground.imaging.retina import strip_input
from eyeground.inference.oct import NAMES, read_slice
from eyeground.models.model import Model
from eyeground.training import augment_oct, draw_oct
from eyeground.training.mentor import MENTOR_DEFAULTS, SOFTENING, mentors_of, trust
from eyeground.training.networks.joint_decision import NamingNet
from eyeground.training.networks.pretrained import Encoder
from eyeground.training.recipe import Batch, Example, Pool, answers
from eyeground.training.recipes.joint_vote import JointVote, allowed_diagnoses, load_scan

#: Of the heads' losses, from the finest to the deepest.
HEAD_SHARES = (0.1, 0.35, 0.55)
SMOOTHING = 0.02
SURE_OF_NAME = 0.8
# Healthy scans are also what off-centre slices and drawn diseases are made from.
HEALTHY_WEIGHT = 2.5


class Sheet(NamedTuple):
    dataset: str
    pixels: np.ndarray
    #: 1 for each diagnosis, and for each finer name, that the label leaves possible.
    allowed: np.ndarray
    names: np.ndarray

    @property
    def is_healthy(self) -> bool:
        return self.allowed[NORMAL] == self.allowed.sum()


class Oct(JointVote):
    """Learns from whatever a row says: a diagnosis, its `subtype`, or only whether there is oedema.

    Of the healthy examples, the share `beside` leaves out the fovea, and the share `drawn` gets a drawn disease.
    `blended` is the share of examples that are laid over another, and `imitation` weighs how closely the
    network's features must follow its mentors'. A `teacher` gives the finer names that rows lack, so that a
    model that is adapted keeps them.
    """

    summary = "Names the disease in a macular B-scan, by the joint decision of three heads."
    outputs = ("heads", "evidence", "findings")
    labels = DIAGNOSES
    limits = (
        "The labelled scans are few, clear and through the fovea; healthy slices beside it were learnt from drawings.",
        "Wet and dry AMD were labelled on one scanner, and dry meant drusen, not atrophy.",
        "Artery occlusion and central serous disease were each seen on one scanner, and otherwise drawn.",
        "It names the cause of an oedema poorly: a vein occlusion is often called diabetic.",
        "A disease that it has no name for may get the nearest name, or be called normal.",
    )
    defaults: ClassVar[dict[str, Any]] = {
        "batch": 12,
        "rate": 1e-3,
        "encoder_rate": 6e-4,
        "size": 128,
        "width": 256,
        "encoder": "mobilenetv3_large_100.ra_in1k",
        "beside": 0.3,
        "drawn": 0.2,
        "blended": 0.25,
        "imitation": 1.0,
        "teacher": "",
        **MENTOR_DEFAULTS,
    }

    def uses(self, sample: Sample) -> bool:
        return sample.is_oct

    def network(self, pretrained: bool) -> nn.Module:
        encoder = Encoder(self.options["encoder"], pretrained, channels=1)
        return NamingNet(encoder, len(HEAD_SHARES), len(DIAGNOSES) - 1, len(NAMES))

    def mentor(self, encoder: str, pretrained: bool) -> nn.Module:
        return NamingNet(Encoder(encoder, pretrained, channels=1), 2, len(DIAGNOSES) - 1, len(NAMES))

    def prepare(self) -> None:
        """A label is drawn by the root of its count in its set, so that rare diseases are seen often enough."""
        self.teacher = Model(self.options["teacher"]) if self.options["teacher"] else None
        groups = defaultdict(list)
        for sheet in chain(*self.pool(self.train, self._load).groups):
            groups[sheet.dataset, *sheet.allowed, *sheet.names].append(sheet)
        self.sheets = Pool([(sheets, self._weight(sheets[0], len(sheets))) for sheets in groups.values()])

    def _weight(self, sheet: Sheet, count: int) -> float:
        return self.weights.get(sheet.dataset, 1.0) * count**0.5 * (HEALTHY_WEIGHT if sheet.is_healthy else 1)

    def _load(self, sample: Sample) -> Sheet | None:
        if not (scan := load_scan(sample)):
            return None
        pixels = augment_oct.sheet_of(scan.retina, self.options["width"], self.options["size"])
        names = _allowed_names(sample)
        if self.teacher and not scan.allowed[NORMAL] and not _finding(sample):
            sure = read_slice(self.teacher, scan.retina).names[scan.allowed.argmax()] >= SURE_OF_NAME
            names = sure.astype(np.float32) if sure.any() else names
        return Sheet(sample.dataset, pixels, scan.allowed, names)

    def example(self, rng: np.random.Generator) -> Example:
        sheet, choice = self.sheets.draw(rng), rng.random()
        allowed, names = sheet.allowed, sheet.names
        is_beside = sheet.is_healthy and choice < self.options["beside"]
        strip = augment_oct.cut_strip(
            sheet.pixels, rng, self.options["width"], self.options["size"], is_beside
        )
        if is_beside and rng.random() < 0.7:
            strip = draw_oct.draw_arcades(strip, rng)
        if sheet.is_healthy and choice > 1 - self.options["drawn"]:
            strip, name = draw_oct.draw_disease(strip, rng)
            allowed, names = np.eye(len(DIAGNOSES), dtype=np.float32)[OTHER], _one_of((name,))
        if rng.random() < 0.85:
            strip = augment_oct.vary_scanner(strip, rng)
        own_share = rng.uniform(0.5, 1) if rng.random() < self.options["blended"] else 1.0
        return {
            "image": strip_input(strip),
            "allowed": allowed,
            "names": names,
            "own": np.array(own_share, np.float32),
        }

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        image = batch["image"].roll(1, 0).lerp(batch["image"], batch["own"][:, None, None, None])
        heads, names, features = _read(network, image)
        terms = {"labels": _label_loss(heads, names, batch)}
        if not (taught := [_read(mentor, image) for mentor in mentors_of(network)]):
            return terms
        terms["mentors"] = torch.stack([_label_loss(*answer[:2], batch) for answer in taught]).sum()
        with torch.no_grad():
            diagnosis = torch.cat([answer[0] for answer in taught], dim=1).mean(dim=1, keepdim=True)
            name = torch.stack([answer[1] for answer in taught]).mean(dim=0)
            likeness = torch.stack([_likeness(answer[2]) for answer in taught]).mean(dim=0)
        terms["taught"] = trust(self.progress) * (
            _over_heads(_divergence(heads, diagnosis)) + 0.5 * _divergence(names, name).mean()
        )
        terms["imitation"] = self.options["imitation"] * _divergence(_likeness(features), likeness, 1).mean()
        return terms

    def validate(self, network: nn.Module) -> dict[str, float]:
        if not (images := self.val_images):
            return {}
        heads, _, names = answers(network, list(images.values()), 64)
        chances = heads[:, -2:].softmax(dim=2).mean(dim=1).numpy()
        allowed = np.array([allowed_diagnoses(sample) for sample in images])
        is_right = allowed[np.arange(len(allowed)), chances.argmax(axis=1)]
        sets = np.array([sample.dataset for sample in images])
        classes = np.array(
            [str(sample.labels.get("diagnosis", sample.numbers.get("edema"))) for sample in images]
        )
        figures = {"val_loss": -float(np.log((chances * allowed).sum(axis=1)).mean())}
        for name in np.unique(sets):
            figures[f"recall_{name}"] = metrics.balanced_accuracy(
                classes[sets == name], is_right[sets == name]
            )
        findings = np.array([_finding(sample) or "" for sample in images])
        is_amd = np.isin(findings, (DRY_AMD, WET_AMD))
        wetness = (names[:, NAMES.index(WET_AMD)] - names[:, NAMES.index(DRY_AMD)]).numpy()
        figures["wet_amd_auc"] = metrics.auc(findings[is_amd] == WET_AMD, wetness[is_amd])
        return {name: value for name, value in figures.items() if not np.isnan(value)}

    def calibrate(self, model: Model) -> dict[str, Any]:
        inherited = self.parent.card.thresholds.get("findings", ()) if self.parent else ()
        learnt = {*map(_finding, self.learnt_from), *inherited}
        return super().calibrate(model) | {
            "least_normal": 0.8,
            "least_disease": 0.4,
            "least_vote": 0,
            "findings": [name for name in NAMES if name in learnt],
        }


def _finding(sample: Sample) -> str | None:
    return finding_of(sample.labels.get("diagnosis"), sample.labels.get("subtype"))


def _one_of(names: tuple[str, ...]) -> np.ndarray:
    return np.isin(NAMES, names).astype(np.float32)


def _allowed_names(sample: Sample) -> np.ndarray:
    """All of them for a scan that may be healthy, which so teaches no name."""
    allowed = allowed_diagnoses(sample)
    if allowed[NORMAL]:
        return _one_of(NAMES)
    diagnosis, finding = DIAGNOSES[allowed.argmax()], _finding(sample)
    return _one_of((finding,) if finding else tuple(name for name in NAMES if diagnosis in FINDINGS[name]))


def _read(network: Any, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The heads' logits, the finer names' logits and the deepest features."""
    levels = network.encoder(image)
    heads, _, names = network.decide(levels)
    return heads.float(), names.float(), levels[-1]


def _label_loss(heads: Tensor, names: Tensor, batch: Batch) -> Tensor:
    """A blend is scored against both of its labels, each by its share."""

    def surprise(logits: Tensor, allowed: Tensor) -> Tensor:
        log_chances = logits.log_softmax(dim=2)
        own, other = (
            (log_chances + each[:, None].log()).logsumexp(dim=2) for each in (allowed, allowed.roll(1, 0))
        )
        return -other.lerp(own, batch["own"][:, None]).lerp(log_chances.mean(dim=2), SMOOTHING)

    return (
        _over_heads(surprise(heads, batch["allowed"])) + 0.5 * surprise(names[:, None], batch["names"]).mean()
    )


def _over_heads(losses: Tensor) -> Tensor:
    means = losses.mean(dim=0).unbind()
    return torch.stack(
        [share * mean for share, mean in zip(HEAD_SHARES[::-1], means[::-1], strict=False)]
    ).sum()


def _divergence(logits: Tensor, taught: Tensor, softening: float = SOFTENING) -> Tensor:
    ours, theirs = ((each.float() / softening).log_softmax(dim=-1) for each in (logits, taught))
    return softening**2 * (theirs.exp() * (theirs - ours)).sum(dim=-1)


def _likeness(features: Tensor) -> Tensor:
    """As logits, how like each place of the batch is to each other, which networks of any width can compare."""
    places = features.permute(0, 2, 3, 1).flatten(0, 2).float()
    places = functional.normalize(functional.batch_norm(places, None, None, training=True), dim=1)
    return (8 * places @ places.T).float().fill_diagonal_(-100)
