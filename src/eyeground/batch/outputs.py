"""A case's own files in the result folder: its masks and its DICOM objects."""

import hashlib

from eyeground.core.layout import DICOM_FOLDER, MASKS_FOLDER
from eyeground.pipeline.fingerprints import digest
from eyeground.pipeline.result import Result
from eyeground.readers.discovery import Input, is_dicom
from eyeground.report.masks import mask_files
from eyeground.tasks.task import Context

LONGEST_NAME_BYTES = 220


def outputs_key(file: str, made_by_text: str) -> str:
    return digest(file, made_by_text)


def dicom_key(context: Context, revision: int) -> str:
    return digest(context, revision)


def masks_of(result: Result) -> dict[str, bytes]:
    return {f"{MASKS_FOLDER}/{_stem(result)}.{name}.png": data for name, data in mask_files(result).items()}


def takes_dicom(source: Input) -> bool:
    return not source.slices and source.path.is_file() and is_dicom(source.path)


def dicom_of(source: Input, result: Result) -> dict[str, bytes]:
    from eyeground.report.dicom import dicom_files

    files = dicom_files(source.path, result) if result.status == "ok" else {}
    return {f"{DICOM_FOLDER}/{_stem(result)}.{name}.dcm": data for name, data in files.items()}


def _stem(result: Result) -> str:
    return "/".join(map(_shortened, result.file.split("/")))


def _shortened(part: str) -> str:
    """File systems take 255 bytes a name, and ours are longer than the input's."""
    encoded = part.encode()
    if len(encoded) <= LONGEST_NAME_BYTES:
        return part
    return f"{encoded[: LONGEST_NAME_BYTES - 17].decode(errors='ignore')}~{hashlib.sha256(encoded).hexdigest()[:16]}"
