"""What outside taggers make of the sounds: named instruments, Fréchet audio distance and text/audio similarity."""

from collections.abc import Iterator

import numpy as np

from timbrify.arrays import Audio, Floats
from timbrify_training.instrument.scorecard.bench import Bench
from timbrify_training.instrument.scorecard.judges import Judges
from timbrify_training.instrument.scorecard.panel import VELOCITY, Play, note, perform, played, through_codec
from timbrify_training.instrument.scorecard.row import Row
from timbrify_training.instrument.sources.source import RATE

_NAMED = {
    "grand piano": (0, "Piano"),
    "rhodes electric piano": (4, "Electric piano"),
    "harpsichord": (6, "Harpsichord"),
    "vibraphone": (11, "Vibraphone"),
    "marimba": (12, "Marimba, xylophone"),
    "church organ": (19, "Organ"),
    "accordion": (21, "Accordion"),
    "steel-string acoustic guitar": (25, "Acoustic guitar"),
    "distorted electric guitar": (30, "Electric guitar"),
    "violin": (40, "Violin, fiddle"),
    "harp": (46, "Harp"),
    "choir": (52, "Choir"),
    "trumpet": (56, "Trumpet"),
    "alto saxophone": (65, "Saxophone"),
    "clarinet": (71, "Clarinet"),
    "flute": (73, "Flute"),
}
"""Each prompt's General MIDI program and YAMNet label."""
_TUNE = ((0, 0.5, 0), (0.5, 1, 4), (1, 1.5, 7), (1.5, 2.6, 12), (2.75, 3, 9), (3, 3.25, 7), (3.25, 4, 5), (4, 5.3, 2))
"""(start_s, end_s, keys above the first)."""


def _tune(play: Play, key: int, length_s: float = 6.1) -> Audio:
    notes = [(start_s, end_s - 0.03, key + step, VELOCITY) for start_s, end_s, step in _TUNE if start_s < length_s]
    return perform(play, notes, length_s)


def _unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


def reciprocal_ranks(scores: Floats) -> Floats:
    """For each row of a square matrix, one over the rank of its own column. A tie counts against it."""
    return 1 / (scores >= np.diag(scores)[:, None]).sum(axis=1)


def frechet_distance(one: Floats, other: Floats) -> float:
    """Between Gaussians fitted to two sets of rows. The singular values spare a root of rank-poor covariances."""
    a, b = ((rows - rows.mean(axis=0)).astype(float) / np.sqrt(len(rows) - 1) for rows in (one, other))
    shared = np.linalg.svd(a @ b.T, compute_uv=False).sum()
    return float(np.square(one.mean(axis=0) - other.mean(axis=0)).sum() + (a**2).sum() + (b**2).sum() - 2 * shared)


def named_rows(bench: Bench) -> Iterator[Row]:
    """Every instrument plays the same keys, so that its register gives nothing away."""
    columns = [bench.judges.labels.index(label) for _, label in _NAMED.values()]

    def heard(plays: list[Play], judges: Judges = bench.judges) -> tuple[Floats, Floats]:
        tunes = [_tune(play, 60) for play in plays]
        scores, yamnet = (np.mean(rows, axis=1) for rows in zip(*map(judges.yamnet, tunes), strict=True))
        musicnn = np.array([judges.musicnn(tune).mean(axis=0) for tune in tunes])
        logs = np.log(scores[:, columns] + 1e-5)
        return logs - logs.mean(axis=0), np.hstack([_unit(rows - rows.mean(axis=0)) for rows in (yamnet, musicnn)])

    fluid, tim = ([bench.sources[f"{font}/0/{program}"] for program, _ in _NAMED.values()] for font in ("fluid", "tim"))
    systems = {
        "model": heard([played(bench.from_text(prompt)) for prompt in _NAMED]),
        "FluidR3": heard([source.play for source in fluid], bench.remembering_judges),
    }
    if not bench.quick:
        systems["FluidR3 through the codec"] = heard([played(through_codec(each, [60, 66, 72])) for each in fluid])
    _, references = heard([source.play for source in tim], bench.remembering_judges)
    ways: dict[str, dict[str, Floats]] = {
        "by its likeness to TimGM6mb's": {name: embeddings @ references.T for name, (_, embeddings) in systems.items()},
        "by YAMNet's own label": {name: labels for name, (labels, _) in systems.items()},
    }
    for way, scores in ways.items():
        ranks = {system: float(reciprocal_ranks(matrix).mean()) for system, matrix in scores.items()}
        each = ", ".join(f"{system} {rank:.2f}" for system, rank in ranks.items())
        taken_for = [list(_NAMED)[best] for best in scores["model"].argmax(axis=1)]
        yield Row(
            f"A named instrument is recognised {way}, over the soundfont",
            ranks["model"] / ranks["FluidR3"],
            least=0.9,
            note=f"mean reciprocal rank of 16: {each}, chance 0.21",
            misses=tuple(f"{name} as {taken}" for name, taken in zip(_NAMED, taken_for, strict=True) if name != taken),
        )


def _similarity_row(embedder: str, system: str, cosines: Floats) -> Row:
    rank = f"mean reciprocal rank of its caption among {len(cosines)}: {reciprocal_ranks(cosines).mean():.2f}"
    return Row(f"Text/audio similarity ({embedder}), {system}", float(np.diag(cosines).mean()), note=rank)


def paper_rows(bench: Bench) -> Iterator[Row]:
    """The paper's two scores, with YAMNet in place of VGGish and CLAP."""
    from timbrify.text_encoder import text_encoder  # The codec's rows run without torch.

    sources = bench.panel[:: bench.size(2, 3)]
    systems = {
        "true audio": [source.play for source in sources],
        "codec alone": [played(through_codec(source, [source.home_key, source.home_key + 6])) for source in sources],
        "from an example": [played(bench.from_example(source)) for source in sources],
        "from a caption": [played(bench.from_text(bench.caption(source))) for source in sources],
    }
    if bench.corpus_folder:
        systems["nearest training preset"] = [bench.nearest_preset(source).play for source in sources]
    prompts = [bench.caption(source) for source in sources]
    labels, captions = (text_encoder().sentences(texts).numpy() for texts in (bench.judges.labels, prompts))
    heard = {
        system: [
            bench.judges.yamnet(_tune(play, source.home_key - 5, 3))
            for play, source in zip(plays, sources, strict=True)
        ]
        for system, plays in systems.items()
    }
    embeddings = {system: np.concatenate([clip[1] for clip in clips]) for system, clips in heard.items()}
    for system in list(heard)[1:]:
        yield Row(f"FAD (YAMNet), {system}", frechet_distance(embeddings[system], embeddings["true audio"]))
    for system, clips in heard.items():
        scores = np.array([clip[0].mean(axis=0) for clip in clips])
        # What every clip shares, such as the tag "Music", says nothing about a caption.
        tags = _unit((scores - scores.mean(axis=0)) @ labels)
        yield _similarity_row("YAMNet's tags in MiniLM", system, tags @ _unit(captions - captions.mean(axis=0)).T)
    texts = bench.model.embed_text(prompts).numpy()
    for system, plays in systems.items():
        notes = (note(play, source.home_key) for play, source in zip(plays, sources, strict=True))
        sounds = np.array([bench.model.embed_audio(audio, RATE).numpy() for audio in notes])
        yield _similarity_row("our own timbre space, no independent judge", system, sounds @ texts.T)
