"""The disc's place and size, the fovea, the eye and which way is up, from an overview of the field."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from eyeground.core.geometry import Field, Frame, Point
from eyeground.core.images import Eye, Picture
from eyeground.core.maths import sigmoid, softmax
from eyeground.imaging.frames import inside_field, overview_frame
from eyeground.imaging.normalise import standardise
from eyeground.imaging.resample import view
from eyeground.models.model import Model

MAP_STRIDE = 8
# The fovea lies 2.65 ± 0.30 disc diameters from the disc (Jonas 2015); odd disc sizes widen the range.
FOVEA_DISTANCE_DD = (1.3, 4.8)
#: How strongly a disc that is surely beside a sure fovea speaks for its side.
GEOMETRY_LOG_ODDS = 8
#: Below these log-odds of being upside down, a picture is not looked at again.
SURELY_UPRIGHT = -1.5


@dataclass(frozen=True)
class Landmarks:
    disc: Point | None
    diameter: float
    fovea: Point | None
    eye: Eye | None
    disc_confidence: float
    fovea_confidence: float
    #: The angle of a frame that shows the picture upright.
    turn_deg: int = 0
    #: False where the picture could as well be upside down. The eye is then unknown too.
    knows_up: bool = True


def find_landmarks(model: Model, picture: Picture, field: Field) -> Landmarks:
    found, (sideways, inverted) = look(model, picture, field, 0)
    least = model.card.thresholds
    if "sideways" not in least or not found.disc:
        return found
    # Most pictures are upright, but of one that lies sideways either way up is as likely.
    in_doubt = least["maybe_inverted"], least["inverted"]
    if sideways > least["sideways"]:
        turned, (still_sideways, turned_inverted) = look(model, picture, field, 90)
        if still_sideways < 0:
            found, inverted, in_doubt = turned, turned_inverted, (-least["either_way"], least["either_way"])
    if inverted < SURELY_UPRIGHT:
        return found
    other_way, (_, other_inverted) = look(model, picture, field, found.turn_deg + 180)
    inverted = (inverted - other_inverted) / 2
    if in_doubt[0] < inverted < in_doubt[1]:
        return replace(found, eye=None, knows_up=False)
    return other_way if inverted >= in_doubt[1] else found


def look(model: Model, picture: Picture, field: Field, turn_deg: int) -> tuple[Landmarks, np.ndarray]:
    """The landmarks if that turn shows the picture upright, and the log-odds that it is sideways and inverted."""
    frame = replace(overview_frame(field, model.card.preprocessing["size"]), angle_deg=turn_deg)
    image = standardise(view(picture, frame), inside_field(field, frame))
    outputs = model.run(np.stack([image, image[..., ::-1]]))
    cells = frame.width // MAP_STRIDE
    places = _both_ways(softmax(outputs["places"])[..., :-1].reshape(2, 2, cells, cells))
    log_diameters = _both_ways(outputs["log_diameter"].reshape(2, cells, cells))
    diameter_cells = cells * float(np.exp(np.average(log_diameters, weights=places[0] ** 2 + 1e-30)))
    diameter = diameter_cells * MAP_STRIDE * frame.step

    least = model.card.thresholds
    disc, disc_confidence = _peak(places[0], frame, 0.35 * diameter_cells)
    fovea, fovea_confidence = _peak(places[1], frame, 0.35 * diameter_cells)
    has_disc, has_fovea = disc_confidence >= least["disc"], fovea_confidence >= least["fovea"]
    distance = np.hypot(*np.subtract(disc, fovea)) / diameter
    if has_disc and not FOVEA_DISTANCE_DD[0] < distance < FOVEA_DISTANCE_DD[1]:
        has_fovea = False

    odds = (outputs["right_eye"][0] - outputs["right_eye"][1]) / 2
    turn = outputs["turn"].mean(axis=0) if "turn" in outputs else np.zeros(2)
    if has_disc and has_fovea:
        across, down = frame.from_input(disc) - frame.from_input(fovea)
        odds += (
            GEOMETRY_LOG_ODDS * across / math.hypot(across, down) * (disc_confidence * fovea_confidence) ** 2
        )
    eye: Eye | None = None
    if sigmoid(abs(odds)) >= least["eye"]:
        eye = "R" if odds > 0 else "L"
    places_found = disc if has_disc else None, diameter, fovea if has_fovea else None
    return Landmarks(*places_found, eye, disc_confidence, fovea_confidence, turn_deg), turn


def eye_from(disc: Point, fovea: Point, turn_deg: float) -> Eye:
    """The disc is nasal to the fovea, which is the right of an upright picture of a right eye."""
    return "R" if Frame.square(fovea, 1, 1, turn_deg).from_input(disc)[0] > 0 else "L"


def _both_ways(maps: np.ndarray) -> np.ndarray:
    """The mean over the picture and its mirror image, so that mirrored eyes get mirrored answers."""
    return (maps[0] + maps[1][..., ::-1]) / 2


def _peak(chances: np.ndarray, frame: Frame, reach_cells: float) -> tuple[Point, float]:
    """The centre of the likeliest neighbourhood, and the probability that it holds."""
    reach = max(round(reach_cells), 2)
    row, column = np.unravel_index(cv2.GaussianBlur(chances, (0, 0), reach / 2).argmax(), chances.shape)
    rows, columns = np.indices(chances.shape)
    near = np.where((np.abs(rows - row) <= reach) & (np.abs(columns - column) <= reach), chances + 1e-30, 0)
    cell = np.array([np.average(columns, weights=near), np.average(rows, weights=near)])
    return Point(*frame.to_input((cell + 0.5) * MAP_STRIDE - 0.5).tolist()), float(near.sum())
