"""Masks as data sets publish them are read right, or refused."""

import cv2
import numpy as np
import pytest
from helpers import save, write_rows
from PIL import Image

from eyeground import WrongCall
from eyeground.core.metrics import dice
from eyeground.datasets.manifest import check_files, read_manifests
from eyeground.imaging.overlay import DISC_COLOURS, VESSEL_COLOURS, IndexedPicture
from eyeground.report.masks import palette_png

SIDE = 160
RADIUS = np.hypot(*(np.indices((SIDE, SIDE)) - [[[70]], [[90]]]))
DISC, CUP = RADIUS < 30, RADIUS < 14
NESTED = DISC.astype(np.uint8) + CUP
REFUGE = np.array([255, 128, 0], np.uint8)[NESTED]
RITE = np.array([(0, 0, 0), (255, 0, 0), (0, 0, 255), (0, 255, 0), (255, 255, 255)], np.uint8)


def vessel_labels(width):
    """Arteries across, veins down, their crossings, and one vessel of neither kind."""
    labels = np.zeros((SIDE, SIDE), np.uint8)
    for place in (30, 70, 110):
        labels[place : place + width, 10:150] |= 1
        labels[10:130, place : place + width] |= 2
    labels[145 : 145 + width, 10:150] = 4
    return labels


def checked(folder, file, names, **values):
    row = {"image": save(folder / "eye.png", np.zeros((SIDE, SIDE), np.uint8)).name, "split": "train"}
    row |= {f"{name}_mask": file.name for name in names}
    row |= {f"{name}_values": text for name, text in values.items()}
    (sample,) = read_manifests([write_rows(folder / "manifest.csv", [row])])
    check_files([sample])
    return [sample.mask(name) for name in names]


def indexed(path, labels, colours):
    path.write_bytes(palette_png(IndexedPicture(labels, np.array(colours, np.uint8))))
    return path


def resampled(pixels):
    return cv2.warpAffine(pixels, np.array([[1, 0, 0.25], [0, 1, 0.25]]), (SIDE, SIDE), borderMode=1)


VOC = [(0, 0, 0), (128, 0, 0), (0, 128, 0)]
DISC_FILES = {
    "refuge": (lambda at: save(at / "m.bmp", REFUGE), "0 128", "0"),
    "refuge in RGB": (lambda at: save(at / "m.png", np.dstack([REFUGE] * 3)), "0;128", "0"),
    "refuge as JPEG": (lambda at: save(at / "m.jpg", REFUGE), "0,128", "0"),
    "refuge resampled": (lambda at: save(at / "m.png", resampled(REFUGE)), "0 128", "0"),
    "refuge as GIF": (lambda at: save(at / "m.gif", REFUGE), "0 128", "0"),
    "refuge through pandas": (lambda at: save(at / "m.png", REFUGE), "0 128", "0.0"),
    "our file": (lambda at: indexed(at / "m.png", NESTED, DISC_COLOURS), "", ""),
    "our file in RGB": (lambda at: save(at / "m.png", DISC_COLOURS[NESTED]), "", ""),
    "our array": (lambda at: save(at / "m.png", NESTED), "", ""),
    "16 bits": (lambda at: save(at / "m.tif", NESTED.astype(np.uint16)), "", ""),
    "palette by index": (lambda at: indexed(at / "m.png", NESTED, VOC), "1 2", "2"),
    "palette by colour": (lambda at: indexed(at / "m.png", NESTED, VOC), "#800000 #008000", "#008000"),
    "cup first": (lambda at: save(at / "m.png", np.array([0, 2, 1], np.uint8)[NESTED]), "1 2", "1"),
}


@pytest.mark.parametrize("kind", DISC_FILES)
def test_one_file_for_disc_and_cup(tmp_path, kind):
    write, disc_values, cup_values = DISC_FILES[kind]
    disc, cup = checked(tmp_path, write(tmp_path), ["disc", "cup"], disc=disc_values, cup=cup_values)
    assert min(dice(disc, DISC), dice(cup, CUP)) == 1


