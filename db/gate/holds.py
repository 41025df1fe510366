"""Holds, and what the gate needs to know of payments. Its rules are in domain/gate.py."""

from collections.abc import Mapping
from datetime import timedelta

from asyncpg import Record

from db.gate.overrides import VERSION
from db.gate.signals import EXPOSURE
from db.postgres.pool import (
    Db,
    DbOrPool,
    RowStream,
    fetch_mapping,
    fetch_one,
    fetch_value,
    pages,
    stream,
)
from domain.evidence.reports import Source
from domain.gate import PaymentStanding, Refusal, hold_mode
from domain.ledger.journals import Account
from domain.paged import Paged
from domain.splits.legs import SplitState, Step

# Whether the connection `c` has had a complete run within the interval $1.
IS_FRESH = "coalesce(c.complete_run_at > statement_timestamp() - $1::interval, false)"
# It counts no further than one past $1.
_COUNT_BREAKS = """SELECT count(*) FROM (
    SELECT FROM findings WHERE state = 'open' AND severity IN ('break', 'critical')
    LIMIT $1::bigint + 1) breaks"""
# The payment `p`'s share of the batches whose payouts have gone to the bank.
_PAID_OUT = """
    SELECT sum(part.amount) FROM (
        SELECT s.id, -e.amount AS amount FROM entries e JOIN settlements s
            ON s.account_id = e.account_id AND e.seq > s.from_seq AND e.seq <= s.to_seq
        WHERE e.payment_id = p.id
        UNION ALL SELECT settlement_id, amount FROM settlement_lines WHERE payment_id = p.id
    ) part WHERE EXISTS (
        SELECT FROM payouts WHERE settlement_id = part.id
           AND state IN ('sent', 'sent_unknown', 'paid')
    )"""


async def standing(db: Db, connection: str, ref: str) -> PaymentStanding | None:
    """Locks the payment's merchant until the transaction ends, so that no hold lands unseen."""
    payment_id = await db.fetchval(
        """SELECT p.id FROM payments p JOIN merchants m ON m.id = p.merchant
           WHERE ref = $2 AND connection = $1 FOR SHARE OF m""",
        connection,
        ref,
    )
    # A statement of its own, so that it sees what was committed while we waited for the lock.
    row = await db.fetchrow(
        f"""SELECT captured, credited_epoch, p.epoch AS changed_epoch, troubled AS is_troubled,
                   checked_epoch, statement_timestamp() - complete_run_at AS since_complete_run,
                   '{Source.SETTLEMENT}' = ANY(checked_sources) AS has_settlement_report,
                   EXISTS (SELECT FROM holds WHERE (provider_ref, connection) = ($3, $2)
                              AND overridden_until IS NULL) AS is_held,
                   EXISTS (SELECT FROM watched WHERE (ref, connection) = ($3, $2)
                              AND NOT settled) AS awaits_settlement,
                   EXISTS (SELECT FROM findings WHERE (provider_ref, connection) = ($3, $2)
                              AND kind = 'unsettled_past_sla'
                              AND (state = 'resolved' OR state = 'open' AND holds)
                   ) AS is_lateness_accepted
            FROM payments p JOIN connections c ON c.name = p.connection WHERE p.id = $1""",
        payment_id,
        connection,
        ref,
    )
    return PaymentStanding(**row) if row else None


async def left_to_send(db: Db, connection: str, ref: str) -> Record:
    """`owed` is by the ledger. `short` is by the verdict on its transfers, if it has one."""
    return await fetch_one(
        db,
        f"""SELECT (SELECT coalesce(-sum(amount), 0)::bigint
                    FROM entries e JOIN accounts a ON a.id = e.account_id
                    WHERE payment_id = p.id AND a.name = '{Account.MERCHANT_PAYABLE}') AS owed,
                   (SELECT CASE WHEN state = '{SplitState.AWAITING}'
                           THEN ours - theirs - greatest(0, covered) ELSE 0 END
                    FROM splits WHERE (ref, connection, step) = ($2, $1, '{Step.TRANSFER}') LIMIT 1
                   ) AS short,
                   EXISTS (SELECT FROM entries e JOIN settlements s ON s.account_id = e.account_id
                           WHERE payment_id = p.id AND e.seq > from_seq AND e.seq <= to_seq
                   ) AS is_in_batch
            FROM payments p WHERE (ref, connection) = ($2, $1)""",
        connection,
        ref,
    )


