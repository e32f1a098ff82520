"""`timbrify doctor`: what this machine has, and how to mend what it lacks."""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from timbrify.casting import Sound
from timbrify.engine import Engine
from timbrify.errors import InputError
from timbrify.models import weights_files
from timbrify.requests import LoopRequest
from timbrify_bridge import console
from timbrify_bridge.ports import bound_ports
from timbrify_host.live.drivers import jack_client, midi_inputs
from timbrify_host.live.keyboard import prepare
from timbrify_host.live.process import warm_stage
from timbrify_host.speakers import NoDeviceError, portaudio

_DENSE = "supersaw"
"""Among the costliest sounds to play."""
_VOICES, _BLOCK, _BLOCKS, _RATE = 32, 256, 100, 48_000


def examine(port: int, options: dict[str, Any]) -> bool:
    """Whether files can be made. Missing devices and a busy port are said, but are no failure."""
    engine = Engine()
    with TemporaryDirectory() as folder:
        request = LoopRequest(prompt="deep house", out=Path(folder) / "loop.wav", **options)
        _check("Audio", _audio)
        _check("MIDI", _midi)
        _check("JACK", _jack, needed=False)
        _check("Port", lambda: _port(port))
        return (
            _check("Weights", lambda: _weights(request.model))
            and _check("Sounds", lambda: _sounds(engine, request))
            and _check("Live", lambda: _live(engine, request))
            and _check("Loops", lambda: _loops(engine, request))
        )


def _check(name: str, find: Callable[[], str], needed: bool = True) -> bool:
    try:
        console.say(f"ok       {name:8} {find()}")
    except (NoDeviceError, InputError) as error:
        reason = str(error).rstrip(".")
        console.say(f"{'MISSING' if needed else '-':8} {name:8} {reason[0].upper()}{reason[1:]}.")
        return False
    return True


def _audio() -> str:
    with portaudio() as sounddevice:
        names = [each["name"] for each in sounddevice.query_devices() if each["max_output_channels"] >= 2]
    if not names:
        raise NoDeviceError("there is no audio output. Plug one in, or start JACK. Until then the web page plays")
    return ", ".join(names) + ". Choose one with --audio."


def _midi() -> str:
    return (
        ", ".join(midi_inputs()) or "No other ports"
    ) + ". `serve` opens one named timbrify, or one given by --midi."


def _jack() -> str:
    try:
        with jack_client("timbrify doctor") as client:
            return f"Running at {client.samplerate} Hz in blocks of {client.blocksize}. `serve` will use it."
    except NoDeviceError as error:
        raise NoDeviceError(f"{error}. It is optional, and gives MIDI exact to the sample") from error


def _port(port: int) -> str:
    with bound_ports("127.0.0.1", port):
        return f"{port} is free for OSC and the web page."


def _weights(folder: Path | None) -> str:
    if not (files := weights_files(folder)):
        raise InputError("there are none. Install timbrify again, or give a folder of them with --model")
    return ", ".join(f"{path.name} ({path.stat().st_size / 1e6:.0f} MB)" for path in files)


def _sounds(engine: Engine, request: LoopRequest) -> str:
    load_s = _seconds(lambda: engine.instrument(Sound("piano"), request))
    new_s = _seconds(lambda: engine.instrument(Sound(_DENSE), request))
    return f"The model loads in {load_s:.1f} s, and makes a new sound in {new_s:.2f} s."


def _live(engine: Engine, request: LoopRequest) -> str:
    stage, instrument = warm_stage(_RATE), engine.instrument(Sound(_DENSE), request)
    stage.offer_sound(0, instrument)
    for prepared in prepare(instrument, 96, _RATE):
        stage.add_tones(0, prepared)
    stage.take_sound(0)
    for block in range(_BLOCKS):
        stage.process(block * _BLOCK, _BLOCK, [(0, bytes([0x90, 48 + block, 96]))] if block < _VOICES else [])
    load = sorted(wall for wall, _ in stage.report().loads[_VOICES:])[(_BLOCKS - _VOICES) // 2]
    advice = " Give `serve` a larger --block, or play fewer notes." if load > 0.6 else ""
    return f"{_VOICES} voices take {load:.0%} of a block of {_BLOCK} samples.{advice}"


def _loops(engine: Engine, request: LoopRequest) -> str:
    engine.run(request.model_copy(update={"bars": 1}))
    return f"Four bars take {_seconds(lambda: engine.run(request.model_copy(update={'seed': 1}))):.1f} s."


def _seconds(work: Callable[[], object]) -> float:
    start_s = time.perf_counter()
    work()
    return time.perf_counter() - start_s
