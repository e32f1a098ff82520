"""Files are written here byte by byte, at 100 ticks to the beat: at 120 bpm a tick is 5 ms."""

import io
import json
import random
from pathlib import Path

import mido
import numpy as np
import pytest

from timbrify.errors import InputError
from timbrify.midi import encode_midi, limits, parse_midi, read_midi
from timbrify.midi.channel import value_at
from timbrify.midi.notes import HIT_S
from timbrify.midi.timing import bpm_in_name

SHARED = Path(__file__).parents[4] / "shared" / "midi"
END = "00 ff2f00"
TWO_NOTES = "00 903c64 64 803c00 00 904064 64 804000"
TWO = [(0, 0.5, 60), (0.5, 1, 64)]


def chunk(name, body):
    return name + len(body).to_bytes(4) + body


def smf(*tracks, kind=1, division=100, end=END):
    header = chunk(b"MThd", kind.to_bytes(2) + len(tracks).to_bytes(2) + division.to_bytes(2))
    return header + b"".join(chunk(b"MTrk", bytes.fromhex(f"{track} {end}")) for track in tracks)


def named(name):
    return f"00 ff03 {len(name):02x} {name.hex()} "


def rpn(channel, number, coarse, fine=0):
    return f"00 b{channel:x} 6500 00 64{number:02x} 00 06{coarse:02x} 00 26{fine:02x} "


def sysex(text):
    return f"00 f0 {len(bytes.fromhex(text)) + 1:02x} {text} f7 "


def notes(score):
    return sorted((round(n[0], 6), round(n[1], 6), n[2]) for track in score.tracks for n in track.notes.tolist())


def at_onsets(track, control="bend_semitones", neutral=0.0):
    curves = [getattr(track.expression[note["channel"]], control) for note in track.notes]
    pairs = zip(curves, track.notes["start_s"], strict=True)
    return [neutral if curve is None else float(value_at(curve, start_s)) for curve, start_s in pairs]


def rmid(data):
    body = b"RMIDDISP\2\0\0\0hidata" + len(data).to_bytes(4, "little") + data + b"LIST\0\0\0\0"
    return b"RIFF" + len(body).to_bytes(4, "little") + body


