"""The way of a B-scan or a volume through the models."""

from dataclasses import replace

import numpy as np

from eyeground.core.errors import UnsupportedInput
from eyeground.core.images import OctVolume
from eyeground.imaging.preview import Preview
from eyeground.imaging.retina import find_retina
from eyeground.pipeline.lineup import Lineup
from eyeground.pipeline.oct import judge, read_slice
from eyeground.pipeline.result import Result
from eyeground.pipeline.triage import judge_scan

SLICES_FOR_KIND = 3
#: The contrast-to-noise ratios at which the quality is a half, and below which a slice is not read.
HALF_QUALITY, LEAST_CONTRAST_TO_NOISE = 4.0, 1.7
# A lesion could hide in the slices that can't be read.
LEAST_READ_FOR_NORMAL = 0.8


def analyse_scans(name: str, volume: OctVolume, lineup: Lineup) -> Result:
    """Raises `UnsupportedInput` unless the slices look like B-scans of a retina."""
    retinas = [find_retina(scan) for scan in volume.slices]
    found = [retina for retina in retinas if retina]
    sampled = (
        [found[len(found) * (2 * part + 1) // (2 * SLICES_FOR_KIND)] for part in range(SLICES_FOR_KIND)]
        if found
        else []
    )
    chances = [judge_scan(lineup["triage"], retina).oct for retina in dict.fromkeys(sampled)]
    if not chances or np.mean(chances) < lineup["triage"].card.thresholds["kind"]:
        raise UnsupportedInput("neither a colour fundus photograph nor an OCT scan of the retina")
    if "oct" not in lineup.tasks:
        return Result(name, "unsupported", ("an OCT scan, and the OCT task was not chosen",), "oct")

    ratio = float(np.median([retina.contrast_to_noise for retina in found]))
    result = Result(
        name,
        "ungradable",
        kind="oct",
        tasks=("oct",),
        stated_eye=volume.eye,
        quality=ratio / (ratio + HALF_QUALITY),
    )
    readings = [
        read_slice(lineup["oct"], retina)
        if retina and retina.contrast_to_noise >= LEAST_CONTRAST_TO_NOISE
        else None
        for retina in retinas
    ]
    shown, unread = found[len(found) // 2], readings.count(None)
    if unread == len(readings):
        result = replace(result, refusals=("the scan is too noisy or too dark",))
    else:
        finding = judge(lineup["oct"], readings)
        if finding.diagnosis == "normal" and unread > (1 - LEAST_READ_FOR_NORMAL) * len(readings):
            finding = replace(
                finding, diagnosis="uncertain", doubt="too few slices can be read to call it normal"
            )
        shown = retinas[finding.worst_slice] or shown
        gaps = (f"{unread} of {len(readings)} slices show no clear retina",) if unread else ()
        result = replace(result, status="ok", oct=finding, refusals=gaps)
    return replace(
        result, width=shown.scan.shape[1], height=shown.scan.shape[0], previews=(Preview.of_scan(shown),)
    )
