"""Show that TaVIG learns: from a folder of tones to a model to audio, through the public commands.

    python benchmarks/tavig.py OUT [--judges JUDGES] [--set dit_training.steps=6000]

The data is made here: melodies on the 13 keys from C4 to C5, in three simple timbres, at 4 kHz. The model is the
`small` config. Nothing is downloaded, and a run that is cut short resumes. `--judges` adds onset F1.
"""

import argparse
import re
import resource
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import soundfile

import timbrify
from timbrify.codec.layout import key_hz
from timbrify.full.tavig.model import LEAD_S, Grid
from timbrify.midi import write_midi
from timbrify.score import NOTE, Score, Track
from timbrify_training.full.measures.panel import on_pitch, read
from timbrify_training.full.tavig.plan import read_plan

RATE = 4000
KEYS = range(60, 73)
TIMBRES = {"a flute": ((1.0,), 0.0), "an organ": ((0.8, 0.5), 0.0), "a plucked string": ((1.2, 0.3), 6.0)}
"""The level of each harmonic, and the decay in 1/s."""
RECORDINGS = {"train": 90, "validation": 6, "test": 12}
RECORDING_S, LONG_S = 12.0, 60.0


def melody(rng: np.random.Generator, length_s: float, keys: Sequence[int] = KEYS) -> np.ndarray:
    """One note at a time, each from 0.2 to 0.6 s, with a rest after half of them."""
    notes, now_s = [], rng.uniform(0.2, 0.4)
    while (end_s := now_s + rng.uniform(0.2, 0.6)) < length_s - 0.1:
        notes.append((now_s, end_s, rng.choice(keys), rng.integers(70, 128), 0))
        now_s = end_s + (rng.uniform(0.02, 0.3) if rng.random() < 0.5 else 0.002)
    return np.array(notes, NOTE)


def play(notes: np.ndarray, caption: str, length_s: float) -> np.ndarray:
    levels, decay = TIMBRES[caption]
    audio = np.zeros(round(length_s * RATE))
    for start_s, end_s, key, velocity, _ in notes.tolist():
        time_s = np.arange(round((end_s - start_s + 0.02) * RATE)) / RATE
        envelope = np.minimum(time_s / 0.01, time_s[::-1] / 0.02).clip(0, 1) * np.exp(-decay * time_s)
        tone = sum(level * np.sin(2 * np.pi * n * key_hz(key) * time_s) for n, level in enumerate(levels, 1))
        audio[round(start_s * RATE) :][: len(time_s)] += 0.4 * velocity / 127 * envelope * tone
    return audio


def write_data(folder: Path, counts: Mapping[str, int] = RECORDINGS, keys: Sequence[int] = KEYS) -> None:
    rng = np.random.default_rng(0)
    for split, count in counts.items():
        for number in range(count):
            notes, caption = melody(rng, RECORDING_S, keys), list(TIMBRES)[number % len(TIMBRES)]
            write_midi(Score((Track("", notes),)), midi := folder / split / f"{number:03}.mid")
            soundfile.write(midi.with_suffix(".wav"), play(notes, caption, RECORDING_S), RATE)
            midi.with_suffix(".txt").write_text(caption)


def command(program: str, *arguments: object) -> None:
    words = [str(argument) for argument in arguments]
    print("\n$", program, *words, flush=True)
    subprocess.run([Path(sys.executable).with_name(program), *words], check=True)


