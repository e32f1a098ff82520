"""Standard MIDI files, as people really save them, to and from `Score`."""

from timbrify.midi.reader import parse_midi, read_midi
from timbrify.midi.writer import encode_midi, write_midi

__all__ = ["encode_midi", "parse_midi", "read_midi", "write_midi"]