def with_refusals(asked: str) -> str:
    """`payout_refusal` in SQL, for batches: each row of `asked`, with its `payment_id`'s refusal.

    $1 is how long proof lasts, and $2 is `all_stopped`. Lock the payments' merchant first.
    tests/gate/test_rule.py checks that the two agree.
    """
    return f"""
        SELECT asked.*, CASE
            WHEN p.id IS NULL THEN '{Refusal.UNKNOWN}'
            WHEN EXISTS (SELECT FROM holds WHERE (provider_ref, connection) = (p.ref, p.connection)
                            AND overridden_until IS NULL) THEN '{Refusal.HELD}'
            WHEN $2 THEN '{Refusal.ALL_STOPPED}'
            WHEN NOT (
                p.captured > 0 AND p.credited_epoch < c.checked_epoch
                AND (NOT p.troubled OR p.epoch < c.checked_epoch)
                AND '{Source.SETTLEMENT}' = ANY(c.checked_sources)
                AND (NOT EXISTS (SELECT FROM watched
                                 WHERE (ref, connection) = (p.ref, p.connection) AND NOT settled)
                     OR EXISTS (SELECT FROM findings
                                WHERE (provider_ref, connection) = (p.ref, p.connection)
                                  AND kind = 'unsettled_past_sla'
                                  AND (state = 'resolved' OR state = 'open' AND holds)))
            ) THEN '{Refusal.NOT_PROVEN}'
            WHEN NOT {IS_FRESH} THEN '{Refusal.STALE}'
        END AS refusal
        FROM {asked} asked LEFT JOIN payments p ON p.id = asked.payment_id
        LEFT JOIN connections c ON c.name = p.connection"""


async def more_in_doubt_than(db: Db, count: int) -> bool:
    """Whether `gather_candidates` would look up more payments than that."""
    query = """SELECT EXISTS (SELECT FROM watched WHERE NOT settled UNION ALL SELECT FROM holds
                              OFFSET $1)"""
    return bool(await db.fetchval(query, count))


async def gather_candidates(
    db: Db, merchant: str, proof_valid_for: timedelta, *, is_all_stopped: bool
) -> None:
    """Fill the temporary table `candidates` with a merchant's payments that the gate may refuse.

    A prefilter: it may include payments that pass, but must include every one that is refused and
    can be owed money. One that was never captured cannot, unless it began before the books opened.
    """
    await db.execute(
        """DROP TABLE IF EXISTS pg_temp.candidates;
           CREATE TEMP TABLE candidates (payment_id bigint) ON COMMIT DROP"""
    )
    # Epochs are read first: a run that ends meanwhile moves payments from them into `watched`.
    for connection, unchecked_from in await db.fetch(
        f"""SELECT name, CASE WHEN {IS_FRESH} AND '{Source.SETTLEMENT}' = ANY(checked_sources)
                                   AND NOT $2 THEN checked_epoch ELSE 0 END FROM connections c""",
        proof_valid_for,
        is_all_stopped,
    ):
        await db.execute(
            """INSERT INTO candidates SELECT id FROM payments
               WHERE merchant = $1 AND connection = $2 AND epoch >= $3""",
            merchant,
            connection,
            unchecked_from,
        )
    await db.execute(
        """INSERT INTO candidates SELECT id FROM (
               SELECT ref, connection FROM watched WHERE NOT settled
               UNION SELECT provider_ref, connection FROM holds
           ) named, LATERAL (
               SELECT id, merchant FROM payments
               WHERE (ref, connection) = (named.ref, named.connection) OFFSET 0
           ) p WHERE merchant = $1
           UNION ALL SELECT id FROM payments WHERE merchant = $1 AND status = 'pre_opening'""",
        merchant,
    )


async def all_stopped(db: DbOrPool, stop_above: int | None) -> bool:
    """Other cells' breaks count as `note_breaks_of` last gave them."""
    query = f"""SELECT ({_COUNT_BREAKS}) + coalesce(sum(open_breaks), 0) > $1
                FROM breaks_elsewhere"""
    return stop_above is not None and bool(await db.fetchval(query, stop_above))


