"""Accept a payment, refund, capture or cancel, and let an operator resolve one that is unknown."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from asyncpg import Record
from msgspec import json

from db import merchant
from db.access import audit
from db.ledger import payments
from db.payment import requests
from db.payment.requests import KeyedRequest
from db.postgres.pool import Db
from domain.errors import BadInputError, ConflictError
from domain.gate import Refusal
from domain.ledger.journals import HOUSE
from domain.ledger.position import Status
from domain.merchant.profile import Merchant
from domain.money import with_currency
from domain.payment.requests import FINAL, Request, RequestKind, RequestState, id_for_key
from domain.payment.sellers import RefundChoices, check_refund
from providers.calls import Calls
from services.archive.requests import by_key
from services.archive.retired import about_payment, recall, recall_one
from services.delivery.apply import follow_request
from services.gate.check import check_payout
from services.group_commit import GroupCommit
from services.payment import sellers, sweeps
from services.payment.house_keys import Claim
from services.payment.reading import FoundPayment
from services.payment.transitions import change_state, lock_with_connection
from services.runtime import ProviderConnection, Runtime

_OVERDRAWN = "overdrawn"
_DEFAULTS = RefundChoices()


def _digest(idempotency_key: str) -> bytes:
    return sha256(idempotency_key.encode(errors="replace")).digest()


def _keyed(
    runtime: Runtime, request: Request, idempotency_key: str, body: object, *, manual: bool = False
) -> KeyedRequest:
    """Gives the request its id. `body` is hashed, to notice a key reused for another request."""
    key = _digest(idempotency_key)
    installation = runtime.witness.installation
    request.id = id_for_key(installation, request.merchant, key, manual_capture=manual)
    fingerprint = sha256(json.encode([request.kind, body], order="deterministic")).digest()
    return KeyedRequest(request, key, fingerprint)


def calls_of(runtime: Runtime, name: str) -> tuple[ProviderConnection, Calls]:
    connection = runtime.connections.get(name)
    if connection is None or connection.adapter.calls is None:
        raise BadInputError(
            "no connection of that name has an API key to call with", field="connection"
        )
    return connection, connection.adapter.calls


async def _earlier_request(db: Db, runtime: Runtime, new: KeyedRequest) -> Request | None:
    archive = runtime.settings.archive
    earlier = await by_key(db, archive, new.request.merchant, new.idempotency_key or b"")
    if earlier and earlier.fingerprint != new.fingerprint:
        raise _key_reused()
    return earlier.request if earlier else None


def _key_reused() -> ConflictError:
    return ConflictError(
        "this Idempotency-Key was used for a different request",
        field="Idempotency-Key",
        code="idempotency_conflict",
    )


async def check_key_unused(runtime: Runtime, merchant_id: str, key: str) -> None:
    """For a request that goes to another cell, and so differs from any that had its key here."""
    async with runtime.pool.acquire() as db:
        if await by_key(db, runtime.settings.archive, merchant_id, _digest(key)):
            raise _key_reused()


class PaymentIntake:
    """Commits the request and nothing else: it waits for neither the provider nor Temporal."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._commits = GroupCommit(runtime.pool, requests.add)

    async def accept(
        self, request: Request, key: str, body: dict[str, Any], claim: Claim | None = None
    ) -> Request:
        """`claim` says whether the key is this cell's. A request that is refused claims none."""
        runtime, capture = self._runtime, body["capture"]
        new = _keyed(runtime, request, key, body, manual=capture == "manual")
        connection, calls = calls_of(runtime, request.connection)
        request.account = calls.account_for(request, capture)
        if request.flow or request.application_fee is not None:
            async with runtime.pool.acquire() as db:
                request.account = await sellers.account_for(db, connection, request)
        request.created_at = now = runtime.now()
        request.expires_at = request.expires_at or now + runtime.settings.requests.default_expiry
        is_ours = claim is None or await claim(_digest(key))
        # After a restore, a payment may have retired with this id as its reference and no request.
        # The first round then only brings it back.
        for _ in range(2):
            # Another request in the same commit may have had the same key, and so the same id.
            if is_ours and (await self._commits.submit(new, 0)).get(request.id) == new.fingerprint:
                return request
            async with runtime.pool.acquire() as db:
                if earlier := await _earlier_request(db, runtime, new):
                    return earlier
        if not is_ours:
            raise _key_reused()
        raise BadInputError("no merchant has that id", field="merchant")


