"""The installed Lua, in a fake REAPER, against the real command."""

import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from timbrify import Engine
from timbrify.midi import read_midi
from timbrify.preset import preset_from_bytes
from timbrify_bridge.daw_job import run_job
from timbrify_host.daws.install import install_reaper

ON, OFF, CC, BEND, MUTED, LINEAR = 0x90, 0x80, 0xB0, 0xE0, 2, 16
ONE_NOTE = [(0, 0, ON, 60, 100), (1, 0, OFF, 60, 0)]


class Reaper:
    def __init__(self, root, lua):
        (resources := root / "Renée's $REAPER").mkdir()
        self.scripts, self.media, self.commands = install_reaper(resources), root / "My Song" / "Media", []
        self.lua = import_module(f"lupa.{lua}").LuaRuntime()
        host = SimpleNamespace(
            media=str(self.media),
            exists=lambda path: Path(path).is_file(),
            start=lambda command: self.commands.append(shlex.split(command)) or "259\n",
        )
        self.lua.execute(Path(__file__).with_name("fake_reaper.lua").read_text(), host)
        self.fake = self.lua.globals().fake

    def select(self, track, events, source_beats, start_s, length_s, **options):
        events, options = (self.lua.table_from(each, recursive=True) for each in (events, options))
        self.fake.select_item(track, events, source_beats, start_s, length_s, options)

    def act(self, action, typed):
        self.fake.typed = typed
        self.lua.globals().dofile(str(self.scripts / f"{action}.lua"))

    def finish(self, process=lambda command: run_job(Path(command[-1]))):
        """Gives the alerts."""
        while self.commands:
            assert self.fake.tick()
            process(self.commands.pop())
        assert not all(self.fake.tick() for _ in range(1000))
        assert not list(self.scripts.glob("job-*"))
        return [self.fake.alerts[number + 1] for number in range(len(self.fake.alerts))]

    @property
    def tracks(self):
        return list(self.fake.tracks.values())


@pytest.fixture
def reaper(tmp_path, request):
    return Reaper(tmp_path, getattr(request, "param", "lua54"))


@pytest.fixture
def renders(monkeypatch, pluck_preset):
    """Each render's request and score. All words are one pluck."""
    seen, run = [], Engine.run
    monkeypatch.setattr(Engine, "instrument", lambda *_, **__: preset_from_bytes(pluck_preset))

    def spy(engine, request, progress):
        seen.append((request, read_midi(request.midi)))
        return run(engine, request, progress)

    monkeypatch.setattr(Engine, "run", spy)
    return seen


def notes_of(score):
    rows = score.tracks[0].notes[["start_s", "end_s", "key"]].tolist()
    return sorted((round(start_s, 4), round(end_s, 4), key) for start_s, end_s, key in rows)


@pytest.mark.parametrize("reaper", ["lua53", "lua54"], indirect=True, ids=["REAPER 6", "REAPER 7"])
def test_a_trimmed_looped_item_is_rendered_as_it_plays_through_a_tempo_change(reaper, renders):
    events = [(0, 1, ON, 60, 90), (0.5, 0, OFF, 60, 0), (1, MUTED, ON, 61, 90), (1.25, MUTED, OFF, 61, 0)]
    events += [(1.25, 0, 0xFF, 1, 65), (1.5, 0, ON, 62, 90)]
    reaper.fake.add_track("Band", 1)
    reaper.select(reaper.fake.add_track("Keys", -1), events, 2, 9.5, 2.75, looped=True, offset=1, pitch=12.0)
    words = 'célesta, "soft" \\ $(touch x); 100%'
    reaper.act("render", f"{words}\n7")
    assert "célesta" not in str(reaper.commands)
    assert reaper.finish() == []
    ((request, score),) = renders
    assert (request.timbre, request.seed) == (words, 7)
    assert notes_of(score) == [(0.25, 0.5, 74), (0.5, 1, 72), (2, 2.5, 74), (2.5, 2.75, 72)]
    assert [(track.P_NAME, track.I_FOLDERDEPTH) for track in reaper.tracks] == [("Band", 1), ("Keys", 0), (words, -1)]
    item = reaper.tracks[2]["items"][1]
    audio, rate = soundfile.read(item.take.path)
    assert (item.D_POSITION, item.D_LENGTH, item.B_LOOPSRC, item.D_FADEINLEN) == (9.5, len(audio) / rate, 0, 0)
    assert np.argmax(np.abs(audio[:, 0]) > 1e-3) / rate == pytest.approx(0.25, abs=0.002)
    assert Path(item.take.path).parent == reaper.media and len(reaper.fake.undo) == 2
    reaper.act("render", None)
    assert reaper.fake.offered == f"{words}\n7" and not reaper.commands


