"""The DiT fitted to the arrangement latent: a header with its own projections, and beats that know their place."""

from collections.abc import Collection
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timbrify.diffusion.flow import MIN_T, per_sample, velocity_from_clean
from timbrify.loops.arrangement import TOKEN_SIZE
from timbrify.loops.dit import Branch, ConditionEncoder, Config, DiT, Memory
from timbrify.text_encoder import Tokens, text_encoder

HEADER_TOKENS = 3
"""One token's attention heads are too few to read a style and four instruments out of a prompt."""
_GRID_SIZES = (4, 4, 4, 3, 2)
CONTEXT_SIZE = 2 * TOKEN_SIZE + sum(_GRID_SIZES)
LYRIC = "[Instrumental]"
_STATE_STD, _WORD_STD = 0.45, 0.06


def text_features(tokens: Tokens) -> Tensor:
    """(texts, tokens, TEXT_WIDTH). The states carry a word's sense in its phrase; the table keeps names apart."""
    return (tokens.states / _STATE_STD + tokens.words / _WORD_STD) / 2


class LoopNetwork(nn.Module):
    """Latents are (batch, 1 + beats, TOKEN_SIZE). With no beats, it generates a header alone."""

    lyric: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        width = config.shape.width
        self.encoder = ConditionEncoder(config)
        self.decoder = DiT(config)
        self.header_in = nn.Linear(3 * TOKEN_SIZE, (HEADER_TOKENS + 1) * width)
        self.header_out = nn.Linear(HEADER_TOKENS * width, 3 * TOKEN_SIZE)
        self.doubt_out = nn.Linear(width, 2 * TOKEN_SIZE)
        for parameter in (*self.header_out.parameters(), *self.doubt_out.parameters()):
            nn.init.zeros_(parameter)
        ids = torch.tensor([text_encoder().tokenize(LYRIC)[1:-1]])
        self.register_buffer("lyric", text_encoder().word_embeddings(ids) / _WORD_STD, persistent=False)

    def branches(self, zeroed: Collection[Branch] = ()) -> Tensor:
        """Every frame of an all-zero timbre is alike, so one stands for them all."""
        return self.encoder.branches(self.lyric, self.lyric.new_zeros(1, 1, TOKEN_SIZE), zeroed)

    def forward(self, x: Tensor, t: Tensor, source: Tensor, keep: Tensor, beats_per_bar: int, memory: Memory) -> Tensor:
        """The velocity at `x`, given the values of `source` where `keep` is true."""
        context = torch.cat([source * keep, keep], dim=-1)
        beats = x.shape[1] - 1
        header = self.header_in(torch.cat([context[:, 0], x[:, 0]], dim=-1)).unflatten(-1, (HEADER_TOKENS + 1, -1))
        tokens = header[:, 1:]
        if beats:
            grid = _grid(beats, beats_per_bar).to(x).expand(len(x), -1, -1)
            patches = self.decoder.patch(x[:, 1:], torch.cat([context[:, 1:], grid], dim=-1))
            tokens = torch.cat([tokens, patches + header[:, :1]], dim=1)
        tokens = self.decoder.transform(tokens, t, memory)
        beliefs = self.header_out(tokens[:, :HEADER_TOKENS].flatten(1))[:, None]
        if beats:
            patches = tokens[:, HEADER_TOKENS:]
            per_beat = torch.cat([self.decoder.unpatch(patches, beats), self.doubt_out(patches)], dim=-1)
            beliefs = torch.cat([beliefs, per_beat], dim=1)
        return velocity_from_clean(x, expected_clean(x, t, *beliefs.chunk(3, dim=-1)), t)


def expected_clean(x: Tensor, t: Tensor, mean: Tensor, log_variance: Tensor, log_odds: Tensor) -> Tensor:
    """E[clean | x] for values that are normal with the given odds, and otherwise exactly zero.

    Most of an arrangement is rests. Bayes' rule weighs each noisy value against the network's belief about it, so
    that no layer is spent on carrying noise through or on thresholding it.
    """
    t = per_sample(t, x).clamp(min=MIN_T)
    signal, variance = 1 - t, log_variance.clamp(-12, 4).exp()
    spread, surprise = signal**2 * variance + t**2, x - signal * mean
    evidence = ((x / t) ** 2 - surprise**2 / spread - (spread / t**2).log()) / 2
    return torch.sigmoid((log_odds + evidence).clamp(-30, 30)) * (mean + signal * variance / spread * surprise)


@cache
def _grid(beats: int, beats_per_bar: int) -> Tensor:
    """One-hot, for each beat: its place in the bar, the bar's in the phrase, the phrase, bars to go, the bar's size."""
    bar, beat = torch.arange(beats) // beats_per_bar, torch.arange(beats) % beats_per_bar
    places = (beat, bar % 4, bar // 4, (bar[-1] - bar).clamp(max=2), torch.full_like(bar, beats_per_bar - 3))
    return 2.0 * torch.cat([F.one_hot(place, size) for place, size in zip(places, _GRID_SIZES, strict=True)], dim=1)
