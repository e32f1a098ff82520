import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr

from timbrify.errors import InputError
from timbrify.playback import mix_song, render_song, render_track
from timbrify.score import Score

RATE = 48_000


def read(path):
    return soundfile.read(path, dtype="float32")[0].T


@pytest.fixture
def loud_song(track_of):
    chord = [(1, 2, key, 127) for key in range(40, 80, 2)]
    parts = track_of((0, 0.5, 60, 30), *chord, name="../Keys: 1"), track_of(*chord, name="../Keys: 1")
    return Score((*parts, track_of((2.5, 2.6, 46), name="")), loop_s=4.0)


@pytest.mark.parametrize(("suffix", "loop"), [(".wav", False), (".flac", True)])
def test_stems_are_aligned_and_sum_to_a_mix_that_never_clips(tmp_path, loud_song, synth, pluck, kit, suffix, loop):
    shares = []
    out, folder = tmp_path / f"mix{suffix}", tmp_path / "stems"
    made = render_song(loud_song, [synth, pluck, kit], out, stems=folder, loop=loop, progress=shares.append)
    assert sorted(folder.iterdir()) == [folder / f"{name}{suffix}" for name in ("01 Keys 1", "02 Keys 1", "03 track")]
    mix = read(out)
    np.testing.assert_allclose(sum(read(stem) for stem in made.stems), mix, atol=1e-6)
    assert made.gain_db < -3
    assert -1.2 < 20 * np.log10(np.abs(soxr.resample(mix.T, 1, 8)).max()) < -1
    assert shares == sorted(shares) and len(set(shares)) > 3 and shares[-1] == 1
    np.testing.assert_allclose(mix_song(loud_song, [synth, pluck, kit], loop=loop), mix, atol=1e-6)


def test_one_gain_serves_the_whole_song_and_never_raises_it(tmp_path, loud_song, track_of, synth, pluck, kit):
    quiet = track_of((0, 0.5, 60, 30))
    natural = render_track(quiet, synth)[:, : RATE // 2]
    assert np.array_equal(mix_song(Score((quiet,)), [synth])[:, : RATE // 2], natural)
    made = render_song(loud_song, [synth, pluck, kit], tmp_path / "mix.wav")
    np.testing.assert_allclose(read(made.path)[:, : RATE // 2], natural * 10 ** (made.gain_db / 20), atol=1e-6)


@pytest.mark.parametrize(("rate", "loop_s"), [(44_100, 240 / 97), (48_000, 0.3)])
def test_a_loop_has_its_exact_length_and_its_tails_at_the_start(tmp_path, track_of, pad, rate, loop_s):
    track = track_of((loop_s / 2, loop_s, 60))
    made = render_song(Score((track,), bpm=97, loop_s=loop_s), [pad], tmp_path / "a.wav", sample_rate=rate, loop=True)
    audio = read(made.path)
    assert audio.shape[1] == round(loop_s * rate)
    assert audio[:, :1000].std() > 0.3 * audio[:, -1000:].std()
    assert np.abs(audio[:, 0] - audio[:, -1]).max() <= np.abs(np.diff(audio[:, -1000:])).max()
    np.testing.assert_allclose(audio, render_track(track, pad, rate, loop_s=loop_s), atol=1e-6)
    assert (b"acid" in made.path.read_bytes()[-40:]) == (loop_s > 1)


def test_tails_are_kept_and_trailing_silence_is_not(track_of, sine, pluck):
    audio = mix_song(Score((track_of((0, 1, 60)),)), [sine])
    assert 1.4 < audio.shape[1] / RATE < 1.9
    assert np.abs(audio[:, -100:]).max() < 1e-3 * np.abs(audio).max()
    assert mix_song(Score((track_of((0, 300, 60)),)), [pluck]).shape[1] < 8 * RATE


def test_a_song_with_no_sound_is_a_valid_file(tmp_path, track_of, kit):
    made = render_song(Score((track_of((0, 1, 100)),)), [kit], tmp_path / "a.flac", stems=tmp_path)
    assert read(made.path).shape == read(made.stems[0]).shape == (2, RATE)


def test_bad_outputs_are_refused_before_any_work(tmp_path, track_of, sine):
    (tmp_path / "file").touch()
    score = Score((track_of((0, 1, 60)),))
    for out, stems, cause in (("a.ogg", "", "flac"), ("01 part.wav", "", "stem"), ("a.wav", "file", "Cannot write")):
        with pytest.raises(InputError, match=cause):
            render_song(score, [sine], tmp_path / out, stems=tmp_path / stems, progress=pytest.fail)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_memory_does_not_grow_with_length(tmp_path, track_of, sine):
    def peak_bytes(seconds):
        score = Score((track_of(*((n, n + 1, 60) for n in range(seconds))),))
        tracemalloc.start()
        render_song(score, [sine], tmp_path / "a.wav", stems=tmp_path)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(2)
    assert peak_bytes(40) < 1.2 * peak_bytes(4)


def test_playback_needs_no_slow_import():
    code = "import sys, timbrify.playback, timbrify.sfz; print({'torch', 'scipy.signal'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
