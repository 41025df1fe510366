"""Both sides of the proof of cash, summed by day: the ledger's entries and the provider's rows."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from asyncpg import Record

from db.ledger import day_totals
from db.ledger.calendar import around, between, day_of
from db.ledger.journals import LATE, TRUE_DAY
from db.postgres.pool import (
    LARGE_WORK_MEM,
    Db,
    fetch_column,
    fetch_mapping,
    fetch_one,
    fetch_value,
    planned_without,
)
from domain.accounting.proof_of_cash import Entries, Place, Rows, Unconfirmed
from domain.accounting.reconciling_items import Booked, Item, Reason
from domain.evidence.reports import Source
from domain.ledger.journals import HOUSE, Account
from domain.ledger.postings import RowTotal
from domain.reconciliation.account_coverage import MissingPayout


@dataclass(frozen=True)
class Period:
    first: date
    last: date


Days = Collection[date] | Period
# In every query $1 is the connection.
RECEIVABLES = f"""(
    SELECT id, merchant, substr(scope, length($1) + 2) AS account, currency, seq FROM accounts
    WHERE name = '{Account.PROCESSOR_RECEIVABLE}' AND split_part(scope, '/', 1) = $1)"""
# Whether rows may be booked to the receivable `a`: it is the house's, or a seller's own balance.
_TAKES_ROWS = f"""(a.merchant = '{HOUSE}' OR a.account <> '' AND a.merchant IN (
    SELECT merchant FROM accounts WHERE name = '{Account.SELLER_FUNDS}'))"""
_DATED = f"""
    entries e JOIN {RECEIVABLES} a ON (a.merchant, a.id) = (e.merchant, e.account_id)
    JOIN journals j ON (j.merchant, j.id) = (e.merchant, e.journal_id)"""
JOURNAL_BY_KEY = """LATERAL (
    SELECT * FROM journals WHERE (merchant, id) = (e.merchant, e.journal_id) OFFSET 0) j"""
_IN_BOOKS = f"""
    connection = $1 AND source = '{Source.SETTLEMENT}' AND kind <> 'arrival'
    AND (kind = 'opening' OR at >= coalesce(
        (SELECT books_from FROM connections WHERE name = $1), '-infinity'))"""
# The rows that make up the provider's own figure: those of its reports, balances that a person
# gave, and payouts known from events where the account's reports list no payouts.
_IS_STATED = """(
    import_id IS NOT NULL OR kind = 'opening' OR key ^@ 'finding:' OR (
        kind = 'payout' AND account NOT IN (
            SELECT account FROM report_rows
            WHERE kind = 'payout' AND connection = $1 AND import_id IS NOT NULL)))"""
MOVES_PRINCIPAL = f"""{_IN_BOOKS} AND import_id IS NOT NULL AND payment_ref IS NOT NULL
    AND kind IN ('capture', 'refund', 'dispute')"""
PRINCIPAL = "CASE WHEN currency <> net_currency THEN amount ELSE gross END"
_DAY = day_of("at")
_ROWS_BETWEEN = f"{between('at', '$2', '$3')} AND ($4::date[] IS NULL OR {_DAY} = ANY($4))"


def _differing(entries: str, rows: str) -> str:
    """Payments that on some day have other entries than rows, with the first such day."""
    return f"""
        SELECT ref, min(day) AS day FROM (
            SELECT ref, day FROM (
                {entries}
                UNION ALL
                SELECT payment_ref, account, coalesce(currency, net_currency), {_DAY},
                       -{PRINCIPAL}
                FROM {rows} WHERE {MOVES_PRINCIPAL}
            ) sides GROUP BY ref, day, account, currency HAVING sum(amount) <> 0
        ) days GROUP BY ref"""


_MOVED = f"SELECT p.ref, a.account, a.currency, {TRUE_DAY} AS day, e.amount FROM"


async def differing(db: Db, connection: str, first: date, last: date) -> list[str]:
    """The payments that differ on one of those days."""
    span = await day_totals.span(db, first, last)
    older = span.last_earlier_payment
    receivable = f"""(SELECT * FROM entries WHERE {span.has("journal_id")}) e
                     JOIN {RECEIVABLES} a ON a.id = e.account_id"""
    # The payments of these days are joined in bulk, and the few older ones are looked up.
    entries = f"""SELECT * FROM (
        {_MOVED} {receivable}
        JOIN journals j ON j.id = e.journal_id AND {span.has("j.id")}
        JOIN payments p ON p.id = e.payment_id AND p.id > {older}
        UNION ALL SELECT * FROM of_older) e WHERE day BETWEEN $2 AND $3"""
    rows = f"(SELECT * FROM report_rows WHERE {between('at', '$2', '$3')}) r"
    await db.execute(LARGE_WORK_MEM)
    of_older: str = await fetch_value(
        db,
        f"""SELECT coalesce(json_agg(e), '[]')::text FROM (
                {_MOVED} {receivable}, {JOURNAL_BY_KEY},
                    LATERAL (SELECT ref FROM payments WHERE id = e.payment_id OFFSET 0) p
                WHERE e.payment_id <= {older}) e""",
        connection,
    )
    async with planned_without(db, "nestloop", "indexscan"):
        query = f"""
            WITH of_older AS NOT MATERIALIZED (SELECT * FROM json_to_recordset($4::text::json) AS
                given (ref text COLLATE "C", account text, currency text, day date, amount bigint))
            SELECT ref FROM ({_differing(entries, rows)}) d"""
        return await fetch_column(db, query, connection, first, last, of_older)


async def booked(db: Db, connection: str, payment_ids: Sequence[int]) -> dict[int, list[Booked]]:
    rows = await db.fetch(
        f"""SELECT payment, a.account, a.currency, {TRUE_DAY}, e.line, sum(e.amount)::bigint
            FROM unnest($2::bigint[]) payment,
                 LATERAL (SELECT * FROM entries WHERE payment_id = payment OFFSET 0) e,
                 LATERAL (SELECT * FROM {RECEIVABLES} r WHERE id = e.account_id OFFSET 0) a,
                 {JOURNAL_BY_KEY}
            GROUP BY 1, 2, 3, 4, 5 HAVING sum(e.amount) <> 0""",
        connection,
        payment_ids,
    )
    found = defaultdict(list)
    for row in rows:
        found[row[0]].append(Booked(*row[1:]))
    return found


def _entries(rows: Sequence[Record]) -> list[Entries]:
    return [Entries(Place(*row[:3]), row[3], row[4], int(row[5])) for row in rows]


async def entries_by_day(db: Db, connection: str, last: date) -> list[Entries]:
    """Entries summed by their effective date, as the trial balance has them."""
    query = f"""SELECT r.account, r.currency, day, line, of_payments, sum(debits - credits)
                FROM {await day_totals.source(db)} JOIN {RECEIVABLES} r ON r.id = a.id
                WHERE day <= $2 GROUP BY 1, 2, 3, 4, 5"""
    return _entries(await db.fetch(query, connection, last))


def _bounds(days: Days) -> tuple[date, date, list[date] | None]:
    """The first day, last day and list of days to query."""
    if isinstance(days, Period):
        return days.first, days.last, None
    return min(days), max(days), list(days)


async def account_entries(db: Db, connection: str, days: Days) -> list[Entries]:
    """Entries that belong to no payment, by their original day even if its month was closed."""
    return _entries(
        await db.fetch(
            f"""SELECT a.account, a.currency, {TRUE_DAY}, line, false, sum(amount) FROM {_DATED}
                WHERE e.payment_id IS NULL AND j.payment_id IS NULL AND effective_on >= $2
                  AND {TRUE_DAY} BETWEEN $2 AND $3
                  AND ($4::date[] IS NULL OR {TRUE_DAY} = ANY($4))
                GROUP BY 1, 2, 3, 4""",
            connection,
            *_bounds(days),
        )
    )


async def booked_late(db: Db, connection: str, first: date, last: date) -> list[Item]:
    """Each journal that came too late for its own month is missing until the day it took effect."""
    rows = await db.fetch(
        f"""SELECT a.account, a.currency, -sum(amount)::bigint, {TRUE_DAY}, effective_on, line,
                   (SELECT ref FROM payments WHERE id = j.payment_id), j.id
            FROM journals j, LATERAL (
                SELECT * FROM entries WHERE payment_id = j.payment_id AND journal_id = j.id
                UNION ALL SELECT * FROM entries WHERE payment_id IS NULL AND journal_id = j.id
                OFFSET 0
            ) e JOIN {RECEIVABLES} a ON a.id = e.account_id
            WHERE {LATE} AND effective_on >= $2 AND {TRUE_DAY} <= $3
            GROUP BY 1, 2, 4, 5, 6, 7, 8 HAVING sum(amount) <> 0""",
        connection,
        first,
        last,
    )
    return [
        Item(account, currency, amount, since, until, Reason.BOOKED_LATE, line, ref, (f"#{id_}",))
        for account, currency, amount, since, until, line, ref, id_ in rows
    ]


def _rows(record: Record) -> Rows:
    account, day, of_payments, kind, currency, net_currency, *sums = record[:10]
    total = RowTotal(kind, currency, net_currency, *(int(each or 0) for each in sums))
    return Rows(account, day, of_payments, total)


_LIKE_ROWS = f"""account, {_DAY} AS day, payment_ref IS NOT NULL, kind,
                coalesce(currency, net_currency), net_currency"""


async def stated(db: Db, connection: str, days: Days) -> list[Rows]:
    query = f"""SELECT * FROM (
                    SELECT {_LIKE_ROWS}, sum(amount), sum(gross), sum(fee), sum(net)
                    FROM report_rows WHERE {_IN_BOOKS} AND {around("at", "$2", "$3")}
                     AND {_IS_STATED} GROUP BY 1, 2, 3, 4, 5, 6 OFFSET 0
                ) sums WHERE day BETWEEN $2 AND $3 AND ($4::date[] IS NULL OR day = ANY($4))"""
    async with planned_without(db, "sort"):
        records = await db.fetch(query, connection, *_bounds(days))
    return [_rows(record) for record in records]


async def unconfirmed(db: Db, connection: str, days: Days) -> list[Unconfirmed]:
    records = await db.fetch(
        f"""SELECT {_LIKE_ROWS}, amount, gross, fee, net, key, payment_ref, at FROM report_rows
            WHERE {_IN_BOOKS} AND {_ROWS_BETWEEN} AND NOT {_IS_STATED}""",
        connection,
        *_bounds(days),
    )
    return [Unconfirmed(r["key"], r["payment_ref"], r["at"], _rows(r)) for r in records]


async def rows_and_journals(db: Db, connection: str, place: Place, most: int) -> tuple[str, ...]:
    """Where to look for a difference that is no payment's: that day's rows, and its journals."""
    rows = await db.fetch(
        f"""(SELECT key FROM report_rows WHERE {_IN_BOOKS} AND payment_ref IS NULL
                AND account = $2 AND net_currency = $3 AND {between("at", "$4", "$4")}
             ORDER BY key LIMIT $5)
            UNION ALL
            SELECT '#' || id FROM (
                SELECT DISTINCT j.id FROM {_DATED}
                WHERE e.payment_id IS NULL AND j.payment_id IS NULL AND effective_on >= $4
                  AND (a.account, a.currency, {TRUE_DAY}) = ($2, $3, $4) ORDER BY 1 DESC LIMIT $5
            ) journals""",
        connection,
        *place,
        most,
    )
    return tuple(row[0] for row in rows)


async def days_to_prove(db: Db, connection: str, imports: Sequence[int]) -> set[date] | None:
    """Days with new account-level entries or rows, or a reconciling item. None if never proved."""
    proved = await db.fetchrow("SELECT * FROM proved_cash WHERE connection = $1", connection)
    if proved is None:
        return None
    rows = await db.fetch(
        f"""SELECT {TRUE_DAY} FROM {RECEIVABLES} a, LATERAL (
                SELECT * FROM entries WHERE (merchant, account_id) = (a.merchant, a.id)
                   AND seq > coalesce(($2::jsonb ->> a.id::text)::bigint, 0) OFFSET 0
            ) e, {JOURNAL_BY_KEY} WHERE {_TAKES_ROWS} AND e.payment_id IS NULL
            UNION SELECT {_DAY} FROM report_rows
            WHERE payment_ref IS NULL AND starts_with(key, payment_ref || ':') IS NOT TRUE
              AND connection = $1 AND import_id = ANY($3)""",
        connection,
        proved["last_entries"],
        imports,
    )
    return {*proved["open_days"], *(row[0] for row in rows)}


async def last_entries(db: Db, connection: str) -> dict[str, int]:
    query = f"SELECT id::text, seq FROM {RECEIVABLES} a WHERE {_TAKES_ROWS}"
    return await fetch_mapping(db, query, connection)


async def mark_proved(
    db: Db, connection: str, entries: dict[str, int], open_days: Collection[date]
) -> None:
    await db.execute(
        """INSERT INTO proved_cash VALUES ($1, $2, $3) ON CONFLICT (connection)
           DO UPDATE SET last_entries = excluded.last_entries, open_days = excluded.open_days""",
        connection,
        entries,
        sorted(open_days),
    )


async def accounts_with_listed_payouts(db: Db, connection: str) -> list[str]:
    query = """SELECT DISTINCT account FROM report_rows
               WHERE kind = 'payout' AND connection = $1 AND import_id IS NOT NULL ORDER BY 1"""
    return await fetch_column(db, query, connection)


async def accounts_with_payments(db: Db, connection: str) -> list[str]:
    """Each provider account on which a payment has moved money."""
    return await fetch_column(
        db,
        f"""SELECT DISTINCT a.account FROM {RECEIVABLES} a, LATERAL (
                SELECT FROM entries WHERE (merchant, account_id) = (a.merchant, a.id)
                   AND payment_id IS NOT NULL ORDER BY seq LIMIT 1
            ) e ORDER BY 1""",
        connection,
    )


async def first_payments(db: Db, connection: str) -> dict[str, int]:
    """When each account's first payment that moved money began. It reads every payment."""
    return await fetch_mapping(
        db,
        """SELECT account, min(began_at) FROM payments
           WHERE connection = $1 AND captured + refunded + disputed > 0 GROUP BY 1""",
        connection,
    )


