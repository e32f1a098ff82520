"""Measure `timbrify serve` with real parts, all on loopback.

    python benchmarks/live.py                    every part, in about ten minutes
    python benchmarks/live.py callback prompt    some of: ardour, system, clock, clients, callback, prompt, flood

Needs Debian's jackd2, jack-midi-clock, ardour, liblo-tools and puredata-core. It exits with 1 if a target is missed.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import soundfile
from live_rig import PD_PATCH, RATE, Osc, jack, play_in_ardour, recorder, server, started
from pythonosc.osc_message_builder import build_msg
from scipy.signal import correlate

from timbrify.codec.analysis import analyse
from timbrify.instrument import Instrument
from timbrify.midi import write_midi
from timbrify.preset import save_preset
from timbrify.score import NOTE, Score, Track
from timbrify_bridge.serve.studio import TIMED_BLOCKS

BPM = 97
BEAT_S = 60 / BPM
KEYS = (57, 60, 64, 69, 72, 67, 62, 59, 76, 55, 65, 71, 74, 53)
FIRST_BEAT = 1.5
Rows = Iterator[tuple[str, str, bool | None]]
"""What was measured, the figure, and whether it meets its target, if it has one."""


def clip_in(folder: Path) -> Path:
    starts_s = (FIRST_BEAT + np.arange(len(KEYS))) * BEAT_S
    notes = np.array([(start_s, start_s + 0.2, key, 100, 0) for start_s, key in zip(starts_s, KEYS, strict=True)], NOTE)
    write_midi(Score((Track("keys", notes),), BPM, loop_s=16 * BEAT_S), folder / "clip.mid")
    return folder / "clip.mid"


def blip_in(folder: Path) -> Path:
    """A sound that starts at once and has gone by the next note, so that its onsets are not in doubt."""
    times_s = np.arange(3 * 44100) / 44100
    wave = 0.3 * np.sin(2 * np.pi * 220 * times_s) * np.exp(-30 * times_s)
    save_preset(Instrument.from_note(analyse(np.float32([wave, wave]), 57), 57), folder / "blip.timbre")
    return folder / "blip.timbre"


def notes_heard(audio: np.ndarray) -> tuple[np.ndarray, tuple[int, ...]]:
    loud = np.flatnonzero(np.abs(audio) > 2e-3)
    onsets = loud[np.diff(loud, prepend=-RATE) > RATE // 10]
    peaks_hz = [np.abs(np.fft.rfft(audio[onset : onset + RATE // 5], RATE)).argmax() for onset in onsets]
    return onsets, tuple(round(69 + 12 * np.log2(hz / 440)) for hz in peaks_hz)


def ardour(folder: Path, options: argparse.Namespace, driver: str = "jack") -> Rows:
    """An Ardour track and its clock go in; the live sound is recorded, and the clip is captured."""
    block, exact = 512, driver == "jack"
    with jack(block), server(folder, "--driver", driver, "--block", str(block)) as (osc, _), recorder(120) as tape:
        osc.get("timbre/preset", "blip", str(blip_in(folder)))
        tape.client.connect(
            tape.client.get_ports("timbrify|PortAudio", is_audio=True, is_output=True)[0], tape.audio_in
        )
        osc.send("capture", "clip")
        port = tape.client.get_ports("timbrify", is_midi=True, is_input=True)[0].name
        said = play_in_ardour(folder, clip_in(folder), BPM, 16, port)
        if not tape.notes:
            sys.exit(f"Ardour played nothing.\n{said}")
        first, audio = tape.audio()
        captured = soundfile.read(osc.result())[0][:, 0]
        bpm = osc.status()["bpm"]
    onsets, keys = notes_heard(audio)
    yield "Pitches heard", f"{sum(map(np.equal, keys, KEYS))} of {len(KEYS)}, in {len(keys)} notes", keys == KEYS
    if len(keys) == len(tape.notes):
        late_ms = (first + onsets - [at for at, _ in tape.notes]) / RATE * 1000
        figure = f"{late_ms.min():.2f} to {late_ms.max():.2f} ms, median {np.median(late_ms):.2f} ms"
        yield (
            f"Onset delay, in blocks of {block}",
            figure,
            np.abs(late_ms).max() <= block / RATE * 1000 + 1 if exact else None,
        )
        uneven_ms = np.abs(np.diff(onsets) / RATE - BEAT_S).max() * 1000
        yield "Worst error in spacing", f"{uneven_ms:.2f} ms", uneven_ms < 1 if exact else None
    yield "Ardour's clock at 97 bpm", f"{bpm:g} bpm", abs(bpm - BPM) <= 0.1
    onsets, keys = notes_heard(captured)
    off_ms = np.abs(onsets / RATE - (FIRST_BEAT + np.arange(len(onsets))) * BEAT_S).max() * 1000
    yield (
        "Captured clip, worst note",
        f"{off_ms:.2f} ms from the grid",
        keys == KEYS and off_ms < (2 if exact else 2 * block / RATE * 1000),
    )


def system(folder: Path, options: argparse.Namespace) -> Rows:
    """The same through PortAudio and RtMidi. On JACK, RtMidi gives each message only the time of its block."""
    os.environ["MIDO_BACKEND"] = "mido.backends.rtmidi/UNIX_JACK"
    yield from ardour(folder, options, "system")
    del os.environ["MIDO_BACKEND"]


def clock(folder: Path, options: argparse.Namespace) -> Rows:
    """A loop is made at 120 bpm, and launched while jack_midi_clock runs at 97."""
    with jack(512), server(folder) as (osc, _), recorder(8 * BEAT_S) as tape:
        osc.get("tempo", 120)
        osc.get("pad/1/generate", "funk", "bars=1")
        tape.client.connect("timbrify:left", tape.audio_in)
        with started("jack_midi_clock", "-B", "-b", BPM, "timbrify:midi"):
            time.sleep(2)
            tape.client.transport_start()
            time.sleep(5)
            osc.get("pad/1/launch")
            tempos = []
            for _ in range(round(options.minutes * 12)):
                tempos.append(osc.status()["bpm"])
                time.sleep(5)
            (first, audio), zero = tape.audio(), tape.transport_zero
            loop = soundfile.read(osc.get("pad/1/keep"))[0][:, 0]
    yield (
        "Tempo, read every 5 s",
        f"{min(tempos):g} to {max(tempos):g} bpm",
        np.abs(np.array(tempos) - BPM).max() <= 0.1,
    )
    bar, match = 4 * BEAT_S * RATE, correlate(audio, loop, "valid")
    off_ms = ((first + match.argmax() - zero + bar / 2) % bar - bar / 2) / RATE * 1000
    likeness = np.corrcoef(audio[match.argmax() :][: len(loop)], loop)[0, 1]
    yield f"Loop after {options.minutes:g} min", f"{off_ms:+.2f} ms from the transport's bar", abs(off_ms) < 5
    yield "Its likeness to the take at 97 bpm", f"{likeness:.4f}", likeness > 0.9 and len(loop) == round(bar)


def clients(folder: Path, options: argparse.Namespace) -> Rows:
    def row(name: str, path: str, seconds: float | None = None) -> tuple[str, str, bool]:
        audio, rate = soundfile.read(path)
        right = np.abs(audio).max() > 0.01 and (seconds is None or len(audio) == round(seconds * rate))
        return name, f"{Path(path).name}, {len(audio) / rate:.2f} s", right

    clip = clip_in(folder)
    with server(folder, "--driver", "none") as (osc, _):
        (folder / "drive.pd").write_text(PD_PATCH.format(port=osc.port, clip=clip))
        pd_command = "timeout", 120, "pd", "-nogui", "-noaudio", "-nomidi", "-nrt", "-stderr", folder / "drive.pd"
        with started(*pd_command, stderr=subprocess.PIPE) as pd:
            ends = (line.split()[-1] for line in pd.stderr if " done " in line or " error " in line)
            yield row("Pure Data, a render", next(ends))
            yield row("Pure Data, a loop", next(ends), 8 * 60 / 140)

        def oscsend(verb: str, *arguments: object) -> str:
            subprocess.run(map(str, ("oscsend", "127.0.0.1", osc.port, f"/timbrify/{verb}", *arguments)), check=True)
            return osc.result()

        oscsend("reply", "i", osc.socket.getsockname()[1])
        yield row("oscsend, a render", oscsend("render", "sss", "a", clip, "warm pad"))
        yield row("oscsend, a loop", oscsend("loop", "ssfi", "b", "deep house", 124, 4), 16 * 60 / 124)


def callback(folder: Path, options: argparse.Namespace) -> Rows:
    """32 keys are held on a sustaining sound, and four loops play, while one new loop after another is made."""
    with jack(256), server(folder) as (osc, _):
        osc.get("timbre", "a", options.sound)
        for pad in range(1, 5):
            osc.get(f"pad/{pad}/generate")
            osc.get(f"pad/{pad}/launch")
        time.sleep(4)
        for key in range(48, 80):
            osc.get("note", key, 100)
        made, begun = 0, osc.status()
        while ((status := osc.status())["beat"] - begun["beat"]) * 60 / status["bpm"] < TIMED_BLOCKS * 256 / RATE:
            osc.get("pad/5/generate")
            made += 1
    playing = status["pads"].count("playing")
    figure = f"{status['voices']} voices of {options.sound}, {playing} loops, {made} more made"
    yield "Load", figure, status["voices"] == 32 and playing == 4
    for name, (median, high, worst) in (("thread CPU", status["load"]["cpu"]), ("wall", status["load"]["wall"])):
        yield f"Block by {name} time", f"median {median:.0%}, 99th percentile {high:.0%}, worst {worst:.0%}", high < 0.5


def prompt(folder: Path, options: argparse.Namespace) -> Rows:
    """From sending the words to hearing a key that is pressed as soon as `done` comes."""
    prompts = ["reese bass", "glass pad", "felt piano", "supersaw", "kalimba", "cello", "808 drum kit", "rock organ"]
    walls_s, cpus_s = [], []
    with jack(256), server(folder) as (osc, process), recorder(0.02) as tape:
        tape.client.connect("timbrify:left", tape.audio_in)
        used = psutil.Process(process.pid).cpu_times
        for words in prompts:
            osc.get("panic")
            time.sleep(1)
            start_s, cpu_s = time.perf_counter(), sum(used()[:2])
            osc.get("timbre", "a", words)
            osc.get("note", 49, 100)
            while not tape.audio()[1].any() and time.perf_counter() < start_s + 30:
                time.sleep(0.002)
            walls_s.append(time.perf_counter() - start_s)
            cpus_s.append(sum(used()[:2]) - cpu_s)
    for name, times_s in (("the server's CPU", cpus_s), ("wall", walls_s)):
        yield f"By {name} time", f"median {np.median(times_s):.2f} s, worst {max(times_s):.2f} s", max(times_s) < 1


def barrage(osc: Osc, name: str, count: int) -> list[str]:
    """Sends `count` packets, half of them bad, and gives the ids of the whole requests among them."""
    rng, ids = random.Random(name), []
    for number in range(count):
        id, dice = f"{name}-{number}", rng.random()
        verb, *arguments = rng.choice(
            [("tempo", rng.uniform(80, 160)), ("note", 60, 0), ("clip/part", id, 1, 0, 1, 60, 90), ("status",)]
        )
        packet = bytearray(build_msg(f"/timbrify/{verb}", arguments).dgram)
        if dice < 0.15:
            good = ("notes", id, 0, 0.25, 60, 90, "channel=1") if dice > 0.002 else ("loop", id, "house", 0, 1)
            bad = rng.choice([("render", id, "absent.mid"), ("loop", id, "house", 900, 3), ("timbre", id)])
            osc.send(*(good if dice < 0.04 else bad))
            ids.append(id)
        elif dice < 0.6:
            osc.raw(rng.choice([b"", b"#bundle\0" + bytes(11) + bytes([len(packet)])]) + packet)
        elif dice < 0.9:
            packet[rng.randrange(len(packet))] = rng.randrange(256)
            osc.raw(packet[: rng.choice([999, rng.randrange(len(packet))])])
        else:
            osc.raw(rng.choice([b"", b"/timbrify/", b"#bundle\0"]) + rng.randbytes(rng.choice([3, 40, 9000])))
        if number % 20 == 19:  # Never more at once than the system's socket buffer holds.
            osc.send("ping")
            osc.until("pong")
    while set(ids) - {reply[1] for reply in osc.heard if reply[0] in ("done", "error")}:
        osc.until("done", "error")
    return ids


def flood(folder: Path, options: argparse.Namespace) -> Rows:
    with server(folder, "--driver", "none") as (osc, process), ThreadPoolExecutor(4) as pool:
        senders, ids, sizes_mb = [Osc(osc.port) for _ in range(4)], [], []
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
        for lap in range(4):
            names = [f"{lap}{letter}" for letter in "abcd"]
            ids += [id for sent in pool.map(barrage, senders, names, [625] * 4) for id in sent]
            sizes_mb.append(sum(member.memory_info().rss for member in family) / 1e6)
        yield "After 10,000 packets", "it answers", osc.status()["jobs"] == 0 and all(m.is_running() for m in family)
    replies = [reply for sender in senders for reply in sender.heard]
    ends, done = (Counter(r[1] for r in replies if r[0] in words) for words in (("done", "error"), ("done",)))
    accepted = {reply[1] for reply in replies if reply[0] == "queued"}
    once = sum(ends[id] == 1 for id in ids)
    yield "Requests that ended exactly once", f"{once} of {len(ids)}", once == len(ids)
    yield "Accepted jobs that were done", f"{len(accepted & done.keys())} of {len(accepted)}", accepted <= done.keys()
    yield "Memory at each 2,500", ", ".join(f"{mb:.0f}" for mb in sizes_mb) + " MB", sizes_mb[-1] < 1.05 * sizes_mb[0]


def main() -> None:
    parts = {part.__name__: part for part in (ardour, system, clock, clients, callback, prompt, flood)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--minutes", type=float, default=5, help="how long the clock runs")
    parser.add_argument("--sound", default="supersaw", help="what the callback's 32 voices play")
    options, missed = parser.parse_args(), False
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()}")
    for name in options.parts or parts:
        with TemporaryDirectory() as folder:
            for what, figure, met in parts[name](Path(folder), options):
                print(f"{name:9} {'' if met is None else 'ok' if met else 'MISSED':7} {what}: {figure}", flush=True)
                missed |= met is not None and not met
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
