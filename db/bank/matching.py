"""The bank's lines set against the providers' payouts and our own.

`compare` and `matches` are the rules of domain/bank/matching.py in SQL, since a run may have to
match a million lines. The argument `connected` lists the providers that have connected accounts.
"""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime

from asyncpg import Record

from db.bank import expected
from db.bank.lines import COUNTS_HERE, FIRST_RULE
from db.postgres.pool import MEDIUM_WORK_MEM, Db, count_of, fetch_column, fetch_value, pages
from domain.bank.matching import DAYS_TO_RETURN, BankLine, ExpectedPayout, last_day_to_arrive
from domain.evidence.reports import Source

_PAGE = 2000
_RIVALS_NAMED = 5
_EXPECTED = expected.COLUMNS
_LINE = ", ".join(f"l.{name}" for name in BankLine.__struct_fields__)
_ARRIVAL = f"report_rows WHERE (key, connection, source) = ($1, $2, '{Source.SETTLEMENT}')"

# `named_payout` for each open line.
_NAMING = """
    SELECT DISTINCT ON (l.id) l.id AS line_id, e.n, (l.amount > 0) = (e.amount > 0) AS is_forward,
           (abs(l.amount), l.currency) = (abs(e.amount), e.currency) AS is_exact
    FROM bank_namings JOIN expected e USING (payout, connection) JOIN bank_lines l ON l.id = line_id
    WHERE l.payout IS NULL AND l.decided_by IS NULL AND e.payout IS DISTINCT FROM l.not_payout
    ORDER BY l.id, is_exact DESC, e.at, e.payout COLLATE "C", e.connection COLLATE "C\""""

# Each pair that `fits`, of the lines and the payouts that no reference has paired.
_FITTING = f"""
    WITH wanted AS MATERIALIZED (  -- or else the join may be planned on the currency alone
        SELECT e.*, true AS is_forward, amount AS due, last_day FROM expected e
        JOIN unnest($1::text[], $2::date[], $3::date[]) AS sent (currency, day, last_day)
          ON (sent.currency, day) = (e.currency, at::date)
        WHERE NOT has_line
        UNION ALL SELECT *, false, -amount, at::date + {DAYS_TO_RETURN} FROM expected
        WHERE has_line AND NOT has_return
    )
    SELECT l.id AS line_id, e.n, e.is_forward,
           count(*) OVER (PARTITION BY l.id) = 1
               AND count(*) OVER (PARTITION BY e.n, e.is_forward) = 1 AS is_unique
    FROM wanted e JOIN bank_lines l ON (l.currency, l.amount) = (e.currency, e.due)
    WHERE l.booked_on = ANY(ARRAY(
              SELECT DISTINCT day + days
              FROM (SELECT DISTINCT at::date AS day, last_day FROM wanted) spans,
                   generate_series(-1, last_day - day) AS days))
      AND l.payout IS NULL AND l.decided_by IS NULL
      AND CASE WHEN e.n > 0 THEN ({FIRST_RULE}) IS NULL END  -- only once the amount fits
      AND e.payout IS DISTINCT FROM l.not_payout
      AND NOT EXISTS (SELECT FROM naming WHERE line_id = l.id)
      AND NOT EXISTS (SELECT FROM naming x WHERE (x.n, x.is_forward) = (e.n, e.is_forward))
      AND (e.payout_id IS NULL
           OR e.normalised_id ^@ {expected.normalised("l.reference")})
      AND l.booked_on BETWEEN e.at::date - 1 AND e.last_day
      AND CASE WHEN e.is_forward THEN NOT l.is_return AND e.state NOT IN ('pending', 'failed')
          ELSE l.is_return OR e.state = 'failed' END"""


async def providers(db: Db) -> list[str]:
    return await fetch_column(db, "SELECT DISTINCT provider FROM connections")


