"""The books by date: balances on a day, the movements of a period, and closed months."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime
from typing import Any

from asyncpg import Record

from db.findings import LISTED
from db.ledger import day_totals
from db.ledger.calendar import between, day_of
from db.ledger.journals import DATED_ENTRIES
from db.postgres import pool
from db.postgres.pool import Db, RowStream, stream
from domain.bank.messages import BANK
from domain.evidence.reports import Source
from domain.findings.kinds import FindingKind, Severity
from domain.ledger.journals import PROVIDER_PAYS, Account
from domain.orders.records import ORDERS

# A payment's finding belongs to every period in which either side has the payment moving. The
# bank's and the proof of cash's begin with their day. One that has no day at all is shown for any
# period, rather than for none.
_ABOUT_PERIOD = f"""
    CASE
        WHEN (connection = '{BANK}' OR kind = '{FindingKind.CASH_UNEXPLAINED}')
         AND subject ~ '^\\d{{4}}-\\d\\d-\\d\\d:'
        THEN left(subject, 10)::date BETWEEN $1 AND $2
        WHEN kind = '{FindingKind.FEE_OVERCHARGE}' AND subject ^@ 'fees:'
        THEN split_part(subject, ':', 2) BETWEEN left($1::date::text, 7) AND left($2::date::text, 7)
        WHEN connection = '{ORDERS}' THEN (
            SELECT {day_of("to_timestamp(created_at / 1e6)")} BETWEEN $1 AND $2 FROM orders
            WHERE id = findings.merchant_reference
        ) IS NOT false
        ELSE (SELECT bool_or(day BETWEEN $1 AND $2) FROM (
            SELECT {day_of("at")} FROM rows_of_payment(findings.connection, findings.provider_ref)
            UNION ALL
            SELECT coalesce(j.effective_on, {day_of("to_timestamp(began_at)")})
            FROM payments p LEFT JOIN entries e ON e.payment_id = p.id
            LEFT JOIN journals j ON (j.merchant, j.id) = (e.merchant, e.journal_id)
            WHERE (p.ref, p.connection) = (findings.provider_ref, findings.connection)
        ) moved (day)) IS NOT false END"""
_IN_PERIOD = f"state = 'open' AND {_ABOUT_PERIOD}"


async def trial_balance(
    db: Db, merchant: str | None, day: date | None = None, *, by_merchant: bool = False
) -> RowStream:
    """Balances now, or at the end of `day` by the journals' effective dates."""
    whose = "a.merchant, " if by_merchant else ""
    amount = "debits - credits" if day else "balance"
    async for row in stream(
        db,
        f"""SELECT {whose}a.name AS account, a.currency, sum({amount}) AS balance
            FROM {await day_totals.source(db) if day else "accounts a"}
            WHERE ($1::text IS NULL OR a.merchant = $1) {"AND day <= $2" if day else ""}
            GROUP BY {whose}a.name, a.currency ORDER BY a.currency, {whose}a.name""",
        merchant,
        *([day] if day else []),
    ):
        yield row


async def find_merchants(db: Db, text: str, limit: int) -> list[Record]:
    """The merchant with that id, or else those with the text in their id or name."""
    query = """SELECT id, name FROM merchants
               WHERE strpos(lower((id || ' ' || name) COLLATE "und-x-icu"),
                            lower($1 COLLATE "und-x-icu")) > 0
               ORDER BY id <> $1, id LIMIT $2"""
    found = await db.fetch(query, text, limit)
    return found[:1] if found and found[0]["id"] == text else found


def entries(db: Db, first: date, last: date, merchant: str | None) -> RowStream:
    return stream(
        db,
        f"""SELECT effective_on AS date, j.id AS journal, e.merchant, a.name AS account, a.scope,
                   e.line, e.currency, e.amount, p.ref AS payment, p.reference, j.memo
            FROM {DATED_ENTRIES} LEFT JOIN payments p ON p.id = e.payment_id
            WHERE effective_on BETWEEN $1 AND $2 AND ($3::text IS NULL OR e.merchant = $3)
            ORDER BY effective_on, j.id, e.line, e.amount DESC, e.account_id""",
        first,
        last,
        merchant,
    )


