"""Hashes of the code behind a finding, so that an upgrade redoes what it changes and nothing else."""

import hashlib
import re
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^ *from eyeground\.([\w.]+) import ([\w, ]*)", re.MULTILINE)
#: A new version number alone changes no finding.
NEUTRAL = {"core.version"}


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:16]


@cache
def code_fingerprint(*modules: str) -> str:
    """Of these modules of the package, and of all that they import from it."""
    waiting, seen = [name.removeprefix("eyeground.") for name in modules], {}
    while waiting:
        if (name := waiting.pop()) not in seen and name not in NEUTRAL:
            seen[name], imported = _read(name)
            waiting += imported
    return digest(sorted(seen.items()))


@cache
def _read(module: str) -> tuple[str, list[str]]:
    source = _path(module).read_text(encoding="utf-8")
    imported = [
        each
        for parent, names in _IMPORT.findall(source)
        for each in (
            [parent] if _path(parent).is_file() else [f"{parent}.{name.strip()}" for name in names.split(",")]
        )
    ]
    return digest(source), imported


def _path(module: str) -> Path:
    return PACKAGE / f"{module.replace('.', '/')}.py"
