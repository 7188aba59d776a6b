"""The vessel mask on its working grid, coloured by the graph."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np

from eyeground.core.geometry import Frame
from eyeground.imaging.resample import project
from eyeground.measure.profiles import VesselReading
from eyeground.measure.tracing import trace_vessels
from eyeground.measure.vessel_graph import VesselGraph, VesselType

# Smaller specks are noise or dot haemorrhages, and smaller holes are a vessel's central reflex.
LEAST_AREA = 40
LARGEST_HOLE = 30
DRAWING_SHIFT = 3
# Four levels place an edge to a fraction of a pixel and keep the stored result small.
STRENGTH_STEP = 64


@dataclass(frozen=True, eq=False)
class VesselMap:
    frame: Frame
    #: Gives `strength`. A stored one is decoded only when it is drawn.
    read_strength: Callable[[], np.ndarray]
    graph: VesselGraph

    @classmethod
    def trace(cls, reading: VesselReading, frame: Frame, threshold: float = 0.5) -> VesselMap | None:
        """None without vessels."""
        levels = cv2.convertScaleAbs(reading.chance, alpha=255)
        shades = np.interp(np.arange(256), [0, 255 * threshold, 255], [0, 127.9, 255]).astype(np.uint8)
        strength = cv2.LUT(levels, shades // STRENGTH_STEP * STRENGTH_STEP + STRENGTH_STEP // 2)
        specks, holes = _specks_and_holes(strength >= 128)
        cv2.drawContours(strength, specks, -1, (STRENGTH_STEP // 2,), cv2.FILLED)
        mask = (strength >= 128).view(np.uint8)
        cv2.drawContours(mask, holes, -1, (1,), cv2.FILLED)
        graph = trace_vessels(reading, mask.view(bool), frame)
        return cls(frame, partial(np.asarray, strength), graph.rounded(frame.step)) if graph else None

    @cached_property
    def strength(self) -> np.ndarray:
        """8 bits on `frame`, 128 and more in a vessel; the levels between place its edge on a finer grid."""
        return self.read_strength()

    @cached_property
    def labels(self) -> np.ndarray:
        """A `VesselType` for each vessel pixel of `frame`, and 0 elsewhere."""
        return self._types * (self.strength >= 128)

    def labels_on(self, target: Frame) -> np.ndarray:
        """The same on another grid, such as the input's. Edges are interpolated before they are cut."""
        inside = project(self.strength, self.frame, target)
        cv2.threshold(inside, 127, 255, cv2.THRESH_BINARY, dst=inside)
        return cv2.bitwise_and(project(self._types, self.frame, target, nearest=True), inside, dst=inside)

    @cached_property
    def _types(self) -> np.ndarray:
        """Each segment's type, drawn a little wider than it is, so that all its pixels are covered."""
        graph = self.graph
        points = np.round(self.frame.from_input(graph.points) * 2**DRAWING_SHIFT).astype(np.int32)
        first = np.flatnonzero(np.diff(graph.segment_of, prepend=-1))
        counts = np.diff(first, append=len(points))
        widths = np.round(np.add.reduceat(graph.widths_px, first) / counts / self.frame.step).astype(int)
        types = graph.types[graph.vessel_of[first]]
        continues = np.append(np.diff(graph.vessel_of[first]) == 0, False)
        strokes: dict[tuple[int, int], list[np.ndarray]] = {}
        for start, last, vessel_type, width in zip(
            first, first + counts - 1 + continues, types.tolist(), widths.tolist(), strict=True
        ):
            strokes.setdefault((vessel_type, width), []).append(points[[*range(start, last, 3), last]])

        def draw(canvas: np.ndarray, vessel_type: VesselType, margin: int) -> np.ndarray:
            for (stroke_type, width), lines in strokes.items():
                if stroke_type == vessel_type:
                    cv2.polylines(
                        canvas, lines, False, (int(vessel_type),), max(width + margin, 1), shift=DRAWING_SHIFT
                    )
            return canvas

        wide = np.full(self.strength.shape, VesselType.UNDECIDED, np.uint8)
        tight = np.zeros_like(wide)
        for vessel_type in (VesselType.VEIN, VesselType.ARTERY):
            draw(wide, vessel_type, 6)
            tight |= draw(np.zeros_like(wide), vessel_type, 0)
        return cv2.copyTo(tight, tight, wide)


def _specks_and_holes(mask: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    specks, holes = [], []
    for contour in cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        area = cv2.contourArea(contour, oriented=True)
        # A contour runs through pixel centres: outer ones one way round, those of holes the other.
        if area <= 0 and len(contour) / 2 - area < LEAST_AREA:
            specks.append(contour)
        elif area > 0 and area - len(contour) / 2 < LARGEST_HOLE:
            holes.append(contour)
    return specks, holes
