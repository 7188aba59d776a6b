"""Small pictures that travel with a result. All outside the field of view is black."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import simplejpeg

from eyeground.core.geometry import Field, Frame
from eyeground.core.images import Picture
from eyeground.imaging.frames import inside_field
from eyeground.imaging.resample import view
from eyeground.imaging.retina import Retina

SCAN_PREVIEW_SIZE = (384, 256)
STORED_QUALITY = 78


@dataclass(frozen=True, eq=False)
class Preview:
    jpeg: bytes
    #: Where it lies on a photograph. A B-scan's is only its size.
    frame: Frame

    @classmethod
    def of_photograph(cls, picture: Picture, field: Field, frame: Frame) -> Preview:
        return cls(encode_jpeg(field_view(picture, field, frame), STORED_QUALITY), frame)

    @classmethod
    def of_scan(cls, retina: Retina) -> Preview:
        pixels = cv2.cvtColor(retina.blanked(*SCAN_PREVIEW_SIZE), cv2.COLOR_GRAY2RGB)
        return cls(encode_jpeg(pixels, STORED_QUALITY), Frame.whole(*SCAN_PREVIEW_SIZE))

    def enlarged(self, zoom: float) -> tuple[np.ndarray, Frame]:
        width, height = round(self.frame.width * zoom), round(self.frame.height * zoom)
        kernel = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
        pixels = cv2.resize(simplejpeg.decode_jpeg(self.jpeg), (width, height), interpolation=kernel)
        return pixels, replace(
            self.frame, width=width, height=height, step=self.frame.step * self.frame.width / width
        )


def field_view(picture: Picture, field: Field, frame: Frame) -> np.ndarray:
    """The picture on `frame`, black outside the field of view, where cameras burn in names."""
    pixels = view(picture, frame)
    return cv2.copyTo(pixels, inside_field(field, frame).view(np.uint8))


def encode_jpeg(pixels: np.ndarray, quality: int = 85) -> bytes:
    return simplejpeg.encode_jpeg(
        np.ascontiguousarray(pixels), quality, colorsubsampling="420" if quality < 90 else "444"
    )
