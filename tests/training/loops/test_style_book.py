from dataclasses import replace
from random import Random

import mido
import numpy as np
import pytest

from timbrify.errors import InputError
from timbrify.loops.arrangement import decode, encode
from timbrify.loops.harmony import METERS, Key
from timbrify.loops.header import PARTS
from timbrify.loops.prompt import read_prompt
from timbrify.loops.take import Take
from timbrify_training.loops.book import TONES, families, palette, styles, table
from timbrify_training.loops.brief import Brief, draw_brief
from timbrify_training.loops.composer import compose
from timbrify_training.loops.corpus import Corpus, build_corpus
from timbrify_training.loops.groove import Grooves, steady_grooves
from timbrify_training.loops.notation import DRUMS, INTERVALS, chord, pattern, progression
from timbrify_training.loops.reserved import reserved_prompts

LETTERS = dict.fromkeys(("kick", "snare", "top", "perc"), DRUMS)
LETTERS |= {"bass": INTERVALS, "riffs": INTERVALS, "chords": "Xx123456", "tunes": "x"}


@pytest.mark.parametrize("style", styles().values(), ids=list(styles()))
def test_a_style_is_well_formed(style):
    for layer, letters in LETTERS.items():
        for text in set(getattr(style, layer)) - {"kick", "walk", "chords"}:
            assert len(pattern(text).cells) == 16 * len(text.split("|")), text
            assert set(pattern(text).cells) <= {*letters, ".", "-"}, text
    for mode, texts in style.progressions.items():
        assert {shift for text in texts for c in progression(text, mode, 4, 8) for shift in c.accidentals} <= {-1, 0, 1}
    for part in PARTS:
        for family, _, tone in (name.partition(".") for name in style.timbres[part]):
            assert family in families(part) and tone in ("", *TONES)
    assert {"major", "minor"} <= style.progressions.keys() and set(style.moods) <= table("words")["moods"].keys()


@pytest.mark.parametrize("style", styles().values(), ids=list(styles()))
def test_a_style_composes_to_its_brief_in_every_meter(style):
    rng = Random(style.name)
    for meter in METERS:
        brief = draw_brief(rng, style)
        loop = compose(brief, rng, Grooves(), bars=rng.choice((8, 16)), meter=meter)
        decoded = decode(encode(loop, palette()), palette())
        assert brief.required <= decoded.events.keys() and not brief.ruled_out & decoded.events.keys()
        assert decoded.harmony == loop.harmony
        for part, named in brief.named.items():
            assert decoded.header.channels[part].timbre in families(part)[named.family].tones
        for part in decoded.events.keys() - {"drums"}:
            assert [event[:2] for event in decoded.events[part]] == [event[:2] for event in loop.events[part]]


@pytest.mark.parametrize(
    ("symbol", "mode", "tones"),
    [
        ("ii9", "major", {2, 5, 9, 0, 4}),
        ("V7", "minor", {7, 11, 2, 5}),
        ("bVImaj7", "major", {8, 0, 3, 7}),
        ("iih7", "minor", {2, 5, 8, 0}),
        ("i5", "minor", {0, 7}),
    ],
)
def test_numerals(symbol, mode, tones):
    assert set(chord(symbol, mode).pitch_classes(Key(0, mode))) == tones


def test_mood_and_energy_change_the_notes():
    def loops(**asked):
        brief = replace(Brief(styles()["pop"]), **asked)
        return [compose(brief, Random(seed), Grooves()) for seed in range(12)]

    def mean(loops, measure):
        return np.mean([measure(loop) for loop in loops])

    assert mean(loops(energy="high"), lambda loop: len(loop.events["drums"])) > 1.2 * mean(
        loops(energy="low"), lambda loop: len(loop.events["drums"])
    )
    happy, dark = loops(mood="happy"), loops(mood="dark")
    assert (
        mean(happy, lambda loop: loop.header.mode == "major")
        > 0.8
        > 0.2
        > mean(dark, lambda loop: loop.header.mode == "major")
    )
    assert mean(happy, lambda loop: loop.register[0]) > mean(dark, lambda loop: loop.register[0]) + 4


def test_timbre_codes_are_far_apart():
    for part in PARTS:
        codes = np.array(list(palette().codes[part].values()))
        assert len(codes) == len(TONES) * len(families(part))
        distances = (codes[::3, None] != codes[::3]).sum(-1)
        assert distances[~np.eye(len(distances), dtype=bool)].min() >= 6


def test_reserved_wording_is_in_no_caption():
    def phrases(entry):
        return (
            {phrase for value in entry.values() for phrase in phrases(value)} if isinstance(entry, dict) else set(entry)
        )

    trained = phrases(table("words")) | {word for style in styles().values() for word in style.words}
    assert not phrases(table("reserved")) & trained
    for trial in reserved_prompts(40):
        stated = read_prompt(trial.prompt)
        assert (stated.tonic, stated.mode) == (trial.key or (None, None))


def test_the_corpus_is_seeded_and_crops_on_phrases(tmp_path):
    for name in "ab":
        build_corpus(tmp_path / name, None, 12)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    corpus, rng = Corpus.load(tmp_path / "a"), np.random.default_rng(0)
    for index in range(len(corpus)):
        crop, whole = corpus.crop(index, 4, rng), corpus.crop(index, corpus.bars[index])
        assert any((crop[1:] == phrase).all() for phrase in np.split(whole[1:], corpus.bars[index] // 4))
        assert Take.from_latent(crop, corpus.palette, prompt="", seed=0).beats == len(crop) - 1


def test_a_human_groove_is_put_on_the_grid_and_keeps_its_accents(tmp_path):
    hits = [(36, 100), (22, 40), (38, 120), (22, 90)] * 8
    track = [
        mido.Message("note_on", note=key, velocity=velocity, time=(240 + (-1) ** index * 9) * (index > 0))
        for index, (key, velocity) in enumerate(hits)
    ]
    groove = steady_grooves(mido.MidiFile(tracks=[mido.MidiTrack(track)]))[0]
    assert [(hit.step, hit.value) for hit in groove[:4]] == [(0, 36), (2, 42), (4, 38), (6, 42)]
    assert groove[3].velocity > groove[1].velocity + 30
    with pytest.raises(InputError, match="Groove MIDI"):
        Grooves.read(tmp_path / "missing.tar", {"rock"})
