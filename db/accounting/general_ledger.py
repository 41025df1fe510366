"""What the general ledger is made from, and the closed months that are kept of it."""

from collections.abc import Collection
from datetime import date

from asyncpg import Record
from msgspec import msgpack

from db.ledger import day_totals
from db.ledger.calendar import between, day_of
from db.ledger.day_totals import Span
from db.ledger.journals import LATE, TRUE_DAY
from db.postgres.pool import Db, DbOrPool, fetch_value, planned_without
from domain.accounting.deposits import PaidRows, PayoutRow
from domain.accounting.general_ledger import Closing, GeneralJournal, Month, Movement
from domain.evidence.reports import Source
from domain.ledger.journals import Account
from domain.ledger.postings import RowTotal

# In every query $1 and $2 are the first and last days, and $3 the business's own merchants.
_SELLERS_OWN = f"(SELECT scope FROM accounts WHERE name = '{Account.SELLER_FUNDS}')"
# A seller's own balance at the provider is not ours, so it is set against its other side.
_ACCOUNT = f"""
    CASE WHEN a.name = '{Account.PROCESSOR_RECEIVABLE}' AND a.scope IN {_SELLERS_OWN}
         THEN '{Account.SELLER_FUNDS}' ELSE a.name END AS account,
    a.scope, a.merchant = ANY($3::text[]) AS is_own, a.currency"""
_SCOPE = "concat_ws('/', r.connection, nullif(r.account, ''))"
_ROWS = f"""
    r.source = '{Source.SETTLEMENT}' AND r.at >= coalesce(
        (SELECT books_from FROM connections WHERE name = r.connection), '-infinity')"""
_CONVERTED = "r.currency <> r.net_currency AND r.kind IN ('capture', 'refund', 'dispute')"
# The tax in the entry `e` of the payment `p`, as a share of the whole capture's.
_TAX = f"""
    CASE WHEN a.name = '{Account.MERCHANT_PAYABLE}' AND a.merchant = ANY($3::text[])
              AND e.line IN ('capture', 'refund', 'opening') AND p.captured > 0 THEN (
        SELECT round(e.amount::numeric * least(tax, p.captured) / p.captured)
        FROM invoiced_payments i
        WHERE (i.payment_ref, i.connection, i.currency) = (p.ref, p.connection, e.currency)
    ) END"""


async def first_and_last_days(db: Db) -> tuple[date, date] | None:
    (row,) = await db.fetch(f"SELECT min(day), max(day) FROM {await day_totals.source(db)}")
    return (row[0], row[1]) if row[0] else None


async def totals(db: Db, first: date, last: date, own: Collection[str]) -> list[Record]:
    return await db.fetch(
        f"""SELECT day, moved_on, line, {_ACCOUNT}, sum(debits - credits) AS amount
            FROM {await day_totals.source(db)} WHERE day BETWEEN $1 AND $2
            GROUP BY 1, 2, 3, 4, 5, 6, 7""",
        first,
        last,
        own,
    )


