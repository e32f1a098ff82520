"""Instruments made from one example: other pitches, untidy examples, and the number of steps."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import soundfile
from scipy.signal import fftconvolve

from timbrify.arrays import Audio
from timbrify.instrument import Instrument
from timbrify_training.instrument.scorecard.bench import Bench, example
from timbrify_training.instrument.scorecard.fidelity import Gaps
from timbrify_training.instrument.scorecard.measures import distance_db, octave_off
from timbrify_training.instrument.scorecard.panel import (
    VELOCITY,
    keys_near,
    multi_sampled,
    note,
    perform,
    played,
    sampler,
    shuffled,
    through_codec,
)
from timbrify_training.instrument.scorecard.row import Row
from timbrify_training.instrument.scorecard.sheets import draw_sheets
from timbrify_training.instrument.sources.source import RATE, Source

_REVERB_S, _WET_DB = 1.5, -6
_PHRASE = ((0, 0.45, 4), (0.5, 0.95, 2), (1, 2.2, 0), (2.3, 2.7, 7), (2.75, 3.2, 5))
"""(start_s, end_s, keys above the home key)."""


def _other_keys(source: Source) -> list[int]:
    return [key for key in keys_near(source, (-12, -6, 6, 12)) if abs(key - source.home_key) > 2]


def _real(bench: Bench) -> list[Source]:
    """One from each group of multi-sampled instruments."""
    return list({source.group: source for source in shuffled(bench.unseen) if multi_sampled(source)}.values())


def other_pitch_rows(bench: Bench) -> Iterator[Row]:
    real = _real(bench)[: bench.size(None, 4)]
    sets = {"multi-sampled instruments": real}
    if not bench.quick:
        sets["generated patches"] = [source for source in bench.panel if source.name.startswith("patch/")][::4]
        sets["TimGM6mb"] = [source for source in bench.panel if source.name.startswith("tim/")][::4]
    pictures = {}
    for title, sources in sets.items():
        distances = defaultdict(list)
        for source in sources:
            systems = {
                "model": played(bench.from_example(source)),
                "sampler": sampler(source),
                "codec alone": played(through_codec(source, _other_keys(source))),
                "example's latent, re-pitched": played(through_codec(source, [source.home_key])),
            }
            if bench.corpus_folder:
                systems["nearest training preset"] = bench.nearest_preset(source).play
            for key in _other_keys(source):
                true, notes = note(source.play, key), {system: note(play, key) for system, play in systems.items()}
                for system, audio in notes.items():
                    distances[system].append(distance_db(audio, true))
            if sources is real:
                shown = {system: notes[system] for system in ("model", "sampler")}
                pictures[f"{source.name} {key - source.home_key:+} keys"] = {"true": true} | shown
        means = {system: float(np.mean(values)) for system, values in distances.items()}
        yield Row(
            f"Other pitches of {title}: distance over a sampler's",
            means["model"] / means["sampler"],
            most=0.8 if sources is real else None,
            note=", ".join(f"{system} {mean:.2f} dB" for system, mean in means.items()),
        )
        if bench.corpus_folder:
            ratio = means["model"] / means["nearest training preset"]
            yield Row(f"Other pitches of {title}: distance over the nearest preset's", ratio, most=1)
    draw_sheets(bench.out / "other-pitches", pictures)


def reverberant_mp3(audio: Audio) -> Audio:
    """As heard in a hall, and then found on the web."""
    time_s = np.arange(round(_REVERB_S * RATE)) / RATE
    hall = np.random.default_rng(0).standard_normal((2, len(time_s))) * 10 ** (-3 * time_s / _REVERB_S)
    hall *= (time_s > 0.015) * 10 ** (_WET_DB / 20) / np.linalg.norm(hall[0])
    hall[:, 0] = 1
    wet, file = fftconvolve(audio, hall, axes=1), io.BytesIO()
    options = {"format": "MP3", "bitrate_mode": "CONSTANT", "compression_level": 0.65}
    soundfile.write(file, (0.7 * wet / np.abs(wet).max()).T, RATE, **options)
    return np.ascontiguousarray(soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0].T)


def untidy_rows(bench: Bench) -> Iterator[Row]:
    sources = bench.panel[:: bench.size(3, 4)]
    extra, octaves, pictures = defaultdict(list), [], {}
    for source in sources:
        home = source.home_key
        phrase = perform(source.play, [(start, end, home + step, VELOCITY) for start, end, step in _PHRASE], 4.2)
        chord = perform(source.play, [(0, 2.5, home + step, VELOCITY) for step in (0, 4, 7)], 3.5)
        instruments = {
            "clean note": bench.from_example(source),
            "reverberant MP3 phrase": bench.model.from_example(reverberant_mp3(phrase), RATE),
            "chord": bench.model.from_example(chord, RATE),
        }
        true, notes = note(source.play, home), {kind: note(played(made), home) for kind, made in instruments.items()}
        pictures[f"{source.name} {source.names[0]}"] = {"true": true} | notes
        for kind, audio in notes.items():
            extra[kind].append(distance_db(audio, true))
            octaves.append((octave_off(audio, home) not in (0, octave_off(true, home)), f"{source.name} ({kind})"))
    draw_sheets(bench.out / "untidy-examples", dict(list(pictures.items())[:: bench.size(3, 1)]))
    clean = np.array(extra.pop("clean note"))
    for kind, distances in extra.items():
        gaps = np.array(distances) - clean
        worst = f"a clean note gives {clean.mean():.2f} dB; worst {sources[gaps.argmax()].name} {gaps.max():+.1f}"
        yield Row(f"A {kind} as the example: distance added", float(gaps.mean()), "dB", most=2, note=worst)
    wrong = [name for error, name in octaves if error]
    yield Row("Octave errors", 100 * len(wrong) / len(octaves), "%", most=5, note=", ".join(wrong))


def step_rows(bench: Bench) -> Iterator[Row]:
    """A caption's distance has a floor, since it fits many sounds, and falls with blur: read it beside modulation."""
    sources = _real(bench)[: bench.size(4, 1)]
    truth = [(source, {key: note(source.play, key) for key in _other_keys(source)[1:3]}) for source in sources]
    ways: dict[str, Callable[[Source, int], Instrument]] = {
        "an example": lambda source, steps: bench.model.from_example(example(source), RATE, steps=steps),
        "a caption": lambda source, steps: bench.model.from_text(bench.caption(source), steps=steps),
    }
    for (way, generate), steps in product(ways.items(), (1, 2, 4, 8, 32)):
        gaps = Gaps()
        for source, notes in truth:
            play = played(generate(source, steps))
            for key, true in notes.items():
                gaps.add(source.family, note(play, key), true)
        distance, slow, fast = (float(np.mean(gaps.every(measure))) for measure in ("distance", "slow", "fast"))
        yield Row(
            f"From {way}, steps {steps}: distance",
            distance,
            "dB",
            note=f"modulation {slow:+.1f} dB slow, {fast:+.1f} fast",
        )
