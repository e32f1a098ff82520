from pathlib import Path
from typing import get_type_hints

import pytest

from timbrify import ExportRequest, InputError, LoopRequest, RenderRequest, api


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"timbre": " "}, "Bad timbre: it is empty"),
        ({"timbre": "a" * 1001}, "1,000 is the most"),
        ({"timbre": "harp", "like": "a.wav"}, "only one of"),
        ({"bpm": float("nan")}, "Bad bpm"),
        ({"bpm": 0}, "Bad bpm"),
        ({"sample_rate": 48}, "Bad sample-rate '48'.*8000"),
        ({"seed": 1.5}, "Bad seed"),
        ({"takes": 0}, "Bad takes"),
        ({"glide": -1}, "Bad glide"),
        ({"track": ["harp"]}, '"="'),
        ({"track": ["1=harp", "1=oboe"]}, "twice"),
        ({"out": "a.mp3"}, ".wav or .flac"),
        ({"midi": "a\0"}, "zero byte"),
        ({"bars": 4}, "bars does not apply"),
    ],
)
def test_a_bad_render(options, cause):
    with pytest.raises(InputError, match=cause):
        RenderRequest(**{"midi": "a.mid", "out": "a.wav"} | options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "Give a prompt"),
        ({"prompt": "house", "bars": 3}, "1, 2, 4, 8 or 16"),
        ({"prompt": "house at 300 bpm"}, "40 to 240"),
        ({"prompt": "house", "key": "H"}, "not a key"),
        ({"prompt": "house", "meter": "04-Mar"}, "6/8"),
        ({"prompt": "house", "reroll": "bass"}, "need the take"),
        ({"take": "a.take", "reroll": "kazoo"}, "'melody'"),
        ({"take": "a.take", "bars": 8}, "cannot be changed"),
        ({"take": "a.take", "takes": 2}, "need reroll or vary"),
    ],
)
def test_a_bad_loop(options, cause):
    with pytest.raises(InputError, match=cause):
        LoopRequest(out="a.wav", **options)


def test_an_export_needs_a_sound():
    with pytest.raises(InputError, match="what to export"):
        ExportRequest(out="sounds")


def test_takes_count_up_and_never_share_a_file():
    takes = list(RenderRequest(midi="a.mid", out="x/a.flac", stems="s", seed=5, takes=10).each_take())
    assert [(take.out, take.stems, take.seed) for take in takes[::9]] == [
        (Path("x/a-01.flac"), Path("s/a-01"), 5),
        (Path("x/a-10.flac"), Path("s/a-10"), 14),
    ]


@pytest.mark.parametrize(
    ("options", "kind"),
    [(api.RenderOptions, RenderRequest), (api.LoopOptions, LoopRequest), (api.ExportOptions, ExportRequest)],
)
def test_the_api_offers_every_option(options, kind):
    assert set(get_type_hints(options)) == set(kind.model_fields) - {"midi", "prompt", "out", "takes"}
