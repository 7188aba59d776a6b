"""The scans and photographs within one file, each of which gets a row."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from eyeground.core.errors import UnreadableFile, UnsupportedInput
from eyeground.core.images import Eye
from eyeground.core.layout import PART_MARK

NOT_MACULA = "the file says that this scan is a circle or of the optic nerve head, not of the macula"
#: Heidelberg's names for what else was examined.
OTHER_STRUCTURE = re.compile("ONH|optic|cornea|sclera|angle", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Series:
    #: What the file calls it.
    label: str
    eye: Eye | None = None
    is_macular: bool = True
    #: They only tell one file's people and visits apart.
    person: object = None
    visit: object = None
    #: Its B-scans, where they are files of their own.
    slices: tuple[Path, ...] = ()
    #: The fundus pictures that only show where those lie.
    localisers: tuple[Path, ...] = ()


def by_part[S: Series](series: Sequence[S]) -> dict[str, S]:
    """By what follows the file's name in the table. That is nothing for its only series or only macular scan."""
    main = series if len(series) == 1 else [each for each in series if each.is_macular]
    parts: dict[str, S] = {}
    seen: Counter[str] = Counter()
    for each in series:
        part = "-".join(filter(None, (each.eye, each.label)))
        seen[part] += 1
        part += f"-{seen[part]}" if seen[part] > 1 else ""
        parts["" if len(main) == 1 and each is main[0] else part] = each
    return parts


def differences(series: Sequence[Series]) -> tuple[str, ...]:
    """The metadata columns that can't have one value for the whole file."""
    values: dict[str, set[object]] = {
        "patient": {each.person for each in series},
        "date": {each.visit for each in series},
        "eye": {each.eye for each in series if each.eye},
    }
    return tuple(column for column, found in values.items() if len(found) > 1)


def chosen[S: Series](series: Sequence[S], part: str) -> S:
    parts = by_part(series)
    if part in parts:
        return parts[part]
    if not parts:
        raise UnreadableFile("the file holds no B-scan")
    names = ", ".join(PART_MARK + each if each else "its own name" for each in parts)
    if part:
        raise UnreadableFile(f"the file holds no series {part}; it has {names}")
    raise UnsupportedInput(
        f"the file holds {len(parts)} series; use analyze_many, or end its name with one of {names}"
    )
