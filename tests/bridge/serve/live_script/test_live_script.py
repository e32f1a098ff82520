"""The installed Remote Script, in a fake Live, against a real server."""

import ast
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import build_msg

import timbrify_host.daws.live
from timbrify.midi import read_midi
from timbrify_bridge.ports import bound_ports
from timbrify_host.daws.live.link import decode, encode

BEAT_S = 60 / 97


@pytest.fixture
def played(server, monkeypatch):
    """The start, end and key of each note of the last render, in beats."""
    engine, notes = server.studio.desk.engine, []
    run = engine.run

    def spy(request, progress):
        rows = read_midi(request.midi, bpm=60).tracks[0].notes[["start_s", "end_s", "key"]].tolist()
        notes[:] = sorted((round(start, 3), round(end, 3), key) for start, end, key in rows)
        return run(request, progress)

    monkeypatch.setattr(engine, "run", spy)
    return notes


def beats_of(clip):
    assert all(each.beat_time == pytest.approx(each.sample_time / BEAT_S) for each in clip.warp_markers)
    return clip.sample_length / clip.sample_rate / BEAT_S


def test_a_trimmed_looping_arrangement_clip_is_rendered_as_it_plays_and_lands_under_itself(live, played, server):
    notes = [(0, 0.5, 60), (1, 1, 61, 100, True), (1.5, 1, 62), (5, 1, 63)]
    live.select(notes, loop=(0, 2), start_marker=1.0, span=(16.0, 19.25))
    assert live.rename("Timbre: célesta in F#2, soft #7").startswith("timbrify: Made")
    assert played == [(0.5, 1, 62), (1, 1.5, 60), (2.5, 3, 62), (3, 3.25, 60)]
    request = server.requests[-1]
    assert (request.timbre, request.seed, request.bpm) == ("célesta in F#2, soft", 7, 97)
    track = live.song.tracks[1]
    (clip,) = track.arrangement_clips
    assert (track.name, clip.start_time, clip.warp_mode) == ("timbrify Keys", 16, 2)
    assert clip.plays() == (0, pytest.approx(beats_of(clip)))
    assert not any(slot.has_clip for slot in track.clip_slots)
    assert Path(clip.file_path).parent == Path(live.song.file_path).parent / "Samples" / "timbrify"
    audio, rate = soundfile.read(clip.file_path)
    assert np.argmax(np.abs(audio[:, 0]) > 1e-3) / rate == pytest.approx(0.5 * BEAT_S, abs=0.002)


def test_an_unlooped_clip_plays_between_its_markers(live, played):
    live.select([(-2, 1, 59), (-1.5, 1, 60), (1 / 3, 9, 62), (3, 1, 64)], loop=(-1, 3), looping=False)
    live.rename("timbre: pluck")
    assert played == [(0, 0.5, 60), (1.333, 4, 62)]
    clip = live.song.tracks[1].clip_slots[1].clip
    assert not clip.looping and beats_of(clip) > 4


@pytest.mark.parametrize("beats", [4, 3, 1.5])
def test_a_looping_session_clip_becomes_a_loop_of_its_length_to_the_sample(live, played, beats):
    live.select([(2, 0.25, 60), (3, 0.25, 62)], loop=(2, 2 + beats), start_marker=3.0)
    live.rename("timbre: pluck")
    clip = live.song.tracks[1].clip_slots[1].clip
    assert played == [(0, 0.25, 60), (1, 1.25, 62)]
    assert clip.plays() == (1, beats, 0) and beats_of(clip) == pytest.approx(beats, abs=1 / 48000 / BEAT_S)


def test_a_lead_in_plays_once_before_the_loop(live, played):
    live.select([(0, 0.5, 55), (1, 0.5, 60)], loop=(1, 3), start_marker=0.0)
    live.rename("timbre: pluck")
    assert played == [(0, 0.5, 55), (1, 1.5, 60), (3, 3.5, 60)]
    assert live.song.tracks[1].clip_slots[1].clip.plays() == (0, 5, 3)


