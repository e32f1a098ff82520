"""Which voices sound when keys go down and up: polyphony, re-struck keys, mono glide and choking."""

from collections import Counter
from collections.abc import Callable
from functools import cache, partial

from timbrify.instrument import Instrument
from timbrify.playback.envelope import Envelope
from timbrify.playback.expression import CORNER_S, STEP_S
from timbrify.playback.sounding import Sounding

POLYPHONY = 64
MIN_HOLD_S = 0.04
"""A shorter note, even one of no length, is a hit of this length."""
CHORD_S = 0.03
"""Keys that go down this close together are a chord."""
LOW_KEY = 55
"""Below this key, two voices of one pitch would add or cancel by their phases, so the older one leaves at once."""
QUICK_FADE_S = 0.01
SLOW_FADE_S = 0.25
KICKS = (35, 36)
DRUM_LAYERS = 4
"""The hits of one drum or cymbal that may ring together."""
EXCLUSIVE_GROUPS = ((42, 44, 46), (71, 72), (73, 74), (78, 79), (80, 81), (29, 30), (86, 87))
"""General MIDI 2's hi-hats, whistles, guiros, cuicas, triangles, scratches and surdos: one of each sounds at a time."""
_GROUP_OF = {key: group for group in EXCLUSIVE_GROUPS for key in group}


class Player:
    """One instrument's voices. Give it keys in order of time, in samples, then render `voices` up to that time."""

    def __init__(
        self,
        instrument: Instrument,
        sample_rate: int,
        mpe: bool = False,
        envelope: Callable[[int], Envelope] | None = None,
    ) -> None:
        """`envelope` gives each key's, for a caller that has no time to read them from the latents."""
        self.instrument = instrument
        self.sample_rate = sample_rate
        self.voices: list[Sounding] = []
        self._playing: list[Sounding] = []
        self._stolen: Counter[tuple[int, int]] = Counter()
        self._mpe = mpe
        self._mono = instrument.glide_s is not None and not instrument.kit
        self._glide = self._samples(max(instrument.glide_s or 0.0, 0.002))
        self._envelope = envelope or cache(partial(Envelope.of, instrument))

    def press(self, at: int, key: int, velocity: int, channel: int, seed: int) -> None:
        """Start a note. In mono mode a held voice glides to it instead, unless it has died or has this key."""
        line = self._line_for(at, key, channel) if self._mono else None
        if line and line.held[-1] != key and self._alive(line, at):
            line.held.append(key)
            line.struck_at = at
            line.glide_to(key, at, self._glide)
            return
        make_voice = partial(self.instrument.voice, key, velocity, self.sample_rate, seed)
        voice = Sounding(make_voice, key, channel, at, held=[], struck_at=at)
        if line:
            voice.held, line.held = line.held, []
            voice.slide_from(line.pitch_at(at), self._glide)
        for old in self.make_way(at, key, channel):
            voice.held += old.held
        voice.held.append(key)
        if len(self._playing) >= POLYPHONY:
            self._steal(at)
        self._playing.append(voice)
        self.voices.append(voice)

    def lift(self, at: int, key: int, channel: int) -> None:
        """Let a key go. A key that was pressed twice sounds until it is lifted twice."""
        if self._stolen[channel, key]:
            self._stolen[channel, key] -= 1
            return
        voice = next((voice for voice in self._playing if voice.channel == channel and key in voice.held), None)
        if voice is None:
            return
        following = voice.held[-1]
        voice.held.remove(key)
        if not voice.held:
            voice.release_at = max(at, voice.start + self._samples(MIN_HOLD_S))
            if self._mpe:
                voice.bend_until = max(at - self._samples(STEP_S + CORNER_S[-1]), voice.start)
        elif voice.held[-1] != following:
            voice.glide_to(voice.held[-1], at, self._glide)

    def make_way(self, at: int, key: int, channel: int) -> list[Sounding]:
        """End the voices that a new note on `key` replaces, and return those whose keys it takes over."""
        if self.instrument.kit:
            self._make_way_for_drum(at, key)
            replaced = []
        else:
            replaced = [old for old in self._playing if old.channel == channel and self._replaces(key, old)]
        for old in replaced:
            fade_s = QUICK_FADE_S if self._mono or key < LOW_KEY else SLOW_FADE_S
            old.fade_out(at, self._samples(max(fade_s, self._envelope(key).attack_s)))
        self._playing = [voice for voice in self._playing if not voice.leaving]
        return replaced

    def drop_finished(self) -> None:
        """Forget the voices that ended in the last block."""
        self.voices = [voice for voice in self.voices if not voice.done]
        self._playing = [voice for voice in self._playing if not voice.done or (voice.held and not self.instrument.kit)]

    def _replaces(self, key: int, old: Sounding) -> bool:
        return old.held[-1] == key if old.held else self._mono or old.key == key

    def _alive(self, voice: Sounding, at: int) -> bool:
        return not voice.done and at - voice.start < self._envelope(voice.key).life_s * self.sample_rate

    def _make_way_for_drum(self, at: int, key: int) -> None:
        for old in self._playing:
            if old.key in _GROUP_OF.get(key, ()) and old.start < at:
                old.choke_at = at
        ringing = [old for old in self._playing if old.key == key and not old.leaving]
        layers, fade_s = (1, QUICK_FADE_S) if key in KICKS else (DRUM_LAYERS, SLOW_FADE_S)
        if len(ringing) >= layers:
            ringing[0].fade_out(at, self._samples(fade_s))

    def _line_for(self, at: int, key: int, channel: int) -> Sounding | None:
        """The held voice nearest in pitch. The notes of a chord never take each other's, so all of them sound."""
        settled = at - self._samples(CHORD_S)
        lines = [v for v in self._playing if v.channel == channel and v.held and v.struck_at <= settled]
        return min(lines, key=lambda voice: abs(voice.held[-1] - key), default=None)

    def _steal(self, at: int) -> None:
        """Choke the voice that was let go first, or else the oldest but the bass note."""
        bass = min(self._playing, key=lambda voice: voice.key)
        victim = min(self._playing, key=lambda voice: (not voice.done, voice.release_at, voice is bass, voice.start))
        victim.choke_at = at
        self._playing.remove(victim)
        self._stolen.update((victim.channel, key) for key in victim.held)

    def _samples(self, seconds: float) -> int:
        return round(seconds * self.sample_rate)
