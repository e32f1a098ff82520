"""How near the grid fitted loops are, on real music of known tempo.

    apt install fretsonfire-songs-sectoid fretsonfire-songs-muldjord libopenmpt0 pingus-data tecnoballz-data
    python benchmarks/loop_fitting.py /usr/share/games/fretsonfire/data/songs
    python benchmarks/loop_fitting.py /usr/share/games/{pingus,tecnoballz} --excerpts 4

Excerpts as long as a model's clip are fitted to a tempo up to 8% from their own. The true beats come from a song's
chart or a tracker module's rows. The judge finds, by its sound, the moment of the song that the finished loop plays at
each of its beats, and measures from there to the true beat. It takes from the fitter only where to start looking.
"""

import argparse
import ctypes
import ctypes.util
from pathlib import Path

import mido
import numpy as np
import soundfile
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import correlate

from timbrify.arrays import Audio, Floats
from timbrify.recorded.fitting import cut_bars, render_cut

BARS, TOLERANCE_MS = 4, 20
RATE, WINDOW, HOP = 8000, 256, 16
MODULE_RATE, MODULE_S = 44_100, 70

Song = tuple[Audio, int, float, float]
"""The audio, its sample rate, the beat's length and the time of the first beat."""


def read_song(folder: Path) -> Song:
    """From Frets on Fire, with the band and the guitar mixed."""
    (band, rate), (guitar, _) = (
        soundfile.read(folder / name, dtype="float32", always_2d=True) for name in ("song.ogg", "guitar.ogg")
    )
    length = min(len(band), len(guitar))
    (beat_s,) = {event.tempo / 1e6 for event in mido.MidiFile(folder / "notes.mid") if event.type == "set_tempo"}
    # Some recordings start up to 40 ms after their chart: see where the band's energy jumps, over the whole song.
    starts = np.rint(np.arange(1, length / rate / beat_s - 1) * beat_s * rate).astype(int)
    ms = rate // 1000
    energy = np.square(np.diff(band.mean(1)[starts[:, None] + np.arange(-20 * ms, 60 * ms + 1)])).mean(0)
    energy = energy.reshape(-1, ms).mean(1)
    jump = np.argmax([energy[at : at + 5].sum() / energy[at - 10 : at].sum() for at in range(10, 75)]) - 10
    return (band[:length] + guitar[:length]).T, rate, beat_s, jump * ms / rate


def read_module(path: Path) -> Song | None:
    """Its beat is the 2, 4 or 8 rows nearest 120 bpm. None if it is short, or its rows do not run evenly in 4/4."""
    library, data = ctypes.CDLL(ctypes.util.find_library("openmpt")), path.read_bytes()
    create = library.openmpt_module_create_from_memory2
    create.restype = ctypes.c_void_p
    module = ctypes.c_void_p(create(data, ctypes.c_size_t(len(data)), *[None] * 7))
    block = MODULE_RATE // 10
    audio, rows, ticks = np.zeros((10 * MODULE_S, block, 2), np.float32), [], set()
    for tenth in audio:
        arguments = module, MODULE_RATE, ctypes.c_size_t(block), ctypes.c_void_p(tenth.ctypes.data)
        if library.openmpt_module_read_interleaved_float_stereo(*arguments) < block:
            break
        rows.append(library.openmpt_module_get_current_row(module))
        ticks.add((library.openmpt_module_get_current_speed(module), library.openmpt_module_get_current_tempo(module)))
    library.openmpt_module_destroy(module)
    if len(ticks) > 1 or len(rows) < 400:
        return None
    ((speed, tempo),) = ticks
    row_s = speed * int(2.5 * MODULE_RATE / tempo) / MODULE_RATE
    per_beat = min((2, 4, 8), key=lambda count: abs(np.log(count * row_s / 0.5)))
    if ((np.arange(1, len(rows) + 1) / 10 / row_s - rows + 0.01) % (4 * per_beat)).max() > 1.02:
        return None
    return audio[: len(rows)].reshape(-1, 2).T, MODULE_RATE, per_beat * row_s, 0.0


