"""One trustworthy table from fundus photographs and macular OCT scans."""

import importlib
from typing import TYPE_CHECKING, Any

from eyeground.core.errors import EyegroundError, WrongCall
from eyeground.core.version import __version__

if TYPE_CHECKING:
    from eyeground.batch.stream import analyze_many
    from eyeground.pipeline.analysis import analyze
    from eyeground.pipeline.result import Result

__all__ = ["EyegroundError", "Result", "WrongCall", "__version__", "analyze", "analyze_many"]

# These load at first use, so that the command's help needs no NumPy.
_MODULES = {"analyze": "pipeline.analysis", "analyze_many": "batch.stream", "Result": "pipeline.result"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module eyeground has no attribute {name}")
    return getattr(importlib.import_module(f"eyeground.{_MODULES[name]}"), name)
