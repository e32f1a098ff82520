"""What benchmarks/speed.py times beside timbrify: a sampler, and the nearest neural rival."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import soundfile


def fluidsynth(soundfont: Path, midi: Path, out: Path) -> None:
    """Dry, like ours, and loading only the samples that it plays: its fastest way to a file."""
    options = "-niq -R 0 -C 0 -r 48000 -O s24 -o synth.dynamic-sample-loading=1"
    subprocess.run(["fluidsynth", *options.split(), "-F", out, soundfont, midi], check=True, capture_output=True)


def livesynth() -> Callable[[Path, Path], None]:
    """Its default network with random weights, which costs what the trained one does. Its CLAP is not counted."""
    import torch
    from livesynth import LiveSynth
    from livesynth.nn.backbone import BackboneConfig, LiveSynthBackbone
    from livesynth.nn.decoder import LatentDecoder

    config = {"sample_rate": 48_000, "frame_rate": 100, "hop_length": 480, "backbone": vars(BackboneConfig())}
    timbre = torch.randn(BackboneConfig.timbre_dim)
    synth = LiveSynth(LiveSynthBackbone(BackboneConfig()), LatentDecoder(), config, timbre, {}, torch.device("cpu"))
    return lambda midi, out: soundfile.write(out, synth.render(midi, timbre), synth.sample_rate, "PCM_24")
