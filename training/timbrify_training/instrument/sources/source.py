"""What the corpus needs from any sound."""

from collections.abc import Callable
from dataclasses import dataclass

from timbrify.arrays import Audio

RATE = 44100


@dataclass(frozen=True)
class Source:
    """One playable timbre or drum kit."""

    name: str
    """Unique and stable, such as `fluid/0/33` or `patch/reese/17`."""
    group: str
    """Sources that share samples share a group; a group is trained on or held out whole."""
    family: str
    """The scorecard's row, such as `piano`, `strings`, `synth bass`, `pad` or `kit`."""
    origin: str
    """The paper's instrument source: `acoustic`, `electric` or `synthesized`."""
    names: tuple[str, ...]
    """What musicians call it, the plainest name first."""
    play: Callable[[int, int, float, float], Audio]
    """(key, velocity, hold_s, tail_s) to `hold_s + tail_s` seconds at `RATE`, with the onset at sample 0.

    It sounds at the key's own pitch, and the same key and velocity give the same samples up to note-off.
    """
    keys: tuple[int, ...]
    """The keys that it can play."""
    home_key: int = 60
    """The middle of the register where it is used."""
    velocities: tuple[int, ...] = ()
    """The only velocities that it has, or nothing when it plays any."""
    traits: tuple[tuple[str, ...], ...] = ()
    """Qualities known from how it was made, each as its ways of being said: `(("detuned", "thick"), ...)`."""
    styles: tuple[str, ...] = ()
    kit: bool = False
    mono: bool = False
    """Whether it is played one note at a time, with glide."""
