"""The frozen Oobleck VAE. diffusers holds the network; the decoder is rearranged here for speed and memory."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from diffusers import AutoencoderOobleck
from diffusers.models.autoencoders.autoencoder_oobleck import Snake1d
from torch import Tensor, nn

from timbrify.full.ace.layouts import reading

_REACH = 3 * (1 + 3 + 9) + 3
"""How many samples to either side a block's residual units, and the last convolution, can see."""
_TILE, _CUDA_TILE = 2**21, 2**26
"""Values in one tile of a block's output. A CPU keeps this many in its cache; CUDA wants far more at once."""


def load_vae(folder: Path) -> Any:
    """In float32, with the weight norms folded into the weights."""
    with reading(folder), warnings.catch_warnings(action="ignore", category=FutureWarning):
        if not (folder / "config.json").is_file():  # diffusers would look for the path on the hub.
            raise ValueError("it has no config.json")
        vae, report = AutoencoderOobleck.from_pretrained(folder, use_safetensors=True, output_loading_info=True)
        if report["missing_keys"]:
            raise ValueError(f"it has no weight {min(report['missing_keys'])}")
        if any(stride % 2 for stride in vae.downsampling_ratios):
            raise ValueError("an odd stride would not give whole frames")
    for module in vae.modules():
        if hasattr(module, "weight_g"):
            nn.utils.remove_weight_norm(module)
    return vae.eval().requires_grad_(False)


class Decoder:
    """Runs channels last, which convolutions are fastest in, and in tiles whose margins leave the result as it is."""

    def __init__(self, folder: Path, device: str | torch.device, dtype: torch.dtype) -> None:
        vae = load_vae(folder)
        self.sample_rate: int = vae.sampling_rate
        self.hop: int = vae.hop_length
        self._network = vae.decoder
        for module in list(self._network.modules()):
            for name, child in module.named_children():
                if isinstance(child, Snake1d | nn.Conv1d | nn.ConvTranspose1d):
                    setattr(module, name, _Snake(child) if isinstance(child, Snake1d) else _Convolution(child))
        self._network.to(device, dtype, memory_format=torch.channels_last)
        self._dtype = dtype

    def __call__(self, latent: Tensor, progress: Callable[[float], None] = lambda share: None) -> Tensor:
        """(1, frames, latent_size) -> (channels, frames * hop), in float32."""
        network = self._network
        x = network.conv1(latent.to(self._dtype).contiguous()[:, None].permute(0, 3, 1, 2))
        for number, block in enumerate(network.block):
            progress(number / len(network.block))
            ending = (network.snake1, network.conv2) if block is network.block[-1] else ()
            x = _tiled(nn.Sequential(block, *ending), x, block.conv_t1.stride[1], block.conv_t1.weight.shape[1])
        return x[0, :, 0].float()


def _tiled(stage: nn.Module, x: Tensor, stride: int, channels: int) -> Tensor:
    margin, length = _REACH // stride + 2, x.shape[-1]
    size = max((_CUDA_TILE if x.is_cuda else _TILE) // (stride * channels), 16 * margin)
    out = None
    for start in range(0, length, size):
        first = max(start - margin, 0)
        tile = stage(x[..., first : start + size + margin])[..., (start - first) * stride :][..., : size * stride]
        if out is None:
            out = tile.new_empty(1, 1, length * stride, tile.shape[1]).permute(0, 3, 1, 2)
        out[..., start * stride : (start + size) * stride] = tile
    assert out is not None
    return out


class _Convolution(nn.Module):
    """A 1-d convolution, or its transpose, on (batch, channels, 1, samples): only 2-d ones can run channels last."""

    def __init__(self, line: nn.Conv1d | nn.ConvTranspose1d) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(line.weight[:, :, None], requires_grad=False), line.bias
        self.stride, self._padding, self._dilation = (1, *line.stride), (0, *line.padding), (1, *line.dilation)
        self._convolve: Callable[..., Tensor] = F.conv_transpose2d if line.transposed else F.conv2d

    def forward(self, x: Tensor) -> Tensor:
        return self._convolve(x, self.weight, self.bias, self.stride, self._padding, dilation=self._dilation)


class _Snake(nn.Module):
    """x + sin(alpha x)^2 / beta, with the constants worked out once."""

    def __init__(self, snake: Snake1d) -> None:
        super().__init__()
        self.alpha = nn.Parameter(snake.alpha.exp()[..., None], requires_grad=False)
        self.depth = nn.Parameter(1 / (snake.beta.exp()[..., None] + 1e-9), requires_grad=False)

    def forward(self, x: Tensor) -> Tensor:
        wave = (x * self.alpha).sin_()
        return torch.addcmul(x, wave.mul_(wave), self.depth, out=wave)
