"""Reading a store of format 1, which kept one result for each file name."""

import json
import zipfile
import zlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eyeground.core.errors import AnalysisFailed
from eyeground.core.geometry import Field, Frame, Outline, Point, Scale
from eyeground.core.layout import file_stem
from eyeground.imaging.preview import Preview
from eyeground.inference.oct import OctVerdict
from eyeground.measure.vessel_graph import VesselGraph
from eyeground.measure.vessel_map import VesselMap
from eyeground.pipeline.result import Result
from eyeground.readers.content import NOTHING, unread_content
from eyeground.readers.discovery import Input
from eyeground.store.analyses import Analysis, MadeBy
from eyeground.store.cases import Metadata, Outputs
from eyeground.store.database import Database
from eyeground.store.grading import Revision, utc_now
from eyeground.store.packing import pack, read_document
from eyeground.store.store import SETTINGS, Store
from eyeground.tasks.catalogue import BY_NAME
from eyeground.tasks.correction import Correction
from eyeground.tasks.disc import DiscFinding
from eyeground.tasks.glaucoma import Evidence, GlaucomaFinding
from eyeground.tasks.landmarks import Anatomy
from eyeground.tasks.oct import OctFinding
from eyeground.tasks.task import Finding, Findings
from eyeground.tasks.triage import Intake
from eyeground.tasks.vessels import VesselFinding

#: No release has it, so the next `analyze` makes these findings again.
FINGERPRINT = "format 1"
EDITS = ("disc", "cup", "fovea", "eye", "vessels")
GRADED_TASKS = {"no glaucoma": "glaucoma", "glaucoma": "glaucoma", "ungradable": "triage"}
Stored = dict[str, Any]


def copy_format_1(old: Database, new: Store) -> None:
    query = (
        "SELECT id, file, listed, paths, stamp, content, context, outputs FROM cases JOIN origins USING (id)"
    )
    # Listed cases come last, so that theirs is the result that stays where several share a content.
    cases = old.run(f"{query} ORDER BY listed, id")
    sources = {file: Input(file, *_paths(paths)) for _, file, _, paths, *_ in cases}
    _copy_revisions(old, new, sources)
    for path, digest in old.run("SELECT path, sha256 FROM written"):
        new.written.record(path, digest)
    listed, stand_ins = [], {}
    settings: Stored = {}
    for number, file, is_listed, _, stamp, content, context_text, outputs in cases:
        content, context, names = (
            _own_content(content, sources[file]),
            json.loads(context_text),
            json.loads(outputs),
        )
        result = _result(file, old.one("SELECT packed FROM findings WHERE id = ?", number))
        packed = {name: pack(BY_NAME[name], finding) for name, finding in result.findings.items()}
        made_by = MadeBy(result.tasks, dict.fromkeys(packed, FINGERPRINT), FINGERPRINT)
        new.save_analysis(Analysis(content, made_by, result.summary, packed))
        metadata = Metadata(*(context[name] for name in ("patient", "date", "eye", "um_per_px")))
        has_dicom = any(name.endswith(".dcm") for name in names)
        case = new.cases.save(
            sources[file],
            stamp,
            content,
            metadata,
            Outputs(names, "", FINGERPRINT * has_dicom, (), file_stem(file)),
        )
        for name in names:
            new.written.record(name, new.written.digest(name) or "", file, case)
        stand_ins[f"case {number}"] = f"case {content[:16]}"
        if is_listed:
            listed.append(case)
            settings |= {"metadata": "(as given to release 0.1)"} if any(metadata) else {}
            settings |= {"refer_above": context["refer_above"]} | ({"dicom": True} if has_dicom else {})
    facts = {name: json.loads(value) for name, value in old.run("SELECT name, value FROM facts")}
    # An exported case without a patient is now named after its content, and keeps its split.
    facts["splits"] = {stand_ins.get(name, name): split for name, split in facts.get("splits", {}).items()}
    models = {task: {"sha256": sha256} for task, sha256 in facts.pop("models", {}).items()}
    facts["run"] = facts.get("run", {}) | {"version": "0.1.0", "models": models}
    for name, value in (facts | {SETTINGS: settings}).items():
        new.set_fact(name, value)
    for case in listed:
        new.listing.put([new.cases.get(case)], settings["refer_above"])


def _paths(text: str) -> tuple[Path, tuple[Path, ...]]:
    path, *slices = map(Path, json.loads(text))
    return path, tuple(slices)


def _own_content(content: str, source: Input) -> str:
    """Format 1 gave all empty, oversized and unopened files one content."""
    return unread_content(source) if content in ("", *NOTHING) else content


def _copy_revisions(old: Database, new: Store, sources: dict[str, Input]) -> None:
    latest: defaultdict[str, dict[str, Revision]] = defaultdict(dict)
    for number, file, content, text, action, grader, time, undoes_to in old.run(
        "SELECT * FROM revisions ORDER BY number"
    ):
        fields = json.loads(text)
        grades = {GRADED_TASKS.get(fields["grade"], "oct"): fields["grade"]} if "grade" in fields else {}
        edits = {name: fields[name] for name in EDITS if name in fields}
        correction = Correction(edits, grades, *map(fields.get, ("note", "signed_by", "signed_at")))
        content = _own_content(content, sources[file]) if file in sources else content
        latest[content][file] = Revision(correction, action, grader, time, undoes_to, file, number)
        new.grading.add(content, latest[content][file])
    for content, by_file in latest.items():
        steps = sorted(by_file.values(), key=lambda step: step.number)
        if (merged := _merged([step.correction for step in steps])) != steps[-1].correction:
            action = "joined the work on copies of this picture"
            new.grading.add(
                content, Revision(merged, action, None, utc_now(), steps[-1].number, steps[-1].file)
            )