async def compare(db: Db, connected: Sequence[str]) -> datetime:
    """Fill the temporary tables that the next four queries read. Returns Postgres's time.

    Needs the bank's lock.
    """
    await db.execute(f"{MEDIUM_WORK_MEM}; SET LOCAL jit = off")
    await expected.gather(db, connected)
    await db.execute(f"CREATE TEMP TABLE naming ON COMMIT DROP AS {_NAMING}; ANALYZE naming")
    sent = await db.fetch("SELECT DISTINCT currency, at::date FROM expected WHERE NOT has_line")
    # Lines that were just imported have no statistics, and a loop over them would be quadratic.
    await db.execute("SET LOCAL enable_nestloop = off")
    await db.execute(
        f"CREATE TEMP TABLE fitting ON COMMIT DROP AS {_FITTING}",
        [currency for currency, _ in sent],
        [day for _, day in sent],
        [last_day_to_arrive(day, currency) for currency, day in sent],
    )
    await db.execute("SET LOCAL enable_nestloop = on; ANALYZE fitting")
    return await fetch_value(db, "SELECT clock_timestamp()")


async def forget_fits(db: Db) -> None:
    """After `compare`, so that `matches` goes by references alone."""
    await db.execute("DELETE FROM fitting")


def _split(row: Record) -> tuple[BankLine, ExpectedPayout | None]:
    middle = len(BankLine.__struct_fields__)
    payout = row[middle : middle + len(ExpectedPayout.__struct_fields__)]
    return BankLine(*row[:middle]), ExpectedPayout(*payout) if payout[0] else None


async def matches(db: Db) -> list[tuple[BankLine, ExpectedPayout]]:
    """Every match is for the exact amount, and a payout's own line comes before its return."""
    rows = await db.fetch(
        f"""SELECT {_LINE}, {_EXPECTED} FROM (
                (SELECT DISTINCT ON (n, is_forward) line_id, n, is_forward
                 FROM naming JOIN expected USING (n)
                 WHERE is_exact AND NOT CASE WHEN is_forward THEN has_line ELSE has_return END
                 ORDER BY n, is_forward, line_id)
                UNION ALL SELECT line_id, n, is_forward FROM fitting WHERE is_unique
            ) m JOIN expected e USING (n) JOIN bank_lines l ON l.id = line_id
            ORDER BY is_forward DESC, l.booked_on, l.id"""
    )
    return [(line, payout) for line, payout in map(_split, rows) if payout]


async def unmatched_lines(
    db: Db,
) -> AsyncIterator[list[tuple[BankLine, ExpectedPayout | None, list[str]]]]:
    """Each open line, with the payout that it names and the payouts that it fits in a tie."""
    query = f"""
        SELECT {_LINE}, {_EXPECTED}, coalesce(rivals, '{{}}') FROM bank_lines l
        LEFT JOIN naming x ON x.line_id = l.id LEFT JOIN expected e USING (n)
        LEFT JOIN (
            SELECT line_id, (array_agg(payout ORDER BY payout))[:{_RIVALS_NAMED}] AS rivals
            FROM fitting JOIN expected USING (n) GROUP BY 1
        ) tie ON tie.line_id = l.id
        WHERE l.payout IS NULL AND l.decided_by IS NULL
          AND (e.n IS NOT NULL OR ({FIRST_RULE}) IS NULL)"""
    async for page in pages(db, _PAGE, query):
        yield [(*_split(row), row[-1]) for row in page]


async def unusual_payouts(db: Db) -> AsyncIterator[list[ExpectedPayout]]:
    """The payouts to judge: not those simply paid, nor those an open line's finding covers."""
    query = f"""
        SELECT {_EXPECTED} FROM expected e
        WHERE has_return OR (has_line AND state = 'failed') OR line_amount <> amount
        UNION ALL
        SELECT {_EXPECTED} FROM (
            -- `never_arrived`
            SELECT *, row_number() OVER (same ORDER BY at)
                      <= count(*) OVER alike - count(*) OVER same AS is_cancelled
            FROM expected e WHERE NOT has_line AND NOT has_return AND state <> 'failed'
              AND NOT EXISTS (SELECT FROM naming x WHERE x.n = e.n AND is_forward)
              AND NOT EXISTS (SELECT FROM fitting x WHERE x.n = e.n)
            WINDOW same AS (PARTITION BY connection, account, currency, amount),
                   alike AS (PARTITION BY connection, account, currency, abs(amount))
        ) e WHERE NOT is_cancelled"""
    async for page in pages(db, _PAGE, query):
        yield [ExpectedPayout(*row) for row in page]


async def differing_hand_matches(db: Db) -> list[tuple[BankLine, ExpectedPayout]]:
    rows = await db.fetch(
        f"""SELECT {_LINE}, {_EXPECTED} FROM bank_lines l JOIN expected e USING (connection, payout)
            WHERE decided_by IS NOT NULL
              AND (abs(l.amount), l.currency) <> (abs(e.amount), e.currency)"""
    )
    return [(line, payout) for line, payout in map(_split, rows) if payout]


