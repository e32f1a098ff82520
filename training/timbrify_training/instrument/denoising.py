"""Train the instrument DiT, with TaVIG's alternating steps."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timbrify.codec.layout import FRAME_SIZE
from timbrify.diffusion.flow import MIN_T, interpolate
from timbrify.timbre import structure
from timbrify.timbre.dit import Config, InstrumentDiT
from timbrify.timbre.latents import Examples, frames_of, scaled
from timbrify.timbre.space import TIMBRE_WIDTH, TimbreSpace
from timbrify_training.contest import contest
from timbrify_training.instrument.caption_bank import CaptionBank
from timbrify_training.instrument.corpus import Corpus
from timbrify_training.instrument.examples import Notes, as_found, recolour
from timbrify_training.instrument.twists import apply_twists
from timbrify_training.recipe import FlowLoss, Recipe
from timbrify_training.trainer import Objective

RECIPE = Recipe(adaptive_times=False, logit_mean=0.7, logit_std=1.2, condition_dropout=0.08)
"""A few steps decide a note near the noise, so the times lean that way."""
_EXAMPLE_SHARE = 0.5
_TIMBRE_NOISE = 0.25


def predictor(width: int) -> nn.Module:
    """The paper's h, which guesses the timbre from the structure's tokens."""
    return nn.Sequential(nn.Flatten(), nn.Linear(structure.TOKENS * width, width), nn.SiLU(), nn.Linear(width, width))


class Denoising(Objective):
    """Each note is drawn with a caption alone, or with an example and then its caption or its audio as the timbre.

    Odd steps fix the two encoders and train the predictor. Even steps fix the predictor and train the encoders to
    defeat it, with the weight `adversary`. Every step trains the DiT.
    """

    def __init__(
        self,
        corpus: Corpus,
        captions: CaptionBank,
        space: TimbreSpace,
        config: Config,
        adversary: float = 0.001,
        batch_size: int = 64,
    ) -> None:
        super().__init__()
        self.dit, self.predictor, self.flow = InstrumentDiT(config), predictor(config.width), FlowLoss(RECIPE)
        self.space = space.requires_grad_(False).eval()
        self.captions, self.adversary, self.batch_size = captions, adversary, batch_size
        self.notes, self.held_out = Notes(corpus, True), Notes(corpus, False)
        numbers = torch.arange(len(captions)).split(512)
        self.texts = torch.cat([space.embed_text(captions.tokens(part)) for part in numbers])

    def forward(self, step: int, generator: torch.Generator) -> dict[str, Tensor]:
        sources = self.notes.draw_sources(self.batch_size, generator)
        shown, same, recoloured, by_audio, from_noise = torch.rand(5, self.batch_size, generator=generator)
        shown = (shown < _EXAMPLE_SHARE) & ~self.notes.kits[sources]
        targets = self.notes.draw(sources, generator, home=0.3 * (~shown & ~self.notes.kits[sources]))
        examples = self.notes.draw(sources, generator, home=0.3)
        for field, value in vars(examples).items():
            value[same < 0.08] = getattr(targets, field)[same < 0.08]
        drawn = self.captions.draw(sources, generator)
        apply_twists(targets, drawn.twists)
        apply_twists(examples, drawn.twists * shown[:, None])
        recolour((targets, examples), shown & (recoloured < 0.6), generator)
        by_audio = shown & (by_audio < 0.6)
        examples = as_found(examples, by_audio, generator)
        examples = replace(examples, heard_frames=examples.heard_frames * shown)

        device = self.dit.positions.device
        timbres = self.texts[drawn.numbers].to(device)
        timbres[by_audio] = self.space.embed_audio(examples.take(by_audio).to(device)).float()
        blur = torch.randn(timbres.shape, generator=generator) * torch.rand(len(timbres), 1, generator=generator)
        timbres = F.normalize(timbres + blur.to(device) * 2 * _TIMBRE_NOISE / TIMBRE_WIDTH**0.5)
        timbres[self.flow.draw_dropped(len(sources), generator)] = 0
        t = self.flow.draw_times(len(sources), generator)
        t[from_noise < torch.where(shown, 0.4, 0.1)] = 1

        odd = step % 2 == 1
        errors, timbre, notes = self._errors(sources, targets, examples, timbres, t, generator, train_encoders=not odd)
        # Errors that jump from frame to frame count extra: they are heard as steps.
        squares = errors.square().mean(1) + frames_of(errors).diff(dim=1).square().mean((1, 2))
        denoising = self.flow(squares / t.clamp(min=MIN_T) ** 2, t)
        term, miss = contest(self.predictor, notes, timbre, odd, self.adversary)
        return {"loss": denoising + term, "denoising": denoising, "miss": miss}

    def validate(self, generator: torch.Generator) -> dict[str, float]:
        """The error of the first step's guess on held-out sources: from an example, from a caption, and for drums."""
        sources = self.held_out.draw_sources(768, generator)
        targets, examples = self.held_out.draw(sources, generator), self.held_out.draw(sources, generator)
        kits, device = self.held_out.kits[sources], self.dit.positions.device
        shown = ~kits & (torch.arange(len(sources)) % 2 == 0)
        examples = replace(examples, heard_frames=examples.heard_frames * shown)
        drawn = self.captions.draw(sources, generator)
        apply_twists(targets, drawn.twists * ~shown[:, None])
        timbres = self.texts[drawn.numbers].to(device)
        timbres[shown] = self.space.embed_audio(examples.take(shown).to(device))
        errors = self._errors(sources, targets, examples, timbres, timbres.new_ones(len(sources)), generator)[0]
        return {
            f"{name}_{part}": float(errors[rows, columns].square().mean())
            for name, rows in {"example": shown, "text": ~kits & ~shown, "drum": kits}.items()
            for part, columns in {"frames": slice(FRAME_SIZE), "statics": slice(FRAME_SIZE, None)}.items()
        }

    def _errors(
        self,
        sources: Tensor,
        targets: Examples,
        examples: Examples,
        timbres: Tensor,
        t: Tensor,
        generator: torch.Generator,
        train_encoders: bool = False,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Errors in the clean latent, and the encoded timbre and structure."""
        targets, drums = targets.to(t.device), self.notes.kits[sources].to(t.device)
        with torch.set_grad_enabled(train_encoders):
            timbre = self.dit.encode_timbre(timbres)
            notes = self.dit.structure_encoder(structure.piano_rolls(targets.keys, targets.velocities, drums))
        context = self.dit.context(timbre, notes, targets.keys, targets.velocities, examples.to(t.device))
        clean = scaled(targets.notes)
        noisy = interpolate(clean, torch.randn(clean.shape, generator=generator).to(t.device), t)
        return self.dit(noisy, t, context) - clean, timbre, notes
