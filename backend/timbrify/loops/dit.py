"""ACE-Step 1.5's diffusion transformer and condition encoder, at any size."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import cycle
from typing import Any, Literal, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timbrify.diffusion import layers
from timbrify.diffusion.layers import KeysValues, Rotation, Shape

Branch = Literal["lyric", "timbre"]


@dataclass(frozen=True)
class Config:
    """The defaults are those of ACE-Step 1.5's audio latent and text encoder."""

    shape: Shape
    layers: int
    encoder_shape: Shape
    lyric_layers: int
    timbre_layers: int
    """A branch with no layers is left out."""
    latent_size: int = 64
    context_size: int = 128
    """The channels that go in beside the noisy latent: the source latent and the mask, at least."""
    text_width: int = 1024
    patch_size: int = 2
    window: int = 128
    """How many patches to either side the even layers see. The odd layers see everything."""
    rope_theta: float = 1e6

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        shapes: dict[str, Any] = {name: Shape(**fields[name]) for name in ("shape", "encoder_shape")}
        return cls(**fields | shapes)

    def positions(self, x: Tensor, head_size: int) -> tuple[Rotation, tuple[Tensor | None, None]]:
        """RoPE for tokens `x`, and the attention masks of the even and the odd layers."""
        rope = layers.rotation(x.shape[1], head_size, self.rope_theta, x.device)
        return rope, (layers.window_mask(x.shape[1], self.window, x.device), None)


EFFICIENCY = Config(Shape(1152, 3072, 9, 3, 128), 16, Shape(1152, 3072, 9, 3, 128), 6, 3)
PERFORMANCE = Config(Shape(2048, 6144, 16, 8, 128), 24, Shape(2048, 6144, 16, 8, 128), 8, 4)
"""The text-to-music paper's two sizes."""


class Memory(NamedTuple):
    """A condition as cross-attention reads it. It is the same at every sampling step."""

    by_layer: list[KeysValues]
    mask: Tensor | None


class DiT(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        width, patch = config.shape.width, config.patch_size
        self.proj_in = nn.Conv1d(config.context_size + config.latent_size, width, patch, stride=patch)
        self.time_embed = layers.TimeEmbedder(width)
        self.time_embed_r = layers.TimeEmbedder(width)
        self.condition_embedder = nn.Linear(config.encoder_shape.width, width)
        self.layers = nn.ModuleList(layers.Block(config.shape, cross_attention=True) for _ in range(config.layers))
        self.norm_out = layers.FinalNorm(width)
        self.proj_out = nn.ConvTranspose1d(width, config.latent_size, patch, stride=patch)
        for parameter in self.proj_out.parameters():
            nn.init.zeros_(parameter)

    def remember(self, condition: Tensor, mask: Tensor | None = None) -> Memory:
        """Packed condition tokens (batch, tokens, encoder width), and which of them are real (batch, tokens)."""
        condition = self.condition_embedder(condition)
        by_layer = [block.cross_attn.keys_values(condition) for block in self.layers]  # type: ignore[union-attr, operator]
        return Memory(by_layer, None if mask is None else mask[:, None, None])

    def forward(self, x: Tensor, t: Tensor, context: Tensor, memory: Memory) -> Tensor:
        """Noisy latents (batch, frames, latent_size), t (batch,) and context (batch, frames, context_size)."""
        return self.unpatch(self.transform(self.patch(x, context), t, memory), x.shape[1])

    def patch(self, x: Tensor, context: Tensor) -> Tensor:
        frames = F.pad(torch.cat([context, x], dim=-1), (0, 0, 0, -x.shape[1] % self.config.patch_size))
        return self.proj_in(frames.mT).mT.contiguous()

    def transform(self, tokens: Tensor, t: Tensor, memory: Memory) -> Tensor:
        embedding, modulation = self.time_embed(t)
        # The second embedder sees t - r, and r is always t. What it adds is constant, but not zero.
        r_embedding, r_modulation = self.time_embed_r(t.new_zeros(1))
        embedding, modulation = embedding + r_embedding, modulation + r_modulation
        rope, masks = self.config.positions(tokens, self.config.shape.head_size)
        for block, context, mask in zip(self.layers, memory.by_layer, cycle(masks)):
            tokens = block(tokens, modulation, mask=mask, rope=rope, context=context, context_mask=memory.mask)
        return self.norm_out(tokens, embedding)

    def unpatch(self, tokens: Tensor, frames: int) -> Tensor:
        return self.proj_out(tokens.mT).mT[:, :frames]


class BranchEncoder(nn.Module):
    """The lyric or the timbre branch: (batch, tokens, input_width) -> (batch, tokens, encoder width)."""

    def __init__(self, config: Config, input_width: int, depth: int) -> None:
        super().__init__()
        self.config = config
        self.embed_tokens = nn.Linear(input_width, config.encoder_shape.width)
        self.layers = nn.ModuleList(layers.EncoderBlock(config.encoder_shape) for _ in range(depth))
        self.norm = layers.rms_norm(config.encoder_shape.width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.embed_tokens(x)
        rope, masks = self.config.positions(x, self.config.encoder_shape.head_size)
        for block, mask in zip(self.layers, cycle(masks)):
            x = block(x, mask=mask, rope=rope)
        return self.norm(x)


class ConditionEncoder(nn.Module):
    """Packs the lyric, timbre and text tokens into one sequence for cross-attention."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width, lyric_layers, timbre_layers = config.encoder_shape.width, config.lyric_layers, config.timbre_layers
        self.text_projector = nn.Linear(config.text_width, width, bias=False)
        self.lyric_encoder = BranchEncoder(config, config.text_width, lyric_layers) if lyric_layers else None
        self.timbre_encoder = BranchEncoder(config, config.latent_size, timbre_layers) if timbre_layers else None
        self.null_condition_emb = nn.Parameter(torch.randn(1, 1, width))

    def branches(self, lyric: Tensor, timbre: Tensor, zeroed: Collection[Branch] = ()) -> Tensor:
        """Word embeddings (1, tokens, text_width) and latents (1, frames, latent_size) -> (1, tokens + 1, width).

        For instrumental music neither input ever changes, so a trained model needs this once.
        """
        tokens = [self.null_condition_emb[:, :0]]
        if self.lyric_encoder is not None:
            tokens.append(self.lyric_encoder(lyric) * ("lyric" not in zeroed))
        if self.timbre_encoder is not None:
            tokens.append(self.timbre_encoder(timbre)[:, :1] * ("timbre" not in zeroed))
        return torch.cat(tokens, dim=1)

    def forward(
        self, text: Tensor, mask: Tensor, branches: Tensor, dropped: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Text states (batch, tokens, text_width) and their mask -> the packed tokens and theirs.

        The null embedding replaces every token of the samples marked in `dropped` (batch,).
        """
        packed = torch.cat([branches.expand(len(text), -1, -1), self.text_projector(text)], dim=1)
        if dropped is not None:
            packed = torch.where(dropped[:, None, None], self.null_condition_emb, packed)
        return packed, F.pad(mask, (branches.shape[1], 0), value=True)
