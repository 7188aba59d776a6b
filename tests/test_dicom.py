"""DICOM in and out, against the standard's own validator and a real archive."""

import json
import shutil
import socket
import subprocess
from contextlib import suppress

import cv2
import gdcm
import highdicom
import httpx
import numpy as np
import pydicom
import pytest
from helpers import cli, results, save, wait_until
from pictures import CLEAN, assert_clean, dicom, linear_profile, photograph, read, save_dicom
from pydicom import uid
from pydicom.encaps import encapsulate

from eyeground import analyze
from eyeground.core.errors import UnreadableFile
from eyeground.report.dicom import dicom_files


def with_jpeg(data):
    dataset = dicom(CLEAN, PhotometricInterpretation="YBR_FULL_422")
    dataset.PixelData = encapsulate([data])
    dataset["PixelData"].is_undefined_length = True
    dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    return dataset


@pytest.mark.parametrize(
    "syntax",
    [
        "ExplicitVRLittleEndian",
        "JPEGLosslessProcess14_1",
        "JPEGLSLossless",
        "JPEG2000Lossless",
        "RLELossless",
    ],
)
def test_dicom_in_every_compression(tmp_path, syntax):
    path = save_dicom(tmp_path / "1.2.840.1", dicom(CLEAN, ImageLaterality="R", PixelSpacing=[0.02, 0.02]))
    reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
    reader.SetFileName(str(path))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(path))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    picture = read(path)
    assert_clean(picture)
    assert (picture.eye, picture.scale.um_per_px) == ("R", 20)


def test_a_lossy_jpeg_keeps_its_colours(tmp_path):
    picture = read(save_dicom(tmp_path / "a.dcm", with_jpeg(save(tmp_path / "a.jpg", CLEAN).read_bytes())))
    assert_clean(picture, 2)
    assert (picture.eye, picture.scale) == (None, None)


