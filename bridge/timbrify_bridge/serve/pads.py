"""The eight pads' prompts and takes, kept at the tempo that plays."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from timbrify.errors import InputError
from timbrify.loops.harmony import BPM_RANGE
from timbrify.requests import SEEDS, LoopRequest
from timbrify_bridge.serve.desk import Desk
from timbrify_bridge.serve.session import Item, Slot
from timbrify_bridge.serve.takes import UNPLACED, Made, Takes
from timbrify_bridge.serve.tickets import Ticket
from timbrify_host.live.pads import ClipFile
from timbrify_host.live.stage import Stage

_STEADY_S = 0.4
"""A tempo has to last this long before the pads are rendered for it."""
_SAME_TEMPO = 3e-4


class Pads:
    """Pads count from 1 here."""

    def __init__(self, desk: Desk, takes: Takes) -> None:
        self._desk, self._takes = desk, takes
        self._slots = dict(enumerate(desk.session.pads, 1))
        self._tempo = desk.session.bpm, 0.0
        """And since when."""
        self._retiming: Ticket | None = None
        self._tried: dict[int, tuple[str, float, int]] = {}
        self._retimed = desk.folders.own / "retimed"

    def restore(self) -> None:
        out = self._desk.folders.out
        for pad, slot in self._slots.items():
            if slot.take and not (out / str(slot.take.take)).exists():
                self._desk.problem(f"Pad {pad} is empty, because {slot.take.take} has gone.")
                slot.take = slot.audio = None
            elif slot.audio and not (out / slot.audio.path).exists():
                slot.audio = None
            self._desk.send(Stage.set_pad_volume, pad - 1, slot.volume)
            self._load(pad, same_music=False)

    def follow_tempo(self) -> None:
        """Render one pad that is at the wrong tempo or sample rate, if there is one."""
        desk, rate = self._desk, self._desk.live.opened.sample_rate
        if desk.session.bpm != self._tempo[0]:
            self._tempo = desk.session.bpm, time.monotonic()
        if time.monotonic() - self._tempo[1] < _STEADY_S or (self._retiming and not self._retiming.ended):
            return
        bpm = self._bpm
        for pad, slot in self._sounding_first():
            audio = slot.audio
            fits = audio and audio.sample_rate == rate and abs((audio.bpm or 0) / bpm - 1) < _SAME_TEMPO
            if slot.take and not fits and self._tried.get(pad) != (slot.take.path, bpm, rate):
                self._tried[pad] = slot.take.path, bpm, rate
                self._retime(pad, slot.take, bpm)
                return

    # Verbs

    def prompt(self, ticket: Ticket, pad: int, prompt: str = "", bars: int | None = None) -> str:
        slot = self._slots[pad]
        prompt = str(LoopRequest(out=UNPLACED, prompt=prompt or slot.prompt, bars=bars or None).prompt)
        slot.seed = slot.seed if prompt == slot.prompt else -1
        slot.prompt, slot.bars = prompt, slot.bars if bars is None else bars or None
        self._desk.changed("pads")
        return prompt

    def generate(self, ticket: Ticket, pad: int, prompt: str = "", bars: int | None = None, **options: Any) -> None:
        self.prompt(ticket, pad, prompt, bars)
        slot = self._slots[pad]
        others = (other.take for number, other in self._sounding_first() if number != pad)
        options["fitting_key"] = next((take.key for take in others if take and take.key), None)
        self._queue(ticket, pad, slot.prompt, prompt=slot.prompt, bars=slot.bars, **options)

    def reroll(self, ticket: Ticket, pad: int, part: str = "") -> None:
        take = self._take(pad)
        if part:
            self._queue(ticket, pad, take.title, take=self._saved(take), reroll=part)
        else:
            slot = self._slots[pad]
            self._queue(ticket, pad, slot.prompt, prompt=slot.prompt, bars=slot.bars, key=take.key)

    def vary(self, ticket: Ticket, pad: int, amount: float = 0.4) -> None:
        self._queue(ticket, pad, self._take(pad).title, take=self._saved(self._take(pad)), vary=amount)

    def keep(self, ticket: Ticket, pad: int) -> str:
        path = self._takes.keep_item(item := self._slots[pad].audio or self._take(pad))
        self._discard(item)
        return path

    def load(self, ticket: Ticket, pad: int, take: Path) -> str:
        if not (item := self._takes.find(take)).take:
            raise InputError(f"{take.name} is not a loop.")
        self._slots[pad].prompt = item.title
        self._place(pad, item)
        return str(take)

    def clear(self, ticket: Ticket, pad: int) -> str:
        self._set_audio(self._slots[pad], None)
        self._slots[pad].take = None
        self._desk.send(Stage.clear_pad, pad - 1)
        return ""

    def launch(self, ticket: Ticket, pad: int) -> str:
        self._take(pad)
        self._desk.send(Stage.launch_pad, pad - 1)
        return ""

    def stop(self, ticket: Ticket, pad: int) -> str:
        self._desk.send(Stage.stop_pad, pad - 1)
        return ""

    def toggle(self, ticket: Ticket, pad: int) -> str:
        self._take(pad)
        self._desk.send(Stage.toggle_pad, pad - 1)
        return ""

    def volume(self, ticket: Ticket, pad: int, volume: float) -> str:
        self._slots[pad].volume = volume
        self._desk.send(Stage.set_pad_volume, pad - 1, volume)
        self._desk.changed("pads")
        return ""

    @property
    def _bpm(self) -> float:
        """Outside a loop's range, the pads are rendered at its edge and sliced to fit."""
        return min(max(self._desk.session.bpm, BPM_RANGE[0]), BPM_RANGE[1])

    def _sounding_first(self) -> list[tuple[int, Slot]]:
        return sorted(self._slots.items(), key=lambda pair: self._desk.report.pads[pair[0] - 1][0] == "stopped")

    def _sets_tempo(self, pad: int) -> bool:
        """With no tempo in force, a lone loop plays at its own, and the other pads then follow it."""
        others = any(slot.take for number, slot in self._slots.items() if number != pad)
        return not (self._desk.bpm_in_force or others or self._desk.report.pads[pad - 1][0] != "stopped")

    def _queue(self, ticket: Ticket, pad: int, title: str, seed: int | None = None, **options: Any) -> None:
        desk, slot = self._desk, self._slots[pad]
        seed = (slot.seed + 1) % SEEDS if seed is None else seed
        bpm = None if self._sets_tempo(pad) else self._bpm
        request = self._takes.loop_request(seed=seed, bpm=bpm, sample_rate=desk.live.opened.sample_rate, **options)

        def finish(made: Made) -> str:
            self._place(pad, made[0])
            return self._takes.finish(ticket, made)

        desk.lane.add(replace(self._takes.loop_job(ticket, request, title), finish=finish, place=f"pad {pad}"))
        slot.seed = seed

    def _retime(self, pad: int, take: Item, bpm: float) -> None:
        desk, slot, rate = self._desk, self._slots[pad], self._desk.live.opened.sample_rate
        self._retiming = Ticket(desk.house, f"pad {pad}")
        request = self._takes.loop_request(take=desk.folders.out / str(take.take), bpm=bpm, sample_rate=rate)

        def finish(made: Made) -> str:
            self._tried.pop(pad, None)
            if slot.take != take:
                self._discard(made[0])
                return ""
            self._set_audio(slot, made[0])
            self._load(pad, same_music=True)
            return str(made[1].path)

        job = self._takes.loop_job(self._retiming, request, take.title, self._retimed)
        desk.lane.add(replace(job, finish=finish, place=f"pad {pad}"), first=True)

    def _place(self, pad: int, item: Item) -> None:
        if item.bpm and self._sets_tempo(pad):
            self._desk.set_bpm(item.bpm)
        self._slots[pad].take = item
        self._set_audio(self._slots[pad], item)
        self._load(pad, same_music=False)

    def _set_audio(self, slot: Slot, item: Item | None) -> None:
        if slot.audio:
            self._discard(slot.audio)
        slot.audio = item
        self._desk.changed("pads")

    def _discard(self, item: Item) -> None:
        """Only the renders for a passing tempo are ever deleted."""
        for name in (item.path, *item.others):
            if (path := self._desk.folders.out / name).parent == self._retimed:
                path.unlink(missing_ok=True)

    def _load(self, pad: int, *, same_music: bool) -> None:
        desk, audio = self._desk, self._slots[pad].audio
        if audio and audio.sample_rate == desk.live.opened.sample_rate:
            desk.send(Stage.load_pad, pad - 1, ClipFile(desk.folders.out / audio.path, audio.beats), same_music)

    def _take(self, pad: int) -> Item:
        if take := self._slots[pad].take:
            return take
        raise InputError(f"Pad {pad} is empty. Generate a loop on it first.")

    def _saved(self, take: Item) -> Path:
        return self._desk.folders.input(str(take.take), trusted=False)
