"""The load generator. It shares the cores with what it measures, so it only writes ready bytes."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

from benchmarks.harness.bench import WrongResultError
from workers.local.ports import LOOPBACK

CONNECTIONS = 64
_SILENT_SECONDS = 60
_TICK_SECONDS = 0.001


@dataclass(frozen=True)
class Sent:
    """Unix seconds for each request. A paced one began when it was due, however late it left."""

    began: list[float]
    answered: list[float]

    @property
    def seconds(self) -> float:
        return max(self.answered) - self.began[0]

    @property
    def latencies(self) -> list[float]:
        return [end - start for start, end in zip(self.began, self.answered, strict=True)]


def render(method: str, path: str, headers: Mapping[str, str], body: bytes = b"") -> bytes:
    fields = {"Host": LOOPBACK, **headers, "Content-Length": len(body)}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"{method} {path} HTTP/1.1\r\n{head}\r\n".encode() + body


async def send(
    port: int,
    requests: Sequence[bytes],
    *,
    per_second: float | None = None,
    connections: int = CONNECTIONS,
) -> Sent:
    """As fast as they are answered, or else at a steady pace. Any answer but a 2xx is an error."""
    load, loop = _Load(requests), asyncio.get_running_loop()
    opened = [
        await loop.create_connection(partial(_Connection, load), LOOPBACK, port)
        for _ in range(connections)
    ]
    try:
        if per_second:
            await load.pace(per_second)
        else:
            load.release(len(requests))
        return await load.finished()
    finally:
        for transport, _ in opened:
            transport.abort()


class _Load:
    def __init__(self, requests: Sequence[bytes]) -> None:
        self.idle: list[_Connection] = []
        self._requests = requests
        self._sent = Sent([0.0] * len(requests), [0.0] * len(requests))
        self._next = self._due = self._answers = 0
        self._over = asyncio.Event()
        self._failure: str | None = None

    async def pace(self, per_second: float) -> None:
        start, count = time.time(), len(self._requests)
        self._sent.began[:] = [start + index / per_second for index in range(count)]
        while not self._failure:
            self.release(min(count, int((time.time() - start) * per_second) + 1))
            if self._due == count:
                return
            await asyncio.sleep(max(_TICK_SECONDS, self._sent.began[self._due] - time.time()))

    def release(self, due: int) -> None:
        self._due = due
        while self.idle and self._next < due:
            index, self._next = self._next, self._next + 1
            self._sent.began[index] = self._sent.began[index] or time.time()
            self.idle.pop().ask(index, self._requests[index])

    def answered(self, connection: "_Connection", index: int) -> None:
        self._sent.answered[index] = time.time()
        self._answers += 1
        if self._answers == len(self._requests):
            self._over.set()
        self.idle.append(connection)
        self.release(self._due)

    def fail(self, why: str) -> None:
        if not self._over.is_set():
            self._failure = why
            self._over.set()

    async def finished(self) -> Sent:
        while not self._over.is_set():
            before = self._answers
            try:
                await asyncio.wait_for(self._over.wait(), _SILENT_SECONDS)
            except TimeoutError:
                if self._answers == before:
                    self.fail("the server stopped answering")
        if self._failure:
            raise WrongResultError(self._failure)
        return self._sent


class _Connection(asyncio.Protocol):
    def __init__(self, load: _Load) -> None:
        self._load = load
        self._index = 0
        self._answer = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self._load.idle.append(self)

    def ask(self, index: int, request: bytes) -> None:
        self._index, self._answer = index, b""
        self._transport.write(request)

    def data_received(self, data: bytes) -> None:
        self._answer += data
        head, whole, body = self._answer.partition(b"\r\n\r\n")
        length = head.partition(b"Content-Length: ")[2].partition(b"\r")[0]
        if not whole or len(body) < int(length or 0):
            return
        if head.startswith(b"HTTP/1.1 20"):
            self._load.answered(self, self._index)
        else:
            self._load.fail(f"request {self._index} was answered {self._answer[:500]!r}")

    def connection_lost(self, exc: Exception | None) -> None:
        self._load.fail("the server closed a connection")
