"""Sixteen channels of MIDI, played as they come by the players that an offline render uses."""

from collections import defaultdict, deque
from dataclasses import replace

from timbrify.arrays import Audio
from timbrify.midi import smf
from timbrify.midi.channel import LONGEST_GLIDE_S
from timbrify.midi.parts import MPE_MEMBER_BEND_RANGE
from timbrify.midi.settings import Kind, Parameters
from timbrify.playback.player import Player
from timbrify.playback.tracks import note_seed
from timbrify_host.live.controllers import AUDIBLE, Controllers
from timbrify_host.live.keyboard import Keyboard

CHANNELS = range(16)
_MOST_STRIKES = 16
"""Of one key with no note-off between, as drum machines send them."""


class Keys:
    """A channel with no sound of its own plays the first channel's. A note ends in the sound that it began in."""

    def __init__(self, sample_rate: int) -> None:
        self._rate = sample_rate
        self._sounds: dict[int, Keyboard] = {}
        self._channels = [Controllers(sample_rate) for _ in CHANNELS]
        self._homes = list(CHANNELS)
        """The channel whose sound and player each one uses: in an MPE zone, the master's."""
        self._current: dict[int, tuple[tuple[object, ...], Player]] = {}
        self._players: list[Player] = []
        self._down: list[defaultdict[int, deque[Player]]] = [defaultdict(deque) for _ in CHANNELS]
        self._pedalled: list[dict[int, list[Player]]] = [{} for _ in CHANNELS]
        self._caught: list[set[int]] = [set() for _ in CHANNELS]
        self._shifts: list[dict[int, int]] = [{} for _ in CHANNELS]

    @property
    def voices(self) -> int:
        return sum(len(player.voices) for player in self._players)

    @property
    def homes(self) -> tuple[int, ...]:
        return tuple(self._homes)

    def sound(self, channel: int) -> Keyboard | None:
        return self._sounds.get(channel)

    def set_sound(self, channel: int, keyboard: Keyboard) -> None:
        self._sounds[channel] = keyboard

    def hear(self, at: int, message: bytes) -> None:
        """Play one channel message."""
        family, channel, number, value = message[0] & 0xF0, message[0] & 15, message[1], message[-1]
        if family == smf.NOTE_ON and value:
            self._press(at, channel, number, value)
        elif family in (smf.NOTE_ON, smf.NOTE_OFF):
            self._lift(at, channel, number)
        elif family == smf.BEND:
            self._set(at, channel, Kind.BEND, (value * 128 + number - 8192) / 8192)
        elif family in (smf.PRESSURE, smf.KEY_PRESSURE):
            self._set(at, channel, Kind.PRESSURE, value)
        elif family == smf.CONTROL:
            parameters = self._channels[channel].parameters
            decoded = parameters.decode(number, value) if number in Parameters.CONTROLLERS else None
            self._set(at, channel, *(decoded or (number, value)))

    def silence(self, at: int, *, at_once: bool = False) -> None:
        """Lift every key and pedal. `at_once` also cuts the tails, and resets the wheels."""
        for channel in CHANNELS:
            controllers = self._channels[channel]
            controllers.values |= {Kind.SUSTAIN: 0, Kind.SOSTENUTO: 0}
            if at_once:
                controllers.reset()
                controllers.moved()
        for channel in CHANNELS:
            self._end_notes(at, channel, cut=at_once)

    def drop(self) -> None:
        """Forget every voice."""
        self._current, self._players = {}, []

    def render(self, out: Audio, now: int) -> None:
        sounding = {voice.channel for player in self._players for voice in player.voices}
        controls = {channel: self._channels[channel].controls(out.shape[1]) for channel in sounding}
        for player in self._players:
            for voice in player.voices:
                voice.render(out, controls[voice.channel], now)
            player.drop_finished()
        self._players = [player for player in self._players if player.voices]

    def _press(self, at: int, channel: int, key: int, velocity: int) -> None:
        if (player := self._player(channel)) is None:
            return
        controllers, strikes = self._channels[channel], self._down[channel][key]
        if len(strikes) == _MOST_STRIKES:
            self._let_go(at, channel, key, strikes.popleft())
        for held in self._pedalled[channel].pop(key, ()):
            self._let_go(at, channel, key, held)
        voices = (voice for each in self._players for voice in each.voices if voice.channel == channel)
        if not any(voice.held or not controllers.mpe for voice in voices):  # An MPE note's tail keeps its own bend.
            controllers.jump()
        if not strikes:
            shift = 0 if player.instrument.kit else round(controllers[Kind.COARSE_TUNING])
            self._shifts[channel][key] = min(max(key + shift, 0), 127)
        strikes.append(player)
        sounded = self._shifts[channel][key]
        player.press(at, sounded, velocity, channel, note_seed(0, at / self._rate, sounded, channel))
        if player not in self._players:
            self._players.append(player)

    def _lift(self, at: int, channel: int, key: int) -> None:
        if strikes := self._down[channel].get(key):
            player = strikes.popleft()
            if self._held(channel, key):
                self._pedalled[channel].setdefault(key, []).append(player)
            else:
                self._let_go(at, channel, key, player)

    def _let_go(self, at: int, channel: int, key: int, player: Player) -> None:
        player.lift(at, self._shifts[channel][key], channel)

    def _held(self, channel: int, key: int) -> bool:
        controllers = self._channels[channel]
        return controllers.pedal(Kind.SUSTAIN) or (key in self._caught[channel] and controllers.pedal(Kind.SOSTENUTO))

    def _follow_pedals(self, at: int, channel: int, *, regardless: bool = False) -> None:
        pedalled = self._pedalled[channel]
        for key in [key for key in pedalled if regardless or not self._held(channel, key)]:
            for player in pedalled.pop(key):
                self._let_go(at, channel, key, player)

    def _end_notes(self, at: int, channel: int, *, cut: bool) -> None:
        for key, strikes in self._down[channel].items():
            while strikes:
                self._lift(at, channel, key)
        self._follow_pedals(at, channel, regardless=cut)
        for player in self._players if cut else ():
            for voice in player.voices:
                if voice.channel == channel:
                    voice.choke_at = min(voice.choke_at, at)

    def _set(self, at: int, channel: int, kind: int, value: float) -> None:
        controllers, home = self._channels[channel], self._homes[channel]
        reached = [each for each in CHANNELS if channel in (each, self._homes[each])]
        if kind == Kind.BEND_RANGE and home != channel:
            reached = [each for each in CHANNELS if self._homes[each] == home != each]
            for member in reached:
                self._channels[member].values[kind] = value
        elif kind == Kind.SOSTENUTO and value >= 64 > controllers[kind]:
            for each in reached:
                self._caught[each] = {key for key, strikes in self._down[each].items() if strikes}
        elif kind == Kind.RESET_CONTROLLERS:
            controllers.reset()
        elif kind == Kind.MPE_MEMBERS and channel in (0, 15):
            self._set_zone(channel, min(int(value), 15))
        elif kind in (Kind.MONO, Kind.POLY):
            controllers.values[Kind.MONO] = kind == Kind.MONO
        if kind != Kind.MONO:
            controllers.values[kind] = value
        for each in reached:
            if kind in AUDIBLE or kind == Kind.RESET_CONTROLLERS:
                self._channels[each].moved()
            if kind in (Kind.SUSTAIN, Kind.SOSTENUTO, Kind.RESET_CONTROLLERS):
                self._follow_pedals(at, each)
            elif kind == Kind.ALL_SOUND_OFF or Kind.ALL_NOTES_OFF <= kind <= Kind.POLY:
                self._end_notes(at, each, cut=kind == Kind.ALL_SOUND_OFF)

    def _set_zone(self, master: int, size: int) -> None:
        zone = range(1, size + 1) if master == 0 else range(15 - size, 15)
        self._homes[master], self._channels[master].master = master, None
        self._channels[master].mpe = size > 0
        for number, member in enumerate(self._channels):
            if number in zone:
                self._homes[number], member.master, member.mpe = master, self._channels[master], True
                member.values[Kind.BEND_RANGE] = MPE_MEMBER_BEND_RANGE
            elif self._homes[number] == master != number:
                self._homes[number], member.master, member.mpe = number, None, False
                del member.values[Kind.BEND_RANGE]
            member.moved()

    def _player(self, channel: int) -> Player | None:
        """A new one whenever the sound or the voice mode has changed. The old one plays out what it holds."""
        home = self._homes[channel]
        controllers, keyboard = self._channels[home], self._sounds.get(home) or self._sounds.get(0)
        if keyboard is None:
            return None
        glide_s = keyboard.glide_s
        if controllers[Kind.MONO] and not controllers.mpe:
            glide_s = LONGEST_GLIDE_S * (controllers[Kind.PORTAMENTO_TIME] / 127) ** 2
            glide_s *= controllers.pedal(Kind.PORTAMENTO)
        recipe = keyboard, glide_s, controllers.mpe
        if home not in self._current or self._current[home][0] != recipe:
            player = Player(replace(keyboard, glide_s=glide_s), self._rate, controllers.mpe, keyboard.envelope)
            self._current[home] = recipe, player
        return self._current[home][1]
