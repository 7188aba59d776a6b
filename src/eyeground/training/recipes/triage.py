"""The kind of a picture and its quality."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from eyeground.core.errors import WrongCall
from eyeground.core.geometry import Field, Frame, Point
from eyeground.core.images import Picture
from eyeground.core.maths import sigmoid
from eyeground.core.metrics import auc
from eyeground.datasets.manifest import Sample
from eyeground.imaging.field import find_field
from eyeground.imaging.frames import inside_field, overview_frame
from eyeground.imaging.normalise import plain_levels
from eyeground.imaging.preview import field_view
from eyeground.imaging.resample import view
from eyeground.imaging.retina import Retina, find_retina
from eyeground.inference.landmarks import Landmarks, find_landmarks
from eyeground.inference.triage import CLASSES, CLOSE_UP_DISC_DIAMETERS, FAULTS, judge
from eyeground.measure.convergence import convergence
from eyeground.models.model import Model
from eyeground.readers.pictures import read_picture
from eyeground.readers.pixels import MOSTLY_GREY, coloured_share, to_grey, to_rgb
from eyeground.training import augment, augment_oct
from eyeground.training.calibration import gate
from eyeground.training.crops import KnownDisc
from eyeground.training.faults import add_shadow, spoil
from eyeground.training.impostors import draw_impostor, draw_wide_field, everyday_pictures
from eyeground.training.losses.masked import cross_entropy
from eyeground.training.networks.triage_net import TriageNet
from eyeground.training.recipe import Batch, Example, Recipe, answers

GRADES = {"good": 0.97, "usable": 0.68, "reject": 0.04}
UNGRADED = 0.92
#: An ungraded photograph counts as good only if vessels stand out this much around a sure disc.
CLEAR_CONVERGENCE, SURE_DISC = 0.05, 0.9
MOST_CHECKED_A_SET = 60
USUAL_LEVELS = {"kind": 0.5, "quality": 0.3, "disc_quality": 0.3, "macula_quality": 0.3}
# Myopic and dim eyes look a little wide, so a round field must look very much so. An Optos has no rim.
USUAL_LEVELS |= {"wide": 0.98, "wide_without_rim": 0.15}
LOOSEST_LEVELS = {"kind": 0.3, "quality": 0.15, "wide": 0.995}


@dataclass(frozen=True)
class Photograph:
    picture: Picture
    field: Field
    landmarks: Landmarks
    #: None where it is not known.
    quality: float | None
    is_graded: bool
    is_hazy: bool


class Triage(Recipe):
    """Rows with a `quality` or a `cataract_score` are real examples of poor photographs.

    Other photographs with clear vessels count as good, and are spoilt to order, so that no camera stands for a
    quality. Rows with an OCT label are B-scans, and those whose `view` is `wide` are wide-field photographs.
    All other kinds of picture are drawn.
    """

    task = "triage"
    summary = "Tells fundus photographs and B-scans from other pictures, and judges a photograph's quality."
    outputs = ("kind", "quality", "faults", "wide")
    labels = (*CLASSES, *FAULTS)
    needs_val = False
    limits = (
        "Outer eyes were learnt from drawings only; angiograms and Optos pictures from drawings and two real ones.",
        "Grey fundus photographs and false-colour B-scans count as other pictures.",
    )
    defaults: ClassVar = {
        "batch": 16,
        "rate": 2e-3,
        "encoder_rate": 7e-4,
        "size": 192,
        "encoder": "mobilenetv3_small_100.lamb_in1k",
        "landmarks": "shipped:landmarks",
    }

    def uses(self, sample: Sample) -> bool:
        return True

    def network(self, pretrained: bool) -> nn.Module:
        return TriageNet(self.options["encoder"], pretrained, len(CLASSES), len(FAULTS))

    def prepare(self) -> None:
        landmarks = Model(self.options["landmarks"])
        rows = [sample for sample in self.train if sample.labels.get("view") != "wide"]
        scans = [sample for sample in rows if sample.is_oct]
        if len(scans) in (0, len(rows)):
            raise WrongCall("the triage recipe needs both photographs and labelled B-scans")
        self.scans = self.pool(scans, lambda sample: find_retina(to_grey(read_picture(sample.image).pixels)))
        self.photographs = self.pool(
            [row for row in rows if not row.is_oct], lambda row: _load(row, landmarks)
        )
        wide = [sample for sample in self.train if sample.labels.get("view") == "wide"]
        self.wide = self.pool(wide, lambda row: _load(row, landmarks)) if wide else None
        self.everyday = everyday_pictures()

    def example(self, rng: np.random.Generator) -> Example:
        choice = rng.random()
        if choice < 0.09:
            return self._wide_field(rng)
        if choice < 0.64:
            return self._photograph(self.photographs.draw(rng), rng)
        if choice < 0.72:
            return _example(self._strip(self.scans.draw(rng), rng), "oct")
        fundus = self._any_overview(rng)
        other = (
            self._beside_a_scan(fundus, rng) if choice < 0.735 else draw_impostor(fundus, self.everyday, rng)
        )
        # Nearly any grey picture has a bright band, and so reaches the network as a strip.
        if choice > 0.91 and (retina := find_retina(to_grey(fundus if choice > 0.98 else other))):
            return _example(self._strip(retina, rng), "other")
        return _example(augment.vary_optics(augment.vary_colour(other, rng, 0.4), rng), "other")

    def _overview(self, picture: Picture, field: Field) -> np.ndarray:
        return field_view(picture, field, overview_frame(field, self.options["size"]))

    def _any_overview(self, rng: np.random.Generator) -> np.ndarray:
        photograph = self.photographs.draw(rng)
        return self._overview(photograph.picture, photograph.field)

    def _wide_field(self, rng: np.random.Generator) -> Example:
        """A real or drawn one; or the middle of a real one, which is an ordinary photograph in its colours."""
        if not self.wide or rng.random() < 0.25:
            pixels = draw_wide_field(self._any_overview(rng), rng)
            return _example(
                augment.vary_colour(pixels, rng, 0.5) * (pixels > 0).any(2, keepdims=True),
                "fundus",
                wide=True,
            )
        wide = self.wide.draw(rng)
        whole, is_middle = overview_frame(wide.field, self.options["size"]), rng.random() < 0.2
        zoom = rng.uniform(0.28, 0.38) if is_middle else rng.uniform(0.85, 1.05)
        frame = replace(
            whole, step=whole.step * zoom, angle_deg=rng.uniform(0, 360), mirrored=rng.random() < 0.5
        )
        pixels = augment.vary_optics(augment.vary_colour(view(wide.picture, frame), rng), rng, 1.3)
        if coloured_share(wide.picture.pixels) < MOSTLY_GREY:
            return _example(pixels, "other")
        inside = inside_field(wide.field, frame) & inside_field(wide.field, whole)
        return _example(pixels * inside[..., None], "fundus", wide=not is_middle)

    def _strip(self, retina: Retina, rng: np.random.Generator) -> np.ndarray:
        strip = augment_oct.vary_framing(retina, rng).strip(self.options["size"], self.options["size"])
        return to_rgb(augment_oct.vary_scanner(strip, rng) if rng.random() < 0.8 else strip)

    def _beside_a_scan(self, fundus: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """An OCT export with a fundus picture at its side is no photograph."""
        export = np.hstack(
            [fundus, to_rgb(cv2.resize(self.scans.draw(rng).scan, (len(fundus) * 3 // 2, len(fundus))))]
        )
        margin = (export.shape[1] - len(export)) // 2
        padded = np.pad(export[:, :: rng.choice([-1, 1])], ((margin, margin), (0, 0), (0, 0)))
        return cv2.resize(padded, fundus.shape[:2], interpolation=cv2.INTER_AREA)

    def _photograph(self, photograph: Photograph, rng: np.random.Generator) -> Example:
        size, found, quality = self.options["size"], photograph.landmarks, photograph.quality
        choice = rng.random()
        place = found.disc if choice < 0.27 else found.fovea if choice < 0.5 else None
        if place:
            known = KnownDisc(photograph.picture, photograph.field, place, found.diameter)
            frame = known.random_frame(rng, CLOSE_UP_DISC_DIAMETERS, size)
            inside = inside_field(photograph.field, frame)
        if place and place == found.disc:
            inside &= known.tight_window(rng, frame) if rng.random() < 0.25 else True
            # What spoils a photograph often spares its brightest part.
            quality = quality and quality + (1 - quality) * (0.25 if photograph.is_hazy else 0.4)
        elif not place:
            frame = _random_overview(photograph, size, rng)
            inside = inside_field(photograph.field, frame)
            if rng.random() < 0.2:
                cut = round(rng.uniform(0.03, 0.15) * size)
                inside[:cut] = inside[-cut:] = False
        pixels = augment.vary_colour(
            view(photograph.picture, frame), rng, 0.3 if photograph.is_graded else 0.7
        )
        if rng.random() < 0.15:
            pixels = augment.add_lesions(pixels, rng, largest_px=found.diameter / frame.step)
        faults = np.array([photograph.is_hazy and fault == "hazy" for fault in FAULTS], float)
        if quality and place and place == found.fovea and rng.random() < 0.2:
            severity = rng.uniform(0.1, 1)
            pixels, faults = add_shadow(pixels, severity, rng), np.eye(len(FAULTS))[FAULTS.index("too dark")]
            quality *= _left_by(severity)
        elif quality and quality > 0.8 and rng.random() < 0.35:
            fault, severity = rng.integers(len(FAULTS)), rng.uniform(0.1, 1)
            pixels = spoil(pixels, FAULTS[fault], severity, found.diameter / frame.step, rng)
            quality *= _left_by(severity)
            faults = np.eye(len(FAULTS))[fault] * (severity > 0.3)
        elif rng.random() < 0.5:
            pixels = augment.vary_optics(pixels, rng, worst_reduction=1.3)
        # A blurred macula alone looks like any brown wall, and is never asked what it is.
        kind = None if place and place == found.fovea else "fundus"
        return _example(pixels * inside[..., None], kind, quality, faults)

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        kind, quality, faults, wide = network(batch["image"])
        has_fault = batch["faults"].amax(dim=1, keepdim=True)
        return {
            "kind": functional.cross_entropy(kind, batch["kind"], label_smoothing=0.01),
            "quality": 2 * cross_entropy(quality, batch["quality"][:, 0], batch["quality"][:, 1]),
            "wide": cross_entropy(wide, batch["wide"], batch["kind"][:, 0]),
            "faults": 0.5 * cross_entropy(faults, batch["faults"], has_fault * torch.ones_like(faults)),
        }

    def validate(self, network: nn.Module) -> dict[str, float]:
        if not self._checked:
            return {}
        rows, images = zip(*self._checked, strict=True)
        _, quality, _, wide = (output.numpy() for output in answers(network, images))
        is_wide = np.array([row.labels.get("view") == "wide" for row in rows])
        grades = np.array([row.labels.get("quality", "") for row in rows])
        return {
            "val_wide_auc": auc(is_wide, wide),
            "val_reject_auc": auc(grades[grades != ""] == "reject", -quality[grades != ""]),
        }

    @cached_property
    def _checked(self) -> list[tuple[Sample, np.ndarray]]:
        checked = []
        for row in self.thinned([row for row in self.val if not row.is_oct], MOST_CHECKED_A_SET):
            picture = read_picture(row.image)
            checked.append((row, plain_levels(self._overview(picture, find_field(picture)))))
        return checked

    def calibrate(self, model: Model) -> dict[str, Any]:
        """Ordinary photographs must pass for such, and those graded good or usable must be measured."""
        scores: dict[str, list[float]] = defaultdict(list)
        for row, image in self._checked:
            if row.labels.get("view", "whole") == "whole" and row.labels.get("quality") != "reject":
                judged = judge(model, image)
                scores["kind"].append(judged.fundus)
                scores["wide"].append(judged.wide)
                scores["quality"] += [judged.quality] * ("quality" in row.labels)
        return USUAL_LEVELS | {
            name: gate(scores[name], USUAL_LEVELS[name], loosest) for name, loosest in LOOSEST_LEVELS.items()
        }


def _left_by(severity: float) -> float:
    return float(sigmoid(9 * (0.52 - severity)))


def _random_overview(photograph: Photograph, size: int, rng: np.random.Generator) -> Frame:
    whole = overview_frame(photograph.field, size)
    is_narrowed = not photograph.is_graded and photograph.field.has_rim and rng.random() < 0.3
    zoom = rng.uniform(0.5, 0.9) if is_narrowed else rng.uniform(0.95, 1.05)
    centre = whole.centre + rng.uniform(-1, 1, 2) * whole.step * size * abs(1 - zoom) / 2
    angle = rng.choice([0, 0, 0, 90, 180]) + rng.normal(0, 4) * photograph.field.has_rim
    return replace(
        whole, centre=Point(*centre), step=whole.step * zoom, angle_deg=angle, mirrored=rng.random() < 0.5
    )


def _example(
    pixels: np.ndarray,
    kind: str | None,
    quality: float | None = None,
    faults: np.ndarray | None = None,
    wide: bool = False,
) -> Example:
    return {
        "image": plain_levels(pixels),
        "kind": np.array([kind == name for name in CLASSES]),
        "quality": np.array([quality or 0, quality is not None]),
        "wide": np.array(wide),
        "faults": np.zeros(len(FAULTS)) if faults is None else faults,
    }


def _load(sample: Sample, landmarks: Model) -> Photograph:
    picture = read_picture(sample.image)
    field = find_field(picture)
    haze = sample.numbers.get("cataract_score")
    found = find_landmarks(landmarks, picture, field)
    quality = GRADES.get(sample.labels.get("quality", ""))
    if haze is not None:
        quality = float(np.interp(haze, [2, 5, 7, 9], [0.95, 0.7, 0.35, 0.04]))
    is_graded = quality is not None
    if (
        not is_graded
        and found.disc
        and found.disc_confidence > SURE_DISC
        and not sample.numbers.get("cataract")
    ):
        is_crop = sample.labels.get("view") == "disc"
        if is_crop or convergence(picture, field, found.disc, found.diameter) > CLEAR_CONVERGENCE:
            quality = UNGRADED
    return Photograph(picture, field, found, quality, is_graded, (haze or 0) > 5)
