import csv
import io
import random
from pathlib import Path

import pytest

from timbrify import InputError, LoopRequest, RenderRequest
from timbrify_bridge.batch.jobs import check_clashes, read_jobs


@pytest.fixture
def jobs(tmp_path):
    def read(text, **defaults):
        (tmp_path / "jobs.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_jobs(tmp_path / "jobs.csv", tmp_path / "out", defaults)[0]

    return read


@pytest.mark.parametrize(
    "text",
    [
        'midi,timbre,bpm,out\nclips/a.mid,"warm, soft",92.5,a.wav\n',
        "\ufeff MIDI ; Timbre ;BPM;Out\r\n;;;\r\n clips\\a.mid ; warm, soft ;92,5;a\r\n\r\n",
        "sep=;\nMy jobs\n\nout;Tempo;timbre;midi;knob;notes;\na.wav;92,5;warm, soft;clips/a.mid;;for the intro;\n",
        "midi\ttimbre\tbpm\rclips/a.mid\twarm, soft\t92.500\rmidi\ttimbre\tbpm",
        '"midi" , "timbre" , "bpm"\n"clips/a.mid" , "warm,\nsoft" , "92,5" \n',
    ],
)
def test_a_list_as_a_spreadsheet_saves_it(jobs, tmp_path, text):
    expected = RenderRequest(midi=tmp_path / "clips/a.mid", timbre="warm, soft", bpm=92.5, out=tmp_path / "out/a.wav")
    assert [job.request for job in jobs(text)] == [expected]


@pytest.mark.parametrize("seed", range(20))
def test_any_words_survive_any_delimiter(jobs, seed):
    rng, text = random.Random(seed), io.StringIO()
    words = [" ".join("".join(rng.choices('ab,;"|=é', k=3)) for _ in range(4)) for _ in range(5)]
    rows = [("midi", "timbre"), *((f"{n}.mid", each) for n, each in enumerate(words))]
    csv.writer(text, delimiter=rng.choice(",;\t")).writerows(rows)
    assert [job.request.timbre for job in jobs(text.getvalue())] == words


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("a.mid,piano\n", "no header"),
        ("midi,timbre\n", "no jobs"),
        ("midi,timber\na.mid,piano\n", 'Rename it to "timbre"'),
        ("midi,seed,Seed\na.mid,1,2\n", 'two "seed"'),
        ('midi,timbre\na.mid,"piano\nb.mid,harp\n', "row 2: a quotation mark"),
        ("midi,timbre\na.mid,flûte\n".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_a_list_that_cannot_be_trusted_is_refused(jobs, text, cause):
    with pytest.raises(InputError, match=cause):
        jobs(text)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.mid,warm, soft,,,x", "more cells"),
        ("a.mid,,one,,", "seed 'one'"),
        ('a.mid,,"1,000",,', "thousands"),
        ("a.mid,,,../a.wav,", "outside the output folder"),
        ("a.mid,,,a.mp3,", ".wav or .flac"),
        ("a.mid,,,,house", "midi does not apply"),
        (",piano,,,", "needs a midi file"),
    ],
)
def test_a_bad_row_is_named_and_spares_the_others(jobs, row, cause):
    bad, good = jobs(f"midi,timbre,seed,out,prompt\n\n{row}\nb.mid,,,,\n")
    assert (bad.name, bad.request) == ("row 3", None) and cause in bad.fault
    assert good.request.midi.name == "b.mid"


def test_options_fill_empty_cells_where_they_apply(jobs, tmp_path):
    text = "midi,like,prompt,seed,stems,loop,track\na.mid,x.wav,,,no,TRUE,1=harp | 2=oboe\nb.mid,,,7\n,,../deep house\n"
    a, b, loop = (job.request for job in jobs(text, timbre="piano", seed=3, bars=8, stems=True, format="flac"))
    assert (a.timbre, a.like, a.seed, a.stems, a.loop) == (None, tmp_path / "x.wav", 3, None, True)
    assert a.track == {"1": "harp", "2": "oboe"}
    assert (b.timbre, b.seed, b.stems) == ("piano", 7, tmp_path / "out/b stems")
    assert isinstance(loop, LoopRequest) and (loop.bars, loop.out) == (8, tmp_path / "out/deep house.flac")


def test_a_bad_option_stops_the_batch(jobs):
    with pytest.raises(InputError, match="sample-rate"):
        jobs("midi\na.mid\n", sample_rate=48)


def test_rows_with_no_out_get_names_of_their_own(jobs):
    names = [job.request.out.name for job in jobs("midi,timbre\na.mid,harp\na.mid,oboe\nb.v2.mid,harp\n")]
    assert names[0].startswith("a harp ") and names[1].startswith("a oboe ") and names[2] == "b.v2.wav"


def test_a_folder_keeps_its_subfolders(tmp_path):
    for name in ("in/a.MID", "in/sub/a.midi", "in/._a.mid", "in/notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found, _ = read_jobs(tmp_path / "in", tmp_path / "out", {"timbre": "harp"})
    assert [job.request.out.relative_to(tmp_path) for job in found] == [Path("out/a.wav"), Path("out/sub/a.wav")]


@pytest.mark.parametrize(
    ("rows", "clash"),
    [
        ("a.mid,,,x.wav\nb.mid,,,sub/../X.wav", "row 2 and row 3 both write"),
        ("a.mid,,,x-2.wav\nb.mid,,,x.wav,2", "both write"),
        ("a.mid,,,x.wav,,s\nb.mid,,,y.wav,,s", "both write"),
        ("a.mid,,,x.wav\nb.mid,out/x.wav,,y.wav", "row 2 would write over the input"),
        (",,house,x.wav\nout/x.mid,,,y.wav", "row 2 would write over the input"),
    ],
)
def test_clashes(jobs, rows, clash):
    with pytest.raises(InputError, match=clash):
        check_clashes(jobs("midi,like,prompt,out,takes,stems\n" + rows), [], [])
