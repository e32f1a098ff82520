"""The demo: eight bars of slow soul for four players, and a loop."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from timbrify import LoopRequest, RenderRequest
from timbrify.midi import write_midi
from timbrify.score import NOTE, Curve, Expression, Score, Track

BPM = 84
BEAT_S = 60 / BPM
SWING = 0.04
"""How late every second sixteenth is, in beats."""
LOOP_PROMPT = "deep house, warm organ chords, round bass"


class Player(NamedTuple):
    timbre: str
    program: int
    gain: float
    pan: float
    velocity: int
    lines: tuple[str, ...]
    """Bars between `|`, each cut into equal steps: notes joined by `+`, `-` to hold, `.` to rest. `'` is soft."""


_AB, _G7, _CM = "G3+Bb3+C4+Eb4", "F3+B3+Eb4+G4", "Eb3+G3+Bb3+D4"
_BACKBEAT, _HATS = ". . . . D2 . . D2' . . . . D2 . . . |", "F#2 . F#2' . F#2 . F#2' F#2' F#2 . F#2' . F#2 . "
BAND = {
    "Keys": Player("warm rhodes electric piano", 4, 0.7, -0.2, 84, (
        f"{_AB} - - {_AB}' - - - . | {_G7} - - - - . {_G7}' . | {_CM} - - {_CM}' - - - . |"
        "Ab3+C4+Db4+F4 - - G3+C4+Db4+F4 - - - . |"
        f"{_AB} - - {_AB}' - - - . | {_G7} - - - - . {_G7}' . | Ab3+C4+Eb4+G4 - - Ab3+C4+D4+G4 - - - . |"
        "Eb3+G3+Bb3+D4+F4 | -",
    )),
    "Bass": Player("warm fingered electric bass", 33, 1.3, 0.0, 100, (
        "Ab1 - . Ab1 - . Eb2 Ab1' | G1 - . G1 - . D2 B1' | C2 - . C2 - . G1 B1' | Bb1 - . Eb2 - . Bb1 A1' |"
        "Ab1 - . Ab1 - . Eb2 Ab1' | G1 - . G1 - . G2 E2' | F2 - C2' Bb1 - . F2 D2' | Eb2 | - .",
    )),
    "Melody": Player("vibraphone", 11, 1.1, 0.25, 98, (
        ". G4' Bb4 C5 Eb5 - C5 Bb4' | B4 - - G4' F5 - Eb5 - | D5 - - Bb4' G4 - - . | . F4' Ab4 C5 - Bb4' G4 - |"
        ". G4' Bb4 C5 Eb5 - G5 - | F5 - - Eb5' B4 - G4 - | Ab4 C5' Eb5 G5 - F5 D5 Bb4' | Eb5 - - Bb4' G5 - - - | -",
    )),
    "Drums": Player("dusty boom bap drum kit", 0, 1.0, 0.0, 100, (
        "C2 . . . . . C2 . . . C2' . . . . . | C2 . . C2' . . C2 . . . . . . . C2' . |" * 3
        + "C2 . . C2 . . . . | C2 .",
        _BACKBEAT * 6 + ". . . . D2 . . . . D2' D2' . D2 C3 A2 G2",
        (_HATS + "F#2' . |" + _HATS + "A#2' . |") * 3 + "F#2 F#2' F#2 F#2' F#2 . . . | C#3' .",
    )),
}  # fmt: skip


def demo_requests(folder: Path) -> tuple[RenderRequest, LoopRequest]:
    """Write the clip into `folder`, where it can be tried in other timbres."""
    write_midi(demo_score(), folder / "clip.mid")
    timbres = {name: player.timbre for name, player in BAND.items()}
    clip = RenderRequest(midi=folder / "clip.mid", out=folder / "clip.wav", track=timbres)
    return clip, LoopRequest(prompt=LOOP_PROMPT, out=folder / "loop.wav")


def demo_score() -> Score:
    rng, tracks = np.random.default_rng(0), []
    for name, player in BAND.items():
        notes = np.array(sorted(note for line in player.lines for note in _read(line, player.velocity)), NOTE)
        notes["velocity"] = notes["velocity"] + rng.integers(-5, 6, len(notes))
        gain, pan = (Curve(np.zeros(1), np.array([value])) for value in (player.gain, player.pan))
        tracks.append(Track(name, notes, player.program, name == "Drums", {0: Expression(gain=gain, pan=pan)}))
    return Score(tuple(tracks), BPM)


def _read(line: str, velocity: int) -> Iterator[tuple[float, float, int, int, int]]:
    bars = [bar.split() for bar in line.split("|")]
    steps = [(4 * (bar + n / len(words)), word) for bar, words in enumerate(bars) for n, word in enumerate(words)]
    changes = [step for step in steps if step[1] != "-"]
    for (beat, word), (end, _) in zip(changes, [*changes[1:], (4 * len(bars), ".")], strict=True):
        start_s = (beat + SWING * (beat % 0.5 > 0)) * BEAT_S
        for roll, name in enumerate(word.strip("'.").split("+") if word != "." else []):
            key = 12 * (int(name[-1]) + 1) + "C D EF G A B".index(name[0]) + name.count("#") - name.count("b")
            yield start_s + 0.009 * roll, end * BEAT_S - 0.02, key, round(velocity * (0.72 if "'" in word else 1)), 0
