"""The input that tasks look at."""

from collections.abc import Callable
from functools import cached_property

from eyeground.core.images import OctVolume, Picture
from eyeground.imaging.retina import Retina, find_retina
from eyeground.readers.pixels import to_grey


class Subject:
    """It is read when a task first asks, so stored findings need no file."""

    def __init__(self, read: Callable[[], Picture | OctVolume]) -> None:
        self._read = read

    @cached_property
    def decoded(self) -> Picture | OctVolume:
        return self._read()

    @property
    def picture(self) -> Picture:
        assert isinstance(self.decoded, Picture)
        return self.decoded

    @cached_property
    def volume(self) -> OctVolume:
        """A single picture is a volume of one slice."""
        decoded = self.decoded
        return (
            decoded if isinstance(decoded, OctVolume) else OctVolume((to_grey(decoded.pixels),), decoded.eye)
        )

    @cached_property
    def retinas(self) -> list[Retina | None]:
        return [find_retina(scan) for scan in self.volume.slices]