PLAIN = smf(TWO_NOTES)
FORMS = {
    "tempo outside track 0": (smf(TWO_NOTES, "64 ff5103 0f4240"), [(0, 0.5, 60), (0.5, 1.5, 64)]),
    "running status after meta": (smf("00 903c64 00 ff010141 64 3c00 00 4064 64 4000"), TWO),
    "running status after sysex": (smf("00 903c64 00 f00201f7 64 3c00 00 4064 64 4000"), TWO),
    "rmid": (rmid(PLAIN), TWO),
    "macbinary": (bytes(128) + PLAIN + bytes(70), TWO),
    "smpte": (smf("00 ff5103 0f4240" + TWO_NOTES, division=0xE708), TWO),
    "drop-frame": (smf("00 903c64 1e 803c00", division=0xE301), [(0, 1.001, 60)]),
    "type 2": (smf("00 903c64 64 803c00", "00 904064 64 804000", kind=2), TWO),
    "unknown chunk": (PLAIN[:14] + chunk(b"Junk", b"MTrk is no track") + PLAIN[14:], TWO),
    "track length too short": (PLAIN[:18] + (5).to_bytes(4) + PLAIN[22:], TWO),
    "track length too long": (PLAIN[:18] + (900).to_bytes(4) + PLAIN[22:] + PLAIN[14:], sorted(TWO * 2)),
    "stray status": (smf("00 f20102 00 f8 00 f101" + TWO_NOTES), TWO),
    "last byte missing": (PLAIN[:-1], TWO),
    "velocity over 127": (smf("00 903cc8 64 803c00 00 904064 64 804000"), TWO),
    "impossible key and meter": (smf("00 ff5902 08ff 00 ff5804 00ff1808 00 ff5103 000000" + TWO_NOTES), TWO),
    "shift-jis name": (smf(named("ピアノ".encode("shift-jis")) + TWO_NOTES), TWO),
    "no length": (smf("00 903c64 00 3c00 64 3c64 64 3c00"), [(0, HIT_S, 60), (0.5, 1, 60)]),
    "no length, off first": (smf("00 903c00 00 3c64 64 3c64 64 3c00"), [(0, HIT_S, 60), (0.5, 1, 60)]),
    "an off before every on": (smf("00 903c00 00 3c64 64 3c00 00 3c00 00 3c64 64 3c00"), [(0, 0.5, 60), (0.5, 1, 60)]),
    "overlap": (smf("00 903c64 64 3c64 64 3c00 64 3c00"), [(0, 1, 60), (0.5, 1.5, 60)]),
    "on before off": (smf("00 903c64 64 3c64 00 3c00 64 3c00"), [(0, 0.5, 60), (0.5, 1, 60)]),
    "no off": (smf("00 903c64 64 4064 64 4000"), [(0, 1, 60), (0.5, 1, 64)]),
    "all notes off": (smf("00 903c64 64 b07b00 00 903c64 64 3c00"), [(0, 0.5, 60), (0.5, 1, 60)]),
    "all sound off beats the pedal": (smf("00 b0407f 00 903c64 64 b07800 64 4000"), [(0, 0.5, 60)]),
    "a later track's opening panic": (smf(TWO_NOTES, "00 b07b00"), TWO),
    "sustain": (
        smf("00 b0407f 00 903c64 00 4064 00 914364 32 4300 00 903c00 32 b04000 64 904000"),
        [(0, 0.25, 67), (0, 0.5, 60), (0, 1, 64)],
    ),
    "pedal changed on the bar": (smf("00 b0407f 00 903c64 64 b04000 00 407f 00 803c00 64 b04000"), [(0, 0.5, 60)]),
    "struck again under the pedal": (
        smf("00 b0407f 00 903c64 0a 3c00 5a 3c64 0a 3c00 5a b07900"),
        [(0, 0.5, 60), (0.5, 1, 60)],
    ),
    "sostenuto": (
        smf("00 903c64 0a b0427f 0a 803c00 00 904064 14 4000 3c b04200"),
        [(0, 0.5, 60), (0.1, 0.2, 64)],
    ),
    "two hands share a pedal": (
        smf(named(b"R") + "00 c000 00 b0407f 00 903c64 0a 3c00 5a b04000", named(b"L") + "00 903064 0a 3000"),
        [(0, 0.5, 48), (0, 0.5, 60)],
    ),
    "a DAW's tracks on one channel do not": (
        smf(named(b"Keys") + "00 b0407f 00 903c64 0a 3c00 5a b04000", named(b"Bass") + "00 903064 0a 3000"),
        [(0, 0.05, 48), (0, 0.5, 60)],
    ),
    "coarse tuning": (smf(rpn(0, 2, 66) + sysex("7f7f0404 0041") + "00 903c64 64 3c00"), [(0, 0.5, 63)]),
}


@pytest.mark.parametrize("form", FORMS)
def test_notes_of(form):
    data, expected = FORMS[form]
    assert notes(parse_midi(data)) == expected


def test_what_is_skipped_is_said():
    assert parse_midi(PLAIN, 120).warnings == ()
    assert "3 damaged" in parse_midi(FORMS["stray status"][0], 120).warnings[0]
    assert "cut short" in parse_midi(PLAIN[:-6], 120).warnings[0]


def test_a_missing_tempo_comes_from_the_caller_then_the_name_then_120():
    given, by_name, assumed = (parse_midi(PLAIN, bpm, name=n) for bpm, n in [(60, "a140bpm"), (0, "a140bpm"), (0, "a")])
    assert (given.bpm, given.tempo_assumed, notes(given)[1]) == (60, False, (1, 2, 64))
    assert (by_name.bpm, by_name.tempo_assumed) == (140, True)
    assert assumed.tempo_assumed and "120 bpm was assumed" in assumed.warnings[0]


