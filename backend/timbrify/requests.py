"""What can be asked for. Every interface builds these, so each option is checked here and nowhere else."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from timbrify.audio_files import audio_format
from timbrify.errors import InputError
from timbrify.knobs import read_knobs
from timbrify.loops.harmony import Key, Meter
from timbrify.loops.prompt import Stated, parse_key, read_prompt

MAX_PROMPT_LETTERS = 1000
SEEDS = 2**32
TAKE_SUFFIX = ".take"


def _words(text: str) -> str:
    if not text.strip():
        raise InputError('it is empty. Describe a sound, as in "warm fretless bass"')
    if len(text) > MAX_PROMPT_LETTERS:
        raise InputError(f"it has {len(text):,} letters, and {MAX_PROMPT_LETTERS:,} is the most")
    return " ".join(text.encode(errors="replace").decode().split())


def _path(path: Path) -> Path:
    if "\0" in str(path):
        raise InputError("a path cannot hold a zero byte")
    return path.expanduser() if path.parts[:1] == ("~",) else path


def _decimal(value: Any) -> Any:
    """Text may use a decimal comma. `1,000` and `1.000` each mean two things, so they are refused."""
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d?[.,]\d{3}", value.strip()):
        raise InputError(f"{value} could be thousands or a fraction. Write it without the separator")
    return value.replace(",", ".") if isinstance(value, str) else value


def _meter(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (match := re.fullmatch(r"\s*(\d{1,2})\s*/\s*(\d{1,2})\s*", value)):
        raise InputError(f"write it as 4/4, 3/4 or 6/8, not {value!r}")
    return int(match[1]), int(match[2])


Words = Annotated[str, AfterValidator(_words)]
File = Annotated[Path, AfterValidator(_path)]
Whole = Annotated[int, BeforeValidator(_decimal)]
Number = Annotated[float, BeforeValidator(_decimal)]
Bpm = Annotated[float, BeforeValidator(lambda value: value.replace(",", ".") if isinstance(value, str) else value)]
Part = Annotated[Literal["drums", "bass", "chords", "melody"], BeforeValidator(lambda part: str(part).strip().lower())]


class Request(BaseModel):
    """The options that all requests share. A bad value raises `InputError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    out: File
    seed: Whole = Field(default=0, ge=0, lt=SEEDS)
    steps: Whole | None = Field(default=None, ge=1, le=256)
    sample_rate: Whole = Field(default=48_000, ge=8000, le=192_000)
    model: File | None = None
    """Weights to use in place of the shipped ones: a folder, a name on the Hugging Face hub, or `ace-step`."""
    device: str = "cpu"

    def __init__(self, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise InputError(" ".join(map(_explain, error.errors()))) from None

    @property
    def inputs(self) -> list[Path]:
        """The files that the request reads."""
        return []


class _Timbre(Request):
    timbre: Words | None = None
    like: File | None = None
    preset: File | None = None
    glide: Number | None = Field(default=None, ge=0, le=5000)
    """In milliseconds. It makes the instrument play one note at a time."""
    knob: Annotated[dict[str, float], BeforeValidator(read_knobs)] = {}
    """Positions from -1 to 1, by `NAME` or `TRACK:NAME`."""
    morph_to: Words | None = None
    morph_like: File | None = None
    morph_preset: File | None = None
    morph: Number | None = Field(default=None, ge=0, le=1)
    """How far the sound goes towards that other one; half way unless given."""

    @model_validator(mode="after")
    def _at_most_one(self) -> Self:
        if sum(source is not None for source in (self.timbre, self.like, self.preset)) > 1:
            raise InputError("give only one of timbre, like and preset")
        others = sum(source is not None for source in (self.morph_to, self.morph_like, self.morph_preset))
        if others > 1 or (self.morph is not None and not others):
            raise InputError("a morph needs one other sound: give one of morph-to, morph-like and morph-preset")
        return self

    @property
    def inputs(self) -> list[Path]:
        return [path for path in (self.like, self.preset, self.morph_like, self.morph_preset) if path]


class _Takes(Request):
    takes: Whole = Field(default=1, ge=1, le=100)
    stems: File | None = None
    """A folder."""

    @field_validator("out")
    @classmethod
    def _is_audio(cls, out: Path) -> Path:
        audio_format(out)
        return out

    def each_take(self) -> Iterator[Self]:
        """One request for each take, on seeds that count up. Several takes are numbered: `bass-1.wav`, `bass-2.wav`."""
        if self.takes == 1:
            yield self
            return
        for take in range(self.takes):
            out = self.out.with_stem(f"{self.out.stem}-{take + 1:0{len(str(self.takes))}}")
            stems = self.stems and self.stems / out.stem
            yield self.model_copy(update={"takes": 1, "seed": self.seed + take, "out": out, "stems": stems})

    @property
    def outputs(self) -> list[Path]:
        """The files that the request writes, but for stems, whose names come from the music."""
        return [take.out for take in self.each_take()]


class ExportRequest(_Timbre):
    """Write a preset and an SFZ instrument into the folder `out`."""

    name: Words | None = None

    @model_validator(mode="after")
    def _at_least_one(self) -> Self:
        if not (self.timbre or self.like or self.preset):
            raise InputError("say what to export: give timbre, like or preset")
        read_knobs(self.knob, tracks=False)
        return self


class RenderRequest(_Timbre, _Takes):
    """Play a MIDI file. The `track` options go by a track's number or name."""

    midi: File
    bpm: Bpm | None = Field(default=None, ge=10, le=999)
    loop: bool = False
    track: dict[Words, Words] = {}
    track_like: dict[Words, File] = {}
    track_preset: dict[Words, File] = {}

    @field_validator("track", "track_like", "track_preset", mode="before")
    @classmethod
    def _pairs(cls, value: Any) -> Any:
        """A list of `TRACK=VALUE` will do for a mapping."""
        if not isinstance(value, list | tuple):
            return value
        pairs = [[side.strip() for side in str(pair).split("=", 1)] for pair in value]
        if any(len(pair) < 2 for pair in pairs):
            raise InputError('write the track\'s number or name, "=" and its sound, as in "bass=acid line"')
        if len(dict(pairs)) < len(pairs):
            raise InputError("one track is given twice")
        return dict(pairs)

    @property
    def inputs(self) -> list[Path]:
        return [self.midi, *super().inputs, *self.track_like.values(), *self.track_preset.values()]


class LoopRequest(_Takes):
    """Make a loop from `prompt`, or go on from the saved `take`."""

    prompt: Words | None = None
    bpm: Bpm | None = None
    bars: Whole | None = None
    key: str | None = None
    meter: Annotated[Meter, BeforeValidator(_meter)] | None = None
    take: File | None = None
    reroll: Part | None = None
    vary: Number | None = Field(default=None, gt=0, le=1)
    accompany: File | None = None
    accompany_as: (
        Annotated[Literal["chords", "bass", "melody"], BeforeValidator(lambda part: str(part).lower())] | None
    ) = None

    @model_validator(mode="after")
    def _is_one_job(self) -> Self:
        self.stated()
        faults = {
            "give a prompt, or a saved take to go on from": not (self.prompt or self.take),
            "give take or accompany, not both": self.take and self.accompany,
            "give reroll or vary, not both": self.reroll and self.vary,
            "reroll and vary need the take to start from": (self.reroll or self.vary) and not self.take,
            "accompany_as needs the MIDI file to accompany": self.accompany_as and not self.accompany,
            "with a take, a prompt describes the part to reroll": self.take and self.prompt and not self.reroll,
            "several takes of a saved take need reroll or vary": (
                self.take and self.takes > 1 and not (self.reroll or self.vary)
            ),
            "bars and meter cannot be changed: they come from the take or the MIDI file": (
                (self.take or self.accompany) and (self.bars or self.meter)
            ),
        }
        if fault := next((message for message, found in faults.items() if found), None):
            raise InputError(fault)
        return self

    def stated(self) -> Stated:
        """The tempo, key, meter and length that the options or the prompt ask for, within a loop's limits."""
        return read_prompt(self.prompt or "", bpm=self.bpm, key=self.parsed_key, meter=self.meter, bars=self.bars)

    @property
    def parsed_key(self) -> Key | None:
        return None if self.key is None else parse_key(self.key)

    @property
    def inputs(self) -> list[Path]:
        return [path for path in (self.take, self.accompany) if path]

    @property
    def outputs(self) -> list[Path]:
        return [out.with_suffix(suffix) for out in super().outputs for suffix in (out.suffix, ".mid", TAKE_SUFFIX)]


AnyRequest = RenderRequest | LoopRequest | ExportRequest


def _explain(error: Any) -> str:
    """One of pydantic's findings as a sentence about the option."""
    option = str(error["loc"][0]).replace("_", "-") if error["loc"] else ""
    if error["type"] == "missing":
        return f"Give {option}."
    if error["type"] == "extra_forbidden":
        return f"The option {option} does not apply here."
    if error["type"] != "value_error":
        return (
            f"Bad {option} {str(error['input'])[:40]!r}: {error['msg'].replace('Input', 'it', 1).split(', unable')[0]}."
        )
    cause = str(error["ctx"]["error"]).rstrip(".")
    return f"Bad {option}: {cause}." if option and cause[0].islower() else f"{cause[0].upper()}{cause[1:]}."
