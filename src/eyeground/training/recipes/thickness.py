"""The inner limiting membrane and Bruch's membrane, learnt without a hand-drawn label."""

from functools import cache
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from eyeground.datasets.manifest import Sample
from eyeground.imaging.retina import find_retina
from eyeground.imaging.window import levelled, rough_floor
from eyeground.readers.pictures import read_picture
from eyeground.readers.pixels import to_grey
from eyeground.training.mentor import MENTOR_DEFAULTS, mentors_of
from eyeground.training.networks.boundary_net import BoundaryNet
from eyeground.training.networks.pretrained import Encoder
from eyeground.training.recipe import Batch, Example, Recipe, answers
from eyeground.training.scan_views import Scan, plain_view, traced_example, varied_view, vary_scanners
from eyeground.training.traces import trace_healthy, trace_mask

KEPT_WIDTH = 320
#: In rows. A label is a bell of this spread, and a guess that is wider than `SURE_SPREAD` teaches only its doubt.
LABEL_SPREAD, SURE_SPREAD = 0.6, 2.5

#: The share of batches at half the width, at which a volume's slices are read.
NARROW_SHARE = 0.3
LABELS = ("rows", "present", "fovea")


class Thickness(Recipe):
    """Healthy scans are traced by graph search, and disease is drawn into them.

    From `real_from` of the budget on, real diseased scans join in. Their labels are the answers of the mentor,
    or without one of the network itself, on a plain view, and are learnt on a harder view.
    """

    task = "thickness"
    summary = "Finds the inner limiting membrane, Bruch's membrane and the fovea in a macular B-scan."
    outputs = ("boundaries", "present", "fovea")
    limits: ClassVar[tuple[str, ...]] = (
        "All boundaries that it learnt from are model-labelled: traced by graph search in healthy scans, "
        "carried into drawn disease, or guessed by a network in real disease.",
        "Under a thick scar or a high detachment Bruch's membrane is inferred from its course on both sides.",
    )
    defaults: ClassVar[dict[str, Any]] = {
        "batch": 8,
        "rate": 2e-3,
        "size": 192,
        "width": 256,
        "real_from": 0.3,
        **MENTOR_DEFAULTS,
    }
    preprocessing = ("size", "width")
    any_size = True

    def uses(self, sample: Sample) -> bool:
        return sample.is_oct or "retina" in sample.masks

    def network(self, pretrained: bool) -> nn.Module:
        return BoundaryNet()

    def mentor(self, encoder: str, pretrained: bool) -> nn.Module:
        return BoundaryNet(Encoder(encoder, pretrained, channels=1), (32, 64, 96, 160))

    def input_shape(self) -> tuple[int, ...]:
        return 1, self.options["size"], self.options["width"]

    def prepare(self) -> None:
        self.traced = self.pool([sample for sample in self.train if _can_be_traced(sample)], _traced)
        diseased = [sample for sample in self.train if sample.labels.get("diagnosis") != "normal"]
        self.real = self.pool(diseased or self.train, _untraced)
        self.learnt_from = list(dict.fromkeys(self.learnt_from))
        healthy = self.thinned([sample for sample in self.val if _can_be_traced(sample)], 8)
        rng = np.random.default_rng(0)
        scans = [scan for sample in healthy if (scan := _traced(sample))]
        self.checks = [traced_example(scan, rng, *self.input_shape()[1:]) for scan in scans * 4]

    def example(self, rng: np.random.Generator) -> Example:
        _, height, width = self.input_shape()
        scan = self.real.draw(rng)
        plain, varied = plain_view(scan, rng, height, width), varied_view(scan, rng, height, width)
        columns = np.rint((varied.x - plain.x[0]) / (plain.x[1] - plain.x[0])).astype(int).clip(0, width - 1)
        return traced_example(self.traced.draw(rng), rng, height, width) | {
            "plain": plain.of(scan, height),
            "varied": varied.of(scan, height),
            # A row of `plain`, in the column that `columns` names, is this row of `varied`.
            "columns": columns.astype(np.float32),
            "shift": (plain.top[columns] - varied.top) / varied.step,
            "zoom": np.array([plain.step / varied.step], np.float32),
        }

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        count, mentors = len(batch["image"]), mentors_of(network)
        real_share = min((self.progress - self.options["real_from"]) / 0.15, 1.0)
        images = torch.cat([batch["image"], batch["varied"][:, None]]) if real_share > 0 else batch["image"]
        images = vary_scanners(images).contiguous(memory_format=torch.channels_last)
        guess = _guess([*mentors, network][0], batch) if real_share > 0 else None
        if torch.rand(()) < NARROW_SHARE:
            images, batch = _narrowed(images), {name: _narrowed(batch[name]) for name in LABELS}
            guess = guess and {name: _narrowed(values) for name, values in guess.items()}
        terms = {}
        for number, learner in enumerate([network, *mentors]):
            outputs, name = learner(images), f"mentor{number}_" if number else ""
            drawn = [output[:count] for output in outputs]
            terms[f"{name}drawn"] = _loss(drawn, batch, LABEL_SPREAD, batch["present"][:, None] == 1)
            terms[f"{name}real"] = torch.zeros_like(terms[f"{name}drawn"])
            if guess:
                is_taught = bool(mentors) and learner is network
                counts = (guess["present"][:, None] > 0.5) & ((guess["spread"] < SURE_SPREAD) | is_taught)
                spread = guess["spread"].clamp(LABEL_SPREAD, 12) if is_taught else LABEL_SPREAD
                real = _loss([output[count:] for output in outputs], guess, spread, counts)
                terms[f"{name}real"] = real_share * (1.0 if is_taught else 0.5) * real
        return terms

    def validate(self, network: nn.Module) -> dict[str, float]:
        if not self.checks:
            return {}
        found = _peaks(answers(network, [check["image"] for check in self.checks])[0])[0].numpy()
        errors = np.abs(found - [check["rows"] for check in self.checks]).transpose(1, 0, 2)
        inner, outer = errors[:, np.array([check["present"] == 1 for check in self.checks])].mean(axis=1)
        return {"val_inner_error_rows": float(inner), "val_outer_error_rows": float(outer)}


