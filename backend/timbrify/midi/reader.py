"""A MIDI file to a `Score`."""

from collections import defaultdict
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import numpy as np

from timbrify.errors import InputError
from timbrify.midi import limits, smf
from timbrify.midi.channel import NO_PROGRAM, Channel
from timbrify.midi.notes import HIT_S, Notes, most_at_once, play_keys
from timbrify.midi.parts import Part, read_parts
from timbrify.midi.timing import DEFAULT_BPM, bpm_in_name, read_timeline
from timbrify.score import NOTE, Expression, Score, Track

LONGEST_REST_S = 30.0
"""An end of track further than this from the last note is a slip, not a rest."""
MOST_LANES = 256
MOST_LANE_STEPS = 20_000_000

Played = list[tuple[Channel, Notes]]


def read_midi(path: str | PathLike[str], bpm: float | None = None) -> Score:
    """Read a Standard MIDI File of any type. `bpm` replaces its opening tempo, and later changes keep their ratio."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            return parse_midi(file.read(limits.FILE_BYTES.most + 1), bpm, name=path.stem)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def parse_midi(data: bytes, bpm: float | None = None, *, name: str = "") -> Score:
    """As `read_midi`, from bytes. A clip with no tempo takes one from its `name`, or else 120."""
    file = smf.decode(data)
    onsets = file.events["tick"][smf.is_note_on(file.events)]
    first_tick, last_tick = (int(onsets[0]), int(onsets[-1])) if len(onsets) else (0, 0)
    named_bpm = bpm_in_name(name)
    timeline = read_timeline(file, first_tick, bpm, named_bpm or DEFAULT_BPM)
    limits.MINUTES.check(float(timeline.seconds(last_tick)) / 60)
    warnings = list(file.warnings)
    assumed = not (bpm or timeline.has_tempo or file.division & 0x8000)
    if assumed:
        source = "taken from its name" if named_bpm else "assumed"
        warnings.append(f"The file has no tempo: {timeline.bpm:g} bpm was {source}. Set another with --bpm.")

    key_ticks = file.events["tick"][file.events["status"] < smf.KEY_PRESSURE]
    ends_s = np.minimum(timeline.seconds(file.end_ticks), timeline.seconds(key_ticks.max(initial=0)) + LONGEST_REST_S)

    parts = read_parts(file, timeline)
    sounds: dict[tuple[tuple[int, int, int], int, bool], Played] = defaultdict(list)
    for part in parts:
        times_s = timeline.seconds(part.events["tick"])
        notes = play_keys(part.events, times_s, part.channel, ends_s[part.track], ends_s.max())
        for program, drums, chosen in _by_sound(part.channel, notes):
            sounds[part.player, program, drums].append((part.channel, chosen))
        limits.TRACKS.check(len(sounds))
    _check_load([(drums, notes) for (_, _, drums), played in sounds.items() for _, notes in played])

    names = _names(parts)
    tracks = tuple(
        _track(names[player], program, drums, played, warnings) for (player, program, drums), played in sounds.items()
    )
    last_s = max((float(track.notes["end_s"].max()) for track in tracks), default=0.0)
    length_s = float(timeline.seconds(max(file.end_ticks)))
    loop_s = timeline.whole_bars_s(last_tick, length_s if length_s <= last_s + LONGEST_REST_S else last_s)
    return Score(tracks, timeline.bpm, timeline.meter, loop_s, assumed, tuple(dict.fromkeys(warnings)))


def _by_sound(channel: Channel, notes: Notes) -> Iterator[tuple[int, bool, Notes]]:
    """The notes under each program, in order of first use."""
    programs, drums = channel.program_at(notes["start_s"]), channel.drums_at(notes["start_s"])
    sounds = programs * 2 + drums
    for first in np.sort(np.unique(sounds, return_index=True)[1]):
        yield int(programs[first]), bool(drums[first]), notes.compress(sounds == sounds[first])


def _check_load(parts: list[tuple[bool, Notes]]) -> None:
    """A drum hit counts only as it is struck, since drum machines often leave out note-offs."""
    if parts:
        start_s = np.concatenate([notes["start_s"] for _, notes in parts])
        end_s = np.concatenate([notes["start_s"] + HIT_S if drums else notes["end_s"] for drums, notes in parts])
        limits.MINUTES.check(end_s.max() / 60)
        limits.POLYPHONY.check(most_at_once(start_s, end_s))


def _names(parts: list[Part]) -> dict[tuple[int, int, int], str]:
    """A track with several instruments, as in a type 0 file, bears the song's name and not theirs."""
    players = defaultdict(set)
    for part in parts:
        players[part.track].add(part.player)
    return {part.player: part.name if len(players[part.track]) == 1 else "" for part in reversed(parts)}


def _track(name: str, program: int, drums: bool, played: Played, warnings: list[str]) -> Track:
    """Notes with a tuning or an aftertouch of their own each get a lane: a channel number past MIDI's sixteen."""
    expression: dict[int, Expression] = {channel.number: channel.expression() for channel, _ in played}
    for channel, notes in () if drums else played:
        cents = np.round(100 * channel.scale_tuning_at(notes["start_s"], notes["key"])).astype(int)
        pressed = np.where(channel.pressed(notes["key"]), notes["key"].astype(int) + 1, 0)
        lanes = cents * 256 + pressed
        notes["key"] = np.clip(notes["key"] + channel.transposition_at(notes["start_s"]), 0, 127)
        own, free = np.unique(lanes[lanes != 0]).tolist(), max(15, *expression) + 1
        if free + len(own) > MOST_LANES or len(own) * len(channel.settings) > MOST_LANE_STEPS:
            warnings.append("Skipped scale tuning and polyphonic aftertouch: there is too much of them.")
            continue
        for number, lane in enumerate(own, free):
            expression[number] = channel.expression(lane // 256 / 100, lane % 256 - 1 if lane % 256 else None)
            notes["channel"][lanes == lane] = number

    notes = np.concatenate([notes for _, notes in played], dtype=NOTE)
    notes = notes.take(np.argsort(notes["start_s"], kind="stable"))
    glide_s = played[0][0].glide_s(notes["start_s"])
    if glide_s is None and not drums and played[0][0].portamento_at(notes["start_s"]).any():
        warnings.append("Skipped portamento on a polyphonic channel. To slide between notes, use --glide.")
    return Track(name, notes, None if program == NO_PROGRAM else program, drums, expression, glide_s)
