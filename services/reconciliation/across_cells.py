"""What only another cell can show: a payment booked there too, or a merchant who lives there."""

from collections.abc import Sequence

from asyncpg import Record

from db import merchant
from db.postgres.pool import UNAVAILABLE, Db
from db.reconciliation import across_cells
from domain.findings.kinds import Difference, FindingKind, Grading, ObservedFinding, finding
from services.database import Database, autocommit

_IDS_MAY_COINCIDE = "standard"


async def findings_of(db: Db, database: Database, connection: str) -> list[ObservedFinding]:
    """While a cell is down, what was found before stands."""
    others = [each for each in database.cells if each.settings.cell != database.settings.cell]
    if not others:
        return []
    twice = await _of_twins(db, database, connection, others)
    return twice + await _of_merchants(db, database, connection, others)


async def _of_merchants(
    db: Db, database: Database, connection: str, others: Sequence[Database]
) -> list[ObservedFinding]:
    routes, kind = await across_cells.unknown_routes(db, connection), FindingKind.MERCHANT_ELSEWHERE
    if not routes:
        return []
    found: dict[str, ObservedFinding] = {}
    owners: dict[str, str] = {}
    nobodys, grading = set(routes), database.settings.policy.grading
    for other in others:
        try:
            for route, owner in (await autocommit(merchant.resolve)(other, routes)).items():
                owners.setdefault(route, f"{owner}, who lives in the cell {other.settings.cell}")
        except UNAVAILABLE:
            found = {each.subject: each for each in await across_cells.raised(db, connection, kind)}
            nobodys.clear()
    await autocommit(across_cells.forget_routes)(database, connection, nobodys - owners.keys())
    named = await across_cells.with_routes(db, connection, owners) if owners else []
    for route, ref, captured, currency, booked_to, reference in named:
        detail = f"it has {route}, but was not booked to {owners[route]}"
        subject = across_cells.SUBJECT_PREFIX + ref
        seen = finding(subject, [Difference(kind, detail, currency, captured)], grading, ref)
        found[subject] = seen._replace(merchant=booked_to, merchant_reference=reference)
    return list(found.values())


async def _of_twins(
    db: Db, database: Database, connection: str, others: Sequence[Database]
) -> list[ObservedFinding]:
    """The latest payments show an account that is in two cells. Only then are all looked for."""
    provider = database.settings.connections[connection].provider
    before = await across_cells.raised(db, connection, FindingKind.DUPLICATE_LOCAL)
    found: dict[str, ObservedFinding] = {}
    others = [
        each
        for each in others
        if before or any(c.provider == provider for c in each.settings.connections.values())
    ]
    if not others or provider == _IDS_MAY_COINCIDE:
        return []
    grading, twins_in = database.settings.policy.grading, autocommit(across_cells.twins_of)
    latest = await across_cells.latest_captured(db, connection)
    for other in others:
        try:
            if before or await twins_in(other, provider, latest):
                async for page in across_cells.all_captured(db, connection):
                    twins = await twins_in(other, provider, page)
                    found |= {e.subject: e for e in _booked_twice(page, twins, grading)}
        except UNAVAILABLE:
            found = {each.subject: each for each in before} | found
    return list(found.values())


def _booked_twice(
    payments: Sequence[Record], twins: dict[str, str], grading: Grading
) -> list[ObservedFinding]:
    found = []
    for ref, _, captured, currency, owner, reference in payments:
        if ref in twins:
            detail = f"it is also booked under the connection {twins[ref]}, in another cell"
            twice = Difference(FindingKind.DUPLICATE_LOCAL, detail, currency, captured)
            seen = finding(across_cells.SUBJECT_PREFIX + ref, [twice], grading, ref)
            found.append(seen._replace(merchant=owner, merchant_reference=reference))
    return found
