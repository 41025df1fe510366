"""Both providers' HTTP APIs on a free loopback port."""

import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack
from functools import partial
from urllib.parse import parse_qsl

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from simulator.adyen import reports
from simulator.adyen.account import AdyenAccount
from simulator.adyen.checkout import Checkout
from simulator.adyen.dialect import AdyenError
from simulator.adyen.notifications import basic_auth
from simulator.adyen.settlement import REPORTS_PATH
from simulator.calls.books import CallBooks
from simulator.calls.courier import Courier
from simulator.calls.desk import Desk
from simulator.calls.faults import CallFaults, Kind
from simulator.calls.jobs import ApiError, Job, Operation, Reply
from simulator.clock import DAY
from simulator.stripe import api, permissions
from simulator.stripe.account import StripeAccount
from simulator.stripe.api import Query, StripeError
from simulator.stripe.dialect import StripeDialect
from simulator.stripe.forms import Form
from simulator.stripe.payments import Payments
from simulator.webhooks import Json

_STRIPE_CALLS: dict[str, Operation] = {
    "/v1/{resource:payment_intents}": "payment",
    "/v1/{resource:payment_intents}/{id}/capture": "capture",
    "/v1/{resource:payment_intents}/{id}/cancel": "cancel",
    "/v1/{resource:refunds}": "refund",
}
_ADYEN_CALLS: dict[str, Operation] = {
    "/v71/payments": "payment",
    "/v71/payments/details": "details",
    "/v71/payments/{id}/captures": "capture",
    "/v71/payments/{id}/cancels": "cancel",
    "/v71/payments/{id}/refunds": "refund",
    "/v71/payments/{id}/reversals": "reversal",
    "/v71/cancels": "technical_cancel",
}


