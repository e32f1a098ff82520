"""Each MIDI channel's sound: made and prepared in the background, and then handed to the audio process."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any

from timbrify.casting import Sound, notices, partner
from timbrify.engine import Progress
from timbrify.errors import InputError
from timbrify.instrument import Instrument
from timbrify.knobs import HALF_WAY, MORPH
from timbrify.knobs.morph import check_alike, morphed
from timbrify.knobs.turning import turned
from timbrify.preset import SUFFIX, save_preset
from timbrify.requests import ExportRequest
from timbrify_bridge.serve.desk import Desk
from timbrify_bridge.serve.lanes import Job
from timbrify_bridge.serve.tickets import Ticket
from timbrify_host.live.keyboard import layers_of, prepare, renewal
from timbrify_host.live.stage import Stage

STARTING_SOUNDS = {1: "warm rhodes electric piano", 10: "punchy 909 drum kit"}
_RECENT_NOTES = 16


@dataclass(frozen=True)
class _Patch:
    """A sound as it was made, the one that it morphs towards, and its knobs."""

    plain: Instrument
    other: Instrument | None = None
    knobs: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def instrument(self) -> Instrument:
        between = morphed(self.plain, self.other, self.knobs.get(MORPH, 0)) if self.other else self.plain
        return turned(between, self.knobs)


class Sounds:
    """Channels count from 1 here."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._patches: dict[int, _Patch] = {}
        self._coming_knobs: dict[Ticket, dict[str, float]] = {}
        """For each sound that is being made: a DAW sends a sound and its knobs without waiting in between."""
        self._recent: defaultdict[int, dict[int, int]] = defaultdict(dict)
        """Each channel's last keys, oldest first, with their velocities."""
        self._turns = count(1)

    def restore(self) -> None:
        desk, session = self._desk, self._desk.session
        for channel, name in (STARTING_SOUNDS | session.sounds).items():
            ticket, knobs = Ticket(desk.house, f"channel {channel}"), dict(session.knobs.get(channel, {}))
            stored = channel in session.sounds and self._file(channel).exists()
            options = {"preset": self._file(channel)} if stored else {"timbre": name}
            self._queue(ticket, channel, self._request(options), knobs, name if stored else None)
            if channel in session.morphs and (file := self._file(channel, MORPH)).exists():
                ticket = Ticket(desk.house, f"morph {channel}")
                self._queue_morph(ticket, channel, self._request({"preset": file}), None, session.morphs[channel])

    def home(self, channel: int) -> int:
        """The channel whose knobs this one turns: with no sound of its own, made or coming, the first."""
        return channel if channel in self._patches or self._coming(f"channel {channel}") else 1

    def of(self, channel: int) -> tuple[str, Instrument]:
        """The name and the sound that a channel plays, with its knobs: with none of its own, the first channel's."""
        channel = channel if channel in self._patches else 1
        if channel not in self._patches:
            raise InputError("No sound is loaded yet.")
        return self._desk.session.sounds[channel], self._patches[channel].instrument

    def note_played(self, channel: int, key: int, velocity: int) -> None:
        recent = self._recent[self.home(channel)]
        recent.pop(key, None)
        recent[key] = velocity
        if len(recent) > _RECENT_NOTES:
            del recent[next(iter(recent))]

    def set_knobs(self, channel: int, knobs: Mapping[str, float]) -> None:
        channel = self.home(channel)
        for job in self._coming(f"channel {channel}") + self._coming(f"morph {channel}"):
            self._coming_knobs[job.ticket].update(knobs)
        if (patch := self._patches.get(channel)) and any(patch.knobs.get(name, 0) != knobs[name] for name in knobs):
            self._play(channel, replace(patch, knobs={**patch.knobs, **knobs}), next(self._turns))

    # Verbs

    def choose(self, ticket: Ticket, channel: int = 1, **options: Any) -> None:
        request = self._request(options)
        self._queue(ticket, channel, request, dict(request.knob))

    def choose_morph(self, ticket: Ticket, channel: int = 1, morph: float = HALF_WAY, **options: Any) -> None:
        self._queue_morph(ticket, self.home(channel), self._request(options), morph)

    def save(self, ticket: Ticket, channel: int = 1) -> str:
        name, instrument = self.of(channel)
        save_preset(instrument, path := self._desk.folders.fresh(name, SUFFIX, self._desk.folders.kept))
        return str(path)

    def _request(self, options: dict[str, Any]) -> ExportRequest:
        return ExportRequest(out=self._desk.folders.out, **self._desk.settings.options | options)

    def _queue(
        self, ticket: Ticket, channel: int, request: ExportRequest, knobs: dict[str, float], name: str | None = None
    ) -> None:
        """A sound with a `name` is a stored one coming back."""
        desk, sound, asked = self._desk, Sound(request.timbre, request.like, request.preset), dict(knobs)

        def work(progress: Progress) -> _Patch:
            progress("Making the sound", 0.0)
            instrument = desk.sound_engine.instrument(sound, request)
            if request.glide is not None and not instrument.kit:
                instrument = replace(instrument, glide_s=request.glide / 1000)
            progress("Making the sound", 0.8)
            patch, live = _Patch(instrument, None, asked), desk.live
            live.send(Stage.offer_sound, channel - 1, replace(patch.instrument))
            for prepared in prepare(patch.instrument, layers_of(instrument)[0], live.opened.sample_rate):
                live.send(Stage.add_tones, channel - 1, prepared).result()
            return patch

        def finish(patch: _Patch) -> str:
            desk.send(Stage.take_sound, channel - 1)
            desk.session.sounds[channel] = name or (request.preset and patch.plain.prompt) or str(sound)
            if name is None:
                desk.session.morphs.pop(channel, None)
            self._play(channel, *((patch, 0) if knobs == asked else (replace(patch, knobs=knobs), next(self._turns))))
            self._announce(ticket, sound, patch.plain, self._file(channel))
            return desk.session.sounds[channel]

        self._add(Job(ticket, name or str(sound), work, finish, f"channel {channel}"), knobs)

    def _queue_morph(
        self, ticket: Ticket, channel: int, request: ExportRequest, amount: float | None, name: str | None = None
    ) -> None:
        desk, sound = self._desk, Sound(request.timbre, request.like, request.preset)
        knobs = {} if amount is None else {MORPH: amount}

        def work(progress: Progress) -> Instrument:
            progress("Making the sound", 0.0)
            if channel not in self._patches:
                raise InputError(f"Channel {channel} has no sound to morph from.")
            plain = self._patches[channel].plain
            check_alike(plain, other := partner(plain, sound, partial(desk.sound_engine.instrument, request=request)))
            return other

        def finish(other: Instrument) -> str:
            patch = self._patches[channel]
            desk.session.morphs[channel] = name or (request.preset and other.prompt) or str(sound)
            self._play(channel, _Patch(patch.plain, other, {**patch.knobs, **knobs}), next(self._turns))
            self._announce(ticket, sound, other, self._file(channel, MORPH))
            return desk.session.morphs[channel]

        self._add(Job(ticket, name or str(sound), work, finish, f"morph {channel}"), knobs)

    def _coming(self, place: str) -> list[Job]:
        return [job for job in self._desk.sound_lane.jobs if job.place == place]

    def _add(self, job: Job, knobs: dict[str, float]) -> None:
        lane = self._desk.sound_lane
        for older in self._coming(job.place):
            if older is not lane.running:
                lane.cancel(older, "Cancelled: a newer sound for this channel took its place.")
        self._coming_knobs = {ticket: each for ticket, each in self._coming_knobs.items() if not ticket.ended}
        self._coming_knobs[job.ticket] = knobs
        lane.add(job)

    def _announce(self, ticket: Ticket, sound: Sound, instrument: Instrument, file: Path) -> None:
        self._desk.changed("setup")
        for notice in notices(sound, instrument):
            ticket.tell("notice", notice)
        try:
            if sound.preset != file:
                save_preset(instrument, file)
        except InputError as error:
            self._desk.problem(f"The sound will not come back after a restart. {error}")

    def _play(self, channel: int, patch: _Patch, turn: int) -> None:
        """Send the patch's tones to the audio process by degrees, in place of any that were on their way."""
        desk, live, recent = self._desk, self._desk.live, list(self._recent[channel].items())

        def hand_over() -> Iterator[None]:
            for prepared in renewal(patch.instrument, recent[::-1], live.opened.sample_rate):
                live.send(Stage.renew_tones, channel - 1, prepared, turn).result()
                yield

        self._patches[channel] = patch
        desk.session.knobs[channel] = {name: position for name, position in patch.knobs.items() if position}
        desk.sound_lane.set_chore(channel, hand_over())
        desk.changed("knobs")

    def _file(self, channel: int, role: str = "channel") -> Path:
        return self._desk.folders.own / f"{role}-{channel}{SUFFIX}"
