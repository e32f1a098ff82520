"""Train the VAE as Stable Audio Open does: spectral, adversarial, feature-matching and KL losses."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from timbrify.full.tavig.vae import Vae, VaeConfig
from timbrify_training.full.tavig.plan import VaeStage
from timbrify_training.full.tavig.recordings import TRAIN, VALIDATION, Passages, Recording
from timbrify_training.trainer import Objective

_VALIDATION_BATCHES = 8
_FLOOR, _TINY = 1e-4, 1e-20
_QUIET = 1e-5
"""A crop with less power than this, about -45 dBFS, is not allowed to magnify its error any further."""


def spectrum(audio: Tensor, size: int, normalized: bool = False) -> Tensor:
    """Complex, (batch, bins, frames)."""
    window = torch.hann_window(size, device=audio.device)
    return torch.stft(audio, size, size // 4, window=window, normalized=normalized, return_complex=True)


@cache
def a_weighting(size: int, sample_rate: int) -> Tensor:
    """IEC 61672's curve as a gain (bins, 1), which is 1 at 1 kHz."""
    square = torch.fft.rfftfreq(size, 1 / sample_rate, dtype=torch.float64)[:, None] ** 2
    poles = (square + 20.6**2) * ((square + 107.7**2) * (square + 737.9**2)).sqrt() * (square + 12194**2)
    return (1.2589 * 12194**2 * square**2 / poles).float()


def spectral_loss(made: Tensor, true: Tensor, sizes: Sequence[int], sample_rate: int) -> Tensor:
    """Spectral convergence plus the distance of log magnitudes, A-weighted and averaged over the FFT sizes."""
    losses = []
    for size in sizes:
        gains = a_weighting(size, sample_rate).to(made.device)
        heard, wanted = ((gains * spectrum(audio, size).abs()).clamp(min=_FLOOR) for audio in (made, true))
        error, level = (each.square().mean((1, 2)) / size for each in (heard - wanted, wanted))
        convergence = ((error + _TINY) / level.clamp(min=_QUIET)).sqrt()
        losses.append(convergence.mean() + F.l1_loss(heard.log(), wanted.log()))
    return torch.stack(losses).mean()


class Discriminator(nn.Module):
    """One scale of EnCodec's: convolutions over a complex spectrogram, dilated in time and strided in frequency."""

    def __init__(self, size: int, channels: int) -> None:
        super().__init__()
        layers = [nn.Conv2d(2, channels, (3, 9), padding=(1, 4))]
        layers += [nn.Conv2d(channels, channels, (3, 9), (1, 2), (far, 4), (far, 1)) for far in (1, 2, 4)]
        layers += [nn.Conv2d(channels, channels, 3, padding=1)]
        self.size, self.layers = size, nn.ModuleList(map(weight_norm, layers))
        self.verdict = weight_norm(nn.Conv2d(channels, 1, 3, padding=1))

    def forward(self, audio: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Scores, which are high for real audio, and each layer's features."""
        features = [torch.view_as_real(spectrum(audio, self.size, normalized=True)).permute(0, 3, 2, 1)]
        for layer in self.layers:
            features.append(F.leaky_relu(layer(features[-1]), 0.2))
        return self.verdict(features[-1]), features[1:]


class Autoencoding(Objective):
    """Once the discriminator has joined, odd steps train it and even steps train the VAE."""

    def __init__(self, recordings: Sequence[Recording], config: VaeConfig, stage: VaeStage) -> None:
        super().__init__()
        self.vae, self.stage = Vae(config), stage
        scales = (Discriminator(size, stage.discriminator_channels) for size in stage.discriminator_fft_sizes)
        self.discriminators = nn.ModuleList(scales)
        self.rate, self.samples = config.sample_rate, stage.crop_frames * config.hop
        self.passages, self.held_out = (Passages(recordings, s, self.samples / self.rate) for s in (TRAIN, VALIDATION))

    def forward(self, step: int, generator: torch.Generator) -> dict[str, Tensor]:
        stage, shared = self.stage, self.share.generator()
        true = self._crops(self.passages, shared)
        contested = step >= stage.adversarial_from
        their_turn = contested and step % 2 == 1
        with torch.set_grad_enabled(not their_turn):
            mean, deviation = self.vae.posterior(true)
            noise = self.share.of(torch.randn(stage.batch, *mean.shape[1:], generator=shared))
            made = self.vae.decode(mean + deviation * noise.to(mean.device))
        self.discriminators.requires_grad_(their_turn)
        verdicts = [(scale(true), scale(made)) for scale in self.discriminators] if contested else []
        if their_turn:
            hinge = _mean([F.relu(1 - real).mean() + F.relu(1 + fake).mean() for (real, _), (fake, _) in verdicts])
            return {"loss": hinge, "discriminator": hinge}

        losses = {
            "spectral": spectral_loss(made, true, stage.fft_sizes, self.rate),
            "waveform": F.l1_loss(made, true),
            "kl": (mean**2 + deviation**2 - 2 * deviation.log() - 1).sum(2).mean(),
        }
        if contested:
            losses["adversarial"] = _mean([-fake.mean() for _, (fake, _) in verdicts])
            layers = (pair for (_, real), (_, fake) in verdicts for pair in zip(fake, real, strict=True))
            losses["feature_matching"] = _mean([F.l1_loss(*pair) for pair in layers])
        weighted = [loss * (1 if name == "spectral" else getattr(stage, name)) for name, loss in losses.items()]
        return {"loss": torch.stack(weighted).sum(), **losses}

    def validate(self, generator: torch.Generator) -> dict[str, float]:
        if not len(self.held_out):
            return {}
        crops = [self._crops(self.held_out, generator) for _ in range(_VALIDATION_BATCHES)]
        true, made = torch.cat(crops), torch.cat([self.vae.decode(self.vae.posterior(each)[0]) for each in crops])
        return {
            "spectral": float(spectral_loss(made, true, self.stage.fft_sizes, self.rate)),
            "snr_db": float(20 * (true.norm() / (made - true).norm()).log10()),
        }

    def _crops(self, passages: Passages, generator: torch.Generator) -> Tensor:
        rows = self.share.of(torch.randint(len(passages), (self.stage.batch,), generator=generator))
        shifts = self.share.of(torch.rand(self.stage.batch, generator=generator) - 0.5)

        def crop(row: int, shift: float) -> np.ndarray:
            recording, start_s = passages[row]
            return recording.crop(self.rate, start_s + shift * self.samples / self.rate, self.samples)

        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            crops = np.stack(list(pool.map(crop, rows.tolist(), shifts.tolist())))
        return torch.from_numpy(crops).to(next(self.parameters()).device)


def _mean(losses: list[Tensor]) -> Tensor:
    return torch.stack(losses).float().mean()
