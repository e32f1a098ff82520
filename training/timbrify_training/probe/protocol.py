"""Matched logistic probes on text and audio, after Bahuguna, *Probing Audio Understanding in Realtime Generative Music
Models*. Both sides have the same rows, labels and folds, and differ only in what was embedded."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from timbrify.arrays import Floats
from timbrify.errors import InputError
from timbrify_training.embedders import Embedder
from timbrify_training.probe.clips import DataSet, Label

FOLDS = 3
_SHUFFLES = 5
_TEXT_BATCH = 64

Names = NDArray[np.str_]
Folds = NDArray[np.intp]
"""The fold in which each row is tested."""


@dataclass(frozen=True)
class Rows:
    """One attribute's clips. A side that the embedder lacks is `None`."""

    labels: Names
    groups: Names
    text: Floats | None
    audio: Floats | None


@dataclass(frozen=True)
class Score:
    accuracy: float
    spread: float
    """The standard deviation over the folds."""
    margin: float
    """Accuracy less chance."""
    balanced: float
    """The mean of the classes' recalls. Favouring a common class does not lift it above chance."""


@dataclass(frozen=True)
class Finding:
    """One attribute's line of the table."""

    classes: dict[str, int]
    groups: int
    chance: float
    majority: float
    """The accuracy of always naming the commonest class of the training folds."""
    text: Score | None
    audio: Score | None
    gap: float | None
    """Text's accuracy less audio's."""
    transfer: Score | None
    """Fitted on text and tested on audio."""
    shuffled: float
    """Balanced accuracy with the labels dealt out again, on audio if there is any."""
    dropped: tuple[str, ...]
    """Classes with too few groups to be in every fold."""


@dataclass(frozen=True)
class Results:
    embedder: str
    data: str
    findings: dict[str, Finding]
    unlabelled: dict[str, str]


def folds_of(labels: Names, groups: Names, seed: int = 0) -> Folds:
    """Whole groups are dealt to the folds, so as to spread each class evenly."""
    folds = np.empty(len(labels), np.intp)
    splits = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed).split(labels, labels, groups)
    for fold, (_, tested) in enumerate(splits):
        folds[tested] = fold
    return folds


def dealt_again(labels: Names, groups: Names, rng: np.random.Generator) -> Names:
    """Shuffled labels, where a group's clips of one class stay one class. So a group that leaks still shows."""
    cells, cell_of = np.unique(np.stack([labels, groups], 1), axis=0, return_inverse=True)
    return rng.permutation(cells[:, 0])[cell_of.ravel()]


def guesses(fitted_on: Floats, tested_on: list[Floats], labels: Names, folds: Folds) -> list[Names]:
    """For each of `tested_on`, what a probe fitted on the other folds makes of each row."""
    answers = [np.empty_like(labels) for _ in tested_on]
    for fold in np.unique(folds):
        tested, known = folds == fold, labels[folds != fold]
        if len(set(known)) == 1:
            for answer in answers:
                answer[tested] = known[0]
            continue
        model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=2000))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")  # It suspects a regression.
            model.fit(fitted_on[~tested], known)
        for answer, vectors in zip(answers, tested_on, strict=True):
            answer[tested] = model.predict(vectors[tested])
    return answers


def score(guessed: Names, labels: Names, folds: Folds) -> Score:
    right, classes = guessed == labels, np.unique(labels)
    each = [right[folds == fold].mean() for fold in np.unique(folds)]
    balanced = np.mean([right[labels == name].mean() for name in classes])
    return Score(*map(float, (np.mean(each), np.std(each), np.mean(each) - 1 / len(classes), balanced)))


