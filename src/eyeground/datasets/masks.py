"""Mask files as data sets publish them: black and white, label values, or colours."""

import re
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageColor, ImageOps

from eyeground.core.errors import UnreadableFile, WrongCall
from eyeground.imaging.overlay import DISC_COLOURS, VESSEL_COLOURS
from eyeground.readers.pictures import open_picture

#: Grey levels or palette indices, or else colours.
MaskValues = tuple[int | tuple[int, ...], ...]
#: For Eyeground's own masks, their colours and the labels that each mask takes.
OWN = {
    "disc": (DISC_COLOURS, [1, 2]),
    "cup": (DISC_COLOURS, [2]),
    "artery": (VESSEL_COLOURS, [1, 3]),
    "vein": (VESSEL_COLOURS, [2, 3]),
}
#: As shares of a mask's range: the noise of a flat patch, and how far JPEG moves a class's value.
FLAT, SAME_CLASS = 1 / 16, 0.23
LEAST_FLAT_PIXELS = 9
MOST_CLASSES = 32
#: By an array's axes, grey or RGB: with no more values than these, none is a blend of others.
MOST_UNBLENDED = {2: 3, 3: 8}


def parse_values(text: str) -> MaskValues:
    """Such as `0 128` or `red #00ff00`."""
    values: list[int | tuple[int, ...]] = []
    for word in re.split(r"[\s,;+|]+", text.strip().casefold()):
        try:
            # pandas writes a lone number as 0.0 where its column has blanks.
            number = word.removesuffix(".0")
            # In a mask, green is never the web's half-bright one.
            colour = "lime" if word == "green" else word
            values.append(int(number) if number.isdecimal() else tuple(ImageColor.getrgb(colour)[:3]))
        except ValueError:
            values.clear()
            break
    if not values or len(set(values)) < len(values):
        raise WrongCall(f'write a mask\'s values like "0 128", or colours like "red #00ff00", not "{text}"')
    return tuple(values)


class UnclearMask(WrongCall):
    """It has more than two classes, and nothing says which are meant."""


def read_mask(path: Path, name: str, values: MaskValues = ()) -> np.ndarray:
    """Where the picture has one of `values`. Without them, it must be of two classes or one of Eyeground's own."""
    try:
        labels = _read_labels(path, by_index=any(isinstance(value, int) for value in values))
    except UnreadableFile as error:
        raise WrongCall(f"{path}: {error}") from error
    return select(labels, name, values)


def select(labels: np.ndarray, name: str, values: MaskValues = ()) -> np.ndarray:
    """The same for a grey or RGB array. A blended pixel belongs to the class that is nearest to it."""
    if labels.dtype == bool:
        # Pillow's true is the byte 255, which breaks whatever views a mask as numbers.
        labels = labels.view(np.uint8) > 0
        if not values:
            return labels
        labels = labels.astype(np.uint8) * np.uint8(1 if 1 in values else 255)
    if labels.ndim == 3 and (labels[..., 1:] == labels[..., :1]).all():
        labels = labels[..., 0]
    codes = labels if labels.ndim == 2 else labels @ np.array([1 << 16, 1 << 8, 1], np.int32)
    distinct = np.unique(codes)
    colours = _colours(distinct, labels.ndim)
    classes = colours if len(colours) <= MOST_UNBLENDED[labels.ndim] else _classes(labels, codes, colours)
    named = np.array([np.broadcast_to(value, 3) for value in values]) if values else _implied(classes, name)
    if not len(named):
        return np.zeros(codes.shape, bool)
    span = float(colours.max())
    others = classes[_distances(classes, named).min(axis=1) > _same_class(span)]
    to_named = _distances(colours, named).min(axis=1)
    to_others = _distances(colours, others).min(axis=1, initial=np.inf)
    is_set = (to_named < to_others) & (to_named <= span / 2)
    return np.isin(codes, distinct[is_set], kind="sort")


def _read_labels(path: Path, by_index: bool) -> np.ndarray:
    with open_picture(path) as stored:
        stored.load()
        image = ImageOps.exif_transpose(stored)
        if image.mode == "1" or image.mode[0] in "IF":
            return np.array(image)
        if image.mode == "L":
            return np.asarray(image)
        colours = np.asarray(image.convert("RGBA"))
        colours = colours[..., :3] * (colours[..., 3:] > 0) if image.mode != "P" else colours[..., :3]
        if image.mode == "P" and (not colours.any() or (by_index and np.ptp(colours, axis=2).any())):
            return np.asarray(image)
        return colours


def _colours(codes: np.ndarray, axes: int) -> np.ndarray:
    planes = [codes] * 3 if axes == 2 else [codes >> 16, codes >> 8 & 255, codes & 255]
    return np.column_stack(planes).astype(np.float32)


def _distances(colours: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.abs(colours[:, None] - others).max(axis=2)


def _same_class(span: float) -> float:
    """Small label values are all distinct."""
    return SAME_CLASS * span if span > MOST_CLASSES or span <= 1 else 0


def _classes(labels: np.ndarray, codes: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """The values of flat patches, commonest first, and the extremes, which thin lines may have without one."""
    span = float(colours.max())
    if not _same_class(span):
        return colours
    levels = labels if labels.dtype == np.uint8 else labels.astype(np.float32)
    unevenness = cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    is_flat = (unevenness if labels.ndim == 2 else unevenness.max(axis=2)) <= FLAT * span
    flat, counts = np.unique(codes[is_flat], return_counts=True)
    common = flat[np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= LEAST_FLAT_PIXELS)]]
    extremes = colours[[*colours.argmin(axis=0), *colours.argmax(axis=0)]]
    waiting = np.concatenate([_colours(common, labels.ndim), extremes])
    classes: list[np.ndarray] = []
    while len(waiting) and len(classes) < MOST_CLASSES:
        classes.append(waiting[0])
        waiting = waiting[_distances(waiting, waiting[:1])[:, 0] > _same_class(span)]
    return np.array(classes)


def _implied(classes: np.ndarray, name: str) -> np.ndarray:
    found = {tuple(colour) for colour in classes.tolist()}
    if name in OWN:
        colours, taken = OWN[name]
        is_coloured = bool(np.ptp(classes, axis=1).any())
        if is_coloured and found <= {tuple(colour) for colour in colours.tolist()}:
            return colours[taken]
        if colours is DISC_COLOURS and found == {(label,) * 3 for label in range(len(colours))}:
            return np.repeat(taken, 3).reshape(-1, 3)
    by_brightness = classes[np.argsort(classes.sum(axis=1))]
    if len(classes) == 1:
        return classes[classes.any(axis=1)]
    # Whichever colours tell arteries from veins, all of them are vessel.
    if len(classes) == 2 or name == "vessel":
        return by_brightness[1:]
    listed = ", ".join(map(_spelt, by_brightness[:8]))
    raise UnclearMask(f"the {name} mask has the values {listed}; say which of them are {name}")


def _spelt(colour: np.ndarray) -> str:
    return f"#{bytes(colour.astype(np.uint8)).hex()}" if np.ptp(colour) else f"{colour[0]:g}"
