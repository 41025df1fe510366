"""Find in SQL the payments that may differ from their sources, for the domain to judge."""

from collections.abc import AsyncIterator, Awaitable, Collection, Sequence

from asyncpg import Record

from db.delivery.connections import SIBLINGS
from db.evidence.reports import TABLES, payment_called
from db.postgres.pool import (
    LARGE_WORK_MEM,
    Db,
    DbOrPool,
    count_of,
    fetch_mapping,
    pages,
    planned_without,
)
from db.reconciliation import prefilter
from db.reconciliation.final_judgements import FINAL
from domain.cells import IDS_IN_A_CELL
from domain.evidence.coverage import Gap
from domain.evidence.reports import Source

# Past this share of all payments, one pass over the tables beats a look-up for each.
_SHARE_FOR_FULL_PASS = 0.4


async def unchecked_imports(db: DbOrPool, connection: str) -> list[Record]:
    return await db.fetch(
        "SELECT id, refs IS NULL AS large FROM imports WHERE connection = $1 AND NOT checked",
        connection,
    )


async def find_differing(
    db: Db,
    connection: str,
    sources: Collection[Source],
    *,
    few: bool,
    by_day: bool = False,
    listed_elsewhere: Awaitable[Record] | None = None,
) -> None:
    """Fill the temporary table `differing`: from `candidates` if `few`, or else from all.

    `listed_elsewhere` is the result of `differing_from_list`, if another session is getting that.
    """
    has_report = Source.SETTLEMENT in sources
    query = prefilter.against_ledger_and_report(few=few, has_report=has_report, by_day=by_day)
    if Source.PAYMENTS in sources and not listed_elsewhere:
        query += f" UNION {prefilter.against_list(few=few)}"
    await _run(db, f"CREATE TEMP TABLE differing ON COMMIT DROP AS {query}", connection, few=few)
    if listed_elsewhere:
        given = "SELECT * FROM unnest($1::text::text[], $2::text::boolean[])"
        await db.execute(_add(given), *await listed_elsewhere)
    if await db.fetchval(f"SELECT EXISTS ({SIBLINGS})", connection):
        await db.execute(_add(f"SELECT ref, false FROM ({_TWINS}) twins"), connection)


async def differing_from_list(db: Db, connection: str) -> Record:
    """Of all payments. Each column comes as one text, since there may be a million."""
    query = f"""SELECT array_agg(ref)::text, array_agg(unknown)::text
                FROM ({prefilter.against_list(few=False)}) d"""
    return (await _run(db, query, connection, few=False))[0]


async def _run(db: Db, query: str, connection: str, *, few: bool) -> list[Record]:
    await db.execute(LARGE_WORK_MEM)
    # Over a million keys, sorting is twice as quick as hashing, which misses the CPU's cache.
    unwanted = (
        ["seqscan"] if few else ["nestloop", "indexscan", "bitmapscan", "hashjoin", "hashagg"]
    )
    async with planned_without(db, *unwanted):
        return await db.fetch(query, connection)


def _add(query: str) -> str:
    return f"INSERT INTO differing {query} EXCEPT SELECT * FROM differing"


async def add_finally_judged(db: Db, connection: str) -> None:
    """Add the payments that `gather_candidates` left out."""
    left_out = f"""SELECT ref, NOT is_booked FROM {FINAL} w
                   WHERE NOT EXISTS (SELECT FROM candidates c WHERE c.ref = w.ref)"""
    await db.execute(_add(left_out), connection)


async def add_candidates(db: Db, refs: Sequence[str]) -> None:
    query = "INSERT INTO candidates SELECT unnest($1::text[]) EXCEPT TABLE candidates"
    await db.execute(query, refs)


# The same payment, booked through another connection to the same provider account.
# The last condition is tested once, and spares the look-ups where there is no such connection.
_TWINS = f"""
    SELECT p.ref, twin.connection AS twin FROM payments p JOIN payments twin USING (ref, account)
    WHERE p.connection = $1 AND p.captured > 0 AND twin.captured > 0
      AND twin.connection IN ({SIBLINGS}) AND EXISTS ({SIBLINGS})"""