@pytest.mark.parametrize(
    ("name", "bpm"), [("x_92.5 BPM", 92.5), ("BPM-174_dnb", 174), ("808 bass", None), ("take 2140bpm", None)]
)
def test_tempo_in_a_name(name, bpm):
    assert bpm_in_name(name) == bpm


def test_bpm_scales_the_whole_tempo_map():
    data = smf("00 ff5103 07a120 64 ff5103 0f4240", TWO_NOTES)
    assert notes(parse_midi(data, 240, name="90bpm")) == [(0, 0.25, 60), (0.25, 0.75, 64)]


def test_a_tempo_rounded_to_microseconds_is_the_one_that_the_daw_showed():
    score = parse_midi(smf(f"00 ff5103 {mido.bpm2tempo(140):06x}" + TWO_NOTES))
    assert (score.bpm, score.loop_s) == (140, pytest.approx(4 * 60 / 140, abs=1e-12))


@pytest.mark.parametrize(
    ("track", "end", "loop_s"),
    [
        (TWO_NOTES, END, 2),
        (TWO_NOTES, "8458 ff2f00", 4),  # a second bar of rest
        ("00 903c64 8314 3c00", END, 2),  # a shade past the bar line
        ("8310 903c64 01 3c00", END, 4),  # a note on the bar line opens a bar
        ("00 ff5804 03021808 822c ff5804 07031808 00 903c64 64 3c00", END, 3.25),  # 3/4, then 7/8
        (TWO_NOTES, "abf900 ff2f00", 2),  # the end of track an hour on
        (TWO_NOTES + "abf900 803c00", END, 2),
    ],
)
def test_whole_bars(track, end, loop_s):
    score = parse_midi(smf(track, end=end))
    assert score.loop_s == pytest.approx(loop_s)


def test_a_stuck_note_does_not_sound_for_an_hour():
    assert notes(parse_midi(smf("00 903c64", end="abf900 ff2f00"))) == [(0, 30, 60)]


@pytest.mark.parametrize(
    ("setup", "semitones"),
    [
        ("00 e00060", 1),
        (rpn(0, 0, 12, 50) + "00 e00000", -12.5),
        (rpn(1, 0, 12) + "00 e00000", -2),
        (rpn(0, 0, 12) + "00 b06301 00 6208 00 0640 00 e00000", -12),  # an NRPN's data is not the bend range
        ("00 e00000 00 b07900", 0),
        (rpn(0, 1, 96), 0.5),
        (sysex("7f7f0403 0020"), -0.5),
        (rpn(0, 1, 96) + "01 f005 7e7f0901f7", 0),
    ],
)
def test_bend_and_tuning(setup, semitones):
    assert at_onsets(parse_midi(smf(setup + TWO_NOTES)).tracks[0]) == pytest.approx([semitones] * 2)


@pytest.mark.parametrize(
    "message",
    ["7e7f0808 000001 40404040 32" + "40" * 7, "7f7f0809 000001" + "4000" * 4 + "3705", "41104212 401144 32 39"],
)
def test_scale_tuning_moves_only_its_pitch_class(message):
    assert at_onsets(parse_midi(smf(sysex(message) + TWO_NOTES)).tracks[0]) == pytest.approx([0, -0.14])


def test_controllers_are_in_musical_units():
    (track,) = parse_midi(smf("00 b00732 00 0a00 00 017f 00 d07f 64 b00b00", TWO_NOTES)).tracks
    assert at_onsets(track, "gain") == [0.25, 0]
    assert [at_onsets(track, control)[0] for control in ("pan", "modulation", "pressure")] == [-1, 1, 1]


def test_polyphonic_aftertouch_reaches_only_its_key():
    assert at_onsets(parse_midi(smf("00 a0407f" + TWO_NOTES)).tracks[0], "pressure") == [0, 1]


def test_an_mpe_zone_is_one_instrument():
    play = "00 b0407f 00 e00060 00 e10060 00 913c64 00 994064 0a 813c00 00 894000 5a b04000"
    score = parse_midi(smf(rpn(0, 6, 15) + play))
    (track,) = score.tracks
    assert not track.drums and notes(score) == [(0, 0.5, 60), (0, 0.5, 64)]
    assert at_onsets(track) == [25, 1]
    assert at_onsets(parse_midi(smf(rpn(0, 6, 15) + rpn(9, 0, 24) + play)).tracks[0]) == [13, 1]
    assert [track.drums for track in parse_midi(smf(rpn(0, 6, 4) + play)).tracks] == [False, True]


