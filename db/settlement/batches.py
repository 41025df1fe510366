"""Batches: their ranges of entries, their totals and their states."""

from datetime import date, datetime, timedelta

from asyncpg import Record

from db.findings import lock_merchants
from db.postgres.pool import Db, fetch_column, fetch_mapping, fetch_value
from domain.errors import NotFoundError
from domain.ledger.journals import Account
from domain.settlement.batches import Batch, BatchState

_BATCH = ", ".join(Batch.__struct_fields__)
# A payout workflow is started again after this long. That does nothing unless Temporal lost it.
_LOOK_AGAIN = "interval '1 minute'"
OUR_PAYABLE = f"name = '{Account.MERCHANT_PAYABLE}' AND scope = ''"
IS_OR_WAS_OURS = """(
    paid_by = 'us' OR id IN (SELECT merchant FROM paid_periods WHERE NOT isempty(ever_declared))
)"""
# The entries of a batch, for a query whose first parameters are `span(batch)`.
IN_SPAN = "e.merchant = $1 AND e.account_id = $2 AND e.seq > $3 AND e.seq <= $4"


def span(batch: Batch) -> tuple[str, int, int, int]:
    return batch.merchant, batch.account_id, batch.from_seq, batch.to_seq


async def paid_by_us(db: Db) -> list[str]:
    """The merchants that we pay, and those that we once paid, since we may still owe them."""
    return await fetch_column(db, f"SELECT id FROM merchants WHERE {IS_OR_WAS_OURS} ORDER BY id")


async def settled_through(db: Db, merchant: str, if_new: date) -> date:
    await db.execute(
        "INSERT INTO settlement_days VALUES ($1, $2) ON CONFLICT DO NOTHING", merchant, if_new
    )
    query = "SELECT settled_through FROM settlement_days WHERE merchant = $1"
    return await fetch_value(db, query, merchant)


async def set_settled_through(db: Db, merchant: str, day: date) -> None:
    query = "UPDATE settlement_days SET settled_through = $2 WHERE merchant = $1"
    await db.execute(query, merchant, day)


async def merchants_to_look_at(db: Db, limit: int) -> list[Record]:
    return await db.fetch(
        f"""SELECT id, timezone, cutoff, coalesce((
                SELECT (to_timestamp(lower(ever_declared)) AT TIME ZONE 'UTC')::date
                FROM paid_periods WHERE merchant = id
            ), paid_from) AS first_day
            FROM merchants LEFT JOIN settlement_days ON merchant = id
            WHERE {IS_OR_WAS_OURS} AND (look_at IS NULL OR look_at <= now())
            ORDER BY look_at LIMIT $1""",
        limit,
    )


async def look_again(db: Db, merchant: str, after: timedelta) -> None:
    query = "UPDATE settlement_days SET look_at = now() + $2 WHERE merchant = $1"
    await db.execute(query, merchant, after)


async def open_spans(db: Db, merchant: str) -> list[Record]:
    """For each currency, the entries that are in no batch yet.

    An account stays locked until its new entries commit, so every entry up to its `seq` is visible.
    Entries never change, so later queries of the range agree without a snapshot.
    """
    query = f"""SELECT id AS account_id, currency, seq AS to_seq,
                       (SELECT coalesce(max(to_seq), 0) FROM settlements WHERE account_id = a.id)
                           AS from_seq
                FROM accounts a WHERE merchant = $1 AND {OUR_PAYABLE} ORDER BY currency"""
    return await db.fetch(query, merchant)


async def last_before(db: Db, merchant: str, entries: Record, moment: datetime) -> int:
    """Where to end the range of a missed day: before the first entry posted after it."""
    return await fetch_value(
        db,
        f"""SELECT coalesce((
                SELECT e.seq - 1 FROM entries e
                JOIN journals j ON (j.merchant, j.id) = (e.merchant, e.journal_id)
                WHERE {IN_SPAN} AND j.posted_at >= $5 ORDER BY e.seq LIMIT 1
            ), $4)""",
        merchant,
        entries["account_id"],
        entries["from_seq"],
        entries["to_seq"],
        moment,
    )


