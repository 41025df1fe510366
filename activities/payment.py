"""One payment: its position, and its whole story."""

from datetime import UTC, datetime
from typing import Any

from msgspec import structs

from activities.gate import check_payout
from db import findings, gate, ledger, payment, reports
from db.pool import Db
from domain.errors import BadInputError, NotFoundError
from domain.history import history
from settings.model import Policy


async def find_one(db: Db, name: str, connection: str | None) -> dict[str, Any]:
    found = await payment.find(db, name, connection)
    if not found:
        raise NotFoundError(f"no payment is known as {name}")
    if len(found) > 1:
        names = " and ".join(each["connection"] for each in found)
        raise BadInputError(f"{names} both have a payment {name}: say which with --connection")
    return found[0]


async def _locate(
    db: Db, name: str, connection: str | None
) -> tuple[dict[str, Any] | None, str, str]:
    """The position, id and connection. A payment that only the provider knows has a finding."""
    try:
        position = await find_one(db, name, connection)
    except NotFoundError:
        which = findings.Filter(state=None, connection=connection, payment=name)
        if known := [row async for row in findings.listing(db, which, limit=1)]:
            return None, name, known[0]["connection"]
        raise
    return position, position["provider_ref"], position["connection"]


async def explain(db: Db, policy: Policy, name: str, within: str | None) -> dict[str, Any]:
    """Needs a transaction."""
    position, name, connection = await _locate(db, name, within)
    story: dict[str, Any] = {"payment": position, "deliveries": [], "facts": [], "journals": []}
    if ours := (await payment.load(db, connection, [name])).get(name):
        parked = history(ours.facts).parked
        story["facts"] = [
            structs.asdict(fact)
            | {"at": datetime.fromtimestamp(fact.at, UTC), "parked": fact in parked}
            for fact in sorted(ours.facts, key=lambda fact: (fact.at, fact.delivery))
        ]
        story["journals"] = list(map(dict, await ledger.entries_of(db, ours.id)))
    brought = {fact["delivery"] for fact in story["facts"]}
    story["deliveries"] = list(
        map(dict, await payment.deliveries_of(db, connection, name, brought))
    )
    rows = (await reports.of_payments(db, connection, [name])).get(name, {})
    story["report_rows"] = [
        {"source": source, **structs.asdict(row)}
        for source in sorted(rows)
        for row in sorted(rows[source], key=lambda row: (row.at, row.key))
    ]
    which = findings.Filter(state=None, connection=connection, payment=name)
    story["findings"] = [row async for row in findings.listing(db, which)]
    story["holds"] = [row async for row in gate.holds(db, name) if row["connection"] == connection]
    story["gate"] = (await check_payout(db, policy, name, connection)).document()
    return story
