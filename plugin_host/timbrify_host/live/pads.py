"""A loop pad: audio that starts and stops on the bar, and stays on the transport's grid.

Audio is never resampled, so it keeps its pitch. When it has drifted from the grid, or was made for another tempo, a new
reading of it takes over just before the next sixteenth note, as a beat slicer would.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import soundfile

from timbrify.arrays import Audio
from timbrify.playback.expression import Ramps
from timbrify_host.live.transport import Transport

State = Literal["stopped", "starting", "playing", "stopping"]

HEADROOM = 0.5
"""Loops are mastered to full scale, and several play at once."""
_SLICE_BEATS = 0.25
_FADE_S = 0.004
_QUICK_FADE_S = 0.0005
_DRIFT_S = 0.0015
_JUMP_BEATS = 0.1
"""A transport that is this far from where it was going has jumped."""


class Clip(NamedTuple):
    audio: Audio
    beats: int


@dataclass(frozen=True)
class ClipFile:
    """Stands for a `Clip` on the way to the audio process, which reads it beside the audio thread."""

    path: Path
    beats: int

    def read(self) -> Clip:
        return Clip(soundfile.read(self.path, dtype="float32", always_2d=True)[0].T, self.beats)


@dataclass
class _Reading:
    clip: Clip
    zero: int
    """A sample at which the clip's first one would play."""
    fade: Ramps

    def add(self, out: Audio, now: int, gain: float | Audio) -> None:
        audio, frames = self.clip.audio, out.shape[1]
        start = (now - self.zero) % audio.shape[1]
        piece = audio[:, start : start + frames]
        if piece.shape[1] < frames:
            piece = np.hstack([piece, audio[:, np.arange(frames - piece.shape[1]) % audio.shape[1]]])
        out += piece * (gain if self.fade.samples[-1] <= now else gain * self.fade.over(now, now + frames))


class Pad:
    def __init__(self, transport: Transport) -> None:
        self.state: State = "stopped"
        self.origin = 0.0
        """The beat that it was launched on."""
        self.volume = 1.0
        self._transport = transport
        self._clip: Clip | None = None
        self._next: Clip | None = None
        self._reading: _Reading | None = None
        self._leaving: list[_Reading] = []
        self._gain = HEADROOM
        self._expected: float | None = None
        """The beat that the next block will start on, if the transport goes straight on."""

    def load(self, clip: Clip, *, same_music: bool) -> None:
        """While it plays, the same music at a new tempo comes in on the next sixteenth, and other music on the bar."""
        if self.state == "stopped" or self._clip is None or (same_music and self._next is None):
            self._clip, self._next = clip, None
        else:
            self._next = clip

    def launch(self) -> None:
        self.state = "playing" if self.state in ("playing", "stopping") else "starting"

    def stop(self) -> None:
        self.state = "stopping" if self.state in ("playing", "stopping") else "stopped"

    def cut(self, at: int) -> None:
        """Stop without waiting for the bar."""
        self.state, self._expected = "stopped", None
        self._clip, self._next = self._next or self._clip, None
        self._leave(at, at + self._samples(_FADE_S))

    def clear(self, at: int) -> None:
        self.cut(at)
        self._clip = None

    def render(self, out: Audio, now: int) -> None:
        frames = out.shape[1]
        if self.state != "stopped" and self._clip and self._transport.rolling:
            self._follow(now, now + frames)
        else:
            self._leave(now, now + self._samples(_FADE_S))
            self._expected = None
        gain: float | Audio = HEADROOM * self.volume
        if gain != self._gain:
            gain, self._gain = np.linspace(self._gain, gain, frames, dtype=np.float32), HEADROOM * self.volume
        for reading in (*self._leaving, self._reading):
            if reading:
                reading.add(out, now, gain)
        if self._leaving:
            self._leaving = [reading for reading in self._leaving if reading.fade.samples[-1] > now + frames]

    def _follow(self, now: int, end: int) -> None:
        """Look a fade ahead of the block, so that a change is complete when the beat's attack comes."""
        transport, fade = self._transport, self._samples(_FADE_S)
        first, last = transport.beat_at(now + fade), transport.beat_at(end + fade)
        if self._expected is None or abs(first - self._expected) > _JUMP_BEATS:
            beat = transport.beat_at(now)
            bar = round(beat / transport.beats_per_bar) * transport.beats_per_bar
            if beat - 1e-6 <= bar <= first:
                self._turn(bar)
            if self.state in ("playing", "stopping"):
                self._read_from(beat, now, now + self._samples(_QUICK_FADE_S))
        else:
            first = self._expected
        self._expected = max(first, last)
        for step in range(math.floor(first / _SLICE_BEATS) + 1, math.floor(last / _SLICE_BEATS) + 1):
            beat = step * _SLICE_BEATS
            start = max(transport.sample_at(beat) - fade, now)
            if beat % transport.beats_per_bar == 0:
                self._turn(beat)
            if self.state in ("stopped", "starting"):
                self._leave(start, start + fade)
            elif self._strayed(beat):
                self._read_from(beat, start, start + fade)

    def _turn(self, bar: float) -> None:
        """Do what was waiting for the bar line."""
        self._clip, self._next = self._next or self._clip, None
        if self.state == "starting":
            self.state, self.origin = "playing", bar
        elif self.state == "stopping":
            self.state = "stopped"

    def _zero(self, clip: Clip, beat: float) -> int:
        share = (beat - self.origin) % clip.beats / clip.beats
        return self._transport.sample_at(beat) - round(share * clip.audio.shape[1])

    def _strayed(self, beat: float) -> bool:
        if self._reading is None or self._reading.clip is not self._clip:
            return True
        frames = self._reading.clip.audio.shape[1]
        drift = (self._zero(self._reading.clip, beat) - self._reading.zero) % frames
        return min(drift, frames - drift) > self._samples(_DRIFT_S)

    def _read_from(self, beat: float, start: int, stop: int) -> None:
        self._leave(start, start + self._samples(_FADE_S))
        if self._clip:
            self._reading = _Reading(self._clip, self._zero(self._clip, beat), _ramp(start, stop, 0.0, 1.0))

    def _leave(self, start: int, stop: int) -> None:
        if self._reading:
            self._reading.fade = _ramp(start, stop, float(self._reading.fade.at(start)), 0.0)
            self._leaving.append(self._reading)
            self._reading = None

    def _samples(self, seconds: float) -> int:
        return round(seconds * self._transport.sample_rate)


def _ramp(start: int, stop: int, first: float, last: float) -> Ramps:
    return Ramps(np.array([start, stop], float), np.array([first, last]))
