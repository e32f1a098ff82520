"""Composes one loop to a brief, from the style book."""

from dataclasses import replace
from random import Random
from typing import Any

from timbrify.loops.arrangement import DEGREES, HAT, Arrangement, Event
from timbrify.loops.harmony import METERS, MODES, Meter, beats_per_bar
from timbrify.loops.header import PARTS, Channel, Header
from timbrify_training.loops.accompaniment import chord_pattern, figure, varied, write_bass, write_chords
from timbrify_training.loops.book import TONES, Family, Style, families, table
from timbrify_training.loops.brief import Brief
from timbrify_training.loops.drums import write_drums
from timbrify_training.loops.groove import Grooves
from timbrify_training.loops.melody import write_tune
from timbrify_training.loops.notation import progression
from timbrify_training.loops.song import PHRASE_BARS, Song

_LEANS = {None: 0.0, "low": -1.0, "high": 1.0, "slow": -1.0, "fast": 1.0}
_REGISTER_SHAPES = ((0, 0, 0, 0), (0, 0, 0, 0), (0, 1, 2, 1), (2, 1, 0, -1), (-1, 0, 1, 2), (0, 2, 0, 2))


def compose(
    brief: Brief, rng: Random, grooves: Grooves, *, bars: int = 8, meter: Meter | None = None, mode: str | None = None
) -> Arrangement:
    """`bars` is 8 or 16: whole phrases, from which shorter loops are cropped."""
    style = brief.style
    mood = table("common")["moods"].get(brief.mood, {})
    meter = meter or rng.choices(METERS, (1 - style.triple - style.compound, style.triple, style.compound))[0]
    halved = style.halftime and meter == (4, 4) and bars == 8 and rng.random() < 0.15
    mode = mode or _draw_mode(style, mood, rng)
    text = rng.choice(style.progressions.get(mode) or table("common")["modes"][mode])
    energy = 1.1 * _LEANS[brief.energy] or 0.8 * mood.get("energy", 0)
    energy = min(max(energy + rng.gauss(0, 0.15 if energy else 0.35), -1), 1)
    song = Song(style, meter, mode, progression(text, mode, beats_per_bar(meter), bars * (1 + halved)), energy, rng)

    playing = [
        part
        for part in PARTS
        if part in brief.required or (part not in brief.ruled_out and rng.random() >= style.absent.get(part, 0))
    ]
    sounds = {part: _draw_timbre(brief, part, mood, rng) for part in PARTS}
    if brief.solo_instrument:
        sounds["melody"] = sounds["chords"]
    bpm = _draw_tempo(brief, energy, rng)
    events: dict[str, list[Event]] = {}
    triplets: dict[str, set[int]] = {}
    events["drums"], triplets["drums"] = write_drums(song, grooves, bpm)
    rhythm = chord_pattern(song, slow=sounds["chords"][0].slow)
    events["chords"], triplets["chords"] = write_chords(song, rhythm), set(rhythm.triplets)
    events["bass"], triplets["bass"] = write_bass(song, events["drums"], rhythm)
    events["melody"], triplets["melody"], follows = _write_melody(song, brief, sounds["melody"][0], mood)

    shape, base = (
        rng.choice(_REGISTER_SHAPES),
        style.register + mood.get("lift", 0) * (style.register > 55) + rng.randint(-2, 2),
    )
    in_bars = [beat // beats_per_bar(meter) for beat in range(song.beats)]
    register = [base + shape[bar % PHRASE_BARS] + 3 * (bar // PHRASE_BARS == 2) for bar in in_bars]
    header = Header(
        bpm=bpm,
        mode=mode,
        meter=meter,
        bars=bars,
        spread=rng.random() < style.spread,
        rootless=rng.random() < style.rootless and "bass" in playing,
        follows=follows and "melody" in playing,
        channels={part: _channel(brief, part, sounds[part][1], playing, mood) for part in playing},
        **_feel(brief, song, sounds["chords"][0], mood),
    )
    arrangement = Arrangement(header, song.harmony, register, {part: events[part] for part in playing}, triplets)
    return _halved(arrangement) if halved else arrangement


def _draw_mode(style: Style, mood: dict[str, Any], rng: Random) -> str:
    """Now and then any mode at all, so that a stated key works in every style."""
    if rng.random() < 0.05:
        return rng.choice(list(MODES))
    leaning = mood.get("modes", dict.fromkeys(MODES, 1))
    return rng.choices(
        list(MODES), [len(style.progressions.get(mode, ())) ** 2 * leaning.get(mode, 0) for mode in MODES]
    )[0]


def _draw_tempo(brief: Brief, energy: float, rng: Random) -> float:
    low, high = brief.style.bpm
    place = 0.5 + 0.22 * energy + 0.6 * _LEANS[brief.pace] + rng.gauss(0, 0.14)
    return round(low + (high - low) * min(max(place, -0.2), 1.2))


def _draw_timbre(brief: Brief, part: str, mood: dict[str, Any], rng: Random) -> tuple[Family, str]:
    name, _, usual = rng.choice(brief.style.timbres[part]).partition(".")
    tone = TONES.index(usual or "plain")
    if part in brief.named:
        asked, asked_tone = brief.named[part]
        name, tone = asked, tone if asked == name else 1
    if rng.random() < 0.7 * abs(mood.get("tone", 0)) and part in ("chords", "melody"):
        tone = min(max(tone + (1 if mood["tone"] > 0 else -1), 0), 2)
    if part in brief.named and asked_tone:
        tone = TONES.index(asked_tone)
    return families(part)[name], families(part)[name].tones[tone]


def _write_melody(song: Song, brief: Brief, family: Family, mood: dict[str, Any]) -> tuple[list[Event], set[int], bool]:
    """The notes, the beats that are triplets, and whether the line follows the chords."""
    spare, riffs, tunes = table("common")["spare"], song.options("riffs"), song.options("tunes")
    sings = family.slow or brief.only == ("melody",) or brief.solo_instrument
    if brief.arpeggio or not (sings or song.chance(len(tunes) / (len(tunes) + len(riffs)))):
        if brief.arpeggio:
            riffs = table("common")["compound"]["riffs"] if song.meter == (6, 8) else spare["riffs"]
        line = varied(song, song.read(song.pick(riffs))).tiled(song.beats)
        events = figure(song, line, velocity=90, bass=False)
        return (
            [event._replace(value=event.value - 7 * (family.shift < -2)) for event in events],
            set(line.triplets),
            True,
        )
    by_density = sorted(
        tunes or spare["tunes"], key=lambda text: len(song.read(text).notes()) / len(song.read(text).cells)
    )
    rhythm = song.read(song.pick(by_density))
    centre = 5 + family.shift + mood.get("lift", 0) / 3 + song.rng.uniform(-1.5, 1.5)
    events = [
        event._replace(value=int(min(max(event.value, DEGREES[0]), DEGREES[-1])))
        for event in write_tune(song, rhythm, centre)
    ]
    return events, set(rhythm.tiled(song.beats).triplets), False


def _feel(brief: Brief, song: Song, chords: Family, mood: dict[str, Any]) -> dict[str, Any]:
    style, rng = brief.style, song.rng
    feel = {name: rng.uniform(*getattr(style, name)) for name in ("swing_8th", "swing_16th", "lag", "strum", "dust")}
    feel["room"] = min(max(style.room + mood.get("space", 0), 0), 1)
    feel["strum"] = 0 if chords.slow else max(feel["strum"], 0.35 * chords.strummed)
    touches: dict[str, dict[str, float]] = {
        "swung": {} if feel["swing_8th"] else {"swing_16th": 0.75},
        "straight": {"swing_8th": 0, "swing_16th": 0, "lag": 0},
        "lazy": {"lag": 0.9} | ({} if feel["swing_8th"] else {"swing_16th": max(feel["swing_16th"], 0.5)}),
        "wet": {"room": 0.9},
        "dry": {"room": 0.1},
        "dusty": {"dust": 0.75},
    }
    feel |= touches.get(brief.touch or "", {})
    return feel | ({"swing_8th": 0, "swing_16th": 0} if song.meter == (6, 8) else {})


def _channel(brief: Brief, part: str, timbre: str, playing: list[str], mood: dict[str, Any]) -> Channel:
    strip = (
        {"pan": 0, "reverb": 0, "delay": 0, "duck": 0} | table("common")["mix"][part] | brief.style.mix.get(part, {})
    )
    if part in ("chords", "melody"):
        strip["pan"] *= (1 if part == "melody" else -1) * (
            {"chords", "melody"} <= set(playing) and not brief.solo_instrument
        )
        strip["reverb"] = min(max(strip["reverb"] + mood.get("space", 0) + 0.4 * (brief.touch == "wet"), 0), 1)
        strip["delay"] = max(strip["delay"], 0.75 * (brief.touch == "echo"))
        strip["level_db"] = max(strip["level_db"], -4) if part in brief.named else strip["level_db"]
    if brief.touch == "dry":
        strip |= {"reverb": 0, "delay": 0}
    if brief.touch == "pumping" and part != "drums":
        strip["duck"] = 0.5 if part == "melody" else 0.85
    return Channel(timbre, **strip)


def _halved(arrangement: Arrangement) -> Arrangement:
    """The same music written at half the tempo, as trap at 140 is also counted at 70. Quick hats become rolls."""
    events = {}
    for part, written in arrangement.events.items():
        kept: dict[tuple[int, int], Event] = {}
        for event in written:
            place = (event.step // 2, event.value * (part == "drums"))
            if event.step % 2 == 0:
                kept[place] = event._replace(step=place[0], length=max(event.length / 2, 0.5))
            elif place in kept and part == "drums" and event.value == HAT:
                kept[place] = kept[place]._replace(ornament=max(kept[place].ornament, 1))
        events[part] = list(kept.values()) or [event._replace(step=event.step // 2) for event in written]
    header = replace(arrangement.header, bpm=round(arrangement.header.bpm / 2), swing_16th=0.0)
    return Arrangement(header, arrangement.harmony[::2], arrangement.register[::2], events)
