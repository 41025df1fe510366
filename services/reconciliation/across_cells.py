"""What only another cell can show: a payment booked there too, or a merchant who lives there."""

from collections.abc import Mapping

from asyncpg import Record

from db import findings, merchant
from db.archive import retired
from db.delivery import connections
from db.postgres.pool import Db
from db.reconciliation import across_cells
from domain.findings.kinds import Difference, FindingKind, ObservedFinding, finding
from services.archive.comparing import recall_to_compare
from services.database import Database, autocommit
from services.other_cells import OtherCells

_IDS_MAY_COINCIDE = "standard"

merchants_of = autocommit(merchant.resolve)
found_twice = autocommit(across_cells.found_twice)


async def twins_of(
    database: Database, provider: str, accounts: Mapping[str, str]
) -> dict[str, str]:
    """Given another cell's payments and their accounts, our connection that has each too."""
    async with database.transaction() as db:
        if not await across_cells.has_connection_to(db, provider):
            return {}
        ids = await retired.named(db, None, accounts)
        await recall_to_compare(db, database.settings.archive, ids)
        return await across_cells.twins_of(db, provider, accounts)


async def stage_findings(
    database: Database, db: Db, snapshot: Db, connection: str, *, full: bool
) -> None:
    """While a cell is down, what was found before stands. This locks the connection's row."""
    if (others := database.other_cells) is None:
        return
    await findings.stage(db, await _of_merchants(database, others, snapshot, connection))
    state = await connections.state(snapshot, connection)
    if state["provider"] != _IDS_MAY_COINCIDE:
        since = 0 if full else state["checked_elsewhere_epoch"]
        twice, is_whole = await _of_twins(database, others, snapshot, connection, since)
        await findings.stage(db, twice)
        await across_cells.mark_checked(db, connection, state["epoch"] if is_whole else since)


async def _of_merchants(
    database: Database, others: OtherCells, db: Db, connection: str
) -> list[ObservedFinding]:
    routes, kind = await across_cells.unknown_routes(db, connection), FindingKind.MERCHANT_ELSEWHERE
    if not routes:
        return []
    answers = await others.merchants_of(routes)
    found: dict[str, ObservedFinding] = {}
    owners: dict[str, str] = {}
    for cell, merchants in answers.items():
        for route, owner in (merchants or {}).items():
            owners.setdefault(route, f"{owner}, who lives in the cell {cell}")
    if None in answers.values():
        found = {each.subject: each for each in await across_cells.raised(db, connection, kind)}
    else:
        await autocommit(across_cells.forget_routes)(database, connection, routes - owners.keys())
    for payment in await across_cells.with_routes(db, connection, owners) if owners else []:
        detail = f"it has {payment['route']}, but was not booked to {owners[payment['route']]}"
        seen = _finding(database, payment, kind, detail)
        found[seen.subject] = seen
    return list(found.values())


async def _of_twins(
    database: Database, others: OtherCells, db: Db, connection: str, since: int
) -> tuple[list[ObservedFinding], bool]:
    """Also returns whether every cell answered.

    The cell that books a payment second finds it among its changes. The first learns of it then.
    """
    kind, provider = FindingKind.DUPLICATE_LOCAL, database.settings.connections[connection].provider
    before = await across_cells.raised(db, connection, kind)
    theirs = (await others.found_twice(provider)).values()
    known = [each.provider_ref for each in before] + [ref for refs in theirs for ref in refs or ()]
    found, is_whole = {}, None not in theirs
    async for page in across_cells.captured(db, connection, since, known):
        accounts = {each["ref"]: each["account"] for each in page}
        answers = (await others.twins_of(provider, accounts)).values()
        is_whole &= None not in answers
        twins = {ref: twin for each in answers for ref, twin in (each or {}).items()}
        for payment in page:
            if twin := twins.get(payment["ref"]):
                detail = f"it is also booked under the connection {twin}, in another cell"
                seen = _finding(database, payment, kind, detail)
                found[seen.subject] = seen
    standing = {} if is_whole else {each.subject: each for each in before}
    return list((standing | found).values()), is_whole


def _finding(
    database: Database, payment: Record, kind: FindingKind, detail: str
) -> ObservedFinding:
    ref, grading = payment["ref"], database.settings.policy.grading
    difference = Difference(kind, detail, payment["currency"], payment["captured"])
    seen = finding(across_cells.SUBJECT_PREFIX + ref, [difference], grading, ref)
    return seen._replace(merchant=payment["merchant"], merchant_reference=payment["reference"])
