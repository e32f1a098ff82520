"""The paper's five data sets as their publishers lay them out, and a plain folder of audio beside MIDI.

Each loader is given every file under a folder and takes those that are its own, so a set may be partial, and several
may share one folder.
"""

import csv
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from mir_eval.util import hz_to_midi

from timbrify.errors import InputError
from timbrify.midi import read_midi
from timbrify.midi.general_midi import program_name
from timbrify.midi.timing import bpm_in_name
from timbrify.score import NOTE, Track
from timbrify_training.full.music.clips import read_text
from timbrify_training.full.tavig.recordings import SPLITS, TEST, TRAIN, VALIDATION, Recording, captions, split_by_name

Files = dict[Path, None]
"""An ordered set."""

_AUDIO = (".flac", ".wav", ".aif", ".aiff", ".ogg", ".mp3")
_UNKNOWN_VELOCITY = 80
_SLAKH_BASS_AS_WRITTEN = "scarbee_jay_bass_slap_both.nkm"
_NSYNTH_HELD_S = 3.0
_NSYNTH_QUALITIES = {
    "bright": "a bright tone",
    "dark": "a dark tone",
    "multiphonic": "multiphonics",
    "nonlinear_env": "a moving envelope",
    "percussive": "a percussive attack",
    "tempo-synced": "rhythmic modulation",
}
_GUITARSET_STYLES = {"BN": "bossa nova", "SS": "singer-songwriter"}
_URMP_INSTRUMENTS = {
    **{"vn": "violin", "va": "viola", "vc": "cello", "db": "double bass"},
    **{"fl": "flute", "ob": "oboe", "cl": "clarinet", "sax": "saxophone", "bn": "bassoon"},
    **{"tpt": "trumpet", "hn": "horn", "tbn": "trombone", "tba": "tuba"},
}


def slakh(files: Files) -> Iterator[Recording]:
    """`SPLIT/Track00001/{metadata.yaml, stems/S00.flac, MIDI/S00.mid}`, without drums or the omitted duplicates."""
    for index in files:
        song = index.parent
        if index.name != "metadata.yaml" or not song.name.startswith("Track") or song.parent.name == "omitted":
            continue
        with _reading(index):
            for name, stem in yaml.safe_load(index.read_bytes())["stems"].items():
                audio, midi = _beside(files, song / "stems" / name, _AUDIO), song / "MIDI" / f"{name}.mid"
                if stem["is_drum"] or not audio or midi not in files:
                    continue
                try:
                    track = _played(midi)
                except InputError as error:  # Its MIDI files come from all over the web.
                    print(f"Left out a stem. {error}")
                    continue
                if stem["inst_class"] == "Bass" and stem["plugin_name"] != _SLAKH_BASS_AS_WRITTEN:
                    track.notes["key"] = track.notes["key"].clip(12) - 12  # These patches sound an octave down.
                words = captions(re.sub(r" \d$", "", program_name(stem["program_num"], False)))
                yield Recording("Slakh2100", audio, track, words, _split(song.parent.name, song.name), str(audio))


def nsynth(files: Files) -> Iterator[Recording]:
    """`nsynth-SPLIT/{examples.json, audio/NAME.wav}`."""
    for index in files:
        if index.name != "examples.json" or not (index.parent / "audio").is_dir():
            continue
        with _reading(index):
            for name, note in json.loads(index.read_bytes()).items():
                if (audio := index.parent / "audio" / f"{name}.wav") not in files:
                    continue
                qualities = [_NSYNTH_QUALITIES.get(each, each.replace("_", " ")) for each in note["qualities_str"]]
                words = captions(
                    note["instrument_family_str"].replace("_", " "), note["instrument_source_str"], qualities
                )
                track = _track([(0.0, _NSYNTH_HELD_S, note["pitch"])], note["velocity"])
                split = _split(index.parent.name.removeprefix("nsynth-"), note["instrument_str"])
                yield Recording("NSynth", audio, track, words, split, note["instrument_str"])


def maestro(files: Files) -> Iterator[Recording]:
    """`maestro-vN.0.0.csv` beside `YEAR/NAME.wav` and `YEAR/NAME.midi`."""
    words = captions("piano", "acoustic", style="classical")
    for index in files:
        if not re.fullmatch(r"maestro-v[\d.]+csv", index.name):
            continue
        with _reading(index), index.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                if audio := _beside(files, (index.parent / row["audio_filename"]).with_suffix(""), _AUDIO):
                    track = _played(index.parent / row["midi_filename"])
                    yield Recording("MAESTRO", audio, track, words, _split(row["split"], audio.stem), str(audio))


def guitarset(files: Files) -> Iterator[Recording]:
    """`00_BN1-129-Eb_comp.jams`, and anywhere else its `_mic.wav` and `_mix.wav`. A tune stays in one split."""
    by_name = {path.name: path for path in files if path.stem.endswith(("_mic", "_mix"))}
    for index in files:
        if not (match := re.fullmatch(r"\d\d_(([A-Za-z]+)\d-\d+-\w+#?)_(comp|solo)\.jams", index.name)):
            continue
        with _reading(index):
            strings = [
                each for each in json.loads(index.read_bytes())["annotations"] if each["namespace"] == "note_midi"
            ]
            track = _track((n["time"], n["time"] + n["duration"], n["value"]) for each in strings for n in each["data"])
        style = _GUITARSET_STYLES.get(match[2], match[2].lower())
        for ending, qualities in (("mic", []), ("mix", ["a pickup"])):
            if audio := by_name.get(f"{index.stem}_{ending}.wav"):
                words = captions("guitar", "acoustic", qualities, style)
                yield Recording("GuitarSet", audio, track, words, split_by_name(match[1]), str(audio))


