"""What the loop model learns: to denoise headers, and crops of beats, given a caption and what a user may fix."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from timbrify.arrays import Floats
from timbrify.diffusion.flow import interpolate, velocity_target
from timbrify.loops.arrangement import TOKEN_SIZE, Mask, part_mask
from timbrify.loops.dit import Branch
from timbrify.loops.harmony import MEMBERS
from timbrify.loops.header import FIELDS, PARTS, encode_field
from timbrify.loops.network import HEADER_TOKENS, LoopNetwork
from timbrify_training.loops.caption_states import CaptionStates
from timbrify_training.loops.corpus import Corpus
from timbrify_training.recipe import FlowLoss, Recipe, min_snr_weight
from timbrify_training.trainer import Objective

BAR_SHARES = {1: 0.04, 2: 0.07, 4: 0.63, 8: 0.2, 16: 0.06}
"""How often a batch has each length."""
HEADER_EVERY = 3
"""One step in this many learns headers."""
VALIDATION_SHARE = 0.02
VALIDATION_BATCHES = 24
_HEADER_TEMPERATURE = 0.5
"""The words matter to a header only near pure noise, where its loss is highest."""
_PLAYS_WEIGHT = 5.0
"""Ruling a part in or out rests on one value of the header."""
_VOTE_WEIGHT = 0.1
_TOKENS_PER_CAPTION = 3
"""What a caption costs, in the DiT's tokens."""


@dataclass(frozen=True)
class Batches:
    tokens: int = 700
    random_crops: bool = True
    text_noise: float = 0.2


