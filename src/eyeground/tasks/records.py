"""The stored form of the types that several findings hold. A record is JSON, with arrays and bytes among it."""

import io
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from PIL import Image

from eyeground.core.geometry import Field, Frame, Outline, Point
from eyeground.imaging.preview import Preview

Record = dict[str, Any]


def point_from(stored: Sequence[float] | None) -> Point | None:
    return Point(*stored) if stored else None


def frame_record(frame: Frame) -> list[Any]:
    return [*frame.centre, frame.step, frame.width, frame.height, frame.angle_deg, frame.mirrored]


def frame_from(stored: Sequence[Any]) -> Frame:
    return Frame(Point(*stored[:2]), *stored[2:])


def field_record(field: Field) -> Record:
    return {
        "outline": field.outline.points,
        "circle": [*field.centre, field.diameter_px],
        "rim": field.has_rim,
    }


def field_from(stored: Record) -> Field:
    x, y, diameter = stored["circle"]
    return Field(Outline(stored["outline"]), Point(x, y), diameter, stored["rim"])


def preview_record(preview: Preview) -> Record:
    return {"jpeg": preview.jpeg, "frame": frame_record(preview.frame)}


def preview_from(stored: Record) -> Preview:
    return Preview(stored["jpeg"], frame_from(stored["frame"]))


def levels_record(levels: np.ndarray) -> Record:
    """An 8-bit picture of few levels, as one fax page for each step. That is a third of deflate's size."""
    values = np.flatnonzero(cv2.calcHist([levels], [0], None, [256], [0, 256])).tolist()
    return {"values": values, "shape": levels.shape, "steps": [_fax(levels >= value) for value in values[1:]]}


def levels_from(stored: Record) -> np.ndarray:
    index = np.zeros(stored["shape"], np.uint8)
    for page in stored["steps"]:
        index += np.asarray(Image.open(io.BytesIO(page), formats=["TIFF"]))
    return cv2.LUT(index, np.resize(np.array(stored["values"], np.uint8), 256))


def curve_record(values: np.ndarray, quantum: float, order: int) -> Record:
    """Multiples of `quantum` that change smoothly along the first axis, in a form that deflates well."""
    changes = np.round(values / quantum).astype(np.int32).T
    for _ in range(order):
        changes = np.diff(changes, prepend=np.int32(0))
    # Small changes of either sign become small numbers, whose upper bytes are all zero.
    folded = np.ascontiguousarray((changes << 1) ^ (changes >> 31), "<i4")
    planes = np.moveaxis(folded[..., None].view(np.uint8), -1, 0)
    return {"planes": np.ascontiguousarray(planes), "quantum": quantum, "order": order}


def curve_from(stored: Record) -> np.ndarray:
    folded = np.ascontiguousarray(np.moveaxis(stored["planes"], 0, -1)).view("<i4")[..., 0]
    values: np.ndarray = (folded >> 1) ^ -(folded & 1)
    for _ in range(stored["order"]):
        values = values.cumsum(axis=-1)
    return np.ascontiguousarray(values.T * stored["quantum"], np.float32)


def _fax(mask: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(mask).save(buffer, "TIFF", compression="group4", strip_size=mask.size)
    return buffer.getvalue()
