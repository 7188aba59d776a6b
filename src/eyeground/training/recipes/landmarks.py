"""Where the disc and the fovea are, how large the disc is, and which eye this is."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from eyeground.core.geometry import Field, Frame, Point
from eyeground.core.images import Picture
from eyeground.datasets.manifest import Sample
from eyeground.imaging.field import find_field
from eyeground.imaging.frames import inside_field, overview_frame
from eyeground.imaging.normalise import standardise
from eyeground.imaging.resample import view
from eyeground.inference.landmarks import MAP_STRIDE, find_landmarks, look
from eyeground.measure.outlines import extent
from eyeground.models.model import Model
from eyeground.readers.pictures import read_picture
from eyeground.training import augment
from eyeground.training.calibration import gate
from eyeground.training.losses.masked import cross_entropy, weighted_mean
from eyeground.training.networks.landmark_net import LandmarkNet
from eyeground.training.recipe import Batch, Example, Recipe

DISCS_IN_A_FIELD = 6.5
MOST_CHECKED_A_SET = 100
#: Probabilities for the places and the eye, and log-odds for the turns.
USUAL_LEVELS = {"disc": 0.35, "fovea": 0.45, "eye": 0.7}
USUAL_LEVELS |= {"sideways": 1.5, "inverted": 2.5, "maybe_inverted": 0.8, "either_way": 0.5}
LOOSEST_LEVELS = {"disc": 0.2, "fovea": 0.3, "sideways": 4.0, "inverted": 5.0}


@dataclass(frozen=True)
class Marked:
    picture: Picture
    field: Field
    disc: Point | None
    diameter: float | None
    fovea: Point | None
    eye: str | None
    is_upright: bool


class LandmarksRecipe(Recipe):
    """With `teacher`, that model labels the photographs that lack a disc or a fovea.

    All pictures must be level. Those with a label of their own must also be the right way up.
    """

    task = "landmarks"
    summary = "Finds the disc, its size, the fovea and the side of the eye, in photographs and in crops."
    outputs = ("places", "log_diameter", "right_eye", "turn")
    labels = ("disc", "fovea")
    needs_val = False
    limits = (
        "A mirrored photograph gives the other eye. One that is upside down is not always noticed.",
        "A lesion that covers the macula moves the fovea to where anatomy suggests that it is.",
    )
    defaults: ClassVar = {
        "batch": 12,
        "rate": 2e-3,
        "encoder_rate": 1e-3,
        "size": 224,
        "encoder": "mobilenetv3_small_100.lamb_in1k",
        "teacher": "",
    }

    def uses(self, sample: Sample) -> bool:
        marked = "disc" in sample.masks or "disc_x" in sample.numbers or "eye" in sample.labels
        return (marked or bool(self.options["teacher"])) and sample.labels.get("view") != "wide"

    def network(self, pretrained: bool) -> nn.Module:
        return LandmarkNet(self.options["encoder"], pretrained)

    def prepare(self) -> None:
        teacher = Model(self.options["teacher"]) if self.options["teacher"] else None
        self.images = self.pool(self.train, lambda sample: _load(sample, teacher))

    def example(self, rng: np.random.Generator) -> Example:
        marked = self.images.draw(rng)
        turn = int(rng.choice([0, 180, 90, 270], p=[0.52, 0.34, 0.07, 0.07]))
        frame = self._framing(marked, turn, rng)
        is_level, is_inverted = turn % 180 == 0, turn == 180
        pixels = view(marked.picture, frame)
        if rng.random() < 0.15:
            pixels = augment.add_lesions(pixels, rng, largest_px=30)
        if rng.random() < 0.85:
            pixels = augment.vary_optics(augment.vary_colour(pixels, rng, 1.2), rng)
        inside = inside_field(marked.field, frame)
        if rng.random() < 0.25:
            cut = round(rng.uniform(0.03, 0.16) * frame.height)
            lines = inside if rng.random() < 0.75 else inside.T
            lines[:cut] = lines[-cut:] = False
        diameter = (marked.diameter or marked.field.diameter_px / DISCS_IN_A_FIELD) / frame.step
        places = [_place(point, frame, inside, diameter) for point in (marked.disc, marked.fovea)]
        return {
            "image": standardise(pixels, inside),
            "places": np.stack(places),
            "log_diameter": np.array([np.log(diameter / frame.width), marked.diameter is not None]),
            "right_eye": np.array(
                [(marked.eye == "R") ^ frame.mirrored ^ is_inverted, is_level and bool(marked.eye)]
            ),
            "turn": np.array([[not is_level, is_inverted], [True, is_level and marked.is_upright]]),
        }

    def _framing(self, marked: Marked, turn_deg: float, rng: np.random.Generator) -> Frame:
        """The whole field, a crop of the disc from tight to loose, or a narrower field anywhere."""
        size = self.options["size"]
        whole = overview_frame(marked.field, size)
        side, centre, choice = whole.step * size, np.asarray(whole.centre), rng.random()
        if marked.disc and marked.diameter and choice < 0.3:
            side = min(marked.diameter * augment.log_uniform(rng, 1.05, 4.0), side)
            centre = marked.disc + rng.uniform(-1, 1, 2) * min(0.2 * side, 0.35 * (side - marked.diameter))
        elif marked.disc and marked.field.has_rim and choice < 0.47:
            zoom = rng.uniform(0.35, 0.85)
            side, centre = side * zoom, centre + rng.uniform(-1, 1, 2) * side * (1 - zoom) / 2
        else:
            side, centre = side * rng.uniform(0.88, 1.15), centre + rng.normal(0, 0.025, 2) * side
        return Frame(
            Point(*centre), side / size, size, size, turn_deg + rng.normal(0, 5), mirrored=rng.random() < 0.5
        )

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        places, log_diameter, right_eye, turn = network(batch["image"])
        target = batch["places"]
        divergence = torch.xlogy(target, target) - target * places.log_softmax(dim=2)
        size_error = (log_diameter - batch["log_diameter"][:, :1]).abs()
        return {
            "places": divergence.sum(dim=2).mean(),
            "diameter": 3 * weighted_mean(size_error, target[:, 0, :-1] * batch["log_diameter"][:, 1:]),
            "eye": 0.5 * cross_entropy(right_eye, batch["right_eye"][:, 0], batch["right_eye"][:, 1]),
            "turn": 2 * cross_entropy(turn, batch["turn"][:, 0], batch["turn"][:, 1]),
        }

    def calibrate(self, model: Model) -> dict[str, Any]:
        """Labelled places must be found, and upright pictures not taken for turned."""
        usual = Model(model.folder, card=replace(model.card, thresholds=USUAL_LEVELS))
        scores: dict[str, list[float]] = defaultdict(list)
        for marked in filter(None, (_load(row, None) for row in self.thinned(self.val, MOST_CHECKED_A_SET))):
            seen, (sideways, inverted) = look(usual, marked.picture, marked.field, 0)
            scores["disc"] += [seen.disc_confidence] * bool(marked.disc)
            scores["fovea"] += [seen.fovea_confidence] * bool(marked.fovea)
            scores["sideways"] += [sideways] * bool(seen.disc)
            scores["inverted"] += [inverted] * bool(seen.disc)
        return USUAL_LEVELS | {
            name: gate(scores[name], USUAL_LEVELS[name], loosest) for name, loosest in LOOSEST_LEVELS.items()
        }


def _place(point: Point | None, frame: Frame, inside: np.ndarray, diameter: float) -> np.ndarray:
    """A distribution over the map's cells and, last, "out of view". All zero means not annotated."""
    cells = frame.width // MAP_STRIDE
    target = np.zeros(cells * cells + 1)
    if point is None:
        return target
    x, y = frame.from_input(point)
    if not (0 <= x < frame.width - 1 and 0 <= y < frame.height - 1 and inside[round(y), round(x)]):
        target[-1] = 1
        return target
    centres = (np.arange(cells) + 0.5) * MAP_STRIDE - 0.5
    sigma = max(0.1 * diameter, 0.65 * MAP_STRIDE)
    bump = np.exp(-((centres - x) ** 2 + (centres[:, None] - y) ** 2) / (2 * sigma**2))
    target[:-1] = bump.ravel() / bump.sum()
    return target