async def has_rows(db: Db, connection: str, account: str) -> bool:
    query = """SELECT true FROM (TABLE report_rows UNION ALL TABLE listed_rows) r
               WHERE connection = $1 AND account = $2 AND import_id IS NOT NULL LIMIT 1"""
    return bool(await db.fetchval(query, connection, account))


async def connections(db: Db) -> list[str]:
    """Includes connections removed from the settings, since their money is still in the books."""
    return await fetch_column(db, "SELECT name FROM connections ORDER BY 1")


async def note_named_payouts(db: Db, connection: str) -> None:
    """Record the payouts that the rows being imported refer to but do not include."""
    await db.execute(
        """INSERT INTO named_payouts
           SELECT $1, payout_ref, min(account), max(at) FROM incoming_sums
           WHERE payout_ref IS NOT NULL GROUP BY payout_ref HAVING bool_and(kind <> 'payout')
           ON CONFLICT DO NOTHING""",
        connection,
    )


async def add_up_payouts_across_files(db: Db, connection: str) -> None:
    """A payout early in one month's file pays rows of the month before. Together they add up."""
    gaps = await fetch_column(
        db,
        """SELECT payout_ref FROM payout_gaps
           WHERE connection = $1 AND payout_ref IN (SELECT payout_ref FROM incoming_sums)""",
        connection,
    )
    if not gaps:
        return
    query = """SELECT min(at), max(at) FROM report_rows
               WHERE kind = 'payout' AND connection = $1 AND movement_ref = ANY($2)"""
    await db.execute(
        f"""DELETE FROM payout_gaps WHERE connection = $1 AND (payout_ref, currency) IN (
                SELECT payout_ref, net_currency FROM report_rows
                WHERE connection = $1 AND source = '{Source.SETTLEMENT}' AND import_id IS NOT NULL
                  AND payout_ref = ANY($2) AND at > $3::timestamptz - interval '90 days'
                  AND at < $4::timestamptz + interval '1 day'
                  AND NOT (kind = 'payout' AND net > 0 AND movement_ref = payout_ref)
                GROUP BY 1, 2 HAVING sum(net) = 0)""",
        connection,
        gaps,
        *await fetch_one(db, query, connection, gaps),
    )


async def missing_payouts(db: Db, connection: str) -> list[MissingPayout]:
    """Payouts that report rows refer to, but that have no row of their own from any source."""
    rows = await db.fetch(
        """SELECT account, payout_ref, last_row_at FROM named_payouts
           WHERE connection = $1 AND payout_ref NOT IN (
               SELECT ref FROM report_rows, unnest(ARRAY[movement_ref, payout_ref]) ref
               WHERE kind = 'payout' AND connection = $1 AND ref IS NOT NULL
           ) ORDER BY last_row_at, payout_ref""",
        connection,
    )
    return [MissingPayout(*row) for row in rows]


async def account_warnings(db: Db, connection: str) -> list[Record]:
    """The findings of gaps in its reports and of differing balances, open or resolved."""
    return await db.fetch(
        """SELECT subject, kind, state, currency FROM findings
           WHERE state IN ('open', 'resolved') AND provider_ref IS NULL AND connection = $1
             AND kind IN ('source_gap', 'balance_mismatch')""",
        connection,
    )
