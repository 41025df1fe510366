"""When it is we who pay each merchant, and the payments that this may leave out of a batch."""

from collections.abc import AsyncIterator, Sequence

from asyncpg import Range, Record
from msgspec import json

from db.postgres.pool import MEDIUM_WORK_MEM, Db, columns, planned_without
from db.settlement.batches import IN_SPAN, span
from domain.ledger.facts import Fact
from domain.ledger.position import Status
from domain.merchant.profile import Merchant
from domain.settlement.batch_lines import is_partly_paid
from domain.settlement.batches import Batch
from domain.settlement.paid_periods import FOREVER, PaidPeriods, Periods, Share, from_fields

_PAGE = 5000
_DATE_OF_A_FACT = Fact.__struct_fields__.index("at")
_decode_facts = json.Decoder(list[Fact]).decode


def _periods(stored: Sequence["Range[int]"]) -> Periods:
    return tuple((each.lower or 0, each.upper or FOREVER) for each in stored)


async def of(db: Db, merchant: Merchant) -> PaidPeriods:
    query = "SELECT declared, ever_declared FROM paid_periods WHERE merchant = $1"
    row = await db.fetchrow(query, merchant.id)
    return PaidPeriods(*map(_periods, row)) if row else from_fields(merchant)


async def save(db: Db, merchant: str, periods: PaidPeriods) -> None:
    await db.execute(
        """INSERT INTO paid_periods VALUES ($1, $2, $3, true) ON CONFLICT (merchant)
           DO UPDATE SET declared = $2, ever_declared = $3, changed = true""",
        merchant,
        # asyncpg would take a plain pair to include its end.
        [Range(*each) for each in periods.declared],
        [Range(*each) for each in periods.ever_declared],
    )


async def take_change(db: Db, merchant: str) -> tuple[bool, bool]:
    """Whether the periods changed since the last cut, and whether its batches need a release."""
    row = await db.fetchrow(
        """UPDATE paid_periods p SET changed = false, needs_release = false FROM paid_periods was
           WHERE p.merchant = $1 AND was.merchant = $1 AND p.changed RETURNING was.needs_release""",
        merchant,
    )
    return bool(row), bool(row and row[0])


async def stage_checks(db: Db, batch: Batch, periods: PaidPeriods, *, have_changed: bool) -> None:
    """Applies `needs_payer_check`, but skips the payments that began at `ours_from` or later."""
    await db.execute(
        f"DROP TABLE IF EXISTS pg_temp.began_earlier, pg_temp.to_check; {MEDIUM_WORK_MEM}"
    )
    await _stage_began_earlier(db, batch, periods)
    await db.execute(
        f"""CREATE TEMP TABLE to_check ON COMMIT DROP AS
            WITH left_out AS NOT MATERIALIZED (
                SELECT payment_id FROM settlement_lines l JOIN settlements s ON s.id = settlement_id
                WHERE s.account_id = $2 AND l.kind = 'before_start'
            )
            SELECT id FROM began_earlier WHERE is_plain IS NOT TRUE
            UNION SELECT payment_id FROM left_out WHERE $5
            UNION SELECT payment_id FROM withheld WHERE account_id = $2 AND $5
            -- Reversed entries: a payment that was left out may have gone to another merchant.
            UNION SELECT payment_id FROM left_out WHERE payment_id IN (
                SELECT payment_id FROM entries e WHERE {IN_SPAN}
                   AND (line = 'capture' AND amount > 0 OR line <> 'capture' AND amount < 0)
            )""",
        *span(batch),
        have_changed,
    )
    await db.execute("CREATE INDEX ON to_check (id); ANALYZE to_check")