@pytest.mark.parametrize(
    ("pixels", "values", "message"),
    [
        (REFUGE, {}, "has the values 0, 128, 255; .* in a column disc_values"),
        (REFUGE, {"disc": "128", "cup": "0"}, "disc_mask has a hole"),
        (REFUGE, {"disc": "0 128", "cup": "128"}, "cup_mask has a hole"),
        (REFUGE, {"disc": "128 255", "cup": "255"}, "disc_mask covers 98 %"),
        (REFUGE, {"disc": "0", "cup": "0 128"}, "cup_mask reaches far beyond the disc"),
        (NESTED, {"cup": "3"}, "has any of the cup_values"),
        (REFUGE, {"disc": "255,0,0"}, "write a mask's values like"),
        (np.array([0, 2, 1], np.uint8)[NESTED], {}, "cup_mask has a hole"),
        (DISC, {}, "cup_mask is the same as the disc"),
        (~DISC, {}, "disc_mask covers 89 %"),
        (DISC & False, {}, "disc_mask is empty"),
        (vessel_labels(3) == 1, {}, "disc_mask is not one round patch"),
    ],
)
def test_a_disc_mask_that_would_be_misread_is_refused(tmp_path, pixels, values, message):
    with pytest.raises(WrongCall, match=f"row 2: .*{message}"):
        checked(tmp_path, save(tmp_path / "m.png", pixels), ["disc", "cup"], **values)


@pytest.mark.parametrize("width", [1, 2, 6])
def test_colour_coded_arteries_and_veins(tmp_path, width):
    labels, names = vessel_labels(width), ["vessel", "artery", "vein"]
    expected = [labels > 0, np.isin(labels, (1, 3)), np.isin(labels, (2, 3))]
    theirs, ours = save(tmp_path / "m.png", RITE[labels]), indexed(tmp_path / "o.png", labels, VESSEL_COLOURS)
    assert np.array_equal(checked(tmp_path, theirs, names, artery="red green", vein="blue green"), expected)
    assert np.array_equal(checked(tmp_path, ours, names), expected)
    with pytest.raises(WrongCall, match=r"#0000ff.*artery_values"):
        checked(tmp_path, theirs, names)


@pytest.mark.parametrize("width", [2, 6])
@pytest.mark.parametrize("form", ["1", "255", "blended", "jpeg", "float", "red on clear"])
def test_a_mask_of_two_classes_needs_no_values(tmp_path, form, width):
    truth = vessel_labels(width) > 0
    white = truth * np.uint8(255)
    name, pixels = {
        "1": ("m.png", truth.astype(np.uint8)),
        "255": ("m.gif", white),
        "blended": ("m.png", resampled(white)),
        "jpeg": ("m.jpg", white),
        "float": ("m.tif", resampled(truth.astype(np.float32))),
        "red on clear": ("m.png", np.dstack([white | 255, white & 0, white & 0, white])),
    }[form]
    for column in ("vessel", "red_lesion"):
        assert dice(checked(tmp_path, save(tmp_path / name, pixels), [column])[0], truth) > 0.98


def test_a_mask_of_one_bit_holds_ones(tmp_path):
    (mask,) = checked(tmp_path, save(tmp_path / "m.png", DISC), ["disc"])
    assert np.array_equal(mask.view(np.uint8), DISC)


def test_a_mask_is_turned_like_its_picture(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    file = save(tmp_path / "m.png", np.rot90(DISC), exif=exif)
    assert np.array_equal(checked(tmp_path, file, ["disc"])[0], DISC)


@pytest.mark.parametrize(
    ("name", "pixels"), [("vessel", DISC), ("vessel", vessel_labels(3) == 0), ("field", RADIUS > 70)]
)
def test_a_mask_of_something_else_is_refused(tmp_path, name, pixels):
    with pytest.raises(WrongCall, match=f"the {name}_mask"):
        checked(tmp_path, save(tmp_path / "m.png", pixels), [name])
