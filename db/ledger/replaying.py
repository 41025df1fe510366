"""What `replay` compares its results with."""

from collections.abc import AsyncIterator, Collection
from typing import NamedTuple

from asyncpg import Record

from db.postgres.pool import Db, columns, fetch_one, pages
from domain.ledger.position import Position, Status

_PAGE = 5000


class Extent(NamedTuple):
    rows: int
    first_id: int
    last_id: int


async def extent(db: Db, table: str) -> Extent:
    query = f"""SELECT (SELECT count(*) FROM {table}), coalesce(min(id), 1), coalesce(max(id), 0)
                FROM {table}"""
    return Extent(*await fetch_one(db, query))


async def transfer_count(db: Db) -> int:
    return int(await db.fetchval("SELECT count(*) FROM transfers"))


def stored_payments(db: Db, first_id: int, last_id: int) -> AsyncIterator[list[Record]]:
    query = f"""SELECT connection, ref, terms_id, facts, {", ".join(Position.__struct_fields__)}
                FROM payments WHERE id BETWEEN $1 AND $2"""
    return pages(db, _PAGE, query, first_id, last_id)


def stored_transfers(db: Db) -> AsyncIterator[list[Record]]:
    query = """SELECT connection, id, sequence, payment_ref, movement, currency, cost, body
               FROM transfers"""
    return pages(db, _PAGE, query)


async def payments_meant(db: Db, named: Collection[tuple[int, str, str]]) -> dict[int, str]:
    """The payment that each delivery went to, given its connection and the id that it names.

    An id can be both an alias and a payment's own. Only the delivery's record then says which.
    """
    rows = await db.fetch(
        """SELECT delivery, a.ref
           FROM unnest($1::bigint[], $2::text[], $3::text[]) given (delivery, source, name),
                LATERAL (SELECT ref FROM aliases WHERE alias = name AND connection = source
                         OFFSET 0) a
           WHERE CASE WHEN (SELECT true FROM payments WHERE ref = name AND connection = source)
                      THEN (SELECT payment_ref <> name FROM deliveries WHERE id = delivery)
                      ELSE true END""",
        *columns(list(named)),
    )
    return {row[0]: row[1] for row in rows}


def possibly_split(
    db: Db, connection: str, merchants: Collection[str], share: int, shares: int
) -> AsyncIterator[list[Record]]:
    """One share of the payments that have a verdict, or may be due one.

    Those of a transfer group come together, since each page that has one divides the whole group.
    """
    return pages(
        db,
        1000,
        f"""SELECT ref FROM (
                SELECT ref FROM splits WHERE connection = $1
                UNION ALL SELECT payment_ref FROM transfers WHERE connection = $1
                UNION ALL SELECT subject FROM split_expectations WHERE connection = $1
                UNION ALL SELECT ref FROM payments WHERE connection = $1 AND (
                    provider_pays OR status = '{Status.NO_SALE}' OR merchant = ANY($2))
            ) named LEFT JOIN (SELECT * FROM transfer_groups WHERE connection = $1) g USING (ref)
            WHERE abs(hashtext(ref) % $4) = $3 GROUP BY ref ORDER BY min(g.name)""",
        connection,
        list(merchants),
        share,
        shares,
    )
