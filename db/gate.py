"""Holds, overrides, and the one query that says whether a payment's money may leave."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from asyncpg import Record

from db.pool import Db, stream
from domain.gate import Override, Standing


async def standing(
    db: Db, connection: str, ref: str, proof_valid_for: timedelta, stop_above: int | None
) -> Standing:
    """Locks the merchant until the transaction ends, so no hold can land unseen meanwhile."""
    await db.execute(
        """SELECT FROM merchants WHERE id = (
               SELECT merchant FROM payments WHERE ref = $2 AND connection = $1
           ) FOR SHARE""",
        connection,
        ref,
    )
    (row,) = await db.fetch(
        """WITH own AS (SELECT * FROM holds WHERE provider_ref = $2 AND connection = $1)
           SELECT p.id IS NOT NULL AS known,
               EXISTS (SELECT FROM own WHERE overridden_until IS NULL) AS held,
               coalesce(p.captured > 0 AND p.credited_epoch < c.checked_epoch
                   AND (NOT p.troubled OR p.epoch < c.checked_epoch)
                   AND 'B' = ANY(c.checked_sources) AND (
                       NOT EXISTS (SELECT FROM watched WHERE ref = $2 AND connection = $1 AND NOT settled)
                       -- A person who answers for its being unsettled stands in for the report.
                       OR EXISTS (SELECT FROM findings WHERE provider_ref = $2 AND connection = $1
                                  AND kind = 'unsettled_past_sla' AND state = 'resolved')
                       OR EXISTS (SELECT FROM own WHERE kind = 'unsettled_past_sla')
                   ), false) AS proven,
               coalesce(c.complete_run_at > statement_timestamp() - $3::interval, false) AS fresh
           FROM connections c LEFT JOIN payments p ON p.connection = c.name AND p.ref = $2
           WHERE c.name = $1""",
        connection,
        ref,
        proof_valid_for,
    )
    return Standing(**row, all_stopped=await all_stopped(db, stop_above))


async def all_stopped(db: Db, stop_above: int | None) -> bool:
    return stop_above is not None and bool(
        await db.fetchval(
            """SELECT true FROM findings WHERE state = 'open' AND severity IN ('break', 'critical')
               OFFSET $1 LIMIT 1""",
            stop_above,
        )
    )


def holds(
    db: Db, ref: str | None = None, after: str | None = None, limit: int | None = None
) -> AsyncIterator[dict[str, Any]]:
    return stream(
        db,
        """SELECT provider_ref, bool_or(overridden_until IS NULL) AS blocked, connection, merchant,
                  CASE (SELECT paid_by FROM merchants WHERE id = h.merchant)
                      WHEN 'us' THEN 'enforced' ELSE 'advisory' END AS mode,
                  array_agg(kind ORDER BY kind) AS findings, min(first_seen) AS since,
                  CASE WHEN bool_and(overridden_until IS NOT NULL)
                       THEN min(overridden_until) END AS overridden_until
           FROM holds h
           WHERE ($1::text IS NULL OR provider_ref = $1) AND ($2::text IS NULL OR provider_ref > $2)
           GROUP BY provider_ref, connection, merchant ORDER BY provider_ref, connection LIMIT $3""",
        ref,
        after,
        limit,
    )


async def blocked(db: Db) -> AsyncIterator[str]:
    query = "SELECT DISTINCT provider_ref FROM holds WHERE overridden_until IS NULL ORDER BY 1"
    async for row in stream(db, query):
        yield row["provider_ref"]


async def exposure(db: Db) -> dict[str, int]:
    """For each payment with an open break, the largest amount that it is off by."""
    rows = await db.fetch(
        """SELECT currency, sum(amount) FROM (
               SELECT currency, max(CASE WHEN kind = 'currency_mismatch' THEN abs(ours)
                   ELSE abs(coalesce(theirs, 0) - coalesce(ours, 0)) END) AS amount
               FROM findings WHERE state = 'open' AND severity IN ('break', 'critical')
                AND currency <> '' GROUP BY connection, subject, currency
           ) each GROUP BY currency ORDER BY currency"""
    )
    return {row[0]: int(row[1] or 0) for row in rows}


async def holding_connections(db: Db, ref: str) -> list[str]:
    rows = await db.fetch("SELECT DISTINCT connection FROM holds WHERE provider_ref = $1", ref)
    return [row[0] for row in rows]


async def file_override(
    db: Db, request: str, override: Override, held: Sequence[tuple[str, str]], filed_at: datetime
) -> int:
    """It covers the findings as they stood when it was filed, and no later version of them."""
    override_id: int = await db.fetchval(
        """INSERT INTO overrides (request, approver, reason, payments, filed_at, expires_at)
           VALUES ($1, $2, $3, $4, $5, $6) RETURNING id""",
        request,
        override.approver,
        override.reason,
        [ref for _, ref in held],
        filed_at,
        override.expires_at,
    )
    await db.execute(
        """WITH given AS (SELECT * FROM unnest($2::text[], $3::text[]) AS given (connection, ref)),
           told AS (INSERT INTO gate_signals (connection, ref) SELECT * FROM given)
           INSERT INTO override_findings SELECT h.id, h.version, $1 FROM given
           JOIN holds h ON (h.provider_ref, h.connection) = (given.ref, given.connection)
           WHERE h.changed_at <= $4""",
        override_id,
        [connection for connection, _ in held],
        [ref for _, ref in held],
        filed_at,
    )
    return override_id


async def overrides_of(db: Db, connection: str, ref: str) -> list[Record]:
    return await db.fetch(
        """SELECT DISTINCT o.id, o.approver, o.expires_at,
                  extract(epoch FROM o.expires_at - statement_timestamp())::float AS seconds_left
           FROM findings f JOIN override_findings c ON c.finding_id = f.id
           JOIN overrides o ON o.id = c.override_id
           WHERE f.provider_ref = $2 AND f.connection = $1""",
        connection,
        ref,
    )


def recent_overrides(db: Db, lapsed_within: timedelta) -> AsyncIterator[dict[str, Any]]:
    return stream(
        db,
        """SELECT id, approver, reason, payments, filed_at, expires_at,
                  expires_at > statement_timestamp() AS live
           FROM overrides WHERE expires_at > statement_timestamp() - $1::interval ORDER BY id""",
        lapsed_within,
    )
