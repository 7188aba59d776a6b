"""Retinal disease and the grade of retinopathy, from the whole field."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import cv2
import numpy as np
from torch import Tensor, nn

from eyeground.core.geometry import Field, Frame, Point
from eyeground.core.images import Picture
from eyeground.core.metrics import auc
from eyeground.datasets.manifest import Sample
from eyeground.imaging.field import find_field
from eyeground.imaging.frames import overview_frame
from eyeground.imaging.resample import resample, view
from eyeground.inference.retina import MAP_STRIDE, MULTIPLE, read_retina, retina_input
from eyeground.inference.triage import FAULTS
from eyeground.models.model import Model
from eyeground.readers.pictures import read_picture
from eyeground.training import augment, lesions
from eyeground.training.calibration import fit_score, operating_point
from eyeground.training.faults import spoil
from eyeground.training.losses.masked import cross_entropy
from eyeground.training.mentor import MENTOR_DEFAULTS, consensus, heeding, mentors_of, total, trust
from eyeground.training.networks.retina_net import GRADES, RetinaNet
from eyeground.training.recipe import Batch, Example, Recipe, answers

LESION_MASKS = ("red_lesion", "bright_lesion")
#: Training sees this much of the field's width and height, which leaves out little but corners.
SEEN = (0.93, 0.79)
#: Of the square around the field. Fewer lesions may be mild retinopathy, which is not referred.
LEAST_LAID_SHARE = 8e-4
SIMILAR_WIDTH = 0.9
MOST_CHECKED_A_SET = 160
#: One grain on a clinic's sensor is in all its photographs, and would refer them all.
DUSTY_SHARE = 0.35
#: Mild retinopathy is the hardest not to refer, and most sets have little of it.
MILD_REPEATS = 3
#: The chance of disease behind a cataract, and a disc's usual share of the field's width.
UNSEEN_DISEASE, DISC_SHARE = 0.15, 0.14


@dataclass(frozen=True)
class Graded:
    picture: Picture
    field: Field
    #: None where it is not annotated.
    disease: float | None
    grade: float | None
    #: Red and bright lesions as two 8-bit channels, where they are traced.
    marks: np.ndarray | None


class Retina(Recipe):
    """A data set is drawn first and the label by a coin, and all of a set are reduced to its smallest pictures.

    So neither the camera nor the resolution tells the label. A share `laid` of the examples are healthy eyes
    with lesions laid on them: traced ones from rows with lesion masks, and drawn ones. A share `specks` of
    the others, of either label, get a few spots that no grader would refer, so that one spot is not enough.
    A share `spoilt` are made hazy, dark or blurred; ungraded eyes with cataract then count as unlikely to be
    diseased, so that a poor picture is no sign. With `mentors`, all photographs without a label are learnt too.
    """

    task = "retina"
    summary = "Finds retinal disease that needs a referral, and grades diabetic retinopathy."
    outputs = ("disease", "grades", "evidence", "lesions")
    labels = ("retina_disease", "dr_grade")
    any_size = True
    limits = (
        "The probability holds at the card's prevalence; where disease is rarer, it reads high.",
        "Most diseased training eyes have diabetic retinopathy. AMD, occlusions and myopic and hypertensive "
        "retinopathy were learnt from a few hundred small pictures, and other diseases not at all.",
        "The grade takes any lesion for a diabetic one, and microaneurysms are at the limit of what it sees.",
    )
    defaults: ClassVar[dict[str, Any]] = {
        "batch": 8,
        "rate": 1e-3,
        "encoder_rate": 6e-4,
        "size": 448,
        "encoder": "mobilenetv3_large_100.ra_in1k",
        "frozen": 0,
        **MENTOR_DEFAULTS,
        "laid": 0.12,
        "specks": 0.2,
        "spoilt": 0.0,
        "prevalence": 0.2,
        "specificity": 0.9,
    }

    def uses(self, sample: Sample) -> bool:
        is_spare = "dr_grade" in sample.numbers or (bool(self.options["mentors"]) and not sample.is_oct)
        is_spare |= bool(self.options["spoilt"] and sample.numbers.get("cataract"))
        return "retina_disease" in sample.numbers or (sample.split == "train" and is_spare)

    def classes(self, sample: Sample) -> str | None:
        return str(sample.numbers.get("retina_disease"))

    def network(self, pretrained: bool) -> nn.Module:
        network = RetinaNet(self.options["encoder"], pretrained)
        network.encoder.freeze(self.options["frozen"])
        return network

    def prepare(self) -> None:
        self.eyes = self.pool(self.train, _load)
        self.traced = [
            lesion
            for group in self.eyes.groups
            for eye in group
            if eye.marks is not None
            for lesion in lesions.cut_lesions(
                eye.picture.pixels, list(eye.marks.transpose(2, 0, 1) > 0), eye.field.diameter_px
            )
        ]
        self.eyes.groups = [_balanced(_at_one_resolution(group)) for group in self.eyes.groups]

    def example(self, rng: np.random.Generator) -> Example:
        eye = self.eyes.draw(rng)
        if not eye.disease and rng.random() < self.options["laid"] / 0.6:
            eye = self._with_lesions(eye, rng)
        elif eye.marks is None and rng.random() < self.options["specks"]:
            eye = _with_specks(eye, rng)
        frame, size = self._framing(eye.field, rng), (eye.picture.width, eye.picture.height)
        pixels = view(eye.picture, frame)
        if rng.random() < 0.25:
            pixels = lesions.add_artefacts(pixels, self.options["size"], rng)
        if rng.random() < DUSTY_SHARE:
            pixels = lesions.add_dust(pixels, self.options["size"], rng)
        if rng.random() < self.options["spoilt"]:
            severity = rng.uniform(0.1, 0.5 if eye.disease or eye.grade else 1)
            pixels = spoil(pixels, rng.choice(FAULTS), severity, DISC_SHARE * self.options["size"], rng)
        if rng.random() < 0.25:
            # A finer camera shows more of a healthy retina's grain than the small training pictures do.
            amount = rng.uniform(0.4, 1.5)
            pixels = cv2.addWeighted(pixels, 1 + amount, cv2.GaussianBlur(pixels, (0, 0), 1.2), -amount, 0)
        if rng.random() < 0.85:
            pixels = augment.vary_optics(augment.vary_colour(pixels, rng), rng, worst_reduction=1.5)
        marks = np.zeros((frame.height // MAP_STRIDE, frame.width // MAP_STRIDE, 2), bool)
        if eye.marks is not None:
            is_lesion = cv2.threshold(
                resample(eye.marks, frame, size, sharp=False), 64, 255, cv2.THRESH_BINARY
            )[1]
            cell = np.ones((MAP_STRIDE, MAP_STRIDE), np.uint8)
            marks = cv2.dilate(is_lesion, cell, anchor=(0, 0))[::MAP_STRIDE, ::MAP_STRIDE] > 0
        return {
            "image": retina_input(pixels, eye.field, frame),
            "disease": np.array([eye.disease or 0, eye.disease is not None]),
            "grades": np.array([np.arange(GRADES) < (eye.grade or 0), [eye.grade is not None] * GRADES]),
            "marks": marks.transpose(2, 0, 1),
            "is_marked": np.array(eye.marks is not None or (eye.disease == 0 and not eye.grade)),
        }

    def _with_lesions(self, eye: Graded, rng: np.random.Generator) -> Graded:
        count = round(augment.log_uniform(rng, 2, 10))
        chosen = [
            self.traced[rng.integers(len(self.traced))]
            if self.traced and rng.random() < 0.7
            else lesions.draw_lesion(rng)
            for _ in range(count)
        ]
        held = eye.picture.pixels.shape[1] / eye.picture.width
        spread = rng.uniform(0.06, 0.16) * np.array([eye.field.outline.width, eye.field.outline.height])
        places = held * (eye.field.outline.centre + spread * np.clip(rng.normal(0, 1, (count, 2)), -2, 2))
        pixels, marks = lesions.lay_lesions(
            eye.picture.pixels, chosen, places, held * eye.field.diameter_px, rng
        )
        is_plain = np.count_nonzero(marks) > LEAST_LAID_SHARE * (held * eye.field.diameter_px) ** 2
        laid = Graded(replace(eye.picture, pixels=pixels), eye.field, 1.0 if is_plain else None, None, marks)
        # An eye that nobody graded may have lesions of its own, and its camera must not come to mean disease.
        return laid if eye.disease == 0 else replace(laid, disease=None, marks=None)

    def _framing(self, field: Field, rng: np.random.Generator) -> Frame:
        size = self.options["size"]
        whole = overview_frame(field, size)
        width, height = (MULTIPLE * max(round(share * size / MULTIPLE), 1) for share in SEEN)
        centre = whole.centre + rng.normal(0, 0.02, 2) * whole.step * size
        angle = rng.normal(0, 15) + 180 * rng.integers(2)
        return Frame(
            Point(*centre), whole.step * np.exp(rng.normal(0, 0.08)), width, height, angle, rng.random() < 0.5
        )

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        own, advised = network(batch["image"]), [mentor(batch["image"]) for mentor in mentors_of(network)]
        terms = _errors(own, batch)
        if not advised:
            return terms
        (disease, grades, _, maps), said = own, consensus(advised)
        taught = 1.5 * heeding(disease, said[0]) + heeding(grades, said[1]) + 4 * heeding(maps, said[3])
        return terms | {
            "mentors": total(_errors(each, batch) for each in advised),
            "taught": trust(self.progress) * taught,
        }

    def validate(self, network: nn.Module) -> dict[str, float]:
        return {
            f"val_auc_{name}": auc(np.array(labels), answers(network, images)[0].numpy())
            for name, (images, labels) in self._checked.items()
            if len(set(labels)) == 2
        }

    @cached_property
    def _checked(self) -> dict[str, tuple[list[np.ndarray], list[float | None]]]:
        checked = {}
        for name, eyes in _by_data_set(self.thinned(self.val, MOST_CHECKED_A_SET)).items():
            frames = [overview_frame(eye.field, self.options["size"]) for eye in eyes]
            images = [
                retina_input(view(eye.picture, frame), eye.field, frame).astype(np.float16)
                for eye, frame in zip(eyes, frames, strict=True)
            ]
            checked[name] = images, [eye.disease for eye in eyes]
        return checked

    def calibrate(self, model: Model) -> dict[str, Any]:
        eyes = [(name, eye) for name, group in _by_data_set(self.val).items() for eye in group]
        terms = [read_retina(model, eye.picture, eye.field).terms for _, eye in eyes]
        features = {name: np.array([each[name] for each in terms]) for name in terms[0]}
        cases = [(name, eye.disease or 0.0) for name, eye in eyes]
        weights, chances = fit_score(features, cases, self.options["prevalence"])
        fitted = {"weights": weights, "prevalence": self.options["prevalence"]}
        return fitted | operating_point(chances, cases, self.options["specificity"])


def _errors(outputs: Sequence[Tensor], batch: Batch) -> dict[str, Tensor]:
    disease, grades, _, maps = outputs
    weight = batch["is_marked"][:, None, None, None] * (1 + 4 * batch["marks"])
    return {
        "disease": cross_entropy(disease, 0.02 + 0.96 * batch["disease"][:, 0], batch["disease"][:, 1]),
        "grades": 0.7 * cross_entropy(grades, batch["grades"][:, 0], batch["grades"][:, 1]),
        "lesions": 6 * cross_entropy(maps, batch["marks"], weight),
    }


def _with_specks(eye: Graded, rng: np.random.Generator) -> Graded:
    specks = [lesions.draw_speck(rng) for _ in range(rng.integers(1, 6))]
    held = eye.picture.pixels.shape[1] / eye.picture.width
    places = held * (
        eye.field.outline.centre + eye.field.diameter_px * rng.uniform(-0.42, 0.42, (len(specks), 2))
    )
    pixels, _ = lesions.lay_lesions(eye.picture.pixels, specks, places, held * eye.field.diameter_px, rng)
    has_red = any(speck.colour == lesions.RED for speck in specks)
    return replace(
        eye, picture=replace(eye.picture, pixels=pixels), grade=1 if has_red and eye.grade == 0 else eye.grade
    )


def _by_data_set(samples: Sequence[Sample]) -> dict[str, list[Graded]]:
    names = dict.fromkeys(sample.dataset for sample in samples)
    return {
        name: _at_one_resolution([_load(sample) for sample in samples if sample.dataset == name])
        for name in names
    }


def _at_one_resolution(eyes: Sequence[Graded]) -> list[Graded]:
    width = np.quantile([eye.picture.pixels.shape[1] for eye in eyes], 0.1)

    def reduced(eye: Graded) -> Graded:
        if (factor := width / eye.picture.pixels.shape[1]) > SIMILAR_WIDTH or eye.marks is not None:
            return eye
        pixels = cv2.resize(eye.picture.pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        return replace(eye, picture=replace(eye.picture, pixels=augment.compress(pixels, 85)))

    return [reduced(eye) for eye in eyes]


def _balanced(eyes: Sequence[Graded]) -> list[Graded]:
    """Repeated until about three in five are healthy; laid lesions then even that out."""
    eyes = [eye for eye in eyes for _ in range(MILD_REPEATS if (eye.disease, eye.grade) == (0, 1) else 1)]
    diseased, others = ([eye for eye in eyes if (eye.disease == 1) == wanted] for wanted in (True, False))
    if not diseased or not others:
        return list(eyes)
    shortage = 2 * len(others) / (3 * len(diseased))
    return diseased * min(max(round(shortage), 1), 3) + others * min(max(round(1 / shortage), 1), 3)


def _load(sample: Sample) -> Graded:
    picture = read_picture(sample.image, full_size=LESION_MASKS[0] in sample.masks)
    marks = None
    if all(name in sample.masks for name in LESION_MASKS):
        marks = np.dstack([sample.mask(name) for name in LESION_MASKS]).astype(np.uint8) * 255
    numbers = sample.numbers
    disease = numbers.get("retina_disease", UNSEEN_DISEASE if numbers.get("cataract") else None)
    return Graded(picture, find_field(picture), disease, numbers.get("dr_grade"), marks)
