"""Results as DICOM SEG and SR."""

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
from eyeground.pipeline.columns import COLUMNS, HEADLINES, NUMERIC
from eyeground.pipeline.result import Result
from eyeground.readers.dicom_layout import Layout
from eyeground.report.dicom_source import Source
from eyeground.tasks.catalogue import TASKS

NAME, PRIVATE_SCHEME = "Eyeground", "99EYEGROUND"
UNITS = {"pixels": ("{pixels}", "pixels"), "microns": ("um", "micrometer"), "degrees": ("deg", "degree")}
STANDARD = {name: Code(*code) for task in TASKS for name, code in task.codes.items()}
STANDARD |= {"true": Code("373066001", "SCT", "Yes"), "false": Code("373067005", "SCT", "No")}
EYE = Code("81745001", "SCT", "Eye")
SIDES = {"L": Code("7771000", "SCT", "Left"), "R": Code("24028007", "SCT", "Right")}
ANATOMICAL_STRUCTURE = Code("91723000", "SCT", "Anatomical Structure")
ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")


def dicom_files(source_path: Path, result: Result) -> dict[str, bytes]:
    # The libraries' warnings quote patients' names.
    with warnings.catch_warnings(action="ignore"):
        source = Source(source_path)
        objects = {"sr": _report(source, result), "seg": _segmentation(source, result)}
        return {name: _encoded(dataset, source) for name, dataset in objects.items() if dataset}


def _segmentation(source: Source, result: Result) -> pydicom.Dataset | None:
    regions = {
        name: region
        for task, value in result.values(chosen_only=True)
        for name, region in task.regions(value, result.grid).items()
    }
    if not regions:
        return None
    algorithm = hd.AlgorithmIdentificationSequence(NAME, ARTIFICIAL_INTELLIGENCE, __version__)
    made = "SEMIAUTOMATIC" if result.correction and result.correction.edits else "AUTOMATIC"
    descriptions = [
        hd.seg.SegmentDescription(number, name, ANATOMICAL_STRUCTURE, _code(name), made, algorithm)
        for number, name in enumerate(regions, 1)
    ]
    # highdicom takes photographs for multi-frame objects with functional groups, which they lack.
    grouped, shared, layout = copy.deepcopy(source.stand_in), pydicom.Dataset(), Layout.of(source.header)
    shared.PixelMeasuresSequence = hd.PixelMeasuresSequence((1.0, 1.0), 1.0)
    grouped.SharedFunctionalGroupsSequence = [shared]
    grouped.NumberOfFrames = 1
    segmentation = hd.seg.Segmentation(
        [grouped],
        np.stack([layout.stored(region) for region in regions.values()], axis=-1)[None],
        "BINARY",
        descriptions,
        manufacturer_model_name=NAME,
        software_versions=__version__,
        device_serial_number="0",
        omit_empty_frames=False,
        **_new_series(901),
    )
    segmentation.SharedFunctionalGroupsSequence[0].pop("PixelMeasuresSequence", None)
    segmentation.PatientOrientation = source.header.get("PatientOrientation")
    return segmentation


def _report(source: Source, result: Result) -> pydicom.Dataset:
    row, image = result.row, source.stand_in
    measurements = [
        hd.sr.Measurement(_code(name), float(value or 0), _unit(COLUMNS[name].unit))
        for name, value in row.items()
        if name in NUMERIC
    ]
    verdicts = [
        hd.sr.QualitativeEvaluation(_code(name), _code(str(row[name]).lower()))
        for name in (*(column.name for column in HEADLINES if not column.numeric), "refer", "urgency")
        if name in row
    ]
    group = hd.sr.MeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(identifier=NAME),
        finding_sites=[hd.sr.FindingSite(EYE, SIDES.get(result.eye))],
        algorithm_id=hd.sr.AlgorithmIdentification(NAME, __version__),
        measurements=measurements,
        qualitative_evaluations=verdicts,
        source_images=[hd.sr.SourceImageForMeasurementGroup(image.SOPClassUID, image.SOPInstanceUID)],
    )
    device = hd.sr.DeviceObserverIdentifyingAttributes(hd.UID(), name=NAME)
    context = hd.sr.ObservationContext(
        observer_device_context=hd.sr.ObserverContext(hd.sr.CodedConcept("121007", "DCM", "Device"), device)
    )
    report = hd.sr.MeasurementReport(context, _code("Retinal image analysis"), imaging_measurements=[group])
    return hd.sr.ComprehensiveSR([image], report[0], **_new_series(902))


def _new_series(number: int) -> dict[str, Any]:
    identity = {"series_instance_uid": hd.UID(), "sop_instance_uid": hd.UID()}
    return identity | {"series_number": number, "instance_number": 1, "manufacturer": NAME}


def _code(name: str) -> Code:
    return STANDARD.get(name) or Code(name, PRIVATE_SCHEME, name)


def _unit(unit: str) -> Code:
    value, meaning = UNITS.get(unit) or (
        ("{" + unit.replace(" ", "_") + "}", unit) if unit else ("1", "no units")
    )
    return Code(value, "UCUM", meaning)


def _encoded(dataset: pydicom.Dataset, source: Source) -> bytes:
    source.name_patient(dataset)
    buffer = io.BytesIO()
    dataset.save_as(buffer)
    return buffer.getvalue()
