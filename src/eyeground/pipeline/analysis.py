"""One input in, one result out."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from eyeground.core.errors import MissingExtra, UnreadableFile, UnsupportedInput, WrongCall
from eyeground.core.images import OctVolume, Picture, parse_eye
from eyeground.imaging.field import find_field
from eyeground.pipeline.lineup import Choice, Lineup, lineup_for
from eyeground.pipeline.photograph import analyse_photograph
from eyeground.pipeline.result import Context, Result
from eyeground.pipeline.scans import analyse_scans
from eyeground.pipeline.triage import judge_field
from eyeground.readers.discovery import single_input
from eyeground.readers.inputs import read_input
from eyeground.readers.pixels import coloured_share, decode_array, to_grey

LEAST_SIDE_PX = 64
# JPEG leaves a grey picture a level or two of colour.
LEAST_CHROMA, LEAST_COLOURED_SHARE = 5, 0.2


def analyze(
    source: str | os.PathLike[str] | np.ndarray,
    *,
    tasks: str | Iterable[str] | None = None,
    models: Mapping[str, str | Path] | None = None,
    eye: str | None = None,
    um_per_px: float | None = None,
    refer_above: float | None = None,
    gpu: bool = False,
) -> Result:
    """Analyse one file, one folder of B-scans, or one array.

    An array is a grey or RGB picture, or a volume with its slices first. A file that can't be read gives a
    result with the status `error`; arguments that can't be used raise `WrongCall`.
    """
    if eye is not None and not parse_eye(eye):
        raise WrongCall(f"eye is L or R, not {eye}")
    if um_per_px is not None and not 0 < um_per_px < math.inf:
        raise WrongCall("um_per_px must be above 0")
    context = Context(
        eye=parse_eye(eye or ""), um_per_px=um_per_px, refer_above=checked_threshold(refer_above)
    )
    lineup = lineup_for(Choice.of(tasks, models, gpu))
    if isinstance(source, str | os.PathLike):
        file = single_input(Path(source))
        result = analyse_input(file.name, lambda: read_input(file), lineup)
    else:
        result = analyse_input("array", lambda: decode_array(np.asarray(source)), lineup)
    return replace(result, context=context)


def checked_threshold(refer_above: float | None) -> float | None:
    if refer_above is not None and not 0 <= refer_above <= 1:
        raise WrongCall("the referral threshold is a probability, from 0 to 1")
    return refer_above


def analyse_input(name: str, read: Callable[[], Picture | OctVolume], lineup: Lineup) -> Result:
    try:
        decoded = read()
        if isinstance(decoded, OctVolume):
            return analyse_scans(name, decoded, lineup)
        return _analyse_picture(name, decoded, lineup)
    except (UnreadableFile, MissingExtra) as error:
        return Result(name, "error", (str(error),))
    except UnsupportedInput as error:
        return Result(name, "unsupported", (str(error),))


def _analyse_picture(name: str, picture: Picture, lineup: Lineup) -> Result:
    if min(picture.width, picture.height) < LEAST_SIDE_PX:
        raise UnsupportedInput(f"the picture is under {LEAST_SIDE_PX} pixels wide or high")
    if cv2.meanStdDev(picture.pixels[::8])[1].max() < 0.7:
        raise UnsupportedInput("a blank picture")
    if coloured_share(picture.pixels, LEAST_CHROMA) > LEAST_COLOURED_SHARE:
        field = find_field(picture)
        impression = judge_field(lineup["triage"], picture, field)
        if impression.fundus >= lineup["triage"].card.thresholds["kind"]:
            return analyse_photograph(name, picture, field, impression, lineup)
    return analyse_scans(name, OctVolume((to_grey(picture.pixels),), picture.eye), lineup)
