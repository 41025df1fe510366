"""/readyz, for load balancers and containers' health checks."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from aiohttp import web

from api.v1.problems import unavailable
from cells.group import runtimes_of
from services.operations.readiness import WriteCheck
from services.runtime import Runtime

WhyNotReady = Callable[[], Awaitable[str | None]]


def probe_app(runtime: Runtime, why_not_ready: WhyNotReady) -> web.Application:
    """For a process that serves nothing else."""
    app = web.Application()
    app.add_routes([readyz(dict.fromkeys(runtimes_of(runtime), why_not_ready))])
    return app


def readyz(others: Mapping[Runtime, WhyNotReady]) -> web.RouteDef:
    """For each database, what else may keep this process from its work.

    With cells it is ready while any is, or one outage would take it from all. The rest are named.
    """
    writes = {each: WriteCheck(each) for each in others}

    async def why_not(runtime: Runtime) -> str | None:
        why = await writes[runtime].why_not_ready() or await others[runtime]()
        return f"Cell {runtime.settings.cell}: {why}" if why and runtime.settings.cells else why

    async def ready(request: web.Request) -> web.Response:
        reasons = [why for why in await asyncio.gather(*map(why_not, others)) if why]
        if len(reasons) == len(others):
            return unavailable("not_ready", " ".join(reasons))
        return web.Response(text="".join(f"{line}\n" for line in ("ready", *reasons)))

    return web.get("/readyz", ready)
