"""Shows on a CPU, with nothing to download, that text-to-music training learns, spreads over processes and resumes.

    python benchmarks/music_training.py FOLDER [learning] [processes]

The data is tones in three registers and three rhythms. A tiny Oobleck VAE is first trained on them, and the frozen text
encoder is a tiny random Qwen3. The control is the same command on the same audio with the captions shuffled.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import ace_rig
import numpy as np
import soundfile
import torch
from diffusers import AutoencoderOobleck
from safetensors.torch import load_file

import timbrify
from timbrify.arrays import Floats
from timbrify.diffusion.layers import Shape
from timbrify_training.cli import app
from timbrify_training.trainer import Objective, Settings, train

RATE, CLIP_S, CLIPS_EACH, SEEDS = 4000, 6, 12, 4
REGISTERS = {"low": (120, 220), "middle": (420, 620), "high": (1200, 1600)}
RHYTHMS = {"held": 0, "slow": 2, "fast": 6}
"""In notes a second."""
UNSEEN = ("fast", "middle")


def caption(rhythm: str, register: str) -> str:
    return f"{rhythm} notes in a {register} voice"


def tones(rhythm: str, register: str, rng: np.random.Generator) -> Floats:
    times_s = np.arange(CLIP_S * RATE) / RATE + rng.random()
    since = times_s * RHYTHMS[rhythm] % 1
    level = np.minimum(30 * since, 1) * np.exp(-5 * since) if RHYTHMS[rhythm] else 0.5
    return rng.uniform(0.5, 0.9) * level * np.sin(2 * np.pi * rng.uniform(*REGISTERS[register]) * times_s)


def heard(audio: Floats) -> tuple[str, str]:
    """The rhythm by how the level moves, and the register by where the energy is."""
    power, hz = np.abs(np.fft.rfft(audio)) ** 2, np.fft.rfftfreq(len(audio), 1 / RATE)
    register = list(REGISTERS)[np.argmax(np.bincount(np.digitize(hz, (310, 870)), power))]
    level = np.sqrt(np.square(audio[: len(audio) // 160 * 160].reshape(-1, 160)).mean(1))
    if level.std() < 0.4 * level.mean():
        return "held", register
    power, hz = np.abs(np.fft.rfft(level - level.mean())) ** 2, np.fft.rfftfreq(len(level), 160 / RATE)
    return "slow" if power[hz < 4.5].sum() > power[hz >= 4.5].sum() else "fast", register


class Autoencoding(Objective):
    def __init__(self, audio: Floats) -> None:
        super().__init__()
        self.audio = torch.tensor(audio, dtype=torch.float32)
        self.vae = AutoencoderOobleck(8, [4, 4, 10], [2, 2, 4], 8, 4, audio_channels=1, sampling_rate=RATE)

    def forward(self, step: int, generator: torch.Generator) -> dict[str, torch.Tensor]:
        start = int(torch.randint(self.audio.shape[1] - 960, (), generator=generator))
        audio = self.audio[torch.randint(len(self.audio), (12,), generator=generator), None, start : start + 960]
        posterior = self.vae.encode(audio).latent_dist
        both = torch.cat([audio, self.vae.decode(posterior.sample(generator)).sample])[:, 0]
        spectra = (torch.stft(both, size, window=torch.hann_window(size), return_complex=True) for size in (32, 128))
        error = sum(torch.sub(*(spectrum.abs() + 0.01).sqrt().chunk(2)).square().mean() for spectrum in spectra)
        return {"loss": error + 0.003 * posterior.kl()}


def prepare(folder: Path) -> None:
    rng = np.random.default_rng(0)
    kinds = [kind for kind in itertools.product(RHYTHMS, REGISTERS) if kind != UNSEEN] * CLIPS_EACH
    clips = np.array([tones(*kind, rng) for kind in kinds])
    assert [heard(clip) for clip in clips] == kinds
    for name, captions in ("data", kinds), ("shuffled", rng.permutation(kinds)):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, (clip, kind) in enumerate(zip(clips, captions, strict=True)):
            soundfile.write(folder / name / f"{number}.wav", clip, RATE)
            (folder / name / f"{number}.txt").write_text(caption(*kind))
    torch.manual_seed(0)
    ace_rig.text_encoder(Shape(32, 64, 2, 1, 16), 2).save_pretrained(folder / "text_encoder")
    ace_rig.tokenizer(" ".join(caption(*kind) for kind in kinds)).save_pretrained(folder / "text_encoder")
    train(objective := Autoencoding(clips), folder / "vae-run", Settings(700, 5e-3, warmup_steps=20, log_every=100))
    objective.vae.save_pretrained(folder / "vae")


def arguments(folder: Path, data: str, out: str, steps: int) -> list[str]:
    parts = f"--vae={folder / 'vae'}", f"--text-encoder={folder / 'text_encoder'}", f"--out={folder / out}"
    sizes = f"--config small --steps {steps} --batch 16 --crop-seconds 2 --learning-rate 3e-3"
    return ["music", str(folder / data), *parts, *sizes.split(), "--no-gradient-checkpointing"]


def learning(folder: Path) -> None:
    rows = []
    for data in "data", "shuffled":
        app(arguments(folder, data, f"{data}-model", 1000), standalone_mode=False)
        right = {}
        for kind, seed in itertools.product(itertools.product(RHYTHMS, REGISTERS), range(SEEDS)):
            out = folder / f"{data}-loops" / f"{'-'.join(kind)}-{seed}.wav"
            options = {"bpm": 120, "bars": 1, "steps": 12, "seed": seed, "sample_rate": 2 * RATE}
            timbrify.loop(caption(*kind), out, model=folder / f"{data}-model", **options)
            right[kind, seed] = np.equal(heard(soundfile.read(out)[0][::2, 0]), kind)
        rhythm, register = np.mean(list(right.values()), axis=0)
        both, unseen = np.mean([all(each) for each in right.values()]), sum(all(right[UNSEEN, s]) for s in range(SEEDS))
        rows.append(f"{data:9}rhythm {rhythm:.0%}  register {register:.0%}  both {both:.0%}  unseen {unseen}/{SEEDS}")
    print(*rows, sep="\n")


def processes(folder: Path) -> None:
    def weights(out: str) -> torch.Tensor:
        stored = load_file(folder / out / "snapshots" / "0000040.safetensors")
        return torch.cat([weight.flatten() for name, weight in sorted(stored.items()) if not name.startswith("flow")])

    for out in "one", "two", "killed":
        shutil.rmtree(folder / out, ignore_errors=True)
    program = str(Path(sys.executable).with_name("timbrify-train"))
    app(arguments(folder, "data", "one", 40), standalone_mode=False)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    subprocess.run(
        [*torchrun, "--no-python", program, *arguments(folder, "data", "two", 40), "--micro-batch=4"], check=True
    )
    with subprocess.Popen([program, *arguments(folder, "data", "killed", 40), "--save-every=0"]) as run:
        while run.poll() is None and not ((log := folder / "killed/log.txt").exists() and "step 12" in log.read_text()):
            time.sleep(0.01)
        run.kill()
    killed_at = torch.load(folder / "killed/state.pt")["step"]
    app(arguments(folder, "data", "killed", 40), standalone_mode=False)
    print("After 40 steps, the largest difference from the weights of one uninterrupted process:")
    print(f"two processes, two passes each  {(weights('two') - weights('one')).abs().max():.1e}")
    print(f"killed at step {killed_at} and resumed   {(weights('killed') - weights('one')).abs().max():.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["learning", "processes"])
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # Sums split over threads round differently.
    torch.set_num_threads(1)
    if not (options.folder / "vae").exists():
        prepare(options.folder)
    for part in options.parts:
        {"learning": learning, "processes": processes}[part](options.folder)


if __name__ == "__main__":
    main()