def _load(sample: Sample, teacher: Model | None) -> Marked | None:
    picture = read_picture(sample.image)
    disc, diameter = extent(sample.mask("disc")) if "disc" in sample.masks else (sample.point("disc"), None)
    eye = sample.labels.get("eye")
    marked = Marked(
        picture, find_field(picture), disc, diameter, sample.point("fovea"), eye, bool(disc or eye)
    )
    if teacher:
        marked = _completed(marked, teacher)
    if marked.disc and marked.fovea and not marked.eye:
        marked = replace(marked, eye="R" if marked.disc.x > marked.fovea.x else "L")
    return marked if marked.disc or marked.eye else None


def _completed(marked: Marked, teacher: Model) -> Marked:
    """Blanks filled by the teacher, where it is sure and does not contradict a label."""
    guess = find_landmarks(teacher, marked.picture, marked.field)
    if guess.disc is None or guess.disc_confidence < 0.7 or (marked.eye and guess.eye != marked.eye):
        return marked
    if marked.disc and np.hypot(*np.subtract(guess.disc, marked.disc)) > guess.diameter / 2:
        return marked
    fovea = marked.fovea or (guess.fovea if guess.fovea_confidence > 0.75 else None)
    return replace(
        marked, disc=marked.disc or guess.disc, diameter=marked.diameter or guess.diameter, fovea=fovea
    )
