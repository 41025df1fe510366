"""Runs, and the set-based comparison that lets only differences leave the database."""

from collections.abc import AsyncIterator, Collection, Sequence
from datetime import datetime
from typing import Any

from asyncpg import Record

from db.connection import SIBLINGS
from db.ledger import EXPECTED, POSTED
from db.pool import Db, count_of, pages, planned_without, stream
from domain.coverage import Gap
from domain.reports import Source

# Past this share of all payments, one pass over the tables beats a look-up for each.
_SHARE_FOR_FULL_PASS = 0.4
_AMOUNT = "coalesce(amount, gross)"


def _sum(source: str, kind: str) -> str:
    return f"sum({_AMOUNT}) FILTER (WHERE kind = '{kind}' AND source = '{source}')"


def _theirs(rows: str) -> str:
    """This need only be sure of agreement: the rules judge the rest. $2 and $3 are the top fee."""
    return f"""
        SELECT payment_ref AS ref,
            min(coalesce(currency, net_currency)) AS currency,
            max(coalesce(currency, net_currency)) AS other_currency,
            {_sum("A", "authorization")} AS a_authorized,
            coalesce({_sum("A", "capture")}, {_sum("A", "capture_total")}, 0) AS a_captured,
            -coalesce({_sum("A", "refund")}, {_sum("A", "refund_total")}, 0) AS a_refunded,
            -coalesce({_sum("A", "dispute")}, 0) AS a_disputed,
            bool_or(kind = 'capture_total') AS snapshot,
            bool_or(kind = 'void') AS voided,
            coalesce({_sum("B", "capture")}, 0) AS b_captured,
            -coalesce({_sum("B", "refund")}, 0) AS b_refunded,
            -coalesce({_sum("B", "dispute")}, 0) AS b_disputed,
            bool_or(gross - fee <> net OR fee > $2::bigint + gross * $3::numeric / 10000)
                AS odd_fees
        FROM {rows} WHERE connection = $1 AND import_id IS NOT NULL AND payment_ref IS NOT NULL
        GROUP BY payment_ref"""


_OURS = """id, ref, currency, status, troubled, authorized, captured, refunded, disputed,
           before_books"""
_ALL = f"""
    (SELECT {_OURS} FROM payments WHERE connection = $1) ours
    LEFT JOIN ({POSTED} GROUP BY 1) e ON e.payment_id = ours.id
    FULL JOIN ({_theirs("report_rows")}) theirs USING (ref)"""
_CANDIDATES = f"""
    candidates c
    LEFT JOIN LATERAL (SELECT {_OURS} FROM payments WHERE ref = c.ref AND connection = $1 OFFSET 0)
        ours ON true
    LEFT JOIN LATERAL ({POSTED} AND payment_id = ours.id GROUP BY 1) e ON true
    LEFT JOIN LATERAL ({_theirs("rows_of_payment($1, c.ref)")}) theirs ON true"""

_DIFFERS = {
    Source.PAYMENTS: """
        coalesce(a_authorized, 0) <> authorized OR coalesce(a_captured, 0) <> captured
        OR coalesce(a_refunded, 0) <> refunded OR (voided AND status = 'authorized')
        OR (coalesce(a_disputed, 0) <> disputed AND snapshot IS NOT TRUE)""",
    Source.SETTLEMENT: """
        coalesce(b_captured, 0) <> captured OR coalesce(b_refunded, 0) <> refunded
        OR coalesce(b_disputed, 0) <> disputed OR odd_fees""",
}


async def unchecked_imports(db: Db, connection: str) -> list[Record]:
    return await db.fetch(
        "SELECT id, refs IS NULL AS large FROM imports WHERE connection = $1 AND NOT checked",
        connection,
    )


async def missed_by(db: Db, run_id: int, asked_at: datetime) -> bool:
    """Whether a file or delivery came after the run began, yet before someone asked to join it."""
    return bool(
        await db.fetchval(
            """SELECT started_at < $2 AND (
                   EXISTS (SELECT FROM imports WHERE NOT checked AND at < $2)
                   OR (SELECT received_at FROM deliveries WHERE received_at < $2
                       ORDER BY id DESC LIMIT 1) > started_at
               ) FROM runs WHERE id = $1""",
            run_id,
            asked_at,
        )
    )


