"""The rows that are measured from audio: length, tempo, the seam and the mix."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.signal import correlate, welch

from timbrify.arrays import Audio, Floats
from timbrify.errors import InputError
from timbrify.loops.mastering import loop_loudness_lufs, loop_true_peak
from timbrify.loops.mix import Mix
from timbrify.loops.take import Take
from timbrify_training.instrument.scorecard.row import Row

RATE = 48_000
OCTAVES_HZ = 1000 * 2.0 ** np.arange(-4, 5)
_HOP = 128
_FRAME = 1024
_MISCUT = 1500
"""The control's seam: this many samples are lost from the start, and silence makes up the length."""


class Heard(NamedTuple):
    """What one loop measured, or several, stacked."""

    length_error: Any
    tempo_error: Any
    fast_tempo_error: Any
    seam: Any
    miscut_seam: Any
    quietest_stem_lu: Any
    low_correlation: Any
    lufs: Any
    peak_db: Any
    octaves_db: Any


def tempo_bpm(audio: Audio, sample_rate: float, near_bpm: float) -> float:
    """The tempo within 10% of `near_bpm` at whose beats the onsets repeat best. The audio is heard once, not looped."""
    frames = sliding_window_view(np.pad(audio.mean(0), (512, 0)), 512)[::_HOP] * np.hanning(512).astype(np.float32)
    levels = np.log(np.abs(fft.rfft(frames)) + 0.02)
    onsets = np.maximum(levels[2:] - levels[:-2], 0).sum(1)
    repeats = correlate(onsets - onsets.mean(), onsets - onsets.mean())[len(onsets) - 1 :]
    tempos = near_bpm * np.linspace(0.9, 1.1, 2002)
    lags = np.arange(1, 13)[:, None] * 60 / tempos * sample_rate / _HOP
    return float(tempos[np.interp(lags, np.arange(len(repeats)), repeats, right=0).sum(0).argmax()])


def seam_ratios(audio: Audio, lines: Floats) -> Floats:
    """The step and the spectral change at the seam, each over its greatest at the samples `lines`."""
    around = audio[:, (np.r_[0, lines].astype(int)[:, None] + np.arange(-_FRAME, _FRAME)) % audio.shape[1]]
    steps = np.abs(around[:, :, _FRAME] - around[:, :, _FRAME - 1]).max(0)
    power = np.square(np.abs(fft.rfft(around.reshape(2, -1, 2, _FRAME) * np.hanning(_FRAME)))).sum(0)
    bands = 10 * np.log10(np.add.reduceat(power, np.unique(np.geomspace(1, 400, 24).astype(int)), axis=-1) + 1e-4)
    changes = np.abs(bands[:, 1] - bands[:, 0]).mean(1)
    return np.array([values[0] / max(values[1:].max(), 1e-5) for values in (steps, changes)])


def octave_levels_db(audio: Audio, sample_rate: int) -> Floats:
    """Each of `OCTAVES_HZ`, beside the whole."""
    hz, power = welch(audio, sample_rate, nperseg=8192, noverlap=0, detrend=False)
    bands = np.array([power[:, (hz >= middle / 2**0.5) & (hz < middle * 2**0.5)].sum() for middle in OCTAVES_HZ])
    return 10 * np.log10(bands / bands.sum() + 1e-9)


