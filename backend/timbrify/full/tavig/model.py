"""A trained TaVIG: a timbre from words or audio, and a track played in it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import soxr
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timbrify.arrays import Audio, Floats
from timbrify.diffusion.checkpoint import load_checkpoint, save_checkpoint
from timbrify.diffusion.flow import velocity_from_clean
from timbrify.diffusion.sampler import Field, guided, sample, schedule
from timbrify.errors import InputError
from timbrify.full.clap import Clap
from timbrify.full.tavig import CLAP_FOLDER, FILE_NAME, KIND
from timbrify.full.tavig.dit import Dit, DitConfig
from timbrify.full.tavig.roll import piano_roll
from timbrify.full.tavig.vae import Vae, VaeConfig
from timbrify.full.tavig.windows import AT_ONCE, covering, cross_faded
from timbrify.playback.tracks import note_seed
from timbrify.score import Track
from timbrify.timbre.blends import parse_blend

LEAD_S = 0.2
"""What is generated before a phrase's first note."""


class Phrase(NamedTuple):
    """A stretch of a track between long rests, in the model's samples. It may start before zero."""

    start: int
    samples: int
    latents: Tensor


@dataclass(frozen=True)
class Grid:
    """How tokens and the piano roll lie in time."""

    vae: VaeConfig
    dit: DitConfig

    @property
    def token_s(self) -> float:
        return self.dit.patch * self.vae.hop / self.vae.sample_rate

    @property
    def window_s(self) -> float:
        return self.dit.window * self.token_s

    def roll(self, track: Track, start_s: float) -> Tensor:
        """One window's piano roll."""
        column_s, columns = self.token_s / self.dit.columns, self.dit.window * self.dit.columns
        return torch.from_numpy(piano_roll(track, start_s, column_s, columns))


def hear(clap: Clap, clips: Sequence[Floats], sample_rate: int) -> Tensor:
    """CLAP's embeddings of mono clips, each at the same peak, since a recording's level is no part of its timbre."""
    return clap.embed_audio([clip * (0.5 / (np.abs(clip).max() + 1e-6)) for clip in clips], sample_rate)


def between_rests(track: Track, tail_s: float) -> list[tuple[float, float]]:
    """From the first note's start to the last note's end, for each run of notes that no long rest divides."""
    starts, ends = track.notes["start_s"], np.maximum.accumulate(track.notes["end_s"])
    lasts = np.flatnonzero(starts[1:] - ends[:-1] > tail_s + 2 * LEAD_S)
    return list(zip(starts[[0, *lasts + 1]].tolist(), ends[[*lasts, -1]].tolist(), strict=True))


