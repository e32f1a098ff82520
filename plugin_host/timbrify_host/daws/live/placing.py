"""Puts a file on a track, on the grid, and over nothing that is already in the Set."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import Live
from ableton.v2.base import liveobj_valid

from .clips import Region
from .link import Failure

_WARP_TICKS = 20
_NEAR_BEATS = 1e-3


class Place(NamedTuple):
    """Beside `track`, in a Session scene or else at a beat of the Arrangement."""

    track: Any
    scene: Any
    beat: float | None


class Audio(NamedTuple):
    path: Path
    name: str
    bpm: float
    region: Region | None
    is_loop: bool
    """A prompted loop: the whole file repeats."""


def place_of(clip: Any, song: Any) -> Place:
    track = clip.canonical_parent
    while track not in list(song.tracks):  # Up from a clip slot or a take lane.
        track = track.canonical_parent
    if clip.is_arrangement_clip:
        return Place(track, None, clip.start_time)
    return Place(track, song.scenes[list(track.clip_slots).index(clip.canonical_parent)], None)


def insert(song: Any, place: Place, audio: Audio) -> Generator[None, None, bool]:
    """Returns whether the clip took its tempo.

    An Arrangement clip's length cannot be set, so it is shaped in a Session slot and copied from there.
    """
    if not hasattr(Live.ClipSlot.ClipSlot, "create_audio_clip"):
        raise Failure("This version of Live lets no script load audio.")
    row = list(song.scenes).index(place.scene) if liveobj_valid(place.scene) else len(song.scenes) - 1
    song.begin_undo_step()
    try:
        track = _track_with_room(song, place, row)
        slot = track.clip_slots[row]
        slot.create_audio_clip(str(audio.path))
        clip = slot.clip
        clip.name, clip.warping = audio.name, True
        for _ in range(_WARP_TICKS):  # Live switches Warp on some time after it is asked.
            yield
            if clip.warping:
                break
        on_grid = _pin(clip, audio.bpm)
        clip.warp_mode = Live.Clip.WarpMode.beats if audio.is_loop else Live.Clip.WarpMode.texture
        beats = clip.sample_length / clip.sample_rate * audio.bpm / 60
        _frame(clip, Region(0.0, round(beats), 0.0) if audio.is_loop else audio.region or Region(0.0, beats, None))
        if place.beat is not None:
            yield
            track.duplicate_clip_to_arrangement(clip, place.beat)
            slot.delete_clip()
        return on_grid
    finally:
        song.end_undo_step()


def _track_with_room(song: Any, place: Place, row: int) -> Any:
    """The tracks that earlier takes made stand after their source, and are used again while they have room."""
    tracks, known = list(song.tracks), liveobj_valid(place.track)
    index, name = (
        (tracks.index(place.track) + 1, f"timbrify {place.track.name}") if known else (len(tracks), "timbrify")
    )
    for track in tracks[index:]:
        if track.name != name or track.has_midi_input or track.is_frozen:
            break
        clear = place.beat is None or all(clip.end_time <= place.beat for clip in track.arrangement_clips)
        if clear and not track.clip_slots[row].has_clip:
            return track
        index += 1
    song.create_audio_track(index)
    song.tracks[index].name = name
    return song.tracks[index]


def _pin(clip: Any, bpm: float) -> bool:
    """Replace Auto-Warp's guesses with the true tempo. The list's last marker is hidden, and cannot be edited."""
    with suppress(RuntimeError):  # A refusal shows in the markers, and the clip is still worth having.
        for beat in [marker.beat_time for marker in clip.warp_markers][1:-1]:
            clip.remove_warp_marker(beat)
        first, end_s = clip.warp_markers[0], (clip.sample_length - 1) / clip.sample_rate
        if abs(first.sample_time * bpm / 60 - first.beat_time) > 1e-9:
            clip.move_warp_marker(first.beat_time, first.sample_time * bpm / 60 - first.beat_time)
        clip.add_warp_marker(Live.Clip.WarpMarker(end_s, end_s * bpm / 60))
    return all(abs(each.sample_time * bpm / 60 - each.beat_time) < _NEAR_BEATS for each in clip.warp_markers)


def _frame(clip: Any, region: Region) -> None:
    """The start and end markers can be set only with Loop on, and no start may pass its end on the way."""
    clip.looping = True
    clip.loop_end = clip.end_marker = float(max(region.end, clip.loop_end, clip.end_marker))
    clip.loop_start, clip.start_marker = region.loop_start or 0.0, region.start
    clip.loop_end = clip.end_marker = float(region.end)
    clip.looping = region.loop_start is not None
