import numpy as np
import pytest

from timbrify.loops.harmony import Key
from timbrify.loops.performance import BEAT_NOTE
from timbrify_training.loops.reserved import reserved_prompts
from timbrify_training.loops.scorecard import musicality, sound
from timbrify_training.loops.scorecard.clips import Clip, with_shuffled_melodies
from timbrify_training.loops.scorecard.evaluate import composed_take
from timbrify_training.loops.scorecard.novelty import shared


def clip(**parts):
    return Clip(
        {part: np.array([(*note, 100, False) for note in notes], BEAT_NOTE) for part, notes in parts.items()}, 8, 4
    )


def test_the_musical_measures_on_known_notes():
    known = clip(
        melody=[(beat, 1, key) for beat, key in enumerate([72, 76, 77, 79] * 2)],
        chords=[(0, 8, key) for key in (48, 52, 55)],
        bass=[(0, 2, 36), (2, 2, 47), (4, 4, 36)],
        drums=[(0, 0.2, 36), (1, 0.2, 38), (4, 0.2, 36)],
    )
    assert [measure(known) for measure, _ in musicality.MEASURES.values()] == pytest.approx([100, 3, 25, 25, 80])


def test_shuffling_spoils_the_style_books_tunes():
    clips = [Clip.of(composed_take(trial, 0)) for trial in reserved_prompts(39)]
    kept, spoiled = (
        musicality.measured(musicality.motif_repetition, c) for c in (clips, with_shuffled_melodies(clips))
    )
    assert kept.mean() > spoiled.mean() + 20


def test_a_transposed_take_is_a_copy_and_another_is_not():
    trial = reserved_prompts(1)[0]
    take, other = composed_take(trial, 0), composed_take(reserved_prompts(2)[1], 0)
    assert shared(take, take.at(key=Key((take.tonic + 1) % 12, take.key.mode))) == 1
    assert shared(take, other) < 0.3


@pytest.mark.parametrize("bpm", [83.0, 91.4])
def test_tempo_is_measured_and_not_assumed(bpm):
    audio = np.zeros((2, 8 * sound.RATE), np.float32)
    audio[:, np.arange(0, audio.shape[1], 60 / bpm * sound.RATE).astype(int)] = 1
    assert sound.tempo_bpm(audio, sound.RATE, 87) == pytest.approx(bpm, abs=0.1)


def test_a_click_at_the_seam_shows():
    wave = np.tile(np.sin(2 * np.pi * np.arange(48_000) / 480), (2, 1))
    lines = np.array([12_000, 24_000, 36_000])
    assert sound.seam_ratios(wave, lines)[0] == pytest.approx(1)
    assert sound.seam_ratios(wave[:, :-100], lines)[0] > 10
