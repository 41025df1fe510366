"""What `ledger verify` reads."""

from collections.abc import AsyncIterator, Collection, Sequence

from asyncpg import Record

from db.ledger.journals import EXPECTED, POSTED_ACCOUNTS, POSTED_LINES
from db.postgres.pool import MEDIUM_WORK_MEM, Db, fetch_column, fetch_one, planned_without


async def extent(db: Db) -> tuple[int, int, int]:
    """How many entries there are, and the first and last journal that any names."""
    query = """SELECT count(*), coalesce(min(journal_id), 1), coalesce(max(journal_id), 0)
               FROM entries"""
    count, first, last = await fetch_one(db, query)
    return count, first, last


async def account_names(db: Db, ids: Collection[int]) -> dict[int, tuple[str, ...]]:
    query = "SELECT id, merchant, name, scope, currency FROM accounts WHERE id = ANY($1)"
    return {row[0]: row[1:] for row in await db.fetch(query, list(ids))}


async def entries(db: Db, size: int, first: int, last: int) -> AsyncIterator[list[Record]]:
    """The entries of these journals, each with its journal. Each account's are in order."""
    query = """SELECT e.account_id, e.seq, e.journal_id, e.line, e.currency, e.amount, e.hash,
                      e.payment_id, e.merchant, j.effective_on, j.payment_id, j.delivery_id, j.memo
               FROM entries e LEFT JOIN journals j
                 ON (j.merchant, j.id) = (e.merchant, e.journal_id) AND j.id BETWEEN $1 AND $2
               WHERE e.journal_id BETWEEN $1 AND $2 ORDER BY e.seq"""
    await db.execute(MEDIUM_WORK_MEM)
    async with planned_without(db, "nestloop", "mergejoin", "indexscan", "seqscan"):
        cursor = await db.cursor(query, first, last)
    while page := await cursor.fetch(size):
        yield page


async def unposted(db: Db, limit: int, without: Sequence[int] = ()) -> list[str]:
    """Payments whose positions are not what their entries add up to."""
    query = f"""
        SELECT format('payment %s: its position is %s, but its entries add up to %s',
                      coalesce(ref, '#' || id), coalesce({EXPECTED}, 0),
                      coalesce({EXPECTED}, 0) - excess)
        FROM (
            SELECT id, sum(amount) AS excess FROM (
                SELECT id, {EXPECTED} AS amount FROM payments UNION ALL
                SELECT payment_id, -amount FROM entries
                WHERE account_id IN ({POSTED_ACCOUNTS}) AND {POSTED_LINES}
                  AND payment_id IS NOT NULL
            ) sides GROUP BY id HAVING sum(amount) <> 0 AND (id = ANY($2)) IS NOT TRUE LIMIT $1
        ) unequal LEFT JOIN LATERAL (
            SELECT ref, captured, refunded, disputed, before_books FROM payments
            WHERE id = unequal.id OFFSET 0
        ) p ON true"""
    await db.execute(MEDIUM_WORK_MEM)
    # Both tables lie nearly in this order, so a sort takes half as long as a hash.
    async with planned_without(db, "hashagg", "bitmapscan"):
        return await fetch_column(db, query, limit, without)
