"""The HTTP application and its process."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import cache, partial

import structlog
from aiohttp import web
from msgspec import json

from api import metrics
from api.console import build_console
from api.listening import Address, Listeners
from api.readiness import readyz
from api.v1 import (
    delivery,
    disputes,
    evidence,
    findings,
    gate,
    ledger,
    merchant,
    openapi,
    orders,
    outgoing,
    payment,
    payout,
    reconciliation,
    settlement,
    splits,
)
from api.v1.endpoints import TURNS, Guard
from api.v1.problems import unrouted_as_problems
from api.webhooks.receiver import MAX_BODY_BYTES, WebhookReceiver
from cells.group import in_each_cell, prepare_all, runtimes_of
from cells.routing import routed
from services.delivery.intake import Intake
from services.operations.alert_sending import keep_alerting
from services.operations.metrics import keep_tallying
from services.payment.reading import RequestWatcher
from services.payment.requests import PaymentIntake
from services.runtime import Runtime
from services.startup import follow_settings

log = structlog.get_logger()
_SUBJECTS = (
    gate,
    payment,
    outgoing,
    settlement,
    payout,
    reconciliation,
    findings,
    splits,
    orders,
    disputes,
    delivery,
    ledger,
    merchant,
    evidence,
    metrics,
)
ENDPOINTS = [endpoint for module in _SUBJECTS for endpoint in module.routes]


def _bare_app(intakes: Mapping[Runtime, Intake]) -> web.Application:
    """What every listener has."""
    app = web.Application(client_max_size=MAX_BODY_BYTES + 1, middlewares=[unrouted_as_problems])
    app.add_routes([readyz({each: intake.why_not_ready for each, intake in intakes.items()})])
    return app


def _main_app(
    runtime: Runtime, intakes: Mapping[Runtime, Intake], changes: RequestWatcher
) -> web.Application:
    async def contract(request: web.Request) -> web.Response:
        return web.Response(body=_contract(), content_type="application/json")

    app = _bare_app(intakes)
    app[payment.INTAKE], app[payment.CHANGES] = routed(PaymentIntake)(runtime), changes
    app[TURNS] = defaultdict(asyncio.Lock)
    app.add_routes(map(Guard(runtime).route, ENDPOINTS))
    app.router.add_get("/openapi.json", contract)
    app.add_subapp("/console", build_console(runtime))
    return app


@cache
def _contract() -> bytes:
    return json.encode(openapi.document(ENDPOINTS))


@asynccontextmanager
async def serving(
    runtime: Runtime, host: str, port: int, webhooks: Address | None = None
) -> AsyncIterator[str]:
    """Yields the main address. On leaving, requests in flight are committed and answered first.

    Webhooks go only to the `webhooks` address if given, so nothing else need face the internet.
    """
    intakes = {each: Intake(each) for each in runtimes_of(runtime)}
    changes = RequestWatcher(runtime)
    main = _main_app(runtime, intakes, changes)
    receiving = _bare_app(intakes) if webhooks else main
    receiver = WebhookReceiver(runtime, intakes)
    receiving.router.add_post("/webhooks/{connection}", receiver.routed)
    background: list[Callable[[Runtime], Awaitable[None]]] = [
        lambda cell: changes.listen(cell.url),
        lambda cell: intakes[cell].keep_counting(),
        keep_tallying,
        partial(keep_alerting, standby=True),
    ]
    tasks = [asyncio.create_task(in_each_cell(runtime, work)) for work in background]
    try:
        async with Listeners() as listeners:
            # First, so that the main listener's /readyz implies that both listen.
            if webhooks:
                await listeners.open(receiving, webhooks, receiver.shortcut)
            shortcut = None if webhooks else receiver.shortcut
            yield await listeners.open(main, Address(host, port), shortcut)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def run_server(runtime: Runtime, host: str, port: int, webhooks: Address | None) -> None:
    """Serve until cancelled."""
    await prepare_all(runtime)
    await asyncio.gather(*(each.witness.check(sends=False) for each in runtimes_of(runtime)))
    async with serving(runtime, host, port, webhooks) as address:
        log.info("api_started", address=address, webhooks=webhooks)
        await asyncio.gather(
            in_each_cell(runtime, follow_settings),
            in_each_cell(runtime, lambda cell: cell.witness.watch(sends=False)),
        )
