"""The loaders, on miniatures in the published layouts."""

import json

import mido
import numpy as np
import pytest
import soundfile
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from timbrify.errors import InputError
from timbrify.score import NOTE, Track
from timbrify_training.full.tavig.data_sets import find_recordings
from timbrify_training.full.tavig.recordings import passage_starts


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def audio(path, rate=44100, channels=1):
    """One second, with a click at its middle."""
    put(path, "")
    soundfile.write(path, np.outer(np.arange(rate) == rate // 2, [0.9] * channels), rate)


def midi(path, key=60, pedal=False, tempo=True):
    """A note from 0.5 to 0.75 s, which the pedal holds until 1 s."""
    put(path, "")
    file = mido.MidiFile()
    file.add_track().extend(
        [
            *[mido.MetaMessage("set_tempo")] * tempo,
            mido.Message("control_change", control=64, value=127 * pedal),
            mido.Message("note_on", note=key, velocity=90, time=480),
            mido.Message("note_on", note=key, velocity=0, time=240),
            mido.Message("control_change", control=64, value=0, time=240),
        ]
    )
    file.save(path)


def told(recordings):
    return [(each.split, each.captions[0], each.track.notes[0].item()[:4]) for each in recordings]


def test_slakh_leaves_out_drums_duplicates_and_bad_midi_and_takes_the_bass_at_its_sounding_pitch(tmp_path):
    stems = {
        "S00": ("Guitar", 30, "solo_guitar.nkm"),
        "S01": ("Drums", 128, "pop_kit.nkm"),
        "S02": ("Bass", 33, "classic_bass.nkm"),
        "S03": ("Bass", 37, "scarbee_jay_bass_slap_both.nkm"),
        "S04": ("Sound Effects", 122, "None"),
    }
    listed = {
        name: {"inst_class": kind, "is_drum": kind == "Drums", "program_num": program, "plugin_name": plugin}
        for name, (kind, program, plugin) in stems.items()
    }
    for song in ("omitted/Track00049", "validation/Track01501"):
        folder = tmp_path / "slakh2100_flac_redux" / song
        put(folder / "metadata.yaml", yaml.safe_dump({"UUID": "1a81ae09", "stems": listed}))
        audio(folder / "mix.flac")
        midi(folder / "all_src.mid")
        for name in list(stems)[:4]:
            audio(folder / "stems" / f"{name}.flac")
            midi(folder / "MIDI" / f"{name}.mid")
        audio(folder / "stems/S04.flac")
        put(folder / "MIDI/S04.mid", "damaged")
    assert told(find_recordings([tmp_path])) == [
        ("validation", "a distortion guitar", (0.5, 0.75, 60, 90)),
        ("validation", "a fingered electric bass", (0.5, 0.75, 48, 90)),
        ("validation", "a slap bass", (0.5, 0.75, 60, 90)),
    ]


def test_nsynth_gives_the_papers_template(tmp_path):
    note = {"pitch": 22, "note": 201034, "velocity": 50, "instrument_str": "synth_lead_electronic_033"}
    note |= {"instrument_family_str": "synth_lead", "instrument_source_str": "electronic"}
    notes = {"synth_lead_electronic_033-022-050": note | {"qualities_str": ["dark", "fast_decay"]}, "absent": note}
    put(tmp_path / "nsynth-valid/examples.json", json.dumps(notes))
    audio(tmp_path / "nsynth-valid/audio/synth_lead_electronic_033-022-050.wav", 16000)
    (found,) = find_recordings([tmp_path])
    assert told([found]) == [("validation", "an electronic synth lead with a dark tone and fast decay", (0, 3, 22, 50))]
    assert found.captions[-1] == "an electronic synth lead" and found.instrument == "synth_lead_electronic_033"


def test_maestro_follows_the_pedal_and_is_not_also_read_as_plain_pairs(tmp_path):
    name = "2018/MIDI-Unprocessed_Chamber3_MID--AUDIO_10_R3_2018_wav--1"
    head = "canonical_composer,canonical_title,split,year,midi_filename,audio_filename,duration"
    put(
        tmp_path / "maestro-v3.0.0.csv", f'{head}\nFrédéric Chopin,"Op. 10, No. 1",test,2018,{name}.midi,{name}.wav,1\n'
    )
    audio(tmp_path / f"{name}.wav", 48000, channels=2)
    midi(tmp_path / f"{name}.midi", pedal=True)
    (found,) = find_recordings([tmp_path, tmp_path])
    assert told([found]) == [("test", "an acoustic piano playing in classical", (0.5, 1, 60, 90))]
    for start_s, click in ((0.25, 2000), (-0.25, 6000)):
        crop = found.crop(8000, start_s, 12_000)
        assert (len(crop), crop.argmax()) == (12_000, click)


def test_guitarset_joins_the_strings_and_keeps_a_tune_in_one_split(tmp_path):
    strings = [
        {"namespace": "note_midi", "data": [{"time": start, "duration": 0.25, "value": pitch, "confidence": None}]}
        for start, pitch in ((0.5, 44.02), (0.25, 50.9))
    ]
    others = [{"namespace": "pitch_contour", "data": {"time": [0.1]}}, {"namespace": "note_midi", "data": []}]
    for name in ("00_BN1-129-Eb_comp", "05_BN1-129-Eb_solo", "03_Jazz2-187-F#_solo"):
        put(tmp_path / f"annotation/{name}.jams", json.dumps({"annotations": others + strings}))
        audio(tmp_path / f"audio_mono-mic/{name}_mic.wav")
    audio(tmp_path / "audio_mono-pickup_mix/00_BN1-129-Eb_comp_mix.wav")
    bossa, jazz, solo, pickup = find_recordings([tmp_path])
    assert jazz.captions[0] == "an acoustic guitar playing in jazz"
    assert pickup.captions[0] == "an acoustic guitar with a pickup playing in bossa nova"
    assert bossa.track.notes[["start_s", "end_s", "key"]].tolist() == [(0.25, 0.5, 51), (0.5, 0.75, 44)]
    assert bossa.split == solo.split == pickup.split


def test_urmp_reads_hertz_and_passes_over_macos_twins(tmp_path):
    folder = tmp_path / "Dataset/01_Jupiter_vn_vc"
    for part, hertz in (("1_vn", 441.3), ("2_vc", 109.5)):
        audio(folder / f"AuSep_{part}_01_Jupiter.wav", 48000)
        put(folder / f"Notes_{part}_01_Jupiter.txt", f"0.500\t\t{hertz}\t\t0.250\r\n")
        put(folder / f"._AuSep_{part}_01_Jupiter.wav", "not audio")
    audio(folder / "AuMix_01_Jupiter_vn_vc.wav")
    midi(folder / "Sco_01_Jupiter_vn_vc.mid")
    assert [each[1:] for each in told(find_recordings([tmp_path]))] == [
        ("an acoustic violin playing in classical", (0.5, 0.75, 69, 80)),
        ("an acoustic cello playing in classical", (0.5, 0.75, 45, 80)),
    ]
    put(folder / "Notes_1_vn_01_Jupiter.txt", "0.5 loud")
    with pytest.raises(InputError, match=r"Notes_1_vn_01_Jupiter\.txt: it is damaged"):
        find_recordings([tmp_path])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_own_folder(tmp_path, encoding):
    audio(tmp_path / "test/my v1.2.WAV")
    midi(tmp_path / "test/my v1.2.mid")
    put(tmp_path / "test/my v1.2.txt", "ein Flügel\r\n\r\npiano\r\n".encode(encoding))
    (tmp_path / "test/round").symlink_to(tmp_path)
    (found,) = find_recordings([tmp_path])
    assert (found.split, found.captions) == ("test", ("ein Flügel", "piano"))


def test_what_cannot_be_trained_on_is_named_before_training(tmp_path):
    with pytest.raises(InputError, match="holds no recordings"):
        find_recordings([tmp_path])
    put(tmp_path / "clip.wav", "not audio")
    midi(tmp_path / "clip.mid", tempo=False)
    with pytest.raises(InputError, match="has no tempo"):
        find_recordings([tmp_path])
    midi(tmp_path / "clip.mid")
    with pytest.raises(InputError, match=r"clip\.wav is damaged"):
        find_recordings([tmp_path])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 20)), min_size=1, max_size=8), st.integers(1, 9))
def test_passages_start_at_the_first_sound_of_each_stretch(spans, length):
    track = Track("", np.array([(start, start + held, 60, 80, 0) for start, held in sorted(spans)], NOTE))
    firsts = {}
    for time in sorted({time for start, held in spans for time in range(start, start + held)}):
        firsts.setdefault(time // length, time)
    assert passage_starts(track, length).tolist() == list(firsts.values())
