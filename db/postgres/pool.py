"""Connections to Postgres."""

import asyncio
import socket
import ssl
import time
from collections.abc import AsyncIterator, Coroutine, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import asyncpg
from asyncpg import Record
from msgspec import json

from db.postgres.address import with_defaults
from domain.errors import BadInputError, MissingKeyError, UnreachableError, is_failed_write

if TYPE_CHECKING:
    from asyncpg.pool import PoolConnectionProxy

Db: TypeAlias = "asyncpg.Connection[Record] | PoolConnectionProxy[Record]"
Pool: TypeAlias = "asyncpg.Pool[Record]"
DbOrPool: TypeAlias = "Db | Pool"  # for a function that runs only one statement
RowStream = AsyncIterator[dict[str, Any]]
T = TypeVar("T")

# Postgres is away or in no state to work, or we lack the key to what it holds.
# None of these is the fault of the work in hand.
UNAVAILABLE = (
    MissingKeyError,
    OSError,
    asyncpg.ConnectionDoesNotExistError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    asyncpg.InsufficientResourcesError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,  # a session was ended between two statements
    asyncpg.OperatorInterventionError,
    asyncpg.PostgresConnectionError,
    asyncpg.PostgresSystemError,
    asyncpg.ReadOnlySQLTransactionError,
)
CANNOT_WRITE = (asyncpg.DiskFullError, asyncpg.ReadOnlySQLTransactionError)
# Statements that keep a transaction's big sorts and hashes off the disk.
MEDIUM_WORK_MEM = "SET LOCAL work_mem = '128MB'"
LARGE_WORK_MEM = "SET LOCAL work_mem = '192MB'"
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
# The locks of a process whose machine has vanished are released within a minute. These are set
# after connecting, since a pooler refuses parameters at start-up that it has not been told of.
_SERVER_KEEPALIVES = """SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10;
                        SET tcp_keepalives_count = 3"""
# A server that vanishes in a failover closes no connection. With these, the kernel ends one that
# has been unanswered for 20 s. They do not limit how long a statement may take.
_TCP_OPTIONS = {
    "TCP_KEEPIDLE": 5,
    "TCP_KEEPALIVE": 5,  # macOS's name for it
    "TCP_KEEPINTVL": 5,
    "TCP_KEEPCNT": 3,
    "TCP_USER_TIMEOUT": 20_000,
}
# The type of each array's elements, by Postgres's fixed ids. Unless it is told, the driver spends
# 7 ms of each new connection on looking up each of these arrays.
_ARRAYS = {
    1000: (16, "bool"),
    1001: (17, "bytea"),
    1007: (23, "int4"),
    1016: (20, "int8"),
    1022: (701, "float8"),
    1182: (1082, "date"),
    1185: (1184, "timestamptz"),
    1231: (1700, "numeric"),
    2287: (2249, "record"),
}
_RECONNECT_EVERY_SECONDS = 1  # while the server is read-only
_ROWS_WORTH_A_COPY = 30


class RefusedError(ConnectionError):
    """Postgres answered, and would not open a session."""


@contextmanager
def explaining_failures() -> Iterator[None]:
    """Say in a person's words why Postgres would not work."""
    try:
        yield
    except RefusedError as error:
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
        if is_failed_write(error):
            raise
        raise UnreachableError(_why_unavailable(error)) from None


def _why_unavailable(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"Postgres's certificate is not trusted ({error.verify_message}). "
            "Check the host and sslrootcert in database_url."
        )
    if isinstance(error, ConnectionError) and "rejected SSL upgrade" in str(error):
        return (
            f"{error}. A Postgres on another host must use TLS, unless database_url says "
            "sslmode=disable."
        )
    if isinstance(error, CANNOT_WRITE):
        return why_not_stored(error)
    if isinstance(error, FileNotFoundError) and error.filename is None:
        return "a certificate, key or socket that database_url names does not exist"
    return (
        f"Postgres cannot be reached ({str(error) or type(error).__name__}). "
        "Is it, or `tallygate up`, running?"
    )