async def daily_totals(db: Db, first: date, last: date, merchant: str | None) -> RowStream:
    """Each day and currency makes one balanced journal."""
    async for row in stream(
        db,
        f"""SELECT day AS date, day || '-' || currency AS journal, a.name AS account, a.scope,
                   line, currency, sum(debits - credits) AS amount
            FROM {await day_totals.source(db)}
            WHERE day BETWEEN $1 AND $2 AND ($3::text IS NULL OR a.merchant = $3)
            GROUP BY day, currency, line, a.name, a.scope HAVING sum(debits - credits) <> 0
            ORDER BY day, currency, line, amount DESC""",
        first,
        last,
        merchant,
    ):
        yield row


async def movements(
    db: Db, first: date, last: date, *, afresh: bool = False
) -> list[dict[str, Any]]:
    """Each account's opening balance, debits and credits, and its entries that came late."""
    return await pool.fetch_dicts(
        db,
        f"""SELECT a.currency, a.name AS account, a.scope,
                   coalesce(sum(debits - credits) FILTER (WHERE day < $1), 0) AS opening,
                   coalesce(sum(debits) FILTER (WHERE day >= $1), 0) AS debits,
                   coalesce(sum(credits) FILTER (WHERE day >= $1), 0) AS credits,
                   coalesce(sum(entries) FILTER (WHERE day >= $1 AND moved_on < day), 0)
                       AS late_entries
            FROM {await day_totals.source(db, afresh=afresh)}
            WHERE day <= $2 GROUP BY 1, 2, 3 ORDER BY 1, 2, 3""",
        first,
        last,
    )


def is_never_paid(own: str, platforms: str) -> str:
    """SQL for whether no payout or transfer of ours will ever settle the account `a`.

    That is what the business owes itself, and what a provider pays a merchant by itself.
    `platforms` are the connections whose sellers wait for our transfers instead.
    """
    return f"""CASE WHEN a.scope = '{PROVIDER_PAYS}' THEN a.merchant = ANY({own}) OR a.merchant IN (
            SELECT merchant FROM accounts WHERE name = '{Account.PROCESSOR_RECEIVABLE}'
               AND split_part(scope, '/', 1) <> ALL({platforms}))
        ELSE a.name = '{Account.MERCHANT_PAYABLE}' AND a.merchant IN (
            SELECT id FROM merchants WHERE id = ANY({own}) AND paid_by <> 'us') END"""


async def unsettled(
    db: Db, last: date, accounts: Collection[str], own: Sequence[str], platforms: Sequence[str]
) -> list[dict[str, Any]]:
    return await pool.fetch_dicts(
        db,
        f"""SELECT currency, a.name AS account, scope, sum(debits - credits) AS balance
            FROM {await day_totals.source(db)}
            WHERE day <= $1 AND a.name = ANY($2) AND NOT {is_never_paid("$3", "$4")}
            GROUP BY 1, 2, 3 HAVING sum(debits - credits) <> 0 ORDER BY 1, 2, 3""",
        last,
        list(accounts),
        own,
        platforms,
    )


