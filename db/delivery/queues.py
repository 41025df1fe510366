"""Lists and counts of the inbox, for operators."""

from typing import Any

from asyncpg import Record

from db.delivery.inbox import IS_DECIDED, IS_UNFINISHED
from db.postgres.pool import Db, DbOrPool, RowStream, fetch_value, stream
from domain.delivery.inbox import State

COUNTED = 1000  # a queue is counted no further than this
# Each queue's condition, and the order of the index that serves it.
QUEUES = {
    "dead": ("state = 'dead'", "DESC"),
    "parked": ("state = 'parked'", "DESC"),
    "stuck": (f"{IS_UNFINISHED} AND received_at < now() - interval '1 min'", "ASC"),
    "ignored": ("state = 'ignored'", "DESC"),
}
LISTED = """id, state, reason, detail, connection, identity, origin, event_type,
            payment_ref AS provider_ref, attempts, received_at, decided_at"""
_LAG_SECONDS = f"""SELECT extract(epoch FROM now() - received_at)::float FROM deliveries
                   WHERE {IS_UNFINISHED} ORDER BY id LIMIT 1"""


def listing(
    db: Db,
    queue: str | None,
    connection: str | None,
    reason: str | None,
    after: int | None,
    limit: int | None,
    since: int = 0,
) -> RowStream:
    """`queue` is one of `QUEUES`, any other state, or None for every delivery."""
    condition, direction = "true", "DESC"
    if queue:
        condition, direction = QUEUES.get(queue) or (f"state = '{State(queue)}'", "DESC")
    query = f"""SELECT {LISTED} FROM deliveries WHERE {condition}
                   AND ($1::text IS NULL OR connection = $1) AND ($2::text IS NULL OR reason = $2)
                   AND ($3::bigint IS NULL OR id {"<" if direction == "DESC" else ">"} $3)
                   AND id >= $5
                ORDER BY id {direction} LIMIT $4"""
    return stream(db, query, connection, reason, after, limit, since)


async def queue_counts(db: Db, queue: str) -> list[Record]:
    """The queue's first `COUNTED` deliveries, by connection and reason."""
    condition, direction = QUEUES[queue]
    return await db.fetch(
        f"""SELECT connection, reason, count(*), min(received_at) AS since FROM (
                SELECT * FROM deliveries WHERE {condition} ORDER BY id {direction} LIMIT {COUNTED}
            ) queue GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2"""
    )


async def lag_seconds(db: Db) -> float | None:
    """The age of the oldest unfinished delivery."""
    return await fetch_value(db, _LAG_SECONDS)


async def summary(db: Db) -> dict[str, Any]:
    states = await db.fetch(
        """SELECT connection, state, reason, sum(count)::bigint AS count FROM (
               SELECT connection, state, reason, count(*) FROM deliveries GROUP BY 1, 2, 3
               UNION ALL SELECT connection, name, detail, total FROM retired_totals
               JOIN retired_files f ON f.id = file_id WHERE what = 'deliveries'
           ) counted GROUP BY 1, 2, 3 HAVING sum(count) > 0 ORDER BY 1, 2, 3"""
    )
    unstored = await db.fetch("SELECT * FROM door_counts ORDER BY connection, outcome")
    (lag,) = await db.fetch(
        f"""SELECT ({_LAG_SECONDS}) AS inbox_lag_seconds, count(*) AS follow_ups_waiting,
                   extract(epoch FROM now() - min(received_at))::float AS follow_up_lag_seconds
            FROM deliveries WHERE workflow_due_at IS NOT NULL AND {IS_DECIDED}"""
    )
    return {"states": list(map(dict, states)), "door": list(map(dict, unstored)), **lag}


async def unstored(db: DbOrPool, connection: str) -> dict[str, int]:
    query = "SELECT outcome, count FROM door_counts WHERE connection = $1"
    return {row[0]: row[1] for row in await db.fetch(query, connection)}


async def any_webhook_after(db: DbOrPool, connection: str, delivery_id: int) -> bool:
    query = """SELECT true FROM deliveries
               WHERE id > $2 AND connection = $1 AND origin = 'webhook' LIMIT 1"""
    return bool(await db.fetchval(query, connection, delivery_id))
