"""Hosts for the plugin. Each runs in a process of its own, so that a crash fails one test and ends no others."""

import ctypes as c
import multiprocessing
import os
import re
import struct
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np

PATIENCE_S = 90
GAIN, BRIGHTNESS, ATTACK, RELEASE, VOICES, GLIDE, BEND_RANGE = range(7)
_hosts = []


def notes(*rows):
    """(start_s, end_s, key[, velocity]) as (time_s, MIDI bytes...)."""
    rows = [(*row, 100)[:4] for row in rows]
    return [event for start, end, key, force in rows for event in ((start, 0x90, key, force), (end, 0x80, key, 0))]


def chunk_of(state):
    """As DPF stores a VST3's or a CLAP's state."""
    return b"__dpf_state_begin__\0takes\0" + state.encode() + b"\0__dpf_state_end__\0\xfe\0"


def until(look):
    """What `look` gives, once that is true."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def lags(audio, loop, bpm, beats, rate=48_000, beat=0):
    """In frames, over each half second of `audio`, which should be a 48 kHz `loop` of `beats` from `beat` on."""
    size, found = 4096, []
    for start in range(500, audio.shape[1] - size, rate // 2):
        places = (beat + np.arange(start, start + size) / rate * bpm / 60) % beats * 60 / bpm * 48_000
        heard, wanted = np.diff([audio[0, start : start + size], np.interp(places, np.arange(loop.shape[1]), loop[0])])
        likeness = np.fft.irfft(np.fft.rfft(heard, 2 * size) * np.fft.rfft(wanted, 2 * size).conj(), 32 * size) * 16
        assert likeness.max() > 0.8 * np.linalg.norm(heard) * np.linalg.norm(wanted) > 0
        found.append(((likeness.argmax() + 16 * size) % (32 * size) - 16 * size) / 16)
    return np.array(found)


def worst_lag(*arguments, **named):
    return np.abs(lags(*arguments, **named)).max()


class Process:
    """Calling it makes a host in that process, and gives something with the host's methods."""

    def __init__(self, **environment):
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with mock.patch.dict(os.environ, {"DISPLAY": ""} | environment):
            self.pid = self._pool.submit(os.getpid).result(PATIENCE_S)

    def __call__(self, kind, *arguments, **named):
        return _Proxy(self._pool, self._pool.submit(_make, kind, *arguments, **named).result(PATIENCE_S))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.clear()
        finally:
            self._pool.shutdown()

    def clear(self):
        self._pool.submit(_clear).result(PATIENCE_S)


class _Proxy:
    def __init__(self, pool, number):
        self._pool, self._number = pool, number

    def __getattr__(self, name):
        return lambda *args, **named: self._pool.submit(_call, self._number, name, *args, **named).result(PATIENCE_S)


def _make(kind, *arguments, state=None, environment=None, **named):
    with mock.patch.dict(os.environ, environment or {}):
        _hosts.append(kind(*arguments, **named))
    if state is not None:
        _hosts[-1].load(chunk_of(state))
    return len(_hosts) - 1


def _call(number, name, *arguments, **named):
    return getattr(_hosts[number], name)(*arguments, **named)


def _clear():
    while _hosts:
        _hosts.pop().close()


class _Host:
    def state(self):
        return self.save().split(b"\0")[2].decode()


