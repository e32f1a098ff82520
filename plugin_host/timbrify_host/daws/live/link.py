"""One request to `timbrify serve`, over OSC. Live has no python-osc and no threads, so it is polled."""

from __future__ import annotations

import socket
import struct
import time
from collections.abc import Callable, Generator

PING_S = 1.0
PATIENCE_S = 90.0
_PREFIX = "/timbrify/"


class Failure(Exception):
    """Its text is for the status bar."""


def ask(port: int, verb: str, arguments: list[str], tell: Callable[[str, str], None]) -> Generator[None, None, str]:
    """Yields until the server is done, and returns its value. `tell` gets each `progress` and `notice`."""
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.setblocking(False)
        try:
            udp.connect(("127.0.0.1", port))  # Once connected, it raises when nothing listens there.
            udp.send(encode("reply", ["0"]))  # Replies come here, whatever port a tablet has asked for.
            udp.send(encode(verb, ["live", *arguments]))
            heard_s = pinged_s = time.monotonic()
            accepted = False
            while True:
                try:
                    word, values = decode(udp.recv(65536))
                except BlockingIOError:
                    if time.monotonic() - heard_s > PATIENCE_S:
                        raise Failure(f"The server on port {port} does not answer.") from None
                    if accepted and time.monotonic() - pinged_s >= PING_S:
                        udp.send(encode("ping", []))
                        pinged_s = time.monotonic()
                    yield
                    continue
                heard_s = time.monotonic()
                if values[:1] != ["live"]:
                    continue
                accepted = True
                if word == "done":
                    return values[1]
                if word == "error":
                    raise Failure(values[1])
                if word in ("progress", "notice"):
                    tell(word, values[1])
        except ConnectionError:
            raise Failure(f"No server is on port {port}. Run `timbrify serve`, and rename the clip again.") from None


def encode(verb: str, arguments: list[str]) -> bytes:
    """The server takes text for numbers."""
    texts = [text.replace("\0", "").encode() for text in (_PREFIX + verb, "," + "s" * len(arguments), *arguments)]
    return b"".join(text + bytes(4 - len(text) % 4) for text in texts)


def decode(packet: bytes) -> tuple[str, list[str]]:
    """A reply's word and its arguments, as text. Replies hold only text and 32-bit numbers."""
    address, rest = _text(packet)
    tags, rest = _text(rest)
    values = []
    for tag in tags[1:]:
        value, rest = _text(rest) if tag == "s" else (str(struct.unpack_from(f">{tag}", rest)[0]), rest[4:])
        values.append(value)
    return address[len(_PREFIX) :], values


def _text(data: bytes) -> tuple[str, bytes]:
    end = data.index(0)
    return data[:end].decode(), data[end // 4 * 4 + 4 :]