async def submit_details(
    runtime: Runtime, parent: Request | None, details: Mapping[str, str], key: str
) -> Request:
    """What a customer brings back from an action, such as 3-D Secure, is sent as a request too."""
    no_action = ConflictError("the payment is not waiting for the customer", code="no_action")
    if parent is None:
        raise no_action
    _, calls = calls_of(runtime, parent.connection)
    request = _child_of(parent, RequestKind.DETAILS, parent.amount)
    request.expires_at, request.created_at = parent.expires_at, runtime.now()
    new = _keyed(runtime, request, key, [parent.id, details])
    async with about_payment(runtime, parent.id, parent.connection) as db:
        parent = await requests.lock(db, parent.id)
        if earlier := await _earlier_request(db, runtime, new):
            return earlier
        if parent.state != RequestState.REQUIRES_ACTION:
            raise no_action
        request.call = calls.prepare_details(parent, details)
        if not await requests.add(db, [new]):  # another request took the same key just now
            return await _earlier_request(db, runtime, new) or request
        await requests.save(db, request)
    return request


def _child_of(parent: Request, kind: RequestKind, amount: int) -> Request:
    about = (parent.merchant, parent.connection, amount, parent.currency)
    return Request("", kind, *about, parent=parent.id, account=parent.account)


async def modify(
    runtime: Runtime,
    found: FoundPayment,
    kind: RequestKind,
    amount: int | None,
    key: str,
    choices: RefundChoices = _DEFAULTS,
) -> Request:
    """The amount defaults to all that is left. A refund passes the gate now and when sent."""
    position, parent = found.position, found.request
    chosen = choices.reverse_transfer, choices.refund_application_fee
    asked = [amount] if chosen == (None, None) else [amount, *chosen]
    if parent and not (position and parent.state == RequestState.APPROVED):
        # After a restore, a payment can be unknown again although its refund has been sent.
        body = [parent.connection, parent.payment_ref, *asked]
        retry = _keyed(runtime, _child_of(parent, kind, amount or 0), key, body)
        async with runtime.pool.acquire() as db:
            if earlier := await _earlier_request(db, runtime, retry):
                return earlier
        raise ConflictError("the payment is not approved", code="not_approved")
    request = Request(
        "",
        kind,
        position["merchant"],
        position["connection"],
        amount or 0,
        position["currency"],
        parent=parent.id if parent else None,
        payment_ref=position["provider_ref"],
        account=position["account"],
        created_at=runtime.now(),
        reverse_transfer=choices.reverse_transfer,
        refund_application_fee=choices.refund_application_fee,
    )
    new = _keyed(runtime, request, key, [request.connection, request.payment_ref, *asked])
    try:
        async with runtime.transaction() as db:
            return await _add_modification(db, runtime, new, choices)
    except ConflictError as error:
        if error.code == _OVERDRAWN:
            await sweeps.alert_of_refusal(runtime, request)
        raise


async def is_held(db: Db, runtime: Runtime, refund: Request) -> bool:
    policy, ref = runtime.settings.policy, refund.payment_ref or ""
    return (await check_payout(db, policy, ref, refund.connection)).refusal is Refusal.HELD


async def _add_modification(
    db: Db, runtime: Runtime, new: KeyedRequest, choices: RefundChoices
) -> Request:
    request = new.request
    await recall(db, runtime.settings.archive, request.connection, [request.payment_ref or ""])
    # One at a time for each merchant, so that two refunds cannot both spend the same balance.
    owner = await merchant.lock(db, request.merchant)
    if earlier := await _earlier_request(db, runtime, new):
        return earlier
    room = await requests.room_for(db, request.connection, request.payment_ref or "")
    _fit_amount(request, room)
    connection = runtime.connection(request.connection)
    if (calls := connection.adapter.calls) is None:
        raise ConflictError(
            "the payment's connection has no API key to call with", code="no_api_key"
        )
    calls.account_for(request, None)
    if request.kind == RequestKind.REFUND:
        if await is_held(db, runtime, request):
            raise ConflictError("an open finding holds this payment", code="held")
        call = await sellers.seller_call(db, connection, request)
        check_refund(request, call, is_operators=choices.is_operators)
        is_direct = bool(request.account) and connection.adapter.has_connected_accounts
        # Where the provider takes the money from the seller, none of it is owed to us.
        # An operator who forgoes that has chosen to lend it.
        is_waived = call.leaves_transfer and choices.is_operators
        if not (call.reverse_transfer or is_direct or is_waived):
            _check_limit(request, owner, room)
    if not await requests.add(db, [new]):  # a payment took the same key just now
        return await _earlier_request(db, runtime, new) or request
    return request


