"""What a worker does with one input."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from eyeground.batch.faults import as_input_error, trace_of
from eyeground.batch.outputs import dicom_key, dicom_of, masks_of, outputs_key, overlay_of, takes_dicom
from eyeground.batch.own_files import Hashed
from eyeground.core.errors import AnalysisFailed, InputError, WrongCall
from eyeground.core.layout import file_stem
from eyeground.pipeline.analysis import analyse_input, find_all
from eyeground.pipeline.fingerprints import code_fingerprint
from eyeground.pipeline.result import Result
from eyeground.pipeline.selection import Selection
from eyeground.readers.content import UNREAD, content_hash, unread_content
from eyeground.readers.discovery import Input
from eyeground.readers.inputs import read_input
from eyeground.store.analyses import Analysis, MadeBy
from eyeground.store.cases import Metadata, Outputs
from eyeground.store.grading import Revision
from eyeground.store.packing import pack, unpack
from eyeground.tasks.catalogue import BY_NAME, FIRST
from eyeground.tasks.subject import Subject
from eyeground.tasks.task import Findings


@dataclass(frozen=True)
class FileJob:
    source: Input
    selection: Selection
    #: None until it is known, where the folder may remember some for the content.
    metadata: Metadata | None
    refer_above: float | None = None
    dicom: bool = False
    stamp: str = ""
    has_twin: bool = False
    overlay: bool = False
    #: Without it the worker finds it out, and with `identify` does no more than that.
    content: str | None = None
    identify: bool = False
    #: The stored findings that still hold, by task, and the graders' work that DICOM objects must show.
    known: Mapping[str, bytes] = field(default_factory=dict)
    revision: Revision = field(default_factory=Revision)


@dataclass(frozen=True)
class Outcome:
    analysis: Analysis
    outputs: Outputs = field(default_factory=Outputs)
    #: By path in the result folder.
    files: Mapping[str, Hashed] = field(default_factory=dict)
    #: For the log.
    trace: str = ""

    @classmethod
    def of_failure(cls, job: FileJob, error: InputError, trace: str = "") -> Outcome:
        """It is kept apart from the file's real content, whose findings it must not replace."""
        result = Result.failed(job.source.name, error)
        packed = {FIRST.name: pack(FIRST, result.findings[FIRST.name])}
        made_by = MadeBy((), {FIRST.name: ""}, rules="")
        return cls(Analysis(unread_content(job.source), made_by, result.summary, packed), trace=trace)


def rules_fingerprint() -> str:
    return code_fingerprint("pipeline.summary", "report.masks")


def analyse_file(job: FileJob) -> Result:
    """For Python's callers. Whatever goes wrong with one file becomes its row."""
    try:
        return analyse_input(job.source.name, lambda: read_input(job.source), job.selection)
    except WrongCall:
        raise
    except Exception as error:  # noqa: BLE001
        return Result.failed(job.source.name, as_input_error(error))


def process_file(job: FileJob) -> Outcome | str:
    """For a result folder. A job that only identifies gets the content's hash."""
    job.selection.models()
    try:
        content = job.content or content_hash(job.source)
        return content if job.identify else _outcome(job, content)
    except WrongCall:
        raise
    except InputError as error:
        return Outcome.of_failure(job, error)
    except Exception as error:  # noqa: BLE001
        return Outcome.of_failure(job, as_input_error(error), trace_of(error))


def _outcome(job: FileJob, content: str) -> Outcome:
    models, tasks = job.selection.models(), job.selection.tasks
    known = Findings({name: unpack(BY_NAME[name], packed) for name, packed in job.known.items()})
    subject = Subject(lambda: read_input(job.source))
    found = find_all(subject, tasks, models, known)
    if job.source.stamp() != job.stamp and not content.startswith(UNREAD):
        raise AnalysisFailed("the file changed while it was read")
    result = Result(job.source.name, found, tasks, (job.metadata or Metadata()).context(job.refer_above))
    made_by = MadeBy(tasks, {name: models.fingerprints[name] for name in found}, rules_fingerprint())
    packed = {name: pack(BY_NAME[name], finding) for name, finding in found.items() if name not in known}
    stem = file_stem(result.file, has_twin=job.has_twin)
    analysis, files = Analysis(content, made_by, result.summary, packed), masks_of(result, stem)
    files |= overlay_of(result, subject, stem) if job.overlay else {}
    outputs, trace = (
        Outputs(key=outputs_key(stem, made_by.to_text(), job.overlay), dicom_key="" if job.dicom else None),
        "",
    )
    try:
        if job.dicom and takes_dicom(job.source):
            files |= dicom_of(job.source, result.corrected_by(job.revision.correction), stem)
            outputs = replace(outputs, dicom_key=dicom_key(result.context, job.revision.number))
    except Exception as error:  # noqa: BLE001 - an export never costs the row
        outputs, trace = Outputs(notices=["its DICOM objects could not be made"]), trace_of(error)
    return Outcome(analysis, replace(outputs, names=list(files), stem=stem), Hashed.all_of(files), trace)
