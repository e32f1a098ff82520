"""MIDI that comes on another thread than the audio, and with no place in a block."""

import time
from collections import deque

import mido

from timbrify.arrays import Audio
from timbrify_host.live.stage import Stage

_REMEMBERED_S = 0.1


class Inbox:
    """Stamps MIDI as it arrives and plays it exactly one block later, so that notes keep their spacing."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[float, bytes]] = deque(maxlen=16_384)
        self._now = 0
        self._zeros_s: deque[float] = deque()
        """When sample zero was, by each recent callback. They come late but never early, so the earliest is right."""

    def receive(self, message: mido.Message) -> None:
        self._waiting.append((time.perf_counter(), bytes(message.bin())))

    def play(self, stage: Stage, frames: int) -> Audio:
        rate, now = stage.sample_rate, self._now
        self._zeros_s.append(time.perf_counter() - now / rate)
        if len(self._zeros_s) > max(_REMEMBERED_S * rate / frames, 4):
            self._zeros_s.popleft()
        zero_s = min(self._zeros_s)
        events = []
        while self._waiting and (offset := round((self._waiting[0][0] - zero_s) * rate) - now) < 0:
            events.append((max(offset + frames, 0), self._waiting.popleft()[1]))
        self._now += frames
        return stage.process(now, frames, events)
