"""Answer ordinary webhooks straight from the socket, and hand all else to aiohttp.

aiohttp's objects and tasks for a request cost more than checking, sealing and storing it. So a
connection starts here, and stays while each request is a plainly written, well signed webhook.
At the first that is not, aiohttp gets the connection and every byte that is still unanswered.
Nothing is refused here, and nothing is accepted that aiohttp would read differently.
"""

import asyncio
import re
import time
from collections.abc import Callable
from email.utils import formatdate
from functools import lru_cache, partial
from typing import cast

from aiohttp import web
from multidict import CIMultiDict

from api.webhooks.receiver import MAX_BODY_BYTES, Receivers, WebhookReceiver, accepted

_HEAD = re.compile(
    rb"POST /webhooks/([\w-]+) HTTP/1\.1\r\n((?:[\w-]+: [!-~][ -~]*(?<! )\r\n){1,64})\r\n"
)
_FIELD = re.compile(r"([\w-]+): ([ -~]+)")
_LONGEST_HEAD_BYTES = 4096
_IDLE_SECONDS = 3630  # as in aiohttp: longer than a proxy keeps a connection


class DirectConnection(asyncio.Protocol):
    def __init__(
        self,
        receivers: Receivers,
        aiohttp_protocol: Callable[[], asyncio.Protocol],
        connections: set["DirectConnection"],
        stopping: asyncio.Event,
    ) -> None:
        self._receivers = receivers
        self._aiohttp_protocol = aiohttp_protocol
        self._connections = connections
        self._stopping = stopping
        self._unread = bytearray()
        self._awaited_bytes = 0  # the whole request's, once its head has been seen
        self._is_committing = False

    @property
    def is_in_flight(self) -> bool:
        return self._is_committing or bool(self._unread)

    def close(self) -> None:
        self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self._connections.add(self)
        self._watch_for_idleness()

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.discard(self)
        self._idle_timer.cancel()

    def data_received(self, data: bytes) -> None:
        self._unread += data
        self._was_used = True
        if self._is_committing:  # a pipelined request
            self._transport.pause_reading()
        elif len(self._unread) >= self._awaited_bytes:
            try:
                is_taken = self._take_request()
            except Exception:  # nothing is stored; aiohttp's handler will meet it too, and say why
                is_taken = False
            if not is_taken:
                self._hand_over()

    def _take_request(self) -> bool:
        """Begin its commit, or wait for the rest of its body. False if it is for aiohttp."""
        head = _HEAD.match(self._unread, 0, _LONGEST_HEAD_BYTES)
        if not head or self._transport.get_write_buffer_size():  # the client reads no answers
            return False
        name = head[1].decode()
        headers: CIMultiDict[str] = CIMultiDict(_FIELD.findall(head[2].decode()))
        length, receiver = _plain_length(headers), self._receivers.of(name)
        if not (length and receiver.takes_from_anywhere(name)):
            return False
        end = self._awaited_bytes = head.end() + length
        if len(self._unread) < end:
            return True
        committed = receiver.accept(name, headers, bytes(self._unread[head.end() : end]))
        del self._unread[:end]
        self._awaited_bytes, self._is_committing = 0, True
        committed.add_done_callback(partial(self._answer, receiver))
        return True

    def _answer(self, receiver: WebhookReceiver, committed: asyncio.Future[None]) -> None:
        self._is_committing = False
        now, is_last = int(time.time()), self._stopping.is_set()
        if committed.exception():
            answer = _written(receiver.not_stored(), now, is_last)
        else:
            answer = _accepted(now, is_last)
        if self._transport.is_closing():
            return
        self._transport.write(answer)
        if is_last:
            self.close()
        elif self._unread:
            self._transport.resume_reading()
            self._hand_over()

    def _hand_over(self) -> None:
        self.connection_lost(None)
        protocol = self._aiohttp_protocol()
        self._transport.set_protocol(protocol)
        protocol.connection_made(self._transport)
        protocol.data_received(bytes(self._unread))

    def _watch_for_idleness(self) -> None:
        self._was_used = False
        self._idle_timer = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self._was_used:
            self._watch_for_idleness()
        else:
            self.close()


def _plain_length(headers: CIMultiDict[str]) -> int | None:
    """The body's length, if one Content-Length is all that frames it and the connection lasts."""
    length = headers.get("Content-Length", "")
    is_plain = (
        length.isdecimal()
        and len(headers) == len({*map(str.lower, headers)})
        and "Host" in headers
        and "Transfer-Encoding" not in headers
        and "Expect" not in headers
        and "Upgrade" not in headers
        and "Proxy-Connection" not in headers
        and headers.get("Connection", "keep-alive").lower() == "keep-alive"
    )
    return int(length) if is_plain and int(length) <= MAX_BODY_BYTES else None


@lru_cache(maxsize=1)
def _accepted(now: int, is_last: bool) -> bytes:
    return _written(accepted(), now, is_last)


def _written(response: web.Response, now: int, is_last: bool) -> bytes:
    body = cast("bytes", response.body)
    fields = {**response.headers, "Content-Length": len(body), "Date": formatdate(now, usegmt=True)}
    if is_last:
        fields["Connection"] = "close"
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {response.status} {response.reason}\r\n{head}\r\n".encode() + body
