"""The plugin with a real server and the shipped models."""

import os
import shutil
import signal
import socket
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import soundfile
from plugin_hosts import PATIENCE_S, Clap, DawDreamer, Process, chunk_of, until, worst_lag
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import build_msg

from timbrify.preset import preset_bytes
from timbrify_host.plugin.home import Home
from timbrify_host.plugin.state import state_text

CHORD = [(0, 0.5, key) for key in (48, 60, 67)]


def sounding(plugin, *arguments, **options):
    return until(lambda: [audio for audio in [plugin.play(*arguments, **options)] if audio.any()])[0]


def ask(backend, verb, *arguments):
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.settimeout(PATIENCE_S)
        udp.sendto(
            build_msg(f"/timbrify/plugin/{verb}", ["a", *arguments]).dgram, ("127.0.0.1", int(backend["TIMBRIFY_PORT"]))
        )
        while not (reply := OscMessage(udp.recv(2000))).address.endswith(("done", "error")):
            pass
    return reply.address, reply.params[1]


def test_a_new_prompt_changes_the_sound_and_the_project_then_needs_no_backend(host, backend):
    plugin, heard = host(DawDreamer, environment=backend), []
    for prompt in ("marimba", "like=/etc/passwd; $(woody märimba) ../.."):
        plugin.load(chunk_of(state_text(prompt, seed=len(heard))))
        heard.append(sounding(plugin, 1, CHORD))
    assert (heard[0] - heard[1]).std() > 0.1 * heard[0].std() > 1e-4
    alone = host(DawDreamer, environment={"TIMBRIFY_HOME": backend["TIMBRIFY_HOME"]}, state=plugin.state())
    assert np.array_equal(alone.play(1, CHORD), heard[1])
    assert alone.state() == plugin.state()


def test_a_loop_is_made_again_at_a_new_tempo_and_on_another_machine(host, backend):
    home = Home(Path(backend["TIMBRIFY_HOME"]))
    plugin = host(DawDreamer, environment=backend, state=state_text("deep house", kind="loop", bars=1))
    sounding(plugin, 0.5, bpm=120)
    id = plugin.state().split()[5]
    until(lambda: plugin.play(0.1, bpm=97) is not None and home.bank(f"{id}-97000").exists())
    files = home.files(f"{id}-97000")
    loop = soundfile.read(next(files.glob("deep-house-97bpm*.wav")), dtype="float32")[0].T
    assert len(list(files.glob("*.mid"))) == 1 and list(files.glob("*/*.wav"))
    until(lambda: np.abs(plugin.play(2, bpm=97) - loop[:, :96_000]).max() < 2e-3)
    heard = {bpm: plugin.play(6, bpm=bpm) for bpm in (97, 120)}
    print(f"lag {worst_lag(heard[97], loop, 97, 4)} samples")
    assert worst_lag(heard[97], loop, 97, 4) < 1

    state = plugin.state()
    plugin.load(chunk_of("nothing"))
    for folder in ("banks", "sources", "files"):
        shutil.rmtree(home.folder / folder)
    plugin.load(chunk_of(state))
    for bpm, audio in heard.items():
        until(lambda: np.array_equal(plugin.play(6, bpm=bpm), audio))  # noqa: B023
    assert plugin.state() == state and not any((home.folder / "inbox").iterdir())


def test_a_project_cannot_put_its_sound_under_another_ones_id(host, backend, pluck):
    plugin = host(Clap, environment=backend, state=state_text("", id="a" * 32, source=preset_bytes(pluck)))
    until(lambda: "a" * 32 not in plugin.state())
    assert not list(Path(backend["TIMBRIFY_HOME"]).rglob("a" * 32 + "*"))


def test_a_preset_given_as_the_example_is_played_as_it_is(backend, state_of, pluck, tmp_path):
    (path := tmp_path / "mine.timbre").write_bytes(preset_bytes(pluck))
    assert ask(backend, "like", 0, str(path)) == ("/timbrify/done", state_of(pluck).split()[5])


def test_the_verbs_refuse_bad_names_and_damaged_sources(backend):
    (inbox := Path(backend["TIMBRIFY_HOME"], "inbox")).mkdir(parents=True, exist_ok=True)
    (inbox / ("b" * 32)).write_bytes(b"timbrify preset 1\nrubbish")
    cases = [("../sources", 0, "hexadecimal"), ("c" * 32, 0, "somewhere else"), ("b" * 32, 0, "sound in this project")]
    for name, tempo, cause in [*cases, ("b" * 32, 97_000, "loop in this project")]:
        address, message = ask(backend, "build", name, tempo)
        assert address == "/timbrify/error" and cause in message
    (inbox / ("b" * 32)).unlink()


@pytest.mark.parametrize("ending", ["killed", "with its host"])
def test_it_starts_a_backend_for_a_missing_bank_with_no_path(installed, host, state_of, pluck, tmp_path, ending):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    environment = {"TIMBRIFY_HOME": str(tmp_path), "TIMBRIFY_PORT": port, "PATH": "", "TIMBRIFY_AUTOSTART": "1"}
    with Process(**environment) as process:
        plugin = process(Clap, installed, state=state_of(pluck))
        (server,) = until(psutil.Process(process.pid).children)
        family = [server]
        if ending == "killed":
            events = [(0, 0x90, 60, 100)]
            heard = sounding(plugin, 1, events)
            assert np.array_equal(heard, host(Clap, state=state_of(pluck)).play(1, events))
            family += server.children()
            os.kill(server.pid, signal.SIGKILL)
            assert np.array_equal(heard, plugin.play(1, events))
    until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in family))


def test_with_autostart_off_a_missing_sound_is_silent_and_is_saved_whole(
    host, shared_process, state_of, sine, tmp_path
):
    plugin = host(Clap, environment={"TIMBRIFY_HOME": str(tmp_path)}, state=state_of(sine))
    until(lambda: list(tmp_path.glob("inbox/*")))
    time.sleep(1.5)  # Twice as long as it gives a backend to answer.
    assert not plugin.play(0.5, [(0, 0x90, 60, 100)]).any() and plugin.state() == state_of(sine)
    assert not psutil.Process(shared_process.pid).children()