def urmp(files: Files) -> Iterator[Recording]:
    """`AuSep_1_vn_01_Jupiter.wav` beside `Notes_1_vn_01_Jupiter.txt`, whose columns are onset, hertz and duration.

    Arrangements of one title share takes, so a title stays in one split.
    """
    for audio in files:
        match = re.fullmatch(r"AuSep(_\d+_([a-z]+)_\d+_(.+))\.wav", audio.name)
        if not match or (index := audio.with_name(f"Notes{match[1]}.txt")) not in files:
            continue
        with _reading(index):
            rows = [map(float, line.split()) for line in index.read_text("utf-8-sig").splitlines() if line.strip()]
            track = _track((start_s, start_s + length_s, hz_to_midi(hz)) for start_s, hz, length_s in rows if hz > 0)
            words = captions(_URMP_INSTRUMENTS[match[2]], "acoustic", style="classical")
        yield Recording("URMP", audio, track, words, split_by_name(match[3]), str(audio))


def pairs(files: Files) -> Iterator[Recording]:
    """`NAME.wav` beside `NAME.mid`, and perhaps `NAME.txt` with a caption on each line. Its folder may name a split."""
    for audio in files:
        if audio.suffix.lower() not in _AUDIO or not (midi := _beside(files, audio.with_suffix(""), (".mid", ".midi"))):
            continue
        text = _beside(files, audio.with_suffix(""), (".txt",))
        words = tuple(filter(None, map(str.strip, read_text(text).splitlines()))) if text else ()
        track = _played(midi, need_tempo=True)
        yield Recording("audio and MIDI", audio, track, words, _split(audio.parent.name, audio.stem), str(audio))


_LOADERS: tuple[Callable[[Files], Iterator[Recording]], ...] = (slakh, nsynth, maestro, guitarset, urmp, pairs)


def find_recordings(folders: Sequence[Path]) -> list[Recording]:
    """Everything with notes under `folders`, once each, in an order that depends only on the paths."""
    found: dict[Path, Recording] = {}
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}.")
        files, here = dict.fromkeys(sorted(_files(folder.resolve()))), dict[Path, Recording]()
        for loader in _LOADERS:
            here |= {each.path: each for each in loader({path: None for path in files if path not in here})}
        if not any(len(each.track.notes) for each in here.values()):
            raise InputError(
                f"{folder} holds no recordings with notes. Give Slakh2100, NSynth, MAESTRO, GuitarSet or URMP, "
                "unpacked, or audio files that each have a MIDI file of the same name."
            )
        found |= here
    recordings = [found[path] for path in sorted(found) if len(found[path].track.notes)]
    for recording in recordings:
        recording.excerpt(8000, 0, 0)  # A file that does not open is better found now than hours into a run.
    return recordings


def summary(recordings: Sequence[Recording]) -> str:
    counts = Counter((each.data_set, each.split) for each in recordings)
    return "\n".join(
        f"{name}: {', '.join(f'{counts[name, split]:,} {split}' for split in SPLITS)} recordings"
        for name in dict.fromkeys(name for name, _ in counts)
    )


def _files(folder: Path) -> Iterator[Path]:
    """Links are followed, each folder once. Hidden files, such as macOS's `._` twins in URMP, are left out."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        again = (real := Path(parent).resolve()) in seen
        seen.add(real)
        folders[:] = [] if again else sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in names if not (again or name.startswith(".")))


def _beside(files: Files, stem: Path, suffixes: Sequence[str]) -> Path | None:
    paths = (stem.with_name(stem.name + case) for suffix in suffixes for case in (suffix, suffix.upper()))
    return next((path for path in paths if path in files), None)


def _split(published: str, name: str) -> str:
    known = {TRAIN: TRAIN, VALIDATION: VALIDATION, "valid": VALIDATION, TEST: TEST}
    return known.get(published.lower()) or split_by_name(name)


def _track(notes: Iterable[tuple[float, float, float]], velocity: int = _UNKNOWN_VELOCITY) -> Track:
    rows = [(start_s, end_s, round(pitch), velocity, 0) for start_s, end_s, pitch in notes if 0 <= pitch <= 127]
    return Track("", np.array(sorted(rows), NOTE))


def _played(midi: Path, need_tempo: bool = False) -> Track:
    """A file's pitched notes as one track, with the pedals in their lengths."""
    score = read_midi(midi)
    if need_tempo and score.tempo_assumed and not bpm_in_name(midi.stem):
        raise InputError(f"{midi} has no tempo, so its notes cannot be lined up with the audio. Name it as in x_90bpm.")
    tracks = [track for track in score.tracks if not track.drums]
    if not tracks:
        return _track([])
    notes = np.concatenate([track.notes for track in tracks])
    expression = {channel: each for track in tracks for channel, each in track.expression.items()}
    return replace(tracks[0], notes=notes[np.argsort(notes["start_s"], kind="stable")], expression=expression)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, csv.Error, yaml.YAMLError) as error:
        raise InputError(f"Cannot read {path}: it is damaged, or not in the published form ({error!r}).") from error
