"""The HTTP application and its process."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog
from aiohttp import web

from activities.intake import Intake
from activities.requests import PaymentIntake
from activities.runtime import Runtime
from api import gate, outgoing, payment, settlement, splits
from api.delivery import MAX_BODY_BYTES, Door
from api.endpoints import Guard
from api.problems import unavailable
from db import request as request_db
from db.listener import Listener
from db.pool import UNAVAILABLE
from domain.errors import BadInputError

log = structlog.get_logger()
_READY_TIMEOUT_SECONDS = 3
ENDPOINTS = [
    *gate.ENDPOINTS,
    *payment.ENDPOINTS,
    *outgoing.ENDPOINTS,
    *settlement.ENDPOINTS,
    *splits.ENDPOINTS,
]


def build_app(runtime: Runtime, intake: Intake, changes: Listener) -> web.Application:
    async def ready(request: web.Request) -> web.Response:
        try:
            async with asyncio.timeout(_READY_TIMEOUT_SECONDS):
                await runtime.pool.execute("SELECT FROM deliveries LIMIT 0")
        except UNAVAILABLE:
            return unavailable("not_ready", "The database cannot be reached.")
        return web.Response(text="ready\n")

    app = web.Application(client_max_size=MAX_BODY_BYTES + 1)
    app[payment.INTAKE], app[payment.CHANGES] = PaymentIntake(runtime), changes
    app.router.add_post("/webhooks/{connection}", Door(runtime, intake).receive)
    app.add_routes(map(Guard(runtime).route, ENDPOINTS))
    app.router.add_get("/readyz", ready)
    return app


@asynccontextmanager
async def serving(runtime: Runtime, host: str, port: int) -> AsyncIterator[str]:
    """Yields the address. On leaving, requests in hand are committed and answered first."""
    intake, changes = Intake(runtime.pool), Listener(runtime.url, request_db.CHANNEL)
    # Signatures are over the bytes as sent, so nothing is decompressed.
    runner = web.AppRunner(
        build_app(runtime, intake, changes),
        access_log=None,
        auto_decompress=False,
        shutdown_timeout=8,
    )
    await runner.setup()
    helpers = [asyncio.create_task(helper) for helper in (changes.listen(), intake.keep_counting())]
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except OSError as error:
            raise BadInputError(f"cannot listen on {host}:{port}: {error.strerror}") from None
        yield "http://{}:{}".format(*runner.addresses[0][:2])
    finally:
        await runner.cleanup()
        for helper in helpers:
            helper.cancel()
        await asyncio.gather(*helpers, return_exceptions=True)


async def run_server(runtime: Runtime, host: str, port: int) -> None:
    """Until cancelled."""
    await runtime.prepare()
    async with serving(runtime, host, port) as address:
        log.info("api_started", address=address)
        await runtime.follow_settings()
