"""How near the plugin is to `timbrify render`, and what its banks cost: `python benchmarks/plugin.py [SOUND...]`.

Each sound plays one clip in DawDreamer, and in four renders that differ only in their seed. The plugin's distance is
its mean to the four, and the variants' is the mean of theirs to each other.
"""

import itertools
import os
import socket
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import dawdreamer
import numpy as np
import soundfile

import timbrify
from timbrify.arrays import Audio
from timbrify.casting import Sound
from timbrify.midi import write_midi
from timbrify.preset import preset_bytes, save_preset
from timbrify.score import NOTE, Score, Track
from timbrify_host.plugin.binaries import bundles
from timbrify_host.plugin.home import Home
from timbrify_host.plugin.install import install
from timbrify_training.instrument.scorecard.measures import RATE, distance_db

SEEDS = 4
LIMIT_DB = 0.5
Rows = list[tuple[float, float, int, int]]


def phrase(keys: list[int], *lengths_s: float, step_s: float = 0.25) -> Rows:
    random = np.random.default_rng(0)
    return [
        (start, start + float(random.choice(lengths_s)), int(random.choice(keys)), int(random.integers(35, 128)))
        for start in np.arange(0, 8, step_s).tolist()
    ]


KEYS, LONG = phrase(list(range(45, 85)), 0.125, 0.5, 1.5), [(0.0, 20.0, key, 90) for key in (48, 55, 61, 64)]
CLIPS = {
    "warm rhodes electric piano": KEYS,
    "grand piano": KEYS,
    "marimba": KEYS,
    "bright synth pluck": KEYS,
    "drawbar organ": KEYS,
    "warm fretless bass": phrase(list(range(28, 52)), 0.125, 0.375, step_s=0.5),
    "acid lead": phrase(list(range(45, 57)), 0.125, 0.3125),
    "punchy 909 drum kit": phrase([36, 38, 39, 42, 42, 46, 49], 0.0625, step_s=0.125),
    "string ensemble": KEYS,
    "slow swelling ambient pad": KEYS,
    "warm analog pad": LONG,
    "dubstep wobble bass": [(0.0, 20.0, 37, 100)],
}


def measure(words: str, built: Path, folder: Path, port: int) -> str:
    rows, home = CLIPS[words], Home(folder / "home")
    seconds = max(end_s for _, end_s, *_ in rows) + 2
    instrument = timbrify.Engine().instrument(Sound(words), timbrify.ExportRequest(out=folder, timbre=words))
    instrument.play(60, 100, 0.1, 0)
    started_s = time.process_time()
    bank = home.bank(home.add_sound(preset_bytes(instrument), threads=1))
    bank_s = time.process_time() - started_s

    install(built, instrument, home, port, dest := folder.parent / "plugins")
    engine = dawdreamer.RenderEngine(RATE, 256)
    plugin = engine.make_plugin_processor("timbrify", str(dest / "Timbrify.vst3"))
    for start_s, end_s, key, velocity in rows:
        plugin.add_midi_note(key, velocity, start_s, end_s - start_s)
    engine.load_graph([(plugin, [])])
    started_s = time.process_time()
    engine.render(seconds)
    load, heard = (time.process_time() - started_s) / seconds, engine.get_audio()

    save_preset(instrument, preset := folder / "sound.timbre")
    write_midi(Score((Track("", np.array([(*row, 0) for row in rows], NOTE)),), 120, (4, 4), 0), folder / "clip.mid")

    def render(seed: int) -> Audio:
        result = timbrify.render(folder / "clip.mid", folder / "clip.wav", preset=preset, seed=seed, sample_rate=RATE)
        return soundfile.read(result.path, heard.shape[1], dtype="float32", fill_value=0)[0].T

    renders = [render(seed) for seed in range(SEEDS)]
    ours = np.mean([distance_db(heard, true) for true in renders])
    theirs = np.mean([distance_db(*pair) for pair in itertools.permutations(renders, 2)])
    gap = f"{ours - theirs:+.2f}{' (miss)' * bool(ours - theirs > LIMIT_DB)}"
    return (
        f"| {words} | {ours:.2f} | {theirs:.2f} | {gap} | {bank.stat().st_size / 1e6:.0f} | {bank_s:.1f} | {load:.1%} |"
    )


def main() -> None:
    os.environ.update(TIMBRIFY_AUTOSTART="0", TIMBRIFY_HOME="", TIMBRIFY_PORT="")
    print("| Sound | Plugin, dB | Variants, dB | Gap | Bank, MB | Made in, s | Load |\n|---|---|---|---|---|---|---|")
    with bundles() as built, TemporaryDirectory() as scratch, socket.socket(type=socket.SOCK_DGRAM) as nobody:
        nobody.bind(("127.0.0.1", 0))
        for words in sys.argv[1:] or CLIPS:
            with TemporaryDirectory(dir=scratch) as folder:
                print(measure(words, built, Path(folder), nobody.getsockname()[1]), flush=True)


if __name__ == "__main__":
    main()
