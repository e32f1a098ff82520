"""Whether notes are musical, and not merely in key: five measures, beside the corpus, real songs and two controls."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from timbrify.arrays import Floats
from timbrify.loops.take import Take
from timbrify_training.instrument.scorecard.row import Row
from timbrify_training.loops.scorecard.clips import Clip, with_shuffled_melodies, with_swapped_parts

_TICKS = 12
_LOW_KEY = 52
_TOLERANCE = 0.25
"""The range reaches this many of the corpus's standard deviations from its mean, and as far as the real songs' mean."""


def piano_roll(clip: Clip, *parts: str) -> Floats:
    """How many notes sound on each key, shape (twelfths of a beat, 132)."""
    roll = np.zeros((clip.beats * _TICKS, 132))
    for part in clip.notes.keys() & parts:
        for start, length, key, *_ in clip.notes[part].tolist():
            roll[round(start * _TICKS) : round((start + length) * _TICKS), key] += 1
    return roll


def motif_repetition(clip: Clip) -> float | None:
    """The share of the tune that repeats one or two bars later: the same pitch or move, at the same place."""
    if (melody := clip.notes.get("melody")) is None or len(melody) < 4:
        return None
    keys = melody["key"].astype(int)
    steps = np.rint(4 * melody["start"]).astype(int).tolist()
    played = dict(zip(steps, zip(keys.tolist(), (keys - np.roll(keys, 1)).tolist(), strict=True), strict=True))

    def repeated(lag: int) -> float:
        later = [(now, played.get(step - lag, (None, None))) for step, now in played.items() if step >= lag]
        return sum(now[0] == then[0] or now[1] == then[1] for now, then in later) / max(len(later), 1)

    return 100 * max(repeated(4 * clip.per_bar * bars) for bars in (1, 2))


def mean_leap(clip: Clip) -> float | None:
    melody = clip.notes.get("melody")
    return None if melody is None or len(melody) < 4 else float(np.abs(np.diff(melody["key"].astype(int))).mean())


def clashes(clip: Clip) -> float | None:
    """The share of the tune's time, over chords, spent a semitone above a note of the chord that it does not double."""
    tune, chords = (piano_roll(clip, part).reshape(-1, 11, 12).max(1) > 0 for part in ("melody", "chords"))
    heard = tune.any(1) & chords.any(1)
    return 100 * float((tune & ~chords & np.roll(chords, 1, 1)).max(1)[heard].mean()) if heard.any() else None


def low_seconds(clip: Clip) -> float | None:
    """The share of the time that two notes a tone or less apart sound together below E3."""
    low = piano_roll(clip, "bass", "chords", "melody")[:, :_LOW_KEY] > 0
    close = (low[:, 2:] & (low[:, 1:-1] | low[:, :-2])).any(1)
    return 100 * float(close.mean()) if clip.notes.keys() >= {"bass", "chords"} else None


def kick_with_bass(clip: Clip) -> float | None:
    """The share of kicks and bass notes that fall together."""
    if not clip.notes.keys() >= {"drums", "bass"}:
        return None
    kicks = clip.notes["drums"]["start"][np.isin(clip.notes["drums"]["key"], (35, 36))]
    together = np.abs(kicks[:, None] - clip.notes["bass"]["start"]) < 0.09
    return 100 * float((together.any(0).sum() + together.any(1).sum()) / sum(together.shape))


MEASURES: dict[str, tuple[Callable[[Clip], float | None], str]] = {
    "Motif repetition": (motif_repetition, "%"),
    "Mean leap in the melody, in semitones": (mean_leap, ""),
    "Semitone clashes with the chords": (clashes, "%"),
    "Low seconds": (low_seconds, "%"),
    "Kick with bass": (kick_with_bass, "%"),
}


def measured(measure: Callable[[Clip], float | None], clips: Sequence[Clip]) -> Floats:
    return np.array([value for value in map(measure, clips) if value is not None] or [np.nan])


def musical_rows(takes: Sequence[Take], composed: Sequence[Take], songs: Sequence[Clip]) -> Iterator[Row]:
    """`composed` is the style book's own answer to the same prompts. The controls are spoiled copies of `takes`."""
    clips, references = [Clip.of(take) for take in takes], [Clip.of(take) for take in composed]
    relative_major = {"major": 0, "dorian": 2, "phrygian": 4, "lydian": 5, "mixolydian": 7, "minor": 9}
    white = [Clip.of(take.at(key=take.key._replace(tonic=relative_major[take.key.mode]))) for take in takes]
    controls = {
        "Shuffled melodies": with_shuffled_melodies(clips),
        "Swapped parts, in one scale": with_swapped_parts(white),
    }
    failures: dict[str, list[str]] = {name: [] for name in controls}
    for label, (measure, unit) in MEASURES.items():
        corpus, real = measured(measure, references), float(measured(measure, songs).mean())
        least = round(max(min(corpus.mean() - _TOLERANCE * corpus.std(), real), 0), 2)
        most = round(max(corpus.mean() + _TOLERANCE * corpus.std(), real), 2)
        spoiled = {name: float(measured(measure, control).mean()) for name, control in controls.items()}
        for name, value in spoiled.items():
            failures[name] += [] if least <= value <= most else [label.lower()]
        others = ", ".join(f"{name.lower()} {value:.2f}" for name, value in spoiled.items())
        note = f"corpus {corpus.mean():.2f}, {len(songs)} real clips {real:.2f}, {others}"
        yield Row(label, float(measured(measure, clips).mean()), unit, least, most, note)
    for name, failed in failures.items():
        yield Row(f"{name}: measures out of range", len(failed), least=1, note="; ".join(failed))