def is_refused_write(error: Exception) -> bool:
    """Whether Postgres refused this write, though it may take a smaller or a different one."""
    return isinstance(error, asyncpg.DiskFullError) or not isinstance(error, UNAVAILABLE)


def why_not_stored(error: Exception) -> str:
    """The message is safe to show any caller, since it quotes nothing from the error."""
    if isinstance(error, asyncpg.DiskFullError):
        return "The database's disk is full."
    if isinstance(error, asyncpg.ReadOnlySQLTransactionError):
        return "The database is read-only."
    if isinstance(error, UNAVAILABLE):
        return "The database cannot be reached."
    return "The database refuses to write."


async def _connect(url: str) -> "asyncpg.Connection[Record]":
    try:
        db = await asyncpg.connect(
            with_defaults(url), server_settings=_SESSION, timeout=_CONNECT_TIMEOUT_SECONDS
        )
    except UNAVAILABLE:
        raise
    except asyncpg.PostgresError as error:  # as from a standby that lacks the role or database
        raise RefusedError(str(error)) from None
    try:
        _set_keepalives(db)
        await db.execute(_SERVER_KEEPALIVES)
        await db.set_type_codec(
            "jsonb",
            schema="pg_catalog",
            encoder=lambda value: json.encode(value).decode(),
            decoder=json.decode,
        )
        await db.set_type_codec("numeric", schema="pg_catalog", encoder=str, decoder=_number)
        _describe_arrays(db)
    except BaseException:
        db.terminate()
        raise
    return db


def _number(text: str) -> int | Decimal:
    """A sum of amounts is a numeric, and the driver's own Decimal would print -30000 as -3E+4."""
    return Decimal(text) if "." in text else int(text)


def _describe_arrays(db: Any) -> None:
    plain = dict.fromkeys(("basetype", "range_subtype", "attrtypoids"))
    db.get_settings().register_data_types(
        {"oid": oid, "ns": "pg_catalog", "name": name, "elemtype": of, "elemdelim": b",", **plain}
        for oid, (of, name) in _ARRAYS.items()
    )


def _set_keepalives(db: Any) -> None:
    """The driver has no setting for TCP keepalives."""
    link = db._transport.get_extra_info("socket")
    if link is not None and link.family != socket.AF_UNIX:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _TCP_OPTIONS.items():
            if hasattr(socket, name):
                link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _is_read_only(db: Db) -> bool:
    """Uses the settings that the server has announced, so it needs no round trip."""
    announced = db.get_settings()
    return "on" in (
        getattr(announced, "in_hot_standby", None),
        getattr(announced, "default_transaction_read_only", None),
    )


async def open_pool(url: str, size: int, *, keeps_plans: bool = False) -> Pool:
    """`keeps_plans` is only for statements that scan no table, whose size would outdate a plan."""
    reconnected_at = 0.0

    async def on_release(db: Db) -> None:
        """Pooled connections hold no session state, so they need no round trip to reset it.

        One to a read-only server is not kept, since the address may by now lead to the primary.
        """
        nonlocal reconnected_at
        if _is_read_only(db) and time.monotonic() - reconnected_at > _RECONNECT_EVERY_SECONDS:
            reconnected_at = time.monotonic()
            await pool.expire_connections()

    async def connect(*_: Any, **__: Any) -> "asyncpg.Connection[Record]":
        return await _connect(url)

    async def on_connect(db: Db) -> None:
        if keeps_plans:  # such a plan takes every array to be short, and so would join in a loop
            await db.execute("SET plan_cache_mode = force_generic_plan; SET enable_nestloop = off")

    pool = await asyncpg.create_pool(
        min_size=0, max_size=size, connect=connect, init=on_connect, reset=on_release
    )
    return pool


