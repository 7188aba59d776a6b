"""A case's own pixels at full size, with all outside the retina blanked."""

from functools import lru_cache

import cv2
import numpy as np

from eyeground.core.errors import EyegroundError, UnopenedFile
from eyeground.core.images import OctVolume, Picture
from eyeground.imaging.retina import find_retina
from eyeground.pipeline.result import Result
from eyeground.readers.content import content_hash
from eyeground.readers.discovery import Input
from eyeground.readers.inputs import read_input
from eyeground.readers.pixels import to_grey, to_rgb
from eyeground.store.cases import Case
from eyeground.tasks.catalogue import FIRST


class OriginalMissing(EyegroundError):
    pass


def original_pixels(case: Case, result: Result, slice_index: int = 0) -> np.ndarray:
    if not result.previews:
        raise OriginalMissing("This file is not shown, because it is not a picture of a retina.")
    decoded = _decoded(case.source, case.content, case.source.stamp())
    if isinstance(decoded, Picture) and (field := result.findings.sure(FIRST).field):
        inside = field.outline.mask(result.grid)
        return cv2.copyTo(decoded.pixels, inside.view(np.uint8))
    slices = (to_grey(decoded.pixels),) if isinstance(decoded, Picture) else decoded.slices
    scan = slices[min(slice_index, len(slices) - 1)]
    retina = find_retina(scan)
    return to_rgb(retina.blanked(*scan.shape[::-1]) if retina else np.zeros_like(scan))


@lru_cache(maxsize=2)
def _decoded(source: Input, content: str, stamp: str) -> Picture | OctVolume:
    advice = "A small stored copy is shown. Run eyeground analyze on its present place, with the same --out."
    if not stamp:
        raise OriginalMissing(f"The original is no longer at {source.path}. {advice}")
    try:
        if content_hash(source) != content:
            raise OriginalMissing(f"The file {source.path} has changed since it was analysed. {advice}")
    except UnopenedFile as error:
        raise OriginalMissing(f"The original at {source.path} can't be read: {error}.") from error
    return read_input(source, full_size=True)
