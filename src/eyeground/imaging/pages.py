"""Photographs that are not alone in their file: on a page of two eyes, or in a screenshot."""

import cv2
import numpy as np

from eyeground.core.geometry import Field, Frame, Point
from eyeground.core.images import Picture
from eyeground.imaging.field import (
    BLACK,
    CLEAR_RIM_FIT,
    LIGHTEST_SURROUND,
    THUMBNAIL_SIZE,
    against_surround,
    fit_rim,
    round_field,
    thumbnail_frame,
)
from eyeground.imaging.resample import view

#: By how much a retina is redder than blue, and the shares of a screenshot that one may cover.
LEAST_REDNESS, INSET_SHARES = 14, (0.02, 0.7)


def second_field(picture: Picture) -> Frame | None:
    """A square around one of two or more like fields on a page; None where there is only one."""
    frame = thumbnail_frame(picture, THUMBNAIL_SIZE // 2)
    brightness, surround = against_surround(view(picture, frame))
    if surround > LIGHTEST_SURROUND:
        return None
    lit = np.pad((brightness > surround + BLACK).view(np.uint8), 1)
    cv2.drawContours(
        lit, cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], -1, (1,), cv2.FILLED
    )
    depth = cv2.distanceTransform(lit, cv2.DIST_L2, 5)
    _, radius, _, first = cv2.minMaxLoc(depth)
    _, other_radius, _, second = cv2.minMaxLoc(
        cv2.circle(depth.copy(), first, round(1.6 * radius), (0,), cv2.FILLED)
    )
    x, y = np.linspace(first, second, 32).round().astype(int).T
    has_waist = depth[y, x].min() < 0.75 * other_radius
    if other_radius < max(0.6 * radius, 0.04 * THUMBNAIL_SIZE) or not has_waist:
        return None
    return Frame.square(
        Point(*frame.to_input(np.subtract(second, 1))), 1.96 * other_radius * frame.step, THUMBNAIL_SIZE
    )


def inset_fields(picture: Picture) -> list[Field]:
    """The round, reddish regions, whatever surrounds them. Thumbnails beside a larger one are left out."""
    frame = thumbnail_frame(picture, THUMBNAIL_SIZE)
    red, _, blue = cv2.split(view(picture, frame))
    reddish = cv2.morphologyEx(
        (cv2.subtract(red, blue) > LEAST_REDNESS).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)
    )
    contours = cv2.findContours(reddish, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    shares = [cv2.contourArea(contour) / reddish.size for contour in contours]
    least = max(INSET_SHARES[0], 0.4 * max(shares, default=0))
    rims = (
        fit_rim(each[:, 0].astype(float))
        for each, share in zip(contours, shares, strict=True)
        if least < share < INSET_SHARES[1]
    )
    return [round_field(rim, frame) for rim in rims if rim and rim.fit > CLEAR_RIM_FIT]
