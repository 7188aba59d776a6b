"""Inputs that every machine has: scikit-image's CC0 photograph, and drawn B-scans."""

import struct
from functools import cache
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
import pydicom
from PIL import Image, ImageCms
from pydicom import uid

from eyeground.readers.discovery import single_input
from eyeground.readers.inputs import read_input

SAMPLE = Path(str(files("skimage.data") / "retina.jpg"))
#: Read off the sample by eye, as shares of its side.
DISC, FOVEA = (0.16, 0.455), (0.5, 0.5)
IDENTITY = {"PatientName": "Secretname^Given", "PatientID": "SECRETID77", "PatientBirthDate": "19471123"}


@cache
def photograph(side=600):
    return cv2.resize(np.asarray(Image.open(SAMPLE)), (side, side), interpolation=cv2.INTER_AREA)


def b_scan(seed=0, cysts=False, width=512, height=496):
    """A macula with its pit and layers, under speckle."""
    rng = np.random.default_rng(seed)
    x, y = np.linspace(-1, 1, width), np.linspace(0, 496, height)[:, None]
    floor = 290 - 14 * x**2 + rng.normal(0, 4) * x
    pit = 0 if cysts else np.exp(-((x / 0.16) ** 2))
    inner = 42 * (1 - 0.97 * pit) * (1 - 0.3 * x**2)
    outer = 40 + 14 * pit + 70 * cysts * np.exp(-((x / 0.3) ** 2))
    top, middle = floor - outer - inner, floor - outer
    layers = [
        (top, 175),
        (top + 0.14 * inner, 95),
        (top + 0.4 * inner, 125),
        (top + 0.62 * inner, 70),
        (middle - 0.15 * inner, 120),
    ]
    layers += [
        (middle, 45),
        (floor - 21, 95),
        (floor - 19, 60),
        (floor - 15, 205),
        (floor - 11, 130),
        (floor - 8, 225),
        (floor, 115),
    ]
    scan = np.full((height, width), 12.0)
    for edge, level in layers:
        scan = np.where(y > edge, level, scan)
    lacunae = cv2.resize(rng.normal(1, 0.3, (50, 45)), (width, height), interpolation=cv2.INTER_CUBIC)
    scan = np.where(y > floor, 14 + 100 * lacunae * np.exp(-np.abs(y - floor) / 50), scan)
    for centre, size in ((-0.2, 14), (-0.09, 28), (0.03, 38), (0.14, 24), (0.23, 11)) if cysts else ():
        scan[((x - centre) / 0.052) ** 2 + ((y - middle - 0.3 * outer) / size) ** 2 < 1] = 14
    speckle = cv2.GaussianBlur(rng.normal(0, 1, scan.shape), (0, 0), 0.6)
    return np.clip(cv2.GaussianBlur(scan, (0, 0), 1.2) * (1 + 0.25 * speckle) + 14 * speckle, 0, 255).astype(
        np.uint8
    )


def dicom(pixels, *, tomogram=False, **tags):
    """A photography or tomography object with a patient's identity in it."""
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = (
        uid.OphthalmicTomographyImageStorage if tomogram else uid.OphthalmicPhotography8BitImageStorage
    )
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    dataset.Modality = "OPT" if tomogram else "OP"
    dataset.set_pixel_data(pixels, "MONOCHROME2" if tomogram else "RGB", 8 * pixels.itemsize)
    dataset.NumberOfFrames = len(pixels) if tomogram else 1
    dataset.update(IDENTITY | tags)
    return dataset


def save_dicom(path, dataset):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


CLEAN = photograph()[40:560]


def read(path):
    return read_input(single_input(path))


def assert_clean(picture, tolerance=0.0):
    assert (picture.width, picture.height) == (600, 520)
    assert np.abs(picture.pixels.astype(int) - CLEAN).mean() <= tolerance


def linear_profile(pixels):
    """The same colours without sRGB's tone curve, and the ICC profile that says so."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    curve = profile.index(b"para") + 8
    profile = profile[:curve] + struct.pack(">HHi", 0, 0, 1 << 16) + profile[curve + 8 :]
    levels = pixels / 255
    linear = np.where(levels < 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    return np.round(255 * linear).astype(np.uint8), profile
