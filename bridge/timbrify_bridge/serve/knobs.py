"""The live knobs, as OSC verbs and as MIDI controllers."""

from timbrify.errors import InputError
from timbrify.knobs import KNOBS, MORPH, MORPH_CONTROLLER, position_of, read_knobs
from timbrify.midi import smf
from timbrify_bridge.serve.desk import Desk
from timbrify_bridge.serve.sounds import Sounds
from timbrify_bridge.serve.tickets import Ticket

_BY_CONTROLLER = {knob.controller: name for name, knob in KNOBS.items()} | {MORPH_CONTROLLER: MORPH}


class Knobs:
    def __init__(self, desk: Desk, sounds: Sounds) -> None:
        self._desk, self._sounds = desk, sounds

    def hear(self, midi: bytes) -> None:
        """An MPE note's controller 74 is that note's own, and must not move the whole sound."""
        family, channel = midi[0] & 0xF0, midi[0] & 15
        home = self._desk.report.homes[channel]
        if family == smf.NOTE_ON and midi[2]:
            self._sounds.note_played(home + 1, midi[1], midi[2])
        elif family == smf.CONTROL and home == channel and (name := _BY_CONTROLLER.get(midi[1])):
            self._sounds.set_knobs(channel + 1, {name: position_of(midi[2] / 127, name)})

    # Verbs

    def turn(self, ticket: Ticket, channel: int = 1, **knobs: float) -> str:
        self._sounds.set_knobs(channel, knobs)
        return ""

    def set_all(self, ticket: Ticket, positions: str = "", channel: int = 1) -> str:
        try:
            knobs = read_knobs(positions, tracks=False)
        except InputError as error:
            raise InputError(f"Bad knobs: {error}.") from error
        return self.turn(ticket, channel, **dict.fromkeys(KNOBS, 0.0) | knobs)
