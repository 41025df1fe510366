"""Suggest payments for orders, and store the matches that a person confirms. Each is audited."""

from collections.abc import AsyncIterator, Collection
from itertools import groupby
from typing import Any, NamedTuple

from db.access import audit
from db.orders import hand_matches, loading, statements
from db.postgres.pool import Db
from domain.errors import ConflictError, NotFoundError
from domain.findings.selection import changed
from domain.orders.matching import Group, Match
from domain.orders.records import Order, OrderPayment
from domain.orders.suggestions import objection, version
from domain.text.one_line import one_line
from domain.text.visible import tidy
from services.archive.orders import about_order, show_suggestions
from services.database import Database
from services.ledger.positions import find_one
from settings.model import Archive


class _Pair(NamedTuple):
    order: Order
    payment: OrderPayment
    match: Match | None
    others: list[str]  # the other payments with money, and the other orders, that either has

    @property
    def version(self) -> str:
        return version(self.order, self.payment, self.others)


def _pair(groups: Collection[Group], order_id: str, ref: str, connection: str) -> _Pair:
    order = next((each for group in groups for each in group.orders if each.id == order_id), None)
    if order is None:
        raise NotFoundError(f"no order has the id {order_id}")
    payments = (each for group in groups for each in group.payments)
    payment = next(each for each in payments if (each.ref, each.connection) == (ref, connection))
    matches = [match for group in groups for match in group.matches]
    own = next((m for m in matches if m.order is order and m.payment is payment), None)
    others = [m.order.id for m in matches if m.payment is payment and m is not own]
    others += [
        m.payment.ref for m in matches if m.order is order and m is not own and m.payment.captured
    ]
    return _Pair(order, payment, own, others)


async def _find_pair(db: Db, order_id: str, name: str, connection: str | None) -> _Pair:
    found = await find_one(db, name, connection)
    groups = await loading.groups_around(db, [order_id, found["provider_ref"]])
    return _pair(groups, order_id, found["provider_ref"], found["connection"])


async def candidates(
    db: Db,
    archive: Archive,
    order_id: str | None,
    after: str | None = None,
    limit: int | None = None,
) -> AsyncIterator[dict[str, Any]]:
    """The list is as the last run left it, less the pairs of which one has been matched since."""
    await show_suggestions(db, archive, order_id)
    async for row in hand_matches.candidates(db, order_id, after, limit):
        pair = await _find_pair(db, row["order_id"], row["provider_ref"], row["connection"])
        if not (pair.match or pair.others):
            yield row | {"version": pair.version}


async def list_candidates(
    database: Database, order_id: str | None, after: str | None = None, limit: int | None = None
) -> AsyncIterator[dict[str, Any]]:
    async with database.transaction() as db:
        async for row in candidates(db, database.settings.archive, order_id, after, limit):
            yield row


async def list_unpaid(
    database: Database, after: str | None, limit: int
) -> AsyncIterator[dict[str, Any]]:
    """Each order's nearest candidate, with the count of them all."""
    rows = [row async for row in list_candidates(database, None, after, limit)]
    for _, of_one in groupby(rows, lambda row: row["order_id"]):
        nearest, *others = of_one
        yield nearest | {"count": 1 + len(others)}


async def compare(database: Database, order_id: str, name: str) -> dict[str, Any]:
    """Any payment beside an order, for a person who knows better than the suggestions."""
    async with about_order(database, order_id := tidy(order_id), name) as db:
        pair = await _find_pair(db, order_id, name, None)
        found = await find_one(db, name, None)
    warning = objection(pair.order, pair.payment, pair.others)
    return found | {"amount": found["captured"], "version": pair.version, "warning": warning}


async def match_by_hand(
    database: Database,
    order_id: str,
    name: str,
    connection: str | None,
    person: str,
    note: str,
    shown: str | None,
) -> dict[str, Any]:
    """`shown` is the pair's version that the person saw. A plain pair needs none."""
    person, note = one_line(person, "name"), one_line(note, "note")
    async with about_order(database, order_id := tidy(order_id), name) as db:
        await hand_matches.lock(db)
        pair = await _find_pair(db, order_id, name, connection)
        payment = pair.payment
        made = {"order_id": order_id, "provider_ref": payment.ref, "connection": payment.connection}
        if pair.match:
            return made | {"repeated": True}
        if shown not in (None, pair.version):
            raise changed(
                "the order or the payment has changed since it was shown; nothing was done"
            )
        if shown is None and (why := objection(pair.order, payment, pair.others)):
            raise ConflictError(f"{why}; to match them all the same, add --version {pair.version}")
        await hand_matches.add(db, order_id, payment.ref, payment.connection, person)
        await audit.write(db, person, "order.matched", made | {"note": note})
    return made | {"repeated": False}


async def unmatch(
    database: Database, order_id: str, name: str, connection: str | None, person: str, note: str
) -> dict[str, Any]:
    person, note = one_line(person, "name"), one_line(note, "note")
    async with about_order(database, order_id := tidy(order_id), name) as db:
        await hand_matches.lock(db)
        pair = await _find_pair(db, order_id, name, connection)
        undone = {"order_id": order_id, "provider_ref": pair.payment.ref}
        if await hand_matches.remove(db, order_id, pair.payment.ref, pair.payment.connection):
            await statements.link(db, [order_id])  # the order may have come to name it too
            await audit.write(db, person, "order.unmatched", undone | {"note": note})
        elif pair.match:
            raise ConflictError(
                "no person matched these: the order names the payment, or the payment the order"
            )
    return undone | {"repeated": pair.match is None}