def music_octaves_db(folder: Path) -> Floats:
    """Twenty seconds from the middle of each recording under `folder`, shape (recordings, octaves)."""
    levels = []
    for path in sorted(path for path in folder.rglob("*") if path.suffix in (".ogg", ".flac", ".wav", ".mp3")):
        with soundfile.SoundFile(path) as sound:
            if sound.frames > 40 * sound.samplerate:
                sound.seek(sound.frames // 2)
                levels.append(octave_levels_db(sound.read(20 * sound.samplerate, "float32", True).T, sound.samplerate))
    if not levels:
        raise InputError(f"There are no recordings of 40 seconds or more under {folder}.")
    return np.array(levels)


def hear(take: Take, mix: Mix) -> Heard:
    audio, frames = mix.audio, mix.audio.shape[1]
    lines = np.rint(np.arange(1, take.header.bars) * frames / take.header.bars)
    lows = fft.irfft(fft.rfft(audio)[:, : round(120 * frames / RATE)])
    lufs, tempo = loop_loudness_lufs(audio, RATE), tempo_bpm(audio, RATE, take.bpm)
    return Heard(
        abs(frames - take.beats * 60 / take.bpm * RATE),
        abs(tempo - take.bpm),
        abs(tempo_bpm(audio, 1.01 * RATE, take.bpm) - take.bpm),
        seam_ratios(audio, lines),
        seam_ratios(np.pad(audio[:, _MISCUT:], ((0, 0), (0, _MISCUT))), lines - _MISCUT),
        lufs - min(loop_loudness_lufs(stem, RATE) for stem in mix.stems.values()),
        float(np.corrcoef(lows)[0, 1]),
        lufs,
        20 * np.log10(loop_true_peak(audio)),
        octave_levels_db(audio, RATE),
    )


def sound_rows(loops: Iterable[tuple[Take, Mix]], music_db: Floats | None) -> Iterator[Row]:
    takes, results = zip(*((take, hear(take, mix)) for take, mix in loops), strict=True)
    heard = Heard(*map(np.array, zip(*results, strict=True)))
    drummed = np.array(["drums" in take.notes for take in takes])
    full = np.array([len(take.notes) == 4 for take in takes])
    errors = heard.tempo_error
    off = tuple(f"{take.prompt}: {error:.2f}" for take, error in zip(takes, errors, strict=True) if error > 0.3)

    yield Row(f"Length: the worst error of {len(takes)} loops, in samples", np.max(heard.length_error), most=1)
    note = f"control, played 1% fast: the least error is {heard.fast_tempo_error[drummed].min():.2f}"
    yield Row(
        "Tempo from the audio: the worst error with drums",
        errors[drummed].max(),
        "bpm",
        most=0.3,
        note=note,
        misses=off,
    )
    yield Row("Loops with no drums that measure within 0.3 bpm", 100 * float(np.mean(errors[~drummed] <= 0.3)), "%")
    for column, name in enumerate(("step", "spectral change")):
        ratios, control = heard.seam[:, column], np.median(heard.miscut_seam[:, column])
        note = f"the seam is the greatest in {np.mean(ratios > 1):.0%} (chance 25%); cut 31 ms late: {control:.2f}"
        yield Row(
            f"The seam's {name} over the greatest at another bar line: median", np.median(ratios), most=1, note=note
        )
    if music_db is not None:
        gaps = heard.octaves_db[full].mean(0) - music_db.mean(0)
        note = ", ".join(f"{hz:.0f} Hz {gap:+.1f}" for hz, gap in zip(OCTAVES_HZ, gaps, strict=True))
        label = f"Octave balance of {full.sum()} four-part loops against {len(music_db)} recordings: the worst band"
        yield Row(label, np.abs(gaps).max(), "dB", most=4, note=note)
    yield Row("The quietest stem under its mix: the worst", np.max(heard.quietest_stem_lu), "LU", most=18)
    yield Row("Left/right correlation under 120 Hz: the least", np.min(heard.low_correlation), least=0.9)
    low, middle, high = np.percentile(heard.lufs, (0, 50, 100))
    quiet = tuple(f"{t.prompt}: {v:.1f}" for t, v in zip(takes, heard.lufs, strict=True) if v < middle - 1)
    yield Row("Loudness: the median", middle, "LUFS", note=f"from {low:.1f} to {high:.1f}", misses=quiet)
    yield Row("True peak: the highest", np.max(heard.peak_db), "dBTP", most=-1)
