"""Which sound each track gets. The instruments here are blanks that record what was asked for."""

import numpy as np
import pytest

from timbrify import InputError, RenderRequest
from timbrify.casting import cast, notices
from timbrify.instrument import Instrument
from timbrify.score import NOTE, Expression, Track


def blank(sound):
    words = str(sound)
    kit = "909" in words if sound.kit is None else sound.kit
    glide_s, nearest = 0.07 if "lead" in words else None, "harp" if "Song" in words else None
    return Instrument(np.zeros(0), (36,), (100,), words, kit=kit, glide_s=glide_s, nearest=nearest)


def track(name="", program=None, drums=False, **more):
    return Track(name, np.array([(0, 1, 36, 100, 0), (1, 2, 60, 100, 0)], NOTE), program, drums, **more)


def roles(tracks, **options):
    return cast(tracks, RenderRequest(midi="a.mid", out="a.wav", **options), blank, lambda share: None)


def sounds(tracks, **options):
    return [role.instrument.prompt + " (kit)" * role.instrument.kit for role in roles(tracks, **options)]


BAND = [track("Low end", 35), track("Lead Vox", 73), track(drums=True, program=41)]


def test_with_no_timbre_a_track_takes_its_program_then_its_name_then_a_piano():
    assert sounds(BAND) == ["fretless bass", "flute", "brushed jazz drum kit (kit)"]
    named = [track(name) for name in ("Rhodes_L+R", "909 beat", "Track 12", "My Song", "\ufffds", "")]
    assert sounds(named) == ["Rhodes L R", "909 beat (kit)"] + ["acoustic grand piano"] * 4


def test_a_timbre_goes_to_the_tracks_that_it_suits():
    assert sounds(BAND, timbre="organ") == ["organ", "organ", "brushed jazz drum kit (kit)"]
    assert sounds(BAND, timbre="909") == ["fretless bass", "flute", "909 (kit)"]
    assert sounds([track()], timbre="909") == ["909 (kit)"]
    assert sounds([track(drums=True)], timbre="dusty") == ["dusty (kit)"]


def test_a_tracks_own_sound_wins():
    assert sounds(BAND, timbre="organ", track=["bass=tuba", "3 = dusty"]) == ["tuba", "organ", "dusty (kit)"]
    assert sounds(BAND, track_like={"VOX": "me.wav"}, track_preset={"low end": "a.timbre"})[:2] == [
        "a.timbre",
        "like me.wav",
    ]
    assert sounds(BAND, timbre="909", track={"drums": "dusty"})[:2] == ["fretless bass", "flute"]


def test_an_unknown_or_doubled_track_is_refused():
    with pytest.raises(InputError, match="1 Low end, 2 Lead Vox, 3 drums"):
        roles(BAND, track={"4": "harp"})
    with pytest.raises(InputError, match="two sounds"):
        roles(BAND, track={"1": "harp", "bass": "tuba"})


def test_glide_comes_from_the_option_then_the_file_then_the_words():
    def glide_s(one, **options):
        return roles([one], **options)[0].instrument.glide_s

    assert glide_s(track(glide_s=0.2), timbre="lead", glide=0) == 0
    assert glide_s(track(glide_s=0.2), timbre="lead") == 0.2
    assert glide_s(track(), timbre="lead") == 0.07
    assert glide_s(track(program=81)) is None


def test_keys_with_their_own_aftertouch_still_glide():
    pressed = track(expression={0: Expression(), 16: Expression()})
    pressed.notes["channel"][1] = 16
    assert roles([pressed], glide=50)[0].track.notes["channel"].tolist() == [0, 0]
    assert roles([pressed])[0].track.notes["channel"].tolist() == [0, 16]


def test_notices():
    (role,) = roles([track()], timbre="909 Song")
    far, silent = notices(role.sound, role.instrument, role.track)
    assert '"harp"' in far and "silent: 60." in silent
