"""The control surface: renaming the selected MIDI clip to `timbre: WORDS` or `loop: WORDS` starts a job."""

from __future__ import annotations

import re
from collections.abc import Generator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ableton.v2.base import liveobj_valid
from ableton.v2.control_surface import ControlSurface

from . import settings
from .clips import loop_meter, performance
from .files import copy_take
from .link import Failure, ask
from .placing import Audio, insert, place_of

_NAME = re.compile(r"\s*(timbre|loop)\s*:\s*(\S.*?)(?:\s+#(\d+))?\s*", re.IGNORECASE)


class Timbrify(ControlSurface):
    def __init__(self, c_instance: Any) -> None:
        super().__init__(c_instance)
        self._watched: list[tuple[Any, str]] = []
        self._jobs: list[Generator[None, None, None]] = []
        self._inserting = False
        self._say('Name a MIDI clip "timbre: warm bass" or "loop: deep house".')

    def update_display(self) -> None:
        """Live calls this about ten times a second. A job is a generator that yields while it waits."""
        super().update_display()
        for clip in self._renamed():
            asked = _NAME.fullmatch(clip.name)
            if asked:
                self._jobs.append(self._job(clip, asked[1].lower() == "loop", asked[2], asked[3] or "0"))
        for job in list(self._jobs):
            try:
                next(job)
            except Exception as error:  # Live's own refusals, such as an edition's track limit, are for the user too.
                self._jobs.remove(job)
                if not isinstance(error, StopIteration):
                    self._say(str(error))

    def disconnect(self) -> None:
        while self._jobs:
            self._jobs.pop().close()
        super().disconnect()

    def _renamed(self) -> list[Any]:
        """Last tick's selection counts, since a click elsewhere both ends a rename and moves the selection."""
        renamed = [clip for clip, name in self._watched if liveobj_valid(clip) and clip.name != name]
        view = self.song.view
        shown, slot = view.detail_clip, view.highlighted_clip_slot
        clips = [shown, slot.clip] if liveobj_valid(slot) and slot.clip != shown else [shown]
        self._watched = [(clip, clip.name) for clip in clips if liveobj_valid(clip) and clip.is_midi_clip]
        return [] if self.song.can_redo else renamed  # An edit leaves nothing to redo, so that was Undo.

    def _job(self, clip: Any, is_loop: bool, words: str, seed: str) -> Generator[None, None, None]:
        song, notices, region = self.song, [], None
        place, bpm, meter = place_of(clip, song), song.tempo, (song.signature_numerator, song.signature_denominator)

        def tell(word: str, text: str) -> None:
            if word == "notice":
                notices.append(text)
            self._say(text)

        if is_loop:
            options = [f"meter={loop_meter(meter)}"] if loop_meter(meter) else []
            made = yield from ask(settings.PORT, "loop", [words, repr(bpm), "0", f"seed={seed}", *options], tell)
        else:
            played = performance(clip, meter, bpm)
            if played is None:
                raise Failure("The clip plays no notes.")
            region, options = played.region, [f"bpm={bpm!r}", f"loop={played.folded:d}", f"seed={seed}"]
            with TemporaryDirectory() as folder:
                midi = Path(folder, "clip.mid")
                midi.write_bytes(played.midi)
                made = yield from ask(settings.PORT, "render", [str(midi), words, *options], tell)

        while self._inserting:  # One at a time, so that two never choose the same free place.
            yield
        path, self._inserting = Path(made), True
        try:
            if getattr(song, "file_path", ""):
                path = copy_take(path, Path(song.file_path).parent / "Samples" / "timbrify")
            else:
                notices.append(f"The Set is not saved, so the file stays in {path.parent}.")
            if not (yield from insert(song, place, Audio(path, words, bpm, region, is_loop))):
                notices.append(f"Live kept its own Warp Markers: set the clip's tempo to {bpm:g}.")
        except Exception as error:
            raise Failure(f"{str(error).rstrip('.')}. Drag in {path}") from error
        finally:
            self._inserting = False
        self._say(" ".join([f"Made {path.name}.", *notices]))

    def _say(self, text: str) -> None:
        self.show_message(f"timbrify: {text}")
