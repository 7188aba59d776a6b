"""Decoded inputs."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from eyeground.core.geometry import Scale
from eyeground.core.scan_geometry import ScanGeometry

Eye = Literal["L", "R"]
EYE_WORDS: dict[Eye, tuple[str, ...]] = {
    "L": ("l", "os", "le", "left", "left eye"),
    "R": ("r", "od", "re", "right", "right eye"),
}


def parse_eye(text: str) -> Eye | None:
    word = text.strip().replace(".", "").casefold()
    return next((eye for eye, words in EYE_WORDS.items() if word in words), None)


@dataclass(frozen=True, eq=False)
class Picture:
    """One upright picture: a photograph, or a B-scan saved as a picture.

    `pixels` is 8-bit RGB. A large picture may be held at a reduced size; `width` and `height` are always
    the input's own, and so are all coordinates and the scale.
    """

    pixels: np.ndarray
    width: int
    height: int
    eye: Eye | None = None
    scale: Scale | None = None

    @classmethod
    def of(cls, pixels: np.ndarray) -> Picture:
        return cls(pixels, pixels.shape[1], pixels.shape[0])


@dataclass(frozen=True, eq=False)
class OctVolume:
    """Neighbouring B-scans in their order on the retina, each 8-bit grey as a viewer shows it."""

    slices: tuple[np.ndarray, ...]
    eye: Eye | None = None
    geometry: ScanGeometry = field(default_factory=ScanGeometry)
