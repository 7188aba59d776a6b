"""DICOM photographs and tomograms. Nothing about the patient is kept, and no tag's value enters a message."""

import hashlib
import importlib.util
import logging
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut, iter_pixels

from eyeground.core.errors import EyegroundError, MissingExtra, UnopenedFile, UnreadableFile, UnsupportedInput
from eyeground.core.images import Eye, OctVolume, Picture, parse_eye
from eyeground.readers.colour import to_srgb
from eyeground.readers.dicom_geometry import StoredFrame, frame_order, geometry_of
from eyeground.readers.dicom_layout import Layout
from eyeground.readers.dicom_scans import check_macular
from eyeground.readers.dicom_series import missing_slices
from eyeground.readers.limits import check_size
from eyeground.readers.pictures import check_jpeg
from eyeground.readers.pixels import one_photograph_or_volume, picture_from_array, volume_from_planes

WIDE_FIELD = (
    uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage,
    uid.WideFieldOphthalmicPhotography3DCoordinatesImageStorage,
)
#: Some cameras that are no wide-field instruments reach 60 degrees.
WIDEST_FIELD_DEG = 70
NEED_GDCM = (uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEGLSNearLossless)
END_OF_PICTURE = b"\xff\xd9"

# pydicom's log quotes the values that it finds fault with, names among them.
logging.getLogger("pydicom").disabled = True


def read_dicom(paths: Sequence[Path], *, full_size: bool = False) -> Picture | OctVolume:
    """One file, or several that each hold a slice."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _read(paths[0], full_size) if len(paths) == 1 else _read_slices(paths)
    except EyegroundError, MemoryError:
        raise
    except PermissionError as error:
        raise UnopenedFile(error) from error
    except Exception:  # noqa: BLE001 - its decoders raise all kinds, and their messages may quote tags
        raise UnreadableFile(
            "the DICOM file is damaged, cut short, or compressed in a way that can't be read"
        ) from None


def read_header(path: Path) -> pydicom.Dataset:
    return _dataset(path, stop_before_pixels=True)


def _dataset(path: Path, *, stop_before_pixels: bool) -> pydicom.Dataset:
    """Also of a file without a preamble, which then does not say how it is encoded."""
    dataset = pydicom.dcmread(path, stop_before_pixels=stop_before_pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        is_implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
        )
    return dataset


def _read(path: Path, full_size: bool) -> Picture | OctVolume:
    header = read_header(path)
    if "Rows" not in header:
        stated = header.file_meta.get("MediaStorageSOPClassUID") or header.SOPClassUID
        if "Image" in stated.name:
            raise UnreadableFile("the DICOM file is cut short")
        raise UnsupportedInput("the DICOM file holds no picture")
    is_tomogram = header.get("SOPClassUID") == uid.OphthalmicTomographyImageStorage
    is_wide = not is_tomogram and (header.get("HorizontalFieldOfView") or 0) > WIDEST_FIELD_DEG
    if is_wide or header.get("SOPClassUID") in WIDE_FIELD:
        raise UnsupportedInput("a wide-field photograph, which the models are not made for")
    frames = int(header.get("NumberOfFrames") or 1)
    check_size(header.Columns, header.Rows, frames)
    is_scan = is_tomogram or (header.SamplesPerPixel == 1 and header.get("Modality") == "OPT")
    if is_scan or (header.SamplesPerPixel == 1 and frames > 1):
        check_macular(header)

    planes = _frames(path, frames)
    found = None if is_scan else one_photograph_or_volume(planes) if frames > 1 else 0
    if not isinstance(found, int):
        return _volume([StoredFrame(header, number) for number in range(frames)], planes)
    layout = Layout.of(header)
    picture = picture_from_array(layout.upright(planes[found]), full_size=full_size)
    profile = next(
        (
            item.ICCProfile
            for item in (header, *header.get("OpticalPathSequence", []))
            if "ICCProfile" in item
        ),
        None,
    )
    return replace(picture, pixels=to_srgb(picture.pixels, profile), eye=_eye(header), scale=layout.scale)


def _read_slices(paths: Sequence[Path]) -> OctVolume:
    first = read_header(paths[0])
    check_size(first.Columns, first.Rows, len(paths))
    # A copy of a file is no further slice.
    paths = list({hashlib.sha256(path.read_bytes()).digest(): path for path in paths}.values())
    frames = [StoredFrame(read_header(path), 0) for path in paths]
    if missing := missing_slices([frame.header.get("InstanceNumber") for frame in frames]):
        raise UnreadableFile(f"the volume lacks {missing} of its {len(frames) + missing} DICOM files")
    for frame in frames:
        check_macular(frame.header)
    if len({_eye(frame.header) for frame in frames}) > 1:
        raise UnsupportedInput("one DICOM series holds scans of both eyes; give each eye a folder of its own")
    return _volume(frames, [_frames(path, 1)[0] for path in paths])


def _volume(frames: Sequence[StoredFrame], planes: Sequence[np.ndarray]) -> OctVolume:
    order = frame_order(frames)
    volume = volume_from_planes([planes[place] for place in order], _eye(frames[0].header))
    return replace(volume, geometry=geometry_of([frames[place] for place in order]))


def _frames(path: Path, count: int) -> list[np.ndarray]:
    dataset = _dataset(path, stop_before_pixels=False)
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in NEED_GDCM and not importlib.util.find_spec("gdcm"):
        raise MissingExtra("dicom", "Reading lossless JPEG in DICOM")
    if syntax in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes):
        for frame in generate_frames(dataset.PixelData, number_of_frames=count):
            if END_OF_PICTURE not in frame.rstrip(b"\0")[-16:]:
                raise UnreadableFile("the DICOM file is cut short")
            if syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit):
                check_jpeg(frame)
    planes = [_shown(frame, dataset) for frame in iter_pixels(dataset)]
    if len(planes) != count:
        raise UnreadableFile("the DICOM file is cut short")
    return planes


def _shown(frame: np.ndarray, header: pydicom.Dataset) -> np.ndarray:
    """pydicom has already turned YBR into RGB, though the tag still says YBR."""
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(frame, header)
    if header.PhotometricInterpretation == "MONOCHROME1":
        return (2**header.BitsStored - 1 - frame).astype(frame.dtype)
    return frame


def _eye(header: pydicom.Dataset) -> Eye | None:
    sides = [
        header.get("ImageLaterality"),
        header.get("Laterality"),
        StoredFrame(header, 0).stated("FrameAnatomySequence", "FrameLaterality"),
    ]
    return next((eye for side in sides if (eye := parse_eye(str(side)))), None)
