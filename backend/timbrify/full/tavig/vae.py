"""The mono waveform VAE: DAC's blocks around a Gaussian bottleneck, as Stable Audio Open arranges them."""

import math
import warnings
from collections.abc import Iterator
from typing import Annotated, Self

import torch
import torch.nn.functional as F
from diffusers.models.autoencoders.autoencoder_oobleck import OobleckDecoder, OobleckEncoder
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

CHUNK_SAMPLES = 2**19
_BLOCK_REACH = 3 * (1 + 3 + 9) + 3


class VaeConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    sample_rate: PositiveInt
    channels: PositiveInt
    multiples: tuple[PositiveInt, ...] = Field(min_length=1)
    strides: tuple[Annotated[int, Field(ge=2, multiple_of=2)], ...]
    latent_channels: PositiveInt

    @model_validator(mode="after")
    def _a_stride_for_each_block(self) -> Self:
        if len(self.strides) != len(self.multiples):
            raise ValueError("strides and multiples must be as long as each other")
        return self

    @property
    def hop(self) -> int:
        """Samples in a latent frame."""
        return math.prod(self.strides)

    @property
    def reach(self) -> int:
        """Frames further apart than this have no effect on each other, in the encoder or the decoder."""
        return 5 + math.ceil(sum(_BLOCK_REACH / math.prod(self.strides[at:]) for at in range(len(self.strides))))


class Vae(nn.Module):
    """Audio is (batch, samples), and latents are (batch, frames, channels)."""

    def __init__(self, config: VaeConfig) -> None:
        super().__init__()
        self.config = config
        channels, strides, multiples = config.channels, list(config.strides), list(config.multiples)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # diffusers' old weight_norm
            self.encoder = OobleckEncoder(channels, 1, strides, multiples)
            self.decoder = OobleckDecoder(channels, config.latent_channels, 1, strides[::-1], multiples)
        # The library ties the bottleneck's width to the first layer's.
        self.encoder.conv2 = weight_norm(nn.Conv1d(channels * multiples[-1], 2 * config.latent_channels, 3, padding=1))

    def posterior(self, audio: Tensor) -> tuple[Tensor, Tensor]:
        """The latents' means and standard deviations."""
        mean, scale = self.encoder(audio[:, None]).float().mT.chunk(2, dim=2)
        return mean, F.softplus(scale) + 1e-4

    def decode(self, latents: Tensor) -> Tensor:
        return self.decoder(latents.mT)[:, 0].float()

    @torch.no_grad()
    def encode_long(self, audio: Tensor) -> Tensor:
        """The means (frames, channels) of one recording of any length, with `reach` frames of silence each side."""
        hop, margin = self.config.hop, self.config.reach * self.config.hop
        frames = F.pad(audio, (2 * margin, 2 * margin + -len(audio) % hop)).view(-1, hop)
        means = [self.posterior(chunk.reshape(1, -1))[0][0, kept].cpu() for chunk, kept in self._chunks(frames)]
        return torch.cat(means)[self.config.reach : -self.config.reach]

    @torch.no_grad()
    def decode_long(self, latents: Tensor) -> Iterator[Tensor]:
        """What `decode` gives for one sequence (frames, channels), in pieces, so that memory stays flat."""
        for chunk, kept in self._chunks(latents):
            yield self.decode(chunk[None]).view(len(chunk), -1)[kept].flatten().cpu()

    def _chunks(self, frames: Tensor) -> Iterator[tuple[Tensor, slice]]:
        """Each chunk with its context, on the model's device, and the part of it that is its own."""
        size, reach = max(CHUNK_SAMPLES // self.config.hop, 1), self.config.reach
        device = next(self.parameters()).device
        for start in range(0, len(frames), size):
            before = min(start, reach)
            yield frames[start - before : start + size + reach].to(device), slice(before, before + size)
