"""Both providers' HTTP APIs on a free loopback port."""

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from simulator.adyen import reports
from simulator.adyen.account import AdyenAccount
from simulator.adyen.notifications import basic_auth
from simulator.adyen.settlement import REPORTS_PATH
from simulator.stripe import api
from simulator.stripe.account import StripeAccount
from simulator.stripe.api import Query, StripeError
from simulator.webhooks import Json


class Server:
    """`async with Server(...) as base_url`. The switches may be flipped while it runs."""

    def __init__(self, *accounts: StripeAccount | AdyenAccount) -> None:
        self.down = False
        self.throttle_every = 0  # Answer every n-th request with 429.
        self.forbidden: set[str] = set()  # Stripe resources the key may not read, like "disputes".
        self.requests = 0
        self._stripe = {a.api_key: a for a in accounts if isinstance(a, StripeAccount)}
        self._adyen = {
            a.profile.merchant_account: a for a in accounts if isinstance(a, AdyenAccount)
        }
        app = web.Application(middlewares=[self._apply_switches])
        app.router.add_get("/v1/{resource}", self._get_from_stripe)
        app.router.add_get("/v1/{resource}/{id}", self._get_from_stripe)
        app.router.add_get(REPORTS_PATH + "/{merchant_account}/{name}", self._get_adyen_report)
        self._runner = web.AppRunner(app, access_log=None)

    async def __aenter__(self) -> str:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        base_url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        for account in self._adyen.values():
            account.profile.reports_url = base_url
        return base_url

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    @web.middleware
    async def _apply_switches(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self.requests += 1
        try:
            if self.down:
                raise StripeError(503, "The service is unavailable.")
            if self.throttle_every and self.requests % self.throttle_every == 0:
                raise StripeError(429, "Request rate limit exceeded.", code="rate_limit")
            return await handler(request)
        except StripeError as error:
            return _json(error.body, error.status)

    async def _get_from_stripe(self, request: web.Request) -> web.Response:
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        if scheme != "Bearer" or key not in self._stripe:
            raise StripeError(401, "Invalid API Key provided.")
        account, resource = self._stripe[key], request.match_info["resource"]
        wanted = request.headers.get("Stripe-Account", account.profile.account_id)
        if wanted in account.connected:
            account = account.connected[wanted]
        elif wanted != account.profile.account_id:
            message = f"The provided key does not have access to account '{wanted}'."
            raise StripeError(403, message, code="account_invalid")
        if resource in self.forbidden:
            message = (
                "The provided key does not have the required permissions for this endpoint. Having "
                f"the 'rak_{resource.removesuffix('s')}_read' permission would allow this request."
            )
            raise StripeError(403, message)
        query = Query(request.query.items())
        return _json(api.get(account, resource, request.match_info.get("id"), query))

    async def _get_adyen_report(self, request: web.Request) -> web.Response:
        account = self._adyen.get(request.match_info["merchant_account"])
        if account is None or not (
            request.headers.get("X-API-Key") == account.api_key
            or request.headers.get("Authorization") == basic_auth(account.report_login)
        ):
            raise web.HTTPUnauthorized
        report = reports.by_name(account, request.match_info["name"])
        if report is None:
            raise web.HTTPNotFound
        return web.Response(body=report, content_type="text/csv")


def _json(body: Json, status: int = 200) -> web.Response:
    encoded = msgspec.json.encode(body)
    return web.Response(body=encoded, status=status, content_type="application/json")
