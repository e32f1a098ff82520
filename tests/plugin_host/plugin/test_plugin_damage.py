"""Damaged projects, banks and replies, in the plugin as it ships and under AddressSanitizer."""

import socket
import subprocess
import time
from dataclasses import replace

import numpy as np
import pytest
from plugin_hosts import PATIENCE_S, Clap, DawDreamer, Process, chunk_of, notes, until
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import build_msg

from timbrify_host.plugin.bank import HEADER, ZONE, is_whole
from timbrify_host.plugin.binaries import compiled
from timbrify_host.plugin.install import install
from timbrify_host.plugin.pages import PAGE
from timbrify_host.plugin.state import state_text

ROWS = [(0, 0.05, key) for key in (0, 36, 42, 46, 127)]


@pytest.fixture(scope="module", params=["plain", "sanitized"])
def hosts(request, build_folder, installed, pluck, home, dead_port, tmp_path_factory):
    folder, environment = installed, {"TIMBRIFY_AUTOSTART": "0", "TIMBRIFY_HOME": "", "TIMBRIFY_PORT": ""}
    if request.param == "sanitized":
        built = compiled(
            build_folder / "sanitized", "SANITIZE=address,undefined,float-cast-overflow", "FORMATS=vst3 clap"
        )
        install(built, pluck, home, dead_port, folder := tmp_path_factory.mktemp("sanitized"))
        assert b"__asan_report_load" in (folder / "Timbrify.clap").read_bytes()
        libraries = (
            subprocess.check_output(["g++", f"-print-file-name=lib{name}.so"], text=True) for name in ("asan", "stdc++")
        )
        # Python never frees all that it has, so leaks cannot be told apart.
        environment |= {"LD_PRELOAD": " ".join(map(str.strip, libraries)), "ASAN_OPTIONS": "detect_leaks=0"}
    with Process(**environment) as process:
        yield lambda kind, **options: process(kind, folder, **options)


def play(plugin, kind):
    return plugin.play(0.1, ROWS) if kind is DawDreamer else plugin.play(0.1, notes(*ROWS), beat=7.9)