@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"])
def test_a_cut_jpeg_inside_is_an_error(tmp_path, ending):
    data = save(tmp_path / "a.jpg", CLEAN).read_bytes()
    with pytest.raises(UnreadableFile):
        read(save_dicom(tmp_path / "a.dcm", with_jpeg(data[: len(data) * 9 // 10] + ending)))


STORED = {
    "L\\F": CLEAN,
    "R\\F": CLEAN[:, ::-1],
    "L\\H": CLEAN[::-1],
    "R\\H": CLEAN[::-1, ::-1],
    "F\\L": CLEAN.swapaxes(0, 1),
    "H\\L": np.rot90(CLEAN, -1),
    "F\\R": np.rot90(CLEAN),
    "": CLEAN,
}


@pytest.mark.parametrize("orientation", STORED)
def test_patient_orientation(tmp_path, orientation):
    dataset = dicom(np.ascontiguousarray(STORED[orientation]), PatientOrientation=orientation)
    assert_clean(read(save_dicom(tmp_path / "a.dcm", dataset)))


@pytest.mark.parametrize("tags", [{"PixelSpacing": [0.025, 0.02]}, {"PixelAspectRatio": [5, 4]}])
def test_pixels_are_made_square(tmp_path, tags):
    picture = read(
        save_dicom(
            tmp_path / "a.dcm", dicom(cv2.resize(CLEAN, (600, 416), interpolation=cv2.INTER_AREA), **tags)
        )
    )
    assert_clean(picture, 1)
    assert (picture.scale and picture.scale.um_per_px) == (20 if "PixelSpacing" in tags else None)


def test_a_colour_profile(tmp_path):
    pixels, profile = linear_profile(CLEAN)
    assert_clean(read(save_dicom(tmp_path / "a.dcm", dicom(pixels, ICCProfile=profile))), 1.5)


@pytest.mark.parametrize("is_implicit", [False, True])
def test_without_a_preamble(tmp_path, is_implicit):
    dataset = dicom(CLEAN)
    del dataset.file_meta
    pydicom.dcmwrite(tmp_path / "IM1", dataset, implicit_vr=is_implicit, little_endian=True)
    assert b"DICM" not in (tmp_path / "IM1").read_bytes()[:200]
    assert_clean(read(tmp_path))


@pytest.mark.parametrize(
    ("spacing", "source"), [(0.02, "DICOM"), (1, "refused"), (0.264, "refused"), (0.002, "refused")]
)
def test_a_scale_must_fit_the_anatomy(tmp_path, spacing, source):
    found = analyze(save_dicom(tmp_path / "a.dcm", dicom(CLEAN, PixelSpacing=[spacing] * 2)), tasks="disc")
    is_refused = source == "refused"
    assert (found.scale_source, found.disc_height_um is None, found.um_per_px is None) == (
        source,
        is_refused,
        is_refused,
    )
    assert ("does not fit an eye" in (found.reason or "")) == is_refused


@pytest.mark.parametrize(("degrees", "status"), [(45, "ok"), (133, "unsupported")])
def test_a_stated_wide_field_is_refused(tmp_path, degrees, status):
    path = save_dicom(tmp_path / "a.dcm", dicom(CLEAN, HorizontalFieldOfView=degrees))
    assert analyze(path, tasks="disc").status == status


def test_colour_frames(tmp_path):
    def of_two(second):
        dataset = dicom(CLEAN)
        dataset.set_pixel_data(np.stack([CLEAN, second]), "RGB", 8)
        return save_dicom(tmp_path / "a.dcm", dataset)

    assert_clean(read(of_two(CLEAN)))
    assert "holds 2 colour pictures" in analyze(of_two(CLEAN[:, ::-1])).reason


PATIENTS = {
    "plain": {"ImageLaterality": "L", "PixelSpacing": [0.028, 0.028]},
    "japanese": {"SpecificCharacterSet": ["", "ISO 2022 IR 87"], "PatientName": "Yamada^Tarou=山田^太郎"},
    "korean": {
        "SpecificCharacterSet": ["", "ISO 2022 IR 149"],
        "PatientName": "Hong^Gildong=洪^吉洞=홍^길동",
    },
    "unknown": {"SpecificCharacterSet": "ISO_IR 6", "PatientSex": "U", "PatientBirthDate": "00000000"},
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    root = tmp_path_factory.mktemp("dicom")
    with pydicom.config.disable_value_validation():
        for name, tags in PATIENTS.items():
            save_dicom(root / "in" / name, dicom(photograph(400), **tags))
    cli("analyze", root / "in", "--out", root / "out", "--dicom", "--workers", 1)
    return root


@pytest.mark.parametrize("name", PATIENTS)
def test_any_patient_gets_their_objects(exported, name):
    assert results(exported / "out")[name]["vcdr"]
    source = pydicom.dcmread(exported / "in" / name)
    for path in (exported / f"out/dicom/{name}.{kind}.dcm" for kind in ("sr", "seg")):
        made = pydicom.dcmread(path)
        assert (str(made.PatientName), made.StudyInstanceUID) == (
            str(source.PatientName),
            source.StudyInstanceUID,
        )


def test_the_report_names_its_eye_its_algorithm_and_standard_codes(exported):
    (group,) = highdicom.sr.srread(exported / "out/dicom/plain.sr.dcm").content.get_image_measurement_groups()
    (site,) = group.finding_sites
    assert (site.value.value, site.laterality.value) == ("81745001", "7771000")
    items = {item.name.meaning: item for item in group[0].ContentSequence}
    assert items["Algorithm Name"].value == "Eyeground"
    ratio = items["Cup to disc ratio vertical"]
    assert (ratio.name.value, ratio.value) == ("131257", float(results(exported / "out")["plain"]["vcdr"]))


def test_a_segmentation_lies_on_the_stored_pixels(tmp_path):
    stored = cv2.resize(np.ascontiguousarray(STORED["F\\R"]), (416, 600), interpolation=cv2.INTER_AREA)
    path = save_dicom(
        tmp_path / "a.dcm", dicom(stored, PatientOrientation="F\\R", PixelSpacing=[0.02, 0.025])
    )
    (tmp_path / "seg.dcm").write_bytes(dicom_files(path, analyze(path, tasks="disc"))["seg"])
    disc = highdicom.seg.segread(tmp_path / "seg.dcm").pixel_array[0] > 0
    expected = cv2.resize(np.rot90(analyze(CLEAN, tasks="disc").disc_mask).copy(), (416, 600)) > 0
    assert (disc & expected).sum() / (disc | expected).sum() > 0.93


def program(name):
    return (
        shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"{name} is not installed")
    )


def test_the_objects_pass_dciodvfy(exported):
    paths = sorted(exported.glob("out/dicom/*"))
    assert len(paths) == 2 * len(PATIENTS)
    for path in paths:
        said = subprocess.run(
            [program("dciodvfy"), path], capture_output=True, text=True, errors="replace"
        ).stderr
        assert "Segmentation" in said or "ComprehensiveSR" in said
        assert [line for line in said.splitlines() if "Error" in line] == []


def test_an_archive_files_them_under_the_sources_study(exported, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {"HttpPort": port, "HttpBindAddresses": ["127.0.0.1"], "RemoteAccessAllowed": False}
    settings |= {
        "DicomServerEnabled": False,
        "StorageDirectory": str(tmp_path),
        "IndexDirectory": str(tmp_path),
    }
    (tmp_path / "orthanc.json").write_text(json.dumps(settings))

    def is_up():
        with suppress(httpx.TransportError):
            return archive.get("system").is_success

    with (
        subprocess.Popen(
            [program("Orthanc"), tmp_path / "orthanc.json"], stderr=subprocess.DEVNULL
        ) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/", trust_env=False) as archive,
    ):
        try:
            wait_until(is_up)
            for name in PATIENTS:
                paths = [exported / "in" / name, *exported.glob(f"out/dicom/{name}.*")]
                (study,) = {
                    archive.post("instances", content=path.read_bytes()).json()["ParentStudy"]
                    for path in paths
                }
                series = archive.get(f"studies/{study}/series").json()
                assert sorted(each["MainDicomTags"]["Modality"] for each in series) == ["OP", "SEG", "SR"]
        finally:
            server.kill()
