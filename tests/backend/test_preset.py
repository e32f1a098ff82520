import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from timbrify import preset
from timbrify.errors import InputError
from timbrify.playback import render_track
from timbrify.preset import load_preset, preset_bytes, preset_from_bytes, save_preset
from timbrify.sample_bank import levels_db


def test_a_saved_instrument_plays_the_same_bits(tmp_path, track_of, pad, kit):
    track = track_of((0, 0.3, 36), (0.2, 0.5, 46))
    for instrument in (replace(pad, prompt='naïve "pad"\n\udcff', seed=2**63, glide_s=0.1, nearest="pad"), kit):
        save_preset(instrument, tmp_path / "a.timbre")
        loaded = load_preset(tmp_path / "a.timbre")
        for name in ("prompt", "seed", "kit", "glide_s", "nearest", "keys", "velocities"):
            assert getattr(loaded, name) == getattr(instrument, name)
        assert np.array_equal(render_track(track, loaded), render_track(track, instrument))
        assert preset_bytes(loaded) == preset_bytes(instrument)


def test_a_stored_version_1_file_still_sounds_as_it_did():
    """It was analysed from six harmonics at 1/n that decay by 34.7 dB a second, and by 200 more once released."""
    pluck = load_preset(Path(__file__).parent / "data" / "version-1.timbre")
    assert (pluck.prompt, pluck.seed, pluck.glide_s, pluck.kit) == ("six-harmonic pluck", 7, 0.05, False)
    audio = pluck.play(57, 100, 0.5, 0.2)
    harmonics = np.abs(np.fft.rfft(audio[0, :24_000] * np.hanning(24_000)))[110 * np.arange(1, 8)]
    assert harmonics / harmonics[0] == pytest.approx([*1 / np.arange(1, 7), 0], abs=0.02)
    assert 10 * np.log10(np.mean(audio**2)) == pytest.approx(-24.6, abs=0.3)
    levels = levels_db(audio, 48_000, 0.1)
    assert levels[4] - levels[1] == pytest.approx(-10.4, abs=1)
    assert levels[6] - levels[5] == pytest.approx(-23.5, abs=3)


@pytest.mark.parametrize("version", ["PRESET_VERSION", "CODEC_VERSION"])
def test_a_newer_file_asks_for_an_upgrade(sine, monkeypatch, version):
    with monkeypatch.context() as patch:
        patch.setattr(preset, version, 99)
        data = preset_bytes(replace(sine, trims_db=np.ones((1, 1))))
    with pytest.raises(InputError, match="newer timbrify"):
        preset_from_bytes(data)


def test_damage_never_changes_the_sound_unnoticed(sine):
    random, data = np.random.default_rng(0), preset_bytes(sine)
    for place in [*range(30), *random.integers(30, len(data) - 8, 200), len(data) - 1]:
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :]):
            try:
                opened = preset_from_bytes(damaged)
            except InputError as error:
                assert "damaged" in str(error) or "not a timbrify preset" in str(error)
            else:  # A changed back-reference may point at an equal run of bytes.
                assert preset_bytes(opened) == data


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