async def converted(
    db: Db, first: date, last: date, own: Collection[str], currency: str
) -> list[Record]:
    """The entries of payments that a provider converted from another currency than `currency`.

    An entry has the rate of its payment's rows of its kind, up to the end of its month, and of
    those the ones of its own day if there are any. A commission has that of the day's capture.
    """
    return await db.fetch(
        f"""WITH candidates AS (
                SELECT payment_ref AS ref, connection FROM report_rows r
                WHERE {between("at", "$1", "$2")} AND {_CONVERTED} AND currency <> $4
                UNION SELECT ref, connection FROM journals j, LATERAL (
                    SELECT * FROM payments WHERE id = j.payment_id OFFSET 0
                ) p WHERE {LATE} AND effective_on BETWEEN $1 AND $2 AND currency <> $4
            ), rated AS (
                SELECT effective_on AS day, {TRUE_DAY} AS moved_on, e.line, {_ACCOUNT}, e.amount,
                       coalesce({_TAX}, 0) AS tax, rate.*
                FROM (SELECT * FROM candidates ORDER BY ref) c,
                    LATERAL (SELECT * FROM payments
                             WHERE (ref, connection) = (c.ref, c.connection) OFFSET 0) p,
                    LATERAL (SELECT * FROM entries WHERE payment_id = p.id OFFSET 0) e
                    JOIN accounts a ON a.id = e.account_id,
                    LATERAL (SELECT * FROM journals WHERE merchant = e.merchant
                                AND id = e.journal_id AND effective_on BETWEEN $1 AND $2 OFFSET 0
                    ) j,
                    LATERAL (
                        SELECT net_currency, sum(net + fee) AS got, sum(r.amount) AS given,
                               max(d.day) AS converted_on
                        FROM report_rows_of(c.connection, c.ref) r,
                             LATERAL (SELECT {day_of("r.at")} AS day) d
                        WHERE r.source = '{Source.SETTLEMENT}' AND {_CONVERTED}
                          AND r.currency = e.currency AND d.day <= $2
                          AND d.day < date_trunc('month', effective_on) + interval '1 month'
                          AND CASE WHEN e.line IN ('capture', 'refund', 'dispute')
                                   THEN r.kind = e.line
                                   ELSE r.kind = 'capture' AND d.day = {TRUE_DAY} END
                        GROUP BY 1, d.day = {TRUE_DAY}, sign(r.amount) HAVING sum(r.amount) <> 0
                        ORDER BY d.day = {TRUE_DAY} DESC, abs(abs(sum(r.amount)) - abs(e.amount)),
                                 sign(r.amount) DESC
                        LIMIT 1
                    ) rate
            )
            SELECT day, moved_on, line, account, scope, is_own, currency, net_currency,
                   converted_on, sum(amount) AS amount,
                   round(sum(amount * got / given)) AS settled,
                   sum(tax) AS tax, round(sum(tax * got / given)) AS settled_tax
            FROM rated GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9""",
        first,
        last,
        own,
        currency,
    )


async def taxes(db: Db, first: date, last: date, own: Collection[str], span: Span) -> list[Record]:
    """The tax that the provider states in the business's own captures and refunds."""
    if not await db.fetchval("SELECT true FROM invoice_payments WHERE tax <> 0 LIMIT 1"):
        return []
    return await db.fetch(
        f"""SELECT effective_on AS day, {TRUE_DAY} AS moved_on, e.line, {_ACCOUNT},
                   coalesce(sum({_TAX}), 0) AS amount
            FROM entries e JOIN accounts a ON a.id = e.account_id
            JOIN journals j ON j.id = e.journal_id,
            LATERAL (SELECT * FROM payments WHERE id = e.payment_id OFFSET 0) p
            WHERE {span.has("e.journal_id")} AND {span.has("j.id")}
              AND effective_on BETWEEN $1 AND $2 AND a.name = '{Account.MERCHANT_PAYABLE}'
              AND a.merchant = ANY($3::text[])
            GROUP BY 1, 2, 3, 4, 5, 6, 7""",
        first,
        last,
        own,
    )


async def single_journals(
    db: Db, first: date, last: date, own: Collection[str], span: Span
) -> list[Record]:
    """The entries of manual journals, and of what moved at the bank other than payouts to us."""
    return await db.fetch(
        f"""SELECT effective_on AS day, {TRUE_DAY} AS moved_on, e.line, {_ACCOUNT}, e.amount,
                   j.id, j.memo
            FROM (
                SELECT DISTINCT journal_id, line FROM entries
                WHERE payment_id IS NULL AND {span.has("journal_id")} AND line <> 'arrival'
                  AND account_id IN (SELECT id FROM accounts
                                     WHERE name IN ('{Account.BANK}', '{Account.MANUAL}'))
            ) single, LATERAL (
                SELECT * FROM entries WHERE payment_id IS NULL
                   AND (journal_id, line) = (single.journal_id, single.line) OFFSET 0
            ) e JOIN accounts a ON a.id = e.account_id, LATERAL (
                SELECT * FROM journals WHERE (merchant, id) = (e.merchant, e.journal_id) OFFSET 0
            ) j WHERE effective_on BETWEEN $1 AND $2""",
        first,
        last,
        own,
    )


