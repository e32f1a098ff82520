"""A fake of the parts of Live's API that the script uses, with the refusals and habits that are published for them."""

import importlib
import sys
import time
import types
from collections import namedtuple

import pytest
import soundfile

from timbrify_host.daws.install import install_live

Note = namedtuple("Note", "start_time duration pitch velocity mute", defaults=(100.0, False))
WarpMarker = namedtuple("WarpMarker", "sample_time beat_time")


class MidiClip:
    is_midi_clip, name = True, ""

    def __init__(self, parent, notes, loop, looping=True, start_marker=None, span=None):
        """With Loop off, `loop` is the start and end markers, and `start_marker` means nothing."""
        self.canonical_parent, self.looping, self.is_arrangement_clip = parent, looping, span is not None
        self.loop_start, self.loop_end = loop
        self.start_marker = -99.0 if not looping else loop[0] if start_marker is None else start_marker
        self.start_time, self.end_time = span or (777.0, 778.0)
        self.get_all_notes_extended = lambda: [Note(*note) for note in notes]


class AudioClip:
    """It arrives unwarped. Warp comes on a tick after it is asked, at Auto-Warp's wrong guess."""

    is_midi_clip, name, warp_mode = False, "", None
    warping = property(lambda self: self._warping, lambda self, on: self._later.append(self._guess))

    def __init__(self, path, later):
        info = soundfile.info(path)
        self.file_path, self.sample_length, self.sample_rate = path, info.frames, float(info.samplerate)
        self._later, self._warping, self._markers = later, False, []
        self.__dict__.update(looping=False, loop_start=0.0, start_marker=0.0, loop_end=9.0, end_marker=9.0)

    def _guess(self):
        self._warping, self._markers = True, [WarpMarker(0.05, 0.0), WarpMarker(0.2, 0.4), WarpMarker(0.3, 0.7)]
        self.__dict__.update(loop_start=0.25, start_marker=0.25, loop_end=1.0, end_marker=1.0)

    def __setattr__(self, name, value):
        if name == "looping":
            assert self._warping, "Unwarped audio cannot loop"
        if name in ("start_marker", "end_marker") and not self.looping:
            return
        super().__setattr__(name, value)
        if name in ("loop_start", "loop_end", "start_marker", "end_marker"):
            assert self.loop_start < self.loop_end and self.start_marker < self.end_marker

    @property
    def warp_markers(self):
        """With the hidden last one, which carries on the last segment's tempo."""
        before, last = [WarpMarker(-1.0, -3.0), *self._markers][-2:]
        seconds_per_beat = (last.sample_time - before.sample_time) / (last.beat_time - before.beat_time)
        return [*self._markers, WarpMarker(last.sample_time + seconds_per_beat / 32, last.beat_time + 1 / 32)]

    def remove_warp_marker(self, beat):
        (marker,) = [each for each in self._markers if each.beat_time == beat]
        self._markers.remove(marker)
        assert self._markers

    def move_warp_marker(self, beat, distance):
        (index,) = [index for index, each in enumerate(self._markers) if each.beat_time == beat]
        self._markers[index] = WarpMarker(self._markers[index].sample_time, beat + distance)

    def add_warp_marker(self, marker):
        assert self._warping and marker.sample_time < self.sample_length / self.sample_rate
        self._markers = sorted([*self._markers, marker])

    def plays(self):
        """In beats of the file: where it starts, where it ends, and where it goes back to."""
        return (
            (self.start_marker, self.loop_end, self.loop_start)
            if self.looping
            else (self.start_marker, self.end_marker)
        )


class ClipSlot:
    has_clip = property(lambda self: self.clip is not None)

    def __init__(self, track):
        self.canonical_parent, self.clip = track, None

    def create_audio_clip(self, path):
        assert isinstance(path, str) and not self.has_clip and not self.canonical_parent.has_midi_input
        self.clip = AudioClip(path, self.canonical_parent.later)

    def delete_clip(self):
        self.clip = None


class Track:
    is_frozen = False

    def __init__(self, song, name, has_midi_input):
        self.name, self.has_midi_input, self.later = name, has_midi_input, song.later
        self.clip_slots, self.arrangement_clips = [ClipSlot(self) for _ in song.scenes], []

    def duplicate_clip_to_arrangement(self, clip, beat):
        clip.start_time, clip.end_time = beat, beat + clip.plays()[1] - clip.plays()[0]
        assert all(old.end_time <= beat or old.start_time >= clip.end_time for old in self.arrangement_clips)
        self.arrangement_clips.append(clip)


class Song:
    tempo, signature_numerator, signature_denominator, can_redo, open_undo_steps = 97.0, 4, 4, False, 0

    def __init__(self, file_path):
        self.file_path, self.later, self.scenes = file_path, [], [object() for _ in range(3)]
        self.tracks = [Track(self, "Keys", True), Track(self, "Vocal", False)]
        self.view = types.SimpleNamespace(detail_clip=None, highlighted_clip_slot=None)

    def create_audio_track(self, index):
        self.tracks.insert(index, Track(self, "Audio", False))

    def begin_undo_step(self):
        self.open_undo_steps += 1

    def end_undo_step(self):
        self.open_undo_steps -= 1


class ControlSurface:
    song = property(lambda self: self._c_instance.song)

    def __init__(self, c_instance):
        self._c_instance = c_instance

    def show_message(self, message):
        self._c_instance.status.append(message)

    def update_display(self):
        while self.song.later:
            self.song.later.pop()()

    def disconnect(self):
        pass


class Live:
    def __init__(self, script, song):
        self.song, self.status = song, []
        self.surface = script.create_instance(self)

    def select(self, notes=(), loop=(0, 4), scene=1, **how):
        """A new clip on the first track: in the Arrangement if it has a `span`."""
        track = self.song.tracks[0]
        parent = track if "span" in how else track.clip_slots[scene]
        self.song.view.detail_clip = parent.clip = MidiClip(parent, notes, loop, **how)
        self.surface.update_display()
        return parent.clip

    def rename(self, name):
        """Gives the status bar's last words."""
        self.song.view.detail_clip.name = name
        return self.settle()

    def settle(self):
        self.surface.update_display()
        while self.surface._jobs:
            time.sleep(0.005)
            self.surface.update_display()
        assert not self.song.open_undo_steps
        return self.status[-1]


@pytest.fixture
def open_live(tmp_path, monkeypatch):
    """Installs the script for a port, and loads that copy as Live would."""
    api = {
        "Live": {
            "Clip": types.SimpleNamespace(WarpMarker=WarpMarker, WarpMode=types.SimpleNamespace(beats=0, texture=2)),
            "ClipSlot": types.SimpleNamespace(ClipSlot=ClipSlot),
        },
        "ableton.v2.base": {"liveobj_valid": lambda each: each is not None and not hasattr(each, "deleted")},
        "ableton.v2.control_surface": {"ControlSurface": ControlSurface},
    }
    for name, members in api.items():
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
        vars(sys.modules[name]).update(members)

    def open_live(port):
        monkeypatch.syspath_prepend(install_live(tmp_path, port).parent)
        return Live(importlib.import_module("Timbrify"), Song(str(tmp_path / "Nuit d'été Project" / "Nuit.als")))

    yield open_live
    for name in [name for name in sys.modules if name.split(".")[0] == "Timbrify"]:
        del sys.modules[name]


@pytest.fixture
def live(open_live, server):
    return open_live(server.port)