def _narrowed(values: Tensor) -> Tensor:
    return (values[..., ::2] + values[..., 1::2]) / 2


def _loss(outputs: list[Tensor], labels: Batch, spread: Tensor | float, counts: Tensor) -> Tensor:
    boundaries, present, fovea = outputs
    rows = torch.arange(boundaries.shape[2], device=boundaries.device)[:, None]
    spread = spread[:, :, None] if isinstance(spread, Tensor) else spread
    bells = (-0.5 * ((rows - labels["rows"][:, :, None]) / spread) ** 2).softmax(dim=2)
    loss = -((bells * boundaries).sum(dim=2) * counts).mean()
    for logits, name, weight in ((present, "present", 1), (fovea, "fovea", 4)):
        surprise = functional.binary_cross_entropy_with_logits(
            logits, labels[name].nan_to_num(), reduction="none"
        )
        loss = loss + weight * (surprise * labels[name].isfinite()).mean()
    return loss


@torch.no_grad()
def _guess(teacher: nn.Module, batch: Batch) -> Batch:
    """Labels for the varied views, from the plain ones."""
    boundaries, present, fovea = teacher(batch["plain"][:, None].float())
    rows, spread = _peaks(boundaries)
    rows[:, 1], spread[:, 1] = _without_bumps(rows[:, 1], spread[:, 1], present.sigmoid())
    columns, zoom = batch["columns"].long(), batch["zoom"][:, None]
    rows, spread = (each.gather(2, columns[:, None].expand(-1, 2, -1)) for each in (rows, spread))
    rows = rows * zoom + batch["shift"][:, None]
    is_inside = (rows[:, 0] > 0) & (rows[:, 1] < boundaries.shape[2] - 1)
    return {
        "rows": rows,
        "spread": spread * zoom,
        "present": present.sigmoid().gather(1, columns) * is_inside,
        "fovea": fovea.sigmoid().gather(1, columns),
    }


def _peaks(boundaries: Tensor) -> tuple[Tensor, Tensor]:
    """The mean row near each column's likeliest, and the mean distance from it."""
    rows = torch.arange(boundaries.shape[2], device=boundaries.device)[:, None]
    is_near = (rows - boundaries.argmax(dim=2, keepdim=True)).abs() <= 4
    peaks = (boundaries.masked_fill(~is_near, -1e4).softmax(dim=2) * rows).sum(dim=2)
    return peaks, (boundaries.exp() * (rows - peaks[:, :, None]).abs().clamp(max=30)).sum(dim=2)


def _without_bumps(rows: Tensor, spread: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """Bruch's membrane is smooth. Where a guess climbs with the pigment epithelium, it is bridged from both sides."""
    # Double precision is spared by autocast, and the system needs it.
    guessed, trust = rows.double(), (present / spread.clamp(min=0.7) ** 2).double()
    weights = trust
    for _ in range(4):
        system = _stiffness(rows.shape[1], rows.device) + torch.diag_embed(weights + 1e-6)
        factor = torch.linalg.cholesky_ex(system).L
        half = torch.linalg.solve_triangular(factor, ((weights + 1e-6) * guessed)[..., None], upper=False)
        line = torch.linalg.solve_triangular(factor.mT, half, upper=True)[..., 0]
        weights = trust / (1 + ((line - guessed) / torch.where(line > guessed, 1.0, 4.0)) ** 2) ** 2
    is_bump = (line - guessed).abs() > 1.5
    return torch.where(is_bump, line.float(), rows), torch.where(is_bump, spread.clamp(min=1.5), spread)


@cache
def _stiffness(width: int, device: torch.device) -> Tensor:
    bends = torch.eye(width, dtype=torch.float64, device=device).diff(n=2, dim=0)
    return (width / 25) ** 4 * bends.T @ bends


def _can_be_traced(sample: Sample) -> bool:
    if "retina" in sample.masks:
        return True
    return (
        sample.labels["diagnosis"] == "normal"
        if "diagnosis" in sample.labels
        else not sample.numbers["edema"]
    )


def _traced(sample: Sample) -> Scan | None:
    retina = find_retina(to_grey(read_picture(sample.image).pixels))
    if not retina:
        return None
    is_drawn = "retina" in sample.masks
    trace = (
        trace_mask(sample.mask("retina"), retina, KEPT_WIDTH)
        if is_drawn
        else trace_healthy(retina, KEPT_WIDTH)
    )
    if not trace:
        return None
    thickness_px = float(np.median((trace.outer - trace.inner)[trace.present == 1]))
    return Scan(
        levelled(retina, KEPT_WIDTH, len(retina.scan)), trace.outer, thickness_px, trace, is_dry=not is_drawn
    )


def _untraced(sample: Sample) -> Scan | None:
    retina = find_retina(to_grey(read_picture(sample.image).pixels))
    if not retina:
        return None
    return Scan(levelled(retina, KEPT_WIDTH, len(retina.scan)), *rough_floor(retina, KEPT_WIDTH))
