"""OSC over UDP."""

import asyncio
import ipaddress
import socket
from collections.abc import Iterator
from contextlib import suppress

from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import build_msg

from timbrify_bridge.serve.studio import Studio, reply_id
from timbrify_bridge.serve.tickets import PREFIX, Atom, Client, Ticket

_BUNDLE = b"#bundle\0"
_BUNDLE_HEAD = 16
_BUFFER_BYTES = 4 * 2**20
_KNOWN_TYPES = frozenset(b"ifshdTFN")


class Osc(asyncio.DatagramProtocol):
    def __init__(self, studio: Studio, udp: socket.socket) -> None:
        self._studio, self._udp, self._listening = studio, udp, True
        with suppress(OSError):  # Room for a burst, where the system allows that much.
            udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)

    def deafen(self) -> None:
        """Take no more requests. Those in hand can still be answered."""
        self._listening = False

    def datagram_received(self, data: bytes, sender: tuple[str, int]) -> None:
        host, port = sender[:2]

        def send(address: str, *arguments: Atom) -> None:
            with suppress(OSError):  # A reply that cannot go is lost, as any datagram may be.
                self._udp.sendto(build_msg(address, list(arguments)).dgram, (host, replies.port_for(host, port)))

        replies = self._studio.replies
        client = Client((host, port), send, trusted=ipaddress.ip_address(host).is_loopback)
        for packet in messages_in(data) if self._listening else ():
            if message := _parse(packet):
                self._studio.handle(client, message.address, message.params)
            elif packet.startswith(PREFIX.encode()):
                reason = "The message is cut short or damaged, or holds something other than numbers and UTF-8 text."
                Ticket(client, _salvage_id(packet)).fail(reason)


def messages_in(data: bytes) -> Iterator[bytes]:
    """A bundle's messages in order, whatever its time. Unlike python-osc's reader, one bad message loses no other."""
    place = 0
    while data.startswith(_BUNDLE, place):
        place += _BUNDLE_HEAD
        while place + 4 < len(data):
            size, place = int.from_bytes(data[place : place + 4]), place + 4
            if data.startswith(_BUNDLE, place):
                break  # Its elements follow its head, so they are read like the outer bundle's.
            yield data[place : place + size]
            place += size
    if not place:
        yield data


def _parse(packet: bytes) -> OscMessage | None:
    """python-osc would skip an argument of a type that it does not know, and misread the rest."""
    tags = packet[(packet.find(b"\0") + 4) & ~3 :].partition(b"\0")[0]
    if not _KNOWN_TYPES.issuperset(tags[1:]):
        return None
    try:
        return OscMessage(packet)
    except Exception:  # Damage raises its own errors, and also those of `struct`, indexing and UTF-8.
        return None


def _salvage_id(packet: bytes) -> Atom:
    """The id, if the message can be read that far."""
    address, _, rest = packet.partition(b"\0")
    tags, _, _ = rest.lstrip(b"\0").partition(b"\0")
    body = packet[len(address) // 4 * 4 + len(tags) // 4 * 4 + 8 :]
    head = _parse(packet[: len(address) // 4 * 4 + 4] + tags[:2].ljust(4, b"\0") + body)
    return reply_id(address.decode(errors="replace"), head.params if head else [])
