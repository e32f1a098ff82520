"""Model-written words that people put round a sound's name, and that say nothing of how it sounds.

A text side that has only read words that matter takes every other word for a hint, so a stray "beat" makes a kit.
"""

import numpy as np

from timbrify_training.instrument.wordings import choices

_WORDS = {
    "ask": "I need, I want, give me, make me, looking for, can I get, something like, how about, let's try, find me, "
    "design, please make, I'm after, we could use, imagine, dial in, load up, that one",
    "praise": "nice, good, great, cool, lovely, proper, decent, useful, simple, standard, favourite, signature, "
    "legendary, trusty, expensive, humble, famous, classy, tasteful, solid, familiar, no-nonsense, go-to, killer, "
    "brand-new, second-hand, studio, hero, textbook, honest, serious, professional, two-handed, one-take",
    "piece": "beat, beat, beat, track, tune, song, record, remix, banger, groove, loop, demo, set, single, album, cue, "
    "sketch, instrumental, production, arrangement, project, mix, rhythm",
    "kind": "new, summer, winter, weekend, midnight, morning, festival, club, radio, bedroom, wedding, birthday, "
    "holiday, city, road-trip, rooftop, basement, college, client's, friend's, party, after-hours, Sunday, seaside",
    "section": "intro, verse, chorus, bridge, drop, breakdown, outro, hook, riff, main theme, second half, last bars, "
    "middle eight, opening scene, end credits, countermelody, main part, background, title screen",
    "place": "London, Berlin, Detroit, Tokyo, Lagos, Chicago, Paris, Rio, Seoul, Nashville, an old film, a video game, "
    "a TV advert, my first band, the radio, a charity shop, a famous record, my teenage years, a documentary",
    "does": "sits under the vocal, works in a busy mix, carries the tune, I can play by hand, everyone knows, "
    "follows the chords, fits with the drums, locks with the kick, answers the singer, people will remember, "
    "I can write with, makes people dance, tells a story, goes with everything, plays over the beat",
    "noun": "sound, patch, preset, tone, part, voice, timbre, instrument, thing, vibe",
}
_FRAMES = (
    "{ask} {sound}, {ask} a {sound}, {praise} {sound}, a {praise} {sound}, {sound} {noun}, some kind of {sound}, "
    "{sound} for a {style} {piece}, {sound} for a {style} {piece}, {sound} for my {kind} {piece}, "
    "{sound} for a {kind} {piece}, {sound} for the {section}, {sound} in the {section} of a {piece}, "
    "{sound} from {place}, {sound} like in {place}, {sound} that {does}, a {sound} which {does}, {sound} please"
)


def chatty(sound: str, style: str, rng: np.random.Generator) -> str:
    """`sound` in one or two frames."""
    for frame in rng.choice(choices(_FRAMES), 1 + (rng.random() < 0.3), replace=False):
        words = {slot: rng.choice(choices(options)) for slot, options in _WORDS.items()}
        sound = frame.format(sound=sound, style=style or words["kind"], **words)
    return sound
