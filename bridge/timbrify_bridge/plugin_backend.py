"""The server as the plugin starts it: `python -m timbrify_bridge.plugin_backend HOME PORT HOST_PROCESS`.

It opens no audio or MIDI device, which are the DAW's, and stops when the DAW does.
"""

import os
import signal
import sys
import threading
import time
from pathlib import Path

_SYNCHRONIZE = 0x100000


def _stop_after(host: int) -> None:
    if sys.platform == "win32":
        import _winapi

        _winapi.WaitForSingleObject(_winapi.OpenProcess(_SYNCHRONIZE, False, host), _winapi.INFINITE)
    else:
        while os.getppid() == host:
            time.sleep(0.5)
    signal.raise_signal(signal.SIGTERM)


def _run(home: Path, port: str, host: int) -> None:
    os.closerange(3, 65536)  # The DAW's own files, sockets and sound card.
    home.mkdir(parents=True, exist_ok=True)
    os.chdir(home)
    os.environ["TIMBRIFY_HOME"] = str(home)
    sys.stdout = sys.stderr = (home / "backend.log").open("w", buffering=1, encoding="utf-8")
    for stream in (1, 2):
        os.dup2(sys.stdout.fileno(), stream)
    threading.Thread(target=_stop_after, args=(host,), daemon=True).start()
    from timbrify_bridge.cli import main

    sys.argv[1:] = "serve", "--port", port, "--driver", "none", "--out", str(home / "served")
    main()


if __name__ == "__main__":
    _run(Path(sys.argv[1]).absolute(), sys.argv[2], int(sys.argv[3]))