@asynccontextmanager
async def connection_within(pool: Pool, seconds: float) -> AsyncIterator[Db]:
    """For work that someone waits on. Raises TimeoutError, however silent the server is."""
    async with asyncio.timeout(seconds), pool.acquire() as db:
        try:
            yield db
        except asyncio.CancelledError:
            with suppress(asyncpg.InterfaceError):  # it has been closed already
                db.terminate()  # or handing it back would wait on the silent server too
            raise


@asynccontextmanager
async def session(url: str) -> AsyncIterator["asyncpg.Connection[Record]"]:
    """A connection of one's own, for temporary tables, session locks and LISTEN."""
    db = await _connect(url)
    try:
        yield db
    finally:
        db.terminate()


@asynccontextmanager
async def alongside(work: Coroutine[Any, Any, T]) -> AsyncIterator["asyncio.Task[T]"]:
    """Do `work` while the block runs. It is cancelled if the block does not await it."""
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


@asynccontextmanager
async def rolled_back(db: Db) -> AsyncIterator[None]:
    """A transaction that is always rolled back, so that a dry run is the real code."""
    transaction = db.transaction()
    await transaction.start()
    try:
        yield
    finally:
        await transaction.rollback()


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


async def fetch_value(db: DbOrPool, query: str, *arguments: object) -> T:
    """`fetchval`, with the type that the caller declares."""
    value: T = await db.fetchval(query, *arguments)
    return value


async def fetch_one(db: DbOrPool, query: str, *arguments: object) -> Record:
    """The row of a query that always returns exactly one."""
    (row,) = await db.fetch(query, *arguments)
    return row


async def fetch_column(db: DbOrPool, query: str, *arguments: object) -> list[Any]:
    return [row[0] for row in await db.fetch(query, *arguments)]


async def fetch_dicts(db: DbOrPool, query: str, *arguments: object) -> list[dict[str, Any]]:
    return [dict(row) for row in await db.fetch(query, *arguments)]


async def fetch_mapping(db: DbOrPool, query: str, *arguments: object) -> dict[Any, Any]:
    """The second column, by the first."""
    return {row[0]: row[1] for row in await db.fetch(query, *arguments)}


async def stream(db: Db, query: str, *arguments: object) -> RowStream:
    """Every row of a query, a page at a time."""
    async with nullcontext() if db.is_in_transaction() else db.transaction(readonly=True):
        async for row in db.cursor(query, *arguments, prefetch=2000):
            yield dict(row)


async def pages(db: Db, size: int, query: str, *arguments: object) -> AsyncIterator[list[Record]]:
    """Needs a transaction. Other statements may run between the pages."""
    cursor = await db.cursor(query, *arguments)
    while page := await cursor.fetch(size):
        yield page


async def insert(db: Db, table: str, typed: str, rows: Sequence[Sequence[object]]) -> None:
    """`typed` is as for `unnest`. COPY costs less for each row, but a round trip more."""
    if len(rows) >= _ROWS_WORTH_A_COPY:
        await db.copy_records_to_table(table, records=rows, columns=names(typed).split(", "))
    elif rows:
        statement = f"INSERT INTO {table} ({names(typed)}) SELECT * FROM {unnest(typed)}"
        await db.execute(statement, *columns(rows))


def columns(rows: Sequence[Sequence[object]]) -> list[tuple[object, ...]]:
    """Rows as the arrays that `unnest` takes."""
    return list(zip(*rows, strict=True))


@cache
def unnest(typed: str, first: int = 1) -> str:
    """`unnest` over one array parameter for each "name type" of a comma-separated list."""
    pairs = [column.split() for column in typed.split(",")]
    arrays = ", ".join(f"${first + i}::{kind}[]" for i, (_, kind) in enumerate(pairs))
    return f"unnest({arrays}) AS given ({names(typed)})"


@cache
def names(typed: str) -> str:
    return ", ".join(column.split()[0] for column in typed.split(","))


def count_of(status: str) -> int:
    """The number of rows in a command's status, such as `UPDATE 3`."""
    return int(status.rpartition(" ")[2])
