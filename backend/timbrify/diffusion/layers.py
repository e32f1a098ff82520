"""The one set of transformer parts. The arithmetic and the parameter names are ACE-Step 1.5's.

Tokens are (batch, length, width). Attention is never causal.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

NORM_EPS = 1e-6
TIME_FEATURES = 256

Rotation = tuple[Tensor, Tensor]
"""RoPE's cosines and signed sines, each (length, head_size)."""
KeysValues = tuple[Tensor, Tensor]
"""Each (batch, kv_heads, length, head_size)."""


@dataclass(frozen=True)
class Shape:
    """The sizes of one layer. `heads * head_size` need not equal `width`."""

    width: int
    mlp_width: int
    heads: int
    kv_heads: int
    head_size: int


def rms_norm(width: int) -> nn.RMSNorm:
    return nn.RMSNorm(width, eps=NORM_EPS)


def modulate(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return torch.addcmul(shift, x, 1 + scale)


def rotation(length: int, head_size: int, theta: float, device: torch.device) -> Rotation:
    """RoPE over the whole head, which is split into halves."""
    rates = theta ** -(torch.arange(0, head_size, 2, device=device) / head_size)
    angles = torch.outer(torch.arange(length, device=device), rates)
    return angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], dim=1)


def window_mask(length: int, window: int, device: torch.device) -> Tensor | None:
    """True where two tokens are at most `window` apart; None if all of them are."""
    if length <= window + 1:
        return None
    positions = torch.arange(length, device=device)
    return (positions[:, None] - positions).abs() <= window


class Attention(nn.Module):
    """Grouped-query attention with an RMSNorm on each head's queries and keys."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.head_size = shape.head_size
        self.q_proj = nn.Linear(shape.width, shape.heads * shape.head_size, bias=False)
        self.k_proj = nn.Linear(shape.width, shape.kv_heads * shape.head_size, bias=False)
        self.v_proj = nn.Linear(shape.width, shape.kv_heads * shape.head_size, bias=False)
        self.o_proj = nn.Linear(shape.heads * shape.head_size, shape.width, bias=False)
        self.q_norm = rms_norm(shape.head_size)
        self.k_norm = rms_norm(shape.head_size)

    def keys_values(self, x: Tensor) -> KeysValues:
        """What there is to attend to in `x`. For a fixed condition, compute it once for all sampling steps."""
        return self.k_norm(self._heads(self.k_proj(x))).transpose(1, 2), self._heads(self.v_proj(x)).transpose(1, 2)

    def forward(
        self, x: Tensor, context: KeysValues | None = None, mask: Tensor | None = None, rope: Rotation | None = None
    ) -> Tensor:
        """Attend to `context`, or to `x` itself. `mask` is true where allowed: (batch, 1, queries, keys) or less."""
        queries = self.q_norm(self._heads(self.q_proj(x))).transpose(1, 2)
        keys, values = context or self.keys_values(x)
        if rope is not None:
            queries, keys = self._rotate(queries, rope), self._rotate(keys, rope)
        attended = F.scaled_dot_product_attention(queries, keys, values, mask, enable_gqa=True)
        return self.o_proj(attended.transpose(1, 2).flatten(2))

    def _heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (-1, self.head_size))

    def _rotate(self, x: Tensor, rope: Rotation) -> Tensor:
        cosines, sines = rope
        return torch.addcmul(x * cosines, x.roll(self.head_size // 2, -1), sines).to(x.dtype)


class SwiGLU(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(shape.width, shape.mlp_width, bias=False)
        self.up_proj = nn.Linear(shape.width, shape.mlp_width, bias=False)
        self.down_proj = nn.Linear(shape.mlp_width, shape.width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))


class TimeEmbedder(nn.Module):
    """The time, and any global condition, as an embedding and as six modulation vectors that start at zero."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear_1 = nn.Linear(TIME_FEATURES, width)
        self.linear_2 = nn.Linear(width, width)
        self.time_proj = nn.Linear(width, 6 * width)
        nn.init.zeros_(self.time_proj.weight)
        nn.init.zeros_(self.time_proj.bias)

    def forward(self, t: Tensor, condition: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """t (batch,) and condition (batch, width) -> embedding (batch, width), modulation (batch, 6, width)."""
        half = TIME_FEATURES // 2
        rates = torch.exp(-math.log(10_000) * torch.arange(half, device=t.device) / half)
        angles = torch.outer(1000 * t.float(), rates)
        features = torch.cat([angles.cos(), angles.sin()], dim=1).to(self.linear_1.weight.dtype)
        embedding = self.linear_2(F.silu(self.linear_1(features)))
        if condition is not None:
            embedding = embedding + condition
        return embedding, self.time_proj(F.silu(embedding)).unflatten(-1, (6, -1))


class Block(nn.Module):
    """Modulated self-attention, optional plain cross-attention, modulated SwiGLU. The gates start shut: AdaLN-Zero."""

    def __init__(self, shape: Shape, cross_attention: bool = False) -> None:
        super().__init__()
        self.scale_shift_table = nn.Parameter(torch.zeros(1, 6, shape.width))
        self.self_attn_norm = rms_norm(shape.width)
        self.self_attn = Attention(shape)
        if cross_attention:
            self.cross_attn_norm = rms_norm(shape.width)
            self.cross_attn = Attention(shape)
        self.mlp_norm = rms_norm(shape.width)
        self.mlp = SwiGLU(shape)

    def forward(
        self,
        x: Tensor,
        modulation: Tensor,
        *,
        mask: Tensor | None = None,
        rope: Rotation | None = None,
        context: KeysValues | None = None,
        context_mask: Tensor | None = None,
    ) -> Tensor:
        """`modulation` is the time embedder's; `context` is `self.cross_attn.keys_values(condition tokens)`."""
        shift, scale, gate, mlp_shift, mlp_scale, mlp_gate = (self.scale_shift_table + modulation).chunk(6, dim=1)
        x = x.addcmul(gate, self.self_attn(modulate(self.self_attn_norm(x), shift, scale), mask=mask, rope=rope))
        if context is not None:
            x = x + self.cross_attn(self.cross_attn_norm(x), context, context_mask)
        return x.addcmul(mlp_gate, self.mlp(modulate(self.mlp_norm(x), mlp_shift, mlp_scale)))


class FinalNorm(nn.Module):
    """The norm before a DiT's output projection, shifted and scaled by the time embedder's embedding."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale_shift_table = nn.Parameter(torch.zeros(1, 2, width))
        self.norm = rms_norm(width)

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        shift, scale = (self.scale_shift_table + embedding[:, None]).chunk(2, dim=1)
        return modulate(self.norm(x), shift, scale)


class EncoderBlock(nn.Module):
    """Self-attention and SwiGLU with no modulation, for condition encoders."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.input_layernorm = rms_norm(shape.width)
        self.self_attn = Attention(shape)
        self.post_attention_layernorm = rms_norm(shape.width)
        self.mlp = SwiGLU(shape)

    def forward(self, x: Tensor, *, mask: Tensor | None = None, rope: Rotation | None = None) -> Tensor:
        x = x + self.self_attn(self.input_layernorm(x), mask=mask, rope=rope)
        return x + self.mlp(self.post_attention_layernorm(x))
