"""Payments, refunds, captures, cancels and balances."""

import asyncio
import functools
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from aiohttp import web

from api.listening import STOPPING
from api.v1 import payment_models as models
from api.v1.endpoints import Call, Handler, Input, Routes
from api.v1.problems import unavailable
from cells.routing import routed
from domain.access.roles import PAYERS
from domain.errors import BadInputError, NotFoundError
from domain.payment.requests import (
    FAILED,
    Request,
    RequestKind,
    RequestState,
    Search,
    customer_status,
)
from domain.payment.sellers import RefundChoices
from domain.text.duration import parse_duration
from services.payment import reading, requests

routes = Routes()
INTAKE = web.AppKey("payment intake", requests.PaymentIntake)
CHANGES = web.AppKey("request changes", reading.RequestWatcher)
V = TypeVar("V", bound=models.Outcome)
_KEY = "Idempotency-Key"
_LONGEST_WAIT_SECONDS = 30
_RESTORED = (
    "The database has been restored, and nothing is sent until an operator accepts that. "
    "Try again later, with the same Idempotency-Key."
)


def _unless_restored(handler: Handler, *, refuses_all: bool) -> Handler:
    """Until a restore is accepted, an unknown id or key may be one that the restore lost."""

    @functools.wraps(handler)
    async def guarded(call: Call) -> Any:
        witness = call.runtime.witness
        if not (refuses_all and await witness.is_held()):
            try:
                return await handler(call)
            except NotFoundError:
                if not await witness.is_held():
                    raise
        return unavailable("restore_not_accepted", _RESTORED)

    return guarded


def _get(path: str) -> Callable[[Handler], Handler]:
    register = routes.get(path, query=models.Wait)
    return lambda handler: register(_unless_restored(handler, refuses_all=False))


def _post(path: str, body: type[Input]) -> Callable[[Handler], Handler]:
    register = routes.post(path, PAYERS, body=body, status=202, required_headers=(_KEY,))
    return lambda handler: register(_unless_restored(handler, refuses_all=True))


@_post("/v1/payments", models.NewPayment)
async def create_payment(call: Call) -> models.PaymentSummary:
    """Ask for a payment. The same key and body give the same payment, and another body 409."""
    asked, key = call.json(models.NewPayment), _idempotency_key(call)
    connection, _ = requests.calls_of(call.runtime, asked.connection)
    owner = asked.merchant or call.holder.merchant or connection.settings.default_merchant
    if not call.holder.may_see(owner):
        raise BadInputError("no merchant has that id", field="merchant")
    request = Request(
        "",
        RequestKind.PAYMENT,
        owner,
        asked.connection,
        asked.amount,
        asked.currency,
        payment_method=asked.payment_method,
        customer_ref=asked.customer_ref,
        return_url=asked.return_url,
        expires_at=asked.expires_at,
        flow=asked.flow,
        application_fee=asked.application_fee,
    )
    body = vars(asked) | {"merchant": owner}
    for name in ("flow", "application_fee"):
        if body[name] is None:
            del body[name]  # so that a retry from before these fields has the same fingerprint
        elif call.holder.merchant:
            raise BadInputError("a merchant's key cannot choose this", field=name)
    accepted = await call.request.app[INTAKE].accept(request, key, body)
    return models.PaymentSummary(**_summary(accepted))


@_get("/v1/payments/{id}")
async def read_payment(call: Call) -> models.PaymentView:
    """A payment, by our id or the provider's. With `wait`, as soon as it stops processing."""

    async def read() -> tuple[str, models.PaymentView]:
        found = await _find(call)
        request, modifications = await routed(reading.requests_of)(call.runtime, found)
        figures = ("authorized", "captured", "refunded", "disputed", "fee")
        return request.id, models.PaymentView(
            **_summary(request),
            **{name: found.position.get(name, 0) for name in figures},
            action=request.action if request.state == RequestState.REQUIRES_ACTION else None,
            modifications=[_modification(each) for each in modifications],
        )

    return await _when_decided(call, read)


@_get("/v1/refunds/{id}")
async def read_modification(call: Call) -> models.ModificationView:
    """A refund, capture or cancel. With `wait`, as soon as it stops processing."""

    async def read() -> tuple[str, models.ModificationView]:
        request = await routed(reading.modification)(call.runtime, call.path("id"), call.holder)
        return request.id, _modification(request)

    return await _when_decided(call, read)


async def _when_decided(call: Call, read: Callable[[], Awaitable[tuple[str, V]]]) -> V:
    wait = parse_duration(call.query(models.Wait).wait).total_seconds()
    deadline = time.monotonic() + min(wait, _LONGEST_WAIT_SECONDS)
    watched = call.path("id")
    while True:
        with call.request.app[CHANGES].watching(watched) as changed:
            watched, view = await read()
            left = deadline - time.monotonic()
            if view.status != "processing" or left <= 0 or call.request.app[STOPPING].is_set():
                return view
            with suppress(TimeoutError):  # a notification can be lost, so look every second
                await asyncio.wait_for(changed.wait(), min(left, 1))


