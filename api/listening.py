"""The sockets of a process, and stopping without dropping a request."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple, Self, cast

from aiohttp import web

from domain.errors import BadInputError

# Answers a request ahead of the router and middlewares, or gives None.
Shortcut = Callable[[web.BaseRequest], Awaitable[web.Response] | None]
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
        self._stopping = asyncio.Event()
        self._in_flight = 0

    async def __aenter__(self) -> Self:
        return self

    async def open(
        self, app: web.Application, address: Address, shortcut: Shortcut | None = None
    ) -> str:
        app[STOPPING] = self._stopping
        # Signatures are over the bytes as sent, so nothing is decompressed.
        runner = web.AppRunner(
            app, access_log=None, auto_decompress=False, shutdown_timeout=_LAST_WRITE_SECONDS
        )
        await runner.setup()
        self._runners.append(runner)
        server = cast("web.Server", runner.server)
        server.request_handler = partial(self._count, server.request_handler, shortcut)
        try:
            await web.TCPSite(runner, *address, backlog=1024).start()
        except OSError as error:
            where = f"{address.host}:{address.port}"
            raise BadInputError(f"cannot listen on {where}: {error.strerror}") from None
        return "http://{}:{}".format(*runner.addresses[0][:2])

    async def __aexit__(self, *_: object) -> None:
        self._stopping.set()
        for site in [site for runner in self._runners for site in runner.sites]:
            await site.stop()
        deadline = time.monotonic() + DRAIN_SECONDS
        while self._in_flight and time.monotonic() < deadline:  # noqa: ASYNC110 (cheapest per request)
            await asyncio.sleep(0.02)
        await asyncio.gather(*(runner.cleanup() for runner in self._runners))

    async def _count(
        self,
        routed: Callable[[Any], Awaitable[web.StreamResponse]],
        shortcut: Shortcut | None,
        request: web.BaseRequest,
    ) -> web.StreamResponse:
        self._in_flight += 1
        try:
            response = await ((shortcut and shortcut(request)) or routed(request))
        finally:
            self._in_flight -= 1
        if self._stopping.is_set():
            response.force_close()
        return response
