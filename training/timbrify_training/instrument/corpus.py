"""The instrument corpus: every source played on several keys and velocities, and analysed into latents.

It is built in *rounds*. The first gives each source its home note and a few others, and each later one adds more.
"""

import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rich.progress import track

from timbrify.arrays import Floats
from timbrify.codec import layout
from timbrify.codec.analysis import analyse
from timbrify.errors import InputError
from timbrify_training.instrument.qualities import Qualities, measure
from timbrify_training.instrument.sources.catalogue import catalogue, held_out
from timbrify_training.instrument.sources.source import Source

SHARDS = 64
HOME_VELOCITY = 100
_CORE_DRUMS = (35, 36, 37, 38, 39, 40, 42, 44, 45, 46, 48, 49, 51)
_sources = cache(catalogue)


@dataclass(frozen=True)
class Corpus:
    """Notes in order of source. A pitched source's first note is its home note."""

    sources: list[Source]
    qualities: list[Qualities | None]
    """For each source; a kit has none."""
    notes: Floats
    """(notes, NOTE_SIZE), as float16."""
    owners: NDArray[np.int64]
    """Each note's index in `sources`."""
    keys: NDArray[np.int64]
    velocities: NDArray[np.int64]

    @property
    def firsts(self) -> NDArray[np.int64]:
        """Each source's first note."""
        return np.searchsorted(self.owners, np.arange(len(self.sources)))

    @property
    def trained_on(self) -> NDArray[np.bool_]:
        """For each source."""
        return np.array([not held_out(source) for source in self.sources])


def _plan(source: Source, round_: int) -> Iterator[tuple[int, int]]:
    """Keys and velocities. Most lie around the home key, but players use the whole keyboard."""
    rng = np.random.default_rng([zlib.crc32(source.name.encode()), round_])
    keys = np.array(source.keys)

    def velocity() -> int:
        return int(rng.choice(source.velocities or (rng.integers(25, 128), rng.integers(70, 128))))

    if source.kit:
        others = rng.permutation(np.setdiff1d(keys, _CORE_DRUMS))[:9]
        yield from ((int(key), velocity()) for key in (*np.intersect1d(keys, _CORE_DRUMS), *others))
        return
    if round_ == 0:
        home_velocity = min(source.velocities or (HOME_VELOCITY,), key=lambda value: abs(value - HOME_VELOCITY))
        yield int(keys[np.abs(keys - source.home_key).argmin()]), home_velocity
    for _ in range(3 if source.name.startswith("patch/") else 11):
        chances = np.exp(-0.5 * ((keys - source.home_key) / 12) ** 2) + 0.15 * (keys >= 24) * (keys <= 102)
        yield int(rng.choice(keys, p=chances / chances.sum())), velocity()


def _shard_path(folder: Path, round_: int, shard: int) -> Path:
    return folder / f"{round_}-{shard:02}.npz"


def _build_shard(data: Path, folder: Path, round_: int, shard: int) -> None:
    names, keys, velocities, notes, qualities = [], [], [], [], []
    for source in _sources(data)[shard::SHARDS]:
        for index, (key, velocity) in enumerate(_plan(source, round_)):
            held = source.play(key, velocity, layout.HOLD_S, 0)
            if np.abs(held).max() < 1e-4:
                continue
            # Only the home note is also played short: its damping serves the whole source.
            home = round_ == index == 0 and not source.kit
            released = source.play(key, velocity, layout.SHORT_HOLD_S, layout.TAIL_S) if home else None
            note = analyse(held, key, released=released, drum=source.kit)
            if source.kit:
                note[layout.STATIC["drum_gain"]] /= (velocity / HOME_VELOCITY) ** (1.7 / 5)
            names.append(source.name)
            keys.append(key)
            velocities.append(velocity)
            notes.append(note.astype(np.float16))
            qualities.append(np.full(7, np.nan) if released is None else measure(held, released, key).vector())
    partial = _shard_path(folder, round_, shard).with_suffix(".partial")
    with partial.open("wb") as file:
        np.savez(file, names=names, keys=keys, velocities=velocities, notes=notes, qualities=qualities)
    partial.replace(_shard_path(folder, round_, shard))


def build_corpus(data: Path, folder: Path, rounds: int, workers: int | None = None) -> None:
    """Write the shards that `folder` lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    missing = [job for job in product(range(rounds), range(SHARDS)) if not _shard_path(folder, *job).exists()]
    with ProcessPoolExecutor(workers) as pool:
        for job in track([pool.submit(_build_shard, data, folder, *job) for job in missing], "Analysing notes"):
            job.result()


def load_corpus(data: Path, folder: Path) -> Corpus:
    shards = [dict(np.load(path)) for path in sorted(folder.glob("*.npz"))]
    if not shards:
        raise InputError(f"{folder} holds no corpus: run `timbrify-train instrument-corpus` first")
    rows = {field: np.concatenate([shard[field] for shard in shards]) for field in shards[0]}
    measured = ~np.isnan(rows["qualities"][:, 0])
    qualities = dict(zip(rows["names"][measured], map(Qualities.from_vector, rows["qualities"][measured]), strict=True))
    played = set(rows["names"])
    sources = [source for source in _sources(data) if source.name in (played if source.kit else qualities)]
    numbers = {source.name: number for number, source in enumerate(sources)}
    owners = np.array([numbers.get(name, -1) for name in rows["names"]])
    order = np.argsort(owners, kind="stable")
    order = order[(owners[order] >= 0) & np.isfinite(rows["notes"]).all(1)[order]]
    corpus = Corpus(
        sources,
        [qualities.get(source.name) for source in sources],
        *(column[order] for column in (rows["notes"], owners, rows["keys"], rows["velocities"])),
    )
    damping, gain = corpus.notes[:, layout.STATIC["damping"]], corpus.notes[:, layout.STATIC["drum_gain"]]
    damping[:] = damping[corpus.firsts[corpus.owners]]
    gain /= np.maximum(np.maximum.reduceat(gain, corpus.firsts)[corpus.owners], 1e-3)
    return corpus