class DawDreamer(_Host):
    """JUCE's VST3 host."""

    _DIGITS = np.frombuffer(b".ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+", np.uint8)
    _COMPONENT = re.compile(rb"(?<=<IComponent>)(\d+)\.([^<]*)")

    def __init__(self, folder, rate=48_000, block=512):
        import dawdreamer

        self._engine = dawdreamer.RenderEngine(rate, block)
        self._plugin = self._engine.make_plugin_processor("timbrify", str(folder / "Timbrify.vst3"))
        self._engine.load_graph([(self._plugin, [])])
        self._scratch = TemporaryDirectory()
        self._file = Path(self._scratch.name, "state")

    def play(self, seconds, rows=(), bpm=120):
        """`rows` are as for `notes`."""
        self._engine.set_bpm(bpm)
        self._plugin.clear_midi()
        for start_s, end_s, key, velocity in ((*row, 100)[:4] for row in rows):
            self._plugin.add_midi_note(key, velocity, start_s, end_s - start_s)
        self._engine.render(seconds)
        return self._engine.get_audio()

    def set(self, name, share):
        (found,) = (each for each in self._plugin.get_parameters_description() if each["name"] == name)
        self._plugin.set_parameter(found["index"], share)

    def save(self):
        self._plugin.save_state(str(self._file))
        size, text = self._COMPONENT.search(self._file.read_bytes()).groups()
        values = np.zeros(256, np.uint8)
        values[self._DIGITS] = np.arange(64)
        bits = np.unpackbits(values[np.frombuffer(text, np.uint8), None], axis=1, count=6, bitorder="little")
        return np.packbits(bits, bitorder="little").tobytes()[: int(size)]

    def load(self, chunk):
        bits = np.unpackbits(np.frombuffer(chunk, np.uint8), count=-(-8 * len(chunk) // 6) * 6, bitorder="little")
        text = self._DIGITS[np.packbits(bits.reshape(-1, 6), axis=1, bitorder="little")].tobytes()
        xml = b"<VST3PluginState><IComponent>%d.%s</IComponent></VST3PluginState>" % (len(chunk), text)
        self._file.write_bytes(b"VC2!" + struct.pack("<I", len(xml)) + xml + b"\0")
        try:
            self._plugin.load_state(str(self._file))
        except RuntimeError as error:  # It goes on to look for an editor, which the sanitized build lacks.
            if "no available editor" not in str(error):
                raise

    def close(self):
        self._scratch.cleanup()
        del self._engine, self._plugin


class Clap(_Host):
    """A CLAP host whose transport, controllers and editor a test can drive. Its structs are tables of 64-bit words."""

    def __init__(self, folder, rate=48_000, block=512):
        self._rate, self._block, self._kept, self._editor = rate, block, [], None
        path = bytes(folder / "Timbrify.clap")
        entry = c.addressof(c.c_char.in_dll(c.CDLL(path.decode()), "clap_entry"))
        self._call(entry, 2, path)
        factory = self._call(entry, 4, b"clap.plugin-factory")
        willing = self._table(*[lambda *_: 1] * 5)
        offered = {b"clap.gui": willing, b"clap.timer-support": willing}
        name = self._buffer(b"test\0")
        host = self._table(
            1 | 1 << 32, 0, 0, *[name] * 4, lambda _, id, __: offered.get(c.string_at(id), 0), *[lambda *_: 0] * 3
        )
        self._plugin = self._call(factory, 2, factory, host, b"timbrify.instrument")
        self._own(self._plugin, 2)
        self._activate()

    def play(self, seconds, events=(), bpm=120, beat=None, meter=(4, 4), fresh=True):
        """An event is a time and MIDI bytes, or a time, a parameter and its value. With a `beat`, the song rolls."""
        if fresh:
            self._own(self._plugin, 5)
            self._activate()
        audio = np.full((2, round(seconds * self._rate)), np.nan, np.float32)
        timed = sorted(((round(time_s * self._rate), rest) for time_s, *rest in events), key=lambda event: event[0])
        kept, due = len(self._kept), []
        incoming = self._table(0, lambda *_: len(due), lambda _, index, __: due[index & 0xFFFF])
        outgoing = self._table(0, lambda *_: 1)
        for start in range(0, audio.shape[1], self._block):
            block = audio[:, start : start + self._block]
            due[:] = [self._event(at - start, *rest) for at, rest in timed if 0 <= at - start < self._block]
            position = round(((beat or 0) + (beat is not None) * start / self._rate * bpm / 60) * 2**31)
            flags = 0b1011 | (beat is not None) << 4
            transport = self._buffer(struct.pack("<16xI4xq8xd52xHH", flags, position, bpm, *meter))
            outputs = self._table(self._table(block[0].ctypes.data, block[1].ctypes.data), 0, 2, 0)
            process = self._table(start, block.shape[1], transport, 0, outputs, 1 << 32, incoming, outgoing)
            self._own(self._plugin, 9, process)
        del self._kept[kept:]
        return audio

    def save(self):
        pieces = []
        write = self._table(0, lambda _, data, size: pieces.append(c.string_at(data, size)) or size)
        self._own(self._extension(b"clap.state"), 0, write)
        return b"".join(pieces)

    def load(self, chunk):
        rest = [memoryview(chunk)]

        def read(_, data, size):
            piece, rest[0] = bytes(rest[0][:size]), rest[0][size:]
            c.memmove(data, piece, len(piece))
            return len(piece)

        self._own(self._extension(b"clap.state"), 1, self._table(0, read))

    def open_editor(self):
        self._editor = self._extension(b"clap.gui")
        assert self._own(self._editor, 2, b"x11", 1) & 1
        self._own(self._editor, 13)

    def idle(self, ticks=4):
        for _ in range(ticks):
            self._own(self._extension(b"clap.timer-support"), 0, 0)
            time.sleep(0.02)

    def close_editor(self):
        if self._editor:
            self._own(self._editor, 3)
        self._editor = None

    def close(self):
        self.close_editor()
        self._own(self._plugin, 5)
        self._own(self._plugin, 3)

    def _activate(self):
        self._own(self._plugin, 4, c.c_double(self._rate), 1, self._block)

    def _extension(self, name):
        return self._own(self._plugin, 10, name)

    def _event(self, at, *rest):
        if len(rest) == 2:
            return self._buffer(struct.pack("<IIHHII28xd", 56, at, 0, 5, 0, *rest))
        return self._buffer(struct.pack("<IIHHIH3B3x", 24, at, 0, 10, 0, 0, *rest))

    def _own(self, table, index, *arguments):
        return self._call(table, index, self._plugin, *arguments)

    def _call(self, table, index, *arguments):
        kinds = [c.c_double if isinstance(each, c.c_double) else c.c_void_p for each in arguments]
        return c.CFUNCTYPE(c.c_uint64, *kinds)(c.c_uint64.from_address(table + 8 * index).value)(*arguments)

    def _buffer(self, data):
        self._kept.append(c.create_string_buffer(data))
        return c.addressof(self._kept[-1])

    def _table(self, *items):
        words = []
        for item in items:
            if callable(item):
                self._kept.append(c.CFUNCTYPE(*[c.c_uint64] * 4)(item))
                item = c.cast(self._kept[-1], c.c_void_p).value
            words.append(item)
        return self._buffer(struct.pack(f"<{len(words)}Q", *words))
