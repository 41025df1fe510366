"""Splits as people and runs read them."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any

from asyncpg import Record
from msgspec.structs import astuple

from db.postgres.pool import Db, RowStream, fetch_dicts, fetch_value, pages, stream
from domain.findings.kinds import FindingKind
from domain.splits.legs import SplitFilter, SplitState

_SUBJECT = "'split:' || s.ref || ':' || s.step || ':' || s.movement"
# `covered` is what transfers that name no charge have paid, or if negative what debits took back.
_COVERS = "s.covered <> 0 AND (s.covered > 0) = (s.ours > s.theirs)"
_UNCOVERED = f"({_COVERS} AND abs(s.ours - s.theirs) BETWEEN 1 AND abs(s.covered)) IS NOT TRUE"
UNRESOLVED = f"""NOT EXISTS (
    SELECT FROM findings f WHERE f.subject = {_SUBJECT} AND f.connection = s.connection
       AND f.kind = '{FindingKind.SPLIT_MISMATCH}' AND f.state = 'resolved')"""
_LISTED = f"""id, ref AS provider_ref, connection, merchant, step, movement, state, currency,
              amount, source, expected::jsonb, booked_currency, booked::jsonb,
              CASE WHEN {_UNCOVERED} THEN detail
                   WHEN covered < 0 THEN 'paid back by a debit of the seller''s account'
                   ELSE 'paid by transfers that name no charge' END AS detail,
              to_timestamp(at) AS at, NOT ({_UNCOVERED} AND {UNRESOLVED}) AS resolved"""
_AS_FINDING = f"""
    SELECT {_SUBJECT} AS subject, s.ref, s.step, s.state, s.detail, s.ours, s.merchant,
           s.theirs + CASE WHEN {_COVERS} THEN s.covered ELSE 0 END AS theirs,
           coalesce(nullif(s.booked_currency, ''), s.currency) AS currency, p.reference
    FROM splits s LEFT JOIN payments p USING (ref, connection) WHERE s.connection = $1"""
_FILTER = f"""($1::text IS NULL OR s.state = $1) AND ($2::text IS NULL OR s.merchant = $2)
              AND ($3::timestamptz IS NULL OR s.at > extract(epoch FROM $3)::bigint)
              AND ($4::timestamptz IS NULL OR s.at <= extract(epoch FROM $4)::bigint)
              AND (NOT $5 OR ({_UNCOVERED} AND {UNRESOLVED}))"""


def listing(
    db: Db, which: SplitFilter, before: int | None, limit: int | None, since: int = 0
) -> RowStream:
    return stream(
        db,
        f"""SELECT {_LISTED} FROM splits s WHERE {_FILTER} AND ($6::bigint IS NULL OR id < $6)
            AND id >= $8 ORDER BY id DESC LIMIT $7""",
        *astuple(which),
        before,
        limit,
        since,
    )


async def count(db: Db, which: SplitFilter) -> int:
    query = f"SELECT count(*) FROM splits s WHERE {_FILTER}"
    return await fetch_value(db, query, *astuple(which))


async def of_payment(db: Db, ref: str, connection: str | None) -> list[dict[str, Any]]:
    return await fetch_dicts(
        db,
        f"""SELECT {_LISTED} FROM splits s WHERE ref = $1 AND ($2::text IS NULL OR connection = $2)
            ORDER BY s.at, id""",
        ref,
        connection,
    )


async def mismatches_of(db: Db, connection: str, refs: list[str]) -> list[Record]:
    query = f"""{_AS_FINDING} AND s.ref = ANY($2) AND s.state = '{SplitState.MISMATCH}'
                AND {_UNCOVERED}"""
    return await db.fetch(query, connection, refs)


def breaks(db: Db, connection: str, overdue: datetime, size: int) -> AsyncIterator[list[Record]]:
    """Mismatches, and the movements up to `overdue` that still lack legs."""
    query = f"""{_AS_FINDING} AND (s.state = '{SplitState.MISMATCH}'
                OR (s.state = '{SplitState.AWAITING}' AND s.at <= $2)) AND {_UNCOVERED}"""
    return pages(db, size, query, connection, int(overdue.timestamp()))
