"""The tempo and phase of a MIDI clock whose ticks come early, late, twice or not at all."""

from collections import deque

import numpy as np

TICKS_PER_BEAT = 24
_WINDOW = 8 * TICKS_PER_BEAT
_FEW = 8
"""The ticks that it takes to fit a tempo, or to give one up."""
_LEAST_TOLERANCE_S = 0.001
_SILENCE_S = 0.5
_BPM_RANGE = (10.0, 999.0)


class Clock:
    """A straight line through the latest ticks' times. Tick `count` is the last that came."""

    def __init__(self, sample_rate: int, bpm: float = 120.0) -> None:
        self.bpm = bpm
        self.count = 0
        self._rate = sample_rate
        self._ticks: deque[tuple[int, int]] = deque(maxlen=_WINDOW)
        self._strays: list[tuple[int, int]] = []
        self._origin = 0.0
        self._jitter = 0.0
        self._last: int | None = None

    def locked(self, now: int) -> bool:
        """Whether ticks are coming, and enough have come to know the tempo."""
        return len(self._ticks) >= _FEW and not self._silent(now)

    def beat_at(self, sample: int) -> float:
        return (sample - self._origin) / self._period / TICKS_PER_BEAT

    def restart(self, at: int, count: int) -> None:
        """The tick at `at` has this number. The tempo holds until the ticks say otherwise."""
        self.count, self._last, self._strays = count, at, []
        self._ticks.clear()
        self._ticks.append((count, at))
        self._fit()

    def tick(self, at: int) -> None:
        if self._silent(at):
            self.restart(at, round(self.beat_at(at) * TICKS_PER_BEAT))
            return
        self.count, self._last = self.count + 1, at
        if abs(at - self._origin - self.count * self._period) < self._tolerance:
            self._ticks.append((self.count, at))
            self._strays = []
            self._fit()
        else:
            self._strays.append((self.count, at))
            if len(self._strays) == _FEW:
                self._find_again()

    @property
    def _period(self) -> float:
        return 60 * self._rate / self.bpm / TICKS_PER_BEAT

    @property
    def _tolerance(self) -> float:
        return min(max(4 * self._jitter, _LEAST_TOLERANCE_S * self._rate), self._period / 3)

    def _silent(self, now: int) -> bool:
        return self._last is None or now - self._last > _SILENCE_S * self._rate

    def _find_again(self) -> None:
        """Strays that sit on the old grid mean that ticks were lost or doubled. Any others mean a new tempo."""
        lags = np.array([(at - self._origin) / self._period - count for count, at in self._strays])
        slips = np.rint(lags)
        miss = np.sqrt(np.mean((lags - slips) ** 2)) * self._period
        on_grid = miss < max(1.7 * self._jitter, _LEAST_TOLERANCE_S * self._rate / 2)
        if len(self._ticks) >= _FEW and on_grid and np.count_nonzero(np.diff(slips)) <= _FEW / 2:
            self.count += int(slips[-1])
        else:
            self._ticks.clear()
            self._ticks.extend(self._strays)
            self._fit()
        self._strays = []

    def _fit(self) -> None:
        counts, times = np.array(self._ticks, float).T
        middle_count, middle_time = counts.mean(), times.mean()
        if len(counts) >= _FEW:
            counts, times = counts - middle_count, times - middle_time
            spread = counts @ counts
            period = max(counts @ times / spread, 1.0)
            misses = times - period * counts
            self._jitter = float(np.sqrt(misses @ misses / (len(counts) - 2)))
            bpm = min(max(float(self.bpm * self._period / period), _BPM_RANGE[0]), _BPM_RANGE[1])
            doubt = bpm * max(3 * self._jitter / np.sqrt(spread) / period, 1e-4)
            # The roundest tempo that fits, so that jitter never asks for the loops to be made again.
            guesses = (self.bpm, round(bpm), round(2 * bpm) / 2, round(bpm, 1), round(bpm, 2), bpm)
            self.bpm = float(next(guess for guess in guesses if abs(guess - bpm) <= doubt))
        self._origin = float(middle_time - middle_count * self._period)
