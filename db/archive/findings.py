"""Retired payments' findings. A resolved one stands, and an open one brings its payment back."""

from collections.abc import Collection, Sequence

from db.archive.retired import REFERENCE
from db.findings import OBSERVED
from db.postgres.pool import Db, fetch_column, planned_without
from domain.findings.kinds import ObservedFinding
from domain.orders.records import ORDERS, SUBJECT_PREFIX

# $1 are the files that the run compares, whose findings are therefore observed like any others.
_STANDING = """findings f JOIN retired_payments p ON p.id = retired_with
               WHERE state <> 'closed' AND file_id <> ALL($1)"""
_IS_OF_ORDERS = f"subject ^@ '{SUBJECT_PREFIX}'"


async def standing(
    db: Db, shown: Collection[int], connection: str | None
) -> list[tuple[str, ObservedFinding]]:
    """Those of a connection's comparison, or without one of the orders', with their connections."""
    query = f"""SELECT connection, {OBSERVED} FROM {_STANDING}
                AND {_IS_OF_ORDERS} = ($2::text IS NULL)
                AND connection = coalesce($2, connection)"""
    rows = await db.fetch(query, list(shown), connection)
    return [(row[0], ObservedFinding(*row[1:])) for row in rows]


async def watched(db: Db, shown: Collection[int], connection: str) -> list[tuple[str, bool]]:
    """Retired payments that still differ, as a person has accepted."""
    query = f"""SELECT ref, settled FROM watched
                WHERE connection = $2 AND ref IN (
                    SELECT provider_ref FROM {_STANDING} AND f.connection = $2)"""
    return [(row[0], row[1]) for row in await db.fetch(query, list(shown), connection)]


async def names_standing(db: Db, shown: Collection[int], names: Collection[str]) -> list[str]:
    """Of those orders and payments, the ones that a standing finding of the orders' is about."""
    query = f"""SELECT coalesce(provider_ref, merchant_reference) FROM {_STANDING}
                AND {_IS_OF_ORDERS} AND coalesce(provider_ref, merchant_reference) = ANY($2)"""
    return await fetch_column(db, query, list(shown), list(names))


async def payments_of(db: Db, finding_ids: Collection[int]) -> list[int]:
    query = "SELECT retired_with FROM findings WHERE id = ANY($1) AND retired_with IS NOT NULL"
    return await fetch_column(db, query, list(finding_ids))


async def unsettled(db: Db) -> list[int]:
    """Retired payments that a run has found fault with, or waits for, while they were shown."""
    query = f"""
        WITH named AS (
            SELECT provider_ref AS ref FROM findings WHERE state = 'open'
            UNION SELECT ref FROM uncovered_payments
            UNION (SELECT ref FROM watched
                   EXCEPT SELECT provider_ref FROM findings
                          WHERE retired_with IS NOT NULL AND state = 'resolved')
        )
        SELECT p.id FROM (
            SELECT ref, false FROM named
            WHERE (SELECT true FROM payments WHERE ref = named.ref LIMIT 1) IS NULL
            UNION ALL SELECT '{REFERENCE}' || merchant_reference, true FROM findings
                      WHERE state = 'open' AND connection = '{ORDERS}'
        ) wanted (name, is_order), retired_named(name) p
        WHERE name IS NOT NULL AND (p.orders IS NOT NULL OR NOT is_order)
        UNION SELECT retired_with FROM findings WHERE retired_with IS NOT NULL AND state = 'open'"""
    async with planned_without(db, "seqscan"):
        return await fetch_column(db, query)


async def stage(db: Db, findings: Sequence[ObservedFinding]) -> None:
    """Like `findings.stage`, less those that the run has observed for itself."""
    if findings:
        await db.execute("CREATE TEMP TABLE standing (LIKE seen) ON COMMIT DROP")
        await db.copy_records_to_table("standing", records=findings)
        await db.execute(
            """INSERT INTO seen SELECT * FROM standing s
               WHERE NOT EXISTS (SELECT FROM seen WHERE (subject, kind) = (s.subject, s.kind))"""
        )
