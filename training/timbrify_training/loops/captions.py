"""Puts a brief into words. The wording is model-written, and kept in `words.toml` and `reserved.toml`."""

from random import Random
from typing import Any

from timbrify_training.loops.book import families, table
from timbrify_training.loops.brief import Brief

Words = dict[str, Any]


def template_caption(brief: Brief) -> str:
    """The same facts in one fixed form: the ablation that shows what varied wording is worth."""
    facts = [f"Genre: {brief.style.names[0]}."] if brief.style_named else []
    facts += [f"Mood: {brief.mood}."] if brief.mood else []
    facts += [
        f"{part.title()}: {families(part)[named.family].names[0]}." for part, named in sorted(brief.named.items())
    ]
    facts += [f"Only: {', '.join(brief.only)}."] if brief.only else []
    facts += [f"Without: {', '.join(brief.without)}."] if brief.without else []
    return " ".join(facts) or "Music."


def write_caption(brief: Brief, rng: Random, *, reserved: bool = False) -> str:
    words = table("words") | (table("reserved") if reserved else {})
    adjectives: list[str] = []
    clauses: list[str] = []
    for kind, choice in (("moods", brief.mood), ("energies", brief.energy), ("paces", brief.pace)):
        if choice and kind == "moods" and rng.random() < 0.12:
            clauses.append(rng.choice(words["scenes"][choice]))
        elif choice:
            (adjectives if rng.random() < 0.75 else clauses).append(rng.choice(words[kind][choice]))
    if brief.touch:
        touch = rng.choice(words["touches"][brief.touch])
        (clauses if " " in touch else adjectives).append(touch)
    if brief.style_named and rng.random() < 0.25:
        adjectives.append(rng.choice(brief.style.words))
    rng.shuffle(adjectives)
    adjectives = list(dict.fromkeys(adjectives))
    described = rng.choice((" ", " ", ", ")).join(adjectives)

    if brief.only:
        return _only(brief, f"{described} {rng.choice(brief.style.names) * brief.style_named}", clauses, words, rng)
    if brief.without == ("drums",) and rng.random() < 0.1:
        clauses.append(rng.choice(words["drumless"]))
    elif brief.without:
        clauses += _without(brief, words, rng)
    parts = [part for part in words["parts"] if part in brief.required]
    sounds = [_sound(brief, part, words, rng) for part in rng.sample(parts, len(parts))]
    if brief.style_named:
        head = rng.choice(words["frames"]).format(f"{described} {rng.choice(brief.style.names)}".strip())
    else:
        head = rng.choice(words["unnamed"]).format(described) if described else ""
    if sounds and brief.style_named and len(sounds) == 1 and rng.random() < 0.2:
        head = rng.choice((f"{head} {sounds[0]}", f"{sounds[0]} {head}", f"{sounds[0]}, {head}"))
    elif sounds:
        head += rng.choice(words["joins"]) * bool(head) + _listed(sounds, rng)
    return _finish(head, clauses, rng) or "music"


def _only(brief: Brief, head: str, clauses: list[str], words: Words, rng: Random) -> str:
    if brief.solo_instrument:
        phrase = rng.choice(words["only"] + ["solo {0}"] * 8).format(_instrument(brief, "chords", words, rng))
    elif brief.only == ("drums",) and not brief.named and rng.random() < (0.6 if brief.style.breaks else 0.2):
        phrase = rng.choice(words["breaks" if brief.style.breaks else "drum_loops"])
        head = "" if brief.style.breaks and rng.random() < 0.4 else head
    else:
        sounds = [_sound(brief, part, words, rng) for part in reversed(brief.only)]
        phrase = rng.choice(words["only"]).format(" and ".join(sounds))
    forms = ("{0}, {1}", "{0}, {1}", "{0} {1}", "{1}, {0}") if head.strip() else ("{1}",)
    return _finish(rng.choice(forms).format(head.strip(), phrase), clauses, rng)


def _without(brief: Brief, words: Words, rng: Random) -> list[str]:
    names = [rng.choice(words["parts"][part]) for part in brief.without]
    together = [rng.choice((" or ", " and ")).join(names)]
    return [rng.choice(words["without"]).format(name) for name in rng.choice((names, together))]


def _instrument(brief: Brief, part: str, words: Words, rng: Random) -> str:
    family, tone = brief.named[part]
    name = rng.choice(families(part)[family].names)
    return f"{rng.choice(words['tones'][tone])} {name}" if tone else name


def _sound(brief: Brief, part: str, words: Words, rng: Random) -> str:
    """An instrument's bare name stands for its usual part; any other part is spelled out."""
    arpeggio = part == "melody" and brief.arpeggio
    if part not in brief.named:
        return rng.choice(words["arpeggio"] if arpeggio else words["parts"][part])
    instrument = _instrument(brief, part, words, rng)
    home = families(part)[brief.named[part].family].home
    if arpeggio:
        return f"{instrument} {rng.choice(words['arpeggio'])}"
    if not home or (home == part and rng.random() < 0.6 and not (brief.only and part == "chords")):
        return instrument
    return rng.choice(words["roles"][part]).format(instrument)


def _listed(items: list[str], rng: Random) -> str:
    last = rng.choice((" and ", " and ", ", ", " over ", " with "))
    return items[0] if len(items) == 1 else ", ".join(items[:-1]) + last + items[-1]


def _finish(head: str, clauses: list[str], rng: Random) -> str:
    rng.shuffle(clauses)
    if clauses and head and rng.random() < 0.12:
        head = f"{clauses.pop()}, {head}"
    for clause in clauses:
        flows = clause.startswith(("with", "for ", "to ", "minus", "about")) and rng.random() < 0.7
        head += (" " if flows else rng.choice((", ", ", ", ", ", ". ", " "))) * bool(head) + clause
    return " ".join(head.split())
