"""Render MIDI in a described or heard timbre, and prompt loops. Names load on first use, so importing is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from timbrify.errors import InputError

if TYPE_CHECKING:
    from timbrify.api import export, loop, render
    from timbrify.engine import Engine
    from timbrify.requests import AnyRequest, ExportRequest, LoopRequest, RenderRequest
    from timbrify.result import Result

__version__ = "0.1.0"
__all__ = [
    "AnyRequest",
    "Engine",
    "ExportRequest",
    "InputError",
    "LoopRequest",
    "RenderRequest",
    "Result",
    "export",
    "loop",
    "render",
]
_HOMES = {"Engine": "engine", "Result": "result"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'timbrify' has no attribute {name!r}")
    home = "requests" if name.endswith("Request") else _HOMES.get(name, "api")
    return getattr(import_module(f"timbrify.{home}"), name)


def __dir__() -> list[str]:
    return __all__
