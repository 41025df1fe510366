"""The operators' web console, which is mounted at /console."""

from aiohttp import web

from api.console import (
    access,
    account,
    corrections,
    deliveries,
    disputes,
    findings,
    gate,
    oidc,
    operators,
    orders,
    overview,
    payment,
)
from api.console.cells import scoping
from api.console.guard import add_protections, guarded
from api.console.money import (
    bank,
    books,
    fees,
    journals,
    merchants,
    months,
    proof_of_cash,
    settlements,
    uploads,
)
from api.console.rendering import ASSETS, serve_asset
from services.runtime import Runtime

_ACCESS = (access, oidc, account, operators)
_MONEY = (books, merchants, months, journals, proof_of_cash, fees, settlements, bank, uploads)
_PAGES = (overview, findings, corrections, payment, orders, disputes, gate, deliveries, *_MONEY)
ROUTES = [route for module in (*_ACCESS, *_PAGES) for route in module.routes]


def build_console(runtime: Runtime) -> web.Application:
    app = web.Application(middlewares=scoping(runtime.settings))
    app[uploads.PENDING] = pending = uploads.PendingUploads()
    app.on_cleanup.append(pending.clear)
    app.on_response_prepare.append(add_protections)
    app.add_routes(web.get(f"/{name}", serve_asset) for name in ASSETS)
    app.add_routes(guarded(runtime, route) for route in [*ROUTES, access.ELSEWHERE])
    return app
