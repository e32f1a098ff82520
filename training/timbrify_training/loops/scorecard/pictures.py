"""Piano rolls and spectrograms, for judging loops by eye."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.signal import spectrogram

from timbrify.arrays import Audio
from timbrify.loops.arrangement import DRUM_LANES
from timbrify.loops.harmony import beats_per_bar
from timbrify.loops.take import Take

_COLOURS = {"drums": "black", "bass": "tab:red", "chords": "tab:blue", "melody": "tab:green"}
_DRUM_ROWS = {key: 4 + 2.8 * lane + 1.2 * side for lane, keys in enumerate(DRUM_LANES) for side, key in enumerate(keys)}


def draw_loops(path: Path, takes: Sequence[Take], mixes: Sequence[Audio] = (), sample_rate: int = 48000) -> None:
    """Two piano rolls a row or, with `mixes`, each roll beside its spectrogram."""
    rows = len(takes) if mixes else -(-len(takes) // 2)
    figure = Figure(figsize=(20, 3.1 * rows), layout="constrained")
    axes = iter(figure.subplots(rows, 2, squeeze=False).flat)
    for index, take in enumerate(takes):
        _piano_roll(next(axes), take)
        if mixes:
            _spectrogram(next(axes), mixes[index], sample_rate)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)


def _piano_roll(axes: Axes, take: Take) -> None:
    for part, notes in take.notes.items():
        heights = [_DRUM_ROWS[key] for key in notes["key"]] if part == "drums" else notes["key"]
        lengths = 0.1 if part == "drums" else np.maximum(notes["length"] - 0.04, 0.05)
        colours = [(_COLOURS[part], max((velocity / 127) ** 1.3, 0.15)) for velocity in notes["velocity"]]
        axes.barh(heights, lengths, 1.1, notes["start"], color=colours)
        axes.plot(notes["start"][notes["slide"]], notes["key"][notes["slide"]], "k>", markersize=3)
    axes.set(xlim=(0, take.beats), ylim=(2, 96), yticks=range(36, 97, 12))
    axes.set_xticks(range(0, take.beats + 1, beats_per_bar(take.header.meter)))
    axes.set_xticks(range(take.beats), minor=True)
    axes.grid(alpha=0.5)
    axes.grid(alpha=0.15, which="minor")
    timbres = "; ".join(channel.timbre for channel in take.header.channels.values())
    axes.set_title(f"{take.prompt[:120]} ({take.bpm:g} bpm, {take.key})\n{timbres}", fontsize=9, parse_math=False)


def _spectrogram(axes: Axes, mix: Audio, sample_rate: int) -> None:
    hz, times_s, power = spectrogram(mix.mean(0), sample_rate, "hann", 2048, 1792)
    rows = np.searchsorted(hz, np.geomspace(30, 20000, 240)).clip(max=len(hz) - 1)
    level_db = 10 * np.log10(power[rows] * hz[rows, None] + 1e-14)
    extent = (0, times_s[-1], np.log10(30), np.log10(20000))
    axes.imshow(level_db, "magma", aspect="auto", vmin=level_db.max() - 65, origin="lower", extent=extent)
    axes.set_yticks((2, 3, 4), ("100 Hz", "1 kHz", "10 kHz"))