async def find_differing(
    db: Db,
    connection: str,
    sources: Collection[Source],
    max_fee: tuple[int, int] | None,
    since_epoch: int | None,
    imports: Sequence[Record],
) -> None:
    """Fill the temporary table `differing`. Without `since_epoch`, every payment is compared."""
    await db.execute("SET LOCAL work_mem = '192MB'")
    few = since_epoch is not None and await _gather_candidates(db, connection, since_epoch, imports)
    differs = "".join(f" OR {_DIFFERS[source]}" for source in sources)
    async with (
        planned_without(db, "seqscan") if few else planned_without(db, "nestloop", "indexscan")
    ):
        await db.execute(
            f"""CREATE TEMP TABLE differing ON COMMIT DROP AS
                SELECT {"c.ref" if few else "ref"}, ours.id IS NULL AS unknown
                FROM {_CANDIDATES if few else _ALL}
                WHERE ours.id IS NULL OR troubled OR coalesce(posted, 0) <> {EXPECTED}
                   OR ours.currency <> theirs.currency OR theirs.currency <> other_currency
                   {differs}""",
            connection,
            *(max_fee or (None, None)),
        )
    if await db.fetchval(f"SELECT EXISTS ({SIBLINGS})", connection):
        await db.execute(
            f"""INSERT INTO differing SELECT ref, false FROM ({_TWINS}) twins
                EXCEPT SELECT * FROM differing""",
            connection,
        )


# The same payment, booked through another connection to the same provider account.
_TWINS = f"""
    SELECT p.ref, twin.connection AS twin FROM payments p JOIN payments twin USING (ref, account)
    WHERE p.connection = $1 AND p.captured > 0 AND twin.captured > 0
      AND twin.connection IN ({SIBLINGS})"""


async def _gather_candidates(
    db: Db, connection: str, since_epoch: int, imports: Sequence[Record]
) -> bool:
    """Returns False where there would be so many that a full pass is quicker."""
    if any(row["large"] for row in imports):
        return False
    status = await db.execute(
        """CREATE TEMP TABLE candidates ON COMMIT DROP AS
           SELECT ref FROM payments WHERE epoch >= $2 AND connection = $1
           UNION SELECT ref FROM watched WHERE connection = $1
           UNION SELECT unnest(refs) FROM imports WHERE id = ANY($3) ORDER BY 1""",
        connection,
        since_epoch,
        [row["id"] for row in imports],
    )
    known = await db.fetchval("SELECT last_value FROM payments_id_seq")
    return bool(count_of(status) <= known * _SHARE_FOR_FULL_PASS)


def strays(db: Db, connection: str, size: int) -> AsyncIterator[list[Record]]:
    """Differing rows that name a payment by an alias, each with the payment's own id."""
    return pages(
        db,
        size,
        """SELECT * FROM (
               SELECT ref AS alias, coalesce(
                   (SELECT a.ref FROM aliases a WHERE a.alias = d.ref AND a.connection = $1),
                   (SELECT payment_ref FROM report_rows WHERE connection = $1 AND source = 'A'
                       AND key IN (d.ref, 'authorization:' || d.ref) LIMIT 1)
               ) AS ref FROM differing d WHERE unknown
           ) s WHERE ref <> alias""",
        connection,
    )


async def rename_rows(db: Db, connection: str, renamed: Sequence[Record]) -> None:
    await db.execute(
        """WITH given AS (SELECT * FROM unnest($2::text[], $3::text[]) AS given (alias, ref)),
           moved AS (
               UPDATE report_rows stored SET payment_ref = given.ref
               FROM given, LATERAL (SELECT * FROM rows_of_payment($1, alias) OFFSET 0) r
               WHERE (stored.key, stored.connection, stored.source) = (r.key, $1, r.source)
           )
           INSERT INTO watched SELECT DISTINCT ref, $1, false FROM given ON CONFLICT DO NOTHING""",
        connection,
        [row["alias"] for row in renamed],
        [row["ref"] for row in renamed],
    )


