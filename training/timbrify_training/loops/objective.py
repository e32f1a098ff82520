"""What the loop model learns: to denoise crops of the corpus, given a caption and any values that a user may fix."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from timbrify.arrays import Floats
from timbrify.diffusion.flow import interpolate, velocity_target
from timbrify.loops.arrangement import TOKEN_SIZE, Mask, part_mask
from timbrify.loops.harmony import MEMBERS
from timbrify.loops.header import FIELDS, PARTS, encode_field
from timbrify.loops.network import HEADER_TOKENS, LoopNetwork
from timbrify_training.loops.caption_states import CaptionStates
from timbrify_training.loops.corpus import Corpus
from timbrify_training.recipe import FlowLoss, Recipe, min_snr_weight
from timbrify_training.trainer import Objective

BAR_SHARES = {0: 0.05, 1: 0.04, 2: 0.07, 4: 0.58, 8: 0.2, 16: 0.06}
"""How often a batch has each length. With no bars, the header is learned alone, and the meter with it."""
VALIDATION_SHARE = 0.02
VALIDATION_BATCHES = 32
_PLAYS_WEIGHT = 5.0
"""Ruling a part in or out rests on one value of the header."""
_TOKENS_PER_CAPTION = 3
"""What a caption costs, in the DiT's tokens."""


@dataclass(frozen=True)
class Batches:
    tokens: int = 700
    random_crops: bool = True
    header_weight: float = 0.25
    """The header's share of the loss, whatever the length."""
    text_noise: float = 0.2


class LoopObjective(Objective):
    def __init__(
        self, network: LoopNetwork, corpus: Corpus, captions: CaptionStates, recipe: Recipe, batches: Batches
    ) -> None:
        super().__init__()
        self.network, self.flow_loss = network, FlowLoss(recipe)
        self.corpus, self.captions, self.batches = corpus, captions, batches
        self._bars, self._beats_per_bar = np.asarray(corpus.bars), np.asarray(corpus.beats_per_bar)
        self._header_weights = torch.ones(TOKEN_SIZE)
        self._header_weights[[FIELDS[part].start for part in PARTS]] = _PLAYS_WEIGHT
        # By the corpus's own captions, so that runs on other captions validate on the same loops.
        caption_ids = np.unique(corpus.captions, return_inverse=True)[1]
        self._held_out = caption_ids % round(1 / VALIDATION_SHARE) == 0

    def forward(self, step: int, generator: torch.Generator) -> dict[str, Tensor]:
        header, notes, t = self._errors(generator)
        return {"loss": self.flow_loss(torch.lerp(notes, header, self.batches.header_weight), t)}

    def validate(self, generator: torch.Generator) -> dict[str, float]:
        """Velocity error at evenly spaced times, weighted by Min-SNR with gamma 5 whatever the recipe."""
        batches = [self._errors(generator) for _ in range(VALIDATION_BATCHES)]
        header = fmean(float((errors * min_snr_weight(t, 5)).mean()) for errors, _, t in batches)
        notes = fmean(float((errors * min_snr_weight(t, 5)).mean()) for _, errors, t in batches)
        return {"loss": notes + self.batches.header_weight * (header - notes), "header": header, "notes": notes}

    def _errors(self, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Each sample's mean squared error on the header and on the beats, and its time."""
        rng = np.random.default_rng(int(torch.randint(2**62, (), generator=generator)))
        loops, bars, per_bar = self._draw_loops(rng)
        crop_rng = rng if self.batches.random_crops and self.training else None
        crops = np.stack([self.corpus.crop(loop, max(bars, 1), crop_rng)[: 1 + bars * per_bar] for loop in loops])
        masks = np.stack([draw_known(crop, rng) for crop in crops])
        text, text_mask = self.captions.padded(torch.from_numpy(loops))
        if self.training:
            text += self.batches.text_noise * torch.randn(text.shape, generator=generator)
        noise = torch.randn(crops.shape, generator=generator)
        t = self.flow_loss.draw_times(len(loops), generator)
        dropped = self.flow_loss.draw_dropped(len(loops), generator)
        clean, keep, noise, text, text_mask = (
            torch.as_tensor(array, device=t.device) for array in (crops, masks, noise, text, text_mask)
        )

        network = self.network
        memory = network.decoder.remember(*network.encoder(text, text_mask, network.branches(), dropped))
        velocity = network(interpolate(clean, noise, t), t, clean, keep, per_bar, memory)
        errors = (velocity - velocity_target(clean, noise)).square() * ~keep
        header = (errors[:, 0] * self._header_weights.to(t.device)).mean(dim=1)
        return header, errors[:, 1:].mean(dim=(1, 2)) if bars else header, t

    def _draw_loops(self, rng: np.random.Generator) -> tuple[np.ndarray, int, int]:
        """Loops that can be cropped to one length, with captions of like length: a batch needs little padding."""
        pool = np.flatnonzero(self._held_out != self.training)
        leader = rng.choice(pool)
        bars = min(int(rng.choice(list(BAR_SHARES), p=list(BAR_SHARES.values()))), int(self._bars[leader]))
        per_bar = int(self._beats_per_bar[leader])
        if bars:
            pool = pool[(self._bars[pool] >= bars) & (self._beats_per_bar[pool] == per_bar)]
        count = max(self.batches.tokens // (_TOKENS_PER_CAPTION + HEADER_TOKENS + bars * per_bar), 2)
        drawn = rng.choice(pool, 3 * count)
        if not self.training:
            return drawn[:count], bars, per_bar
        by_length = drawn[np.argsort(self.captions.lengths.numpy()[drawn], kind="stable")]
        return by_length.reshape(3, count)[rng.integers(3)], bars, per_bar


def draw_known(latent: Floats, rng: np.random.Generator) -> Mask:
    """The values that one of the generator's calls might fix. A fixed tempo may be moved, in `latent` itself."""
    beats, task = len(latent) - 1, rng.random()
    if not beats:
        return np.zeros(latent.shape, np.bool_)
    if task < 0.10:
        part = PARTS[rng.integers(len(PARTS))]
        keep = ~part_mask([part], beats)
        keep[0, FIELDS[part].start] = True
    elif task < 0.15:
        keep = part_mask(["harmony"], beats)
        keep[0] = True
    elif task < 0.27:
        keep = _guide_mask(beats, rng)
    else:
        keep = np.zeros(latent.shape, np.bool_)
    for name, chance in {"meter": 1, "bars": 1, "bpm": 0.5, "mode": 0.4}.items():
        keep[0, FIELDS[name]] |= rng.random() < chance
    if keep[0, FIELDS["bpm"]] and rng.random() < 0.4:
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