class LoopObjective(Objective):
    def __init__(
        self, network: LoopNetwork, corpus: Corpus, captions: CaptionStates, recipe: Recipe, batches: Batches
    ) -> None:
        super().__init__()
        self.network, self.corpus, self.captions, self.batches = network, corpus, captions, batches
        self.header_loss = FlowLoss(replace(recipe, temperature=_HEADER_TEMPERATURE * recipe.temperature))
        self.beats_loss = FlowLoss(recipe)
        self.zeroed: Collection[Branch] = ()
        self._bars, self._beats_per_bar = np.asarray(corpus.bars), np.asarray(corpus.beats_per_bar)
        self._header_weights = torch.ones(TOKEN_SIZE)
        self._header_weights[[FIELDS[part].start for part in PARTS]] = _PLAYS_WEIGHT
        # By the corpus's own captions, so that runs on other captions validate on the same loops.
        caption_ids = np.unique(corpus.captions, return_inverse=True)[1]
        self._held_out = caption_ids % round(1 / VALIDATION_SHARE) == 0

    def forward(self, step: int, generator: torch.Generator) -> dict[str, Tensor]:
        header = step % HEADER_EVERY == 0
        errors, t, votes = self._errors(header, generator)
        flow = (self.header_loss if header else self.beats_loss)(errors, t)
        return {"loss": flow + _VOTE_WEIGHT * votes, "header" if header else "beats": flow, "votes": votes}

    def validate(self, generator: torch.Generator) -> dict[str, float]:
        """Velocity error at evenly spaced times, weighted by Min-SNR with gamma 5 whatever the recipe."""

        def mean_loss(header: bool, count: int) -> float:
            batches = (self._errors(header, generator) for _ in range(count))
            return fmean(float((errors * min_snr_weight(t, 5)).mean()) for errors, t, _ in batches)

        header, beats = mean_loss(True, VALIDATION_BATCHES // 2), mean_loss(False, VALIDATION_BATCHES)
        return {"loss": beats + (header - beats) / HEADER_EVERY, "header": header, "beats": beats}

    def _errors(self, header: bool, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Each sample's mean squared velocity error and its time, and the cross-entropy of the votes for timbres."""
        network, flow_loss = self.network, self.header_loss if header else self.beats_loss
        rng = np.random.default_rng(int(torch.randint(2**62, (), generator=generator)))
        loops, bars, per_bar = self._draw_loops(header, rng)
        crop_rng = rng if self.batches.random_crops and self.training else None
        crops = np.stack([self.corpus.crop(loop, bars, crop_rng)[: 1 if header else None] for loop in loops])
        masks = np.stack([draw_known(crop, rng) for crop in crops])
        text, text_mask = self.captions.padded(torch.from_numpy(loops))
        t, dropped = flow_loss.draw_times(len(loops), generator), flow_loss.draw_dropped(len(loops), generator)
        if self.training:
            text += self.batches.text_noise * torch.randn(text.shape, generator=generator)
        reading = network.read(text.to(t.device), text_mask.to(t.device), network.branches(self.zeroed), dropped)

        latents, rows = torch.from_numpy(crops).to(t.device), 0 if header else slice(1, None)
        clean, keep = latents[:, rows], torch.from_numpy(masks).to(t.device)[:, rows]
        noise = torch.randn(clean.shape, generator=generator).to(t.device)
        given = interpolate(clean, noise, t), t, reading, clean, keep
        velocity = network.header(*given) if header else network.beats(*given, latents[:, 0], per_bar)
        errors = (velocity - velocity_target(clean, noise)).square() * ~keep
        errors = errors * self._header_weights.to(t.device) if header else errors
        return errors.flatten(1).mean(dim=1), t, network.vote_loss(reading.votes, latents[:, 0]).mean()

    def _draw_loops(self, header: bool, rng: np.random.Generator) -> tuple[NDArray[np.int64], int, int]:
        """Loops that can be cropped to one length, with captions of like length: a batch needs little padding."""
        pool = np.flatnonzero(self._held_out != self.training)
        per_bar = int(self._beats_per_bar[rng.choice(pool)])
        pool = pool if header else pool[self._beats_per_bar[pool] == per_bar]
        bars = min(int(rng.choice(list(BAR_SHARES), p=list(BAR_SHARES.values()))), int(self._bars[pool].max()))
        pool = pool[self._bars[pool] >= bars]
        count = max(self.batches.tokens // (_TOKENS_PER_CAPTION + HEADER_TOKENS + (0 if header else bars * per_bar)), 2)
        drawn = rng.choice(pool, 3 * count)
        if not self.training:
            return drawn[:count], bars, per_bar
        by_length = drawn[np.argsort(self.captions.lengths.numpy()[drawn], kind="stable")]
        return by_length.reshape(3, count)[rng.integers(3)], bars, per_bar


def draw_known(latent: Floats, rng: np.random.Generator) -> Mask:
    """The values that one of the generator's calls might fix. A fixed tempo may be moved, in `latent` itself."""
    beats, task = len(latent) - 1, rng.random()
    if task < 0.10:
        part = PARTS[rng.integers(len(PARTS))]
        keep = ~part_mask([part], beats)
        keep[0, FIELDS[part].start] = True
    elif task < 0.15:
        keep = part_mask(["harmony"], beats)
    elif task < 0.25:
        keep = _guide_mask(beats, rng)
    else:
        keep = np.zeros(latent.shape, np.bool_)
    for name, chance in {"bars": 1, "meter": 0.7, "bpm": 0.5, "mode": 0.4}.items():
        keep[0, FIELDS[name]] |= rng.random() < chance
    if keep[0, FIELDS["bpm"]] and rng.random() < 0.5:
        # Users ask for any style at any tempo, so the tempo must not be taken for the style.
        latent[0, FIELDS["bpm"]] = encode_field("bpm", 40 * 6 ** rng.beta(2, 2))
    return keep


def _guide_mask(beats: int, rng: np.random.Generator) -> Mask:
    """What a user's MIDI file fixes: a part's notes, the harmony that they show, and perhaps the swing."""
    part = str(rng.choice(("chords", "bass", "melody"), p=(0.45, 0.35, 0.2)))
    keep = part_mask(["harmony", part], beats)
    keep[0] = False
    keep[0, FIELDS[part].start] = keep[0, FIELDS["mode"]] = True
    keep[0, FIELDS["follows"]] = part == "melody"
    keep[0, FIELDS["swing_8th"]], keep[0, FIELDS["swing_16th"]] = rng.random() < np.array([0.7, 0.4])
    if part == "bass":
        keep[1:, 7 : 7 + len(MEMBERS)] = False
    return keep
