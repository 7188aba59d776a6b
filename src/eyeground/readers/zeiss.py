"""Zeiss Cirrus's `.img`: bare bytes, whose protocol, size and eye only the file's name gives."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eyeground.core.errors import UnreadableFile, UnsupportedInput
from eyeground.core.images import Eye, OctVolume, parse_eye
from eyeground.core.scan_geometry import ScanGeometry, raster
from eyeground.readers.limits import check_size
from eyeground.readers.series import NOT_MACULA

MACULAR_CUBE = re.compile(r"macular[ _]?cube[ _]?([1-9]\d*)x([1-9]\d*)", re.IGNORECASE)
NERVE_HEAD = re.compile(r"optic[ _]?disc", re.IGNORECASE)
#: The cube's companions have its name, with another ending.
COMPANION = re.compile(r"(hidef|flow_?cube|noise)(_z|_raw)?$", re.IGNORECASE)
EYE = re.compile(r"(?<![a-z0-9])O[DS](?![a-z0-9])", re.IGNORECASE)
#: The protocol fixes these.
ROWS, DEPTH_UM, SIDE_UM = 1024, 2000, 6000


class Protocol(NamedTuple):
    #: Width and slices, for a macular cube.
    size: tuple[int, int] | None
    eye: Eye | None
    is_nerve_head: bool

    @classmethod
    def of(cls, path: Path) -> Protocol:
        cube = None if COMPANION.search(path.stem) else MACULAR_CUBE.search(path.stem)
        # A person's name or id comes before the protocol.
        side = cube and EYE.search(path.stem, cube.end())
        return cls(
            (int(cube[1]), int(cube[2])) if cube else None,
            parse_eye(side[0]) if side else None,
            bool(NERVE_HEAD.search(path.stem)),
        )


def read_img(path: Path) -> OctVolume:
    size, eye, is_nerve_head = Protocol.of(path)
    if is_nerve_head:
        raise UnsupportedInput(NOT_MACULA)
    if not size:
        raise UnsupportedInput(
            "of .img files, only a Zeiss macular cube is read, under the name that the scanner gave it: "
            "..._Macular Cube 512x128_..._OD_..._cube_z.img"
        )
    width, count = size
    check_size(width, ROWS, count)
    if (found := path.stat().st_size) != (expected := count * ROWS * width):
        raise UnreadableFile(f"the .img file has {found:,} bytes, and the cube in its name has {expected:,}")
    # Each B-scan is stored turned by half a circle.
    cube = np.fromfile(path, np.uint8).reshape(count, ROWS, width)[:, ::-1, ::-1]
    lines = raster(SIDE_UM, SIDE_UM, count)
    geometry = ScanGeometry.stated("Zeiss protocol", DEPTH_UM / ROWS, SIDE_UM / width, lines, width)
    return OctVolume(tuple(map(np.ascontiguousarray, cube)), eye, geometry)
