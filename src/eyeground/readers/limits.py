"""How large an input may be. Sizes are checked in the header, before anything is decoded."""

from eyeground.core.errors import UnreadableFile

MOST_PICTURE_PIXELS = 80_000_000
MOST_VOLUME_PIXELS = 250_000_000
MOST_SLICES = 2048
MOST_FILE_BYTES = 600_000_000
#: For all that a worker does with one input. The largest volume takes a tenth of it.
MOST_SECONDS = 300

PICTURE_TOO_LARGE = f"the picture is above the limit of {MOST_PICTURE_PIXELS // 10**6} megapixels"


def check_size(width: int, height: int, slices: int = 1) -> None:
    if width * height > MOST_PICTURE_PIXELS:
        raise UnreadableFile(PICTURE_TOO_LARGE)
    if slices > MOST_SLICES or width * height * slices > MOST_VOLUME_PIXELS:
        raise UnreadableFile(
            f"the volume is above the limit of {MOST_SLICES} slices or {MOST_VOLUME_PIXELS // 10**6} megapixels"
        )


def check_file_size(size: int) -> None:
    if size == 0:
        raise UnreadableFile("the file is empty")
    if size > MOST_FILE_BYTES:
        raise UnreadableFile(f"the file is above the limit of {MOST_FILE_BYTES // 10**6} MB")
