"""Close the gap that the probe finds between what the timbre space reads and what it hears.

A caption tells sounds apart mostly by brightness and envelope, so the contrastive loss hardly asks the audio side which
instrument is playing. This short second stage does ask. The text side stays as it is, and with it every prompt's sound.
"""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timbrify.timbre.space import TIMBRE_WIDTH, TimbreSpace
from timbrify_training.instrument.contrastive import Captions, Contrastive
from timbrify_training.instrument.corpus import Corpus
from timbrify_training.instrument.examples import as_found, recolour
from timbrify_training.trainer import Settings, train

STEPS = 600
_FAMILY_WEIGHT = 10
_DROPOUT = 0.1
_RECOLOURED_SHARE = 0.2


class Families(Contrastive):
    """The contrastive loss, and a head that names the instrument's family from either side."""

    def __init__(self, corpus: Corpus, captions: Captions, space: TimbreSpace) -> None:
        super().__init__(corpus, captions)
        self.space = space.requires_grad_(False)
        self.space.audio.requires_grad_(True)
        names, families = np.unique([source.family for source in corpus.sources], return_inverse=True)
        self.families, self.family_head = torch.from_numpy(families), nn.Linear(TIMBRE_WIDTH, len(names))

    def forward(self, step: int, generator: torch.Generator) -> dict[str, Tensor]:
        self.space.tokens.eval()
        count = min(self.batch_size, int((self.notes.chances > 0).sum()))
        sources = self.notes.draw_sources(count, generator, replacement=False)
        found, recoloured = torch.rand(2, count, generator=generator)
        examples = self.notes.draw(sources, generator, home=0.3)
        recolour((examples,), (recoloured < _RECOLOURED_SHARE) & ~self.notes.kits[sources], generator)
        device = self.family_head.weight.device
        tokens = self.captions.tokens(self.captions.draw(sources, generator))
        text = self.space.embed_text(type(tokens)(*(part.to(device) for part in tokens)))
        with self.space.audio.register_forward_pre_hook(lambda _, heard: F.dropout(heard[0], _DROPOUT)):
            audio = self.space.embed_audio(as_found(examples, found < 0.3, generator).to(device))
        losses, families = self.compare(text, audio, sources, self.notes), self.families[sources].to(device)
        named = sum(
            F.cross_entropy(self.family_head(side * TIMBRE_WIDTH**0.5), families, label_smoothing=0.1)
            for side in (text, audio)
        )
        return losses | {"loss": losses["loss"] + _FAMILY_WEIGHT * named, "families": torch.as_tensor(named)}


def mend(corpus: Corpus, captions: Captions, space: TimbreSpace, run: Path, steps: int = STEPS) -> TimbreSpace:
    """`space`, with its audio side trained further in the folder `run`."""
    torch.manual_seed(0)
    settings = Settings(steps, learning_rate=4e-3, weight_decay=0.1, warmup_steps=steps // 10, validate_every=steps)
    train(Families(corpus, captions, space), run, settings)
    return space.cpu().eval()
