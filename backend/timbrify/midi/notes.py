"""Note-ons and note-offs to notes, and the pedals that hold them."""

from collections import defaultdict, deque

import numpy as np
from numpy.typing import NDArray

from timbrify.arrays import Floats
from timbrify.midi import smf
from timbrify.midi.channel import Channel
from timbrify.midi.settings import Kind
from timbrify.score import NOTE, Curve

Notes = NDArray[np.void]
HIT_S = 0.06
"""How long a note of no length is held."""

_ENDS_ALL_NOTES = (Kind.ALL_SOUND_OFF, *range(Kind.ALL_NOTES_OFF, Kind.POLY + 1))


def play_keys(events: smf.Events, times_s: Floats, channel: Channel, track_end_s: float, file_end_s: float) -> Notes:
    """The notes that one track's note events make on one channel."""
    ons = smf.is_note_on(events)
    notes = np.empty(np.count_nonzero(ons), NOTE)
    notes["start_s"], notes["channel"] = times_s[ons], channel.number
    notes["key"], notes["velocity"] = events["number"][ons], events["value"][ons]
    start_s, panics_s = times_s[ons], _times_s(channel, *_ENDS_ALL_NOTES)

    end_s = _pair(times_s, events["number"], ons, np.minimum(_next(panics_s, start_s), track_end_s))
    held_s = end_s
    for pedal in channel.pedal(Kind.SOSTENUTO):
        held_s = np.maximum(held_s, _lifted_s(pedal, end_s, start_s))
    for pedal in channel.pedal(Kind.SUSTAIN):
        held_s = np.maximum(held_s, _lifted_s(pedal, held_s, np.full_like(start_s, -1)))
    if np.any(held_s > end_s):
        held_s = np.minimum(held_s, _next(_times_s(channel, Kind.ALL_SOUND_OFF), start_s))
        held_s = np.minimum(held_s, np.minimum(_struck_again_s(notes), file_end_s))
    end_s = np.maximum(end_s, held_s)
    notes["end_s"] = np.where(end_s > start_s, end_s, start_s + HIT_S)
    return notes


def most_at_once(start_s: Floats, end_s: Floats) -> int:
    ended = np.searchsorted(np.sort(end_s), np.sort(start_s), "right")
    return int(np.max(np.arange(1, len(start_s) + 1) - ended, initial=0))


def _times_s(channel: Channel, *kinds: int) -> Floats:
    own = channel.of(*kinds)["time_s"]
    return np.union1d(own, _times_s(channel.master, *kinds)) if channel.master else own


def _next(times_s: Floats, after_s: Floats) -> Floats:
    return np.append(times_s, np.inf)[np.searchsorted(times_s, after_s, "right")]


def _lifted_s(pedal: Curve, let_go_s: Floats, caught_from_s: Floats) -> Floats:
    """When the pedal that holds each key comes up. It holds a key if it went down from `caught_from_s` on."""
    moves_s = pedal.times_s[1:][np.diff(pedal.values >= 64)]
    made = np.searchsorted(moves_s, let_go_s)
    bounds_s = np.concatenate([[0.0], moves_s, [np.inf]])
    return np.where((made % 2 == 1) & (bounds_s[made] >= caught_from_s), bounds_s[made + 1], let_go_s)


def _struck_again_s(notes: Notes) -> Floats:
    """When each note's key is next struck: as on a piano, that takes over from a pedalled note."""
    order = np.argsort(notes["key"], kind="stable")
    keys, again_s = notes["key"][order], np.full(len(notes), np.inf)
    again_s[order[:-1]] = np.where(keys[1:] == keys[:-1], notes["start_s"][order[1:]], np.inf)
    return again_s


def _pair(times_s: Floats, keys: NDArray[np.uint8], ons: NDArray[np.bool_], deadlines: Floats) -> Floats:
    """Each note's end: the first off of its key that no earlier note takes, or else its deadline.

    A spare off just before an on at the same instant is either a precaution or the end of a note of no length. It is
    the latter unless the key's next event is an off.
    """
    deadline_s, end_s, note = deadlines.tolist(), deadlines.tolist(), 0
    sounding: dict[int, deque[int]] = defaultdict(deque)
    spare_s: dict[int, float] = {}
    doubtful: dict[int, int] = {}
    for time_s, key, on in zip(times_s.tolist(), keys.tolist(), ons.tolist(), strict=True):
        queue = sounding[key]
        if key in doubtful:
            earlier = doubtful.pop(key)
            if on:
                queue.clear()
            else:
                end_s[earlier] = deadline_s[earlier]
        while queue and deadline_s[queue[0]] < time_s:
            queue.popleft()
        if on:
            if not queue and spare_s.pop(key, None) == time_s:
                doubtful[key], end_s[note] = note, time_s
            queue.append(note)
            note += 1
        elif queue:
            end_s[queue.popleft()] = time_s
        else:
            spare_s[key] = time_s
    return np.array(end_s)
