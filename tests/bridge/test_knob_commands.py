"""The same knobs give the same audio through the command, a job list, the API and an exported preset."""

import timbrify
from timbrify.knobs.turning import turned
from timbrify.preset import load_preset, save_preset

KNOBS = ("--knob", "brightness=0.5", "--knob", "decay=-0.25")
MORPH = ("--morph-preset", "slow.timbre", "--morph", "0.3")


def test_every_way_in_gives_the_same_audio(studio, command):
    save_preset(turned(load_preset("pluck.timbre"), {"attack": 0.7}), "slow.timbre")

    def rendered(*options):
        assert command("render", "clip.mid", "-o", "out.wav", *options)[0] == 0
        return (studio / "out.wav").read_bytes()

    plain, knobbed, both = (rendered("--preset", "pluck.timbre", *options) for options in ((), KNOBS, KNOBS + MORPH))
    assert len({plain, knobbed, both}) == 3
    assert rendered("--preset", "pluck.timbre", "--knob", "noise=0", *MORPH[:3], "0") == plain

    timbrify.render("clip.mid", "api.wav", preset="pluck.timbre", knob={"decay": -0.25, "brightness": 0.5})
    assert (studio / "api.wav").read_bytes() == knobbed

    (studio / "lists").mkdir()
    (studio / "lists" / "jobs.csv").write_text(
        "midi;Knobs;morph preset;morph;out\n"
        "../clip.mid;brightness=0,5 decay=-0,25;../slow.timbre;0,3;both\n"
        "../clip.mid;;;;default\n"
        "../clip.mid;shine=1;;;bad\n"
    )
    code, said = command("batch", "lists/jobs.csv", "-o", "made", "--preset", "pluck.timbre", "--workers", 1, *KNOBS)
    assert code == 1 and 'row 4: Bad knob: there is no knob "shine"' in said
    assert [(studio / "made" / name).read_bytes() for name in ("both.wav", "default.wav")] == [both, knobbed]

    before = {path: path.read_bytes() for path in studio.glob("*.timbre")}
    assert command("export", "--preset", "pluck.timbre", "-o", ".", "--sample-rate", 8000, *KNOBS, *MORPH)[0] == 0
    (exported,) = set(studio.glob("*.timbre")) - before.keys()
    assert all(path.read_bytes() == data for path, data in before.items())
    assert rendered("--preset", exported) == both


def test_the_other_sound_is_never_written_over(studio, command):
    (studio / "other.wav").write_bytes(b"mine")
    code, said = command(
        "render", "clip.mid", "--preset", "pluck.timbre", "--morph-like", "other.wav", "-o", "other.wav"
    )
    assert code == 1 and "is an input" in said and (studio / "other.wav").read_bytes() == b"mine"
