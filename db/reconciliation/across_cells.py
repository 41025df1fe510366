"""Find the payments that another cell has booked too, or that name one of its merchants."""

from collections.abc import AsyncIterator, Collection, Mapping

from asyncpg import Record

from db.findings import OBSERVED
from db.postgres.pool import Db, fetch_column, fetch_mapping, pages
from domain.findings.kinds import FindingKind, ObservedFinding

SUBJECT_PREFIX = "cells:"
_PAGE = 5000
_CONNECTIONS_TO = "SELECT name FROM connections WHERE provider = $1"


async def raised(db: Db, connection: str, kind: FindingKind) -> list[ObservedFinding]:
    query = f"""SELECT {OBSERVED} FROM findings WHERE state IN ('open', 'resolved')
                AND connection = $1 AND kind = $2 AND subject ^@ $3"""
    rows = await db.fetch(query, connection, kind, SUBJECT_PREFIX)
    return [ObservedFinding(*row) for row in rows]


async def found_twice(db: Db, provider: str) -> list[str]:
    query = f"""SELECT provider_ref FROM findings WHERE state IN ('open', 'resolved')
                AND connection IN ({_CONNECTIONS_TO}) AND kind = $2 AND subject ^@ $3"""
    return await fetch_column(db, query, provider, FindingKind.DUPLICATE_LOCAL, SUBJECT_PREFIX)


def captured(
    db: Db, connection: str, since: int, refs: Collection[str | None]
) -> AsyncIterator[list[Record]]:
    """Those that have changed since an epoch, and those that are named."""
    query = """SELECT ref, account, captured, currency, merchant, reference FROM (
                   SELECT * FROM payments WHERE epoch >= $2 AND connection = $1
                   UNION ALL SELECT p.* FROM unnest($3::text[]) AS given (name), LATERAL (
                       SELECT * FROM payments WHERE ref = name AND connection = $1 OFFSET 0) p
               ) p WHERE captured > 0"""
    return pages(db, _PAGE, query, connection, since, list(refs))


async def mark_checked(db: Db, connection: str, epoch: int) -> None:
    query = "UPDATE connections SET checked_elsewhere_epoch = $2 WHERE name = $1"
    await db.execute(query, connection, epoch)


async def has_connection_to(db: Db, provider: str) -> bool:
    return bool(await db.fetch(_CONNECTIONS_TO, provider))


async def twins_of(db: Db, provider: str, accounts: Mapping[str, str]) -> dict[str, str]:
    return await fetch_mapping(
        db,
        f"""SELECT p.ref, min(p.connection) FROM unnest($2::text[], $3::text[]) AS given (name, at),
            LATERAL (SELECT * FROM payments WHERE ref = given.name AND account = at OFFSET 0) p
            WHERE captured > 0 AND p.connection IN ({_CONNECTIONS_TO}) GROUP BY 1""",
        provider,
        list(accounts),
        list(accounts.values()),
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
