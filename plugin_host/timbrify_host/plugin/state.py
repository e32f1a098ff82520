"""The plugin's state, for a project with one take. `source/State.cpp` reads it, and writes the same."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Literal

STATE_VERSION = 1


def state_text(
    prompt: str,
    *,
    kind: Literal["sound", "loop"] = "sound",
    id: str = "new",
    source: bytes = b"",
    seed: int = 0,
    bars: int = 0,
    bpms: Sequence[float] = (),
) -> str:
    """With no `id` and `source`, the plugin has the take made from its prompt."""
    texts = ("=" + b64encode(data).decode().rstrip("=") for data in (prompt.encode(), source))
    take = kind, id, seed, bars, len(bpms), *(round(1000 * bpm) for bpm in bpms)
    return " ".join(map(str, ("timbrify", STATE_VERSION, 1, 0, *take, *texts, "end")))
