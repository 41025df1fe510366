"""Find the payments that may differ from their sources, for the domain to judge."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from typing import TYPE_CHECKING

from asyncpg import Record

from db.access.keyring import Keyring
from db.delivery.connections import SIBLINGS
from db.postgres.pool import (
    LARGE_WORK_MEM,
    Db,
    DbOrPool,
    count_of,
    fetch_mapping,
    pages,
)
from db.reconciliation.final_judgements import FINAL
from domain.cells import IDS_IN_A_CELL
from domain.evidence.coverage import Gap

if TYPE_CHECKING:
    from db.reconciliation.sides import Sides

# Past this share of all payments, one pass over the tables beats a look-up for each.
_SHARE_FOR_FULL_PASS = 0.4


async def unchecked_imports(db: DbOrPool, connection: str) -> list[Record]:
    return await db.fetch(
        "SELECT id, refs IS NULL AS large FROM imports WHERE connection = $1 AND NOT checked",
        connection,
    )


async def find_differing(db: Db, sides: "Sides", *, by_day: bool = False) -> None:
    """Fill the temporary table `differing`, once the sides have been read."""
    from db.postgres import binary_copy
    from db.reconciliation import prefilter

    await db.execute(
        """CREATE TEMP TABLE differing (ref text COLLATE "C", unknown boolean) ON COMMIT DROP"""
    )
    with await asyncio.to_thread(prefilter.differing, sides.spools, by_day=by_day) as found:
        await binary_copy.copy_batches(db, "differing", found.schema.names, found.batches())
    if await db.fetchval(f"SELECT EXISTS ({SIBLINGS})", sides.connection):
        await db.execute(_add(f"SELECT ref, false FROM ({_TWINS}) twins"), sides.connection)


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
        """SELECT * FROM (
               SELECT ref AS alias, coalesce(
                   (SELECT a.ref FROM aliases a WHERE a.alias = d.ref AND a.connection = $1),
                   (SELECT payment_ref FROM listed_keys
                    WHERE connection = $1 AND key IN (d.ref, 'authorization:' || d.ref) LIMIT 1)
               ) AS ref FROM (SELECT DISTINCT ref FROM differing WHERE unknown) d
           ) s WHERE ref <> alias""",
        connection,
    )


async def rename_rows(db: Db, keyring: Keyring, connection: str, renamed: Sequence[Record]) -> None:
    from db.evidence.listed import reading, unpacked

    aliases = [row["alias"] for row in renamed]
    await unpacked.fill(db, keyring, connection, reading.of_payments(reading.GIVEN), aliases)
    await db.execute(
        """WITH given AS (SELECT * FROM unnest($2::text[], $3::text[]) AS given (alias, ref)),
           listed AS (
               UPDATE listed_rows SET payment_ref = ref FROM given WHERE payment_ref = alias
           ), reported AS (
               UPDATE report_rows stored SET payment_ref = given.ref
               FROM given, LATERAL (SELECT * FROM report_rows_of($1, alias) OFFSET 0) r
               WHERE (stored.key, stored.connection) = (r.key, $1)
           )
           INSERT INTO watched SELECT DISTINCT ref, $1, false FROM given ON CONFLICT DO NOTHING""",
        connection,
        aliases,
        [row["ref"] for row in renamed],
    )
    await unpacked.store(db, keyring, connection, "true")


def _in_pages(db: Db, size: int, refs: str, *arguments: object) -> AsyncIterator[list[str]]:
    """In the order of their listed rows, so that each page opens few blocks."""
    query = f"""SELECT ref FROM ({refs}) wanted (ref)
                ORDER BY (SELECT min(block) FROM listed_payments WHERE ref = wanted.ref), ref"""
    return ([row[0] for row in page] async for page in pages(db, size, query, *arguments))


def differing(db: Db, connection: str, size: int, *, with_final: bool) -> AsyncIterator[list[str]]:
    refs = f"SELECT ref FROM differing EXCEPT SELECT ref FROM {FINAL} w WHERE NOT $2"
    return _in_pages(db, size, refs, connection, with_final)


def paged(db: Db, refs: Collection[str], size: int) -> AsyncIterator[list[str]]:
    return _in_pages(db, size, 'SELECT unnest($1::text[]) COLLATE "C"', list(refs))


async def twins(db: Db, connection: str, refs: Sequence[str]) -> dict[str, str]:
    """For each of these payments that is booked twice, where the other booking is."""
    return await fetch_mapping(
        db,
        f"""SELECT ref, 'the connection ' || twin FROM ({_TWINS} AND p.ref = ANY($2)) t
            UNION ALL
            SELECT name, twin.ref FROM unnest($2::text[]) AS wanted (name), LATERAL (
                SELECT p.ref FROM listed_keys r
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