async def begin(db: Db, merchant: str, day: date, entries: Record, to_seq: int) -> Batch:
    (row,) = await db.fetch(
        f"""INSERT INTO settlements (merchant, day, currency, account_id, from_seq, to_seq)
            VALUES ($1, $2, $3, $4, $5, $6) RETURNING {_BATCH}""",
        merchant,
        day,
        entries["currency"],
        entries["account_id"],
        entries["from_seq"],
        to_seq,
    )
    return Batch(*row)


async def discard(db: Db, batch: Batch) -> None:
    await db.execute("DELETE FROM settlements WHERE id = $1", batch.id)


async def owed_by_line(db: Db, batch: Batch) -> dict[str, int]:
    """The sum of the batch's entries for each line of the ledger. What we owe is positive."""
    query = f'SELECT line COLLATE "C", -sum(amount) FROM entries e WHERE {IN_SPAN} GROUP BY 1'
    return await fetch_mapping(db, query, *span(batch))


async def add_to_totals(db: Db, batch: Batch, amounts: dict[str, int]) -> None:
    if amounts:
        sums = ", ".join(f"{name} = {name} + ${i + 2}" for i, name in enumerate(amounts))
        query = f"UPDATE settlements SET {sums} WHERE id = $1 RETURNING net"
        batch.net = await db.fetchval(query, batch.id, *amounts.values())


async def carried(db: Db, account_id: int) -> int:
    """What batches have carried forward and none has yet brought in. A debt is negative."""
    query = "SELECT -sum(brought_forward + carried_forward) FROM settlements WHERE account_id = $1"
    return int(await db.fetchval(query, account_id))


async def lock(db: Db, settlement_id: int) -> Batch:
    """A batch changes only under its merchant's lock, which a new hold must take too."""
    await lock_merchants(db, "SELECT merchant FROM settlements WHERE id = $1", settlement_id)
    row = await db.fetchrow(f"SELECT {_BATCH} FROM settlements WHERE id = $1", settlement_id)
    if row is None:
        raise NotFoundError(f"no settlement has the id {settlement_id}")
    return Batch(*row)


async def set_state(db: Db, batch: Batch, state: BatchState, waiting: str | None = None) -> None:
    batch.state = state
    query = "UPDATE settlements SET state = $2, waiting_for = $3 WHERE id = $1"
    await db.execute(query, batch.id, state, waiting)


async def set_workflow_due(db: Db, settlement_id: int, after: timedelta | None) -> None:
    """When the dispatcher is to start the batch's payout workflow. None means never."""
    query = "UPDATE settlements SET workflow_due_at = now() + $2::interval WHERE id = $1"
    await db.execute(query, settlement_id, after)


async def wake_waiting(db: Db, merchant: str | None = None) -> None:
    """Retry due batches after a new rate or account. A locked one is being tried already."""
    await db.execute(
        """UPDATE settlements SET workflow_due_at = now() WHERE id IN (
               SELECT id FROM settlements
               WHERE state = 'due' AND ($1::text IS NULL OR merchant = $1)
               FOR NO KEY UPDATE SKIP LOCKED
           )""",
        merchant,
    )


async def take_due(db: Db, limit: int) -> list[Record]:
    query = f"""UPDATE settlements SET workflow_due_at = now() + {_LOOK_AGAIN} WHERE id IN (
                    SELECT id FROM settlements WHERE workflow_due_at <= now()
                    ORDER BY workflow_due_at, id LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED
                ) RETURNING id, merchant, currency, day"""
    return await db.fetch(query, limit)


async def make_due_again(db: Db) -> None:
    """For when Temporal has lost its store."""
    await db.execute("UPDATE settlement_days SET look_at = now()")
    await db.execute("UPDATE settlements SET workflow_due_at = now() WHERE workflow_due_at > now()")


async def note_handed_over(db: Db, payment_ids: list[int]) -> None:
    """The provider turns out to pay these itself. Record those that a batch of ours has had."""
    query = """INSERT INTO handed_over SELECT DISTINCT payment_id FROM entries e
               WHERE payment_id = ANY($1)
                 AND seq <= (SELECT max(to_seq) FROM settlements WHERE account_id = e.account_id)
               ON CONFLICT DO NOTHING"""
    await db.execute(query, payment_ids)
