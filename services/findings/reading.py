"""Read findings."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from db import findings
from db.operations import overview
from domain.findings.selection import Filter
from services.archive.retired import recall_one
from services.database import Database, transactional
from services.delivery.connections import check_connection
from services.ledger.positions import ref_of

decisions = transactional(findings.decisions)
last_id = transactional(findings.last_id)
totals = transactional(overview.findings_totals)
count_held = transactional(overview.held_payments)
finding = transactional(findings.by_id)


async def list_findings(
    database: Database,
    which: Filter,
    after: int | None = None,
    limit: int | None = None,
    order: str = "oldest",
) -> AsyncIterator[dict[str, Any]]:
    async with database.transaction() as db:
        await check_connection(db, database.settings, which.connection)
        if which.payment:
            await recall_one(db, database.settings.archive, which.payment)
        which = replace(which, payment=await ref_of(db, which.payment))
        async for row in findings.listing(db, which, after, limit, order):
            yield row
