"""The loop corpus: composed arrangements as latents, each with its caption."""

import json
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Self

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from timbrify.arrays import Floats
from timbrify.errors import InputError
from timbrify.loops.arrangement import ARRANGEMENT_VERSION, encode
from timbrify.loops.harmony import beats_per_bar
from timbrify.loops.header import FIELDS, Palette, encode_field
from timbrify.loops.prompt import read_prompt
from timbrify_training.loops.book import palette, styles
from timbrify_training.loops.brief import draw_brief
from timbrify_training.loops.captions import template_caption, write_caption
from timbrify_training.loops.composer import compose
from timbrify_training.loops.groove import Grooves

_LONG_SHARE = 0.15


def build_corpus(path: Path, groove: Path | None, size: int, seed: int = 0) -> None:
    """Composes `size` loops into one safetensors file. `groove` is a tar archive of the Groove MIDI Dataset."""
    rng = Random(seed)
    genres = {genre for style in styles().values() for genre in style.groove}
    grooves = Grooves.read(groove, genres) if groove else Grooves()
    latents, rows = [], []
    for _ in range(size):
        brief = draw_brief(rng)
        loop = compose(brief, rng, grooves, bars=16 if rng.random() < _LONG_SHARE else 8)
        latents.append(encode(loop, palette()).astype(np.float16))
        caption = read_prompt(write_caption(brief, rng)).words
        rows.append(
            (caption, template_caption(brief), brief.style.name, loop.header.bars, beats_per_bar(loop.header.meter))
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    index = {"version": ARRANGEMENT_VERSION, "palette": palette().codes, "loops": rows}
    save_file({"tokens": np.concatenate(latents)}, path, {"index": json.dumps(index)})


@dataclass(frozen=True)
class Corpus:
    tokens: Floats
    """Every loop's latent, end to end: shape (tokens, TOKEN_SIZE), float16."""
    starts: list[int]
    palette: Palette
    captions: list[str]
    template_captions: list[str]
    styles: list[str]
    bars: list[int]
    beats_per_bar: list[int]

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(f"There is no loop corpus at {path}. Build one with `timbrify-train loop-corpus`.")
        with safe_open(path, "numpy") as file:
            index, tokens = json.loads(file.metadata()["index"]), file.get_tensor("tokens")
        if index["version"] != ARRANGEMENT_VERSION:
            raise InputError(f"{path} holds another version of the arrangement latent. Build the corpus again.")
        captions, templates, names, bars, per_bar = map(list, zip(*index["loops"], strict=True))
        starts = np.cumsum([0, *(1 + np.multiply(bars, per_bar))]).tolist()
        return cls(tokens, starts, Palette(index["palette"]), captions, templates, names, bars, per_bar)

    def __len__(self) -> int:
        return len(self.captions)

    def crop(self, index: int, bars: int, rng: np.random.Generator | None = None) -> Floats:
        """The latent of `bars` bars of a loop, from a random multiple of that length, or from the start with no `rng`.

        Crops of one or two bars start on a phrase, where the harmony is at home and no fill is due.
        """
        stride = max(bars, 4)
        first_bar = 0 if rng is None else stride * int(rng.integers(self.bars[index] // stride))
        first = self.starts[index] + 1 + first_bar * self.beats_per_bar[index]
        latent = self.tokens[np.r_[self.starts[index], first : first + bars * self.beats_per_bar[index]]].astype(
            np.float32
        )
        latent[0, FIELDS["bars"]] = encode_field("bars", bars)
        return latent
