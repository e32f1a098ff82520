"""Note-ons and note-offs to notes, and the pedals that hold them."""

import numpy as np
from numba import njit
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

    end_s = _pair(times_s, events["number"].copy(), ons, np.minimum(_next(panics_s, start_s), track_end_s))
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


@njit(cache=True, nogil=True)
def _pair(times_s: Floats, keys: NDArray[np.uint8], ons: NDArray[np.bool_], deadline_s: Floats) -> Floats:
    """Each note's end: the first off of its key that no earlier note takes, or else its deadline.

    Each key has a queue of open notes, as a linked list. A spare off just before an on at the same instant is either
    a precaution or the end of a note of no length; it is the latter if the key's next event is not an off.
    """
    end_s, behind = deadline_s.copy(), np.full(len(deadline_s), -1)
    first, last, doubtful = np.full(128, -1), np.full(128, -1), np.full(128, -1)
    spare_s, note = np.full(128, -1.0), 0
    for event in range(len(keys)):
        key, time_s = keys[event], times_s[event]
        if doubtful[key] >= 0:
            if ons[event]:
                first[key] = -1
            else:
                end_s[doubtful[key]] = deadline_s[doubtful[key]]
            doubtful[key] = -1
        while first[key] >= 0 and deadline_s[first[key]] < time_s:
            first[key] = behind[first[key]]
        if ons[event]:
            if first[key] >= 0:
                behind[last[key]] = note
            else:
                first[key] = note
                if spare_s[key] == time_s:
                    doubtful[key], end_s[note], spare_s[key] = note, time_s, -1.0
            last[key] = note
            note += 1
        elif first[key] >= 0:
            end_s[first[key]] = time_s
            first[key] = behind[first[key]]
        else:
            spare_s[key] = time_s
    return end_s
