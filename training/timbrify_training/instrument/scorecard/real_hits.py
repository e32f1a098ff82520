"""Recorded drum hits that training never sees: Debian's `hydrogen-drumkits` and `hydrogen-data`."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import soxr

from timbrify.arrays import Audio
from timbrify.audio_files import read_audio
from timbrify_training.instrument.sources.archives import fitted
from timbrify_training.instrument.sources.source import RATE

HYDROGEN = Path("/usr/share/hydrogen/data/drumkits")
HIT_S = 1.5
_LAYERS = 2
_NAMES = {
    "kick": r"kick|bass ?drum",
    "snare": r"snare",
    "clap": r"clap",
    "tom": r"\btom",
    "closed hat": r"closed|hat \d cl",
    "open hat": r"open|hat (\d )?op",
    "crash": r"crash",
    "ride": r"\bride",
}
_OTHER_STROKES = r"roll|semi|bell|cup|choke|flink|ride.crash|crash.ride"
_FOUND_SOUNDS = ("rumpf_kit_z01_h2", "Audiophob")
"""Kits whose slots hold household objects or sounds other than the drum that they name."""


def drum_class(name: str) -> str | None:
    """The class that an instrument's name gives, for a plain stroke on one of the main drums."""
    name = name.lower().split("(")[0]
    if re.search(_OTHER_STROKES, name):
        return None
    return next((drum for drum, pattern in _NAMES.items() if re.search(pattern, name)), None)


def real_hits(folder: Path = HYDROGEN) -> Iterator[tuple[str, str, Audio]]:
    """(kit, class, hit) for the hardest velocity layers of every drum."""
    kits = [path for path in sorted(folder.glob("*/drumkit.xml")) if path.parent.name not in _FOUND_SOUNDS]
    if not kits:
        raise FileNotFoundError(f"No drum kits in {folder}: install hydrogen-drumkits and hydrogen-data.")
    for kit in kits:
        for instrument in ElementTree.parse(kit).iterfind(".//{*}instrument"):
            if drum := drum_class(instrument.findtext("{*}name", "")):
                files = [file.text for file in instrument.iterfind(".//{*}filename") if file.text]
                for file in [file for file in files if not file.startswith("empty")][-_LAYERS:]:
                    audio, rate = read_audio(kit.parent / file, max_s=2 * HIT_S)
                    yield kit.parent.name, drum, fitted(soxr.resample(audio.T, rate, RATE).T, round(HIT_S * RATE))
