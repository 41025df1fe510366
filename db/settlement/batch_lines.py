"""Write the lines of a batch. Their rules are stated in domain/settlement/batch_lines.py."""

from collections.abc import Sequence
from datetime import timedelta

from asyncpg import Record

from db.gate import holds
from db.postgres.pool import MEDIUM_WORK_MEM, Db, columns, planned_without
from db.settlement.batches import IN_SPAN, add_to_totals, span
from domain.settlement.batches import Adjustment, Batch


async def add(
    db: Db, batch: Batch, kind: Adjustment, lines: Sequence[tuple[int | None, int]]
) -> None:
    """Each line is a payment's id, if it is about one, and an amount. Zeros are skipped."""
    if lines := [line for line in lines if line[1]]:
        await db.execute(
            """INSERT INTO settlement_lines (settlement_id, kind, payment_id, amount)
               SELECT $1, $2, * FROM unnest($3::bigint[], $4::bigint[])""",
            batch.id,
            kind,
            *columns(lines),
        )
        await add_to_totals(db, batch, {kind: sum(amount for _, amount in lines)})


async def leave_out_plainly_earlier(db: Db, batch: Batch) -> bool:
    """Add the lines that `paid_periods.stage_checks` has found. Returns whether there were any."""
    total = await db.fetchval(
        """WITH added AS (
               INSERT INTO settlement_lines (settlement_id, kind, payment_id, amount)
               SELECT $1, 'before_start', id, -owed FROM began_earlier
               WHERE is_plain AND owed <> 0 RETURNING amount
           ) SELECT sum(amount) FROM added""",
        batch.id,
    )
    if total:
        await add_to_totals(db, batch, {Adjustment.BEFORE_START: int(total)})
    return total is not None


async def keep_back_for_later_debits(db: Db, batch: Batch) -> None:
    """Applies `later_debit_line`."""
    kept = await db.fetchval(
        """WITH added AS (
               INSERT INTO settlement_lines (settlement_id, kind, payment_id, amount)
               SELECT $3, 'carried_forward', payment_id, -sum(amount) FROM entries e
               WHERE merchant = $1 AND account_id = $2
                 AND seq > (SELECT max(to_seq) FROM settlements WHERE account_id = $2)
                 AND (payment_id IS NOT NULL OR line = 'surplus_payout')
                 AND NOT EXISTS (
                     SELECT FROM withheld w WHERE w.account_id = $2 AND w.payment_id = e.payment_id
                 )
               GROUP BY payment_id HAVING sum(amount) > 0 ORDER BY payment_id RETURNING amount
           ) SELECT sum(amount) FROM added""",
        batch.merchant,
        batch.account_id,
        batch.id,
    )
    if kept:
        await add_to_totals(db, batch, {Adjustment.CARRIED_FORWARD: int(kept)})


async def pending_refunds(db: Db, batch: Batch) -> list[tuple[int | None, int]]:
    """A line for each refund that we have been asked for, and that is not yet booked."""
    rows = await db.fetch(
        """SELECT p.id, -r.amount FROM requests r
           LEFT JOIN payments p ON (p.ref, p.connection) = (r.payment_ref, r.connection)
           WHERE r.kind = 'refund' AND r.state IN ('received', 'submitted', 'unknown')
             AND r.merchant = $1 AND r.currency = $2 AND p.provider_pays IS NOT TRUE
             AND NOT EXISTS (SELECT FROM withheld WHERE account_id = $3 AND payment_id = p.id)
           ORDER BY r.number""",
        batch.merchant,
        batch.currency,
        batch.account_id,
    )
    return [(row[0], row[1]) for row in rows]


async def stage_gate_lines(
    db: Db, batch: Batch, proof_valid_for: timedelta, stop_above: int | None, *, may_release: bool
) -> Record | None:
    """Put the `gate_line` of each payment in a temporary table, for `add_gate_lines`.

    Returns the reference and refusal of one payment that gets a line, if any does.
    """
    is_all_stopped = await holds.all_stopped(db, stop_above)
    picks = await _pick_candidates(db, batch, proof_valid_for, is_all_stopped=is_all_stopped)
    await _stage_at_stake(db, batch, "payment_id IN (TABLE candidates)" if picks else "true")
    freed = "withheld" if may_release else "0"
    line = f"CASE WHEN refusal IS NULL THEN {freed} ELSE least({freed}, -in_batch) END"
    await db.execute(
        f"""CREATE TEMP TABLE gate_lines ON COMMIT DROP AS
            SELECT payment_id, withheld, {line} AS line, refusal
            FROM ({holds.with_refusals("at_stake")} OFFSET 0) answers""",
        proof_valid_for,
        is_all_stopped,
    )
    return await db.fetchrow(
        """SELECT (SELECT ref FROM payments WHERE id = payment_id), refusal
           FROM (SELECT * FROM gate_lines WHERE line <> 0 LIMIT 1) one"""
    )


