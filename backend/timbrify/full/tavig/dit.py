"""TaVIG's DiT. The timbre is its global AdaLN-Zero condition, and the piano roll's tokens are prepended."""

from itertools import pairwise
from typing import Self

import torch
import torch.nn.functional as F
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn

from timbrify.diffusion.layers import Block, FinalNorm, Shape, TimeEmbedder, rotation
from timbrify.diffusion.sampler import MAX_STEPS
from timbrify.full.tavig.roll import ROWS
from timbrify.timbre.structure import ConvBlock

_ROPE_THETA = 10_000.0


class DitConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    width: PositiveInt
    mlp_width: PositiveInt
    layers: PositiveInt
    heads: PositiveInt
    patch: PositiveInt
    """Latent frames in a token."""
    window: int = Field(ge=2)
    """Tokens that the DiT sees at once."""
    columns: PositiveInt
    """The piano roll's columns in a token."""
    structure_channels: tuple[PositiveInt, ...] = Field(min_length=1)
    sampling_steps: int = Field(ge=1, le=MAX_STEPS)
    guidance: PositiveFloat
    tail_s: PositiveFloat
    """How long a phrase may ring after its last note."""

    @model_validator(mode="after")
    def _whole_heads(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError("width must be a multiple of twice the heads")
        return self


class Dit(nn.Module):
    """It works on tokens (batch, window, patch * latent channels) of standardised latents."""

    latent_mean: Tensor
    latent_scale: Tensor

    def __init__(self, config: DitConfig, latent_channels: int, clap_width: int) -> None:
        super().__init__()
        self.config, width, channels = config, config.width, (*config.structure_channels, config.width)
        self.register_buffer("latent_mean", torch.zeros(latent_channels))
        self.register_buffer("latent_scale", torch.ones(()))
        self.timbre_encoder = nn.Sequential(nn.Linear(clap_width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width))
        self.structure_encoder = nn.Sequential(nn.Conv1d(ROWS, channels[0], config.columns, config.columns))
        for narrow, wide in pairwise(channels):
            self.structure_encoder.extend([ConvBlock(narrow), nn.Conv1d(narrow, wide, 1)])
        self.tokens_in = nn.Linear(config.patch * latent_channels, width)
        self.time = TimeEmbedder(width)
        shape = Shape(width, config.mlp_width, config.heads, config.heads, width // config.heads)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(config.layers))
        self.final_norm = FinalNorm(width)
        self.tokens_out = nn.Linear(width, config.patch * latent_channels)
        nn.init.zeros_(self.tokens_out.weight)
        nn.init.zeros_(self.tokens_out.bias)

    def tokens(self, latents: Tensor) -> Tensor:
        """The VAE's latents (..., frames, channels) as tokens."""
        return ((latents - self.latent_mean) / self.latent_scale).unflatten(-2, (-1, self.config.patch)).flatten(-2)

    def latents(self, tokens: Tensor) -> Tensor:
        return tokens.unflatten(-1, (self.config.patch, -1)).flatten(-3, -2) * self.latent_scale + self.latent_mean

    def encode_timbre(self, embeddings: Tensor) -> Tensor:
        """CLAP's embeddings, or zeros for none, to the paper's u_t (batch, width)."""
        return F.rms_norm(self.timbre_encoder(embeddings * embeddings.shape[1] ** 0.5).float(), [self.config.width])

    def encode_structure(self, rolls: Tensor) -> Tensor:
        """Piano rolls to the paper's u_s (batch, window, width)."""
        return F.rms_norm(self.structure_encoder(rolls).float().mT, [self.config.width])

    def forward(self, noisy: Tensor, t: Tensor, timbre: Tensor, structure: Tensor) -> Tensor:
        """The clean tokens, from those at time `t` (batch,). A token shares its position with the notes of its time."""
        x = torch.cat([structure, self.tokens_in(noisy)], dim=1)
        cosines, sines = rotation(noisy.shape[1], self.config.width // self.config.heads, _ROPE_THETA, x.device)
        rope = cosines.repeat(2, 1), sines.repeat(2, 1)
        embedding, modulation = self.time(t, timbre)
        for block in self.blocks:
            x = block(x, modulation, rope=rope)
        return self.tokens_out(self.final_norm(x[:, structure.shape[1] :], embedding / 4)).float()
