"""The scanners' own formats, by their extensions."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from eyeground.core.errors import EyegroundError, UnopenedFile, UnreadableFile
from eyeground.core.images import OctVolume, Picture
from eyeground.readers.heidelberg_e2e import list_e2e, read_e2e
from eyeground.readers.heidelberg_raw import read_vol
from eyeground.readers.heidelberg_xml import list_xml, read_xml
from eyeground.readers.limits import check_file_size
from eyeground.readers.series import Series
from eyeground.readers.topcon import list_topcon, read_topcon
from eyeground.readers.zeiss import read_img

#: Each takes the file, the part of it, and whether a photograph is wanted at its full size.
READERS: dict[str, Callable[[Path, str, bool], Picture | OctVolume]] = {
    ".xml": lambda path, part, _: read_xml(path, part),
    ".e2e": lambda path, part, _: read_e2e(path, part),
    ".vol": lambda path, *_: read_vol(path),
    ".fda": read_topcon,
    ".fds": read_topcon,
    ".img": lambda path, *_: read_img(path),
}
#: For the formats that may hold several series.
LISTERS: dict[str, Callable[[Path], Sequence[Series]]] = {
    ".xml": list_xml,
    ".e2e": list_e2e,
    ".fda": list_topcon,
    ".fds": list_topcon,
}


def list_series(path: Path) -> Sequence[Series]:
    with _parsing(path):
        check_file_size(path.stat().st_size)
        return LISTERS[path.suffix.lower()](path)


def read_vendor_file(path: Path, part: str, full_size: bool) -> Picture | OctVolume:
    with _parsing(path):
        return READERS[path.suffix.lower()](path, part, full_size)


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except EyegroundError, MemoryError:
        raise
    except Exception as error:  # Damage raises all kinds, and a message may quote a name
        if isinstance(error, OSError) and error.errno:
            raise UnopenedFile(error) from error
        raise UnreadableFile(f"the {path.suffix.lower()} file is damaged or cut short") from None
