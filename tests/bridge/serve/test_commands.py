"""`timbrify serve` and `timbrify doctor` as users run them, with the shipped models."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import timbrify
from timbrify_bridge.ports import bound_ports


@pytest.fixture(autouse=True)
def no_jack(monkeypatch, tmp_path):
    monkeypatch.setenv("JACK_DEFAULT_SERVER", tmp_path.name)
    monkeypatch.setenv("JACK_NO_START_SERVER", "1")


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_serve_makes_the_apis_own_loop_with_whatever_devices_there_are(tmp_path, sender_to):
    command = [sys.executable, "-m", "timbrify_bridge", "serve", "--port", "0", "--out", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            osc = sender_to(int(re.search(r":(\d+)", server.stdout.readline())[1]))
            osc.settle()
            served = Path(osc.get("loop", "a", "deep house", 124, 1))
            server.send_signal(signal.SIGINT)
            assert server.wait(180) == 0
        finally:
            server.kill()
    timbrify.loop("deep house", out=tmp_path / "direct.wav", bpm=124, bars=1)
    assert served.read_bytes() == (tmp_path / "direct.wav").read_bytes()


def test_doctor_names_a_busy_port_and_goes_on(command):
    with bound_ports("127.0.0.1", 0) as (udp, _):
        port = udp.getsockname()[1]
        status, said = command("doctor", "--port", port)
    assert status == 0
    assert re.search(rf"MISSING +Port +Port {port} is in use.*--port", said)
    assert re.search(r"ok +Live +32 voices take \d+%", said)


def test_doctor_fails_without_a_model(command, tmp_path):
    status, said = command("doctor", "--port", 0, "--model", tmp_path)
    assert status == 1
    assert "not a folder of timbrify weights" in said
