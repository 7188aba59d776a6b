"""Picture files."""

from pathlib import Path

import numpy as np
from PIL import Image

from eyeground.core.images import Picture


def read_picture(path: Path, *, full_size: bool = False) -> Picture:
    with Image.open(path) as image:
        return Picture.of(np.asarray(image.convert("RGB")))


def read_mask(path: Path) -> np.ndarray:
    """True where a label picture is set."""
    with Image.open(path) as image:
        return np.asarray(image.convert("L")) > 127
