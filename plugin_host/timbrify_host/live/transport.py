"""Where the song is: by MIDI clock and song position when a DAW sends them, or else by a tempo of its own."""

from timbrify_host.live.clock import TICKS_PER_BEAT, Clock

POSITION, TICK, START, CONTINUE, STOP = 0xF2, 0xF8, 0xFA, 0xFB, 0xFC
_TICKS_PER_POSITION = 6


class Transport:
    def __init__(self, sample_rate: int) -> None:
        self.sample_rate = sample_rate
        self.bpm = 120.0
        self.beats_per_bar = 4.0
        self.rolling = False
        self.clock = Clock(sample_rate)
        self._anchor = (0, 0.0)
        """A sample, and the beat that falls on it."""
        self.synced = False
        """Whether a DAW's clock moves it: from its start to its stop."""
        self._cue = 0
        """The tick that the DAW will go on from."""
        self._cued = False

    @property
    def samples_per_beat(self) -> float:
        return 60 * self.sample_rate / self.bpm

    def beat_at(self, sample: int) -> float:
        since, beat = self._anchor
        return beat + (sample - since) / self.samples_per_beat if self.rolling else beat

    def sample_at(self, beat: float) -> int:
        return round(self._anchor[0] + (beat - self._anchor[1]) * self.samples_per_beat)

    def set_bpm(self, at: int, bpm: float) -> None:
        """A clock that is ticking wins."""
        if not self.clock.locked(at):
            self._anchor = at, self.beat_at(at)
            self.bpm = self.clock.bpm = bpm

    def locate(self, at: int, beat: float) -> None:
        self._anchor = at, beat

    def roll(self, at: int, beat: float) -> None:
        self._anchor, self.rolling = (at, beat), True

    def halt(self, at: int) -> None:
        self._anchor, self.rolling = (at, self.beat_at(at)), False

    def turns_on(self, message: bytes) -> bool:
        """Whether hearing this will make it start, jump or stop."""
        return message[0] == STOP or (message[0] == TICK and self._cued)

    def hear(self, at: int, message: bytes) -> None:
        """After a start, a continue or a song position, it is the next tick that falls on the place given."""
        status = message[0]
        if status == TICK:
            self._tick(at)
        elif status == STOP:
            if self.synced and not self._cued:
                self._cue = self.clock.count + 1
            self.synced = self._cued = False
            self.halt(at)
        elif status == START:
            self._cue, self.synced, self._cued = 0, True, True
        elif status == CONTINUE and not self.synced:
            self.synced = self._cued = True
        elif status == POSITION and len(message) == 3:
            self._cue, self._cued = (message[2] * 128 + message[1]) * _TICKS_PER_POSITION, self.synced

    def _tick(self, at: int) -> None:
        if self._cued:
            self.clock.restart(at, self._cue)
        else:
            self.clock.tick(at)
        if self.synced:
            self.roll(at, self._cue / TICKS_PER_BEAT if self._cued else self.clock.beat_at(at))
        else:
            self.locate(at, self.beat_at(at))
        self.bpm, self._cued = self.clock.bpm, False
