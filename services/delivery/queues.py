"""What an operator does with the inbox: list it, count it, and redrive its dead letters."""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Any

from db.access import audit
from db.archive import totals
from db.delivery import inbox, queues
from domain.delivery.inbox import State
from domain.errors import NotFoundError
from services.archive.bodies import bring_back
from services.archive.retired import newest_first
from services.database import Database, transactional
from services.delivery.connections import check_connection

QUEUES = tuple(queues.QUEUES)
COUNTED = queues.COUNTED
count_queue = transactional(queues.queue_counts)
summary = transactional(queues.summary)


async def list_deliveries(
    database: Database,
    queue: str | None,
    connection: str | None,
    reason: str | None,
    after: int | None,
    limit: int | None,
) -> AsyncIterator[dict[str, Any]]:
    async with database.transaction(snapshot=True) as db:
        await check_connection(db, database.settings, connection)
        files = await totals.newest_files(
            db, totals.Total.DELIVERIES, after, connection=connection, state=queue
        )
        listing = partial(queues.listing, db, queue, connection, reason)
        archive = database.settings.archive
        async for row in newest_first(db, archive, ["deliveries"], files, listing, after, limit):
            yield row


async def redrive(
    database: Database,
    actor: str,
    state: State,
    ids: Sequence[int],
    connection: str | None,
    reason: str | None,
) -> int:
    """Try again the deliveries in `ids`, or else all that match. It is all or none."""
    async with database.transaction() as db:
        await check_connection(db, database.settings, connection)
        count = await inbox.redrive(db, state, ids, connection, reason)
        if count < len(set(ids)):
            raise NotFoundError(f"not every one of those deliveries is {state}; none was redriven")
        if count:
            await bring_back(db, database.settings.archive)
            detail = {"count": count, "ids": ids, "connection": connection, "reason": reason}
            await audit.write(db, actor, "redrive", detail)
    return count


def is_newest_first(queue: str | None) -> bool:
    return queue not in queues.QUEUES or queues.QUEUES[queue][1] == "DESC"
