"""Playing a finished file on the default audio device."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import soundfile

BLOCK = 4096


class NoDeviceError(RuntimeError):
    """There is nothing to play sound on."""


@contextmanager
def portaudio() -> Iterator[Any]:
    """The `sounddevice` module, with its failures as `NoDeviceError`."""
    try:
        import sounddevice
    except OSError as error:
        raise NoDeviceError("PortAudio is not installed (on Debian and Ubuntu: apt install libportaudio2)") from error
    try:
        yield sounddevice
    except sounddevice.PortAudioError as error:
        raise NoDeviceError(f"no audio output could be opened ({error.args[0]})") from error


def play(path: Path, times: int = 1) -> None:
    """Stream `path` to its end, `times` over with no gap."""
    with (
        portaudio() as sounddevice,
        soundfile.SoundFile(path) as file,
        sounddevice.OutputStream(file.samplerate, channels=file.channels, dtype="float32") as stream,
    ):
        for _ in range(times):
            file.seek(0)
            for block in file.blocks(BLOCK, dtype="float32"):
                stream.write(block)
