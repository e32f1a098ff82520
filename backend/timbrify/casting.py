"""Which instrument plays each track of a score."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from timbrify.errors import InputError
from timbrify.knobs import HALF_WAY, split_name
from timbrify.midi.general_midi import program_name
from timbrify.requests import ExportRequest, RenderRequest
from timbrify.score import Track
from timbrify.threads import Map
from timbrify.whole_files import safe_name

if TYPE_CHECKING:
    from timbrify.instrument import Instrument

_NO_INSTRUMENTS_NAME = re.compile(
    r"(\W|\d|_|midi|track|clip|untitled|unnamed|channel|pattern|inst(rument)?|region|staff|new|out)*|.*\ufffd.*", re.I
)


@dataclass(frozen=True)
class Sound:
    """Where an instrument comes from: words, an example or a preset."""

    words: str | None = None
    like: Path | None = None
    preset: Path | None = None
    kit: bool | None = None
    """`None` leaves it to the words."""

    def __str__(self) -> str:
        return f"like {self.like.name}" if self.like else self.preset.name if self.preset else str(self.words)


@dataclass(frozen=True)
class Role:
    """A track, named as its stem will be, and what plays it."""

    track: Track
    sound: Sound
    instrument: Instrument


Make = Callable[[Sound], "Instrument"]


def label(track: Track) -> str:
    return track.name or (
        "drums" if track.drums else "" if track.program is None else program_name(track.program, False)
    )


def cast(
    tracks: Sequence[Track], request: RenderRequest, make: Make, progress: Callable[[float], None], over: Map = map
) -> list[Role]:
    """A track's own option wins, then the request's timbre, then the track's program, then its name.

    Knobs and the morph are for the tracks that play the request's timbre, or with none for all but the drums.
    """
    chosen = chosen_sounds(tracks, request)
    progress(0.0)
    led = [number for number, track in enumerate(tracks) if not track.drums] or list(range(len(tracks)))
    others = {number: track for number, track in enumerate(tracks) if number not in chosen}
    if others and (request.timbre or request.like or request.preset):
        sound = Sound(request.timbre, request.like, request.preset)
        # A kit goes to the drum tracks and any other sound to the rest, unless the file has no such track.
        sound = _as_kit(sound, make) if all(track.drums for track in tracks) else sound
        suited = [number for number, track in others.items() if track.drums == make(sound).kit]
        if not any(track.drums == make(sound).kit for track in tracks):
            suited = list(others)
        chosen |= dict.fromkeys(suited, sound)
        led = suited or led
    glide_s = None if request.glide is None else request.glide / 1000
    knobs = _knobs(tracks, request, led)

    def role(number: int) -> Role:
        track = tracks[number]
        if number in chosen:
            sound = _as_kit(chosen[number], make) if track.drums else chosen[number]
        else:
            sound = _own_sound(track, make)
        instrument = shaped(make(sound), morph_sound(request) if number in led else None, request, knobs[number], make)
        # General MIDI's instruments are all polyphonic, whatever their names suggest to the model.
        own_glide_s = instrument.glide_s if sound.kit is None else None
        glide = next((each for each in (glide_s, track.glide_s, own_glide_s) if each is not None), None)
        if glide != instrument.glide_s and not instrument.kit:
            instrument = replace(instrument, glide_s=glide)
        track = track if instrument.glide_s is None else _one_line(track)
        return Role(replace(track, name=label(track)), sound, instrument)

    roles = []
    for each in over(role, range(len(tracks))):
        roles.append(each)
        progress(len(roles) / len(tracks))
    return roles


def morph_sound(request: RenderRequest | ExportRequest) -> Sound | None:
    sources = request.morph_to, request.morph_like, request.morph_preset
    return Sound(*sources) if any(sources) else None


def shaped(
    instrument: Instrument,
    other: Sound | None,
    request: RenderRequest | ExportRequest,
    knobs: Mapping[str, float],
    make: Make,
) -> Instrument:
    """`instrument` morphed towards `other` as far as the request says, and then with its knobs turned."""
    from timbrify.knobs.morph import morphed
    from timbrify.knobs.turning import turned

    if other:
        amount = HALF_WAY if request.morph is None else request.morph
        instrument = morphed(instrument, partner(instrument, other, make), amount)
    return turned(instrument, knobs)


def export_name(request: ExportRequest, instrument: Instrument) -> str | None:
    """A reshaped sound takes a name of its own, so that it replaces neither the plain one nor another setting's."""
    if request.name or not (any(request.knob.values()) or morph_sound(request)):
        return request.name
    file = request.like or request.preset
    plain = safe_name(file.stem if file else instrument.prompt, "instrument")[:36]
    return f"{plain} {zlib.crc32(instrument.notes.tobytes()):08x}"


