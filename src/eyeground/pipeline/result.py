"""All that is known about one input."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from eyeground.core.columns import COLUMNS, Row
from eyeground.core.geometry import Field, Frame, Outline, Point, Scale
from eyeground.core.images import Eye
from eyeground.imaging.overlay import draw_heat, draw_landmarks, draw_vessels, with_strip
from eyeground.imaging.preview import Preview, encode_jpeg
from eyeground.measure.vessel_graph import VesselGraph
from eyeground.measure.vessel_map import VesselMap
from eyeground.pipeline.correction import Correction
from eyeground.pipeline.disc import DiscFinding
from eyeground.pipeline.glaucoma import GlaucomaFinding
from eyeground.pipeline.oct import OctFinding
from eyeground.pipeline.row import build_row

Status = Literal["ok", "ungradable", "unsupported", "error"]


@dataclass(frozen=True)
class Context:
    """What users know about an input and its programme. It changes the row, but never a network's answer."""

    patient: str | None = None
    date: str | None = None
    eye: Eye | None = None
    um_per_px: float | None = None
    refer_above: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """One input's findings. `row` has them as the columns of `results.csv`, and each is an attribute too."""

    file: str
    status: Status
    #: Why the status is not `ok`, or why a task gave nothing.
    refusals: tuple[str, ...] = ()
    kind: Literal["fundus", "disc_crop", "oct"] | None = None
    #: The chosen tasks that apply to this kind.
    tasks: tuple[str, ...] = ()
    #: Of the upright input; of a volume, its worst slice.
    width: int = 0
    height: int = 0
    #: The eye and the scale as the file states them, and the eye as the picture shows it.
    stated_eye: Eye | None = None
    stated_scale: Scale | None = None
    seen_eye: Eye | None = None
    quality: float | None = None
    disc_quality: float | None = None
    field_of_view: Field | None = None
    disc_centre: Point | None = None
    fovea: Point | None = None
    disc: DiscFinding | None = None
    glaucoma: GlaucomaFinding | None = None
    vessels: VesselMap | None = None
    vessel_values: Mapping[str, float] = field(default_factory=dict)
    vessel_gaps: tuple[str, ...] = ()
    oct: OctFinding | None = None
    #: The whole picture, and for a photograph the disc from close up.
    previews: tuple[Preview, ...] = ()
    context: Context = Context()
    correction: Correction | None = None

    @cached_property
    def row(self) -> Row:
        return build_row(self)

    @property
    def outlines(self) -> tuple[Outline | None, Outline | None]:
        """Of the disc and of the cup."""
        return (self.disc.disc, self.disc.cup) if self.disc else (None, None)

    @property
    def graph(self) -> VesselGraph | None:
        return self.vessels.graph if self.vessels else None

    @property
    def disc_mask(self) -> np.ndarray | None:
        """On the input's grid: 0 background, 1 rim, 2 cup."""
        return self.disc.labels_on(Frame.whole(self.width, self.height)) if self.disc else None

    @property
    def vessel_mask(self) -> np.ndarray | None:
        """On the input's grid: 0 background, 1 artery, 2 vein, 3 crossing, 4 vessel of undecided kind."""
        return self.vessels.labels_on(Frame.whole(self.width, self.height)) if self.vessels else None

    def overlay(self, preview: int = 0, zoom: float = 1.5) -> np.ndarray | None:
        """An RGB picture of the findings: the whole input, or with `preview=1` the disc."""
        if preview >= len(self.previews):
            return None
        pixels, frame = self.previews[preview].enlarged(zoom)
        if self.oct:
            draw_heat(pixels, self.oct.heat[self.oct.worst_slice])
            return with_strip(pixels, self.oct.slice_probabilities, self.oct.worst_slice)
        if self.vessels and preview == 0:
            draw_vessels(pixels, self.vessels.labels_on(frame))
        draw_landmarks(pixels, frame, *self.outlines, self.fovea)
        return pixels

    def __getattr__(self, name: str) -> Any:
        if name not in COLUMNS:
            raise AttributeError(f"a result has no attribute or column {name}")
        return self.row.get(name)

    def __repr__(self) -> str:
        shown = (
            "file",
            "status",
            "kind",
            "eye",
            "vcdr",
            "glaucoma_probability",
            "avr",
            "oct_diagnosis",
            "refer",
        )
        return f"Result({', '.join(f'{name}={self.row[name]!r}' for name in shown if name in self.row)})"

    def _repr_jpeg_(self) -> bytes | None:
        pixels = self.overlay()
        return None if pixels is None else encode_jpeg(pixels)