async def differing(db: Db, size: int) -> AsyncIterator[list[str]]:
    async for page in pages(db, size, "SELECT ref FROM differing ORDER BY ref"):
        yield [row[0] for row in page]


async def twins(db: Db, connection: str, refs: Sequence[str]) -> dict[str, str]:
    """For each of these payments that is booked twice, where the other booking is."""
    rows = await db.fetch(
        f"""SELECT ref, 'the connection ' || twin FROM ({_TWINS} AND p.ref = ANY($2)) t
            UNION ALL
            SELECT name, twin.ref FROM unnest($2::text[]) AS wanted (name), LATERAL (
                SELECT p.ref FROM report_rows r
                JOIN payments p ON (p.ref, p.connection) = (r.payment_ref, r.connection)
                WHERE (r.key, r.connection, r.source) = ('capture_total:' || name, $1, 'A')
                  AND p.ref <> name AND p.captured > 0 OFFSET 0
            ) twin""",
        connection,
        refs,
    )
    return {row[0]: row[1] for row in rows}


async def any_begun(db: Db, connection: str, gap: Gap) -> bool:
    """Whether a differing payment began in a gap. Days with none need no report."""
    return bool(
        await db.fetchval(
            """SELECT true FROM differing JOIN payments USING (ref)
               WHERE connection = $1 AND account = $2 AND began_at > $3 AND began_at < $4
                 AND authorized > 0 LIMIT 1""",
            connection,
            gap.account,
            gap.start,
            gap.end,
        )
    )


async def pending_debits(db: Db, connection: str) -> dict[tuple[str, str], int]:
    """Bank debits that the provider's balance already counts, though we book them once paid."""
    rows = await db.fetch(
        """SELECT r.account, r.net_currency, sum(r.gross)
           FROM payments p, LATERAL (SELECT * FROM rows_of_payment($1, p.ref) OFFSET 0) r
           WHERE p.status = 'pending' AND p.connection = $1 AND r.source = 'B' GROUP BY 1, 2""",
        connection,
    )
    return {(row[0], row[1]): int(row[2]) for row in rows}


async def mark_imports_checked(db: Db, ids: Sequence[int]) -> None:
    await db.execute("UPDATE imports SET checked = true, refs = NULL WHERE id = ANY($1)", ids)


async def take_turn(db: Db, connection: str) -> None:
    """One comparison of a connection at a time. Held until the session ends."""
    await db.execute("SELECT pg_advisory_lock(hashtext('comparing ' || $1))", connection)


async def begin_run(db: Db, workflow_run: str) -> int:
    run_id: int = await db.fetchval(
        """INSERT INTO runs (workflow_run) VALUES ($1) ON CONFLICT (workflow_run)
           DO UPDATE SET workflow_run = excluded.workflow_run RETURNING id""",
        workflow_run,
    )
    return run_id


async def has_begun(db: Db, workflow_run: str) -> bool:
    return bool(await db.fetchval("SELECT true FROM runs WHERE workflow_run = $1", workflow_run))


async def finish_run(
    db: Db, run_id: int, verdict: str, sources: Sequence[object], sweeps: object
) -> None:
    await db.execute(
        "UPDATE runs SET finished_at = now(), verdict = $2, sources = $3, sweeps = $4 "
        "WHERE id = $1",
        run_id,
        verdict,
        sources,
        sweeps,
    )


async def run(db: Db, run_id: int) -> Record:
    (row,) = await db.fetch(
        "SELECT id, verdict, started_at, finished_at, sources, sweeps FROM runs WHERE id = $1",
        run_id,
    )
    return row


def runs(db: Db, before: int | None, limit: int | None) -> AsyncIterator[dict[str, Any]]:
    return stream(
        db,
        """SELECT id, verdict, started_at, finished_at, sources, sweeps FROM runs
           WHERE $1::bigint IS NULL OR id < $1 ORDER BY id DESC LIMIT $2""",
        before,
        limit,
    )


async def latest_finished(db: Db) -> int | None:
    run_id: int | None = await db.fetchval("SELECT max(id) FROM runs WHERE finished_at IS NOT NULL")
    return run_id
