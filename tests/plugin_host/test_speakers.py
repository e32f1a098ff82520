"""Playback through the real PortAudio, on an ALSA device that is a file."""

import os
import subprocess
import sys
from ctypes.util import find_library
from pathlib import Path

import numpy as np
import pytest
import soundfile

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not (find_library("portaudio") or os.getenv("CI")), reason="needs PortAudio on ALSA"
)
PLAY_TWICE = "import sys; from timbrify_host.speakers import play; play(sys.argv[1], 2)"


def play_on(alsa_config, folder):
    sound = np.random.default_rng(0).uniform(0.1, 0.5, (5000, 2)).astype(np.float32)
    soundfile.write(folder / "a.wav", sound, 48000, "FLOAT")
    (folder / "alsa.conf").write_text(alsa_config)
    no_jack = {"JACK_NO_START_SERVER": "1", "JACK_DEFAULT_SERVER": folder.name}
    environment = os.environ | no_jack | {"ALSA_CONFIG_PATH": str(folder / "alsa.conf")}
    command = [sys.executable, "-c", PLAY_TWICE, folder / "a.wav"]
    return sound, subprocess.run(command, env=environment, capture_output=True, text=True).stderr


def test_a_loop_reaches_the_device_twice_with_no_gap(tmp_path):
    device = f'pcm.default {{ type file; slave.pcm {{ type null }}; file "{tmp_path}/heard.raw"; format raw }}'
    sound, _ = play_on(device, tmp_path)
    heard = np.trim_zeros(np.fromfile(tmp_path / "heard.raw", np.float32))
    np.testing.assert_array_equal(heard.reshape(-1, 2), np.concatenate([sound, sound]))


@pytest.mark.skipif(Path("/dev/snd").exists(), reason="there is a sound card")
def test_no_device_is_our_error(tmp_path):
    assert "NoDeviceError: no audio output" in play_on("pcm.default { type hw; card 31 }", tmp_path)[1]
