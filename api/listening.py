"""The sockets of a process, and stopping without dropping a request."""

import asyncio
import time
from typing import NamedTuple, Self

from aiohttp import web
from aiohttp.typedefs import Handler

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
        self._stopping = asyncio.Event()
        self._in_flight = 0

    async def __aenter__(self) -> Self:
        return self

    async def open(self, app: web.Application, address: Address) -> str:
        app[STOPPING] = self._stopping
        app.middlewares.insert(0, self._count)
        # Signatures are over the bytes as sent, so nothing is decompressed.
        runner = web.AppRunner(
            app, access_log=None, auto_decompress=False, shutdown_timeout=_LAST_WRITE_SECONDS
        )
        await runner.setup()
        self._runners.append(runner)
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
