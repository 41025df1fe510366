"""/readyz, for load balancers and containers' health checks."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web

from api.problems import unavailable
from db.pool import UNAVAILABLE, Pool

_TIMEOUT_SECONDS = 3


def readyz(pool: Pool, hindrance: Callable[[], Awaitable[str | None]] | None = None) -> web.RouteDef:
    """`hindrance` names whatever else, besides Postgres, keeps this process from its work."""

    async def ready(request: web.Request) -> web.Response:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                await pool.execute("SELECT FROM deliveries LIMIT 0")
        except UNAVAILABLE:
            return unavailable("not_ready", "The database cannot be reached.")
        if hindrance and (why := await hindrance()):
            return unavailable("not_ready", why)
        return web.Response(text="ready\n")

    return web.get("/readyz", ready)
