"""Whether takes differ from each other and from the corpus."""

from collections.abc import Iterator, Sequence

import numpy as np

from timbrify.loops.harmony import Key, beats_per_bar
from timbrify.loops.take import Take
from timbrify_training.instrument.scorecard.row import Row
from timbrify_training.loops.corpus import Corpus

_COPY = 0.9
_CANDIDATES = 4
_CHUNK = 2000


def shared(one: Take, other: Take) -> float:
    """The share of two takes' pitched notes that have the same part, step and pitch, with both on one tonic."""

    def pitched(take: Take) -> set[tuple[str, int, int]]:
        notes = take.at(key=Key(one.tonic, take.key.mode)).notes
        parts = notes.keys() - {"drums"}
        return {(part, int(4 * start + 0.1), key) for part in parts for start, _, key, *_ in notes[part].tolist()}

    first, second = pitched(one), pitched(other)
    return 2 * len(first & second) / max(len(first) + len(second), 1)


def novelty_rows(
    takes: Sequence[Take], again: Sequence[Take], composed: Sequence[Take], corpus: Corpus
) -> Iterator[Row]:
    """`again` answers the first of the prompts with other seeds, and `composed` is the style book's own answer."""
    overlaps = [shared(one, other) for one, other in zip(takes, again, strict=False) if list(one.notes) != ["drums"]]
    yield Row("Pitched notes shared by two seeds, on one tonic", 100 * float(np.mean(overlaps)), "%", most=50)
    stored = [Take.from_latent(corpus.crop(index, 4), corpus.palette, prompt="", seed=0) for index in range(20)]
    ours, fresh, control = (_copies(version, corpus) for version in (takes, composed, stored))
    note = f"{_COPY:.0%} of the pitched notes in common; newly composed loops {fresh:.1f}, control {control:.1f}"
    yield Row("Takes that copy a training loop", ours, "%", most=5, note=note)


def _copies(takes: Sequence[Take], corpus: Corpus) -> float:
    """Compares the notes of each four-bar take with those of the corpus's phrases whose latents are nearest."""
    takes = [take for take in takes if list(take.notes) != ["drums"]]
    copies = 0
    for per_bar in (3, 4):
        group = [take for take in takes if beats_per_bar(take.header.meter) == per_bar]
        loops = [index for index in range(len(corpus)) if corpus.beats_per_bar[index] == per_bar]
        phrases = np.array(
            [
                (corpus.starts[i], corpus.starts[i] + 1 + bar * per_bar)
                for i in loops
                for bar in range(0, corpus.bars[i], 4)
            ]
        )
        if not group:
            continue
        rows = phrases[:, 1:] + np.arange(4 * per_bar)
        queries = np.array([take.latent[1:].ravel() for take in group])
        distances = []
        for chunk in np.array_split(rows, -(-len(rows) // _CHUNK)):
            stored = corpus.tokens[chunk].astype(np.float32).reshape(len(chunk), -1)
            distances.append(np.square(stored).sum(1) - 2 * queries @ stored.T)
        for take, nearest in zip(group, np.concatenate(distances, 1).argsort(1)[:, :_CANDIDATES], strict=True):
            latents = [corpus.tokens[[phrases[index, 0], *rows[index]]].astype(np.float32) for index in nearest]
            found = [
                Take.from_latent(latent, corpus.palette, prompt="", seed=0, tonic=take.tonic) for latent in latents
            ]
            copies += max(shared(take, loop) for loop in found) >= _COPY
    return 100 * copies / len(takes)
