"""Load a connection's history, from the provider's lists or from imported reports."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from db.delivery import connections
from db.evidence import backfill as backfill_db, reports, sellers as sellers_db
from db.ledger import redating
from domain.delivery.inbox import Origin
from domain.errors import BadInputError
from providers.base import Lists
from services.delivery.apply import store_and_apply
from services.evidence import listing, sellers
from services.evidence.healing import heal
from services.ledger.redating import redate, redate_below
from services.runtime import ProviderConnection, Runtime
from services.splits import transfer_rows

_BEFORE_ANY_ACCOUNT = datetime(2010, 1, 1, tzinfo=UTC)
_ABOVE_ANY_ID = 2**63 - 1
# What is being done, how many records it has taken in, and its share done where that is known.
Progress = Callable[[str, int, float | None], None]


async def backfill(
    runtime: Runtime, connection: ProviderConnection, actor: str, progress: Progress
) -> int:
    """Returns how many records were new. If interrupted, the next call resumes it."""
    loaded = 0
    start = connection.books_open_at or _BEFORE_ANY_ACCOUNT
    if lists := connection.adapter.lists:
        began = runtime.now()

        async def load(account: str) -> None:
            nonlocal loaded
            new = await _from_lists(runtime, connection, lists, account, start, progress)
            loaded += new
            progress("Reading the balance", 0, None)
            await listing.read_with_opening(runtime, connection, lists, account, start)

        await load("")
        await _load_sellers(runtime, connection, lists, start, load)
        below = _ABOVE_ANY_ID
        while below := await redate_below(runtime, connection, below, actor):
            progress("Dating by the balance", 0, None)
        async with runtime.pool.acquire() as db:
            if (await connections.state(db, connection.name))["polled_until"] is None:
                await connections.set_polled_until(db, connection.name, began)
    elif not await reports.last_imports(runtime.pool, connection.name):
        raise BadInputError(f"{connection.name} has no API key, so name its report files")
    loaded += await heal(
        runtime,
        connection,
        actor,
        lambda examined: True,
        lambda count: progress("Booking from reports", count, None),
    )
    loaded += len(await transfer_rows.take_in(runtime, connection, actor, lambda row: True))
    undone = await redating.with_undone_movements(runtime.pool, connection.name)
    await redate(runtime, connection, undone, actor)
    return loaded


async def _from_lists(
    runtime: Runtime,
    connection: ProviderConnection,
    lists: Lists,
    account: str,
    start: datetime,
    progress: Progress,
) -> int:
    loaded, key = 0, (connection.name, account, start)
    async with runtime.pool.acquire() as db:
        end, cursor = await backfill_db.resume(db, *key)
        async for page in lists.history(account, start, end, cursor):
            async with db.transaction():
                new = len(await store_and_apply(db, connection, page.objects, Origin.BACKFILL))
                await backfill_db.advance(db, *key, page.cursor)
            loaded += new
            progress(f"Loading {account or connection.name}", new, page.done)
        await backfill_db.advance(db, *key, None)
    return loaded


async def _load_sellers(
    runtime: Runtime,
    connection: ProviderConnection,
    lists: Lists,
    start: datetime,
    load: Callable[[str], Awaitable[None]],
) -> None:
    """A seller whose balance has not moved since `start` costs one call."""
    name, pool = connection.name, runtime.pool

    async def load_if_active(account: str) -> None:
        began, newest = runtime.now(), await lists.newest_row(account)
        if newest and newest.at >= start:
            await load(account)
        if await sellers_db.polled_until(pool, name, account) is None:
            await sellers_db.set_polled_until(pool, name, account, began)
        await sellers_db.mark_looked_at(pool, name, account, None, is_refused=False)

    await sellers.discover(runtime, connection, lists, full=True)
    accounts = [row["account"] for row in await sellers_db.with_signs(pool, name)]
    await sellers.for_each(runtime, connection, accounts, load_if_active)