def partner(instrument: Instrument, other: Sound, make: Make) -> Instrument:
    """What `instrument` morphs towards. For a kit, words are read as a kit."""
    return make(_as_kit(other, make) if instrument.kit else other)


def _knobs(tracks: Sequence[Track], request: RenderRequest, led: Sequence[int]) -> list[dict[str, float]]:
    """Each track's. A knob that names no track is for the tracks in `led`, and gives way to one that does."""
    knobs: list[dict[str, float]] = [{} for _ in tracks]
    for (track, knob), position in sorted((split_name(name), position) for name, position in request.knob.items()):
        for number in _find(tracks, track) if track else led:
            knobs[number][knob] = position
    return knobs


def notices(sound: Sound, instrument: Instrument, track: Track | None = None) -> list[str]:
    found = []
    if instrument.nearest and sound.words:
        found.append(f'"{sound.words}" is far from what the model knows. The nearest sound is "{instrument.nearest}".')
    if track and instrument.kit and len(lacking := np.setdiff1d(track.notes["key"], instrument.keys)):
        keys = ", ".join(map(str, lacking[:12])) + ", ..." * (len(lacking) > 12)
        found.append(f"The kit has no drum on these keys, so they are silent: {keys}.")
    return found


def _as_kit(sound: Sound, make: Make) -> Sound:
    return replace(sound, kit=True) if sound.words and not make(sound).kit else sound


def name_as_words(track: Track) -> str | None:
    """The name of a track with no program, unless it is a DAW's default. No punctuation: a name is not a blend."""
    if track.program is not None or _NO_INSTRUMENTS_NAME.fullmatch(track.name):
        return None
    return " ".join(re.findall(r"[^\W_]+", track.name))


def _own_sound(track: Track, make: Make) -> Sound:
    """A name that the model does not know, such as a song's title, gives way to General MIDI's default."""
    if words := name_as_words(track):
        sound = Sound(words, kit=True if track.drums else None)
        if not make(sound).nearest:
            return sound
    return Sound(program_name(track.program or 0, track.drums), kit=track.drums)


def _one_line(track: Track) -> Track:
    """A mono voice has to glide from key to key, so the lanes that hold only a key's own aftertouch rejoin."""
    channel = min(track.expression, default=0)
    bends = [expression.bend_semitones for expression in track.expression.values()]
    if sum(lane < 16 for lane in track.expression) != 1 or any(bend is not bends[0] for bend in bends):
        return track
    notes = track.notes.copy()
    notes["channel"] = channel
    return replace(track, notes=notes)


def chosen_sounds(tracks: Sequence[Track], request: RenderRequest) -> dict[int, Sound]:
    options = [(name, Sound(words)) for name, words in request.track.items()]
    options += [(name, Sound(like=path)) for name, path in request.track_like.items()]
    options += [(name, Sound(preset=path)) for name, path in request.track_preset.items()]
    chosen: dict[int, Sound] = {}
    for name, sound in options:
        for number in _find(tracks, name):
            if chosen.setdefault(number, sound) != sound:
                raise InputError(f'Track {number + 1} is given two sounds: "{chosen[number]}" and "{sound}".')
    return chosen


def _find(tracks: Sequence[Track], name: str) -> list[int]:
    """By number, else by whole name, else by words of the name or of the program's name."""
    if name.isdecimal() and 1 <= int(name) <= len(tracks):
        return [int(name) - 1]
    words = re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", re.IGNORECASE)
    labels = [label(track) for track in tracks]
    programs = [label(replace(track, name="")) for track in tracks]
    for matches, names in ((words.fullmatch, labels), (words.search, labels), (words.search, programs)):
        if found := [number for number, each in enumerate(names) if matches(each)]:
            return found
    listing = ", ".join(f"{number} {each}".strip() for number, each in enumerate(labels, 1))
    raise InputError(f'There is no track "{name}". The tracks are: {listing}.')
