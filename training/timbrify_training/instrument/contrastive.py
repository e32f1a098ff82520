"""Train the timbre space: a caption and a note of the same source are pulled together."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timbrify.text_encoder import TEXT_WIDTH, Tokens, text_encoder
from timbrify.timbre.space import TIMBRE_WIDTH, TimbreSpace
from timbrify_training.instrument.captions import Norms, caption
from timbrify_training.instrument.corpus import Corpus
from timbrify_training.instrument.examples import Notes, as_found
from timbrify_training.trainer import Objective

_LONGEST = 32
_TEMPERATURE = 0.07
_BLUR = 0.45


class Captions:
    """Several captions for each source, with the sentence encoder's states, kept in `path` since they are slow."""

    def __init__(self, corpus: Corpus, path: Path) -> None:
        if not path.exists():
            torch.save(self._written(corpus), path)
        stored = torch.load(path, weights_only=True)
        self.texts: list[str] = stored["texts"]
        self._choices, self._counts, self._starts, self._lengths, self._ids, self._states = (
            stored[name] for name in ("choices", "counts", "starts", "lengths", "ids", "states")
        )

    @staticmethod
    def _written(corpus: Corpus) -> dict[str, Tensor | list[str]]:
        rng, numbers = np.random.default_rng(0), dict[str, int]()
        pairs = list(zip(corpus.sources, corpus.qualities, strict=True))
        norms = Norms.of((source, qualities) for source, qualities in pairs if qualities)
        counts = [10 if source.name.startswith("patch/") else 24 if source.kit else 44 for source in corpus.sources]
        choices = torch.zeros(len(pairs), max(counts), dtype=torch.int64)
        for row, (pair, count) in enumerate(zip(pairs, counts, strict=True)):
            for column in range(count):
                choices[row, column] = numbers.setdefault(caption(*pair, rng, norms=norms).lower(), len(numbers))
        texts, encoder = list(numbers), text_encoder()
        ids = [torch.tensor(encoder.tokenize(text)[:_LONGEST]) for text in texts]
        lengths = torch.tensor([len(row) for row in ids])
        starts = lengths.cumsum(0) - lengths
        states = torch.zeros(int(lengths.sum()), TEXT_WIDTH, dtype=torch.float16)
        for rows, tokens in encoder.batches(texts):
            for row, state in zip(rows, tokens.states, strict=True):
                states[starts[row] : starts[row] + lengths[row]] = state[: lengths[row]]
        tables = {"choices": choices, "counts": torch.tensor(counts), "starts": starts, "lengths": lengths}
        return {"texts": texts, "ids": torch.cat(ids), "states": states, **tables}

    def draw(self, sources: Tensor, generator: torch.Generator) -> Tensor:
        """The number of one caption of each source."""
        return self._choices[sources, (torch.rand(len(sources), generator=generator) * self._counts[sources]).long()]

    def tokens(self, numbers: Tensor) -> Tokens:
        steps = torch.arange(int(self._lengths[numbers].max()))
        mask = steps < self._lengths[numbers, None]
        rows = (self._starts[numbers, None] + steps) * mask
        return Tokens(self._states[rows].float(), text_encoder().word_embeddings(self._ids[rows]), mask)


def _blurred(vectors: Tensor, mask: Tensor, generator: torch.Generator) -> Tensor:
    """Each token moved part of the way to another of the batch, as an unknown synonym lies off a known word."""
    real, blurred = vectors[mask], vectors.clone()
    shares = _BLUR * torch.rand(len(real), 1, generator=generator)
    blurred[mask] = real.lerp(real[torch.randperm(len(real), generator=generator)], shares)
    return blurred


class Contrastive(Objective):
    """CLAP's loss. Small heads also read off how a sound is played and its measured qualities, which keeps in the
    embedding the degrees that telling sounds apart does not need."""

    def __init__(self, corpus: Corpus, captions: Captions, batch_size: int = 192) -> None:
        super().__init__()
        self.space = TimbreSpace()
        self.captions, self.batch_size = captions, batch_size
        self.notes, self.held_out = Notes(corpus, True), Notes(corpus, False)
        self.home_keys = torch.tensor([float(source.home_key) for source in corpus.sources])
        self.monos = torch.tensor([source.mono for source in corpus.sources])
        measured = torch.tensor(np.array([q.vector() if q else np.full(7, np.nan, "f4") for q in corpus.qualities]))
        measured[:, :5] = (measured[:, :5] + torch.tensor([0, 0.005, 0.02, 0.02, 3])).log()
        pitched = measured[~self.notes.kits]
        self.qualities = ((measured - pitched.mean(0)) / pitched.std(0)).nan_to_num()
        self.quality_head = nn.Linear(TIMBRE_WIDTH, measured.shape[1])

    def forward(self, step: int, generator: torch.Generator) -> dict[str, Tensor]:
        return self._losses(self.notes, generator)

    def validate(self, generator: torch.Generator) -> dict[str, float]:
        return {name: float(value) for name, value in self._losses(self.held_out, generator).items()}

    def _losses(self, notes: Notes, generator: torch.Generator) -> dict[str, Tensor]:
        count = min(self.batch_size, int((notes.chances > 0).sum()))
        sources = notes.draw_sources(count, generator, replacement=False)
        found = torch.rand(count, generator=generator) < 0.3
        examples = as_found(notes.draw(sources, generator, home=0.3), found, generator)
        device = self.quality_head.weight.device
        tokens = self.captions.tokens(self.captions.draw(sources, generator))
        if self.training:
            tokens = Tokens(
                _blurred(tokens.states, tokens.mask, generator),
                _blurred(tokens.words, tokens.mask, generator),
                tokens.mask,
            )
        text = self.space.embed_text(Tokens(*(part.to(device) for part in tokens)))
        audio = self.space.embed_audio(examples.to(device))
        logits, pairs = text @ audio.T / _TEMPERATURE, torch.arange(count, device=device)
        contrast = (F.cross_entropy(logits, pairs) + F.cross_entropy(logits.T, pairs)) / 2

        home_keys, kits, monos, qualities = (
            table[sources].to(device).float() for table in (self.home_keys, notes.kits, self.monos, self.qualities)
        )
        habits = self.space.habits(text)
        played = F.mse_loss(habits.home_key / 12, home_keys / 12) + sum(
            F.binary_cross_entropy_with_logits(*pair) for pair in ((habits.kit, kits), (habits.mono, monos))
        )
        measured = sum(F.mse_loss(self.quality_head(side * TIMBRE_WIDTH**0.5), qualities) for side in (text, audio))
        return {
            "loss": contrast + 2 * played + 2 * measured,
            "contrast": contrast,
            "habits": played,
            "qualities": torch.as_tensor(measured),
            "top_1": (logits.argmax(1) == pairs).float().mean(),
        }
