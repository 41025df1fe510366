"""Connections to Postgres."""

import ssl
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import asyncpg
from asyncpg import Record
from msgspec import json

from domain.errors import BadInputError, MissingKeyError, UnreachableError

if TYPE_CHECKING:
    from asyncpg.pool import PoolConnectionProxy

Db: TypeAlias = "asyncpg.Connection[Record] | PoolConnectionProxy[Record]"
Pool: TypeAlias = "asyncpg.Pool[Record]"

# Postgres is away or in no state to work, or we lack the key to what it holds.
# None of these is the fault of the work in hand.
UNAVAILABLE = (
    MissingKeyError,
    OSError,
    asyncpg.ConnectionDoesNotExistError,
    asyncpg.InsufficientResourcesError,
    asyncpg.InterfaceError,
    asyncpg.OperatorInterventionError,
    asyncpg.PostgresConnectionError,
    asyncpg.PostgresSystemError,
    asyncpg.ReadOnlySQLTransactionError,
)
_CONNECT_TIMEOUT_SECONDS = 5
_SESSION = {
    "application_name": "tallygate",
    "timezone": "UTC",
    "jit": "off",
    # A 200 promises that the bytes are on disk, whatever the server's default.
    "synchronous_commit": "on",
    # Queues grow from empty to huge within seconds, and a cached plan would go on scanning them.
    "plan_cache_mode": "force_custom_plan",
}


@contextmanager
def explaining_failures() -> Iterator[None]:
    """Say in a person's words why Postgres would not work."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (
        asyncpg.InvalidAuthorizationSpecificationError,
        asyncpg.InvalidCatalogNameError,
    ) as error:
        raise UnreachableError(f"Postgres refused the connection: {error}") from None
    except MissingKeyError as error:
        raise BadInputError(str(error)) from None
    except asyncpg.UndefinedTableError:
        raise BadInputError("the database has no schema yet: run `tallygate migrate`") from None
    except asyncpg.InsufficientPrivilegeError as error:
        raise BadInputError(
            f"Postgres says {error}: run `tallygate migrate --service-role ROLE` "
            "as the database's owner"
        ) from None
    except asyncpg.ClientConfigurationError as error:
        if "sslmode" in str(error) or "certificate" in str(error):  # others may quote a password
            raise BadInputError(f"database_url: {error}") from None
        raise BadInputError("database_url is not a postgresql:// address") from None
    except UNAVAILABLE as error:
        raise UnreachableError(_why_unavailable(error)) from None


def _why_unavailable(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"Postgres's certificate is not trusted ({error.verify_message}). "
            "Check the host and sslrootcert in database_url."
        )
    if isinstance(error, FileNotFoundError) and error.filename is None:
        return "a certificate, key or socket that database_url names does not exist"
    return (
        f"Postgres cannot be reached ({str(error) or type(error).__name__}). "
        "Is it, or `tallygate up`, running?"
    )


async def _prepare(db: Db) -> None:
    await db.set_type_codec(
        "jsonb",
        schema="pg_catalog",
        encoder=lambda value: json.encode(value).decode(),
        decoder=json.decode,
    )


async def _keep_as_is(db: Db) -> None:
    """Pooled connections hold no session state, so they need no round trip to reset it."""


async def open_pool(url: str, size: int) -> Pool:
    return await asyncpg.create_pool(
        url,
        min_size=0,
        max_size=size,
        init=_prepare,
        reset=_keep_as_is,
        server_settings=_SESSION,
        timeout=_CONNECT_TIMEOUT_SECONDS,
    )


@asynccontextmanager
async def session(url: str) -> AsyncIterator["asyncpg.Connection[Record]"]:
    """A connection of one's own, for temporary tables, session locks and LISTEN."""
    db = await asyncpg.connect(url, server_settings=_SESSION, timeout=_CONNECT_TIMEOUT_SECONDS)
    try:
        await _prepare(db)
        yield db
    finally:
        db.terminate()


@asynccontextmanager
async def planned_without(db: Db, *methods: str) -> AsyncIterator[None]:
    """For bulk work on tables that have outgrown their statistics. Needs a transaction."""
    await db.execute("".join(f"SET LOCAL enable_{method} = off;" for method in methods))
    yield
    await db.execute("".join(f"SET LOCAL enable_{method} = on;" for method in methods))


async def plan_once(db: Db) -> None:
    """For a transaction about a few rows, found by key, whose planning would outweigh its work."""
    await db.execute(
        "SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL enable_seqscan = off"
    )


async def stream(db: Db, query: str, *arguments: object) -> AsyncIterator[dict[str, Any]]:
    """Every row of a query, a page at a time."""
    if db.is_in_transaction():
        async for row in db.cursor(query, *arguments, prefetch=2000):
            yield dict(row)
        return
    async with db.transaction(readonly=True):
        async for row in db.cursor(query, *arguments, prefetch=2000):
            yield dict(row)


async def pages(db: Db, size: int, query: str, *arguments: object) -> AsyncIterator[list[Record]]:
    """Needs a transaction. Other statements may run between the pages."""
    cursor = await db.cursor(query, *arguments)
    while page := await cursor.fetch(size):
        yield page


def columns(rows: Sequence[Sequence[object]]) -> list[tuple[object, ...]]:
    """Rows as the arrays that `unnest` takes."""
    return list(zip(*rows, strict=True))


def unnest(typed: str, first: int = 1) -> str:
    """`unnest` over one array parameter for each "name type" of a comma-separated list."""
    pairs = [column.split() for column in typed.split(",")]
    arrays = ", ".join(f"${first + i}::{kind}[]" for i, (_, kind) in enumerate(pairs))
    return f"unnest({arrays}) AS given ({names(typed)})"


def names(typed: str) -> str:
    return ", ".join(column.split()[0] for column in typed.split(","))


def count_of(status: str) -> int:
    """The number of rows in a command's status, such as `UPDATE 3`."""
    return int(status.rpartition(" ")[2])
