"""How a DICOM photograph's stored pixels lie: which way round, and how wide each is."""

from dataclasses import dataclass

import cv2
import numpy as np
import pydicom

from eyeground.core.errors import UnreadableFile
from eyeground.core.geometry import Scale
from eyeground.readers.limits import check_size

MOST_ASPECT = 4
SQUARE = 1.005


@dataclass(frozen=True)
class Layout:
    """Upright, rows run to the patient's left and columns to the feet, and pixels are square."""

    stored_size: tuple[int, int]
    square_size: tuple[int, int]
    is_swapped: bool
    #: The axes of the upright picture along which the stored one runs backwards.
    flipped: tuple[int, ...]
    scale: Scale | None

    @classmethod
    def of(cls, header: pydicom.Dataset) -> Layout:
        spacing, ratio = (_pair(header.get(name)) for name in ("PixelSpacing", "PixelAspectRatio"))
        down, across = spacing or ratio or (1, 1)
        if (aspect := max(down, across) / min(down, across)) > MOST_ASPECT:
            raise UnreadableFile(f"the file says that its pixels are {aspect:.0f} times as long as wide")
        # The coarser axis is stretched, so that no detail is lost.
        finer, size = min(down, across), (int(header.Columns), int(header.Rows))
        square = (round(size[0] * across / finer), round(size[1] * down / finer)) if aspect > SQUARE else size
        check_size(*square)
        ways = "".join(str(way)[:1] for way in np.atleast_1d(header.get("PatientOrientation") or []))
        is_known = len(ways) == 2 and len(set(ways) & set("LR")) == len(set(ways) & set("HF")) == 1
        flipped = tuple(axis for axis, way in enumerate("HR") if is_known and way in ways)
        return cls(
            size,
            square,
            is_known and ways[0] in "HF",
            flipped,
            Scale(1000 * finer, "DICOM") if spacing else None,
        )

    def upright(self, values: np.ndarray) -> np.ndarray:
        if self.square_size != self.stored_size:
            values = cv2.resize(values, self.square_size, interpolation=cv2.INTER_CUBIC)
        return np.ascontiguousarray(
            np.flip(values.swapaxes(0, 1) if self.is_swapped else values, self.flipped)
        )

    def stored(self, mask: np.ndarray) -> np.ndarray:
        """A mask of the upright picture, on the file's own grid."""
        mask = np.flip(mask, self.flipped)
        levels = np.ascontiguousarray(mask.T if self.is_swapped else mask).view(np.uint8)
        return cv2.resize(levels, self.stored_size, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)


def _pair(value: object) -> tuple[float, float] | None:
    numbers = np.atleast_1d(np.array(value or [], float))
    is_usable = len(numbers) == 2 and np.isfinite(numbers).all() and numbers.min() > 0
    return (float(numbers[0]), float(numbers[1])) if is_usable else None
