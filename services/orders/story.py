"""One order's story, from the order through its payments and their payouts to the bank's lines."""

from datetime import UTC, datetime
from typing import Any

from msgspec import structs

from db import findings
from db.evidence import reports
from db.ledger import payments as payments_db
from db.orders import loading, stages
from db.postgres.pool import Db
from domain.errors import NotFoundError
from domain.evidence.reports import Source
from domain.orders.matching import Group, Match
from domain.orders.records import Order
from domain.text.visible import tidy
from services.archive.orders import about_order, recall_around
from services.archive.retired import about_payment, recall_by_reference
from services.database import Database
from services.orders.decisions import candidates
from settings.model import Archive

_MOST_SHOWN = 500


def _document(order: Order) -> dict[str, Any]:
    return {
        "order_id": order.id,
        "amount": order.amount,
        "currency": order.currency,
        "status": order.status,
        "refunded": order.refunded,
        "reference": order.reference,
        "credited": order.credited,
        "created_at": datetime.fromtimestamp(order.created_at, UTC),
    }


def _how(match: Match) -> dict[str, Any]:
    return {"matched_on": match.basis, "matched_by": match.matched_by}


async def _find(db: Db, name: str) -> tuple[Order, Group] | None:
    """By its id, or else by a reference."""
    groups = await loading.groups_around(db, [name])
    known = [(order, group) for group in groups for order in group.orders]
    by_id = next((each for each in known if each[0].id == name), None)
    return by_id or next((each for each in known if each[0].reference == name), None)


async def _positions(db: Db, order: Order, group: Group) -> list[dict[str, Any]]:
    matches = [match for match in group.matches if match.order is order]
    return [
        position | _how(match)
        for match in sorted(matches, key=lambda match: (match.payment.began_at, match.payment.ref))
        for position in await payments_db.find(db, match.payment.ref, match.payment.connection)
    ]


async def orders_of(db: Db, connection: str, ref: str) -> list[dict[str, Any]]:
    return [
        _document(match.order) | _how(match)
        for group in await loading.groups_around(db, [ref])
        for match in group.matches
        if (match.payment.ref, match.payment.connection) == (ref, connection)
    ]


async def way_to_bank(db: Db, connection: str, refs: list[str]) -> dict[str, list[dict[str, Any]]]:
    """These payments' settlement rows, the provider's payouts that paid them, and their lines."""
    evidence = await reports.of_payments(db, connection, refs)
    rows = [row for each in evidence.values() for row in each.get(Source.SETTLEMENT, [])]
    rows.sort(key=lambda row: (row.at, row.key))
    payouts = await stages.payouts(db, connection, [r.payout_ref for r in rows if r.payout_ref])
    return {
        "settlement_rows": [structs.asdict(row) for row in rows],
        "provider_payouts": payouts,
        "bank_lines": await stages.bank_lines(db, connection, [each["payout"] for each in payouts]),
    }


async def tell(database: Database, name: str) -> dict[str, Any]:
    async with about_order(database, name := tidy(name)) as db:
        return await _tell(db, database.settings.archive, name)


async def _tell(db: Db, archive: Archive, name: str) -> dict[str, Any]:
    if (found := await _find(db, name)) is None:
        raise NotFoundError(f"no order has the id {name}")
    order, group = found
    positions = await _positions(db, order, group)
    story = _document(order) | {"payments": positions}
    story["other_orders"] = [_document(each) for each in group.orders if each is not order]
    story |= {"settlement_rows": [], "provider_payouts": [], "bank_lines": []}
    for connection in sorted({each["connection"] for each in positions}):
        refs = [each["provider_ref"] for each in positions if each["connection"] == connection]
        for part, rows in (await way_to_bank(db, connection, refs)).items():
            story[part] += rows
    named = [(each["provider_ref"], each["connection"]) for each in positions]
    story["findings"] = await findings.of_order(db, order.id, named)
    has_money = any(each["captured"] for each in positions)
    suggested = [] if has_money else [row async for row in candidates(db, archive, order.id)]
    return story | {"candidates": suggested}


async def order_id_of(database: Database, name: str) -> str | None:
    async with about_order(database, name := tidy(name)) as db:
        found = await _find(db, name)
    return found[0].id if found else None


async def payments_with_reference(
    database: Database, name: str, limit: int
) -> list[dict[str, Any]]:
    """The positions of the order of that name or, if there is none, those that carry the name."""
    async with about_order(database, name := tidy(name)) as db:
        await recall_by_reference(db, database.settings.archive, name, limit)
        return await _with_reference(db, name, await _find(db, name), limit)


async def _with_reference(
    db: Db, name: str, order: tuple[Order, Group] | None, limit: int
) -> list[dict[str, Any]]:
    if order:
        return (await _positions(db, *order))[:limit]
    return await payments_db.with_reference(db, name, limit)


async def positions_named(
    database: Database, name: str, connection: str | None
) -> list[dict[str, Any]] | None:
    """The payments of the order or reference. None if the name is neither, or a payment's id."""
    async with about_payment(database, name := tidy(name), connection) as db:
        if await payments_db.find(db, name, connection):
            return None
        await recall_by_reference(db, database.settings.archive, name, _MOST_SHOWN)
        await recall_around(db, database.settings.archive, [name])
        order = await _find(db, name)
        found = await _with_reference(db, name, order, _MOST_SHOWN)
    found = [each for each in found if connection in (None, each["connection"])]
    return found if found or order else None


async def orders_of_payment(database: Database, connection: str, ref: str) -> list[dict[str, Any]]:
    async with about_order(database, None, ref) as db:
        return await orders_of(db, connection, ref)