GS_RESET = sysex("41104212 40007f 00 41")


@pytest.mark.parametrize(
    ("setup", "drums"),
    [
        ("", [False, True]),
        ("00 b00078 00 b90079", [True, False]),
        ("00 b0007f 00 b90000", [True, True]),
        (GS_RESET + "00 b0007f", [False, True]),
        (GS_RESET + sysex("41104212 401115 02 18") + sysex("41104212 401015 00 1b"), [True, False]),
        (sysex("43104c 080007 01"), [True, True]),
    ],
)
def test_drum_channels(setup, drums):
    assert [track.drums for track in parse_midi(smf(setup + "00 902464 00 992464")).tracks] == drums


def test_a_program_change_splits_a_track_and_ports_keep_channels_apart():
    changing = named(b"Lead") + "00 c005 00 903c64 64 3c00 00 c021 00 904064 64 4000"
    score = parse_midi(smf(changing, "00 ff210101" + TWO_NOTES))
    assert [(t.name, t.program, len(t.notes)) for t in score.tracks] == [("Lead", 5, 1), ("Lead", 33, 1), ("", None, 2)]


def test_a_type_0_title_is_no_instruments_name():
    assert [t.name for t in parse_midi(smf(named(b"Song") + "00 903c64 00 913c64", kind=0)).tracks] == ["", ""]


def test_mono_mode_sets_a_glide():
    assert parse_midi(smf("00 b07e01 00 417f 00 057f" + TWO_NOTES)).tracks[0].glide_s == 2
    assert parse_midi(smf("00 b07e01 00 7f00" + TWO_NOTES)).tracks[0].glide_s is None


