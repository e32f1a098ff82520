"""The command line's options. Defaults and checks are in `timbrify.requests`; `None` here means not given."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from timbrify.knobs import KNOBS

PORT = 9440


def _option(flag: str, metavar: str | None, words: str) -> Any:
    return Option(flag, metavar=metavar, help=words, show_default=False)


OutFile = Annotated[Path, Option("--out", "-o", metavar="FILE", help="The .wav or .flac file to write.")]
OutFolder = Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder to write into.")]

Timbre = Annotated[str | None, _option("--timbre", "TEXT", 'Words, such as "warm pad" or "rhodes:2 + bell:1".')]
Like = Annotated[Path | None, _option("--like", "AUDIO", "A recording of a note, a chord or a phrase.")]
Preset = Annotated[Path | None, _option("--preset", "FILE", "A preset from `timbrify export`.")]
Glide = Annotated[float | None, _option("--glide", "MS", "One note at a time, sliding where they overlap.")]
Knob = Annotated[list[str] | None, _option("--knob", "NAME=VALUE", f"From -1 to 1: {', '.join(KNOBS)}. Repeatable.")]
MorphTo = Annotated[str | None, _option("--morph-to", "TEXT", "Morph the sound towards this one.")]
MorphLike = Annotated[Path | None, _option("--morph-like", "AUDIO", "The same, towards a recording.")]
MorphPreset = Annotated[Path | None, _option("--morph-preset", "FILE", "The same, towards a preset.")]
Morph = Annotated[float | None, _option("--morph", "AMOUNT", "How far, from 0 to 1; 0.5 unless given.")]
Track = Annotated[
    list[str] | None, _option("--track", "TRACK=TEXT", "One track's timbre, by its number or name. Repeatable.")
]
TrackLike = Annotated[list[str] | None, _option("--track-like", "TRACK=AUDIO", "One track's example.")]
TrackPreset = Annotated[list[str] | None, _option("--track-preset", "TRACK=FILE", "One track's preset.")]

Bpm = Annotated[float | None, _option("--bpm", "BPM", "The tempo, in place of the file's or the prompt's.")]
Loop = Annotated[bool | None, _option("--loop", None, "Whole bars, with the tail folded onto the start.")]
Bars = Annotated[int | None, _option("--bars", "N", "1, 2, 4, 8 or 16; 4 unless given.")]
Key = Annotated[str | None, _option("--key", "KEY", 'Such as "F# minor" or "D dorian".')]
Meter = Annotated[str | None, _option("--meter", "METER", "4/4, 3/4 or 6/8.")]

Take = Annotated[
    Path | None, _option("--take", "FILE", "Go on from a loop's .take file; alone, at another --bpm or --key.")
]
Reroll = Annotated[str | None, _option("--reroll", "PART", "Rewrite its drums, bass, chords or melody.")]
Vary = Annotated[float | None, _option("--vary", "AMOUNT", "Vary its notes, from 0.1 (near) to 1 (far).")]
Accompany = Annotated[Path | None, _option("--accompany", "MIDI", "Build the loop round your own clip.")]
AccompanyAs = Annotated[str | None, _option("--accompany-as", "PART", "chords, bass or melody; else it is guessed.")]

Stems = Annotated[Path | None, _option("--stems", "DIR", "Also write one file for each track or part.")]
Takes = Annotated[int | None, _option("--takes", "N", "Make N takes on seeds that count up: OUT-1, OUT-2...")]
SampleRate = Annotated[int | None, _option("--sample-rate", "HZ", "48000 unless given.")]
Play = Annotated[bool, _option("--play", None, "Play the result.")]

Seed = Annotated[int | None, _option("--seed", "N", "Another seed gives another sound; 0 unless given.")]
Steps = Annotated[int | None, _option("--steps", "N", "Sampling steps.")]
Model = Annotated[Path | None, _option("--model", "NAME", "Other weights: a folder, a hub id, or ace-step.")]
Device = Annotated[str | None, _option("--device", "NAME", "cpu, cuda or mps; cpu unless given.")]

BatchStems = Annotated[bool | None, _option("--stems", None, "Also write each job's stems, in a folder beside it.")]
Format = Annotated[str | None, _option("--format", "wav|flac", "For jobs that do not say; wav unless given.")]
Workers = Annotated[int | None, Option(metavar="N", min=1, help="Processes to run; one for each core unless given.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]

Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="OSC on UDP N, and the web page on TCP N.")]
ServeFolder = Annotated[
    Path | None,
    Option("--out", "-o", metavar="DIR", help="For takes and saved pads; else timbrify in your music folder."),
]
Host = Annotated[str, Option(metavar="ADDRESS", help="0.0.0.0 opens it to a tablet, and to all on your network.")]
Folder = Annotated[list[Path] | None, _option("--folder", "DIR", "Another folder that a tablet may read. Repeatable.")]
ReplyPort = Annotated[int | None, Option(metavar="N", min=1, max=65535, help="Send OSC replies to this port.")]
Map = Annotated[str | None, _option("--map", "FILE|generic", "A controller's mappings, in place of the saved ones.")]
Driver = Annotated[Literal["auto", "jack", "system", "none"], Option(help="auto takes JACK when its server runs.")]
Audio = Annotated[str | None, _option("--audio", "NAME", "Part of an audio output's name; else the default one.")]
Midi = Annotated[str | None, _option("--midi", "NAME", "Part of a MIDI port's name; else a virtual port.")]
Block = Annotated[int, Option(metavar="N", min=32, max=4096, help="Samples in an audio block. JACK sets its own.")]