async def payout_rows(db: Db, first: date, last: date) -> list[PayoutRow]:
    rows = await db.fetch(
        f"""SELECT greatest({day_of("at")}, CASE kind WHEN 'arrival' THEN at::date END), kind,
                   {_SCOPE}, net_currency, CASE kind WHEN 'arrival' THEN net ELSE -gross END,
                   CASE kind WHEN 'arrival' THEN substr(key, 9)
                        ELSE coalesce(movement_ref, payout_ref, key) END,
                   coalesce(payout_ref, movement_ref, key)
            FROM report_rows r
            WHERE (kind = 'payout' OR (kind = 'arrival' AND key > 'arrival:' AND key < 'arrival;'))
              AND {_ROWS} AND net <> 0 AND {between("at", "$1", "$2")} ORDER BY at, key""",
        first,
        last,
    )
    return [PayoutRow(*row) for row in rows]


async def paid_rows(db: Db, first: date, last: date, own: Collection[str]) -> list[PaidRows]:
    """Rows of sales and of fees. Others, and those of no known payment, stay with the month."""
    async with planned_without(db, "sort"):
        rows = await db.fetch(
            f"""SELECT {day_of("at")}, {_SCOPE}, payout_ref, coalesce(merchant = ANY($3), false),
                       kind, coalesce(currency, net_currency), net_currency,
                       sum(amount), sum(gross), sum(fee), sum(net)
                FROM report_rows r LEFT JOIN LATERAL (
                    SELECT merchant FROM payments
                    WHERE (ref, connection) = (r.payment_ref, r.connection) OFFSET 0
                ) p ON true
                WHERE {_ROWS} AND {between("at", "$1", "$2")}
                  AND {_SCOPE} NOT IN {_SELLERS_OWN} AND CASE
                    WHEN kind IN ('capture', 'refund', 'dispute') THEN merchant IS NOT NULL
                    ELSE kind IN ('fee', 'tax', 'reserve', 'adjustment', 'other', 'transfer') END
                GROUP BY 1, 2, 3, 4, 5, 6, 7""",
            first,
            last,
            own,
        )
    return [
        PaidRows(r[0], r[1], r[2], r[3], RowTotal(r[4], r[5], r[6], *(int(n or 0) for n in r[7:])))
        for r in rows
    ]


async def store(db: Db, currency: str, month: Month) -> None:
    query = "INSERT INTO reported_months VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING"
    parts = map(msgpack.encode, (month.closing, month.journals, month.movements))
    await db.execute(query, currency, month.closing.day, *parts)


async def stored_closings(db: Db, currency: str, last: date) -> list[Closing]:
    """Oldest first, up to the month that has `last`."""
    query = """SELECT closing FROM reported_months WHERE currency = $1
               AND date_trunc('month', last_day) <= $2::date ORDER BY last_day"""
    return [msgpack.decode(row[0], type=Closing) for row in await db.fetch(query, currency, last)]


async def stored_journals(db: Db, currency: str, last_day: date) -> list[GeneralJournal]:
    query = "SELECT journals FROM reported_months WHERE (currency, last_day) = ($1, $2)"
    body: bytes = await fetch_value(db, query, currency, last_day)
    return msgpack.decode(body, type=list[GeneralJournal])


async def stored_movements(db: Db, currency: str, last_day: date) -> list[Movement]:
    query = "SELECT movements FROM reported_months WHERE (currency, last_day) = ($1, $2)"
    body: bytes = await fetch_value(db, query, currency, last_day)
    return msgpack.decode(body, type=list[Movement])


async def store_by_payout(db: DbOrPool, currency: str, month: Month) -> None:
    query = "INSERT INTO reported_payouts VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
    await db.execute(query, currency, month.closing.day, msgpack.encode(month.journals))


async def stored_by_payout(db: Db, currency: str, last_day: date) -> list[GeneralJournal] | None:
    query = "SELECT journals FROM reported_payouts WHERE (currency, last_day) = ($1, $2)"
    body = await db.fetchval(query, currency, last_day)
    return None if body is None else msgpack.decode(body, type=list[GeneralJournal])