def off_pitch_db(audio: np.ndarray, rate: int, notes: np.ndarray, times_s: np.ndarray) -> float:
    """The share of energy off the fundamental, in the 64 ms around each of `times_s` that is well inside a note."""
    size, shares = round(0.064 * rate), []
    for start_s, end_s, key, *_ in notes.tolist():
        for time_s in times_s[(times_s > start_s + 0.06) & (times_s < end_s - 0.06)]:
            power = np.abs(np.fft.rfft(audio[round(time_s * rate) - size // 2 :][:size] * np.hanning(size))) ** 2
            shares.append(power[np.abs(np.fft.rfftfreq(size, 1 / rate) - key_hz(key)) > 50].sum() / power.sum())
    return float(10 * np.log10(np.mean(shares)))


def tone_db(audio: np.ndarray, rate: int, notes: np.ndarray) -> str:
    """The medians over notes of the second harmonic against the first, and of the fall in level over 0.1 s."""
    time_s, seconds, falls = np.arange(rate // 10) / rate, [], []
    for start_s, _, key, *_ in notes[notes["end_s"] - notes["start_s"] > 0.25].tolist():
        halves = audio[round((start_s + 0.03) * rate) :][: 2 * len(time_s)].reshape(2, -1) * np.hanning(len(time_s))
        levels = 20 * np.log10(np.abs(halves @ np.exp(2j * np.pi * key_hz(key) * np.outer(time_s, [1, 2]))) + 1e-9)
        seconds.append(levels[0, 1] - levels[0, 0])
        falls.append(levels[0, 0] - levels[1, 0])
    return f"second harmonic {np.median(seconds):5.1f} dB, fall {np.median(falls):4.1f} dB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--judges", type=Path)
    parser.add_argument("--set", action="append", default=[])
    arguments = parser.parse_args()
    out, data, model = arguments.out, arguments.out / "data", arguments.out / "model"
    if not data.exists():
        write_data(data)
    changes = [f"--set={change}" for change in arguments.set]
    command("timbrify-train", "tavig", data, "-o", model, "--config", "small", *changes)
    judges = ["--judges", arguments.judges] if arguments.judges else []
    measures = ["--embedder", f"clap:{model / 'clap'}", "--clips", 24, "--seconds", 4, *judges]
    command("timbrify-train", "measure-renders", data, "-o", out / "card", "--model", model, *measures)

    notes, rate = melody(np.random.default_rng(1), LONG_S), 16_000
    write_midi(Score((Track("", notes),)), out / "long.mid")
    playing = ["--timbre", "a flute", "--model", model, "--sample-rate", rate]
    command("timbrify", "render", out / "long.mid", "-o", out / "long.wav", *playing)
    audio, plan = read(out / "long.wav"), read_plan("small", arguments.set)
    window_s = Grid(plan.vae, plan.dit).window_s
    edges_s = notes["start_s"][0] - LEAD_S + np.arange(0, LONG_S, window_s / 2)
    print(f"\nA clip of {LONG_S:.0f} s, in {len(edges_s)} windows of {window_s:.2f} s")
    print(f"  notes on pitch: {np.mean(on_pitch(audio, notes, rate)):.1%} of {len(notes)}")
    for place, times_s in {"at the windows' edges": edges_s, "between them": edges_s + window_s / 4}.items():
        print(f"  energy off the note, {place}: {off_pitch_db(audio.mean(0), rate, notes, times_s):.1f} dB")

    print("\nOne unseen melody in each timbre")
    notes, example = melody(np.random.default_rng(2), RECORDING_S), out / "example.wav"
    write_midi(Score((Track("", notes),)), out / "tune.mid")
    for caption in TIMBRES:
        print(f"  {caption:17} true        {tone_db(play(notes, caption, RECORDING_S), RATE, notes)}")
        soundfile.write(example, play(melody(np.random.default_rng(3), 4), caption, 4), RATE)
        for way, prompt in {"words": {"timbre": caption}, "example": {"like": example}}.items():
            made = timbrify.render(out / "tune.mid", out / "tune.wav", model=model, sample_rate=rate, **prompt)
            print(f"  {'':17} {way:11} {tone_db(read(made.path).mean(0), rate, notes)}")

    print("\nThe VAE on held-out audio")
    for line in dict.fromkeys((model / "training/vae-run/log.txt").read_text().splitlines()):
        if match := re.fullmatch(r"(step \d+) .* validation (.*)", line):
            print(" ", *match.groups())
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"\nThe commands took {(used.ru_utime + used.ru_stime) / 60:.1f} minutes of CPU time.")


if __name__ == "__main__":
    main()