async def nearest_payouts(
    db: Db, connected: Sequence[str], line: BankLine
) -> AsyncIterator[ExpectedPayout]:
    """Payouts in the line's currency: the nearest in amount first, then the nearest in time."""
    query = f"""SELECT {_EXPECTED} FROM ({expected.payouts()}) e WHERE currency = $2
                ORDER BY abs(abs(amount) - abs($3::bigint)), abs(at::date - $4::date), payout"""
    async for page in pages(
        db, _PAGE, query, connected, line.currency, line.amount, line.booked_on
    ):
        for row in page:
            yield ExpectedPayout(*row)


async def payouts_named(db: Db, connected: Sequence[str], reference: str) -> list[ExpectedPayout]:
    """Find payouts by the provider's reference, or by our own id or end-to-end id."""
    is_number = reference.isascii() and reference.isdecimal() and len(reference) <= 18
    ids = f"""{expected.normalised("$2::text")},
              (SELECT {expected.normalised("end_to_end_id")} FROM payouts WHERE id = $3)"""
    query = f"""SELECT {_EXPECTED} FROM ({expected.payouts(ids)}) e
                WHERE $2 IN (payout, payout_id::text)"""
    rows = await db.fetch(query, connected, reference, int(reference) if is_number else None)
    return [ExpectedPayout(*row) for row in rows]


async def stored_line(db: Db, line_id: int) -> BankLine | None:
    row = await db.fetchrow(f"SELECT {_LINE} FROM bank_lines l WHERE id = $1", line_id)
    return BankLine(*row) if row else None


async def withdrawn_lines(db: Db) -> list[BankLine]:
    rows = await db.fetch(f"SELECT {_LINE} FROM bank_lines l WHERE standing = 'withdrawn'")
    return [BankLine(*row) for row in rows]


async def own_line(db: Db, payout: ExpectedPayout) -> BankLine | None:
    """The bank line that is matched to the payout itself, and not to its return."""
    row = await db.fetchrow(
        f"SELECT {_LINE} FROM bank_lines l WHERE (payout, connection, amount > 0) = ($1, $2, $3)",
        payout.payout,
        payout.connection,
        payout.amount > 0,
    )
    return BankLine(*row) if row else None


async def claim(
    db: Db, line_id: int, payout: ExpectedPayout, person: str | None = None, note: str | None = None
) -> bool:
    """False where the line, or that side of the payout, has been taken meanwhile."""
    status = await db.execute(
        f"""UPDATE bank_lines l SET connection = $2, payout = $3, decided_by = $4, note = $5,
                payout_was = $6, not_payout = nullif(not_payout, $3)
            WHERE id = $1 AND payout IS NULL
            AND (decided_by IS NULL OR $4::text IS NOT NULL AND NOT {COUNTS_HERE})
            AND ($4::text IS NOT NULL OR not_payout IS DISTINCT FROM $3)
            AND NOT EXISTS (
                SELECT FROM bank_lines other
                WHERE (other.payout, other.connection, other.amount > 0) = ($3, $2, l.amount > 0)
            )""",
        line_id,
        payout.connection,
        payout.payout,
        person,
        note,
        payout.state,
    )
    await expected.watch(db, payout.connection, payout.payout)
    return count_of(status) == 1


async def release(db: Db, line_id: int, payout: ExpectedPayout) -> None:
    """Open a matched line again. Only a person can then match it to the same payout."""
    await expected.watch(db, payout.connection, payout.payout)
    await expected.search_again(db, line_id)
    await db.execute(
        """UPDATE bank_lines SET not_payout = payout, payout = NULL, connection = NULL,
               decided_by = NULL, note = NULL, payout_was = NULL WHERE id = $1""",
        line_id,
    )


async def arrival(db: Db, connection: str, key: str) -> Record | None:
    """The row that books a provider's payout into the bank, and whether a bank line gave it."""
    columns = "at, label, net, label = kind AND import_id IS NULL AS is_from_bank"
    return await db.fetchrow(f"SELECT {columns} FROM {_ARRIVAL}", key, connection)


async def remove_arrival(db: Db, connection: str, key: str) -> None:
    await db.execute(f"DELETE FROM {_ARRIVAL}", key, connection)
