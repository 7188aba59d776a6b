"""The patient and study that DICOM results copy from their source, so that an archive files them with it."""

import copy
import datetime
import re
from contextlib import suppress
from pathlib import Path

import highdicom as hd
import pydicom

from eyeground.readers.dicom import read_header

#: The standard wants these present, if empty. Anonymisers delete them, and cameras fill them with placeholders.
COPIED = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
OPTIONAL = ("IssuerOfPatientID", "StudyDescription")
PLACED = ("SOPClassUID", "Modality", "Rows", "Columns", "NumberOfFrames", "LossyImageCompression")
UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
TIME = re.compile(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?")
LONGEST = {"SH": 16, "LO": 64}


class Source:
    """highdicom gets `stand_in`, which has no patient, since it stops at many a real one."""

    def __init__(self, path: Path) -> None:
        self.header = read_header(path)
        self.stand_in = pydicom.Dataset()
        self.stand_in.file_meta = copy.deepcopy(self.header.file_meta)
        values = {keyword: self.header[keyword].value for keyword in PLACED if keyword in self.header}
        values |= {keyword: self.header.get(keyword) or hd.UID() for keyword in UIDS} | dict.fromkeys(COPIED)
        for keyword, value in values.items():
            setattr(self.stand_in, keyword, value)

    def name_patient(self, dataset: pydicom.Dataset) -> None:
        dataset.SpecificCharacterSet = "ISO_IR 192"
        for keyword in (*COPIED, *(keyword for keyword in OPTIONAL if keyword in self.header)):
            setattr(dataset, keyword, _valid(keyword, str(self.header.get(keyword) or "")))


def _valid(keyword: str, text: str) -> str:
    """Empty, which means unknown, for what the standard does not allow."""
    form = pydicom.datadict.dictionary_VR(keyword)
    if form == "DA":
        with suppress(ValueError):
            return datetime.date.fromisoformat(re.sub(r"[.-]", "", text)).strftime("%Y%m%d")
        return ""
    if form == "TM":
        return text.replace(":", "") if TIME.fullmatch(text.replace(":", "")) else ""
    if keyword == "PatientSex":
        return text if text in ("M", "F", "O") else ""
    # An id is what the archive files by, so it stays as it is.
    return text if keyword == "PatientID" else text[: LONGEST.get(form)]
