"""The audio process, and the handle on it. Python changes threads less often than a block is due, so no model or
server shares its interpreter."""

import gc
import multiprocessing
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Concatenate, ParamSpec

import numpy as np
from threadpoolctl import threadpool_limits

from timbrify.codec.layout import NOTE_SIZE
from timbrify.errors import InputError
from timbrify.instrument import Instrument
from timbrify_host.live import keyboard
from timbrify_host.live.drivers import Devices, Hooks, Opened, driven
from timbrify_host.live.pads import Clip, ClipFile
from timbrify_host.live.stage import Command, Report, Stage
from timbrify_host.live.transport import START, TICK

_REPORT_S = 0.02
_MOST_COMMANDS = 1024
_P = ParamSpec("_P")

News = Report | bytes | None
"""A report, a block of 16-bit stereo that no device played, or `None` when the process has ended."""


class Live:
    """Starts the process and waits until it sounds."""

    def __init__(self, devices: Devices) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self.process = context.Process(target=_run, args=(theirs, devices), name="timbrify audio", daemon=True)
        self.process.start()
        theirs.close()
        try:
            first = self._pipe.recv()
        except EOFError:
            first = InputError("The audio process ended as it started. Try `timbrify doctor`, or --driver none.")
        if isinstance(first, InputError):
            raise first
        self.opened: Opened = first
        self._sender = ThreadPoolExecutor(1)

    def listen(self, tell: Callable[[News], None]) -> None:
        """Call this once, and soon. `tell` is called on a thread of its own."""
        threading.Thread(target=self._listen, args=(tell,), daemon=True).start()

    def send(
        self, action: Callable[Concatenate[Stage, _P], None], *arguments: _P.args, **_: _P.kwargs
    ) -> "Future[None]":
        """Have the stage do `action` before its next block. This never waits; the future does, until it is sent."""
        return self._sender.submit(self._send, (action, arguments))

    def close(self) -> None:
        self._sender.submit(self._send, None)
        self.process.join(5)
        self.process.kill()
        self.process.join()

    def _send(self, command: Command | None) -> None:
        with suppress(OSError):  # The listener reports that the process has gone.
            self._pipe.send(command)

    def _listen(self, tell: Callable[[News], None]) -> None:
        with suppress(EOFError, OSError):
            while True:
                tell(self._pipe.recv())
        tell(None)


def warm_stage(sample_rate: int) -> Stage:
    """A silent stage, after a rehearsal on another has compiled and loaded all that a block can need."""
    rehearsal, note = Stage(sample_rate), np.full(NOTE_SIZE, 0.3, np.float32)
    rehearsal.offer_sound(0, Instrument.from_note(note, 60))
    rehearsal.take_sound(0)
    rehearsal.load_pad(0, Clip(np.zeros((sample_rate, 2), np.float32).T, 1), False)
    rehearsal.launch_pad(0)
    for block in range(12):
        messages = [[START] if block == 0 else [TICK], [0x90, 60, 100], [0xE0, 0, block], [0x80, 60, 0]]
        rehearsal.process(256 * block, 256, list(enumerate(map(bytes, messages))))
    stage = Stage(sample_rate)
    stage.faults.extend(rehearsal.faults)
    return stage


def _run(pipe: Connection, devices: Devices) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches both processes, and the server ends this one.
    threadpool_limits(1)
    sys.setswitchinterval(0.0002)
    gc.disable()  # A collection would stall a block, and the stage makes no cycles.
    lost, unplayed = threading.Event(), deque[bytes](maxlen=32)
    hooks = Hooks(warm_stage, lambda audio: unplayed.append((audio.T * 32767).astype("<i2").tobytes()), lost.set)
    with suppress(EOFError, BrokenPipeError, ConnectionResetError):
        try:
            with driven(devices, hooks) as (stage, opened):
                pipe.send(opened)
                _attend(pipe, stage, lost, unplayed)
        except InputError as error:
            pipe.send(error)


def _attend(pipe: Connection, stage: Stage, lost: threading.Event, unplayed: deque[bytes]) -> None:
    """The slow side: reading the pipe and files, and freeing memory."""
    due_s = 0.0
    while not lost.is_set():
        if len(stage.commands) > _MOST_COMMANDS:
            lost.wait(_REPORT_S)
        elif pipe.poll(max(due_s - time.perf_counter(), 0)):
            if (command := pipe.recv()) is None:
                return
            action, arguments = command
            try:
                stage.commands.append((action, tuple(a.read() if isinstance(a, ClipFile) else a for a in arguments)))
            except RuntimeError as error:
                stage.faults.append(f"A pad's audio cannot be read: {error}")
        if time.perf_counter() >= due_s:
            due_s = time.perf_counter() + _REPORT_S
            pipe.send(stage.report())
            while unplayed:
                pipe.send(unplayed.popleft())
            for _ in range(min(len(keyboard.discarded), 4)):
                keyboard.discarded.popleft().clear()
