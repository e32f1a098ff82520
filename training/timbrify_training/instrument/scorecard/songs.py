"""Whether the notes of real song parts can be heard: the music of Debian's `simutrans-data`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from timbrify.arrays import Audio
from timbrify.errors import InputError
from timbrify.instrument import Instrument
from timbrify.midi import read_midi
from timbrify.midi.general_midi import program_name
from timbrify.playback import render_track
from timbrify.score import NOTE, Track
from timbrify_training.instrument.scorecard.bench import Bench
from timbrify_training.instrument.scorecard.panel import Note, perform, through_codec
from timbrify_training.instrument.scorecard.row import Row
from timbrify_training.instrument.scorecard.transcription import note_f1
from timbrify_training.instrument.sources.archives import fitted
from timbrify_training.instrument.sources.source import RATE

SONGS = Path("/usr/share/games/simutrans/music")
_PART_S = 10.0
_SHORTEST_S = 0.13
"""basic-pitch reports no shorter note."""


@dataclass(frozen=True)
class Part:
    program: int
    notes: tuple[Note, ...]


def rendered(instrument: Instrument, notes: tuple[Note, ...], length_s: float) -> Audio:
    """Through the product's own playback."""
    track = Track("", np.array([(*note, 0) for note in notes], NOTE))
    return fitted(render_track(track, instrument, RATE, threads=1), round(length_s * RATE))


def _excerpt(track: Track) -> tuple[Note, ...]:
    first_s = float(track.notes["start_s"][0])
    notes = {
        (round(start_s - first_s, 3), key): (min(end_s - first_s, _PART_S), velocity)
        for start_s, end_s, key, velocity, _ in track.notes[track.notes["start_s"] < first_s + _PART_S - 0.3].tolist()
    }
    return tuple((start_s + 0.2, end_s + 0.2, key, velocity) for (start_s, key), (end_s, velocity) in notes.items())


def _parts(bench: Bench, count: int) -> list[Part]:
    """The opening of the first busy part for each program, at most two from a song or a General MIDI family."""
    parts: list[Part] = []
    for path in sorted(SONGS.glob("*.mid")):
        limit = min(len(parts) + 2, count)
        for track in read_midi(path).tracks:
            program = track.program or 0
            source, notes = bench.sources.get(f"fluid/0/{program}"), _excerpt(track)
            relatives = [part.program for part in parts if part.program // 8 == program // 8]
            if track.drums or not source or source.family == "percussion" or program in relatives or relatives[1:]:
                continue
            lengths_s = [end_s - start_s for start_s, end_s, _, _ in notes]
            playable = all(key in source.keys for _, _, key, _ in notes) and min(lengths_s) > 0
            if playable and 15 <= len(notes) <= 90 and np.median(lengths_s) > _SHORTEST_S and len(parts) < limit:
                parts.append(Part(program, notes))
        if len(parts) == count:
            return parts
    raise InputError(f"Too few songs in {SONGS}: install simutrans-data.")


def song_rows(bench: Bench) -> Iterator[Row]:
    parts, length_s = _parts(bench, bench.size(14, 4)), _PART_S + 1
    scores: dict[str, list[float]] = {"soundfont": [], "codec": [], "model": []}
    for part in parts:
        source, keys = bench.sources[f"fluid/0/{part.program}"], sorted({note[2] for note in part.notes})
        versions = {
            "soundfont": perform(source.play, part.notes, length_s),
            "codec": rendered(through_codec(source, sorted({*keys[::4], keys[-1]})), part.notes, length_s),
            "model": rendered(bench.from_text(program_name(part.program, False)), part.notes, length_s),
        }
        for system, audio in versions.items():
            judges = bench.remembering_judges if system == "soundfont" else bench.judges
            scores[system].append(note_f1(judges.transcribe(audio), part.notes))
    soundfont, codec, model = (float(np.mean(values)) for values in scores.values())
    each = ", ".join(
        f"{program_name(part.program, False)} {ours:.2f}/{theirs:.2f}"
        for part, ours, theirs in zip(parts, scores["model"], scores["soundfont"], strict=True)
    )
    yield Row("Note F1 from the program's name, over the soundfont's", model / soundfont, least=0.97, note=each)
    capped = float(np.minimum(scores["model"], scores["soundfont"]).mean())
    yield Row("The same, with no credit for a part that beats the soundfont", capped / soundfont)
    yield Row("Note F1 of the codec alone, over the soundfont's", codec / soundfont)
    yield Row("Note F1 of the soundfont (FluidR3)", soundfont)
