"""Find the payments that another cell has booked too, or that name one of its merchants."""

from collections.abc import AsyncIterator, Collection, Sequence

from asyncpg import Record

from db.findings import OBSERVED
from db.postgres.pool import Db, fetch_column, fetch_mapping, pages
from domain.findings.kinds import FindingKind, ObservedFinding

SUBJECT_PREFIX = "cells:"
_PAGE = 5000
_PAYMENTS = "SELECT ref, account, captured, currency, merchant, reference FROM payments"


async def raised(db: Db, connection: str, kind: FindingKind) -> list[ObservedFinding]:
    query = f"""SELECT {OBSERVED} FROM findings WHERE state IN ('open', 'resolved')
                AND connection = $1 AND kind = $2 AND subject ^@ $3"""
    rows = await db.fetch(query, connection, kind, SUBJECT_PREFIX)
    return [ObservedFinding(*row) for row in rows]


async def latest_captured(db: Db, connection: str) -> list[Record]:
    query = f"{_PAYMENTS} WHERE connection = $1 AND captured > 0 ORDER BY epoch DESC LIMIT $2"
    return await db.fetch(query, connection, _PAGE)


def all_captured(db: Db, connection: str) -> AsyncIterator[list[Record]]:
    return pages(db, _PAGE, f"{_PAYMENTS} WHERE connection = $1 AND captured > 0", connection)


async def twins_of(db: Db, provider: str, payments: Sequence[Record]) -> dict[str, str]:
    """Given another cell's payments: by reference, our connection that has each too."""
    return await fetch_mapping(
        db,
        """SELECT p.ref, min(p.connection) FROM unnest($2::text[], $3::text[]) AS given (name, at),
           LATERAL (SELECT * FROM payments WHERE ref = given.name AND account = at OFFSET 0) p
           WHERE captured > 0
             AND p.connection IN (SELECT name FROM connections WHERE provider = $1)
           GROUP BY 1""",
        provider,
        [each["ref"] for each in payments],
        [each["account"] for each in payments],
    )


async def unknown_routes(db: Db, connection: str) -> list[str]:
    query = "SELECT DISTINCT route FROM unknown_routes WHERE connection = $1"
    return await fetch_column(db, query, connection)


async def with_routes(db: Db, connection: str, routes: Collection[str]) -> list[Record]:
    return await db.fetch(
        """SELECT DISTINCT ON (ref) route, ref, captured, currency, merchant, reference
           FROM unknown_routes LEFT JOIN payments USING (ref, connection)
           WHERE connection = $1 AND route = ANY($2) ORDER BY ref, route""",
        connection,
        list(routes),
    )


async def forget_routes(db: Db, connection: str, routes: Collection[str]) -> None:
    query = "DELETE FROM unknown_routes WHERE connection = $1 AND route = ANY($2)"
    await db.execute(query, connection, list(routes))
