"""Picture files. Pillow reads every header; each format is decoded by a library that does not damage it."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageFile, ImageSequence, UnidentifiedImageError

from eyeground.core.errors import UnopenedFile, UnreadableFile
from eyeground.core.images import OctVolume, Picture
from eyeground.readers.limits import PICTURE_TOO_LARGE, check_file_size, check_size
from eyeground.readers.pixels import picture_from_array, reduction, to_grey, volume_from_planes

# Pillow's other formats include some that start outside programs.
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "PPM", "JPEG2000", "GIF")
DAMAGED = "the file is damaged or cut short"
# libjpeg reports these as mere warnings, and fills the rest of the picture with grey.
LOST_JPEG_DATA = re.compile("premature|bad huffman|bad arithmetic|instead of RST", re.IGNORECASE)
#: For each EXIF orientation: whether to swap the axes, then the step along rows and along columns.
ORIENTATIONS = {
    2: (0, 1, -1),
    3: (0, -1, -1),
    4: (0, -1, 1),
    5: (1, 1, 1),
    6: (1, 1, -1),
    7: (1, -1, -1),
    8: (1, -1, 1),
}


def read_picture(path: Path, *, full_size: bool = False) -> Picture:
    """The upright picture; of several pages, the first."""
    with open_picture(path) as image:
        # Asked first, because looking for EXIF decodes a PNG, after which its depth is forgotten.
        is_deep_colour = _is_deep_colour(image)
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if image.format in ("JPEG", "MPO"):
            return _upright(_decode_jpeg(path.read_bytes(), image, full_size), orientation)
        if is_deep_colour:
            picture = picture_from_array(_decode_deep(path), full_size=full_size)
        else:
            picture = _decode_plain(image, full_size)
        # Both libraries turn a TIFF upright themselves.
        return picture if image.format == "TIFF" else _upright(picture, orientation)


def read_pages(path: Path) -> OctVolume | None:
    """A TIFF of several equal pages as a volume. Smaller pages are previews."""
    with open_picture(path) as image:
        if image.format != "TIFF":
            return None
        size = image.size
        numbers = []
        for number, page in enumerate(ImageSequence.Iterator(image)):
            check_size(*size, slices=number + 1)
            if page.size == size:
                numbers.append(number)
        if len(numbers) < 2:
            return None
        pages = []
        for number in numbers:
            image.seek(number)
            pages.append(np.asarray(image if image.mode[0] in "IF" else image.convert("L")))
    return volume_from_planes(pages)


def read_slice_files(paths: tuple[Path, ...]) -> tuple[np.ndarray, ...]:
    slices = []
    for path in paths:
        try:
            check_size(*picture_size(path), slices=len(paths))
            slices.append(to_grey(read_picture(path).pixels))
        except UnreadableFile as error:
            raise UnreadableFile(
                f"B-scan {len(slices) + 1} of {len(paths)} ({path.name}): {error}"
            ) from error
    return tuple(slices)


def read_mask(path: Path) -> np.ndarray:
    """True where a label picture is set, whether it was saved with 1 or with 255."""
    with open_picture(path) as image:
        is_indexed = image.mode == "P" and not np.asarray(image.convert("L")).any()
        values = np.asarray(image) if is_indexed or image.mode in ("1", "I;16") else None
    values = read_picture(path, full_size=True).pixels.max(axis=2) if values is None else values
    return values > values.max() / 2


def picture_size(path: Path) -> tuple[int, int]:
    """The upright width and height, from the header."""
    with open_picture(path) as image:
        # Pillow decodes a whole PNG to look for EXIF at its end, where next to none has it.
        has_exif = image.format != "TIFF" and "exif" in image.info
        is_swapped = has_exif and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (image.height, image.width) if is_swapped else image.size


@contextmanager
def open_picture(path: Path) -> Iterator[ImageFile.ImageFile]:
    """The file with its header checked. Whatever a decoder raises within becomes `UnreadableFile`."""
    try:
        check_file_size(path.stat().st_size)
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
            check_size(*image.size)
            yield image
    except Image.DecompressionBombError as error:
        raise UnreadableFile(PICTURE_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise UnreadableFile("the file is damaged, or not in a picture format that can be read") from error
    except OSError as error:
        raise (UnopenedFile(error) if error.errno else UnreadableFile(DAMAGED)) from error
    except (ValueError, SyntaxError, TypeError, EOFError, cv2.error) as error:
        raise UnreadableFile(DAMAGED) from error


def _decode_jpeg(data: bytes, image: Image.Image, full_size: bool) -> Picture:
    factor = 1 if full_size else reduction(*image.size)
    least = {"min_width": -(-image.width // factor), "min_height": -(-image.height // factor)}
    try:
        pixels = simplejpeg.decode_jpeg(data, "CMYK" if image.mode == "CMYK" else "RGB", strict=True, **least)
    except ValueError as error:
        if LOST_JPEG_DATA.search(str(error)):
            raise
        # Cameras often bend the standard harmlessly, which the strict decoder also stops at.
        return _decode_plain(image, full_size)
    return _decode_plain(image, full_size) if image.mode == "CMYK" else Picture(pixels, *image.size)


def _is_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Pillow would cut these to 8 bits without a word."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    return image.format in ("PPM", "JPEG2000") or any(";16" in str(tile.args) for tile in image.tile)


def _decode_deep(path: Path) -> np.ndarray:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise UnreadableFile(DAMAGED)
    return cv2.cvtColor(
        values, cv2.COLOR_BGRA2RGBA if values.shape[2] == 4 else cv2.COLOR_BGR2RGB, dst=values
    )


def _decode_plain(image: Image.Image, full_size: bool) -> Picture:
    image.load()
    if image.mode[0] in "IF":
        values = np.asarray(image)
        return picture_from_array(values.astype(values.dtype.newbyteorder("=")), full_size=full_size)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    plain = image if image.mode == mode else image.convert(mode)
    reduced = plain.reduce(1 if full_size else reduction(*image.size))
    return replace(
        picture_from_array(np.asarray(reduced), full_size=True), width=image.width, height=image.height
    )


def _upright(picture: Picture, orientation: int) -> Picture:
    if orientation not in ORIENTATIONS:
        return picture
    swap, down, across = ORIENTATIONS[orientation]
    pixels = (picture.pixels.swapaxes(0, 1) if swap else picture.pixels)[::down, ::across]
    size = (picture.height, picture.width) if swap else (picture.width, picture.height)
    return Picture(np.ascontiguousarray(pixels), *size)