def examine(rows: Rows, seed: int = 0) -> Finding | None:
    """`None` when fewer than two classes have a group for every fold."""
    rare = tuple(str(name) for name in np.unique(rows.labels) if len(set(rows.groups[rows.labels == name])) < FOLDS)
    kept = ~np.isin(rows.labels, rare)
    labels, groups = rows.labels[kept], rows.groups[kept]
    classes, counts = np.unique(labels, return_counts=True)
    if len(classes) < 2:
        return None
    folds, rng = folds_of(labels, groups, seed), np.random.default_rng(seed)
    sides = {name: side[kept] for name, side in (("text", rows.text), ("audio", rows.audio)) if side is not None}
    scores = {}
    if "text" in sides:
        answers = guesses(sides["text"], list(sides.values()), labels, folds)
        scores = {name: score(each, labels, folds) for name, each in zip(("text", "transfer"), answers, strict=False)}
    if "audio" in sides:
        scores["audio"] = score(guesses(sides["audio"], [sides["audio"]], labels, folds)[0], labels, folds)
    last = list(sides.values())[-1]
    shuffles = [dealt_again(labels, groups, rng) for _ in range(_SHUFFLES)]
    commonest = np.array([classes[(labels[folds != fold, None] == classes).sum(0).argmax()] for fold in range(FOLDS)])
    return Finding(
        classes=dict(zip(classes.tolist(), counts.tolist(), strict=True)),
        groups=len(set(groups)),
        chance=1 / len(classes),
        majority=score(commonest[folds], labels, folds).accuracy,
        text=scores.get("text"),
        audio=scores.get("audio"),
        gap=scores["text"].accuracy - scores["audio"].accuracy if "transfer" in scores else None,
        transfer=scores.get("transfer"),
        shuffled=float(np.mean([score(guesses(last, [last], f, folds)[0], f, folds).balanced for f in shuffles])),
        dropped=rare,
    )


def embedded(embedder: Embedder, data: DataSet, attributes: Iterable[str]) -> dict[str, Rows]:
    """Each clip is embedded once, whatever number of attributes it has."""
    wanted = set(attributes)
    found: dict[str, list[tuple[Label, str, Floats | None]]] = defaultdict(list)
    for clip in data.clips:
        if own := wanted & clip.labels.keys():
            vector = embedder.embed_audio([clip.audio], clip.sample_rate)[0] if embedder.embed_audio else None
            for attribute in own:
                found[attribute].append((clip.labels[attribute], clip.group, vector))
    read: dict[str, Floats] = {}
    if embedder.embed_text:
        prompts = sorted({label.prompt for rows in found.values() for label, _, _ in rows}, key=lambda p: (len(p), p))
        for first in range(0, len(prompts), _TEXT_BATCH):
            batch = prompts[first : first + _TEXT_BATCH]
            read |= zip(batch, embedder.embed_text(batch), strict=True)
    return {
        attribute: Rows(
            np.array([label.name for label, _, _ in rows]),
            np.array([group for _, group, _ in rows]),
            np.array([read[label.prompt] for label, _, _ in rows]) if embedder.embed_text else None,
            np.array([vector for _, _, vector in rows]) if embedder.embed_audio else None,
        )
        for attribute, rows in found.items()
    }


def probe(embedder: Embedder, data: DataSet, only: Iterable[str] = (), seed: int = 0) -> Results:
    """Every attribute of the data set, or `only` these."""
    attributes = list(only) or list(data.attributes)
    if unknown := [name for name in attributes if name not in data.attributes]:
        reason = f" {data.unlabelled[unknown[0]]}" if unknown[0] in data.unlabelled else ""
        raise InputError(f'{data.name}: no "{unknown[0]}".{reason} The attributes are {", ".join(data.attributes)}.')
    rows, findings, unlabelled = embedded(embedder, data, attributes), {}, dict(data.unlabelled)
    too_few = f"Fewer than two of its classes have {FOLDS} groups, one for each fold."
    for attribute in attributes:
        if finding := examine(rows[attribute], seed) if attribute in rows else None:
            findings[attribute] = finding
        else:
            unlabelled[attribute] = too_few
    if not findings:
        raise InputError(f"{data.name} has no attribute that can be probed. {too_few}")
    return Results(embedder.name, data.name, findings, unlabelled)
