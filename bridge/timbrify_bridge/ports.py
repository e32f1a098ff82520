"""The server's two sockets, which share one port number."""

import errno
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from timbrify.errors import InputError

_TRIES_FOR_A_FREE_PORT = 20


@contextmanager
def bound_ports(host: str, port: int) -> Iterator[tuple[socket.socket, socket.socket]]:
    """UDP and TCP. Port 0 takes any number that is free for both."""
    for tries_left in reversed(range(1 if port else _TRIES_FOR_A_FREE_PORT)):
        with ExitStack() as stack:
            try:
                tcp = stack.enter_context(socket.create_server((host, port)))
                udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                udp.bind((host, tcp.getsockname()[1]))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
                if tries_left:
                    continue
                raise InputError(
                    f"Port {port} is in use, perhaps by another `timbrify serve`. Stop that, or choose another --port."
                ) from error
            yield udp, tcp
            return
