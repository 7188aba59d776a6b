"""A result with a grader's correction in place of the models' answers."""

from dataclasses import replace

import numpy as np

from eyeground.core.geometry import Outline, Point
from eyeground.measure.outlines import keep_inside
from eyeground.measure.vessel_graph import Kind
from eyeground.pipeline.correction import Correction
from eyeground.pipeline.disc import DiscFinding
from eyeground.pipeline.landmarks import eye_from
from eyeground.pipeline.result import Result

# In pixels of the working grid. Further off, a newer model has not found the vessel that was meant.
VESSEL_REACH = 8


def revise(result: Result, correction: Correction) -> Result:
    result = replace(result, correction=correction)
    if correction.disc and correction.cup:
        disc = Outline(np.array(correction.disc))
        drawn = DiscFinding(disc, keep_inside(Outline(np.array(correction.cup)), disc), None)
        refusals = (
            result.refusals if result.disc else tuple(f"the model: {reason}" for reason in result.refusals)
        )
        result = replace(result, status="ok", disc=drawn, disc_centre=disc.centre, refusals=refusals)
    if correction.fovea:
        fovea = Point(*correction.fovea)
        seen_eye = eye_from(result.disc_centre, fovea) if result.disc_centre else result.seen_eye
        result = replace(result, fovea=fovea, seen_eye=seen_eye)
    if correction.eye:
        result = replace(result, seen_eye=correction.eye)
    if correction.vessels and result.vessels:
        graph = result.vessels.graph
        for x, y, kind in correction.vessels:
            distances = np.hypot(*(graph.points - (x, y)).T)
            if distances.min() < VESSEL_REACH * result.vessels.frame.step:
                graph = graph.with_kind(int(graph.vessel_of[distances.argmin()]), Kind(int(kind)))
        result = replace(result, vessels=replace(result.vessels, graph=graph))
    return result