async def _pick_candidates(
    db: Db, batch: Batch, proof_valid_for: timedelta, *, is_all_stopped: bool
) -> bool:
    """False where picking them out would cost more than asking about all the batch's payments."""
    most = (batch.to_seq - batch.from_seq) // 4
    # The prefilter reads those of every merchant, which must not be done for each small batch.
    if await holds.more_in_doubt_than(db, most):
        return False
    await holds.gather_candidates(
        db, batch.merchant, proof_valid_for, is_all_stopped=is_all_stopped
    )
    # That goes by each payment's merchant, so it misses those that have since gone to another
    # merchant or been merged. Such a payment is withheld already, or has entries after the batch.
    await db.execute(
        """INSERT INTO candidates SELECT payment_id FROM withheld WHERE account_id = $2 UNION ALL
           SELECT payment_id FROM entries WHERE merchant = $1 AND account_id = $2 AND seq > $3""",
        batch.merchant,
        batch.account_id,
        batch.to_seq,
    )
    await db.execute("ANALYZE candidates")
    return bool(await db.fetchval("SELECT count(*) FROM candidates") <= most)


async def _stage_at_stake(db: Db, batch: Batch, picked: str) -> None:
    """The `picked` payments that have a credit in the batch, or something withheld."""
    await db.execute(
        f"DROP TABLE IF EXISTS pg_temp.at_stake, pg_temp.gate_lines; {MEDIUM_WORK_MEM}"
    )
    query = f"""
        CREATE TEMP TABLE at_stake ON COMMIT DROP AS
        SELECT payment_id, sum(in_batch)::bigint AS in_batch, max(withheld) AS withheld FROM (
            SELECT payment_id, -amount AS in_batch, 0::bigint AS withheld FROM entries e
            WHERE {IN_SPAN} AND {picked}
            UNION ALL SELECT payment_id, amount, 0 FROM settlement_lines
                      WHERE settlement_id = $5 AND {picked}
            UNION ALL SELECT payment_id, 0, amount FROM withheld WHERE account_id = $2
        ) parts WHERE payment_id IS NOT NULL
        GROUP BY payment_id HAVING sum(in_batch) > 0 OR max(withheld) > 0"""
    async with planned_without(db, "hashagg"):  # the indexes that follow are quicker in order
        await db.execute(query, *span(batch), batch.id)
    await db.execute("ANALYZE at_stake (payment_id)")


async def add_gate_lines(db: Db, batch: Batch) -> None:
    """Add the staged lines, and bring the table of what is withheld up to date."""
    # The table can go from empty to huge in one batch. So no statement reads it as it adds to it,
    # and none trusts it to be small.
    of_lines = "account_id = $1 AND w.payment_id = g.payment_id AND g.withheld > 0"
    async with planned_without(db, "nestloop"):
        await db.execute(
            f"""WITH released AS (
                    DELETE FROM withheld w USING gate_lines g WHERE {of_lines} AND line = g.withheld
                ) UPDATE withheld w SET amount = amount - line, reason = refusal FROM gate_lines g
                  WHERE {of_lines} AND line <> g.withheld AND (line <> 0 OR reason <> refusal)""",
            batch.account_id,
        )
    await db.execute(
        """INSERT INTO withheld SELECT $1, payment_id, -line, refusal FROM gate_lines
           WHERE line < 0 AND withheld = 0""",
        batch.account_id,
    )
    totals = await db.fetch(
        """WITH added AS (
               INSERT INTO settlement_lines (settlement_id, kind, payment_id, amount, reason)
               SELECT $1, CASE WHEN line < 0 THEN 'withheld' ELSE 'released' END,
                      payment_id, line, refusal
               FROM gate_lines WHERE line <> 0 ORDER BY payment_id RETURNING kind, amount
           ) SELECT kind, sum(amount) FROM added GROUP BY kind""",
        batch.id,
    )
    await add_to_totals(db, batch, {kind: int(amount) for kind, amount in totals})
