"""Listings of batches and their items, and the queries of the settlement review."""

from datetime import date, datetime, timedelta

from asyncpg import Record

from db.gate.holds import IS_FRESH
from db.postgres.pool import Db, RowStream, fetch_mapping, fetch_value, stream
from domain.evidence.reports import Source
from domain.ledger.booking import ID_PREFIX
from domain.settlement.batches import NO_BANK, TOTALS, Adjustment
from domain.settlement.payouts import PAYOUT_LINE

_PAYMENT = f"""'{ID_PREFIX}' || payment_id AS payment, p.ref AS provider_ref,
               p.reference AS merchant_reference"""


def batches(
    db: Db,
    *,
    merchant: str | None = None,
    day: date | None = None,
    ids: list[int] | None = None,
    before: int | None = None,
    limit: int | None = None,
) -> RowStream:
    return stream(
        db,
        f"""SELECT id, merchant, day AS date, currency, {", ".join(TOTALS)}, net, state,
                   waiting_for, from_seq, to_seq, cut_at
            FROM settlements
            WHERE ($1::text IS NULL OR merchant = $1) AND ($2::date IS NULL OR day = $2)
              AND ($3::bigint[] IS NULL OR id = ANY($3)) AND ($4::bigint IS NULL OR id < $4)
            ORDER BY id DESC LIMIT $5""",
        merchant,
        day,
        ids,
        before,
        limit,
    )


async def items(
    db: Db,
    settlement_id: int,
    after: int | None = None,
    limit: int | None = None,
    kind: str | None = None,
) -> RowStream:
    """The batch's entries and then its own lines, which together add up to its net."""
    (batch,) = await db.fetch(
        "SELECT merchant, account_id, from_seq, to_seq, currency FROM settlements WHERE id = $1",
        settlement_id,
    )
    async for row in stream(
        db,
        f"""SELECT $6::bigint AS settlement, item, kind, {_PAYMENT}, $5::text AS currency,
                   amount, reason
            FROM (
                (SELECT seq AS item, line AS kind, payment_id, -amount AS amount, NULL AS reason
                 FROM entries WHERE merchant = $1 AND account_id = $2 AND line <> '{PAYOUT_LINE}'
                  AND seq > greatest($3::bigint, $7::bigint) AND seq <= $4
                  AND {kind not in list(Adjustment)}  -- or the whole batch is read to find none
                  AND ($9::text IS NULL OR line = $9) ORDER BY seq LIMIT $8)
                UNION ALL
                (SELECT $4 + id, kind, payment_id, amount, reason FROM settlement_lines
                 WHERE settlement_id = $6 AND id > $7 - $4 AND ($9::text IS NULL OR kind = $9)
                 ORDER BY id LIMIT $8)
            ) listed LEFT JOIN payments p ON p.id = payment_id ORDER BY item LIMIT $8""",
        *batch,
        settlement_id,
        after or 0,
        limit,
        kind,
    ):
        yield row


async def payout_states(db: Db, settlement_ids: list[int]) -> dict[int, str]:
    """The state of each batch's latest payout."""
    query = """SELECT DISTINCT ON (settlement_id) settlement_id, state FROM payouts
               WHERE settlement_id = ANY($1) AND NOT surplus ORDER BY settlement_id, id DESC"""
    return await fetch_mapping(db, query, settlement_ids)


async def items_of_payment(db: Db, payment_id: int) -> list[Record]:
    """A payment's items in every batch, numbered and signed as the batch lists them."""
    return await db.fetch(
        """SELECT s.id AS settlement, s.day AS date, s.to_seq + l.id AS item, l.kind, s.currency,
                  l.amount, l.reason
           FROM settlement_lines l JOIN settlements s ON s.id = l.settlement_id
           WHERE l.payment_id = $1
           UNION ALL
           SELECT s.id, s.day, e.seq, e.line, s.currency, -e.amount, NULL
           FROM entries e JOIN settlements s
             ON s.account_id = e.account_id AND e.seq > s.from_seq AND e.seq <= s.to_seq
           WHERE e.payment_id = $1
           ORDER BY settlement, item""",
        payment_id,
    )


def withheld(
    db: Db, merchant: str | None, after: int | None = None, limit: int | None = None
) -> RowStream:
    return stream(
        db,
        f"""SELECT {_PAYMENT}, w.merchant, w.currency, w.amount, w.reason FROM (
                SELECT payment_id, merchant, currency, amount, reason
                FROM withheld JOIN accounts a ON a.id = account_id
                WHERE ($1::text IS NULL OR merchant = $1)
                  AND ($2::bigint IS NULL OR payment_id > $2)
                ORDER BY payment_id LIMIT $3
            ) w LEFT JOIN payments p ON p.id = payment_id ORDER BY payment_id""",
        merchant,
        after,
        limit,
    )


async def is_review_due(db: Db) -> bool:
    return bool(await db.fetchval("SELECT due_at <= now() FROM settlement_review"))


async def begin_review(db: Db) -> datetime:
    """Waits for any review that is running, and returns the time when this one began."""
    query = """UPDATE settlement_review SET due_at = now() + interval '1 minute'
               RETURNING clock_timestamp()"""
    return await fetch_value(db, query)


async def stale_connections(db: Db, proof_valid_for: timedelta) -> list[Record]:
    """Connections with money withheld for want of a recent run (true) or of a report (false)."""
    return await db.fetch(
        f"""SELECT name, NOT {IS_FRESH} FROM connections c
            WHERE NOT ({IS_FRESH} AND '{Source.SETTLEMENT}' = ANY(c.checked_sources)) AND EXISTS (
                SELECT FROM withheld JOIN payments p ON p.id = payment_id WHERE connection = c.name
            )""",
        proof_valid_for,
    )


async def debts(db: Db) -> list[Record]:
    return await db.fetch(
        """SELECT merchant, currency, sum(brought_forward + carried_forward)::bigint AS debt
           FROM settlements GROUP BY 1, 2 HAVING sum(brought_forward + carried_forward) > 0"""
    )


async def stuck(db: Db, waiting_over: timedelta) -> list[Record]:
    """Batches that have waited too long, or whose payout failed or has an unknown outcome."""
    return await db.fetch(
        """SELECT id, merchant, currency, day, net, waiting_for AS why FROM settlements
           WHERE state = 'due' AND waiting_for IS NOT NULL AND cut_at <= now() - $1::interval
              OR state = 'needs_release' AND (waiting_for <> $2 OR cut_at <= now() - $1::interval)
           UNION ALL
           SELECT s.id, s.merchant, s.currency, day, net,
                  format('payout %s has not been sent to the bank', p.id)
           FROM payouts p JOIN settlements s ON s.id = settlement_id
           WHERE p.state = 'pending' AND created_at <= now() - $1::interval
           UNION ALL
           SELECT s.id, s.merchant, s.currency, day, net,
                  format('the outcome of payout %s is unknown: %s', p.id, reason)
           FROM payouts p JOIN settlements s ON s.id = settlement_id
           WHERE p.state = 'sent_unknown' AND reason IS NOT NULL""",
        waiting_over,
        NO_BANK,
    )


async def surplus_payouts(db: Db) -> list[Record]:
    """Failed payouts that the bank paid after all. Not those that a restore put back as surplus."""
    return await db.fetch(
        """SELECT id, merchant, currency, amount FROM payouts
           WHERE surplus AND state = 'paid' AND approval_id IS NOT NULL"""
    )
