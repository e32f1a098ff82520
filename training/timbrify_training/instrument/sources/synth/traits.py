"""The words that a patch's settings make true."""

from timbrify_training.instrument.sources.synth.dice import phrases
from timbrify_training.instrument.sources.synth.patch import Fm, Modes, Patch, Wave

_METALS = ("bar", "chime", "bell", "bowl", "gamelan", "pan")


def patch_traits(patch: Patch, family: str) -> tuple[tuple[str, ...], ...]:
    source, cut, vibrato = patch.oscillator, patch.filter, patch.vibrato
    wave = source if isinstance(source, Wave) else Wave(shape="")
    body = source.body if isinstance(source, Modes) else ""
    clangs = isinstance(source, Fm) and source.ratio % 1 != 0
    wow = vibrato.cents >= 8 and vibrato.hz < 2
    plain = not (patch.drive.gain or patch.breath.level or patch.chorus.mix or wow or wave.voices > 1)
    pure = wave.shape in ("sine", "triangle", "tine", "flute") or body == "string"
    moves = (cut.lfo_octaves >= 0.8 and cut.lfo_hz < 1) or (wave.lfo >= 0.4 and wave.lfo_hz < 0.6)
    wobbles = (cut.lfo_octaves >= 1.2 and cut.lfo_hz >= 1) or (wave.shape == "growl" and wave.lfo > 0)
    analog = wave.shape in ("saw", "square", "pulse", "sync") and cut.steep
    facts = {
        "distorted, overdriven, dirty, gritty, aggressive, fuzzy, crunchy": patch.drive.gain >= 4,
        "saturated, driven, lightly overdriven, slightly gritty": 1.8 <= patch.drive.gain < 4,
        "clean, pure, undistorted": plain and pure,
        "detuned, unison, thick, beating": wave.voices > 1 and wave.detune_cents >= 12,
        "resonant, squelchy, high-resonance, peaky": cut.q >= 3.5,
        "wobbling, wobbly, LFO-filtered, wubbing": wobbles,
        "evolving, moving, morphing, shifting, slowly sweeping": moves,
        "hollow, woody, square-wave": wave.shape == "square" and wave.octave < 0.2,
        "metallic, clangy, inharmonic, ringing": clangs or body in _METALS,
        "glassy, crystalline, glistening, icy": wave.shape == "glass",
        "wooden, woody, organic": body in ("marimba", "xylophone", "log"),
        "chorused, lush, chorusy, shimmering": patch.chorus.mix >= 0.4,
        "tremolo, pulsing, throbbing, trembling": patch.tremolo.depth >= 0.3,
        "lo-fi, tape-warped, warbly, wonky, cassette, worn": wow,
        "fat, thick, beefy, big, heavy": patch.sub.level >= 0.3 or (family == "synth bass" and wave.voices > 1),
        "thin, nasal, narrow, reedy": cut.kind != "low" or (wave.shape == "pulse" and wave.position > 0.6),
        "punchy, knocking, thumping": patch.bend.semitones >= 7 and patch.amp.attack_s < 0.01,
        "analog, vintage, retro, analogue": analog,
        "digital, FM": isinstance(source, Fm),
        "digital, wavetable, modern": wave.shape in ("digital", "fold"),
        "vocal, formant, vowel-like, throaty": wave.shape in ("vowel", "growl") and family != "choir",
    }
    return tuple(phrases(words) for words, true in facts.items() if true)
