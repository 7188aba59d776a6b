"""Findings drawn on RGB pictures, in colours that colour-blind people can tell apart."""

from typing import NamedTuple

import cv2
import numpy as np

from eyeground.core.geometry import Frame, Outline, Point

DISC, CUP, FOVEA = (255, 255, 255), (0, 90, 181), (255, 255, 255)
#: By mask value: background, artery, vein, crossing, undecided.
VESSEL_COLOURS = np.array(
    [(0, 0, 0), (255, 225, 60), (60, 165, 255), (255, 255, 255), (170, 170, 170)], np.uint8
)
#: By mask value: background, rim, cup.
DISC_COLOURS = np.array([(0, 0, 0), DISC, CUP], np.uint8)
#: Normal, AMD, oedema, other disease.
DIAGNOSIS_COLOURS = np.array([(96, 106, 120), (230, 159, 0), (86, 180, 233), (204, 121, 167)], np.uint8)
HEAT = np.array((255, 140, 0), np.float32)
LESIONS = np.array((0, 255, 190), np.float32)
STRIP_HEIGHT = 36
SUBPIXEL_BITS = 4


class IndexedPicture(NamedTuple):
    """Labels with a colour each and, unless they are opaque, an opacity."""

    labels: np.ndarray
    colours: np.ndarray
    opacities: bytes | None = None

    @classmethod
    def of_heat(cls, heat: np.ndarray, colour: np.ndarray = HEAT) -> IndexedPicture:
        return cls(heat, np.tile(colour.astype(np.uint8), 256), bytes(level // 2 for level in range(256)))


def draw_vessels(pixels: np.ndarray, labels: np.ndarray) -> None:
    vessel = labels > 0
    pixels[vessel] = 0.25 * pixels[vessel] + 0.75 * VESSEL_COLOURS[labels[vessel]]


def draw_landmarks(
    pixels: np.ndarray, frame: Frame, disc: Outline | None, cup: Outline | None, fovea: Point | None
) -> None:
    for outline, colour in ((disc, DISC), (cup, CUP)):
        if outline:
            corners = np.round(frame.from_input(outline.points) * 2**SUBPIXEL_BITS).astype(np.int32)
            cv2.polylines(
                pixels, [corners], True, colour, 1 + (len(pixels) > 500), cv2.LINE_AA, SUBPIXEL_BITS
            )
    if fovea:
        cv2.drawMarker(
            pixels, frame.from_input(fovea).round().astype(int).tolist(), FOVEA, markerSize=len(pixels) // 30
        )


def draw_heat(pixels: np.ndarray, heat: np.ndarray) -> None:
    opacity = cv2.resize(heat, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)[..., None] * np.float32(
        0.5 / 255
    )
    pixels[:] = pixels + opacity * (HEAT - pixels)


def draw_rings(pixels: np.ndarray, heat: np.ndarray) -> None:
    """Around what is more than half hot, so that the lesions inside stay visible."""
    contours, _ = cv2.findContours((heat > 127).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(pixels, contours, -1, LESIONS.tolist(), 2, cv2.LINE_AA)


def with_strip(pixels: np.ndarray, probabilities: np.ndarray, worst: int) -> np.ndarray:
    """Below a volume's picture, one stacked bar a slice, with a mark at the worst."""
    if len(probabilities) == 1:
        return pixels
    width = pixels.shape[1]
    by_column = probabilities[np.arange(width) * len(probabilities) // width]
    heights = (np.arange(STRIP_HEIGHT)[:, None, None] + 0.5) / STRIP_HEIGHT
    strip = DIAGNOSIS_COLOURS[(heights > by_column.cumsum(axis=1)[:, :-1]).sum(axis=2)]
    strip[:, np.isnan(by_column[:, 0])] = 0
    picture = np.vstack([pixels, strip])
    middle = round((worst + 0.5) * width / len(probabilities))
    tip = np.array(
        [(middle - 6, len(pixels) - 10), (middle + 6, len(pixels) - 10), (middle, len(pixels) - 1)]
    )
    return cv2.fillConvexPoly(picture, tip, DISC, cv2.LINE_AA)
