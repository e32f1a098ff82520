"""Each MIDI channel's sound: made and prepared in the background, and then handed to the audio process."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from timbrify.casting import Sound, notices
from timbrify.engine import Progress
from timbrify.errors import InputError
from timbrify.instrument import Instrument
from timbrify.preset import SUFFIX, save_preset
from timbrify.requests import ExportRequest
from timbrify_bridge.serve.desk import Desk
from timbrify_bridge.serve.lanes import Job
from timbrify_bridge.serve.tickets import Ticket
from timbrify_host.live.keyboard import layers_of, prepare
from timbrify_host.live.stage import Stage

STARTING_SOUNDS = {1: "warm rhodes electric piano", 10: "punchy 909 drum kit"}


class Sounds:
    """Channels count from 1 here."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._instruments: dict[int, Instrument] = {}

    def restore(self) -> None:
        desk = self._desk
        for channel, name in (STARTING_SOUNDS | desk.session.sounds).items():
            ticket = Ticket(desk.house, f"channel {channel}")
            if channel in desk.session.sounds and self._file(channel).exists():
                self._queue(ticket, channel, {"preset": self._file(channel)}, name)
            else:
                self._queue(ticket, channel, {"timbre": name})

    def of(self, channel: int) -> tuple[str, Instrument]:
        """The name and the sound that a channel plays: with none of its own, the first channel's."""
        channel = channel if channel in self._instruments else 1
        if channel not in self._instruments:
            raise InputError("No sound is loaded yet.")
        return self._desk.session.sounds[channel], self._instruments[channel]

    def choose(self, ticket: Ticket, channel: int = 1, **options: Any) -> None:
        self._queue(ticket, channel, options)

    def save(self, ticket: Ticket, channel: int = 1) -> str:
        name, instrument = self.of(channel)
        save_preset(instrument, path := self._desk.folders.fresh(name, SUFFIX, self._desk.folders.kept))
        return str(path)

    def _queue(self, ticket: Ticket, channel: int, options: dict[str, Any], name: str | None = None) -> None:
        desk, place = self._desk, f"channel {channel}"
        request = ExportRequest(out=desk.folders.out, **desk.settings.options | options)
        sound = Sound(request.timbre, request.like, request.preset)

        def work(progress: Progress) -> Instrument:
            progress("Making the sound", 0.0)
            instrument = desk.sound_engine.instrument(sound, request)
            if request.glide is not None and not instrument.kit:
                instrument = replace(instrument, glide_s=request.glide / 1000)
            progress("Making the sound", 0.8)
            steps = self._hand_over(channel - 1, replace(instrument))
            next(steps)
            desk.sound_lane.chores[channel] = steps
            return instrument

        def finish(instrument: Instrument) -> str:
            desk.send(Stage.take_sound, channel - 1)
            self._instruments[channel] = instrument
            desk.session.sounds[channel] = name or (request.preset and instrument.prompt) or str(sound)
            desk.changed("setup")
            for notice in notices(sound, instrument):
                ticket.tell("notice", notice)
            try:
                if request.preset != self._file(channel):
                    save_preset(instrument, self._file(channel))
            except InputError as error:
                desk.problem(f"The sound will not come back after a restart. {error}")
            return desk.session.sounds[channel]

        for job in desk.sound_lane.jobs:
            if job.place == place and job is not desk.sound_lane.running:
                desk.sound_lane.cancel(job, "Cancelled: a newer sound for this channel took its place.")
        desk.sound_lane.add(Job(ticket, name or str(sound), work, finish, place))

    def _hand_over(self, channel: int, instrument: Instrument) -> Iterator[None]:
        """The first step makes every key playable, and each later one adds a few keys' other velocity layers."""
        live = self._desk.live
        live.send(Stage.offer_sound, channel, instrument)
        for number, layer in enumerate(layers_of(instrument)):
            for prepared in prepare(instrument, layer, live.opened.sample_rate):
                live.send(Stage.add_tones, channel, prepared).result()
                if number:
                    yield
            yield

    def _file(self, channel: int) -> Path:
        return self._desk.folders.own / f"channel-{channel}{SUFFIX}"
