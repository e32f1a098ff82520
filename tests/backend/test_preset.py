import zlib
from dataclasses import replace

import numpy as np
import pytest

from timbrify import preset
from timbrify.errors import InputError
from timbrify.playback import render_track
from timbrify.preset import load_preset, preset_bytes, preset_from_bytes, save_preset


def test_a_saved_instrument_plays_the_same_bits(tmp_path, track_of, pad, kit):
    track = track_of((0, 0.3, 36), (0.2, 0.5, 46))
    for instrument in (replace(pad, prompt='naïve "pad"\n\udcff', seed=2**63, glide_s=0.1, nearest="pad"), kit):
        save_preset(instrument, tmp_path / "a.timbre")
        loaded = load_preset(tmp_path / "a.timbre")
        for name in ("prompt", "seed", "kit", "glide_s", "nearest", "keys", "velocities"):
            assert getattr(loaded, name) == getattr(instrument, name)
        assert np.array_equal(render_track(track, loaded), render_track(track, instrument))
        assert preset_bytes(loaded) == preset_bytes(instrument)


@pytest.mark.parametrize("version", ["PRESET_VERSION", "CODEC_VERSION"])
def test_a_newer_file_asks_for_an_upgrade(sine, monkeypatch, version):
    with monkeypatch.context() as patch:
        patch.setattr(preset, version, 99)
        data = preset_bytes(sine)
    with pytest.raises(InputError, match="newer timbrify"):
        preset_from_bytes(data)


def test_damage_never_changes_the_sound_unnoticed(sine):
    random, data = np.random.default_rng(0), preset_bytes(sine)
    for place in [*range(30), *random.integers(30, len(data) - 8, 200), len(data) - 1]:
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :]):
            with pytest.raises(InputError, match=r"damaged|not a timbrify preset"):
                preset_from_bytes(damaged)


@pytest.mark.parametrize(
    ("old", "new"), [(b"[36, 42", b"[42, 36"), (b"[36, ", b"["), (b"[36", b"[300"), (b'"kit"', b'"kat"'), (b"{", b"[")]
)
def test_a_header_that_does_not_fit_is_damage(kit, old, new):
    first_line, stream = preset_bytes(kit).split(b"\n", 1)
    with pytest.raises(InputError, match="damaged"):
        preset_from_bytes(first_line + b"\n" + zlib.compress(zlib.decompress(stream).replace(old, new, 1)))


def test_errors_name_the_file(tmp_path):
    (tmp_path / "a.sfz").write_text("<region>")
    for name, cause in (("a.sfz", "a.sfz is not a timbrify preset"), ("b.timbre", "Cannot read .*b.timbre")):
        with pytest.raises(InputError, match=cause):
            load_preset(tmp_path / name)
