"""Time timbrify through its public API and its command, beside FluidSynth.

    python benchmarks/speed.py              every speed row
    python benchmarks/speed.py --scaling    a 3-minute against a 30-minute song: time and peak memory

Needs Debian's fluidsynth, fluid-soundfont-gm and simutrans-data, or --soundfont and --song. Every run takes a new
seed, so that its instruments are made afresh and none comes from the engine's cache.
"""

import argparse
import itertools
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

import timbrify
from timbrify.casting import Sound
from timbrify.midi import read_midi, write_midi
from timbrify.score import NOTE, Curve, Expression, Score, Track

SONG = Path("/usr/share/games/simutrans/music/46-House-in-the-station.mid")
SOUNDFONT = Path("/usr/share/sounds/sf2/FluidR3_GM.sf2")
SEEDS = itertools.count(1)


def piano(seconds: int) -> Score:
    """At 120 bpm: sixteenths and a chord on each beat over eighths in the bass, pedalled by the half bar."""
    random, notes = np.random.default_rng(0), []
    for second in range(seconds):
        root = 36 + second // 2 * 5 % 12
        chord = root + np.array([0, 4 - second // 2 % 2, 7, 11 - second // 2 % 2])
        keys = [(step / 4, key) for step, key in enumerate((root, root + 7, root + 12, chord[1] + 12))]
        keys += [(beat / 2, key + 24) for beat in range(2) for key in chord[1:]]
        keys += [(step / 8, random.choice(chord) + random.choice((36, 48))) for step in range(8)]
        notes += [(second + offset_s, second + 0.98, key, random.integers(50, 110), 0) for offset_s, key in keys]
    return Score((Track("piano", np.array(sorted(notes), NOTE), program=0),))


def stretched(score: Score, seconds: float) -> Score:
    """The song played again and again, up to `seconds`."""
    laps_s = np.arange(0, seconds, score.loop_s)

    def repeated(curve: Curve | None) -> Curve | None:
        if curve is None:
            return None
        times_s = (laps_s[:, None] + curve.times_s[curve.times_s < score.loop_s]).ravel()
        values = np.tile(curve.values[curve.times_s < score.loop_s], len(laps_s))
        return Curve(times_s[times_s < seconds], values[times_s < seconds])

    def longer(track: Track) -> Track:
        notes = np.tile(track.notes, len(laps_s))
        for edge in ("start_s", "end_s"):
            notes[edge] += laps_s.repeat(len(track.notes))
        expression = {c: Expression(*map(repeated, vars(each).values())) for c, each in track.expression.items()}
        return replace(track, notes=notes[notes["end_s"] < seconds], expression=expression)

    return replace(score, tracks=tuple(map(longer, score.tracks)), loop_s=seconds)


def cpu_s() -> float:
    return sum(os.times()[:4])


def timed(work: Callable[[], object], runs: int) -> tuple[float, float]:
    """The median wall and CPU seconds of `runs` runs, after one that warms up."""
    times = []
    for _ in range(runs + 1):
        wall, cpu = time.perf_counter(), cpu_s()
        work()
        times.append((time.perf_counter() - wall, cpu_s() - cpu))
    walls, cpus = zip(*times[1:], strict=True)
    return statistics.median(walls), statistics.median(cpus)


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True, capture_output=True)


def speed(folder: Path, song: Path, soundfont: Path, runs: int) -> Table:
    minute, clip, out = folder / "minute.mid", folder / "clip.mid", folder / "out.wav"
    write_midi(piano(60), minute)
    write_midi(piano(8), clip)
    song_s = max(track.notes["end_s"].max() for track in read_midi(song).tracks)
    engine, command = timbrify.Engine(), (sys.executable, "-m", "timbrify_bridge")

    def fluidsynth(midi: Path) -> None:
        """Dry, like ours, and loading only the samples that it plays: its fastest way to a file."""
        options = "-niq -R 0 -C 0 -r 48000 -O s24 -o synth.dynamic-sample-loading=1"
        run("fluidsynth", *options.split(), "-F", out, soundfont, midi)

    def keyboard() -> None:
        request = timbrify.ExportRequest(out=folder, timbre="glassy bell pad", seed=next(SEEDS))
        engine.instrument(Sound(request.timbre), request)

    rows: list[tuple[str, float | None, Callable[[], object]]] = [
        ("A minute of dense piano", 60, lambda: timbrify.render(minute, out, timbre="grand piano", seed=next(SEEDS))),
        ("  FluidSynth", 60, lambda: fluidsynth(minute)),
        (f"A full-band song ({song.stem})", song_s, lambda: timbrify.render(song, out, seed=next(SEEDS))),
        ("  FluidSynth", song_s, lambda: fluidsynth(song)),
        ("Four bars at 120 bpm", 8, lambda: timbrify.loop("deep house", out, bpm=120, bars=4, seed=next(SEEDS))),
        ("New prompt to instrument", None, keyboard),
        ("New process: render 8 s", 8, lambda: run(*command, "render", clip, "--timbre", "electric piano", "-o", out)),
        ("New process: --help", None, lambda: run(*command, "--help")),
    ]
    table = Table(f"Median of {runs}, warm", "Wall s", "CPU s", "x real time", box=box.MARKDOWN)
    for name, audio_s, work in rows:
        wall, cpu = timed(work, runs)
        table.add_row(name, f"{wall:.2f}", f"{cpu:.2f}", f"{audio_s / wall:.0f}" if audio_s else "")
    return table


def render_alone(warm_up: Path, midi: Path) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes. It is run in a new process, which owns the peak."""
    timbrify.render(warm_up, midi.with_suffix(".wav"), seed=1)
    wall, cpu = time.perf_counter(), cpu_s()
    timbrify.render(midi, midi.with_suffix(".wav"))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - wall, cpu_s() - cpu, peak_mb


def scaling(folder: Path, song: Path) -> Table:
    table = Table(song.stem, "Wall s", "CPU s", "Peak MB", box=box.MARKDOWN)
    write_midi(piano(2), folder / "warm.mid")
    for minutes in (3, 30):
        write_midi(stretched(read_midi(song), 60 * minutes), folder / "song.mid")
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            wall, cpu, peak_mb = process.submit(render_alone, folder / "warm.mid", folder / "song.mid").result()
        table.add_row(f"{minutes} minutes", f"{wall:.1f}", f"{cpu:.1f}", f"{peak_mb:.0f}")
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scaling", action="store_true")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--song", type=Path, default=SONG)
    parser.add_argument("--soundfont", type=Path, default=SOUNDFONT)
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        if options.scaling:
            table = scaling(Path(name), options.song)
        else:
            table = speed(Path(name), options.song, options.soundfont, options.runs)
    Console(width=120).print(table)


if __name__ == "__main__":
    main()
