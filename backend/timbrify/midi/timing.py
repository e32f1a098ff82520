"""Ticks to seconds and bars, by one tempo map and one meter map gathered from all tracks."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from timbrify.arrays import Floats
from timbrify.errors import InputError
from timbrify.midi.smf import METER, TEMPO, MidiFile

DEFAULT_BPM = 120.0
OVERHANG_BEATS = 0.25
"""A clip that runs this little past a bar line ends on that line."""


@dataclass(frozen=True)
class Timeline:
    ticks: Floats
    """Where each tempo starts, from zero."""
    tick_s: Floats
    """How long a tick lasts from there."""
    ticks_per_beat: float
    meter_ticks: Floats
    meters: Floats
    """Shape (changes, 2): beats in a bar and the note that is one."""
    bpm: float
    """At the first note, as is `meter`."""
    meter: tuple[int, int]
    has_tempo: bool

    @cached_property
    def starts_s(self) -> Floats:
        return np.concatenate([[0.0], np.cumsum(np.diff(self.ticks) * self.tick_s[:-1])])

    def seconds(self, ticks: ArrayLike) -> Floats:
        ticks = np.asarray(ticks)
        index = np.searchsorted(self.ticks, ticks, "right") - 1
        return self.starts_s[index] + (ticks - self.ticks[index]) * self.tick_s[index]

    def whole_bars_s(self, last_onset_tick: int, end_s: float) -> float:
        """The time of the bar line that closes a clip. A change of meter starts a new bar."""
        tempo = np.searchsorted(self.starts_s, end_s, "right") - 1
        end_tick = self.ticks[tempo] + (end_s - self.starts_s[tempo]) / self.tick_s[tempo]
        tick = max(end_tick - OVERHANG_BEATS * self.ticks_per_beat, last_onset_tick + 0.5)
        index = np.searchsorted(self.meter_ticks, tick) - 1
        start, (beats, unit) = self.meter_ticks[index], self.meters[index]
        bar_ticks = self.ticks_per_beat * 4 * beats / unit
        line = start + math.ceil((tick - start) / bar_ticks) * bar_ticks
        return float(self.seconds(min([line, *self.meter_ticks[index + 1 : index + 2]])))


def bpm_in_name(name: str) -> float | None:
    """The tempo in a name such as `bass_140bpm` or `BPM 92.5 keys`."""
    number = r"(?<!\d)(\d{2,3}(?:\.\d+)?)(?!\d)"
    found = re.search(rf"(?i){number}[ _-]?bpm", name) or re.search(rf"(?i)bpm[ _-]?{number}", name)
    return float(found[1]) if found and 20 <= float(found[1]) <= 400 else None


def read_timeline(file: MidiFile, first_note_tick: int, bpm: float | None, default_bpm: float) -> Timeline:
    """`bpm` scales the whole tempo map so that the first note is at that tempo."""
    tempos = file.metas(TEMPO, 3)
    beat_us = file.payload_byte(tempos, 0) << 16 | file.payload_byte(tempos, 1) << 8 | file.payload_byte(tempos, 2)
    ticks = np.concatenate([[0.0], tempos["tick"][beat_us > 0]])
    has_tempo = len(ticks) > 1
    beat_s = np.concatenate([[60 / (DEFAULT_BPM if has_tempo else default_bpm)], beat_us[beat_us > 0] / 1e6])
    # Microseconds cannot hold most tempos: 140 is saved as 140.00014, which would drift off the DAW's grid.
    round_s = 60 / np.round(60 / beat_s, 2)
    beat_s = np.where(np.abs(round_s - beat_s) < 1e-6, round_s, beat_s)
    written_bpm = round(60 / float(beat_s[np.searchsorted(ticks, first_note_tick, "right") - 1]), 9)
    bpm = bpm or written_bpm

    if file.division & 0x8000:
        frames = 256 - (file.division >> 8)
        ticks_per_s = (30_000 / 1001 if frames == 29 else frames) * (file.division & 0xFF)
        ticks_per_beat, ticks, beat_s = ticks_per_s * 60 / bpm, np.zeros(1), np.array([60 / bpm])
    else:
        ticks_per_beat, beat_s = file.division, beat_s * written_bpm / bpm
    if not ticks_per_beat:
        raise InputError("its header gives a time division of zero; export it again")

    signatures = file.metas(METER, 2)
    beats, power = file.payload_byte(signatures, 0), file.payload_byte(signatures, 1)
    valid = (beats > 0) & (power <= 6)
    meter_ticks = np.concatenate([[0.0], signatures["tick"][valid]])
    meters = np.concatenate([[[4.0, 4.0]], np.column_stack([beats[valid], 2 ** power[valid]])])
    count, unit = meters[np.searchsorted(meter_ticks, first_note_tick, "right") - 1]
    meter = (int(count), int(unit))
    return Timeline(ticks, beat_s / ticks_per_beat, ticks_per_beat, meter_ticks, meters, bpm, meter, has_tempo)
