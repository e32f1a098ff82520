"""What calls the stage for each block, and brings it MIDI: JACK, the system's devices, or a timer.

The libraries load on first use, since each may be missing and files can be served without any of them.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal

import mido

from timbrify.arrays import Audio
from timbrify.errors import InputError
from timbrify_host.live.inbox import Inbox
from timbrify_host.live.stage import Stage
from timbrify_host.speakers import NoDeviceError, portaudio

NAME = "timbrify"
Driver = Literal["auto", "jack", "system", "none"]
_TIMER_BLOCK = 1024
_TIMER_RATE = 48_000


@dataclass(frozen=True)
class Devices:
    """What to open. `audio` and `midi` are parts of names; by default, the system's output and a virtual port."""

    driver: Driver = "auto"
    audio: str | None = None
    midi: str | None = None
    block: int = 256


@dataclass(frozen=True)
class Opened:
    sample_rate: int = _TIMER_RATE
    block: int = _TIMER_BLOCK
    audio: str | None = None
    midi: str | None = None
    lacking: tuple[str, ...] = ()
    """Why there is no audio or no MIDI, and the remedy."""


@dataclass(frozen=True)
class Hooks:
    make_stage: Callable[[int], Stage]
    overhear: Callable[[Audio], None]
    """Given the sound when there is no device to play it."""
    lost: Callable[[], None]
    """Called when the device goes away."""


@contextmanager
def driven(devices: Devices, hooks: Hooks) -> Iterator[tuple[Stage, Opened]]:
    """`auto` takes JACK when its server runs. A device that was asked for by name has to be there."""
    with ExitStack() as stack:
        client = None
        if devices.driver == "jack" or (devices.driver == "auto" and not devices.audio):
            try:
                client = stack.enter_context(jack_client())
            except NoDeviceError as error:
                if devices.driver == "jack":
                    raise InputError(f"Cannot use JACK: {error}.") from error
        yield _on_jack(client, devices, hooks) if client else _on_system(stack, devices, hooks)


@contextmanager
def jack_client(name: str = NAME) -> Iterator[Any]:
    try:
        import jack
    except OSError as error:
        raise NoDeviceError("it is not installed") from error
    jack.set_error_function(lambda message: None)
    jack.set_info_function(lambda message: None)
    try:
        client = jack.Client(name, no_start_server=True)
    except jack.JackError as error:
        raise NoDeviceError("its server is not running") from error
    try:
        yield client
    finally:
        client.deactivate()
        client.close()


def midi_inputs() -> list[str]:
    try:
        return list(mido.get_input_names())
    except ImportError as error:
        raise NoDeviceError(f"python-rtmidi cannot be loaded ({error}). Run: pip install python-rtmidi") from error
    except (OSError, SystemError, RuntimeError, ValueError) as error:
        raise NoDeviceError("there is no MIDI system. On Linux, run `modprobe snd-seq`, or start JACK") from error


def _on_jack(client: Any, devices: Devices, hooks: Hooks) -> tuple[Stage, Opened]:
    """MIDI and audio share one callback, so each note starts on its own sample."""
    stage, now = hooks.make_stage(client.samplerate), 0
    midi, outputs = client.midi_inports.register("midi"), [client.outports.register(n) for n in ("left", "right")]

    def process(frames: int) -> None:
        nonlocal now
        now += (client.last_frame_time - now) % 2**32
        events = [(offset, bytes(message)) for offset, message in midi.incoming_midi_events()]
        for port, samples in zip(outputs, stage.process(now, frames, events), strict=True):
            port.get_array()[:] = samples

    client.set_process_callback(process)
    client.set_shutdown_callback(lambda status, reason: hooks.lost())
    client.activate()
    _run_before_others(1)
    speakers = client.get_ports(is_audio=True, is_input=True, is_physical=not devices.audio)
    if devices.audio:
        first = _named(devices.audio, [port.name for port in speakers], "audio output")
        speakers = speakers[[port.name for port in speakers].index(first) :]
    for port, speaker in zip(outputs, speakers, strict=False):
        client.connect(port, speaker)
    if devices.midi:
        sources = [port.name for port in client.get_ports(is_midi=True, is_output=True)]
        client.connect(_named(devices.midi, sources, "MIDI port"), midi)
    return stage, Opened(client.samplerate, client.blocksize, "JACK", midi.name)


