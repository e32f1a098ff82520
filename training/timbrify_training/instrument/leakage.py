"""How much of the timbre a fresh predictor can still read from the structure encoder's tokens."""

from pathlib import Path

import numpy as np
import torch

from timbrify.timbre.generator import InstrumentModel
from timbrify.timbre.structure import piano_rolls
from timbrify_training.instrument.corpus import Corpus
from timbrify_training.instrument.denoising import predictor
from timbrify_training.instrument.examples import Notes

_NOTES = 6000
_STEPS = 400


def timbre_leakage(folder: Path | None, corpus: Corpus) -> dict[str, float]:
    """The share of the encoded timbre's variance that a new predictor explains on held-out sources.

    Register and the drum channel do say something of the timbre, so zero is out of reach. The control shuffles the
    structures, and must explain nothing.
    """
    model, generator = InstrumentModel.load(folder), torch.Generator().manual_seed(0)

    names, named = np.unique([source.names[0] for source in corpus.sources], return_inverse=True)
    by_source = model.dit.encode_timbre(model.embed_text(names.tolist()))[torch.from_numpy(named)]

    def encoded(notes: Notes) -> tuple[torch.Tensor, torch.Tensor]:
        sources = notes.draw_sources(_NOTES, generator)
        drawn = notes.draw(sources, generator)
        return model.dit.structure_encoder(piano_rolls(drawn.keys, drawn.velocities, notes.kits[sources])), by_source[
            sources
        ]

    (structures, timbres), (unseen, truths) = encoded(Notes(corpus, True)), encoded(Notes(corpus, False))
    torch.manual_seed(0)
    fresh = predictor(model.config.width)
    optimizer = torch.optim.AdamW(fresh.parameters(), 2e-3)
    for rows in torch.randint(_NOTES, (_STEPS, 128), generator=generator):
        optimizer.zero_grad()
        (fresh(structures[rows]) - timbres[rows]).square().mean().backward()
        optimizer.step()
    guesses = fresh(unseen).detach()
    return {
        name: 1 - float((guess - truths).square().mean() / truths.var(0).mean())
        for name, guess in {"explained": guesses, "shuffled": guesses[torch.randperm(_NOTES)]}.items()
    }
