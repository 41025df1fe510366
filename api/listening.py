"""The sockets of a process, and stopping without dropping a request."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self, cast

from aiohttp import web
from aiohttp.typedefs import Handler

from api.webhooks.direct import DirectConnection
from api.webhooks.receiver import Receivers
from domain.errors import BadInputError

STOPPING = web.AppKey("stopping", asyncio.Event)  # tells long-polling handlers to answer now
DRAIN_SECONDS = 15
_LAST_WRITE_SECONDS = 2


class Address(NamedTuple):
    host: str
    port: int


class Listeners:
    """On leaving, no connection is accepted, and requests in flight are read and answered.

    aiohttp's own shutdown stops reading at once, which would lose a body that is on its way.
    """

    def __init__(self) -> None:
        self._runners: list[web.AppRunner] = []
        self._servers: list[asyncio.Server] = []
        self._direct: set[DirectConnection] = set()
        self._stopping = asyncio.Event()
        self._in_flight = 0

    async def __aenter__(self) -> Self:
        return self

    async def open(
        self, app: web.Application, address: Address, receivers: Receivers | None = None
    ) -> str:
        """`receivers` are those of the app's webhooks, if it takes any."""
        app[STOPPING] = self._stopping
        app.middlewares.insert(0, self._count)
        # Signatures are over the bytes as sent, so nothing is decompressed.
        runner = web.AppRunner(
            app, access_log=None, auto_decompress=False, shutdown_timeout=_LAST_WRITE_SECONDS
        )
        await runner.setup()
        self._runners.append(runner)
        protocol = cast("Callable[[], asyncio.Protocol]", runner.server)
        if receivers:
            protocol = partial(DirectConnection, receivers, protocol, self._direct, self._stopping)
        try:
            server = await asyncio.get_running_loop().create_server(
                protocol, *address, backlog=1024
            )
        except OSError as error:
            where = f"{address.host}:{address.port}"
            raise BadInputError(f"cannot listen on {where}: {error.strerror}") from None
        self._servers.append(server)
        return "http://{}:{}".format(*server.sockets[0].getsockname()[:2])

    async def __aexit__(self, *_: object) -> None:
        self._stopping.set()
        for server in self._servers:
            server.close()
        deadline = time.monotonic() + DRAIN_SECONDS
        while self._is_busy() and time.monotonic() < deadline:  # noqa: ASYNC110 (cheapest per request)
            await asyncio.sleep(0.02)
        for connection in list(self._direct):
            connection.close()
        await asyncio.gather(*(runner.cleanup() for runner in self._runners))

    def _is_busy(self) -> bool:
        return bool(self._in_flight) or any(each.is_in_flight for each in self._direct)

    @web.middleware
    async def _count(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._in_flight += 1
        try:
            response = await handler(request)
        finally:
            self._in_flight -= 1
        if self._stopping.is_set():
            response.force_close()
        return response
