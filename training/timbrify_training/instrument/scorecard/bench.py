"""What every part of the scorecard shares: the model, the held-out instruments and the judges."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from platformdirs import user_cache_path

from timbrify.arrays import Audio
from timbrify.codec.layout import FRAME_SIZE
from timbrify.instrument import Instrument
from timbrify_training.instrument.captions import caption
from timbrify_training.instrument.corpus import Corpus, load_corpus
from timbrify_training.instrument.qualities import measure
from timbrify_training.instrument.scorecard.judges import Judges
from timbrify_training.instrument.scorecard.measures import distance_db
from timbrify_training.instrument.scorecard.panel import VELOCITY, by_family, held_and_released, latent, note
from timbrify_training.instrument.sources.catalogue import catalogue, evaluation_only, held_out
from timbrify_training.instrument.sources.source import RATE, Source

if TYPE_CHECKING:
    from timbrify.timbre.generator import InstrumentModel

T = TypeVar("T")
_AUDITIONS = 5


def example(source: Source) -> Audio:
    """The clean note that a source is known by."""
    return source.play(source.home_key, VELOCITY, 3.0, 1.5)


@dataclass
class Bench:
    """Nothing is loaded before a row needs it, and nothing is generated twice."""

    data: Path
    out: Path
    model_folder: Path | None = None
    judges_folder: Path | None = None
    corpus_folder: Path | None = None
    ablation_folder: Path | None = None
    """A model trained without the adversary."""
    quick: bool = False
    _instruments: dict[tuple[str, str, int], Instrument] = field(default_factory=dict)
    _captions: dict[str, str] = field(default_factory=dict)
    _presets: dict[str, Source] = field(default_factory=dict)

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    @cached_property
    def model(self) -> "InstrumentModel":
        from timbrify.timbre.generator import InstrumentModel

        return InstrumentModel.load(self.model_folder)

    @cached_property
    def judges(self) -> Judges:
        assert self.judges_folder
        return Judges(self.judges_folder)

    @cached_property
    def remembering_judges(self) -> Judges:
        """For true audio, which is the same in every run."""
        assert self.judges_folder
        return Judges(self.judges_folder, user_cache_path("timbrify") / "judges")

    @cached_property
    def corpus(self) -> Corpus:
        assert self.corpus_folder
        return load_corpus(self.data, self.corpus_folder)

    @cached_property
    def sources(self) -> dict[str, Source]:
        return {source.name: source for source in (*catalogue(self.data), *evaluation_only())}

    @cached_property
    def unseen(self) -> list[Source]:
        """Every pitched source that training never saw. TimGM6mb's only pitched drum is too few for a family."""
        return [
            source
            for source in self.sources.values()
            if held_out(source) and source.family not in ("kit", "percussion")
        ]

    @cached_property
    def panel(self) -> list[Source]:
        return by_family(self.unseen, self.size(4, 1))

    def caption(self, source: Source) -> str:
        """A fixed caption, with its qualities in reserved wordings."""
        if source.name not in self._captions:
            qualities = measure(*held_and_released(source.play, source.home_key), source.home_key)
            rng = np.random.default_rng(zlib.crc32(source.name.encode()))
            self._captions[source.name] = caption(source, qualities, rng, held_out_wording=True)
        return self._captions[source.name]

    def nearest_preset(self, source: Source) -> Source:
        """The training source that sounds most like the example: of the nearest by latent, the nearest by distance."""
        if source.name not in self._presets:
            corpus, key = self.corpus, source.home_key
            usable = corpus.trained_on & [key in each.keys and not each.kit for each in corpus.sources]
            near = np.flatnonzero(usable[corpus.owners] & (np.abs(corpus.keys - key) <= 9))
            gaps = np.square(corpus.notes[near, :FRAME_SIZE] - latent(source, key)[:FRAME_SIZE]).sum(axis=1)
            owners = list(dict.fromkeys(corpus.owners[near[gaps.argsort()]]))[:_AUDITIONS]
            true, candidates = note(source.play, key), (corpus.sources[owner] for owner in owners)
            self._presets[source.name] = min(candidates, key=lambda each: distance_db(note(each.play, key), true))
        return self._presets[source.name]

    def from_text(self, prompt: str, seed: int = 0) -> Instrument:
        if ("text", prompt, seed) not in self._instruments:
            self._instruments["text", prompt, seed] = self.model.from_text(prompt, seed=seed)
        return self._instruments["text", prompt, seed]

    def from_example(self, source: Source) -> Instrument:
        if ("example", source.name, 0) not in self._instruments:
            self._instruments["example", source.name, 0] = self.model.from_example(example(source), RATE)
        return self._instruments["example", source.name, 0]
