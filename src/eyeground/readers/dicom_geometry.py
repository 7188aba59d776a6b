"""The scale of a DICOM tomogram, and the place and order of its frames."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pydicom

from eyeground.core.scan_geometry import ScanGeometry


class StoredFrame(NamedTuple):
    header: pydicom.Dataset
    number: int

    def stated(self, sequence: str, keyword: str) -> Any:
        """In the frame's own functional group, in the shared one, or as files of one slice have it."""
        own = self.header.get("PerFrameFunctionalGroupsSequence", [])[self.number : self.number + 1]
        groups = (*own, *self.header.get("SharedFunctionalGroupsSequence", []))
        holders = (*(item for group in groups for item in group.get(sequence, [])), self.header)
        return next((value for holder in holders if (value := holder.get(keyword)) is not None), None)


def frame_order(frames: Sequence[StoredFrame]) -> list[int]:
    """Their order on the retina, which need not be that of storage."""
    stacked = _numbers(frames, "FrameContentSequence", "InStackPositionNumber", 1)
    counted = _numbers(frames, "", "InstanceNumber", 1)
    placed = _numbers(frames, "PlanePositionSequence", "ImagePositionPatient", 3)
    drawn = _on_localiser(frames)
    # A star's lines share their middle, and keep their order.
    middles = drawn.mean(axis=1).round() if drawn is not None else None
    for places in (stacked, placed, middles, counted):
        if places is not None:
            along = places[:, np.ptp(places, axis=0).argmax()]
            if len(set(along)) == len(frames):
                return np.argsort(along).tolist()
    return list(range(len(frames)))


def geometry_of(frames: Sequence[StoredFrame]) -> ScanGeometry:
    width, lines = int(frames[0].header.Columns), _on_localiser(frames)
    spacing = _numbers(frames, "PixelMeasuresSequence", "PixelSpacing", 2)
    if spacing is None:
        return ScanGeometry.stated("DICOM", None, None, lines, width)
    if lines is None:
        lines = _in_patient(frames, spacing[:, 1:] * width)
    axial_mm = spacing[0, 0] if np.allclose(spacing[:, 0], spacing[0, 0], rtol=0.002) else 0
    return ScanGeometry.stated("DICOM", 1000 * axial_mm, 1000 * spacing[0, 1], lines, width)


def _on_localiser(frames: Sequence[StoredFrame]) -> np.ndarray | None:
    """Each frame's ends in pixels of the fundus picture, which the file gives as row and column."""
    ends = _numbers(frames, "OphthalmicFrameLocationSequence", "ReferenceCoordinates", 4)
    return None if ends is None else ends.reshape(-1, 2, 2)[..., ::-1]


def _in_patient(frames: Sequence[StoredFrame], lengths_mm: np.ndarray) -> np.ndarray | None:
    """Seen from the front, the patient's left (x) is to the right and the head (z) is up."""
    starts = _numbers(frames, "PlanePositionSequence", "ImagePositionPatient", 3)
    ways = _numbers(frames, "PlaneOrientationSequence", "ImageOrientationPatient", 6)
    # Converters fill in a placeholder, whose columns don't run to the back of the head.
    if starts is None or ways is None or np.abs(ways[:, 4]).min() < 0.9:
        return None
    lines = np.stack([starts, starts + lengths_mm * ways[:, :3]], axis=1)[..., ::2] * (1, -1)
    return lines if len(np.unique(lines, axis=0)) == len(lines) else None


def _numbers(frames: Sequence[StoredFrame], sequence: str, keyword: str, count: int) -> np.ndarray | None:
    """By frame, if every frame has that many."""
    try:
        values = np.array([frame.stated(sequence, keyword) for frame in frames], float).reshape(-1, count)
    except TypeError, ValueError:
        return None
    return values if len(values) == len(frames) and np.isfinite(values).all() else None
