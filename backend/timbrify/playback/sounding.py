"""One voice, and what is due to happen to it."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from timbrify.arrays import Audio
from timbrify.codec.voice import BEND, LEFT, RIGHT, Voice
from timbrify.playback.expression import Controls, Ramps

NEVER = sys.maxsize
_STEPS = np.linspace(0, 1, 33)
_RAISED_COSINE = 0.5 + 0.5 * np.cos(np.pi * _STEPS)


@dataclass(eq=False)
class Sounding:
    """Times are in samples from the start of the performance, so nothing depends on where blocks begin."""

    make_voice: Callable[[], Voice | None]
    """Called at the first render, so that a note that is stolen at once costs nothing."""
    key: int
    channel: int
    start: int
    held: list[int]
    """The keys that hold it, oldest first. In mono mode it follows the last."""
    struck_at: int
    """When a key last started it or took it over."""
    release_at: int = NEVER
    choke_at: int = NEVER
    bend_until: int = NEVER
    """From here on it keeps the bend that it has, because its channel will pass to another note."""
    glide: Ramps | None = None
    """Semitones from `key`."""
    fade: Ramps | None = None
    done: bool = False
    _voice: Voice | None = field(default=None, init=False)
    _last_bend: float | None = field(default=None, init=False)

    @property
    def leaving(self) -> bool:
        return self.fade is not None or self.choke_at != NEVER

    def pitch_at(self, sample: int) -> float:
        return self.key + (float(self.glide.at(sample)) if self.glide else 0.0)

    def glide_to(self, key: int, at: int, duration: int) -> None:
        """Turn towards `key` from wherever the pitch is at `at`."""
        past = self.glide or Ramps(np.zeros(0), np.zeros(0))
        before = past.samples < at
        self.glide = Ramps(
            np.append(past.samples[before], (at, at + duration)),
            np.append(past.values[before], (self.pitch_at(at) - self.key, key - self.key)),
        )

    def slide_from(self, pitch: float, duration: int) -> None:
        """Begin at `pitch` and glide to its own key."""
        self.glide = Ramps(np.array([self.start, self.start + duration], float), np.array([pitch - self.key, 0.0]))

    def fade_out(self, at: int, duration: int) -> None:
        self.fade = Ramps(at + duration * _STEPS, _RAISED_COSINE)

    def render(self, out: Audio, controls: Controls, now: int) -> None:
        """Add the block that begins at sample `now` into `out`, under its channel's `controls`."""
        if self._voice is None and self.choke_at > self.start:
            self._voice = self.make_voice()
        if self._voice is None:
            self.done = True
            return
        end = now + out.shape[1]
        silent_at = int(self.fade.samples[-1]) if self.fade else NEVER
        position, stop = max(self.start, now), min(end, silent_at)
        controls = self._own(controls, now, position, stop)
        for at, action in sorted([(self.release_at, "release"), (self.choke_at, "choke")]):
            if position <= at < stop:
                self._voice.render(out, controls, position - now, at - now)
                getattr(self._voice, action)()
                position = at
        self._voice.render(out, controls, position - now, stop - now)
        if self._voice.done or silent_at <= end:
            self.done, self._voice = True, None  # a flood of short notes must not keep its buffers for a whole block

    def _own(self, controls: Controls, now: int, start: int, stop: int) -> Controls:
        """The channel's controls with this voice's glide, fade and kept bend, valid from `start` to `stop`."""
        fading = self.fade is not None and self.fade.samples[0] < stop
        if self.glide is None and not fading and self.bend_until >= stop:
            return controls
        own, span = np.empty_like(controls), slice(start - now, stop - now)
        own[:, span] = controls[:, span]
        if self.bend_until < stop:
            since = max(self.bend_until, start) - now
            if self._last_bend is None:
                self._last_bend = float(controls[BEND, since])
            own[BEND, since : span.stop] = self._last_bend
        if self.glide:
            own[BEND, span] += self.glide.over(start, stop)
            current = max(int(np.searchsorted(self.glide.samples, stop)) - 1, 0)
            self.glide = Ramps(self.glide.samples[current:], self.glide.values[current:])
        if self.fade:
            gain = self.fade.over(start, stop)
            own[LEFT, span] *= gain
            own[RIGHT, span] *= gain
        return own
