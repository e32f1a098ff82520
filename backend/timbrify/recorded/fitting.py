"""Makes a loop of audio: finds its beat, chooses the best whole bars, puts them on the grid and closes the seam."""

from dataclasses import dataclass

import numpy as np
import soxr

from timbrify.arrays import Audio, Floats
from timbrify.loops.harmony import BPM_RANGE, Meter, beats_per_bar
from timbrify.loops.mastering import CEILING, TARGET_LUFS, loop_loudness_lufs, loop_true_peak
from timbrify.midi.timing import DEFAULT_BPM
from timbrify.recorded.beats import TRUSTED, find_beats
from timbrify.recorded.hearing import FPS, Heard, hear, mean_between
from timbrify.recorded.stretch import excerpt, stretch

_MARGIN_S = 1.0
_SEAM_S, _LONG_SEAM_S = 0.025, 0.4
_UNHEARD_DETUNING = 0.003
"""Five cents. A change of speed this small is made by resampling, which leaves no trace."""
_NOTICED_STRETCH = 0.08


@dataclass(frozen=True, eq=False)
class Cut:
    """Whole bars as played, with margins. Every tempo is rendered from this, so none is a stretch of a stretch."""

    audio: Audio
    sample_rate: int
    pulses_s: Floats
    """Each felt beat in `audio`, and the one that ends the last bar. In 6/8 they are dotted quarter notes."""
    meter: Meter
    bars: int
    """Of the loop. If `pulses_s` holds fewer, they repeat."""
    on_beat: bool
    """Whether a beat was found. If not, `pulses_s` only counts time."""

    @property
    def played_bars(self) -> int:
        return (len(self.pulses_s) - 1) // pulses_per_bar(self.meter)

    @property
    def bpm(self) -> float:
        return float(60 * self.played_bars * beats_per_bar(self.meter) / np.ptp(self.pulses_s))

    @property
    def whole_bpm(self) -> float:
        """The tempo for a loop that was asked for at none."""
        return float(np.clip(round(self.bpm), *BPM_RANGE))

    def notices(self, bpm: float) -> list[str]:
        found = []
        if not self.on_beat:
            found.append("No steady beat was found. The loop is the exact length, but may not sit on the grid.")
        elif abs(bpm / self.bpm - 1) > _NOTICED_STRETCH:
            found.append(f"The audio is at {self.bpm:.0f} bpm, so it was stretched. Another seed may come nearer.")
        if self.played_bars < self.bars:
            found.append(f"The audio has too few whole bars, so the loop repeats after {self.played_bars}.")
        return found


def pulses_per_bar(meter: Meter) -> int:
    return 2 if meter == (6, 8) else meter[0]


def cut_bars(audio: Audio, sample_rate: int, bpm: float | None, meter: Meter, bars: int) -> Cut:
    """The best `bars` of `audio`, whose tempo is near `bpm`, or unknown."""
    heard, per_bar = hear(audio, sample_rate), pulses_per_bar(meter)
    pulse = per_bar / beats_per_bar(meter)
    beats = find_beats(heard, bpm and bpm * pulse, per_bar)
    if on_beat := bool(beats.clarity >= TRUSTED):
        times_s, starts = beats.times_s, range(beats.downbeat, len(beats.times_s), per_bar)
    else:
        pulse_s = 60 / (pulse * (bpm or DEFAULT_BPM))
        starts = range(int(len(heard.bands) / FPS / pulse_s) + 2)
        times_s = heard.audible()[0] + pulse_s * np.array(starts)
    count = bars * per_bar
    while (pulses_s := _best_run(heard, times_s, starts, count, per_bar)) is None and count % (2 * per_bar) == 0:
        count //= 2
    if pulses_s is None:
        on_beat, pulses_s = False, heard.audible()[0] + np.arange(count + 1) * 60 / (pulse * (bpm or DEFAULT_BPM))
    first = round((pulses_s[0] - _MARGIN_S) * sample_rate)
    kept = excerpt(audio, first, round((np.ptp(pulses_s) + 2 * _MARGIN_S) * sample_rate))
    # On 24 bits and under full scale, so that a saved take holds it exactly.
    kept = np.rint(kept * np.float32(2**22 / max(np.abs(kept).max(), 1e-3))) / np.float32(2**23)
    return Cut(kept, sample_rate, pulses_s - first / sample_rate, meter, bars, on_beat)