class Tavig:
    def __init__(self, vae: Vae, dit: Dit, clap: Clap) -> None:
        self.vae, self.dit, self.clap = vae.eval(), dit.eval(), clap.eval()
        self.grid, self.sample_rate = Grid(vae.config, dit.config), vae.config.sample_rate
        self.device = dit.latent_mean.device

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> Self:
        config, weights = load_checkpoint(folder / FILE_NAME, KIND)
        if not (folder / CLAP_FOLDER).is_dir():
            raise InputError(f"{folder} has no folder {CLAP_FOLDER}, which a TaVIG model needs beside {FILE_NAME}.")
        clap = Clap.load(folder / CLAP_FOLDER, device)
        try:
            vae = Vae(VaeConfig(**config["vae"]))
            dit = Dit(DitConfig(**config["dit"]), vae.config.latent_channels, clap.width)
            nn.ModuleDict({"vae": vae, "dit": dit}).load_state_dict(weights)
        except (KeyError, ValueError, RuntimeError) as error:
            raise InputError(f"The weights in {folder} do not fit their config, or the CLAP beside them.") from error
        return cls(vae.to(device), dit.to(device), clap)

    def save(self, folder: Path) -> None:
        self.clap.save(folder / CLAP_FOLDER)
        config = {"vae": self.vae.config.model_dump(), "dit": self.dit.config.model_dump()}
        weights = nn.ModuleDict({"vae": self.vae, "dit": self.dit}).state_dict()
        save_checkpoint(folder / FILE_NAME, KIND, config, weights)

    def timbre_from_text(self, words: str) -> Tensor:
        texts, shares = zip(*parse_blend(words), strict=True)
        embeddings = self.clap.embed_text(texts)
        return F.normalize(embeddings.new_tensor(shares) @ embeddings, dim=0)

    def timbre_from_example(self, audio: Audio, sample_rate: int) -> Tensor:
        mono = np.pad(audio.mean(0), (0, max(sample_rate // 10 - audio.shape[1], 0)))
        return hear(self.clap, [soxr.resample(mono, sample_rate, self.sample_rate)], self.sample_rate)[0]

    def perform(
        self,
        track: Track,
        timbre: Tensor,
        seed: int = 0,
        steps: int | None = None,
        progress: Callable[[float], None] = lambda share: None,
    ) -> list[Phrase]:
        """Sample the latents of each phrase. Long rests cost nothing, and are true silence."""
        times = schedule(steps or self.dit.config.sampling_steps)
        spans = between_rests(track, self.dit.config.tail_s)
        phrases = []
        for number, (first_s, last_s) in enumerate(spans):
            start = round((first_s - LEAD_S) * self.sample_rate)
            samples = round((last_s + self.dit.config.tail_s) * self.sample_rate) - start
            generator = torch.Generator().manual_seed(note_seed(seed, first_s, 0, int(track.notes["channel"][0])))
            field, shape = self._field(track, timbre, start / self.sample_rate, samples / self.sample_rate)

            def told(x: Tensor, t: float, field: Field = field, done: int = number) -> Tensor:
                progress((done + 1 - t) / len(spans))
                return field(x, t)

            tokens = sample(told, torch.randn(shape, generator=generator).to(self.device), times)
            phrases.append(Phrase(start, samples, self.dit.latents(tokens).cpu()))
        return phrases

    def sound(self, phrases: Sequence[Phrase]) -> Iterator[Floats]:
        """Mono audio from time zero, in pieces. Each phrase fades in before its first note, and out after its tail."""
        now, rate = 0, self.sample_rate
        fade_in, fade_out = LEAD_S / 2 * rate, self.dit.config.tail_s / 4 * rate
        for start, samples, latents in phrases:
            for rest in range(now, start, rate):
                yield np.zeros(min(rate, start - rest), np.float32)
            done = 0
            for piece in self.vae.decode_long(latents):
                at = done + np.arange(min(len(piece), max(samples - done, 0)))
                fade = np.minimum(at / fade_in, (samples - 1 - at) / fade_out).clip(0, 1).astype(np.float32)
                yield (piece.numpy()[: len(at)] * fade)[start + at >= 0]
                done += len(piece)
            now = start + samples

    @torch.no_grad()
    def _field(self, track: Track, timbre: Tensor, start_s: float, length_s: float) -> tuple[Field, tuple[int, int]]:
        """The guided velocity over a whole phrase, and the shape of its tokens."""
        dit, window, token_s = self.dit, self.dit.config.window, self.grid.token_s
        starts = torch.tensor(covering(math.ceil(length_s / token_s), window))
        rolls = (
            torch.stack([self.grid.roll(track, start_s + token * token_s) for token in batch.tolist()])
            for batch in starts.split(AT_ONCE)
        )
        structure = torch.cat([dit.encode_structure(batch.to(self.device)) for batch in rolls])

        def towards(embedding: Tensor) -> Field:
            encoded = dit.encode_timbre(embedding[None])

            def field(x: Tensor, t: float) -> Tensor:
                clean = cross_faded(
                    lambda some, which: dit(some, x.new_tensor([t]), encoded, structure[which]), x, window
                )
                return velocity_from_clean(x, clean, t)

            return field

        field = guided(towards(timbre), towards(torch.zeros_like(timbre)), dit.config.guidance)
        return field, (int(starts[-1]) + window, dit.tokens_in.in_features)
