"""One payment's whole story, from our request and its webhooks to its batch and payout."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

from msgspec import structs

from db import disputes, findings, invoices
from db.evidence import reports
from db.gate import holds
from db.ledger import journals, payments
from db.payment import requests as requests_db
from db.postgres.pool import Db
from db.settlement import batch_reports, payouts as payouts_db
from db.splits import listings
from domain.errors import NotFoundError
from domain.findings.selection import Filter
from domain.ledger.events import events_of
from domain.ledger.facts import Kind
from domain.ledger.history import history_of
from services.archive.orders import recall_around
from services.archive.retired import about_payment
from services.database import Database
from services.gate.across_cells import recount_breaks
from services.gate.check import check_payout
from services.ledger.positions import find_one, refs_of
from services.orders.story import orders_of, way_to_bank
from settings.reconciliation import Policy

# The call itself is left out, since it holds the customer's payment method.
_REQUEST_FIELDS = ("id", "created_at", "kind", "currency", "amount", "state", "code")


async def _locate(
    db: Db, name: str, connection: str | None
) -> tuple[dict[str, Any] | None, str, str]:
    """The position, id and connection. A payment that only the provider knows has a finding."""
    try:
        position = await find_one(db, name, connection)
    except NotFoundError:
        which = Filter(state="any", connection=connection, payment=name)
        if known := [row async for row in findings.listing(db, which, limit=1)]:
            return None, name, known[0]["connection"]
        raise
    return position, position["provider_ref"], position["connection"]


async def explain(
    database: Database, name: str, connection: str | None, *, with_batches: bool = False
) -> dict[str, Any]:
    await recount_breaks(database)
    async with about_payment(database, name, connection) as db:
        await recall_around(db, database.settings.archive, await refs_of(db, name))
        story = await _story(db, database.settings.policy, name, connection)
        if with_batches:
            ids = [line["settlement"] for line in story["settlement_lines"]]
            story["batches"] = [row async for row in batch_reports.batches(db, ids=ids)]
    return story


async def _story(db: Db, policy: Policy, name: str, within: str | None) -> dict[str, Any]:
    position, name, connection = await _locate(db, name, within)
    story: dict[str, Any] = {"payment": position, "events": [], "facts": [], "journals": []}
    if payment := (await payments.load(db, connection, [name])).get(name):
        parked = history_of(payment.facts).parked
        story["events"] = [
            event._asdict() | {"at": _time(event.at)} for event in events_of(payment.facts)
        ]
        story["facts"] = [
            structs.asdict(fact)
            | {"at": _time(fact.at), "parked": fact in parked}
            | ({"key": ""} if fact.kind is Kind.RESTATED else {})  # its key is encoded data
            for fact in sorted(payment.facts, key=lambda fact: (fact.at, fact.delivery))
        ]
        story["journals"] = list(map(dict, await journals.entries_of(db, payment.id)))
    brought = {fact["delivery"] for fact in story["facts"]}
    story["deliveries"] = list(
        map(dict, await payments.deliveries_of(db, connection, name, brought))
    )
    rows = (await reports.of_payments(db, connection, [name])).get(name, {})
    story["report_rows"] = [
        {"source": source, **structs.asdict(row)}
        for source in sorted(rows)
        for row in sorted(rows[source], key=lambda row: (row.at, row.key))
    ]
    which = Filter(state="any", connection=connection, payment=name)
    story["findings"] = [row async for row in findings.listing(db, which)]
    story["holds"] = [row async for row in holds.holds(db, name) if row["connection"] == connection]
    story["splits"] = await listings.of_payment(db, name, connection)
    story["invoices"] = await invoices.of_payment(db, connection, name)
    story["disputes"] = await disputes.of_payment(db, connection, name)
    story["orders"] = await orders_of(db, connection, name)
    way = await way_to_bank(db, connection, [name])
    story |= {part: way[part] for part in ("provider_payouts", "bank_lines")}
    story |= await _requests(db, connection, name)
    story |= await _settlement(db, payment.id if payment else None)
    story["gate"] = (await check_payout(db, policy, name, connection)).document()
    return story


def _time(seconds: int) -> datetime | None:
    """A fact that holds from the start, such as the merchant that we chose, has no time."""
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


async def _requests(db: Db, connection: str, ref: str) -> dict[str, Any]:
    requests = await requests_db.of_payment(db, connection, ref, None)
    return {
        "requests": [{name: getattr(each, name) for name in _REQUEST_FIELDS} for each in requests],
        "attempts": [
            {"request": each.id, **attempt}
            for each in requests
            for attempt in await requests_db.attempts_of(db, each.id)
        ],
    }


async def _settlement(db: Db, payment_id: int | None) -> dict[str, Any]:
    """A batch that withheld the whole payment is shown without its payout, which paid none."""
    lines = await batch_reports.items_of_payment(db, payment_id) if payment_id else []
    nets: Counter[int] = Counter()
    for line in lines:
        nets[line["settlement"]] += line["amount"]
    payouts = []
    for settlement_id, net in nets.items():
        if net:
            payouts += [row async for row in payouts_db.listing(db, settlement_id=settlement_id)]
    return {"settlement_lines": list(map(dict, lines)), "payouts": payouts}
