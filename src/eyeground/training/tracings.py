"""Photographs with their vessels as a person or a model traced them, for the vessel recipe."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from eyeground.core.geometry import Field, Frame, Point
from eyeground.core.images import Picture
from eyeground.datasets.manifest import Sample
from eyeground.imaging.field import find_field
from eyeground.imaging.resample import resample
from eyeground.inference.vessels import find_vessels
from eyeground.measure.vessel_graph import VesselType
from eyeground.models.model import Model
from eyeground.readers.pictures import read_picture

TYPES = {"artery": VesselType.ARTERY, "vein": VesselType.VEIN}
MOST_DOUBT = 0.2


@dataclass(frozen=True)
class Tracing:
    picture: Picture
    field: Field
    #: Vessel, artery, vein and centreline as the four channels of one 8-bit picture; None if nobody traced it.
    labels: np.ndarray | None = None
    #: Where the vessels are densest, which is the disc.
    densest: Point | None = None

    def labels_on(self, frame: Frame) -> np.ndarray:
        if self.labels is None:
            return np.zeros((frame.height, frame.width, 4), np.uint8)
        return resample(self.labels, frame, (self.picture.width, self.picture.height), sharp=False)


def load_tracing(sample: Sample, teacher: Model | None) -> Tracing | None:
    """The teacher gives what the sample's masks lack. None where it finds no vessel in an untraced picture."""
    from skimage.morphology import skeletonize

    picture = read_picture(sample.image, full_size=True)
    field, has_types = find_field(picture), TYPES.keys() <= sample.masks.keys()
    if "vessel" not in sample.masks and teacher is None:
        return Tracing(picture, field)
    guess = np.zeros((picture.height, picture.width), np.uint8)
    if teacher and not (has_types and "vessel" in sample.masks):
        guess |= _guess(teacher, picture, field)
    vessel = sample.mask("vessel") if "vessel" in sample.masks else guess > 0
    if not vessel.any():
        return None
    types = [
        sample.mask(name) if has_types else vessel & np.isin(guess, (each, VesselType.CROSSING))
        for name, each in TYPES.items()
    ]
    labels = cv2.merge([mask.astype(np.uint8) * 255 for mask in (vessel, *types, skeletonize(vessel))])
    coarse = cv2.GaussianBlur(cv2.resize(labels[..., 0], (32, 32), interpolation=cv2.INTER_AREA), (0, 0), 1.5)
    densest = (np.array(cv2.minMaxLoc(coarse)[3]) + 0.5) / 32 * (picture.width, picture.height)
    return Tracing(picture, field, labels, Point(*densest))


def _guess(teacher: Model, picture: Picture, field: Field) -> np.ndarray:
    """Its vessel mask, with the type left open where it is in doubt."""
    found = find_vessels(teacher, picture, field, mirrored=False)
    if found is None:
        return np.zeros(1, np.uint8)
    types = np.where(found.graph.doubts > MOST_DOUBT, VesselType.UNDECIDED, found.graph.types)
    return replace(found, graph=replace(found.graph, types=types)).labels_on(
        Frame.whole(picture.width, picture.height)
    )
