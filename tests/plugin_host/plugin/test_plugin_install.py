import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plugin_hosts import Clap, notes

from timbrify import InputError
from timbrify_host.plugin import binaries
from timbrify_host.plugin.install import SETTINGS, install
from timbrify_host.plugin.pages import GUARD, PAGE_FRAMES, paged


def test_a_release_wheel_installs_the_plugin_with_no_compiler(bundles, shared_process, dead_port, tmp_path):
    release = {"TIMBRIFY_BINARIES": str(bundles), "TIMBRIFY_PLATFORM": "linux_x86_64"}
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[3], env=os.environ | release, check=True)
    (wheel,) = tmp_path.glob("timbrify-*-py3-none-linux_x86_64.whl")
    with zipfile.ZipFile(wheel) as archive:  # The backend stays this checkout's, whose voices are compiled already.
        archive.extractall(tmp_path / "site", [name for name in archive.namelist() if name.startswith("timbrify_host")])

    command = [
        sys.executable,
        "-m",
        "timbrify_bridge",
        "plugin",
        "install",
        "--dest",
        "~/dest",
        "--port",
        str(dead_port),
    ]
    bare = {"PATH": "", "HOME": str(tmp_path), "PYTHONPATH": str(tmp_path / "site")}
    said = subprocess.check_output(command, env=bare, text=True)
    assert all(str(tmp_path / "dest" / f"Timbrify.{format}") in said for format in ("vst3", "clap", "lv2"))
    assert list(tmp_path.glob(".local/share/timbrify/banks/*.bank"))
    assert shared_process(Clap, tmp_path / "dest").play(0.5, notes((0, 0.4, 60))).std() > 0.005
    shared_process.clear()


def test_installing_again_replaces_the_files_that_a_host_has_loaded(bundles, pluck, home, dead_port, tmp_path):
    placed = install(bundles, pluck, home, dead_port, tmp_path)
    with (tmp_path / "Timbrify.clap").open("rb") as loaded:
        assert install(bundles, pluck, home, dead_port, tmp_path) == placed
        assert os.fstat(loaded.fileno()).st_nlink == 0
    assert sorted(tmp_path.iterdir()) == sorted([*placed, tmp_path / SETTINGS])


@pytest.mark.parametrize("lack", [("PATH", ""), ("DPF", "/no/such/folder")])
def test_with_no_tools_it_says_what_to_install(tmp_path, monkeypatch, lack):
    monkeypatch.setenv(*lack)
    with pytest.raises(InputError, match=r"apt-get install .* dpf-source"):
        binaries.compiled(tmp_path)


@settings(derandomize=True, deadline=None, database=None, max_examples=25)
@given(st.floats(30, 19_000), st.floats(-1, 1), st.integers(3 * PAGE_FRAMES, 5 * PAGE_FRAMES))
def test_a_page_keeps_a_tone_at_about_the_lowest_rate_that_holds_it(hz, right, frames):
    audio = (np.sin(2 * np.pi * hz * np.arange(frames) / 48_000) * [[0.5], [right]]).astype(np.float32)
    pages, samples = paged(audio, None)
    page, step = pages[1], 1 << int(pages[1]["shift"])
    kept = page["scales"][:, None] * samples[page["offset"] + GUARD :][: PAGE_FRAMES // step]
    assert np.allclose(kept, audio[:, PAGE_FRAMES : 2 * PAGE_FRAMES : step], atol=1e-4)
    assert hz < 0.4 * 48_000 / step < max(2 * hz + 1500, 1201)
