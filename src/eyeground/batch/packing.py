"""A result as bytes for the store: a zip of one JSON document and its arrays. Nothing is pickled.

The names of these types and of their fields are part of the store's format.
"""

import dataclasses
import io
import json
import zipfile
from typing import Any

import numpy as np

from eyeground.core.geometry import Field, Frame, Outline, Point, Scale
from eyeground.imaging.preview import Preview
from eyeground.measure.vessel_graph import VesselGraph
from eyeground.measure.vessel_map import VesselMap
from eyeground.pipeline.disc import DiscFinding
from eyeground.pipeline.glaucoma import GlaucomaFinding
from eyeground.pipeline.oct import OctFinding
from eyeground.pipeline.result import Result

_TYPES = (
    Result,
    Field,
    Frame,
    Outline,
    Point,
    Scale,
    Preview,
    VesselGraph,
    VesselMap,
    DiscFinding,
    GlaucomaFinding,
    OctFinding,
)
TYPES: dict[str, Any] = {each.__name__: each for each in _TYPES}
#: The store keeps these apart, since they change while the models' answers stay.
KEPT_APART = ("context", "correction")
DOCUMENT = "result.json"


def pack(result: Result) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def encode(value: Any) -> Any:
            part = str(len(archive.filelist))
            if isinstance(value, np.ndarray):
                with archive.open(part, "w") as file:
                    np.save(file, value, allow_pickle=False)
                return {"$array": part}
            if isinstance(value, bytes):
                archive.writestr(part, value, zipfile.ZIP_STORED)
                return {"$bytes": part}
            if isinstance(value, Point):
                return {"$type": "Point", "x": float(value.x), "y": float(value.y)}
            if dataclasses.is_dataclass(value):
                names = (field.name for field in dataclasses.fields(value) if field.name not in KEPT_APART)
                return {"$type": type(value).__name__} | {
                    name: encode(getattr(value, name)) for name in names
                }
            return [encode(each) for each in value] if isinstance(value, tuple) else value

        archive.writestr(DOCUMENT, json.dumps(encode(result), default=np.generic.item))
    return buffer.getvalue()


def unpack(packed: bytes) -> Result:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:

        def decode(fields: dict[str, Any]) -> Any:
            if "$array" in fields:
                return np.load(io.BytesIO(archive.read(fields["$array"])), allow_pickle=False)
            if "$bytes" in fields:
                return archive.read(fields["$bytes"])
            if "$type" not in fields:
                return fields
            build = TYPES[fields.pop("$type")]
            return build(
                **{name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
            )

        return json.loads(archive.read(DOCUMENT), object_hook=decode)
