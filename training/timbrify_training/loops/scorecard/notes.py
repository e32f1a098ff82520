"""The rows that need no audio: key, harmony, style and obedience."""

from collections.abc import Iterator, Sequence

import numpy as np

from timbrify.loops.arrangement import decode
from timbrify.loops.harmony import Key
from timbrify.loops.take import Take
from timbrify_training.instrument.scorecard.row import Row
from timbrify_training.loops.book import families, palette
from timbrify_training.loops.reserved import Trial
from timbrify_training.loops.scorecard.clips import Clip
from timbrify_training.loops.scorecard.musicality import MEASURES, measured, piano_roll
from timbrify_training.loops.scorecard.style import StyleJudge

Case = tuple[bool, str]
"""Whether it passed, and what to call it if not."""


def note_scores(trials: Sequence[Trial], takes: Sequence[Take], judge: StyleJudge) -> dict[str, float]:
    """The main measures of the takes made for `trials`, in one line: for sweeps and ablations."""
    clips = [Clip.of(take) for take in takes]
    return {
        "key": _percent(_in_key(trials, takes)),
        "bass": _percent(_bass_in_chord(takes, takes)),
        "style": _percent(_styles(trials, takes, judge)),
        "parts": _percent(_parts(trials, takes)),
        "instruments": _percent(_instruments(trials, takes)),
    } | {measure.__name__: float(measured(measure, clips).mean()) for measure, _ in MEASURES.values()}


def note_rows(
    trials: Sequence[Trial], takes: Sequence[Take], composed: Sequence[Take], judge: StyleJudge
) -> Iterator[Row]:
    """`composed` is the style book's own answer to the same prompts. Each control judges a take by another's prompt."""
    others = [*takes[2:], *takes[:2]]

    def row(label: str, least: float | None, cases: list[Case], corpus: list[Case], control: list[Case]) -> Row:
        note = f"{len(cases)} cases; corpus {_percent(corpus):.1f}, control {_percent(control):.1f}"
        misses = tuple(dict.fromkeys(name for passed, name in cases if not passed))
        return Row(label, _percent(cases), "%", least, note=note, misses=misses)

    versions = (takes, composed, others)
    yield row("Notes in the asked key", 95, *(_in_key(trials, version) for version in versions))
    pairs = ((takes, takes), (composed, composed), (others, takes))
    yield row("Bass notes on strong beats that are in the chord", 90, *(_bass_in_chord(*pair) for pair in pairs))
    yield row("The same, among the notes that the chords play", None, *(_bass_among_played(*pair) for pair in pairs))
    yield row("The style is recognised from the notes", 85, *(_styles(trials, version, judge) for version in versions))
    yield row("Parts asked for, or ruled out, are obeyed", 95, *(_parts(trials, version) for version in versions))
    yield row("Named instruments play their part", 95, *(_instruments(trials, version) for version in versions))
    yield row("The tempo suits the style, within 8%", None, *(_tempos(trials, version) for version in versions))


def _percent(cases: list[Case]) -> float:
    return 100 * sum(passed for passed, _ in cases) / max(len(cases), 1)


def _in_key(trials: Sequence[Trial], takes: Sequence[Take]) -> list[Case]:
    return [
        (key % 12 in trial.key.pitch_classes, trial.prompt)
        for trial, take in zip(trials, takes, strict=True)
        for part, notes in take.notes.items()
        if trial.key and part != "drums"
        for key in notes["key"].tolist()
    ]


def _strong_bass(take: Take, over: Take) -> list[tuple[int, int]]:
    """The beat and pitch class of each bass note that starts a bar or its second half, moved to the key of `over`."""
    if "bass" not in take.notes or take.beats != over.beats:
        return []
    every = 2 if take.header.meter == (4, 4) else 3
    notes = take.at(key=Key(over.tonic, over.key.mode)).notes["bass"]
    return [(round(start), key % 12) for start, _, key, *_ in notes.tolist() if start % every < 0.05]


def _bass_in_chord(basses: Sequence[Take], takes: Sequence[Take]) -> list[Case]:
    cases = []
    for bass, take in zip(basses, takes, strict=True):
        harmony = decode(take.latent, palette()).harmony
        cases += [
            (tone in harmony[beat].pitch_classes(take.key), take.prompt) for beat, tone in _strong_bass(bass, take)
        ]
    return cases


def _bass_among_played(basses: Sequence[Take], takes: Sequence[Take]) -> list[Case]:
    """Needs no chord lane, and so leaves out voicings that omit the root on purpose."""
    cases = []
    for bass, take in zip(basses, takes, strict=True):
        roll = piano_roll(Clip.of(take), "chords").reshape(take.beats, -1, 11, 12).max((1, 2))
        heard = [(roll[beat : beat + 2].max(0), tone) for beat, tone in _strong_bass(bass, take)]
        cases += [(bool(tones[tone]), take.prompt) for tones, tone in heard if tones.any() and not take.header.rootless]
    return cases


def _styles(trials: Sequence[Trial], takes: Sequence[Take], judge: StyleJudge) -> list[Case]:
    pairs = zip(trials, judge(takes), strict=True)
    return [(heard == trial.brief.style.name, f"{trial.prompt}: {heard}") for trial, heard in pairs]


def _parts(trials: Sequence[Trial], takes: Sequence[Take]) -> list[Case]:
    """One case for each prompt that speaks of parts: all that it says must hold."""
    return [
        (
            brief.required <= take.notes.keys() and not brief.ruled_out & take.notes.keys(),
            f"{prompt}: {list(take.notes)}",
        )
        for (prompt, brief, _), take in zip(trials, takes, strict=True)
        if brief.required or brief.ruled_out
    ]


def _instruments(trials: Sequence[Trial], takes: Sequence[Take]) -> list[Case]:
    cases = []
    for trial, take in zip(trials, takes, strict=True):
        for part, named in trial.brief.named.items():
            timbre = take.header.channels[part].timbre if part in take.notes else "nothing"
            cases.append((timbre in families(part)[named.family].tones, f"{trial.prompt}: {part} on {timbre}"))
    return cases


def _tempos(trials: Sequence[Trial], takes: Sequence[Take]) -> list[Case]:
    cases = []
    for (prompt, brief, _), take in zip(trials, takes, strict=True):
        counted = np.array([take.bpm, take.bpm * (1 + brief.style.halftime)])
        suits = (counted > 0.92 * brief.style.bpm[0]) & (counted < 1.08 * brief.style.bpm[1])
        cases.append((bool(suits.any()), f"{prompt}: {take.bpm:g}"))
    return cases
