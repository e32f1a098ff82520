"""Train the DiT and its two encoders, with the predictor's alternating steps."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from timbrify.diffusion.flow import MIN_T, interpolate
from timbrify.full.clap import Clap
from timbrify.full.tavig.dit import Dit
from timbrify.full.tavig.model import Grid
from timbrify_training.contest import contest
from timbrify_training.full.tavig.encodings import Encoding
from timbrify_training.full.tavig.plan import DitStage
from timbrify_training.full.tavig.recordings import TRAIN, VALIDATION, Passages, Recording, pick
from timbrify_training.recipe import FlowLoss, Recipe
from timbrify_training.trainer import Objective

RECIPE = Recipe(adaptive_times=False, logit_mean=0.4, logit_std=1.2, condition_dropout=0.1)
"""Pitch and timing are decided near the noise, so the times lean that way."""
_TEXT_SHARE = 0.5
_DICE = 4
_VALIDATION_BATCHES = 8


class Predictor(nn.Module):
    """The paper's h, which guesses the timbre from the structure's tokens."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.each = nn.Sequential(nn.Linear(width, width), nn.SiLU())
        self.all = nn.Linear(width, width)

    def forward(self, structure: Tensor) -> Tensor:
        return self.all(self.each(structure).mean(1))


class Denoising(Objective):
    """Each window's timbre is, at random, one of its captions or any passage of the same instrument."""

    def __init__(
        self,
        recordings: Sequence[Recording],
        encodings: Mapping[Path, Encoding],
        clap: Clap,
        grid: Grid,
        stage: DitStage,
    ) -> None:
        super().__init__()
        self.dit = Dit(grid.dit, grid.vae.latent_channels, clap.width)
        self.predictor, self.flow = Predictor(grid.dit.width), FlowLoss(RECIPE)
        self.encodings, self.grid, self.stage = encodings, grid, stage
        self.passages, self.held_out = (Passages(recordings, split, grid.window_s) for split in (TRAIN, VALIDATION))
        self.examples = defaultdict(list)
        for recording in recordings:
            self.examples[recording.split, recording.instrument].append(encodings[recording.path].examples)
        texts = sorted({text for recording in recordings for text in recording.captions})
        embedded = (row for at in range(0, len(texts), 256) for row in clap.embed_text(texts[at : at + 256]).cpu())
        self.texts = dict(zip(texts, embedded, strict=True))

        generator = torch.Generator().manual_seed(0)
        rows = torch.randint(len(self.passages), (1024,), generator=generator).tolist()
        latents = torch.cat([self._latents(*self.passages[row])[0] for row in rows])
        self.dit.latent_mean.copy_(latents.mean(0))
        # One scale for all channels, so that one which the VAE does not use stays small.
        self.dit.latent_scale.copy_((latents - latents.mean(0)).std().clamp(min=1e-3))

    def forward(self, step: int, generator: torch.Generator) -> dict[str, Tensor]:
        odd = step % 2 == 1
        clean, rolls, embeddings, noise, t = self._batch(self.passages, self.share.generator())
        with torch.set_grad_enabled(not odd):
            timbre, structure = self.dit.encode_timbre(embeddings), self.dit.encode_structure(rolls)
        errors = (self.dit(interpolate(clean, noise, t), t, timbre, structure) - clean).square().mean((1, 2))
        denoising = self.flow(errors / t.clamp(min=MIN_T) ** 2, t)
        term, miss = contest(self.predictor, structure, timbre, odd, self.stage.adversary)
        return {"loss": denoising + term, "denoising": denoising, "miss": miss}

    def validate(self, generator: torch.Generator) -> dict[str, float]:
        """The error in the clean tokens, and the same when each window is given another's notes or timbre."""
        errors = defaultdict(list)
        for _ in range(_VALIDATION_BATCHES if len(self.held_out) else 0):
            clean, rolls, embeddings, noise, t = self._batch(self.held_out, generator)
            timbre, structure = self.dit.encode_timbre(embeddings), self.dit.encode_structure(rolls)
            for name, conditions in {
                "error": (timbre, structure),
                "error_wrong_notes": (timbre, structure.roll(1, 0)),
                "error_wrong_timbre": (timbre.roll(1, 0), structure),
            }.items():
                errors[name].append((self.dit(interpolate(clean, noise, t), t, *conditions) - clean).square().mean())
        return {name: float(torch.stack(values).mean()) for name, values in errors.items()}

    def _batch(self, passages: Passages, generator: torch.Generator) -> tuple[Tensor, ...]:
        """This share's clean tokens, piano rolls, CLAP embeddings, noise and times."""
        size, of, device = self.stage.batch, self.share.of, self.dit.latent_mean.device
        rows = of(torch.randint(len(passages), (size,), generator=generator)).tolist()
        dice = of(torch.rand(size, _DICE, generator=generator)).tolist()
        windows = [self._window(*passages[row], *each) for row, each in zip(rows, dice, strict=True)]
        latents, rolls, embeddings = (torch.stack(part).to(device) for part in zip(*windows, strict=True))
        clean = self.dit.tokens(latents)
        noise = of(torch.randn(size, *clean.shape[1:], generator=generator)).to(device)
        embeddings[of(self.flow.draw_dropped(size, generator))] = 0
        return clean, rolls, embeddings, noise, of(self.flow.draw_times(size, generator))

    def _window(
        self, recording: Recording, passage_s: float, lead: float, by_text: float, which: float, where: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        latents, start_s = self._latents(recording, passage_s - lead * self.grid.window_s)
        if recording.captions and by_text < _TEXT_SHARE:
            embedding = self.texts[pick(recording.captions, which)]
        else:
            examples = pick(self.examples[recording.split, recording.instrument], which)
            embedding = examples[int(where * len(examples))].float()
        return latents, self.grid.roll(recording.track, start_s), embedding

    def _latents(self, recording: Recording, near_s: float) -> tuple[Tensor, float]:
        """A window of latents, and when it really starts. Past either end, the stored frame of silence repeats."""
        vae, dit, stored = self.grid.vae, self.grid.dit, self.encodings[recording.path].latents
        first = round(near_s * vae.sample_rate / vae.hop)
        frames = (vae.reach + first + torch.arange(dit.window * dit.patch)).clamp(0, len(stored) - 1)
        return stored[frames].float(), first * vae.hop / vae.sample_rate
