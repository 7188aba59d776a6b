"""A fundus photograph's way through the models."""

from dataclasses import replace

import numpy as np

from eyeground.core.errors import UnsupportedInput
from eyeground.core.geometry import Field, Frame
from eyeground.core.images import Picture
from eyeground.imaging.frames import overview_frame
from eyeground.imaging.preview import Preview
from eyeground.measure.vessels import measure_vessels
from eyeground.pipeline.disc import segment_disc
from eyeground.pipeline.glaucoma import judge_disc
from eyeground.pipeline.landmarks import Landmarks, find_landmarks
from eyeground.pipeline.lineup import Lineup
from eyeground.pipeline.result import Result
from eyeground.pipeline.triage import Impression, judge_close_up
from eyeground.pipeline.vessels import find_vessels

PREVIEW_SIZE, CLOSE_UP_SIZE, CLOSE_UP_DISC_DIAMETERS = 384, 192, 2.0
# The disc's diameter over the field's: about 0.13 at 45 degrees, 0.22 at 30, and 0.03 at 200.
WIDEST_FIELD, NARROWEST_FIELD, NARROWEST_RIMLESS_FIELD = 0.06, 0.4, 0.215
LEAST_QUALITY_FOR_COUNTS = 0.75
LEAST_DISC_PX = 20
LEAST_DISC_IN_VIEW = 0.9
LEAST_FIELD_PX_FOR_VESSELS = 360
# A retina's vessels, even a sick one's, add up to several times the field's diameter.
LEAST_VESSEL_LENGTH = 2.5


def analyse_photograph(
    name: str, picture: Picture, field: Field, impression: Impression, lineup: Lineup
) -> Result:
    tasks = tuple(task for task in lineup.tasks if task != "oct")
    if not tasks:
        return Result(
            name, "unsupported", ("a fundus photograph, and only the OCT task was chosen",), "fundus"
        )
    found = find_landmarks(lineup["landmarks"], picture, field)
    disc_share = found.diameter / field.diameter_px if found.disc else None
    if disc_share and disc_share < WIDEST_FIELD:
        raise UnsupportedInput("a wide-field photograph, which the models are not made for")
    is_crop = bool(
        disc_share and disc_share > (NARROWEST_FIELD if field.has_rim else NARROWEST_RIMLESS_FIELD)
    )
    result = Result(
        name,
        "ok",
        kind="disc_crop" if is_crop else "fundus",
        tasks=tasks,
        width=picture.width,
        height=picture.height,
        stated_eye=picture.eye,
        stated_scale=picture.scale,
        seen_eye=found.eye,
        quality=impression.quality,
        field_of_view=field,
        disc_centre=found.disc,
        fovea=None if is_crop else found.fovea,
    )
    result = _with_disc(result, picture, field, found, impression, lineup)
    if "glaucoma" in tasks and result.disc and result.disc.cup:
        result = replace(result, glaucoma=judge_disc(lineup["glaucoma"], picture, field, result.disc.disc))
    if "vessels" in tasks:
        result = _with_vessels(result, picture, field, impression, lineup)
    if not (result.vessels or result.glaucoma or (result.disc and "disc" in tasks)):
        result = replace(result, status="ungradable", disc_centre=None, fovea=None)
    frames = [overview_frame(field, PREVIEW_SIZE)]
    if result.disc:
        disc = result.disc.disc
        frames.append(Frame.square(disc.centre, CLOSE_UP_DISC_DIAMETERS * disc.diameter, CLOSE_UP_SIZE))
    return replace(result, previews=tuple(Preview.of_photograph(picture, field, frame) for frame in frames))


def with_vessel_values(result: Result) -> Result:
    """The vessels measured against the result's present disc, fovea and eye."""
    if not result.vessels or not result.field_of_view:
        return result
    disc, temporal = result.outlines[0], None
    if disc and result.fovea:
        temporal = np.subtract(result.fovea, disc.centre)
    elif eye := result.seen_eye or result.stated_eye:
        temporal = np.array([-1.0 if eye == "R" else 1.0, 0.0])
    is_clear = (result.quality or 0) >= LEAST_QUALITY_FOR_COUNTS
    values, gaps = measure_vessels(result.vessels, result.field_of_view, disc, temporal, is_clear)
    return replace(result, vessel_values=values, vessel_gaps=tuple(gaps))


def _with_disc(
    result: Result, picture: Picture, field: Field, found: Landmarks, impression: Impression, lineup: Lineup
) -> Result:
    least = lineup["triage"].card.thresholds
    if found.disc is None:
        cause = (
            f"the picture is {impression.faults}"
            if impression.quality < least["quality"]
            else "disc out of view"
        )
        return _refused(result, f"no disc found: {cause}")
    if found.diameter < LEAST_DISC_PX:
        return _refused(result, f"the disc is under {LEAST_DISC_PX} pixels wide, too small to measure")
    close_up = judge_close_up(lineup["triage"], picture, field, found.disc, found.diameter)
    result = replace(result, disc_quality=close_up.quality)
    if close_up.quality < least["disc_quality"]:
        return _refused(result, f"the disc is {close_up.faults}")
    outlines = segment_disc(lineup["disc"], picture, field, found.disc, found.diameter)
    if outlines is None:
        return _refused(result, "the disc and cup have no clear outline")
    grid = Frame.square(outlines.disc.centre, 1.5 * outlines.disc.diameter, 48)
    if field.outline.mask(grid)[outlines.disc.mask(grid)].mean() < LEAST_DISC_IN_VIEW:
        return _refused(result, "disc out of view: the picture cuts it off")
    return replace(result, disc=outlines, disc_centre=outlines.disc.centre)


def _with_vessels(
    result: Result, picture: Picture, field: Field, impression: Impression, lineup: Lineup
) -> Result:
    if result.kind == "disc_crop":
        return _refused(result, "vessels and the fovea need more than a crop of the disc")
    if impression.quality < lineup["triage"].card.thresholds["quality"]:
        return _refused(result, f"vessels are not measured: the picture is {impression.faults}")
    if field.diameter_px < LEAST_FIELD_PX_FOR_VESSELS:
        return _refused(result, f"vessels need a field at least {LEAST_FIELD_PX_FOR_VESSELS} pixels wide")
    leans_right = result.disc_centre is not None and result.disc_centre.x > field.centre.x
    vessels = find_vessels(
        lineup["vessels"], picture, field, result.seen_eye == "R" if result.seen_eye else leans_right
    )
    if vessels is None or vessels.graph.length_px < LEAST_VESSEL_LENGTH * field.diameter_px:
        return _refused(result, "too few vessels are seen to measure them")
    return with_vessel_values(replace(result, vessels=vessels))


def _refused(result: Result, reason: str) -> Result:
    return replace(result, refusals=(*result.refusals, reason))