REFUSED = {
    "empty": lambda: b"",
    "WAV audio": lambda: b"RIFF\0\0\0\0WAVEfmt ",
    "MP3 audio": lambda: b"ID3\4\0",
    "M4A": lambda: b"\0\0\0 ftypM4A ",
    "web page": lambda: b"<!DOCTYPE html>",
    "no MThd": lambda: b"hello",
    "no tracks": lambda: PLAIN[:14],
    "division of zero": lambda: smf(TWO_NOTES, division=0),
    "bytes": lambda: PLAIN + bytes(limits.FILE_BYTES.most),
    "chunks": lambda: smf(*[""] * limits.CHUNKS.most),
    "0 notes": lambda: smf("00 903c64" + "003c64" * limits.NOTES.most),
    "minutes": lambda: smf("00 903c64 ffffff7f 3c00"),
    "at once": lambda: smf("00 903c64" + "003c64" * limits.POLYPHONY.most),
    "tracks with notes": lambda: smf(*["00 903c64"] * (limits.TRACKS.most + 1)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(cause, tmp_path):
    (tmp_path / "clip.mid").write_bytes(REFUSED[cause]())
    with pytest.raises(InputError, match=rf"clip\.mid: .*{cause}"):
        read_midi(tmp_path / "clip.mid")


def test_drums_without_note_offs_are_not_too_many_at_once():
    assert len(parse_midi(smf("00 992464" + "0a2464" * 2000)).tracks[0].notes) == 2001


def random_song(rng):
    file = mido.MidiFile(ticks_per_beat=rng.choice([96, 480, 960]))
    for channel in rng.sample(range(16), 3):
        track = file.add_track()
        for key in rng.choices(range(128), k=40):
            track += [
                mido.Message(
                    "note_on", channel=channel, note=key, velocity=rng.randint(1, 127), time=rng.randrange(300)
                ),
                mido.MetaMessage("set_tempo", tempo=rng.randrange(200_000, 900_000), time=rng.randrange(50))
                if rng.random() < 0.05
                else mido.Message("pitchwheel", channel=channel),
                mido.Message("pitchwheel", channel=channel, pitch=rng.randint(-8192, 8191)),
                mido.Message("note_off", channel=channel, note=key, time=rng.randint(1, 20_000)),
            ]
    return file


def as_bytes(file):
    data = io.BytesIO()
    file.save(file=data)
    return data.getvalue()


@pytest.mark.parametrize("seed", range(10))
def test_agrees_with_mido(seed):
    file, now_s, started, expected = random_song(random.Random(seed)), 0, {}, []
    for message in file:
        now_s += message.time
        if message.type == "note_on":
            started[message.channel] = now_s, message.velocity
        elif message.type == "note_off":
            start_s, velocity = started[message.channel]
            expected.append((start_s, now_s, message.note, velocity, message.channel))
    read = [note for track in parse_midi(as_bytes(file)).tracks for note in track.notes.tolist()]
    np.testing.assert_allclose(*(sorted(rows, key=lambda n: (n[4], n[0])) for rows in (read, expected)), rtol=3e-6)


@pytest.mark.parametrize("seed", range(4))
def test_any_bytes_give_a_sound_score_or_our_error(seed):
    rng, read = random.Random(seed), 0
    rich = smf(rpn(0, 6, 3) + GS_RESET + sysex("7e7f0808 000003" + "32" * 12) + "00 a0407f 00 913c64" + TWO_NOTES * 15)
    for _ in range(150):
        data = bytearray(rng.choice([rich] * 20 + [form for form, _ in FORMS.values()]))
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(data))
            data[at : at + rng.choice([0, 1, 1, 1, 4])] = rng.randbytes(rng.choice([0, 1, 1, 1, 40]))
        try:
            score = parse_midi(bytes(data))
        except InputError:
            continue
        read += 1
        assert score.loop_s > 0 and score.bpm > 0
        for track in score.tracks:
            assert np.all(track.notes["end_s"] > track.notes["start_s"]) and np.all(
                np.diff(track.notes["start_s"]) >= 0
            )
            assert track.notes["key"].max() < 128 and set(track.notes["channel"]) <= set(track.expression)
    assert read > 50


def test_what_is_written_reads_back():
    lead = named("Flöte".encode()) + rpn(0, 0, 12) + "00 c049 00 b07e01 00 e00060 00 b00732 00 0a7f" + TWO_NOTES
    pads = [f"00 ff2101{port:02x} 00 903c64 64 3c00 00 3c64 64 3c00" for port in range(1, 18)]
    score = parse_midi(smf("00 ff5804 03021808", lead, "00 992464 0a 2400", *pads), bpm=96)
    data = encode_midi(score)
    again = parse_midi(data)
    assert notes(again) == notes(score) and (again.bpm, again.meter, again.loop_s) == (96, (3, 4), score.loop_s)
    assert [(t.name, t.program, t.drums, t.glide_s) for t in again.tracks] == [
        (t.name, t.program, t.drums, t.glide_s) for t in score.tracks
    ]
    for control in ("bend_semitones", "gain", "pan"):
        assert at_onsets(again.tracks[0], control) == pytest.approx(at_onsets(score.tracks[0], control), abs=1e-3)
    assert mido.MidiFile(file=io.BytesIO(data)).length == pytest.approx(score.loop_s)


@pytest.mark.skipif(not SHARED.exists(), reason="the collection of outside files is not here")
def test_outside_files():
    """The listed notes are before pedal and tuning, so those files are checked on onsets."""
    for name, expected in json.loads((SHARED / "expected.json").read_text()).items():
        if expected is None:
            with pytest.raises(InputError):
                read_midi(SHARED / name)
            continue
        wanted = np.reshape(sorted((a, b if b > a else a + HIT_S, key) for a, b, key in expected), (-1, 3))
        columns = [0, 2] if "damper" in name else [0, 1] if "coarse-tuning" in name else [0, 1, 2]
        read = np.reshape(notes(read_midi(SHARED / name)), (-1, 3))
        np.testing.assert_allclose(read[:, columns], wanted[:, columns], atol=1e-3, err_msg=name)
