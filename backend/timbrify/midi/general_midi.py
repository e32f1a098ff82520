"""General MIDI's names for its programs and kits, with the terse ones spelled out."""

# One family of eight programs to a paragraph.
_PROGRAMS = """
acoustic grand piano, bright acoustic piano, electric grand piano, honky-tonk piano, rhodes electric piano,
fm electric piano, harpsichord, clavinet,

celesta, glockenspiel, music box, vibraphone, marimba, xylophone, tubular bells, dulcimer,

drawbar organ, percussive organ, rock organ, church organ, reed organ, accordion, harmonica, tango accordion,

nylon string acoustic guitar, steel string acoustic guitar, jazz electric guitar, clean electric guitar,
muted electric guitar, overdriven guitar, distortion guitar, guitar harmonics,

acoustic bass, fingered electric bass, picked electric bass, fretless bass, slap bass, slap bass 2, synth bass,
synth bass 2,

violin, viola, cello, contrabass, tremolo strings, pizzicato strings, orchestral harp, timpani,

string ensemble, slow strings, synth strings, synth strings 2, choir aahs, voice oohs, synth voice, orchestra hit,

trumpet, trombone, tuba, muted trumpet, french horn, brass section, synth brass, synth brass 2,

soprano sax, alto sax, tenor sax, baritone sax, oboe, english horn, bassoon, clarinet,

piccolo, flute, recorder, pan flute, blown bottle, shakuhachi, whistle, ocarina,

square lead, sawtooth lead, calliope lead, chiff lead, charang lead, voice lead, fifths lead, bass and lead synth,

new age pad, warm pad, polysynth pad, choir pad, bowed pad, metallic pad, halo pad, sweep pad,

ice rain synth, soundtrack pad, crystal synth, atmosphere synth, brightness synth, goblins pad, echoes pad,
sci-fi synth,

sitar, banjo, shamisen, koto, kalimba, bagpipe, fiddle, shanai,

tinkle bell, agogo, steel drums, woodblock, taiko drum, melodic tom, synth drum, reverse cymbal,

guitar fret noise, breath noise, seashore, bird tweet, telephone ring, helicopter, applause, gunshot
"""
PROGRAMS = tuple(name.strip() for name in _PROGRAMS.split(","))

KITS = {
    0: "standard acoustic drum kit",
    8: "room drum kit",
    16: "power rock drum kit",
    24: "electronic drum kit",
    25: "808 drum kit",
    26: "909 dance drum kit",
    32: "jazz drum kit",
    40: "brushed jazz drum kit",
    48: "orchestral percussion kit",
}


def program_name(program: int, drums: bool) -> str:
    """A kit that is not listed is the first of its group of eight, or else the standard one, as in GS."""
    return KITS.get(program, KITS.get(program // 8 * 8, KITS[0])) if drums else PROGRAMS[program]
