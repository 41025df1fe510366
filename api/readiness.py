"""/readyz, for load balancers and containers' health checks."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web

from api.problems import unavailable
from db.pool import UNAVAILABLE, Pool

Hindrance = Callable[[], Awaitable[str | None]]
_TIMEOUT_SECONDS = 3


def probe_app(pool: Pool, hindrance: Hindrance) -> web.Application:
    """For a process that serves nothing else."""
    app = web.Application()
    app.add_routes([readyz(pool, hindrance)])
    return app


def readyz(pool: Pool, hindrance: Hindrance | None = None) -> web.RouteDef:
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