def spectrogram(audio: Audio, rate: int) -> Floats:
    frames = sliding_window_view(np.pad(soxr.resample(audio.mean(0), rate, RATE), WINDOW // 2), WINDOW)[::HOP]
    return np.abs(np.fft.rfft(frames * np.hanning(WINDOW))).astype(np.float32) ** 0.5


def heard_at_s(song: Floats, loop: Floats, at_s: float, near_s: float, reach_s: float, speed: float) -> float:
    """The moment of `song`, within `reach_s` of `near_s`, that sounds most like the 120 ms of `loop` from `at_s`."""
    fps = RATE / HOP
    piece = loop[np.rint(at_s * fps + np.arange(60) / speed).astype(int)]
    first = max(round((near_s - reach_s) * fps), 0)
    mean = song.mean(0)
    places = sliding_window_view(song[first : round((near_s + reach_s) * fps) + 60] - mean, 60, axis=0)
    piece = piece * (mean.sum() / loop.mean(0).sum()) - mean
    return (first + np.argmax(np.einsum("pbt,tb->p", places, piece) / np.linalg.norm(places, axis=(1, 2)))) / fps


def judge(known: Song, excerpts: int, rng: np.random.Generator) -> Floats:
    """For each excerpt: the worst beat's error in ms, the same allowing half beats, a right bar line, a warning."""
    song, rate, beat_s, first_beat_s = known
    length = round(max(np.ceil(1.15 * (BARS + 2) * 4 * beat_s), 10) * rate)
    rows = []
    for start in rng.integers(2 * rate, song.shape[1] - length - 8 * rate, excerpts):
        clip, bpm = np.ascontiguousarray(song[:, start : start + length]), 60 / beat_s * rng.uniform(0.92, 1.08)
        cut = cut_bars(clip, rate, bpm, (4, 4), BARS)
        loop = render_cut(cut, bpm, rate)
        assert loop.shape[1] == round(4 * BARS * 60 / bpm * rate)
        chosen = cut.audio[0, round(cut.pulses_s[0] * rate) : round(cut.pulses_s[-1] * rate)]
        power = correlate(clip[0] ** 2, np.ones_like(chosen), "valid").clip(1e-9)
        near_s = np.argmax(correlate(clip[0], chosen, "valid") / np.sqrt(power)) / rate
        heard, played = spectrogram(song[:, start : start + length + 3 * rate], rate), spectrogram(loop, rate)
        beats = np.arange(4 * BARS)
        times_s = [
            heard_at_s(heard, played, beat * 60 / bpm, near_s + beat * beat_s, beat_s / 3, bpm * beat_s / 60)
            for beat in beats
        ]
        places = (start / rate + np.array(times_s) - first_beat_s) / beat_s - beats
        whole, half = np.round(np.median(places)), np.round(2 * np.median(places)) / 2
        errors_ms = [np.abs(places - place).max() * 60_000 / bpm for place in (whole, half)]
        rows.append([*errors_ms, whole % 4 == 0 and errors_ms[0] < 100, not cut.on_beat])
    return np.array(rows)


def show(name: str, rows: Floats) -> None:
    on_beat, on_half = (rows[:, :2] <= TOLERANCE_MS).mean(0)
    bar, warned = rows[:, 2:].mean(0)
    print(f"{name:24}{len(rows):6}{on_beat:10.0%}{on_half:14.0%}{np.median(rows[:, 0]):10.1f}{bar:10.0%}{warned:8.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--excerpts", type=int, default=25, help="for each song")
    options = parser.parse_args()
    print(f"{'':24} loops  in 20 ms  or half beat  worst ms  bar line  warned")
    found = []
    for path in sorted(path for folder in options.folders for path in folder.rglob("*")):
        if path.name == "notes.mid":
            name, song = path.parent.name, read_song(path.parent)
        elif path.suffix in (".mod", ".it", ".s3m", ".xm") and (module := read_module(path)):
            name, song = path.stem, module
        else:
            continue
        found.append(judge(song, options.excerpts, np.random.default_rng(list(name.encode()))))
        show(name, found[-1])
    show("All", np.concatenate(found))


if __name__ == "__main__":
    main()
