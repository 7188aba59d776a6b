"""DICOM photographs and tomograms. Nothing about the patient is read, and no tag's value enters a message."""

import logging
import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels import apply_color_lut, iter_pixels

from eyeground.core.errors import EyegroundError, UnreadableFile, UnsupportedInput
from eyeground.core.geometry import Scale
from eyeground.core.images import Eye, OctVolume, Picture, parse_eye
from eyeground.readers.limits import check_size
from eyeground.readers.pixels import picture_from_array, volume_from_planes

WIDE_FIELD = (
    uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage,
    uid.WideFieldOphthalmicPhotography3DCoordinatesImageStorage,
)
NOT_MACULA = re.compile(
    r"optic (disc|disk|nerve)|peripapillary|\brnfl\b|\bonh\b|circle|circular|cornea|anterior", re.I
)

# pydicom's log quotes the values that it finds fault with, names among them.
logging.getLogger("pydicom").disabled = True


def read_dicom(path: Path, *, full_size: bool = False) -> Picture | OctVolume:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _read(path, full_size)
    except (EyegroundError, MemoryError):
        raise
    except Exception:  # noqa: BLE001 - its decoders raise all kinds, and their messages may quote tags
        raise UnreadableFile(
            "the DICOM file is damaged, cut short, or compressed in a way that can't be read"
        ) from None


def _read(path: Path, full_size: bool) -> Picture | OctVolume:
    header = pydicom.dcmread(path, stop_before_pixels=True)
    if "Rows" not in header:
        if "Image" in header.file_meta.MediaStorageSOPClassUID.name:
            raise UnreadableFile("the DICOM file is cut short")
        raise UnsupportedInput("the DICOM file holds no picture")
    if header.get("SOPClassUID") in WIDE_FIELD:
        raise UnsupportedInput("a wide-field photograph, which the models are not made for")
    frames = int(header.get("NumberOfFrames") or 1)
    check_size(header.Columns, header.Rows, frames)
    is_tomogram = frames > 1 or header.get("SOPClassUID") == uid.OphthalmicTomographyImageStorage
    if is_tomogram and NOT_MACULA.search(" ".join(_scan_descriptions(header))):
        raise UnsupportedInput("the file says that this scan is not of the macula")

    is_deflated = header.file_meta.TransferSyntaxUID == uid.DeflatedExplicitVRLittleEndian
    planes = [_shown(frame, header) for frame in iter_pixels(pydicom.dcmread(path) if is_deflated else path)]
    if len(planes) != frames:
        raise UnreadableFile("the DICOM file is cut short")
    if not is_tomogram:
        picture = picture_from_array(planes[0], full_size=full_size)
        return replace(picture, eye=_eye(header), scale=_scale(header))
    return volume_from_planes(planes, _eye(header))


def _shown(frame: np.ndarray, header: pydicom.Dataset) -> np.ndarray:
    """pydicom has already turned YBR into RGB, though the tag still says YBR."""
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(frame, header)
    if header.PhotometricInterpretation == "MONOCHROME1":
        return (2**header.BitsStored - 1 - frame).astype(frame.dtype)
    return frame


def _scan_descriptions(header: pydicom.Dataset) -> list[str]:
    codes = [*header.get("AnatomicRegionSequence", []), *header.get("ScanPatternTypeCodeSequence", [])]
    texts = [
        header.get("SeriesDescription"),
        header.get("ProtocolName"),
        *(code.get("CodeMeaning") for code in codes),
    ]
    return [str(text) for text in texts if text]


def _eye(header: pydicom.Dataset) -> Eye | None:
    shared = header.get("SharedFunctionalGroupsSequence", [])
    anatomy = [item for group in shared for item in group.get("FrameAnatomySequence", [])]
    sides = [
        header.get("ImageLaterality"),
        header.get("Laterality"),
        *(item.get("FrameLaterality") for item in anatomy),
    ]
    return next((eye for side in sides if (eye := parse_eye(str(side)))), None)


def _scale(header: pydicom.Dataset) -> Scale | None:
    """Only square pixels have one scale."""
    spacing = np.atleast_1d(np.array(header.get("PixelSpacing") or [], float))
    if len(spacing) != 2 or not spacing.min() > 0 or spacing.max() > 1.01 * spacing.min():
        return None
    return Scale(1000 * float(spacing.mean()), "DICOM")
