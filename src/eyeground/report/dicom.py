"""Results as DICOM SEG and SR. They copy the source's patient and study, so that an archive files them with it."""

import copy
import io
import warnings
from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
import pydicom
from pydicom.sr.coding import Code

from eyeground.core.version import __version__
from eyeground.pipeline.columns import COLUMNS, HEADLINES
from eyeground.pipeline.result import Result

PRIVATE_SCHEME = "99EYEGROUND"
#: Anonymisers often delete these, though the standard wants them present, if empty.
OFTEN_DELETED = (
    "PatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "AccessionNumber",
    "StudyID",
    "StudyDate",
    "StudyTime",
)
UNITS = {"pixels": ("{pixels}", "pixels"), "microns": ("um", "micrometer"), "degrees": ("deg", "degree")}
ANATOMICAL_STRUCTURE = Code("123037004", "SCT", "Body structure")
ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")


def dicom_files(source_path: Path, result: Result) -> dict[str, bytes]:
    # The libraries' warnings quote patients' names.
    with warnings.catch_warnings(action="ignore"):
        source = pydicom.dcmread(source_path, stop_before_pixels=True)
        for keyword in OFTEN_DELETED:
            source.setdefault(keyword, None)
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
            setattr(source, keyword, source.get(keyword) or hd.UID())
        objects = {"sr": _report(source, result), "seg": _segmentation(source, result)}
        return {name: _encoded(dataset) for name, dataset in objects.items() if dataset}


def _segmentation(source: pydicom.Dataset, result: Result) -> pydicom.Dataset | None:
    regions = {
        name: region
        for task, value in result.values(chosen_only=True)
        for name, region in task.regions(value, result.grid).items()
    }
    if not regions:
        return None
    algorithm = hd.AlgorithmIdentificationSequence("Eyeground", ARTIFICIAL_INTELLIGENCE, __version__)
    made = "SEMIAUTOMATIC" if result.correction and result.correction.edits else "AUTOMATIC"
    descriptions = [
        hd.seg.SegmentDescription(number, name, ANATOMICAL_STRUCTURE, _code(name), made, algorithm)
        for number, name in enumerate(regions, 1)
    ]
    # highdicom takes photographs for multi-frame objects with functional groups, which they lack.
    grouped = copy.deepcopy(source)
    grouped.pop("FrameOfReferenceUID", None)
    shared = pydicom.Dataset()
    shared.PixelMeasuresSequence = hd.PixelMeasuresSequence((1.0, 1.0), 1.0)
    grouped.SharedFunctionalGroupsSequence = [shared]
    segmentation = hd.seg.Segmentation(
        [grouped],
        np.stack(list(regions.values()), axis=-1)[None],
        "BINARY",
        descriptions,
        manufacturer_model_name="Eyeground",
        software_versions=__version__,
        device_serial_number="0",
        omit_empty_frames=False,
        **_new_series(901),
    )
    segmentation.SharedFunctionalGroupsSequence[0].pop("PixelMeasuresSequence", None)
    return segmentation


def _report(source: pydicom.Dataset, result: Result) -> pydicom.Dataset:
    measurements = [
        hd.sr.Measurement(_code(name), float(value or 0), _unit(COLUMNS[name].unit))
        for name, value in result.row.items()
        if COLUMNS[name].numeric
    ]
    verdicts = [
        hd.sr.QualitativeEvaluation(_code(name), _code(str(result.row[name]).lower()))
        for name in (*(column.name for column in HEADLINES if not column.numeric), "refer", "urgency")
        if name in result.row
    ]
    group = hd.sr.MeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(identifier="Eyeground"),
        measurements=measurements,
        qualitative_evaluations=verdicts,
        source_images=[hd.sr.SourceImageForMeasurementGroup(source.SOPClassUID, source.SOPInstanceUID)],
    )
    device = hd.sr.DeviceObserverIdentifyingAttributes(hd.UID(), name="Eyeground")
    context = hd.sr.ObservationContext(
        observer_device_context=hd.sr.ObserverContext(hd.sr.CodedConcept("121007", "DCM", "Device"), device)
    )
    report = hd.sr.MeasurementReport(context, _code("Retinal image analysis"), imaging_measurements=[group])
    return hd.sr.ComprehensiveSR([source], report[0], **_new_series(902))


def _new_series(number: int) -> dict[str, Any]:
    identity = {"series_instance_uid": hd.UID(), "sop_instance_uid": hd.UID()}
    return identity | {"series_number": number, "instance_number": 1, "manufacturer": "Eyeground"}


def _code(name: str) -> Code:
    return Code(name, PRIVATE_SCHEME, name)


def _unit(unit: str) -> Code:
    value, meaning = UNITS.get(unit) or (
        ("{" + unit.replace(" ", "_") + "}", unit) if unit else ("1", "no units")
    )
    return Code(value, "UCUM", meaning)


def _encoded(dataset: pydicom.Dataset) -> bytes:
    buffer = io.BytesIO()
    dataset.save_as(buffer)
    return buffer.getvalue()
