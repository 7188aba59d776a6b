"""Vessel measurements by type and zone. The vessels task defines each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eyeground.core.columns import UNITS
from eyeground.core.geometry import Field, Frame, Outline
from eyeground.measure import curves
from eyeground.measure.calibre import arcade_angle, central_equivalent
from eyeground.measure.tortuosity import curvature_along, measure_tortuosity, median_arc_over_chord
from eyeground.measure.vessel_graph import VesselType
from eyeground.measure.vessel_map import VesselMap

VESSEL_GROUPS = ("vessel", "artery", "vein")


def vessel_column(group: str, measure: str, zone: str = "") -> str:
    """Such as `vessel_density`, `tortuosity` or `artery_width_zone_b_px`."""
    unit = next((suffix for suffix in UNITS if measure.endswith(suffix)), "")
    stem = measure.removesuffix(unit)
    if group != "vessel" or stem in ("density", "length", "width"):
        stem = f"{group}_{stem}"
    return f"{stem}_zone_{zone}{unit}" if zone else stem + unit


#: From the disc's centre, in disc diameters.
ZONES_DD = {"b": (1.0, 1.5), "c": (1.0, 2.5)}
LEAST_ZONE_IN_VIEW = 0.7
GROUP_TYPES = dict(zip(VESSEL_GROUPS, (None, VesselType.ARTERY, VesselType.VEIN), strict=True))
COUNTING_COLUMNS = {
    vessel_column(group, measure, zone)
    for group in VESSEL_GROUPS
    for measure in ("density", "length_px", "fractal_dimension", "bifurcations")
    for zone in ("", *ZONES_DD)
}
# In pixels of the working grid.
LEAST_CURVE = 25
#: Boxes are in pixels of a field of this diameter.
STANDARD_FIELD = 1024
BOX_SIZES = 2 ** np.arange(3, 7.1, 0.5)
BOX_ORIGINS = ((0.0, 0.0), (0.5, 0.5))


@dataclass(frozen=True)
class _Zone:
    name: str
    area: float
    #: Which of the vessel pixels, centreline points and forks lie in it.
    pixels: np.ndarray
    points: np.ndarray
    forks: np.ndarray


def measure_vessels(
    vessels: VesselMap, field: Field, disc: Outline | None, temporal: np.ndarray | None, is_clear: bool = True
) -> tuple[dict[str, float], list[str]]:
    """Values by column, lengths in pixels of the input, and the reasons for what is missing.

    `temporal` points from the disc towards the fovea. Unless the picture `is_clear`, what counts
    vessels is left out: haze and shadow hide the small ones, so it would read low.
    """
    values, reasons = _Survey(vessels, field, disc).measure(temporal)
    if is_clear:
        return values, reasons
    reason = "density, length, fractal dimension and bifurcation counts need a clearer picture"
    return {name: value for name, value in values.items() if name not in COUNTING_COLUMNS}, [reason, *reasons]


def fractal_dimension(points: np.ndarray) -> float:
    """The slope of log box count against log box size, for points in pixels of the standard field."""
    points = points - points.min(axis=0)
    counts = []
    for size in BOX_SIZES:
        cells = [(points / size + origin).astype(np.intp) for origin in BOX_ORIGINS]
        counts.append(sum(np.count_nonzero(np.bincount(cell[:, 0] * 256 + cell[:, 1])) for cell in cells))
    return -float(np.polyfit(np.log(BOX_SIZES), np.log(np.array(counts)), 1)[0])


class _Survey:
    def __init__(self, vessels: VesselMap, field: Field, disc: Outline | None) -> None:
        self.graph, self.frame, self.field, self.disc = vessels.graph, vessels.frame, field, disc
        self.points = self.graph.points.astype(float)
        self.steps = curves.step_lengths(self.points, self.graph.vessel_of)
        self.curvature = curvature_along(self.points, self.graph.vessel_of)
        self.point_types, self.fork_types = self.graph.types[self.graph.vessel_of], self.graph.fork_types()
        places = np.flatnonzero(vessels.strength >= 128)
        self.pixel_types = vessels.labels.ravel()[places]
        self.pixels = np.column_stack(np.divmod(places, self.frame.width)[::-1])
        # On the disc the vessels overlap too much for their shape to be traced.
        self.off_disc = self._distance_dd(self.points) > 0.5
        self.forks_off_disc = self._distance_dd(self.graph.forks[:, :2]) > 0.5
        self.to_standard = STANDARD_FIELD * self.frame.step / field.diameter_px
        self.values: dict[str, float] = {}
        self.reasons: list[str] = []

    def measure(self, temporal: np.ndarray | None) -> tuple[dict[str, float], list[str]]:
        for zone in self._zones():
            complete = [self._measure_group(zone, group) for group in VESSEL_GROUPS]
            if zone.name:
                complete.append(self._measure_calibre(zone.name))
            if not all(complete):
                where = f"zone {zone.name.upper()}" if zone.name else "the field"
                self.reasons.append(f"too few vessels or bifurcations in {where} for some measurements")
        if self.disc is None:
            self.reasons.append("zones, calibres and disc diameters need the disc")
        elif temporal is not None and (angle := arcade_angle(self.graph, self.disc, temporal)):
            self.values["arcade_angle_deg"] = angle
        else:
            self.reasons.append("the temporal arcades are not both in view")
        return self.values, self.reasons

    def _zones(self) -> Iterator[_Zone]:
        everywhere = (np.ones(len(each), bool) for each in (self.pixels, self.points, self.graph.forks))
        yield _Zone("", self.field.outline.area, *everywhere)
        if self.disc is None:
            return
        distances = [
            self._distance_dd(each)
            for each in (self.frame.to_input(self.pixels), self.points, self.graph.forks[:, :2])
        ]
        for name, (inner, outer) in ZONES_DD.items():
            grid = Frame.square(self.disc.centre, 2 * outer * self.disc.diameter, 100)
            radius = np.hypot(*(np.indices((100, 100)) - 49.5)) * outer / 50
            share = float(self.field.outline.mask(grid)[(radius >= inner) & (radius < outer)].mean())
            if share < LEAST_ZONE_IN_VIEW:
                self.reasons.append(f"zone {name.upper()} is too far out of the picture")
                continue
            area = share * np.pi * (outer**2 - inner**2) * self.disc.diameter**2
            yield _Zone(name, area, *((distance >= inner) & (distance < outer) for distance in distances))

    def _measure_group(self, zone: _Zone, group: str) -> bool:
        """Whether all of the group's values could be measured."""
        vessel_type = GROUP_TYPES[group]
        pixels, points, forks = (
            zone.pixels,
            zone.points,
            zone.forks & self.forks_off_disc & (self.fork_types != VesselType.CROSSING),
        )
        if vessel_type:
            pixels = pixels & ((self.pixel_types == vessel_type) | (self.pixel_types == VesselType.CROSSING))
            points, forks = (
                points & (self.point_types == vessel_type),
                forks & (self.fork_types == vessel_type),
            )
        length = float(self.steps[points].sum())
        if length < LEAST_CURVE * self.frame.step:
            return False
        found = {
            "density": np.count_nonzero(pixels) * self.frame.step**2 / zone.area,
            "length_px": length,
            "width_px": float(np.average(self.graph.widths_px[points], weights=self.steps[points])),
            "fractal_dimension": fractal_dimension(
                self.frame.from_input(self.points[points]) * self.to_standard
            ),
            "bifurcations": int(np.count_nonzero(forks)),
        }
        angles = self.graph.forks[forks & ~np.isnan(self.graph.forks[:, 4]), 4]
        if len(angles):
            found["bifurcation_angle_deg"] = float(np.median(angles))
        winding = self._winding(np.flatnonzero(points & self.off_disc))
        self.values |= {
            vessel_column(group, name, zone.name): value for name, value in (found | winding).items()
        }
        return bool(len(angles) and winding)

    def _winding(self, chosen: np.ndarray) -> dict[str, float]:
        if len(chosen) < 2:
            return {}
        points, least, gaps = (
            self.points[chosen],
            LEAST_CURVE * self.frame.step,
            np.diff(chosen, prepend=-2) > 1,
        )
        vessels, segments = (
            np.cumsum(gaps | (np.diff(owner[chosen], prepend=-1) != 0))
            for owner in (self.graph.vessel_of, self.graph.segment_of)
        )
        found = measure_tortuosity(points, vessels, self.curvature[chosen], least)
        typical = median_arc_over_chord(points, segments, least)
        if found is None or typical is None:
            return {}
        winding = {"tortuosity": typical, "mean_tortuosity": found.arc_over_chord}
        if self.disc:
            winding["curvature_per_dd"] = found.curvature * self.disc.diameter
            winding["tortuosity_density_per_dd"] = found.density * self.disc.diameter
        return winding

    def _measure_calibre(self, zone: str) -> bool:
        assert self.disc
        suffix = "" if zone == "b" else f"_zone_{zone}"
        crae, crve = (
            central_equivalent(self.graph, self.disc, vessel_type, ZONES_DD[zone])
            for vessel_type in (VesselType.ARTERY, VesselType.VEIN)
        )
        found = {
            f"crae{suffix}_px": crae,
            f"crve{suffix}_px": crve,
            f"avr{suffix}": crae and crve and crae / crve,
        }
        self.values |= {name: value for name, value in found.items() if value}
        return all(found.values())

    def _distance_dd(self, points: np.ndarray) -> np.ndarray:
        if self.disc is None:
            return np.full(len(points), np.inf)
        return np.hypot(*(points - self.disc.centre).T) / self.disc.diameter