async def count_breaks(db: Db, stop_above: int) -> int:
    return int(await fetch_value(db, _COUNT_BREAKS, stop_above))


async def note_breaks_of(db: Db, counts: Mapping[str, int | None]) -> None:
    """Those of the other cells that gave no count keep their last. It writes only changes."""
    noted = await fetch_mapping(db, "SELECT cell, open_breaks FROM breaks_elsewhere")
    for cell, count in {each for each in counts.items() if each[1] is not None} - noted.items():
        await db.execute(
            """INSERT INTO breaks_elsewhere VALUES ($1, $2)
               ON CONFLICT (cell) DO UPDATE SET open_breaks = $2""",
            cell,
            count,
        )
    for cell in noted.keys() - counts.keys():
        await db.execute("DELETE FROM breaks_elsewhere WHERE cell = $1", cell)


async def holds(
    db: Db, ref: str | None = None, after: str | None = None, limit: int | None = None
) -> RowStream:
    async for hold in stream(
        db,
        f"""SELECT provider_ref, bool_or(overridden_until IS NULL) AS blocked, connection, merchant,
                  (SELECT ROW(
                       coalesce(({_PAID_OUT}), 0)::bigint,
                       coalesce(m.paid_by = 'us', false) AND p.provider_pays IS NOT TRUE,
                       EXISTS (SELECT FROM withheld JOIN accounts a ON a.id = account_id
                               WHERE a.merchant = h.merchant AND payment_id = p.id)
                   ) FROM (SELECT) one LEFT JOIN merchants m ON m.id = h.merchant
                   LEFT JOIN payments p ON (p.ref, p.connection) = (h.provider_ref, h.connection)
                  ) AS mode,
                  array_agg(kind ORDER BY kind) AS findings, min(first_seen) AS since,
                  CASE WHEN bool_and(overridden_until IS NOT NULL)
                       THEN min(overridden_until) END AS overridden_until,
                  {VERSION} AS version, array_agg(detail ORDER BY kind) AS details
           FROM holds h
           WHERE ($1::text IS NULL OR provider_ref = $1) AND ($2::text IS NULL OR provider_ref > $2)
           GROUP BY provider_ref, connection, merchant
           ORDER BY provider_ref, connection LIMIT $3""",
        ref,
        after,
        limit,
    ):
        paid_out, is_paid_by_us, is_withheld = hold["mode"]
        hold["mode"] = hold_mode(paid_out, is_paid_by_us=is_paid_by_us, is_withheld=is_withheld)
        yield hold


async def of_payment(db: DbOrPool, connection: str, ref: str) -> Record:
    """Whether it is `held` at all, and whether it is `blocked` by a hold with no override."""
    query = """SELECT count(*) > 0 AS held, count(*) > count(overridden_until) AS blocked
               FROM holds WHERE provider_ref = $2 AND connection = $1"""
    return await fetch_one(db, query, connection, ref)


async def paid_twice(db: Db) -> list[Record]:
    """What we have paid out, and not yet recovered, of payments that the provider pays itself."""
    return await db.fetch(
        f"""SELECT p.ref, p.merchant, p.currency, paid::bigint
            FROM handed_over JOIN payments p ON p.id = payment_id, LATERAL ({_PAID_OUT}) ours (paid)
            WHERE paid > 0"""
    )


async def held_payments(db: Db) -> list[Record]:
    return await db.fetch("SELECT DISTINCT connection, provider_ref AS ref FROM holds")


def blocked(db: Db) -> Paged:
    """Needs a transaction."""
    query = "SELECT DISTINCT provider_ref FROM holds WHERE overridden_until IS NULL ORDER BY 1"
    return Paged([row[0] for row in page] async for page in pages(db, 10_000, query))


async def exposure(db: Db) -> dict[str, int]:
    """By currency, the sum over payments with an open break of each one's largest difference."""
    rows = await db.fetch(
        f"""SELECT currency, sum(amount) FROM (
               SELECT currency, max({EXPOSURE}) AS amount
               FROM findings WHERE state = 'open' AND severity IN ('break', 'critical')
                AND currency <> '' AND kind <> 'stuck'
                GROUP BY connection, subject, currency
           ) each GROUP BY currency ORDER BY currency"""
    )
    return {row[0]: int(row[1] or 0) for row in rows}
