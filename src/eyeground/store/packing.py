"""A finding as bytes: a zip of one JSON document and its arrays. Nothing is pickled."""

import io
import json
import zipfile
from typing import Any

import numpy as np

from eyeground.tasks.task import Finding, Task

DOCUMENT = "finding.json"
# The usual 6 takes more than twice as long, to save one part in a hundred.
DEFLATE_LEVEL = 4


def pack(task: Task, finding: Finding) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=DEFLATE_LEVEL) as archive:

        def put_aside(value: np.ndarray | bytes | np.generic) -> Any:
            part = str(len(archive.filelist))
            if isinstance(value, np.generic):
                return value.item()
            if isinstance(value, bytes):
                archive.writestr(part, value, zipfile.ZIP_STORED)
                return {"$bytes": part}
            with archive.open(part, "w") as file:
                np.save(file, value, allow_pickle=False)
            return {"$array": part}

        record = None if finding.value is None else task.to_record(finding.value)
        document = json.dumps(
            {"value": record, "refusal": finding.refusal, "status": finding.status}, default=put_aside
        )
        archive.writestr(DOCUMENT, document)
    return buffer.getvalue()


def unpack(task: Task, packed: bytes) -> Finding:
    stored = read_document(packed, DOCUMENT)
    value = None if stored["value"] is None else task.from_record(stored["value"])
    return Finding(value, stored["refusal"], stored["status"])


def read_document(packed: bytes, name: str) -> Any:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:

        def fetch(fields: dict[str, Any]) -> Any:
            if "$array" in fields:
                return np.load(io.BytesIO(archive.read(fields["$array"])), allow_pickle=False)
            return archive.read(fields["$bytes"]) if "$bytes" in fields else fields

        return json.loads(archive.read(name), object_hook=fetch)
