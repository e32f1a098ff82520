"""A loop of audio as a file, so that it renders at another tempo with no model.

The file is a ZIP archive of `recording.json` and the cut bars as FLAC.
"""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import soundfile
from pydantic import BaseModel, Field, FiniteFloat, model_validator

from timbrify.arrays import Floats
from timbrify.errors import InputError
from timbrify.kinds import RECORDING_INDEX
from timbrify.loops.harmony import BARS, Key, Meter
from timbrify.loops.prompt import check_limits, parse_key
from timbrify.recorded.fitting import Cut, pulses_per_bar
from timbrify.whole_files import whole_file

RECORDING_VERSION = 1
_AUDIO = "bars.flac"
_MAX_BYTES = 2**27
_MAX_S = 150


@dataclass(frozen=True, eq=False)
class Recording:
    prompt: str
    seed: int
    bpm: float
    key: Key | None
    """What was asked for. It is not measured."""
    cut: Cut
    latent: Floats
    """Of the whole clip that the bars were cut from, (frames, latent_size). Only variations read it."""


class _Index(BaseModel):
    prompt: str
    seed: Annotated[int, Field(ge=0)]
    bpm: float
    key: str | None
    meter: Meter
    bars: int
    on_beat: bool
    pulses_s: list[Annotated[FiniteFloat, Field(ge=0, le=_MAX_S)]]
    latent: Annotated[list[list[FiniteFloat]], Field(min_length=1)]

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        check_limits(self.bpm, self.meter, self.bars)
        played = (len(self.pulses_s) - 1) / pulses_per_bar(self.meter)
        if not (played in BARS and played <= self.bars and np.diff(self.pulses_s).min() > 0.05):
            raise ValueError("its beats do not make whole bars")
        return self


def save_recording(recording: Recording, path: Path) -> None:
    """Writes the file whole or not at all. The same recording always gives the same bytes."""
    cut, flac = recording.cut, io.BytesIO()
    soundfile.write(flac, np.rint(cut.audio.T * 2**31).astype(np.int32), cut.sample_rate, "PCM_24", format="FLAC")
    index = {
        "version": RECORDING_VERSION,
        **{name: getattr(recording, name) for name in ("prompt", "seed", "bpm")},
        **{name: getattr(cut, name) for name in ("meter", "bars", "on_beat")},
        "key": recording.key and str(recording.key),
        "pulses_s": cut.pulses_s.tolist(),
        "latent": recording.latent.astype(float).round(3).tolist(),
    }
    with whole_file(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr(zipfile.ZipInfo(RECORDING_INDEX), json.dumps(index), zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo(_AUDIO), flac.getvalue())


def load_recording(path: Path) -> Recording:
    later = False
    try:
        with zipfile.ZipFile(path) as archive:
            fields = json.loads(archive.open(RECORDING_INDEX).read(_MAX_BYTES))
            if later := fields["version"] != RECORDING_VERSION:
                raise ValueError
            index = _Index.model_validate(fields)
            with soundfile.SoundFile(io.BytesIO(archive.open(_AUDIO).read(_MAX_BYTES))) as sound:
                rate = sound.samplerate
                if not (sound.channels == 2 and index.pulses_s[-1] * rate <= sound.frames <= _MAX_S * rate):
                    raise ValueError("its audio does not hold its beats")
                audio = sound.read(dtype="float32").T
        cut = Cut(audio, rate, np.array(index.pulses_s), index.meter, index.bars, index.on_beat)
        key = parse_key(index.key) if index.key else None
        return Recording(index.prompt, index.seed, index.bpm, key, cut, np.array(index.latent, np.float32))
    except (OSError, zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = "was saved by another version of timbrify, and this one cannot read it" if later else "is damaged"
        raise InputError(f"The take {path} {cause}.") from error
