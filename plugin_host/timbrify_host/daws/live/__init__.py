"""An Ableton Live Remote Script. It runs on Live's own Python, 3.7 or later, with the standard library alone."""

from typing import Any


def create_instance(c_instance: Any) -> Any:
    from .surface import Timbrify

    return Timbrify(c_instance)
