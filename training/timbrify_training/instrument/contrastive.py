"""Train the timbre space: a caption and a note of the same source are pulled together."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timbrify.text_encoder import Tokens
from timbrify.timbre.space import TIMBRE_WIDTH, TimbreSpace
from timbrify_training.instrument.caption_bank import CaptionBank
from timbrify_training.instrument.corpus import Corpus
from timbrify_training.instrument.examples import Notes, as_found, recolour
from timbrify_training.instrument.twists import apply_twists
from timbrify_training.trainer import Objective

_TEMPERATURE = 0.07
_BLUR = 0.45
_RECOLOURED_SHARE = 0.2
_FOUND_SHARE = 0.3
_WEIGHTS = {"contrast": 1, "habits": 2, "qualities": 3, "families": 3}


def _blurred(vectors: Tensor, mask: Tensor, generator: torch.Generator) -> Tensor:
    """Each token moved part of the way to another of the batch, as an unknown synonym lies off a known word."""
    real, blurred = vectors[mask], vectors.clone()
    shares = _BLUR * torch.rand(len(real), 1, generator=generator)
    blurred[mask] = real.lerp(real[torch.randperm(len(real), generator=generator)], shares)
    return blurred


def _as_heard(qualities: Tensor) -> Tensor:
    """Hertz, seconds and cents go on log scales; the rest are in decibels already."""
    return torch.cat([(qualities[:, :5] + torch.tensor([0, 0.005, 0.02, 0.02, 3])).log(), qualities[:, 5:]], 1)


class Contrastive(Objective):
    """CLAP's loss. Small heads also read off how a sound is played, its measured qualities and its family.

    Telling the sounds of a batch apart needs neither a quality's degree nor, on the audio side, the instrument, so
    without those heads the embedding loses them.
    """

    def __init__(self, corpus: Corpus, captions: CaptionBank, batch_size: int = 192) -> None:
        super().__init__()
        self.space = TimbreSpace()
        self.captions, self.batch_size = captions, batch_size
        self.notes, self.held_out = Notes(corpus, True), Notes(corpus, False)
        self.home_keys = torch.tensor([float(source.home_key) for source in corpus.sources])
        self.monos = torch.tensor([source.mono for source in corpus.sources])
        names, families = np.unique([source.family for source in corpus.sources], return_inverse=True)
        self.families = torch.from_numpy(families)
        measured = _as_heard(captions.every.qualities)
        self.spreads, self.means = torch.std_mean(measured[measured[:, 0].isfinite()], 0)
        self.quality_head = nn.Linear(TIMBRE_WIDTH, measured.shape[1])
        self.family_head = nn.Linear(TIMBRE_WIDTH, len(names))

    def forward(self, step: int, generator: torch.Generator) -> dict[str, Tensor]:
        return self._losses(self.notes, generator)

    def validate(self, generator: torch.Generator) -> dict[str, float]:
        return {name: float(value) for name, value in self._losses(self.held_out, generator).items()}

    def _losses(self, notes: Notes, generator: torch.Generator) -> dict[str, Tensor]:
        count = min(self.batch_size, int((notes.chances > 0).sum()))
        sources = notes.draw_sources(count, generator, replacement=False)
        found, recoloured = torch.rand(2, count, generator=generator)
        examples, drawn = notes.draw(sources, generator, home=0.3), self.captions.draw(sources, generator)
        apply_twists(examples, drawn.twists)
        tokens = self.captions.tokens(drawn.numbers)
        if self.training:
            recolour((examples,), (recoloured < _RECOLOURED_SHARE) & ~notes.kits[sources], generator)
            states, words = (_blurred(part, tokens.mask, generator) for part in (tokens.states, tokens.words))
            tokens = Tokens(states, words, tokens.mask)
        device = self.quality_head.weight.device
        text = self.space.embed_text(Tokens(*(part.to(device) for part in tokens)))
        audio = self.space.embed_audio(as_found(examples, found < _FOUND_SHARE, generator).to(device))
        logits, pairs = text @ audio.T / _TEMPERATURE, torch.arange(count, device=device)

        home_keys, kits, monos = (
            table[sources].to(device).float() for table in (self.home_keys, notes.kits, self.monos)
        )
        habits, both = self.space.habits(text), torch.cat([text, audio]) * TIMBRE_WIDTH**0.5
        qualities = ((_as_heard(drawn.qualities) - self.means) / self.spreads).nan_to_num().to(device)
        families = self.families[sources].to(device)
        losses = {
            "contrast": (F.cross_entropy(logits, pairs) + F.cross_entropy(logits.T, pairs)) / 2,
            "habits": F.mse_loss(habits.home_key / 12, home_keys / 12)
            + F.binary_cross_entropy_with_logits(habits.kit, kits)
            + F.binary_cross_entropy_with_logits(habits.mono, monos),
            "qualities": 2 * F.mse_loss(self.quality_head(both), qualities.repeat(2, 1)),
            "families": 2 * F.cross_entropy(self.family_head(both), families.repeat(2), label_smoothing=0.1),
        }
        total = torch.stack([weight * losses[name] for name, weight in _WEIGHTS.items()]).sum()
        return {"loss": total, **losses, "top_1": (logits.argmax(1) == pairs).float().mean()}