def test_a_loop_takes_the_sets_tempo_and_meter_and_brings_its_midi(live, server, osc):
    osc.get("tempo", 140)
    osc.send("reply", osc.socket.getsockname()[1])  # As a tablet's bridge on this machine might.
    osc.until("done")
    try:
        live.song.signature_numerator = 3
        live.select(span=(8.0, 12.0))
        live.rename("loop: trap 808")
    finally:
        server.call(server.studio.replies._ports.clear)
    request, (clip,) = server.requests[-1], live.song.tracks[1].arrangement_clips
    assert (request.prompt, request.bpm, request.meter) == ("trap 808", 97, (3, 4))
    assert (clip.start_time, clip.warp_mode, clip.plays()) == (8, 0, (0, round(beats_of(clip)), 0))
    assert Path(clip.file_path).with_suffix(".mid").exists()


def test_takes_share_a_track_where_there_is_room_and_replace_nothing(live):
    first, second = (live.select([(0, 1, 60)], scene=scene) for scene in (0, 2))
    live.song.view.highlighted_clip_slot, first.name, second.name = None, "timbre: unselected", "timbre: a"
    live.song.view.detail_clip = first  # The click that ends a rename.
    live.settle()
    live.rename("timbre: a")
    live.rename("timbre: a #0")
    rows = [(track.name, [slot.has_clip for slot in track.clip_slots]) for track in live.song.tracks[1:]]
    assert rows == [("timbrify Keys", [1, 0, 1]), ("timbrify Keys", [1, 0, 0]), ("Vocal", [0, 0, 0])]
    assert len(list(Path(live.song.file_path).parent.rglob("*.wav"))) == 3


def test_only_a_rename_starts_a_job(live, server):
    live.select([(0, 1, 60)])
    before = len(server.requests)
    live.rename("looping bass")
    live.song.can_redo = True
    live.rename("timbre: what Undo brought back")
    live.song.can_redo = False
    live.settle()
    assert len(server.requests) == before and len(live.song.tracks) == 2


def test_a_track_deleted_meanwhile_and_an_unsaved_set_lose_nothing(live, server):
    live.song.file_path = ""
    live.select([(0, 1, 60)]).name = "timbre: pluck"
    live.surface.update_display()
    live.song.tracks.pop(0).deleted = True
    assert f"not saved, so the file stays in {server.out}" in live.settle()
    assert live.song.tracks[-1].clip_slots[1].has_clip


def test_each_failure_names_its_cause(live, monkeypatch):
    live.select([(0, 1, 60, 100, True)])
    assert "plays no notes" in live.rename("timbre: pluck")
    assert "seed" in live.rename("loop: house #99999999999")
    assert len(live.song.tracks) == 2
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["Live"].Clip, "WarpMarker", Mock(side_effect=RuntimeError("out of range")))
        assert "set the clip's tempo to 97" in live.rename("loop: house")
    monkeypatch.delattr(sys.modules["Live"].ClipSlot.ClipSlot, "create_audio_clip")
    assert Path(live.rename("loop: dub").partition("Drag in ")[2]).is_file()


def test_with_no_server_it_says_to_start_one(open_live):
    with bound_ports("127.0.0.1", 0) as (udp, _):
        live = open_live(udp.getsockname()[1])
        live.select().name = "loop: house"
        live.surface.update_display()
        udp.sendto(build_msg("/timbrify/queued", ["live", 0]).dgram, udp.recvfrom(99)[1])
    assert "Run `timbrify serve`" in live.settle()  # It was killed in the middle of the job.
    assert "Run `timbrify serve`" in live.rename("loop: dub")


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.text("a ,/é太🥁", min_size=1), max_size=4))
def test_its_osc_agrees_with_python_osc(texts):
    assert OscMessage(encode("loop", texts)).params == texts
    assert decode(build_msg("/timbrify/done", [3, 0.5, *texts]).dgram) == ("done", ["3", "0.5", *texts])


def test_it_needs_only_live_11s_python():
    for path in Path(timbrify_host.daws.live.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 7))):
            if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level):
                name = getattr(node, "module", node.names[0].name).split(".")[0]
                assert name in {*sys.stdlib_module_names, "Live", "ableton"}
