"""Who plays what: a file's events sorted into parts, each with the channel state that it hears."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from timbrify.midi import limits, smf
from timbrify.midi.channel import Channel
from timbrify.midi.settings import EVERY_CHANNEL, SETTING, Kind, Settings, channel_settings, system_settings
from timbrify.midi.timing import Timeline

MPE_MEMBER_BEND_RANGE = 48


@dataclass(frozen=True)
class Part:
    """One track's note events on one channel."""

    track: int
    name: str
    events: smf.Events
    channel: Channel
    player: tuple[int, int, int]
    """Parts with the same player are one instrument: (track, port, channel), with no track for an MPE zone."""


def read_parts(file: smf.MidiFile, timeline: Timeline) -> list[Part]:
    names = {
        track: _readable(text)
        for track, text in (file.first_by_track(smf.INSTRUMENT_NAME) | file.first_by_track(smf.TRACK_NAME)).items()
    }
    ports = np.zeros(len(file.end_ticks), np.int16)
    for track, payload in file.first_by_track(smf.PORT).items():
        ports[track] = payload[0]
    sysex = file.events[(file.events["status"] == smf.SYSEX) & (file.events["size"] >= 4)]
    system = system_settings(file, sysex, timeline.seconds(sysex["tick"]))

    rows = np.flatnonzero(file.events["status"] < smf.SYSEX)
    addresses = ports[file.events["track"][rows]] * 16 + (file.events["status"][rows] & 15)
    rows, counts = rows[np.argsort(addresses, kind="stable")], np.bincount(addresses)
    keys: dict[tuple[int, int], smf.Events] = {}
    settings: dict[tuple[int, int], Settings] = {}
    for address, stop in zip(np.flatnonzero(counts).tolist(), np.cumsum(counts[counts > 0]), strict=True):
        events = file.events.take(rows[stop - counts[address] : stop])
        is_key, place = events["status"] < smf.KEY_PRESSURE, divmod(address, 16)
        keys[place], others = events.compress(is_key), events.compress(~is_key)
        own = channel_settings(others, timeline.seconds(others["tick"]))
        settings[place] = _merge(system[np.isin(system["channel"], (place[1], EVERY_CHANNEL))], own)

    parts: list[Part] = []
    members = dict(_mpe_members(settings))
    for (port, number), events in keys.items():
        tracks = np.flatnonzero(np.bincount(events["track"][smf.is_note_on(events)])).tolist()
        limits.TRACKS.check(len(parts) + len(tracks))
        heard = _channels_heard(Channel(number, settings[port, number]), tracks, names)
        for track in tracks:
            channel = members.get((port, number)) or heard[track]
            player = (
                (-1, port, (channel.master or channel).number) if (port, number) in members else (track, port, number)
            )
            parts.append(Part(track, names.get(track, ""), events.compress(events["track"] == track), channel, player))
    return sorted(parts, key=lambda part: (part.track, part.channel.number))


def _readable(text: bytes) -> str:
    printable = (letter if letter.isprintable() else " " for letter in text[:256].decode(errors="replace"))
    return " ".join("".join(printable).split())


def _merge(*tables: Settings) -> Settings:
    table = np.concatenate(tables, dtype=SETTING)
    return table.take(np.argsort(table["time_s"], kind="stable"))


def _channels_heard(channel: Channel, tracks: list[int], names: dict[int, str]) -> dict[int, Channel]:
    """What each of the tracks that play on one channel hears of its settings.

    A pianist's two hands share a channel and its pedal. But a DAW may export every instrument on channel 1, and the
    lead's bend must not reach the bass. So tracks do not hear each other when they start on different programs or,
    if the channel has no programs, when they have different names.
    """
    programs = channel.of(Kind.PROGRAM)
    first_program = dict(programs[["track", "value"]][::-1].tolist())
    identity = {track: first_program.get(track) if first_program else names.get(track) or None for track in tracks}
    heard: dict[object, Channel] = {None: channel}
    for own in set(identity.values()) - {None}:
        rivals = [track for track, other in identity.items() if other not in (own, None)]
        audible = ~np.isin(channel.settings["track"], rivals) | (channel.settings["channel"] == EVERY_CHANNEL)
        heard[own] = Channel(channel.number, channel.settings.compress(audible)) if rivals else channel
    return {track: heard[identity[track]] for track in tracks}


def _mpe_members(settings: dict[tuple[int, int], Settings]) -> Iterator[tuple[tuple[int, int], Channel]]:
    """The channels of each declared MPE zone. A bend range sent to one member holds for all of them."""
    for (port, number), table in settings.items():
        master = Channel(number, table)
        size = min(int(master.of(Kind.MPE_MEMBERS)["value"].max(initial=0)), 15)
        if number not in (0, 15) or not size:
            continue
        yield (port, number), master
        zone = range(1, size + 1) if number == 0 else range(15 - size, 15)
        tables = {member: settings[port, member] for member in zone if (port, member) in settings}
        default = np.array([(0, MPE_MEMBER_BEND_RANGE, Kind.BEND_RANGE, number, 0)], SETTING)
        ranges = _merge(default, *(own[own["kind"] == Kind.BEND_RANGE] for own in tables.values()))
        for member, own in tables.items():
            by_master = (own["channel"] == EVERY_CHANNEL) & (own["kind"] != Kind.MASTER_COARSE_TUNING)
            kept = own[~by_master & (own["kind"] != Kind.BEND_RANGE)]
            yield (port, member), Channel(member, _merge(ranges, kept), master)