@routes.get("/v1/payments", query=models.PaymentSearch)
async def search_payments(call: Call) -> models.PaymentPage:
    """Payments that were asked for here or, by `reference`, an order's. Newest first."""
    query = call.query(models.PaymentSearch)
    if query.merchant and not call.holder.may_see(query.merchant):
        return models.PaymentPage(payments=[], next=None)
    which = Search(**query.model_dump(include=set(Search._fields)))._replace(
        merchant=call.holder.merchant or query.merchant,
        min_amount=query.amount or query.min_amount,
        max_amount=query.amount or query.max_amount,
    )
    if query.reference:
        found = await routed(reading.with_reference)(call.runtime, query.reference, which)
    else:
        found = await routed(reading.search)(call.runtime, which, query.limit + 1)
    page = [models.PaymentSummary(**_summary(request)) for request in found[: query.limit]]
    return models.PaymentPage(
        payments=page, next=page[-1].payment_id if found[query.limit :] else None
    )


@_post("/v1/payments/{id}/refunds", models.Refund)
async def refund(call: Call) -> models.ModificationView:
    """Refund part of a payment, or all that is left. Pending refunds count against what is left."""
    asked, key = call.json(models.Refund), _idempotency_key(call)
    is_operators = not call.holder.merchant
    choices = RefundChoices(asked.reverse_transfer, asked.refund_application_fee, is_operators)
    found, kind = await _find(call), RequestKind.REFUND
    made = await routed(requests.modify)(call.runtime, found, kind, asked.amount, key, choices)
    return _modification(made)


@_post("/v1/payments/{id}/capture", models.Modification)
async def capture(call: Call) -> models.ModificationView:
    """Capture part of an authorisation, or all that is left."""
    return await _modify(call, RequestKind.CAPTURE, call.json(models.Modification).amount)


@_post("/v1/payments/{id}/cancel", models.Cancellation)
async def cancel(call: Call) -> models.ModificationView:
    """Release an authorisation that has not been captured."""
    call.json(models.Cancellation)
    return await _modify(call, RequestKind.CANCEL, None)


@_post("/v1/payments/{id}/details", models.ActionDetails)
async def details(call: Call) -> models.ModificationView:
    """Finish a payment's `action`, such as 3-D Secure at Adyen. Then read the payment again."""
    given, key = call.json(models.ActionDetails), _idempotency_key(call)
    payment = (await _find(call)).request
    return _modification(
        await routed(requests.submit_details)(call.runtime, payment, given.details, key)
    )


async def _modify(call: Call, kind: RequestKind, amount: int | None) -> models.ModificationView:
    key = _idempotency_key(call)
    return _modification(
        await routed(requests.modify)(call.runtime, await _find(call), kind, amount, key)
    )


@routes.get("/v1/merchants/{id}/balance")
async def read_balance(call: Call) -> models.Balances:
    """What a merchant is owed, in each currency."""
    owner = call.path("id")
    call.require_merchant(owner, "merchant")
    rows = await routed(reading.balances)(call.runtime, owner)
    return models.Balances(merchant=owner, balances=[models.Balance(**row) for row in rows])


def _idempotency_key(call: Call) -> str:
    key = call.request.headers.get(_KEY, "").strip()
    if not 0 < len(key) <= 255:
        message = f"the header {_KEY} is required, and has at most 255 characters"
        raise BadInputError(message, field=_KEY, code="invalid")
    return key


async def _find(call: Call) -> reading.FoundPayment:
    return await routed(reading.find)(call.runtime, call.path("id"), call.holder)


def _outcome(request: Request, provider_ref: str | None) -> dict[str, Any]:
    return {
        "state": request.state,
        "status": customer_status(request.state),
        "amount": request.amount,
        "currency": request.currency,
        "provider_ref": provider_ref,
        "failure_code": request.code if request.state in FAILED else None,
        "created_at": request.created_at,
    }


def _summary(request: Request) -> dict[str, Any]:
    return _outcome(request, request.payment_ref) | {
        "payment_id": request.id,
        "merchant": request.merchant,
        "connection": request.connection,
        "customer_ref": request.customer_ref,
        "expires_at": request.expires_at,
    }


def _modification(request: Request) -> models.ModificationView:
    return models.ModificationView(
        id=request.id,
        kind=request.kind,
        payment_id=request.parent or request.payment_ref,
        refund_id=request.id if request.kind == RequestKind.REFUND else None,
        **_outcome(request, request.provider_ref),
    )
