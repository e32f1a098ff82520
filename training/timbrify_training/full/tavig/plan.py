"""The sizes and settings of a run: the paper's, with a file's changes and then the command line's."""

import json
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from timbrify.errors import InputError
from timbrify.full.tavig.dit import DitConfig
from timbrify.full.tavig.vae import VaeConfig
from timbrify_training.trainer import Settings

PRESETS = {name: Path(__file__).with_name(f"{name}.toml") for name in ("paper", "small")}
FftSizes = Annotated[tuple[Annotated[int, Field(ge=8)], ...], Field(min_length=1)]


@dataclass(frozen=True, kw_only=True)
class Stage(Settings):
    steps: PositiveInt
    learning_rate: PositiveFloat
    batch: PositiveInt
    """Over all processes and passes."""

    def __post_init__(self) -> None:
        if min(self.accumulation, self.log_every, self.validate_every, self.snapshot_every) < 1 or self.seed < 0:
            raise ValueError("accumulation and the counts of steps must be at least 1, and the seed at least 0")


@dataclass(frozen=True, kw_only=True)
class VaeStage(Stage):
    crop_frames: PositiveInt
    fft_sizes: FftSizes
    discriminator_fft_sizes: FftSizes
    discriminator_channels: PositiveInt
    adversarial_from: NonNegativeInt
    """The step at which the discriminator joins."""
    adversarial: NonNegativeFloat
    feature_matching: NonNegativeFloat
    kl: NonNegativeFloat
    waveform: NonNegativeFloat


@dataclass(frozen=True, kw_only=True)
class ClapStage(Stage):
    steps: NonNegativeInt
    start_from: str
    """A hub name or a folder. With none, a tiny CLAP is trained from nothing."""


@dataclass(frozen=True, kw_only=True)
class DitStage(Stage):
    adversary: NonNegativeFloat
    """The paper's lambda."""


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    vae: VaeConfig
    vae_training: VaeStage
    clap_training: ClapStage
    dit: DitConfig
    dit_training: DitStage

    @model_validator(mode="after")
    def _crops_fill_a_spectrum(self) -> Self:
        stage = self.vae_training
        if stage.crop_frames * self.vae.hop < max(*stage.fft_sizes, *stage.discriminator_fft_sizes):
            raise ValueError("vae_training.crop_frames is shorter than an FFT")
        return self


def _quoted(change: str) -> str:
    """A shell takes the quotes off a value, so one that is not TOML is taken for text."""
    try:
        tomllib.loads(change)
    except tomllib.TOMLDecodeError:
        name, equals, value = change.partition("=")
        return f"{name}{equals}{json.dumps(value, ensure_ascii=False)}"
    return change


def read_plan(config: str = "paper", changes: Sequence[str] = ()) -> Plan:
    """`config` is a preset's name or a TOML file. Each change is a line of TOML, such as `dit.layers=6`."""
    try:
        text = PRESETS.get(config, Path(config)).read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the config {config}. Give {', '.join(PRESETS)} or a TOML file.") from error
    tables: dict[str, dict[str, Any]] = tomllib.loads(PRESETS["paper"].read_text())
    for source, layer in ((config, text), *((change, _quoted(change)) for change in changes)):
        try:
            for name, table in tomllib.loads(layer).items():
                tables[name] = tables.get(name, {}) | table
        except (tomllib.TOMLDecodeError, TypeError) as error:
            raise InputError(f"Cannot understand {source}. Write a setting as in dit.layers=6. ({error})") from error
    try:
        return Plan.model_validate(tables)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc'])) or 'config'}: {fault['msg']}" for fault in error.errors())
        raise InputError(f"Bad config. {'; '.join(faults)}.") from None