def render_cut(cut: Cut, bpm: float, sample_rate: int) -> Audio:
    """Exactly `cut.bars` at `bpm`. The end fades into what came before the start, so the first beat is untouched."""
    frames = round(cut.bars * beats_per_bar(cut.meter) * 60 / bpm * sample_rate)
    rate = sample_rate * (cut.bpm / bpm if abs(cut.bpm / bpm - 1) < _UNHEARD_DETUNING else 1)
    audio = soxr.resample(cut.audio.T, cut.sample_rate, rate, "VHQ").T if rate != cut.sample_rate else cut.audio
    attacks, pulses = hear(cut.audio, cut.sample_rate).attacks_s() * rate, cut.pulses_s * rate
    turns = []
    for length in np.diff(np.linspace(0, frames, cut.bars // cut.played_bars + 1).round().astype(int)):
        seam = min(round((_SEAM_S if cut.on_beat else _LONG_SEAM_S) * sample_rate), length // 4)
        source = np.append(pulses[0] - seam * np.ptp(pulses) / length, pulses)
        turn = stretch(audio, sample_rate, source, np.append(0, seam + np.linspace(0, length, len(pulses))), attacks)
        turn[:, -seam:] = _crossfade(turn[:, -seam:], turn[:, :seam])
        turns.append(turn[:, seam:])
    return _levelled(np.concatenate(turns, axis=1), sample_rate)


def _best_run(heard: Heard, times_s: Floats, starts: range, count: int, per_bar: int) -> Floats | None:
    """`count` pulses and their end: sounding from the first, even in level, and ending as the music comes round."""
    start_s, end_s = heard.audible()
    end_s = min(end_s + np.diff(times_s).mean(), len(heard.bands) / FPS)
    runs = [run for run in starts if run + count < len(times_s)]
    runs = [run for run in runs if times_s[run] > start_s - 0.05 and times_s[run + count] <= end_s + 0.02]
    if not runs:
        return None
    quarters = np.interp(np.arange(4 * len(times_s) - 3) / 4, np.arange(len(times_s)), times_s * FPS)
    sound = np.hstack([np.sqrt(heard.bands), heard.notes / (heard.notes.std() + 1e-9) * 0.15])
    sound, power = (mean_between(each, quarters[:-1], quarters[1:]) for each in (sound, heard.level[:, None] ** 2))
    sound = np.pad(sound, ((4 * per_bar, 4 * per_bar), (0, 0)))

    def fault(run: int) -> float:
        first, last = (sound[4 * pulse : 4 * (pulse + 2 * per_bar)] for pulse in (run, run + count))
        near = np.hanning(len(first) + 2)[1:-1, None] * (first.any(1, keepdims=True) & last.any(1, keepdims=True))
        seam = np.linalg.norm(near * (first - last)) / (np.linalg.norm(near * (first + last)) + 1e-9)
        inside = power[4 * run : 4 * (run + count), 0]
        by_bar = np.sqrt(inside.reshape(-1, 4 * per_bar).mean(1)) + 1e-9
        starts_silent = inside[0] < 0.01 * inside.mean()
        return 4 * seam + 1 - by_bar.min() / by_bar.max() + max(1 - by_bar.mean(), 0) + 4 * starts_silent

    return times_s[(best := min(runs, key=fault)) : best + count + 1]


def _crossfade(going: Audio, coming: Audio) -> Audio:
    """At a steady level, whether the two are alike or unrelated."""
    likeness = max(np.vdot(going, coming) / (np.linalg.norm(going) * np.linalg.norm(coming) + 1e-12), 0)
    rise = np.sin(np.linspace(0, np.pi / 2, going.shape[1])) ** 2
    level = np.sqrt(rise**2 + (1 - rise) ** 2 + 2 * likeness * rise * (1 - rise))
    return ((going * (1 - rise) + coming * rise) / level).astype(np.float32)


def _levelled(audio: Audio, sample_rate: int) -> Audio:
    """As loud as other loops, if its peaks allow. It has been mastered already, so only its gain changes."""
    audio = audio - audio.mean(1, keepdims=True)
    if (loudness := loop_loudness_lufs(audio, sample_rate)) == -np.inf:
        return audio
    return audio * np.float32(min(10 ** ((TARGET_LUFS - loudness) / 20), CEILING / loop_true_peak(audio)))
