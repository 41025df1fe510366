"""Entries a page at a time, in the order of their primary key.

No filter has an index of its own, which every posting would pay for. A page is read from the
chains of the accounts that the filter names, and only from the stretches that hold its days.
"""

from datetime import date
from typing import NamedTuple

from asyncpg import Record

from db.ledger.journals import DATED_ENTRIES
from db.postgres.pool import Db, RowStream, fetch_value

_COLUMNS = """e.account_id || '-' || e.seq AS id, effective_on AS date, e.journal_id AS journal,
              e.merchant, a.name AS account, a.scope, e.line, e.currency, e.amount,
              p.ref AS provider_ref, p.reference AS merchant_reference, j.memo"""
# OFFSET 0 keeps each a look-up by its key, whatever the statistics say.
_LOOKED_UP = """entries e
    CROSS JOIN LATERAL (SELECT name, scope FROM accounts WHERE id = e.account_id OFFSET 0) a
    CROSS JOIN LATERAL (SELECT effective_on, memo FROM journals
                        WHERE merchant = e.merchant AND id = e.journal_id OFFSET 0) j
    LEFT JOIN LATERAL (SELECT ref, reference FROM payments WHERE id = e.payment_id OFFSET 0) p
        ON true"""
_MERCHANT_OF_CURSOR = "coalesce((SELECT merchant FROM accounts WHERE id = $3), '')"
_NAMED = "($1::text IS NULL OR {}.merchant = $1) AND ($2::text IS NULL OR a.name = $2)"


class EntryFilter(NamedTuple):
    first: date
    last: date
    merchant: str | None
    account: str | None

    @property
    def has_days(self) -> bool:
        return (self.first, self.last) != (date.min, date.max)


async def listing(
    db: Db, which: EntryFilter, payment_id: int | None, after: str | None, limit: int
) -> RowStream:
    """An entry's id is its account's, a hyphen, and its place in that account's chain.

    Needs a transaction.
    """
    account_id, seq = map(int, (after or "0-0").split("-"))
    if payment_id:
        for row in await _of_payment(db, which, payment_id, account_id, seq, limit):
            yield dict(row)
        return
    stretches = await db.cursor(*_stretches(which, account_id, seq))
    await db.execute("SET LOCAL enable_sort = off")  # so that a page stops at its last row
    while limit and (stretch := await stretches.fetchrow()):
        low, high = seq if stretch["id"] == account_id else 0, stretch["seq"]
        if journals := stretch["journals"]:
            low = await _last_before(db, stretch, journals.lower, low)
            high = await _last_before(db, stretch, journals.upper, low)
        for row in await db.fetch(
            f"""SELECT {_COLUMNS} FROM {_LOOKED_UP}
                WHERE e.merchant = $1 AND e.account_id = $2 AND e.seq > $3 AND e.seq <= $4
                  AND effective_on BETWEEN $5 AND $6 ORDER BY e.seq LIMIT $7""",
            *(stretch["merchant"], stretch["id"], low, high, which.first, which.last, limit),
        ):
            limit -= 1
            yield dict(row)


async def _of_payment(
    db: Db, which: EntryFilter, payment_id: int, account_id: int, seq: int, limit: int
) -> list[Record]:
    return await db.fetch(
        f"""WITH entries AS MATERIALIZED (SELECT * FROM entries WHERE payment_id = $5)
            SELECT {_COLUMNS} FROM {_LOOKED_UP}
            WHERE {_NAMED.format("e")} AND effective_on BETWEEN $6 AND $7
              AND (e.merchant, e.account_id, e.seq) > ({_MERCHANT_OF_CURSOR}, $3, $4)
            ORDER BY e.merchant, e.account_id, e.seq LIMIT $8""",
        *(which.merchant, which.account, account_id, seq, payment_id),
        *(which.first, which.last, limit),
    )


def _stretches(which: EntryFilter, account_id: int, seq: int) -> tuple[str, *tuple[object, ...]]:
    """A query and its arguments: each account, with each range of journals that has the days."""
    named = f"{_NAMED.format('a')} AND (a.merchant, a.id) >= ({_MERCHANT_OF_CURSOR}, $3)"
    arguments = (which.merchant, which.account, account_id)
    if not which.has_days:
        query = f"""SELECT merchant, id, seq, NULL AS journals FROM accounts a
                    WHERE {named} ORDER BY merchant, id"""
        return (query, *arguments)
    query = f"""
        SELECT * FROM (
            SELECT a.merchant, a.id, a.seq, unnest(range_agg(journals)) AS journals FROM (
                SELECT account_id, int8range(first_journal, last_journal, '[]') AS journals
                FROM day_totals WHERE day BETWEEN $5 AND $6
                UNION ALL -- what is not yet summed may be of any day
                SELECT a.id, int8range(summed, newest, '(]')
                FROM accounts a,
                (SELECT coalesce(max(last_journal), 0) AS summed FROM day_totals) s,
                LATERAL (SELECT journal_id AS newest FROM entries
                         WHERE merchant = a.merchant AND account_id = a.id
                         ORDER BY seq DESC LIMIT 1) head
                WHERE {named} AND newest > summed
            ) t JOIN accounts a ON a.id = t.account_id WHERE {named} GROUP BY a.id
        ) found WHERE id <> $3 OR upper(journals) > coalesce((
            SELECT journal_id FROM entries
            WHERE merchant = {_MERCHANT_OF_CURSOR} AND account_id = $3 AND seq = $4
        ), 0) ORDER BY merchant, id, journals"""
    return (query, *arguments, seq, which.first, which.last)


async def _last_before(db: Db, account: Record, journal_id: int, low: int) -> int:
    """The place in the chain, from `low` on, after which come that journal and later ones.

    A journal gets its id while its accounts are locked, so a chain's ids rise and can be bisected.
    """
    return await fetch_value(
        db,
        """WITH RECURSIVE halved (low, high) AS (
               SELECT $3::bigint, $4::bigint
               UNION ALL SELECT CASE WHEN is_before THEN middle ELSE low END,
                                CASE WHEN is_before THEN high ELSE middle - 1 END
               FROM halved CROSS JOIN LATERAL (SELECT (low + high + 1) / 2 AS middle) m
               LEFT JOIN LATERAL (
                   SELECT journal_id < $5 AS is_before FROM entries
                   WHERE merchant = $1 AND account_id = $2 AND seq >= middle ORDER BY seq LIMIT 1
               ) probed ON true WHERE low < high
           ) SELECT max(low) FROM halved""",
        *(account["merchant"], account["id"], low, account["seq"], journal_id),
    )


async def payment_id(db: Db, connection: str, ref: str) -> int:
    query = "SELECT id FROM payments WHERE (ref, connection) = ($1, $2)"
    return int(await db.fetchval(query, ref, connection))


async def journal(db: Db, journal_id: int) -> tuple[Record, list[Record]] | None:
    """One journal, with its payment if it has one, and its entries."""
    found = await db.fetchrow(
        """SELECT j.*, p.ref AS provider_ref, p.connection
           FROM journals j LEFT JOIN payments p ON p.id = j.payment_id WHERE j.id = $1""",
        journal_id,
    )
    if found is None:
        return None
    # Either condition has an index.
    of_payment = f"= {found['payment_id']}" if found["payment_id"] else "IS NULL"
    return found, await db.fetch(
        f"""SELECT e.line, a.name AS account, a.scope, e.currency, e.amount FROM {DATED_ENTRIES}
            WHERE e.payment_id {of_payment} AND e.journal_id = $1
            ORDER BY e.line, e.amount DESC, e.account_id""",
        journal_id,
    )
