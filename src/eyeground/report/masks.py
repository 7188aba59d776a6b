"""Masks as palette PNGs on the input's own grid."""

import io
import zlib

import numpy as np
from PIL import Image

from eyeground.imaging.overlay import DISC_COLOURS, VESSEL_COLOURS
from eyeground.pipeline.result import Result


def mask_files(result: Result) -> dict[str, bytes]:
    files = {}
    if "disc" in result.tasks and (labels := result.disc_mask) is not None:
        files["disc"] = palette_png(labels, DISC_COLOURS)
    if (labels := result.vessel_mask) is not None:
        files["vessels"] = palette_png(labels, VESSEL_COLOURS)
    return files


def palette_png(labels: np.ndarray, colours: np.ndarray, opacities: bytes | None = None) -> bytes:
    image = Image.fromarray(labels)
    image.putpalette(colours.tobytes())
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1, compress_type=zlib.Z_RLE, transparency=opacities)
    return buffer.getvalue()
