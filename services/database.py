"""What every service is given, and the ways in which a service owns its transaction."""

import functools
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
)
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from db.access.keyring import Keyring
from db.postgres import pool as postgres
from db.postgres.cells import listed
from db.postgres.pool import UNAVAILABLE, Db, DbOrPool, Pool, open_pool
from domain.errors import BadInputError, UnreachableError
from settings import loading
from settings.model import Settings

if TYPE_CHECKING:
    from services.other_cells import OtherCells

P = ParamSpec("P")
T = TypeVar("T")
Clock = Callable[[], datetime]
# What a service raises during an outage. The same call may succeed later.
DATABASE_ERRORS = UNAVAILABLE  # only those that the driver raises
OUTAGE_ERRORS = (UnreachableError, *UNAVAILABLE)
explaining_failures = postgres.explaining_failures


def wall_clock() -> datetime:
    return datetime.now(UTC)


class Database:
    """The settings, Postgres and the clock. It loads no provider, so commands start sooner."""

    def __init__(self, settings: Settings, url: str, pool: Pool, clock: Clock) -> None:
        self.settings = settings
        self.url = url
        self.pool = pool
        self.now = clock
        self.keyring = Keyring(settings.encryption_keys)
        self.other_cells: OtherCells | None = None  # None without [cells]

    @asynccontextmanager
    async def transaction(self, *, snapshot: bool = False) -> AsyncIterator[Db]:
        """In a `snapshot`, every query sees the database as it was at the first."""
        isolation: Any = "repeatable_read" if snapshot else None
        async with self.pool.acquire() as db, db.transaction(isolation=isolation):
            yield db


@asynccontextmanager
async def open_database(
    locations: loading.Locations, clock: Clock = wall_clock, settings: Settings | None = None
) -> AsyncIterator[Database]:
    settings = settings or loading.load(locations)
    url = loading.database_url(settings, locations)
    pool = await open_pool(url, 2)
    try:
        yield Database(settings, url, pool, clock)
    finally:
        pool.terminate()


async def check_no_cell_is_lacking(db: DbOrPool, settings: Settings) -> None:
    """Settings that omit a cell would leave its books out of every total, and not say so."""
    if lost := sorted((await listed(db)).keys() - set(settings.cell_names)):
        raise BadInputError(
            f"the settings lack [cells.{lost[0]}], which holds part of the books: put it back"
        )


def transactional(
    work: Callable[Concatenate[Db, P], Awaitable[T]],
) -> Callable[Concatenate[Database, P], Coroutine[Any, Any, T]]:
    """Makes a service of a function that takes a connection: each call is one transaction."""

    @functools.wraps(work)
    async def service(database: Database, /, *args: P.args, **kwargs: P.kwargs) -> T:
        async with database.transaction() as db:
            return await work(db, *args, **kwargs)

    return service


def streaming(
    query: Callable[Concatenate[Db, P], AsyncIterable[T]],
) -> Callable[Concatenate[Database, P], AsyncIterator[T]]:
    """`transactional` for a stream of rows, which holds a connection until read to its end."""

    @functools.wraps(query)
    async def service(database: Database, /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[T]:
        async with database.transaction() as db:
            async for row in query(db, *args, **kwargs):
                yield row

    return service


async def first_rows(rows: AsyncIterable[T], count: int) -> list[T]:
    """At most `count` rows of a stream. It is then closed, which gives its connection back."""
    found: list[T] = []
    try:
        async for row in rows:
            found.append(row)
            if len(found) == count:
                break
    finally:
        if isinstance(rows, AsyncGenerator):
            await rows.aclose()
    return found


def autocommit(
    query: Callable[Concatenate[Db, P], Awaitable[T]],
) -> Callable[Concatenate[Database, P], Coroutine[Any, Any, T]]:
    """Makes a service in which each statement commits by itself, which saves two round trips."""

    @functools.wraps(query)
    async def service(database: Database, /, *args: P.args, **kwargs: P.kwargs) -> T:
        async with database.pool.acquire() as db:
            return await query(db, *args, **kwargs)

    return service


def taking(
    take: Callable[[Db, int], Awaitable[T]],
) -> Callable[[Database, int], AbstractAsyncContextManager[T]]:
    """Makes a service that takes due rows for a `with` block. If that fails, they stay due."""

    @asynccontextmanager
    async def service(database: Database, limit: int) -> AsyncIterator[T]:
        async with database.transaction() as db:
            yield await take(db, limit)

    return service