def test_pedals_and_drawn_bends_are_played_and_end_with_the_item(reaper, renders):
    events = [(0, 0, CC, 64, 127), (0, LINEAR, BEND, 0, 64), (0, 0, 0xC0, 5, 0), *ONE_NOTE[:1], (2, 0, OFF, 60, 0)]
    reaper.select(reaper.fake.add_track("Lead"), [*events, (4, 0, BEND, 127, 127)], 8, 0, 2, offset=1)
    reaper.act("render", "lead\n")
    assert reaper.finish() == []
    ((_, score),) = renders
    bend = score.tracks[0].expression[0].bend_semitones
    assert notes_of(score) == [(0, 2, 60)]
    assert np.interp([0.01, 0.5, 1.5], bend.times_s, bend.values) == pytest.approx([0.5, 1, 2], abs=0.03)


def test_each_tracks_items_make_one_file_and_no_file_is_replaced(reaper, renders):
    first, second = reaper.fake.add_track("Bass"), reaper.fake.add_track("Bass")
    for track, start_s in [(first, 3), (second, 2), (first, 1)]:
        reaper.select(track, ONE_NOTE, 4, start_s, 1)
    reaper.act("render", "pluck\n0")
    assert reaper.finish() == []
    assert [notes_of(score) for _, score in renders] == [[(0, 0.5, 60), (2, 2.5, 60)], [(0, 0.5, 60)]]
    assert [track["items"][1].D_POSITION for track in reaper.tracks[1::2]] == [1, 2]
    assert len(list(reaper.media.iterdir())) == 2


def test_a_finished_job_waits_for_its_own_tab_and_outlives_its_track(reaper, renders):
    reaper.select(reaper.fake.add_track("Keys"), ONE_NOTE, 4, 0, 1)
    reaper.act("render", "pluck\n0")
    own, reaper.fake.front, reaper.fake.tracks = reaper.fake.front, "another", reaper.lua.table()
    run_job(Path(reaper.commands.pop()[-1]))
    assert all(reaper.fake.tick() for _ in range(300)) and not reaper.tracks
    reaper.fake.front = own
    assert reaper.finish() == [] and len(reaper.tracks) == 1


def test_each_failure_names_its_cause(reaper):
    reaper.act("render", "pluck\n0")
    assert reaper.finish() == ["Select a MIDI item first."]
    reaper.select(reaper.fake.add_track("Keys"), ONE_NOTE, 4, 0, 1, offset=1)
    reaper.act("render", "pluck\n0")
    assert reaper.finish()[-1] == "The selected items on Keys play no notes."
    reaper.act("loop", "house\nfive")
    assert "Bad seed 'five'" in reaper.finish()[-1]
    reaper.act("loop", "house\n0")
    assert "did not answer" in reaper.finish(lambda command: None)[-1]
    assert len(reaper.tracks) == 1


def test_the_real_command_makes_a_loop_in_the_tempo_and_meter_at_the_cursor(reaper):
    reaper.fake.cursor_s, reaper.fake.meter[1] = 12.0, 3
    reaper.act("loop", "ballad, 1 bar\n0")
    assert reaper.commands[0][0] == sys.executable
    assert reaper.finish(lambda command: subprocess.run(command, check=True)) == []
    item = reaper.tracks[0]["items"][1]
    assert (item.D_POSITION, item.D_LENGTH, item.B_LOOPSRC, item.C_BEATATTACHMODE) == (12, 3, 1, 1)
    assert "60bpm" in item.take.path and Path(item.take.path).with_suffix(".mid").exists()


def test_installing_twice_adds_the_actions_once_and_keeps_the_users_shortcuts(tmp_path, command):
    keymap, own = tmp_path / "reaper-kb.ini", b'SCR 4 0 RS1 "Custom: caf\xe9" a.lua\r\nKEY 1 66 _RS1 0'
    keymap.write_bytes(own)
    assert [command("daw", "install", "reaper", "--dest", tmp_path)[0] for _ in range(2)] == [0, 0]
    assert keymap.read_bytes().startswith(own + b"\r\n")
    added = [shlex.split(line) for line in keymap.read_bytes()[len(own) :].decode().strip().split("\r\n")]
    assert len(added) == 2 and all((tmp_path / "Scripts" / line[-1]).is_file() for line in added)


@pytest.mark.parametrize("daw", ["live", "reaper"])
def test_an_installer_does_not_guess_at_a_missing_folder(tmp_path, command, daw):
    status, said = command("daw", "install", daw, "--dest", tmp_path / "gone")
    assert status == 1 and "--dest" in said and not list(tmp_path.iterdir())