async def _stage_began_earlier(db: Db, batch: Batch, periods: PaidPeriods) -> None:
    """`is_plain` marks those of which `left_out` is the whole, as after a backfill.

    No batch has had such a payment, and all its facts are from before our first period.
    """
    began_earlier = "p.id = payment_id AND p.merchant = $1 AND p.began_at < $5"
    query = f"SELECT count(*) FROM entries e JOIN payments p ON {began_earlier} WHERE {IN_SPAN}"
    has_any = bool(await db.fetchval(query, *span(batch), periods.ours_from))
    query = f"""CREATE TEMP TABLE began_earlier ON COMMIT DROP AS
            SELECT p.id, owed, is_usual AND captured > 0 AND status <> '{Status.PRE_OPENING}'
                AND NOT facts::jsonb @? $6::text::jsonpath
                AND ($3 = 0 OR NOT EXISTS (
                    SELECT FROM entries WHERE payment_id = p.id
                       AND merchant = $1 AND account_id = $2 AND seq <= $3 OFFSET 0
                )) AS is_plain
            FROM (
                SELECT payment_id, -sum(amount)::bigint AS owed,
                       sum(amount) FILTER (WHERE line = 'capture') < 0
                       AND coalesce(sum(amount) FILTER (WHERE line = 'refund'), 0) >= 0
                       AND coalesce(sum(amount) FILTER (WHERE line = 'dispute'), 0) >= 0 AS is_usual
                FROM entries e WHERE {IN_SPAN} AND $7 GROUP BY payment_id
            ) e JOIN payments p ON {began_earlier}"""
    later_fact = f"strict $[*][{_DATE_OF_A_FACT}] ? (@ >= {periods.ever_declared[0][0]})"
    async with planned_without(db, "hashagg"):
        await db.execute(query, *span(batch), periods.ours_from, later_fact, has_any)


async def shares_to_check(db: Db, batch: Batch) -> AsyncIterator[list[tuple[int, Share, int]]]:
    """Pages of the other staged payments: id, share, and how much earlier batches left out."""
    after = 0
    while page := await _page(db, batch, after):
        yield [(row["id"], _share(row), row["left_out"]) for row in page]
        after = page[-1]["id"]


async def _page(db: Db, batch: Batch, after: int) -> list[Record]:
    return await db.fetch(
        """SELECT q.id, (SELECT facts FROM payments WHERE id = q.id), entered.*, batched.*,
                  EXISTS (
                      SELECT FROM written_off WHERE account_id = $2 AND payment_id = q.id
                  ) AS is_written_off
           FROM (SELECT id FROM to_check WHERE id > $5 ORDER BY id LIMIT $6) q, LATERAL (
               SELECT jsonb_object_agg(line, owed) AS by_line, sum(in_batch) AS in_batch FROM (
                   SELECT line, -sum(amount) AS owed,
                          -sum(amount) FILTER (WHERE seq > $3) AS in_batch
                   FROM (SELECT * FROM entries WHERE payment_id = q.id OFFSET 0) e
                   WHERE merchant = $1 AND account_id = $2 AND seq <= $4 GROUP BY line
               ) lines
           ) entered, LATERAL (
               SELECT array_agg(net) AS earlier_nets, coalesce(sum(left_out), 0) AS left_out FROM (
                   SELECT sum(amount)::bigint AS net,
                          -sum(amount) FILTER (WHERE kind = 'before_start') AS left_out
                   FROM (
                       SELECT s.id, NULL AS kind, -amount AS amount
                       FROM (SELECT * FROM entries WHERE payment_id = q.id OFFSET 0) e
                       JOIN settlements s ON s.account_id = $2 AND seq > from_seq AND seq <= to_seq
                       WHERE e.account_id = $2 AND seq <= $3
                       UNION ALL SELECT s.id, kind, amount
                       FROM settlement_lines JOIN settlements s ON s.id = settlement_id
                       WHERE payment_id = q.id AND account_id = $2 AND kind <> 'carried_forward'
                   ) items GROUP BY id
               ) earlier_batches
           ) batched ORDER BY q.id""",
        *span(batch),
        after,
        _PAGE,
    )


def _share(row: Record) -> Share:
    is_begun = is_partly_paid(row["earlier_nets"] or (), is_written_off=row["is_written_off"])
    facts = _decode_facts(row["facts"] or "[]")
    return Share(facts, row["by_line"] or {}, row["in_batch"] or 0, is_begun)


async def set_written_off(db: Db, account_id: int, amounts: Sequence[tuple[int, int]]) -> None:
    """What a later `paid_from` has cut off from each payment. Zero removes the payment's row."""
    await db.execute(
        """WITH given AS (SELECT * FROM unnest($2::bigint[], $3::bigint[]) AS g (id, amount)),
           gone AS (
               DELETE FROM written_off WHERE account_id = $1
                  AND payment_id IN (SELECT id FROM given WHERE amount = 0)
           )
           INSERT INTO written_off SELECT $1, id, amount FROM given WHERE amount <> 0
           ON CONFLICT (account_id, payment_id) DO UPDATE SET amount = excluded.amount""",
        account_id,
        *columns(amounts),
    )


async def written_off(db: Db) -> list[Record]:
    return await db.fetch(
        """SELECT merchant, currency, count(*), sum(amount)::bigint
           FROM written_off JOIN accounts ON id = account_id GROUP BY 1, 2"""
    )
