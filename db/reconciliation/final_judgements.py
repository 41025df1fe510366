"""Judgements that stand until what they were made from changes, and the check that it has not."""

from collections.abc import Sequence

from asyncpg import Record

from db.findings import digest
from db.postgres.pool import (
    MEDIUM_WORK_MEM,
    Db,
    fetch_column,
    fetch_mapping,
    fetch_one,
    planned_without,
)

FINAL = "(SELECT * FROM final_judgements WHERE connection = $1)"
_NOT_BY_KEY = ("seqscan", "bitmapscan")  # a bitmap is not worth making for a few rows


def _fingerprint(ref: str) -> str:
    """SQL that reads everything that a payment is judged by. $2 stands for the rules.

    That includes its twins: itself in other connections, and a payment whose charge has its id.
    """
    return f"""(
        SELECT bit_xor(hash) FROM (
            SELECT hash_record_extended(p, $2) # coalesce((
                SELECT bit_xor(hash_record_extended(e, $2)) FROM entries e WHERE payment_id = p.id
            ), 0) FROM payments p WHERE p.ref = {ref}
            UNION ALL SELECT hash_record_extended(r, $2) FROM rows_of_payment($1, {ref}) r
            UNION ALL SELECT (
                SELECT hash_record_extended(p, $2) FROM payments p
                WHERE (p.ref, p.connection) = (r.payment_ref, $1)
            ) FROM listed_rows r
            WHERE (key, connection) = ('capture_total:' || {ref}, $1) AND payment_ref <> {ref}
        ) inputs (hash))"""


async def fingerprints(db: Db, connection: str, basis: int, refs: Sequence[str]) -> dict[str, int]:
    query = f"SELECT name, {_fingerprint('name')} FROM unnest($3::text[]) AS wanted (name)"
    async with planned_without(db, *_NOT_BY_KEY):
        return await fetch_mapping(db, query, connection, basis, refs)


async def any_stored(db: Db, connection: str) -> bool:
    return bool(await db.fetchval(f"SELECT EXISTS {FINAL}", connection))


async def stored(db: Db, connection: str, kinds: Sequence[str]) -> Record:
    """Their payments in order, and those of them that have a finding of one of these kinds."""
    query = f"""SELECT ARRAY(SELECT ref FROM {FINAL} w ORDER BY ref),
                       ARRAY(SELECT ref FROM {FINAL} w WHERE kinds && $2)"""
    return await fetch_one(db, query, connection, kinds)


async def changed(db: Db, connection: str, basis: int, first: str, last: str) -> list[str]:
    """Those in a range of ids whose payments, read again in full, are not exactly as they were."""
    query = f"""SELECT ref FROM {FINAL} w WHERE ref BETWEEN $3 AND $4
                AND fingerprint IS DISTINCT FROM {_fingerprint("w.ref")}"""
    async with planned_without(db, *_NOT_BY_KEY):
        return await fetch_column(db, query, connection, basis, first, last)


async def with_other_findings(db: Db, connection: str) -> list[str]:
    """Those with a finding that has since been closed or altered, or that could not be lifted."""
    query = f"""SELECT ref FROM {FINAL} w LEFT JOIN findings f ON f.state <> 'closed'
                    AND (f.subject, f.connection) = (w.ref, $1) AND f.kind = ANY(w.kinds)
                GROUP BY ref, findings_digest HAVING findings_digest <> {digest("f")}"""
    await db.execute(MEDIUM_WORK_MEM)
    async with planned_without(db, "nestloop"):
        return await fetch_column(db, query, connection)
