"""What musicians call each recorded instrument, read from the model-written table `instruments.txt`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from timbrify.arrays import Audio
from timbrify_training.instrument.sources.source import Source

TRAITS = {
    "aggressive": ("aggressive", "heavy", "angry"),
    "analog": ("analog", "analogue", "retro"),
    "blown": ("blown", "breathy", "airy"),
    "boomy": ("boomy", "deep", "thunderous"),
    "bowed": ("bowed", "arco"),
    "brassy": ("brassy", "bold", "blaring"),
    "buzzy": ("buzzy", "raspy", "buzzing"),
    "chorused": ("chorused", "shimmering", "with chorus"),
    "cutting": ("cutting", "present", "punchy"),
    "delicate": ("delicate", "gentle", "sweet"),
    "detuned": ("detuned", "out of tune", "wonky"),
    "digital": ("digital", "synthetic"),
    "dreamy": ("dreamy", "ethereal", "atmospheric", "spacey"),
    "driven": ("distorted", "overdriven", "dirty", "crunchy", "with distortion"),
    "eerie": ("eerie", "spooky", "ominous", "haunting"),
    "evolving": ("evolving", "moving", "morphing"),
    "expressive": ("expressive", "emotional", "lyrical", "soulful"),
    "funky": ("funky", "groovy"),
    "glassy": ("glassy", "crystalline", "icy"),
    "grand": ("majestic", "epic", "big", "powerful"),
    "gritty": ("gritty", "raw", "rough"),
    "hammered": ("hammered", "struck"),
    "hollow": ("hollow", "tubular"),
    "inharmonic": ("inharmonic", "clangorous", "clanging"),
    "intimate": ("intimate", "gentle", "soft", "cosy"),
    "jangly": ("jangly", "steely", "zingy"),
    "lush": ("lush", "rich", "full"),
    "metallic": ("metallic", "metal"),
    "muted": ("muted", "damped"),
    "nasal": ("nasal", "pinched", "honky"),
    "natural": ("natural", "realistic", "organic", "real"),
    "octaves": ("octave-doubled", "layered", "with octaves"),
    "percussive": ("percussive", "clicky"),
    "plucked": ("plucked",),
    "punchy": ("punchy", "hard-hitting", "fat"),
    "pure": ("pure", "simple"),
    "reedy": ("reedy",),
    "resonant": ("resonant", "squelchy", "filtered"),
    "roomy": ("roomy", "ambient", "big"),
    "rotary": ("swirling", "with a leslie", "with a rotary speaker"),
    "singing": ("singing", "lyrical"),
    "smooth": ("smooth", "silky"),
    "struck": ("struck", "percussive"),
    "tine": ("bell-like", "chiming"),
    "tremolo": ("trembling", "tense", "with tremolo"),
    "twangy": ("twangy", "wiry"),
    "twinkly": ("twinkly", "magical", "tinkling"),
    "vintage": ("vintage", "old school", "classic", "retro"),
    "vocal": ("vocal", "voice-like", "human"),
    "woody": ("woody", "wooden", "earthy"),
}


@dataclass(frozen=True)
class Description:
    """The part of a `Source` that does not depend on who recorded it."""

    family: str
    origin: str
    keys: tuple[int, ...]
    home_key: int
    names: tuple[str, ...]
    traits: tuple[tuple[str, ...], ...]
    styles: tuple[str, ...]

    def source(self, name: str, group: str, play: Callable[[int, int, float, float], Audio]) -> Source:
        return Source(name=name, group=group, play=play, kit=self.family == "kit", **vars(self))


@cache
def descriptions() -> dict[str, Description]:
    """Every row of the table, by its id."""
    table = {}
    for line in files(__package__).joinpath("instruments.txt").read_text().splitlines():
        if not line.startswith("#"):
            row, family, origin, keys, names, traits, styles = line.split(" | ")
            lowest, home, highest = map(int, keys.split())
            table[row] = Description(
                family,
                origin,
                tuple(range(lowest, highest + 1)),
                home,
                tuple(names.split("; ")),
                tuple(TRAITS[trait] for trait in traits.split()),
                tuple(styles.split("; ")),
            )
    return table
