"""Chooses loopback ports that no other stack will choose too."""

import random
import socket
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from domain.errors import BadInputError

LOOPBACK = "127.0.0.1"

# Below the ports that systems give to outgoing connections, so that none of those takes a
# server's port while it restarts.
_SPARE_PORTS = range(20_000, 32_000)


@contextmanager
def reserve_port(memo: Path, preferred: int | None = None) -> Iterator[int]:
    """Reserve the port noted in `memo`, else the preferred one, else a spare one, and note it."""
    noted = memo.read_text() if memo.exists() else ""
    wishes = [int(noted) if noted.isdigit() else None, preferred]
    with reserve_first_free(port for port in wishes if port) as port:
        memo.write_text(str(port))
        yield port


@contextmanager
def reserve_first_free(wishes: Iterable[int]) -> Iterator[int]:
    for port in [*wishes, *random.sample(_SPARE_PORTS, 100)]:
        if reservation := _reserve(port):
            with reservation:
                yield port
            return
    raise BadInputError(f"No port on {LOOPBACK} is free to listen on.")


@contextmanager
def reserve_exactly(port: int) -> Iterator[int]:
    if not 0 < port < 65_536:
        raise BadInputError(f"Port {port} is not between 1 and 65535.")
    reservation = _reserve(port)
    if reservation is None:
        raise BadInputError(f"Port {port} is already in use, or not open to this user.")
    with reservation:
        yield port


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        client.settimeout(1)
        return client.connect_ex((LOOPBACK, port)) == 0


def _reserve(port: int) -> socket.socket | None:
    """Hold the UDP port of the same number, as a lock that dies with this process.

    A server binds its TCP port a second after we choose it, which is time enough for another
    stack to find the same port free.
    """
    # BSD lets a loopback listener hide one that listens on every address, so look there too.
    hosts = [LOOPBACK] if sys.platform == "linux" else [LOOPBACK, ""]
    reservation = socket.socket(type=socket.SOCK_DGRAM)
    try:
        reservation.bind((LOOPBACK, port))
        for host in hosts:
            with socket.socket() as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind((host, port))
    except OSError:
        reservation.close()
        return None
    return reservation
