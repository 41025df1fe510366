"""Let several sessions read the database as it was at one moment."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

from db.postgres.pool import Db, fetch_value, session

Page = TypeVar("Page")
Result = TypeVar("Result")
_HAS_VIEWS = "SELECT true FROM pg_class WHERE relnamespace = pg_my_temp_schema() AND relkind = 'v'"


async def export(db: Db) -> str:
    """Others can join it until this transaction ends. It waits for them, however long."""
    await db.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    return await fetch_value(db, "SELECT pg_export_snapshot()")


@asynccontextmanager
async def joined(url: str, snapshot: str) -> AsyncIterator[Db]:
    async with session(url) as db:
        await db.transaction(isolation="repeatable_read", readonly=True).start()
        await db.execute(
            f"""SET TRANSACTION SNAPSHOT '{snapshot}';
                SET LOCAL idle_in_transaction_session_timeout = 0;
                SET LOCAL max_parallel_workers_per_gather = 0"""  # the sessions fill the cores
        )
        yield db


async def read_pages(
    url: str,
    db: Db,
    pages: AsyncIterator[Page],
    read: Callable[[Db, Page], Coroutine[Any, Any, Result]],
) -> AsyncGenerator[Result, None]:
    """The result of `read` for each page, in order.

    If there are several, two more sessions take turns, so that Postgres and Python work at once.
    They do not see `db`'s writes. If it has temporary views, it reads every page itself.
    """
    first_two = [page for _ in range(2) if (page := await anext(pages, None)) is not None]
    if len(first_two) < 2 or await db.fetchval(_HAS_VIEWS):
        for page in first_two:
            yield await read(db, page)
        async for page in pages:
            yield await read(db, page)
        return
    snapshot = await export(db)
    async with AsyncExitStack() as held:
        turns: deque[tuple[Db, asyncio.Task[Result]]] = deque()

        async def cancel_turns() -> None:
            for _, task in turns:
                task.cancel()
            await asyncio.gather(*(task for _, task in turns), return_exceptions=True)

        for page in first_two:
            reader = await held.enter_async_context(joined(url, snapshot))
            held.push_async_callback(cancel_turns)
            turns.append((reader, asyncio.create_task(read(reader, page))))
        while turns:
            result = await turns[0][1]
            reader, _ = turns.popleft()
            if (following := await anext(pages, None)) is not None:
                turns.append((reader, asyncio.create_task(read(reader, following))))
            yield result