def _on_system(stack: ExitStack, devices: Devices, hooks: Hooks) -> tuple[Stage, Opened]:
    inbox, lacking, audio, midi = Inbox(), [], None, None
    if devices.driver == "none":
        return _on_timer(stack, inbox, hooks), Opened()
    try:
        stage, audio = _on_portaudio(stack, devices, inbox, hooks)
    except NoDeviceError as error:
        if devices.audio:
            raise InputError(f"Cannot open {devices.audio}: {error}.") from error
        lacking.append(f"No sound card: {error}. Files are still made, and the web page plays the live sound.")
        stage = _on_timer(stack, inbox, hooks)
    try:
        midi = _open_midi(stack, devices.midi, inbox)
    except NoDeviceError as error:
        if devices.midi:
            raise InputError(f"Cannot open {devices.midi}: {error}.") from error
        lacking.append(f"No MIDI input: {error}.")
    return stage, Opened(stage.sample_rate, devices.block if audio else _TIMER_BLOCK, audio, midi, tuple(lacking))


def _open_midi(stack: ExitStack, wanted: str | None, inbox: Inbox) -> str:
    names = midi_inputs()
    name = _named(wanted, names, "MIDI port") if wanted else NAME
    try:
        own = {} if wanted else {"virtual": True, "client_name": NAME}
        stack.enter_context(mido.open_input(name, callback=inbox.receive, **own))
    except NotImplementedError as error:
        raise NoDeviceError("this system has no virtual ports. Install loopMIDI, and give --midi loopMIDI") from error
    except (OSError, SystemError, RuntimeError) as error:
        raise NoDeviceError(f"the port cannot be opened ({error}). Another program may be using it") from error
    return name


def _on_portaudio(stack: ExitStack, devices: Devices, inbox: Inbox, hooks: Hooks) -> tuple[Stage, str]:
    def fill(out: Audio, frames: int, *_: object) -> None:
        out[:] = inbox.play(stage, frames).T

    with portaudio() as sounddevice:
        outputs = {each["name"]: each for each in sounddevice.query_devices() if each["max_output_channels"] >= 2}
        named = outputs[_named(devices.audio, list(outputs), "audio output")] if devices.audio else None
        device = named or sounddevice.query_devices(kind="output")
        stage = hooks.make_stage(round(device["default_samplerate"]))
        settings = {"channels": 2, "dtype": "float32", "latency": "low", "finished_callback": hooks.lost}
        stream = sounddevice.OutputStream(stage.sample_rate, devices.block, device["index"], callback=fill, **settings)
        _run_before_others(2)
        stack.enter_context(stream)
        _run_before_others(1)
    return stage, device["name"]


def _on_timer(stack: ExitStack, inbox: Inbox, hooks: Hooks) -> Stage:
    stage, closed = hooks.make_stage(_TIMER_RATE), threading.Event()

    def run() -> None:
        due_s = time.perf_counter()
        while not closed.wait(max(due_s - time.perf_counter(), 0)):
            if (audio := inbox.play(stage, _TIMER_BLOCK)).any():
                hooks.overhear(audio)
            due_s = max(due_s + _TIMER_BLOCK / _TIMER_RATE, time.perf_counter() - 0.2)

    threading.Thread(target=run, daemon=True).start()
    stack.callback(closed.set)
    return stage


def _run_before_others(priority: int) -> None:
    """For this thread and those that it starts, where the user may: one that holds Python's lock holds up the audio."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))


def _named(wanted: str, names: list[str], what: str) -> str:
    found = [name for name in names if name == wanted] or [name for name in names if wanted.lower() in name.lower()]
    if not found:
        raise InputError(f'There is no {what} named "{wanted}". Those found: {", ".join(names) or "none"}.')
    return found[0]
