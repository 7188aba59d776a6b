"""A verdict for each B-scan, by the joint decision of heads at several depths, and one for a volume."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eyeground.core.maths import softmax
from eyeground.imaging.retina import Retina, strip_input
from eyeground.models.model import Model

DIAGNOSES = ("normal", "amd", "edema")
NORMAL, OTHER = 0, 3
HEAT_SIZE = (96, 64)
# With fewer slices than this, neighbours are too far apart to confirm each other.
LEAST_DENSE_SLICES = 8


@dataclass(frozen=True, eq=False)
class OctVerdict:
    """Probabilities are in the order normal, AMD, oedema, and add up to 1."""

    diagnosis: str
    #: Why the diagnosis is `uncertain`; otherwise empty.
    doubt: str
    probabilities: np.ndarray
    #: One row a slice; NaN where a slice shows no retina.
    slice_probabilities: np.ndarray
    worst_slice: int
    #: Evidence of disease over each slice, in 8 bits and at a reduced size.
    heat: np.ndarray


@dataclass(frozen=True, eq=False)
class SliceReading:
    #: Calibrated, over the three diagnoses and "another disease".
    chances: np.ndarray
    head_logits: np.ndarray
    heat: np.ndarray


def read_slice(model: Model, retina: Retina) -> SliceReading:
    image = strip_input(retina.strip(model.card.preprocessing["width"], model.card.preprocessing["size"]))
    outputs = model.run(image[None])
    logits = outputs["heads"][0]
    chances = joint_chances(logits, model.card.thresholds)
    # Sixteen levels are enough to look at, and keep the stored result small.
    heat = 17 * np.round(15 * retina.unstraighten(outputs["evidence"][0], *HEAT_SIZE)).astype(np.uint8)
    return SliceReading(chances, logits, heat)


def joint_chances(head_logits: np.ndarray, thresholds: dict) -> np.ndarray:
    """The heads' probabilities, or with a hard vote their votes, averaged by their weights."""
    weights = np.asarray(thresholds.get("head_weights", np.ones(head_logits.shape[-2])))
    chances = softmax(head_logits / thresholds.get("temperature", 1.0))
    if thresholds.get("vote") == "hard":
        chances = np.eye(chances.shape[-1])[chances.argmax(axis=-1)]
    joint = np.average(chances, axis=-2, weights=weights)
    # A model of the three classes alone gives another disease no chance.
    return np.concatenate([joint, np.zeros((*joint.shape[:-1], OTHER + 1 - joint.shape[-1]))], axis=-1)


def judge(model: Model, readings: Sequence[SliceReading | None]) -> OctVerdict:
    """The verdict on slices in their order on the retina. At least one must have been read."""
    seen = [index for index, reading in enumerate(readings) if reading]
    read = [reading for reading in readings if reading]
    chances = np.array([reading.chances for reading in read])
    deciding = deciding_slice(1 - chances[:, NORMAL])
    pooled = chances[deciding]
    if len(read) > 1:
        # Which disease it is, is judged over all the slices that show one.
        diseases = (chances[:, 1:] * (1 - chances[:, :1]) ** 2).sum(axis=0) + 1e-9
        pooled = np.array([pooled[NORMAL], *((1 - pooled[NORMAL]) * diseases / diseases.sum())])
    doubt = _doubt(pooled, read[deciding].head_logits, model.card.thresholds)
    worst = deciding if len(read) == 1 else _worst_near(1 - chances[:, NORMAL], deciding)
    by_slice = np.full((len(readings), len(DIAGNOSES)), np.nan)
    by_slice[seen] = _three_way(chances)
    diagnosis = "uncertain" if doubt else DIAGNOSES[int(pooled[:OTHER].argmax())]
    heat = np.zeros((len(readings), *HEAT_SIZE[::-1]), np.uint8)
    heat[seen] = [reading.heat for reading in read]
    return OctVerdict(diagnosis, doubt, _three_way(pooled), by_slice, seen[worst], heat)


def deciding_slice(disease: np.ndarray) -> int:
    """The slice that speaks for a volume: the mildest of its worst run of neighbours."""
    run = 1 if len(disease) < LEAST_DENSE_SLICES else 3 if len(disease) >= 40 else 2
    runs = np.lib.stride_tricks.sliding_window_view(disease, run)
    start = int(runs.min(axis=1).argmax())
    return start + int(runs[start].argmin())


def _worst_near(disease: np.ndarray, deciding: int) -> int:
    start = max(deciding - 2, 0)
    return start + int(disease[start : deciding + 3].argmax())


def _doubt(chances: np.ndarray, head_logits: np.ndarray, thresholds: dict) -> str:
    likeliest = int(chances.argmax())
    votes = np.bincount(head_logits.argmax(axis=1), thresholds["head_weights"], minlength=len(chances))
    if likeliest == OTHER:
        return "the retina looks abnormal, but not like AMD or oedema"
    if votes.max() < thresholds["least_vote"]:
        return "the decision layers disagree"
    if chances[likeliest] < thresholds["least_normal" if likeliest == NORMAL else "least_disease"]:
        return "no diagnosis is clearly the likeliest"
    return ""


def _three_way(chances: np.ndarray) -> np.ndarray:
    """The chance of another disease is shared between AMD and oedema, so that it never counts as normal."""
    return chances[..., :OTHER] + chances[..., OTHER:] * np.array([0, 0.5, 0.5])
