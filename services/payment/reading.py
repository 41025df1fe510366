"""Read payments, their requests and merchants' balances."""

from dataclasses import dataclass
from typing import Any

from db import merchant
from db.ledger import payments
from db.payment import requests
from db.postgres.listener import Listener
from db.postgres.pool import Db
from domain.access.roles import KeyHolder
from domain.errors import NotFoundError
from domain.payment.outcomes import STATE_BY_STATUS
from domain.payment.requests import FINAL, Request, RequestKind, RequestState, Search, as_request_id
from services.archive import requests as anywhere
from services.archive.retired import about_payment, recall
from services.database import Database, streaming, transactional
from services.orders.story import payments_with_reference

_MOST_OF_ONE_REFERENCE = 500
list_unresolved = streaming(requests.unresolved)
search = anywhere.search


class RequestWatcher(Listener):
    """Wakes whoever is watching a request's id, each time that request is saved."""

    def __init__(self, database: Database) -> None:
        super().__init__(database.url, requests.CHANNEL)


@dataclass(frozen=True)
class FoundPayment:
    """A payment made outside Tallygate has no request. One not yet booked has an empty position."""

    request: Request | None
    position: dict[str, Any]


async def find(database: Database, name: str, holder: KeyHolder) -> FoundPayment:
    """Find a payment by any of its ids. A merchant's key cannot see another's payments."""
    archive, is_request = database.settings.archive, bool(as_request_id(name))
    async with database.pool.acquire() if is_request else about_payment(database, name) as db:
        request = await anywhere.read(db, archive, name) if is_request else None
        if request and request.kind == RequestKind.PAYMENT:
            ref = request.payment_ref
            positions = await payments.find(db, ref, request.connection) if ref else []
            if ref and not positions:
                async with db.transaction():
                    await recall(db, archive, request.connection, [ref])
                    positions = await payments.find(db, ref, request.connection)
        elif not request and len(positions := await payments.find(db, name)) == 1:
            request = await _request_of(db, positions[0])
        else:
            raise NotFoundError("no payment has that id")
    if not holder.may_see(request.merchant if request else positions[0]["merchant"]):
        raise NotFoundError("no payment has that id")
    return FoundPayment(request, positions[0] if positions else {})


def _stand_in(position: dict[str, Any]) -> Request:
    return Request(
        position["id"],
        RequestKind.PAYMENT,
        position["merchant"],
        position["connection"],
        position["authorized"],
        position["currency"],
        STATE_BY_STATUS.get(position["status"], RequestState.APPROVED),
        payment_ref=position["provider_ref"],
        created_at=position["began_at"],
    )


async def requests_of(database: Database, found: FoundPayment) -> tuple[Request, list[Request]]:
    """The payment's request (a stand-in, if made elsewhere), and its refunds and the like."""
    request = found.request or _stand_in(found.position)
    name, ref = request.connection, request.payment_ref
    async with database.pool.acquire() as db:
        related = await requests.of_payment(db, name, ref, request.id)
    if ref and not related:  # it may have retired since it was found
        async with about_payment(database, ref, name) as db:
            related = await requests.of_payment(db, name, ref, request.id)
    sent = [each for each in related if each.kind == RequestKind.DETAILS]
    if request.state == RequestState.REQUIRES_ACTION and sent and sent[-1].state not in FINAL:
        request.state = RequestState.SUBMITTED  # the customer has acted, and we await the answer
    return request, [each for each in related if each.kind != RequestKind.PAYMENT]


async def with_reference(database: Database, reference: str, which: Search) -> list[Request]:
    """An order's payments, newest first, whether or not they were asked for here."""
    found = []
    for position in await payments_with_reference(database, reference, _MOST_OF_ONE_REFERENCE):
        async with database.pool.acquire() as db:
            request = await _request_of(db, position)
        found.append(request or _stand_in(position))
    found.sort(key=lambda each: (each.created_at, each.id), reverse=True)
    if which.after:
        ids = [each.id for each in found]
        found = found[ids.index(which.after) + 1 :] if which.after in ids else []
    return [each for each in found if which.admits(each)]


async def _request_of(db: Db, position: dict[str, Any]) -> Request | None:
    related = await requests.of_payment(db, position["connection"], position["provider_ref"], None)
    return next((each for each in related if each.kind == RequestKind.PAYMENT), None)


async def modification(database: Database, request_id: str, holder: KeyHolder) -> Request:
    async with database.pool.acquire() as db:
        request = await anywhere.read(db, database.settings.archive, request_id)
    if not request or request.kind == RequestKind.PAYMENT or not holder.may_see(request.merchant):
        raise NotFoundError("no refund has that id")
    return request


async def attempts(database: Database, request_id: str) -> list[dict[str, Any]]:
    async with about_payment(database, request_id) as db:
        await requests.get(db, request_id)
        return [dict(row) for row in await requests.attempts_of(db, request_id)]


@transactional
async def balances(db: Db, merchant_id: str) -> list[dict[str, Any]]:
    if not await merchant.exists(db, merchant_id):
        raise NotFoundError("no merchant has that id")
    return [dict(row) for row in await requests.balances(db, merchant_id)]
