"""Many captions for each source, with the sentence encoder's states, which are slow to compute and so are kept."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from timbrify.text_encoder import TEXT_WIDTH, Tokens, text_encoder
from timbrify.whole_files import whole_file
from timbrify_training.instrument.captions import Norms, caption
from timbrify_training.instrument.corpus import Corpus
from timbrify_training.instrument.small_talk import chatty
from timbrify_training.instrument.twists import TWISTS, aimed_at, draw_twists

_LONGEST = 32
_TWISTED_SHARE = 0.3
_CHATTY_SHARE = 0.35
_COUNTS = {"patch": 26, "kit": 40, "recorded": 140}


class Drawn(NamedTuple):
    """One caption for each source of a batch."""

    numbers: Tensor
    twists: Tensor
    """(batch, poles): what to do to the source's notes so that they fit it."""
    qualities: Tensor
    """(batch, qualities), after that. A kit's are NaN."""


class CaptionBank:
    def __init__(self, corpus: Corpus, path: Path) -> None:
        if not path.exists():
            with whole_file(path) as partial, partial.open("wb") as file:
                torch.save(_written(corpus), file)
        stored = torch.load(path, weights_only=True, mmap=True)
        self._counts, self._lengths, self._ids, self._states = (
            stored[name] for name in ("counts", "lengths", "ids", "states")
        )
        self._firsts, self._starts = (sizes.cumsum(0) - sizes for sizes in (self._counts, self._lengths))
        self.every = Drawn(*(stored[name] for name in Drawn._fields))

    def __len__(self) -> int:
        """The number of different captions."""
        return len(self._lengths)

    def draw(self, sources: Tensor, generator: torch.Generator) -> Drawn:
        rows = self._firsts[sources] + (torch.rand(len(sources), generator=generator) * self._counts[sources]).long()
        return Drawn(*(column[rows] for column in self.every))

    def tokens(self, numbers: Tensor) -> Tokens:
        steps = torch.arange(int(self._lengths[numbers].max()))
        mask = steps < self._lengths[numbers, None]
        rows = (self._starts[numbers, None] + steps) * mask
        return Tokens(self._states[rows].float(), text_encoder().word_embeddings(self._ids[rows]), mask)


def _written(corpus: Corpus) -> dict[str, Tensor]:
    rng, texts, rows = np.random.default_rng(0), dict[str, int](), []
    pairs = list(zip(corpus.sources, corpus.qualities, strict=True))
    norms = Norms.of((source, qualities) for source, qualities in pairs if qualities)
    counts = [
        _COUNTS["kit" if source.kit else "patch" if source.name.startswith("patch/") else "recorded"]
        for source in corpus.sources
    ]
    for (source, qualities), count in zip(pairs, counts, strict=True):
        for _ in range(count):
            twists = draw_twists(qualities, rng) if qualities and rng.random() < _TWISTED_SHARE else {}
            text = caption(source, qualities, rng, norms=norms, twists=twists)
            if rng.random() < _CHATTY_SHARE:
                text = chatty(text, str(rng.choice(source.styles or ("",))), rng)
            amounts = np.array([twists.get(pole, 0) for pole in TWISTS], np.float32)
            measured = aimed_at(qualities, twists).vector() if qualities else np.full(7, np.nan, np.float32)
            rows.append((texts.setdefault(text.lower(), len(texts)), amounts, measured))
    columns = (torch.from_numpy(np.array(column)) for column in zip(*rows, strict=True))
    return {"counts": torch.tensor(counts), **dict(zip(Drawn._fields, columns, strict=True)), **_encoded(list(texts))}


def _encoded(texts: list[str]) -> dict[str, Tensor]:
    """The tokens of all the texts, end to end."""
    encoder = text_encoder()
    ids = [torch.tensor(encoder.tokenize(text)[:_LONGEST]) for text in texts]
    lengths = torch.tensor([len(row) for row in ids])
    starts = lengths.cumsum(0) - lengths
    states = torch.zeros(int(lengths.sum()), TEXT_WIDTH, dtype=torch.float16)
    for rows, tokens in encoder.batches(texts):
        for row, state in zip(rows, tokens.states, strict=True):
            states[starts[row] : starts[row] + lengths[row]] = state[: lengths[row]]
    return {"lengths": lengths, "ids": torch.cat(ids), "states": states}