def _check_limit(refund: Request, owner: Merchant | None, room: Record) -> None:
    # The house's money is our own, so it has a limit only where one is set.
    unset = None if refund.merchant == HOUSE else 0
    limit = owner.negative_limit.get(refund.currency, unset) if owner else 0
    most = room["available"] + room["reserve"] + (limit or 0)
    if limit is not None and refund.amount > most:
        allowed = with_currency(max(0, most), refund.currency)
        why = f"the merchant's balance and negative limit allow a refund of {allowed} at most"
        raise ConflictError(why, field="amount", code=_OVERDRAWN)


def _fit_amount(request: Request, room: Record) -> None:
    is_open = room["status"] not in (Status.VOIDED, Status.EXPIRED)
    if request.kind == RequestKind.REFUND:
        left = room["refundable"] - room["refunding"]
    else:
        left = room["authorized"] - room["captured"] - room["capturing"] if is_open else 0
    if request.kind == RequestKind.CANCEL and (room["captured"] or room["capturing"]):
        raise ConflictError("the payment has been captured, so refund it instead", code="captured")
    request.amount = request.amount or left
    request.captured_before = room["captured"] + room["capturing"]
    if not 0 < request.amount <= left:
        why = f"{with_currency(max(0, left), request.currency)} is left to {request.kind}"
        raise ConflictError(why, field="amount", code="amount_too_large")


async def resolve(
    runtime: Runtime, request_id: str, person: str, note: str, provider_ref: str | None
) -> Request:
    """Record what a person found at the provider: `provider_ref`, or that it never happened.

    This books no money. A request is approved only once the ledger has the provider's own record.
    """
    if not person.strip() or not note.strip():
        raise BadInputError("a resolution needs the name of a person and a note")
    async with about_payment(runtime, provider_ref or "") as db:
        await recall_one(db, runtime.settings.archive, request_id)
        request = await lock_with_connection(db, await requests.get(db, request_id))
        if request.state in (*FINAL, RequestState.RECEIVED) or request.call_deadline:
            raise ConflictError(
                f"it is {request.state} or being sent, so there is nothing to resolve"
            )
        if provider_ref:
            await _link(db, request, provider_ref)
        else:
            reversing = request.state == RequestState.REVERSAL_PENDING
            state = RequestState.REVERSED if reversing else RequestState.DECLINED
            await change_state(db, request, state, "resolved_by_operator")
        await follow_request(db, runtime.connection(request.connection), request)
        request = await requests.lock(db, request_id)
        if provider_ref and request.state not in (*FINAL, RequestState.REVERSAL_PENDING):
            raise ConflictError(
                f"the ledger has no outcome of {provider_ref} yet: run `heal` first",
                code="not_booked",
            )
        detail = {"request": request_id, "state": request.state, "provider_ref": provider_ref}
        await audit.write(db, person, "request_resolved", detail | {"note": note})
    return request


async def _link(db: Db, request: Request, provider_ref: str) -> None:
    if request.kind != RequestKind.PAYMENT:
        request.provider_ref = provider_ref
    elif positions := await payments.find(db, provider_ref, request.connection):
        position, ref = positions[0], positions[0]["provider_ref"]
        related = await requests.of_payment(db, request.connection, ref, None)
        if any(each.kind == RequestKind.PAYMENT and each.id != request.id for each in related):
            raise ConflictError("that payment belongs to another request")
        if (position["authorized"], position["currency"]) != (request.amount, request.currency):
            raise ConflictError("that payment is for another amount")
        request.payment_ref = ref
    await requests.save(db, request)