async def three_way_totals(db: Db, first: date, last: date) -> list[dict[str, Any]]:
    """What the ledger, the providers' reports and the bank each say moved. Money in is positive."""
    return await pool.fetch_dicts(
        db,
        f"""SELECT currency, movement, sum(ledger)::bigint AS ledger,
                   sum(provider)::bigint AS provider, sum(bank)::bigint AS bank
            FROM (
                SELECT e.currency,
                       CASE WHEN a.name = '{Account.BANK}' THEN 'our_payout'
                            WHEN line = 'payout' THEN 'provider_payout' ELSE line END AS movement,
                       CASE WHEN line = 'payout' AND a.name <> '{Account.BANK}' THEN -amount
                            ELSE amount END AS ledger,
                       NULL::bigint AS provider, NULL::bigint AS bank
                FROM {DATED_ENTRIES} WHERE effective_on BETWEEN $1 AND $2 AND (
                    (a.name = '{Account.BANK}' AND line IN ('payout', 'surplus_payout'))
                    OR (a.name = '{Account.PROCESSOR_RECEIVABLE}'
                        AND line IN ('capture', 'refund', 'dispute', 'payout')))
                UNION ALL
                SELECT coalesce(currency, net_currency), replace(kind, 'payout', 'provider_payout'),
                       NULL,
                       CASE WHEN kind = 'payout' THEN -gross ELSE coalesce(amount, gross) END, NULL
                FROM report_rows WHERE source = '{Source.SETTLEMENT}' AND import_id IS NOT NULL
                 AND kind IN ('capture', 'refund', 'dispute', 'payout')
                 AND {between("at", "$1", "$2")}
                UNION ALL
                SELECT currency, CASE connection WHEN '{BANK}' THEN 'our_payout'
                                 ELSE 'provider_payout' END, NULL, NULL, amount
                FROM bank_lines WHERE payout IS NOT NULL AND booked_on BETWEEN $1 AND $2
            ) sides GROUP BY 1, 2 ORDER BY 1, 2""",
        first,
        last,
    )


def findings_of(db: Db, first: date, last: date, limit: int | None) -> RowStream:
    """The open findings about those days, the most severe first."""
    return stream(
        db,
        f"""SELECT {LISTED} FROM findings WHERE {_IN_PERIOD}
            ORDER BY array_position($3::text[], severity) DESC, id LIMIT $4""",
        first,
        last,
        list(Severity),
        limit,
    )


def resolved_findings(
    db: Db, first: date, last: date, began_at: datetime, closed_at: datetime | None, limit: int
) -> RowStream:
    """Those about the month that a person resolved, and that were known when it was closed."""
    return stream(
        db,
        f"""SELECT {LISTED}, closed_at FROM findings
            WHERE resolved_by IS NOT NULL AND closed_at >= $3 AND first_seen <= coalesce($4, now())
              AND {_ABOUT_PERIOD} ORDER BY id LIMIT $5""",
        first,
        last,
        began_at,
        closed_at,
        limit,
    )


async def count_findings(db: Db, first: date, last: date) -> dict[str, int]:
    query = f"SELECT severity, count(*) FROM findings WHERE {_IN_PERIOD} GROUP BY 1"
    return await pool.fetch_mapping(db, query, first, last)


async def closed_through(db: Db) -> date | None:
    return await pool.fetch_value(db, "SELECT max(last_day) FROM closed_months")


async def closed_months(db: Db) -> list[Record]:
    query = "SELECT last_day, closed_at, closed_by FROM closed_months ORDER BY last_day DESC"
    return await db.fetch(query)


async def stored_report(db: Db, last_day: date) -> dict[str, Any] | None:
    return await pool.fetch_value(
        db, "SELECT report FROM closed_months WHERE last_day = $1", last_day
    )


async def stored_takings(db: Db, first: date, last: date) -> dict[date, list[dict[str, Any]]]:
    """By the last day of each close that kept them."""
    query = """SELECT last_day, report -> 'takings' FROM closed_months
               WHERE last_day BETWEEN $1 AND $2 AND report ? 'takings'"""
    return await pool.fetch_mapping(db, query, first, last)


async def accepted_differences(db: Db) -> list[dict[str, Any]]:
    """The provider accounts of each close at which a person accepted what was unexplained."""
    query = """SELECT jsonb_array_elements(report #> '{proof_of_cash, accounts}') FROM closed_months
               WHERE report ->> 'accepted' IS NOT NULL"""
    return await pool.fetch_column(db, query)


async def close_covering(db: Db, day: date) -> tuple[date, dict[str, Any]]:
    """The last day and the report of the close that closed that day."""
    query = "SELECT last_day, report FROM closed_months WHERE last_day >= $1 ORDER BY 1 LIMIT 1"
    (row,) = await db.fetch(query, day)
    return row[0], row[1]


async def close(db: Db, last_day: date, person: str, report: Mapping[str, Any]) -> None:
    query = "INSERT INTO closed_months (last_day, closed_by, report) VALUES ($1, $2, $3)"
    await db.execute(query, last_day, person, report)