class Server:
    """`async with Server(...) as base_url`. The switches may be flipped while it runs."""

    def __init__(self, *accounts: StripeAccount | AdyenAccount, seed: int = 0) -> None:
        self.down = False
        self.throttle_every = 0  # Answer every n-th request with 429.
        self.search_lag_seconds = 0.0
        self.key_lifetime_seconds: float | None = None  # None: a day at Stripe, a week at Adyen.
        self.calls_at: int | None = None  # The time at which calls take effect. None: now.
        self.requests = 0
        self.requests_by_seller = Counter[str]()  # by `Stripe-Account`, which may be empty
        self.faults = CallFaults(seed)
        self.books = CallBooks()
        self._stripe = {a.api_key: a for a in accounts if isinstance(a, StripeAccount)}
        self._adyen = {
            a.profile.merchant_account: a for a in accounts if isinstance(a, AdyenAccount)
        }
        self._payments: dict[StripeAccount, Payments] = {}
        self._checkouts = {a: Checkout(a, self.books, self._now) for a in self._adyen.values()}
        self._courier = Courier()
        self._desk = Desk(self.faults, self.books, self._courier)
        self._open = AsyncExitStack()
        app = web.Application(middlewares=[_answer_errors])
        for path, operation in _STRIPE_CALLS.items():
            app.router.add_post(path, partial(self._call_stripe, operation))
        for path, operation in _ADYEN_CALLS.items():
            app.router.add_post(path, partial(self._call_adyen, operation))
        for path in ("/v1/{resource:checkout/sessions}", "/v1/{resource:checkout/sessions}/{id}"):
            app.router.add_get(path, self._get_from_stripe)
        app.router.add_get("/v1/{resource}/search", self._search_stripe)
        app.router.add_get("/v1/{resource}", self._get_from_stripe)
        app.router.add_get("/v1/{resource}/{id}", self._get_from_stripe)
        app.router.add_get("/v1/{resource}/{id}/{part}", self._get_from_stripe)
        app.router.add_get(REPORTS_PATH + "/{merchant_account}/{name}", self._get_adyen_report)
        # This runs once no more calls can come, and before the runner waits for those in hand.
        app.on_shutdown.append(lambda _: self._desk.close())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)

    async def __aenter__(self) -> str:
        await self._open.enter_async_context(self._courier.running())
        await self._runner.setup()
        self._open.push_async_callback(self._runner.cleanup)
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        base_url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        for account in self._adyen.values():
            account.profile.reports_url = base_url
        return base_url

    async def __aexit__(self, *_: object) -> None:
        await self._open.aclose()

    def push_to(self, account: StripeAccount | AdyenAccount, url: str) -> None:
        """Push the account's webhooks from now on. Calling it again moves the retries too."""
        self._courier.route(account, url)

    def finish(self, reference: str, *, succeeds: bool = True) -> None:
        """Be the shopper or the bank that a payment in `requires_action` or `processing` awaits."""
        desks: list[Payments | Checkout] = [*self._payments.values(), *self._checkouts.values()]
        if not sum(desk.finish(reference, succeeds=succeeds) for desk in desks):
            raise ValueError(f"no payment with the reference {reference!r} is waiting")

    def details_for(self, reference: str, *, succeeds: bool = True) -> dict[str, str]:
        """What the shopper of an Adyen payment in `requires_action` brings back from the issuer."""
        for checkout in self._checkouts.values():
            if details := checkout.details_for(reference, succeeds=succeeds):
                return details
        raise ValueError(f"no payment with the reference {reference!r} needs details")

    @property
    def idle(self) -> bool:
        """Whether nothing is left to push or complete, short of a call to `finish`."""
        self._courier.collect()
        return not (self._desk.executions or self._courier.pushes)

    async def until_idle(self, timeout: float = 30) -> None:
        async with asyncio.timeout(timeout):
            while not self.idle:  # noqa: ASYNC110 - scripts add webhooks without any signal
                await asyncio.sleep(0.01)

    def _now(self) -> float:
        return self.calls_at or time.time()

    def _outage(self) -> Kind | None:
        self.requests += 1
        if self.down:
            return "unavailable"
        throttled = self.throttle_every and self.requests % self.throttle_every == 0
        return "throttle" if throttled else None

    def _admit_read(self) -> None:
        if outage := self._outage():
            dialect = StripeDialect()
            raise ApiError(dialect.throttled() if outage == "throttle" else dialect.unavailable())

    def _stripe_account(self, request: web.Request) -> StripeAccount:
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        if scheme != "Bearer" or key not in self._stripe:
            raise StripeError(401, "Invalid API Key provided.")
        account, resource = self._stripe[key], request.match_info["resource"]
        granted = account.permissions
        wanted = request.headers.get("Stripe-Account", account.profile.account_id)
        self.requests_by_seller[request.headers.get("Stripe-Account", "")] += 1
        if wanted in account.sellers.by_id:
            account = account.connected[wanted]
        elif wanted != account.profile.account_id:
            message = (
                f"The provided key does not have access to account '{wanted}' (or that account "
                "does not exist). Application access may have been revoked."
            )
            raise StripeError(403, message, code="account_invalid")
        if granted is not None:
            expand = Query(request.query.items()).all("expand")
            permissions.check(granted, resource, writes=request.method == "POST", expand=expand)
        return account

    def _stripe_payments(self, request: web.Request) -> Payments:
        """Made on first use, because an account may be connected while the server runs."""
        account = self._stripe_account(request)
        if account not in self._payments:
            self._payments[account] = Payments(account, self.books, self._now)
        return self._payments[account]

    async def _get_from_stripe(self, request: web.Request) -> web.Response:
        self._admit_read()
        account, resource = self._stripe_account(request), request.match_info["resource"]
        query, name = Query(request.query.items()), request.match_info.get("id")
        if name and (part := request.match_info.get("part")):
            listed = api.get_nested(account, resource, name, part, query, _version(request))
            return _respond(Reply(200, listed))
        return _respond(Reply(200, api.get(account, resource, name, query, _version(request))))

    async def _search_stripe(self, request: web.Request) -> web.Response:
        payments = self._stripe_payments(request)
        if request.match_info["resource"] != "payment_intents":
            raise StripeError(404, f"Unrecognized request URL (GET: {request.path}).")
        job = payments.search(
            Form(request.query.items(), _version(request)), self.search_lag_seconds
        )
        return await self._take(request, job, DAY)

    async def _call_stripe(self, operation: Operation, request: web.Request) -> web.Response:
        payments = self._stripe_payments(request)
        form = Form(parse_qsl(await request.text(), keep_blank_values=True), _version(request))
        key = request.headers.get("Idempotency-Key")
        job = payments.job(operation, request.match_info.get("id", ""), form, key)
        return await self._take(request, job, DAY)

    async def _call_adyen(self, operation: Operation, request: web.Request) -> web.Response:
        api_key = request.headers.get("X-API-Key")
        if all(account.api_key != api_key for account in self._adyen.values()):
            raise AdyenError(401, "000", "HTTP Status Response - Unauthorized", "security")
        try:
            body = msgspec.json.decode(await request.read(), type=Json)
        except msgspec.DecodeError as error:
            raise AdyenError(400, "702", str(error)) from None
        account = self._adyen.get(str(body.get("merchantAccount")))
        if operation == "details":
            own = [each for each in self._adyen.values() if each.api_key == api_key]
            account = next((each for each in own if self._checkouts[each].knows(body)), own[0])
        if account is None or account.api_key != api_key:
            raise AdyenError(403, "901", "Invalid Merchant Account", "security")
        key = request.headers.get("Idempotency-Key")
        job = self._checkouts[account].job(operation, request.match_info.get("id", ""), body, key)
        return await self._take(request, job, 7 * DAY)

    async def _take(self, request: web.Request, job: Job, key_seconds: float) -> web.Response:
        lifetime = self.key_lifetime_seconds
        reply = await self._desk.take(
            job,
            outage=self._outage(),
            key_seconds=key_seconds if lifetime is None else lifetime,
            connected=lambda: not (request.transport is None or request.transport.is_closing()),
        )
        if reply is None:
            if request.transport:
                request.transport.abort()
            return web.Response()  # It has nowhere to go.
        response = _respond(reply)
        if job.key:
            response.headers["Idempotency-Key"] = job.key
        return response

    async def _get_adyen_report(self, request: web.Request) -> web.Response:
        self._admit_read()
        account = self._adyen.get(request.match_info["merchant_account"])
        if account and request.headers.get("X-API-Key") == account.api_key:
            raise web.HTTPForbidden
        if account is None or not (
            request.headers.get("X-API-Key") == account.report_api_key
            or request.headers.get("Authorization") == basic_auth(account.report_login)
        ):
            raise web.HTTPUnauthorized
        report = reports.by_name(account, request.match_info["name"])
        if report is None:
            raise web.HTTPNotFound
        return web.Response(body=report, content_type="text/csv")


@web.middleware
async def _answer_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ApiError as error:
        return _respond(error.reply)


def _version(request: web.Request) -> str | None:
    return api.checked_version(request.headers.get("Stripe-Version"))


def _respond(reply: Reply) -> web.Response:
    body = msgspec.json.encode(reply.body)
    return web.Response(
        body=body, status=reply.status, headers=reply.headers, content_type="application/json"
    )