def _merged(corrections: list[Correction]) -> Correction:
    """Later work wins. A signature stays only on what its grader saw."""
    edits = {name: value for each in corrections for name, value in each.edits.items()}
    grades = {name: value for each in corrections for name, value in each.grades.items()}
    merged = Correction(
        edits, grades, "\n".join(dict.fromkeys(each.note for each in corrections if each.note)) or None
    )
    signed = (each for each in reversed(corrections) if each.signed_by)
    return next((each for each in signed if replace(each, signed_by=None, signed_at=None) == merged), merged)


def _result(file: str, packed: bytes) -> Result:
    try:
        stored = read_document(packed, "result.json")
    except zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, EOFError:
        return Result.failed(file, AnalysisFailed("its stored result was damaged; analyse it again"))
    if stored["status"] in ("error", "unsupported"):
        return Result(file, Findings(triage=Finding(None, "; ".join(stored["refusals"]), stored["status"])))
    return Result(
        file, _scan(stored) if stored["kind"] == "oct" else _photograph(stored), tuple(stored["tasks"])
    )


def _scan(stored: Stored) -> Findings:
    intake = Intake(Frame.whole(stored["width"], stored["height"]), stored["quality"], stored["stated_eye"])
    keys = ("diagnosis", "doubt", "probabilities", "slice_probabilities", "worst_slice", "heat")
    verdict = stored["oct"] and OctVerdict(*(stored["oct"][key] for key in keys))
    return Findings(triage=Finding(intake), oct=Finding(OctFinding(verdict, _preview(stored["previews"][0]))))


def _photograph(stored: Stored) -> Findings:
    field, scale, previews = stored["field_of_view"], stored["stated_scale"], stored["previews"]
    intake = Intake(
        Frame.whole(stored["width"], stored["height"]),
        stored["quality"],
        stored["stated_eye"],
        scale and Scale(scale["um_per_px"], scale["source"]),
        Field(_outline(field["outline"]), _point(field["centre"]), field["diameter_px"], field["has_rim"]),
        preview=_preview(previews[0]),
    )
    disc = stored["disc"] and DiscFinding(
        _outline(stored["disc"]["disc"]),
        stored["disc"]["cup"] and _outline(stored["disc"]["cup"]),
        stored["disc"]["vcdr_margin"],
        _preview(previews[1]),
    )
    centre, fovea = (stored[name] and _point(stored[name]) for name in ("disc_centre", "fovea"))
    diameter, is_crop = disc.disc.diameter if disc else 0, stored["kind"] == "disc_crop"
    anatomy = Anatomy(centre, diameter, fovea, stored["seen_eye"], is_crop, stored["disc_quality"])
    disc_refusal, vessel_refusal = (
        "; ".join(text for text in stored["refusals"] if ("vessels" in text) == wanted)
        for wanted in (False, True)
    )
    found = Findings(triage=Finding(intake), landmarks=Finding(anatomy), disc=Finding(disc, disc_refusal))
    if "glaucoma" in stored["tasks"]:
        found["glaucoma"] = Finding(_glaucoma(stored["glaucoma"]))
    if "vessels" in stored["tasks"]:
        found["vessels"] = Finding(stored["vessels"] and _vessels(stored), vessel_refusal)
    return found


def _glaucoma(stored: Stored | None) -> GlaucomaFinding:
    if not stored:
        return GlaucomaFinding({}, None, 0.5, None, False)
    evidence = Evidence(stored["picture_logit"], stored["heat"], _frame(stored["frame"]))
    return GlaucomaFinding(stored["weights"], None, stored["refer_above"], evidence, True)


def _vessels(stored: Stored) -> VesselFinding:
    vessels = stored["vessels"]
    keys = ("points", "widths_px", "segment_of", "vessel_of", "kinds", "forks", "crossings")
    doubts = np.zeros(len(vessels["graph"]["kinds"]), np.float32)
    graph = VesselGraph(*(np.asarray(vessels["graph"][key]) for key in keys), doubts=doubts)
    survey = stored["vessel_values"], stored["vessel_gaps"]
    return VesselFinding(VesselMap(_frame(vessels["frame"]), vessels["strength"].copy, graph), survey)


def _point(stored: Stored) -> Point:
    return Point(stored["x"], stored["y"])


def _outline(stored: Stored) -> Outline:
    return Outline(stored["points"])


def _frame(stored: Stored) -> Frame:
    return Frame(
        _point(stored["centre"]),
        *(stored[key] for key in ("step", "width", "height", "angle_deg", "mirrored")),
    )


def _preview(stored: Stored) -> Preview:
    return Preview(stored["jpeg"], _frame(stored["frame"]))
