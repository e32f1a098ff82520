"""The text-to-music paper's measures, for any model that makes loops: one for each held-out caption."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import timbrify
from timbrify.audio_files import write_audio
from timbrify.errors import InputError
from timbrify_training.full.measures.panel import TRUE, Clip, Panel, read
from timbrify_training.full.music.clips import find_clips, split
from timbrify_training.instrument.scorecard.row import Row
from timbrify_training.instrument.sources.source import RATE
from timbrify_training.report import report


def measure_loops(
    data: Path, out: Path, panel: Panel, count: int, length_s: float, options: Mapping[str, Any], whole: bool = False
) -> None:
    """On the clips that `timbrify-train music` holds out of `data`, or with `whole` on any of them."""
    found = find_clips(data, skipping=out)[0]
    rows = range(len(found)) if whole else split(found)[1]
    if len(rows) < 2:
        raise InputError(f"Only one clip of {data} is held out. Give a folder that the model never saw, with --whole.")
    samples = round(length_s * RATE)

    def measured() -> Iterator[Row]:
        true: list[Clip] = []
        made: list[Clip] = []
        for number, row in enumerate(np.random.default_rng(0).permutation(rows)[:count]):
            caption, audio = found[row].caption, found[row].audio(RATE, samples)
            true.append(Clip(out / f"{number:04}-true.flac", caption))
            write_audio(true[-1].path, audio[:, (audio.shape[1] - samples) // 2 :][:, :samples], RATE)
            made.append(Clip(out / f"{number:04}-made.flac", caption))
            loop = read(timbrify.loop(caption, made[-1].path, seed=number, sample_rate=RATE, **options).path)
            write_audio(made[-1].path, loop[:, np.arange(samples) % loop.shape[1]], RATE)
        yield Row("Clips", len(true))
        yield from panel.rows(TRUE, true, true)
        yield from panel.rows("loops", made, true)

    report({"loops": measured}, out, quick=False)
