"""The entries summed by day, so that a report reads only those posted since the last summing."""

from datetime import date
from typing import NamedTuple

from db.ledger.journals import TRUE_DAY, stop_postings
from db.postgres.pool import LARGE_WORK_MEM, Db, DbOrPool, fetch_column, fetch_one, fetch_value

_KEY = "account_id, day, moved_on, of_payments, line"


def _summed(after: int, through: int = 2**63 - 1) -> str:
    return f"""
        SELECT account_id, effective_on AS day, {TRUE_DAY} AS moved_on,
               e.payment_id IS NOT NULL AS of_payments, line,
               coalesce(sum(amount) FILTER (WHERE amount > 0), 0) AS debits,
               coalesce(-sum(amount) FILTER (WHERE amount < 0), 0) AS credits,
               count(*) AS entries, min(j.id) AS first_journal, max(j.id) AS last_journal,
               max(e.payment_id) AS last_payment
        FROM entries e JOIN journals j ON j.id = e.journal_id
        WHERE e.journal_id > {after} AND e.journal_id <= {through}
          AND j.id > {after} AND j.id <= {through} GROUP BY 1, 2, 3, 4, 5"""


async def _summed_through(db: DbOrPool) -> int:
    return await fetch_value(db, "SELECT coalesce(max(last_journal), 0) FROM day_totals")


async def source(db: Db, *, afresh: bool = False) -> str:
    """SQL for the totals `t` of every entry, with their accounts `a`.

    `afresh` trusts only the totals of days whose entries may have retired.
    """
    through = await _summed_through(db)
    totals = (
        f"SELECT * FROM day_totals WHERE last_journal <= {through} UNION ALL {_summed(through)}"
    )
    if afresh:
        retired = "(SELECT coalesce(max(last_day), '-infinity') FROM retired_files)"
        totals = f"""SELECT * FROM ({totals}) kept WHERE day <= {retired}
                     UNION ALL SELECT * FROM ({_summed(0)}) summed WHERE day > {retired}"""
    return f"({totals}) t JOIN accounts a ON a.id = t.account_id"


async def unsummed(db: DbOrPool) -> int:
    """About how many journals are not yet in the totals."""
    newest: int = await fetch_value(db, "SELECT last_value FROM journal_ids")
    return newest - await _summed_through(db)


async def settled_journal(db: Db) -> int:
    """An id up to which every journal is committed. Postings wait until the transaction ends."""
    await stop_postings(db)
    return await fetch_value(db, "SELECT last_value - (NOT is_called)::int FROM journal_ids")


async def extend(db: Db, through: int) -> None:
    """Sum the journals up to one that `settled_journal` gave."""
    await db.execute("SELECT pg_advisory_xact_lock(hashtext('summing days'))")
    # Postgres shares out the work of making a table, but not that of an INSERT.
    await db.execute(
        f"""{LARGE_WORK_MEM};
            CREATE TEMP TABLE summed ON COMMIT DROP
                AS {_summed(await _summed_through(db), through)};
            INSERT INTO day_totals SELECT * FROM summed"""
    )


class Span(NamedTuple):
    """Where in the ledger some days' journals lie."""

    first_journal: int
    last_journal: int
    last_earlier_payment: int

    def has(self, column: str) -> str:
        return f"{column} BETWEEN {self.first_journal} AND {self.last_journal}"


async def span(db: Db, first: date, last: date) -> Span:
    query = f"""SELECT coalesce(min(first_journal) FILTER (WHERE day >= $1), 0),
                       coalesce(max(last_journal) FILTER (WHERE day >= $1), 0),
                       coalesce(max(last_payment) FILTER (WHERE day < $1), 0)
                FROM {await source(db)} WHERE moved_on <= $2"""
    return Span(*await fetch_one(db, query, first, last))


async def faults(db: Db, limit: int) -> list[str]:
    """Days whose totals are not the sums of their entries."""
    if not (through := await _summed_through(db)):
        return []
    return await fetch_column(
        db,
        f"""SELECT DISTINCT format('the totals of %s are not the sums of its entries', day) FROM (
                SELECT {_KEY}, debits, credits FROM day_totals
                UNION ALL SELECT {_KEY}, -debits, -credits FROM ({_summed(0, through)}) s
            ) sides GROUP BY {_KEY} HAVING sum(debits) <> 0 OR sum(credits) <> 0
            ORDER BY 1 LIMIT $1""",
        limit,
    )
