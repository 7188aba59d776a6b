"""Moving pixels between the input and a working grid."""

import math
from dataclasses import replace
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from eyeground.core.geometry import Frame
from eyeground.core.images import Picture

# The blur that a pixel already carries, as a Gaussian's sigma in its own widths.
PIXEL_SIGMA = 0.35
_halves: WeakKeyDictionary[Picture, Picture] = WeakKeyDictionary()


def view(picture: Picture, frame: Frame) -> np.ndarray:
    """The picture as seen on `frame`; beyond its edge, the edge's own colours."""
    pixels = picture.pixels
    # Six overviews of a photograph would each halve all of it. An odd side would be moved by halving.
    if frame.step * pixels.shape[1] / picture.width >= 3 and not (len(pixels) % 2 or pixels.shape[1] % 2):
        if picture not in _halves:
            _halves[picture] = replace(picture, pixels=_halved(pixels))
        return view(_halves[picture], frame)
    return resample(pixels, frame, (picture.width, picture.height), cv2.BORDER_REPLICATE)


def view_mask(mask: np.ndarray, frame: Frame) -> np.ndarray:
    """The share of each pixel of `frame` that a boolean mask covers."""
    levels = mask.view(np.uint8) * np.uint8(255)
    return resample(levels, frame, (mask.shape[1], mask.shape[0]), sharp=False).astype(np.float32) / 255


def resample(
    pixels: np.ndarray,
    frame: Frame,
    input_size: tuple[int, int],
    border: int = cv2.BORDER_CONSTANT,
    *,
    sharp: bool = True,
) -> np.ndarray:
    """Sample `pixels`, which span an input of `input_size` (width, height), on `frame` without aliasing."""
    held_size = np.array(pixels.shape[1::-1])
    matrix = _rescaled(frame.matrix, held_size / input_size)
    step = frame.step * held_size[0] / input_size[0]

    corners = np.array([[x, y, 1] for x in (0, frame.width) for y in (0, frame.height)]) @ matrix.T
    margin = 3 * step + 3
    left, top = np.clip(corners.min(axis=0) - margin, 0, held_size - 1).astype(int)
    right, bottom = np.clip(corners.max(axis=0) + margin, (left + 1, top + 1), held_size).astype(int)
    region = pixels[top:bottom, left:right]
    matrix[:, 2] -= (left, top)

    # Halving is several times quicker than an area filter of any other ratio.
    while step >= 2 and min(region.shape[:2]) >= 4:
        region = _halved(region)
        matrix, step = _rescaled(matrix, np.full(2, 0.5)), step / 2
    if step > 1.25:
        region = cv2.GaussianBlur(region, (3, 3), PIXEL_SIGMA * math.sqrt(step**2 - 1))
    kernel = cv2.INTER_CUBIC if sharp and step < 0.9 else cv2.INTER_LINEAR
    size = (frame.width, frame.height)
    return cv2.warpAffine(region, matrix, size, flags=kernel | cv2.WARP_INVERSE_MAP, borderMode=border)


def project(values: np.ndarray, frame: Frame, target: Frame, *, nearest: bool = False) -> np.ndarray:
    """Carry `values` from `frame` to `target` (usually `Frame.whole`); zero where they end."""
    x_axis, y_axis, origin = frame.from_input(target.to_input(np.array([[1, 0], [0, 1], [0, 0]])))
    matrix = np.column_stack([x_axis - origin, y_axis - origin, origin])
    flags = (cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, matrix, (target.width, target.height), flags=flags)


def _halved(pixels: np.ndarray) -> np.ndarray:
    return cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _rescaled(matrix: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """The same map into a copy of its target that is `factor` (x, y) times as large."""
    scaled = matrix * factor[:, None]
    scaled[:, 2] += (factor - 1) / 2
    return scaled
