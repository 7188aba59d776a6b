"""What a worker does with one input."""

import hashlib
from dataclasses import dataclass, field, replace

from eyeground.batch.packing import pack
from eyeground.core.columns import Row
from eyeground.core.errors import CANT_OPEN, MissingExtra, WrongCall
from eyeground.core.layout import DICOM_FOLDER, MASKS_FOLDER
from eyeground.pipeline.analysis import analyse_input
from eyeground.pipeline.lineup import Choice, lineup_for
from eyeground.pipeline.result import Context, Result
from eyeground.readers.discovery import Input, is_dicom
from eyeground.readers.inputs import read_input
from eyeground.readers.limits import MOST_FILE_BYTES
from eyeground.report.masks import mask_files

DIED = "the worker died on this file, perhaps for lack of memory"
FAILED = "the analysis failed"
LONGEST_NAME_BYTES = 220


@dataclass(frozen=True)
class Job:
    source: Input
    choice: Choice
    context: Context
    dicom: bool = False
    stamp: str = ""
    #: The hash of the content for which the store has a result that still holds.
    known_content: str | None = None


@dataclass(frozen=True)
class Outcome:
    content: str
    #: None where the content is the known one.
    packed: bytes | None = None
    row: Row = field(default_factory=dict)
    #: By path in the result folder.
    files: dict[str, bytes] = field(default_factory=dict)
    #: Whether the cause of an error lies outside the file, so that the next run tries again.
    retry: bool = False

    @classmethod
    def of(
        cls, result: Result, content: str, files: dict[str, bytes] | None = None, retry: bool = False
    ) -> "Outcome":
        return cls(content, pack(result), result.row, files or {}, retry)


def analyse_job(job: Job) -> Result:
    """Whatever goes wrong with one file becomes its row."""
    try:
        result = analyse_input(job.source.name, lambda: read_input(job.source), lineup_for(job.choice))
    except WrongCall:
        raise
    except Exception as error:  # noqa: BLE001
        return failed(job, error)
    return replace(result, context=job.context)


def process_job(job: Job) -> Outcome:
    try:
        content = content_hash(job.source)
    except OSError as error:
        return Outcome.of(failed(job, error), "", retry=True)
    if content == job.known_content:
        return Outcome(content)
    result = analyse_job(job)
    try:
        return Outcome.of(result, content, _files(job, result), retry=_may_pass(result))
    except Exception as error:  # noqa: BLE001
        return Outcome.of(failed(job, error), content, retry=True)


def failed(job: Job, error: Exception | None = None) -> Result:
    """An error's own text is left out, because it could quote the file."""
    if isinstance(error, OSError):
        reason = f"{CANT_OPEN}: {error.strerror}"
    elif isinstance(error, MemoryError):
        reason = f"{FAILED}: there is not enough memory"
    else:
        reason = f"{FAILED}: a fault in Eyeground ({type(error).__name__})" if error else DIED
    return Result(job.source.name, "error", (reason,), context=job.context)


def content_hash(source: Input) -> str:
    digest = hashlib.sha256()
    for path in source.files:
        if path.is_file() and path.stat().st_size <= MOST_FILE_BYTES:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _may_pass(result: Result) -> bool:
    return result.status == "error" and any(
        words in result.refusals[0] for words in (CANT_OPEN, FAILED, MissingExtra.HINT)
    )


def _files(job: Job, result: Result) -> dict[str, bytes]:
    stem = "/".join(map(_shortened, result.file.split("/")))
    files = {f"{MASKS_FOLDER}/{stem}.{name}.png": data for name, data in mask_files(result).items()}
    if job.dicom and result.status == "ok" and not job.source.slices and is_dicom(job.source.path):
        from eyeground.report.dicom import dicom_files

        files |= {
            f"{DICOM_FOLDER}/{stem}.{name}.dcm": data
            for name, data in dicom_files(job.source.path, result).items()
        }
    return files


def _shortened(part: str) -> str:
    """File systems take 255 bytes a name, and ours are longer than the input's."""
    encoded = part.encode()
    if len(encoded) <= LONGEST_NAME_BYTES:
        return part
    return f"{encoded[: LONGEST_NAME_BYTES - 17].decode(errors='ignore')}~{hashlib.sha256(encoded).hexdigest()[:16]}"
