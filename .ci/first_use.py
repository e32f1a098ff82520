"""What a new user does first, with the `timbrify` beside this Python, an empty home folder and no shell PATH."""

import re
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import soundfile
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import build_msg

PATIENCE_S = 300
COMMAND = Path(sys.executable).with_name("timbrify")
ENVIRONMENT = {"HOME": str(Path("home").absolute()), "JACK_DEFAULT_SERVER": "absent", "JACK_NO_START_SERVER": "1"}


def timbrify(*arguments: str) -> None:
    print("$ timbrify", *arguments, flush=True)
    subprocess.run([COMMAND, *arguments], env=ENVIRONMENT, check=True, timeout=PATIENCE_S)


def check_sound(path: str, seconds: float | None = None) -> None:
    audio, rate = soundfile.read(path)
    assert 0.01 < abs(audio).max() < 1, path
    assert seconds is None or len(audio) == seconds * rate, path


def check_server() -> None:
    print("$ timbrify serve", flush=True)
    with subprocess.Popen([COMMAND, "serve", "--port", "0"], env=ENVIRONMENT, stdout=subprocess.PIPE) as server:
        try:
            port = int(re.findall(rb":(\d+)", server.stdout.readline())[0])
            page = urlopen(f"http://127.0.0.1:{port}/").read().decode()
            linked = re.findall(r'(?:src|href)="/?([\w/.-]+\.\w+)"', page)
            assert linked and all(urlopen(f"http://127.0.0.1:{port}/{name}").read() for name in linked)
            with socket.socket(type=socket.SOCK_DGRAM) as udp:
                udp.settimeout(PATIENCE_S)
                udp.sendto(build_msg("/timbrify/loop", ["a", "techno", 120, 1]).dgram, ("127.0.0.1", port))
                while (reply := OscMessage(udp.recv(65536))).address != "/timbrify/done":
                    assert reply.address != "/timbrify/error", reply.params
            check_sound(reply.params[1], 2)
            server.send_signal(signal.SIGINT)
            assert server.wait(PATIENCE_S) == 0
        finally:
            server.kill()


Path("home").mkdir()
timbrify("demo")
check_sound("timbrify-demo/clip.wav")
timbrify("render", "timbrify-demo/clip.mid", "--timbre", "felt piano", "-o", "piano.wav")
check_sound("piano.wav")
timbrify("loop", "dusty lo-fi hip hop", "--bpm", "80", "--bars", "2", "-o", "loop.wav")
check_sound("loop.wav", 6)
check_server()
timbrify("daw", "install", "reaper", "--dest", "home")
assert Path("home/Scripts/timbrify/render.lua").is_file()
print("The installed timbrify works.")