@pytest.mark.parametrize("kind", [DawDreamer, Clap])
def test_a_damaged_state_plays_its_own_sound_or_nothing(hosts, state_of, kit, kind):
    random, plugin, state = np.random.default_rng(0), hosts(kind), state_of(kit)
    first, chunk = plugin.save(), chunk_of(state)
    plugin.load(chunk)
    own = play(plugin, kind)
    start = chunk.index(b"timbrify")
    damaged = [chunk[:end] for end in (*range(start, start + 70, 5), len(chunk) // 2)]
    for place in range(start, start + 70):
        damaged.append(chunk[:place] + bytes([random.choice(list(b"019a -=\xff\x80"))]) + chunk[place + 1 :])
    damaged += [chunk_of(state.replace(" 1 1 0 ", each, 1)) for each in (" 1 0 0 ", " 1 1 1 ", " 1 99999999999 0 ")]
    outcomes = set()
    for each in damaged:
        plugin.load(first)
        plugin.load(each)
        heard = play(plugin, kind)
        assert not heard.any() or np.array_equal(heard, own)
        outcomes.add(bool(heard.any()))
    assert outcomes == {True, False}
    for _ in range(20):
        plugin.load(random.bytes(2000))
        assert np.isfinite(play(plugin, kind)).all()


@pytest.mark.parametrize("state", ["timbrify 2 of a later release", "timbrify 1 1 0 sound ../../../x 0 0 0 = = end"])
def test_a_state_that_cannot_be_read_is_saved_as_it_came(hosts, state):
    plugin = hosts(Clap, state=state)
    assert plugin.state() == state and not play(plugin, Clap).any()


@pytest.mark.parametrize("kind", [DawDreamer, Clap])
@pytest.mark.parametrize("loop", [False, True])
def test_a_damaged_bank_is_refused_and_a_forged_one_is_harmless(hosts, home, state_of, kit, ticks, kind, loop):
    random, plugin = np.random.default_rng(1), hosts(kind)
    good = home.bank("1" * 32 + "-120000" if loop else state_of(kit).split()[5]).read_bytes()

    def heard(data):
        plugin.load(chunk_of("nothing"))
        play(plugin, kind)  # It lets go of the last bank.
        path = home.bank((id := random.bytes(16).hex()) + "-120000" * loop)
        path.write_bytes(data)
        plugin.load(chunk_of(state_text("", kind="loop" if loop else "sound", id=id, bpms=[120] * loop)))
        whole = is_whole(path)
        path.unlink()
        return play(plugin, kind), whole

    assert heard(good)[0].any() and heard(good)[1]
    flipped = bytearray(good)
    flipped[len(good) // 2] ^= 1
    for data in (b"", good[:100], good[:-4], good + b"more", flipped, good.replace(b"bank 1", b"bank 2", 1)):
        audio, whole = heard(data)
        assert not audio.any() and not whole

    # Each field in turn takes a wild value in every record, under a checksum that is right.
    header = np.frombuffer(good, HEADER, 1)[0]
    pages_at, zones_at = HEADER.itemsize + 2 * int(header["samples"]), len(good) - int(header["zones"]) * ZONE.itemsize
    for record, offset, count in ((HEADER, 0, 1), (PAGE, pages_at, header["pages"]), (ZONE, zones_at, header["zones"])):
        for name in record.names[2 * (record is HEADER) :]:
            wild = [np.nan, 1e30, -1e3, 0] if record[name].base.kind == "f" else [0, 1, 127, 2**32 - 1]
            for value in wild if kind is Clap else random.choice(wild, 1):
                data = bytearray(good)
                np.frombuffer(data, record, count, offset)[name] = value
                np.frombuffer(data, HEADER, 1)["checksum"] = np.frombuffer(data, "<u4")[6:].sum(dtype=np.uint64)
                assert np.isfinite(heard(data)[0]).all()


def test_whatever_answers_on_the_port_cannot_name_a_file(hosts, state_of, kit, home):
    random, id = np.random.default_rng(2), state_of(kit).split()[5]
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(PATIENCE_S)
        plugin = hosts(Clap, environment={"TIMBRIFY_PORT": str(server.getsockname()[1])})
        for answer in (f"../banks/{id}", str(home.bank(id)), id):
            plugin.load(chunk_of(state_text(answer)))
            while True:
                packet, sender = server.recvfrom(9000)
                if (message := OscMessage(packet)).params[-1] == answer:
                    break
                server.sendto(build_msg("/timbrify/done", ["/timbrify/reply", ""]).dgram, sender)
            progress = build_msg("/timbrify/progress", [message.params[0], "%s%n", float("nan")]).dgram
            for junk in [progress[:end] for end in range(len(progress) + 1)] + [random.bytes(60) for _ in range(10)]:
                server.sendto(junk, sender)
            server.sendto(build_msg("/timbrify/done", [message.params[0], answer]).dgram, sender)
            time.sleep(0.3)
            assert answer == id or not play(plugin, Clap).any()
        until(lambda: play(plugin, Clap).any())


def test_any_midi_at_any_rate_while_sounds_change(hosts, state_of, sine, kit, ticks):
    random = np.random.default_rng(3)
    states = [state_of(sine), state_of(replace(sine, glide_s=0.2)), state_of(kit), ticks[0]]
    for rate, block in ((8000, 1), (22_050, 4096), (192_000, 64)):
        plugin = hosts(Clap, rate=rate, block=block)
        for state in states * 2:
            plugin.load(chunk_of(state))
            statuses = random.choice([0x90, 0x90, 0x91, 0x80, 0xB0, 0xA0, 0xD0, 0xE0, 0xF8], 400).tolist()
            events = [(random.uniform(0, 0.05), status, *random.integers(0, 256, 2).tolist()) for status in statuses]
            events += [(random.uniform(0, 0.05), index, random.choice([np.nan, -1e9, 1e9, 1])) for index in range(8)]
            heard = plugin.play(
                0.05, events, bpm=random.choice([0, 7, 97, 999]), beat=random.uniform(0, 1e4), fresh=False
            )
            assert np.isfinite(heard).all()