async def gather_candidates(
    db: Db, connection: str, since_epoch: int, imports: Sequence[Record], *, with_final: bool
) -> bool:
    """Fill the temporary table `candidates`. False where a full pass would be quicker.

    Unless `with_final`, a payment is not a candidate merely because it has a final judgement.
    """
    if any(row["large"] for row in imports):
        return False
    await db.execute(LARGE_WORK_MEM)
    status = await db.execute(
        """CREATE TEMP TABLE candidates ON COMMIT DROP AS
           SELECT ref FROM payments WHERE epoch >= $2 AND connection = $1
           UNION SELECT ref FROM watched WHERE connection = $1 AND (fingerprint IS NULL OR $4)
           UNION SELECT unnest(refs) FROM imports WHERE id = ANY($3) ORDER BY 1""",
        connection,
        since_epoch,
        [row["id"] for row in imports],
        with_final,
    )
    known = await db.fetchval("SELECT last_value FROM payments_id_seq") % IDS_IN_A_CELL
    return bool(count_of(status) <= known * _SHARE_FOR_FULL_PASS)


def aliases_in_use(db: Db, connection: str, size: int) -> AsyncIterator[list[Record]]:
    """Differing rows that name a payment by an alias, each with the payment's own id."""
    return pages(
        db,
        size,
        f"""SELECT * FROM (
                SELECT ref AS alias, {payment_called("d.ref")} AS ref FROM differing d WHERE unknown
            ) s WHERE ref <> alias""",
        connection,
    )


async def rename_rows(db: Db, connection: str, renamed: Sequence[Record]) -> None:
    moves = (
        f"""moved_{table} AS (
            UPDATE {table} stored SET payment_ref = given.ref
            FROM given, LATERAL (SELECT * FROM {table}_of($1, alias) OFFSET 0) r
            WHERE (stored.key, stored.connection) = (r.key, $1))"""
        for table in TABLES.values()
    )
    await db.execute(
        f"""WITH given AS (SELECT * FROM unnest($2::text[], $3::text[]) AS given (alias, ref)),
           {", ".join(moves)}
           INSERT INTO watched SELECT DISTINCT ref, $1, false FROM given ON CONFLICT DO NOTHING""",
        connection,
        [row["alias"] for row in renamed],
        [row["ref"] for row in renamed],
    )


async def differing(
    db: Db, connection: str, size: int, *, with_final: bool
) -> AsyncIterator[list[str]]:
    query = f"""SELECT ref FROM differing EXCEPT SELECT ref FROM {FINAL} w WHERE NOT $2
                ORDER BY ref"""
    async for page in pages(db, size, query, connection, with_final):
        yield [row[0] for row in page]


async def twins(db: Db, connection: str, refs: Sequence[str]) -> dict[str, str]:
    """For each of these payments that is booked twice, where the other booking is."""
    return await fetch_mapping(
        db,
        f"""SELECT ref, 'the connection ' || twin FROM ({_TWINS} AND p.ref = ANY($2)) t
            UNION ALL
            SELECT name, twin.ref FROM unnest($2::text[]) AS wanted (name), LATERAL (
                SELECT p.ref FROM listed_rows r
                JOIN payments p ON (p.ref, p.connection) = (r.payment_ref, r.connection)
                WHERE r.key = 'capture_total:' || name AND r.connection = $1
                  AND p.ref <> name AND p.captured > 0 OFFSET 0
            ) twin""",
        connection,
        refs,
    )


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
           FROM payments p, LATERAL (SELECT * FROM report_rows_of($1, p.ref) OFFSET 0) r
           WHERE p.status = 'pending' AND p.connection = $1 GROUP BY 1, 2""",
        connection,
    )
    return {(row[0], row[1]): int(row[2]) for row in rows}


async def mark_imports_checked(db: Db, ids: Sequence[int]) -> None:
    await db.execute("UPDATE imports SET checked = true, refs = NULL WHERE id = ANY($1)", ids)


async def lock(db: Db, connection: str) -> None:
    """One comparison of a connection at a time. Held until the session ends."""
    await db.execute("SELECT pg_advisory_lock(hashtext('comparing ' || $1))", connection)
