"""Move delivery bodies out of the database and back. Their deliveries stay, and so deduplicate."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta

from asyncpg import LockNotAvailableError, QueryCanceledError, Record

from db.postgres.pool import Db, count_of, fetch_column, fetch_value

# Nothing but replay, or an operator's redrive, will read these again.
_FINISHED = "d.state IN ('applied', 'duplicate', 'ignored') AND d.workflow_due_at IS NULL"
# Webhooks wait while a partition is added or dropped, and for as long as that waits itself.
_BRIEFLY = "SET LOCAL lock_timeout = '250ms'; SET LOCAL statement_timeout = '2s'"
_BUSY = (LockNotAvailableError, QueryCanceledError)


async def last_older_than(db: Db, age: timedelta) -> int:
    """The id of the last delivery that is that old, or else the id before the first."""
    query = """SELECT greatest(last_delivery_before(now() - $1::interval),
                               (SELECT min(id) - 1 FROM deliveries))"""
    return await fetch_value(db, query, age)


async def partitions(db: Db) -> list[Record]:
    """Oldest first, each with its `name`, its `first` id and the id just `beyond` it."""
    return await db.fetch("SELECT * FROM body_partitions ORDER BY first")


async def past_retention(
    db: Db, retention: timedelta, ids: range, most: int, most_bytes: int
) -> list[Record]:
    """Bodies that no file has yet, oldest first.

    The last may exceed `most_bytes`, so that even a larger body is archived.
    """
    return await db.fetch(
        f"""SELECT id AS delivery, connection, identity, origin, received_at, body FROM (
                SELECT *, sum(length(body)) OVER (ORDER BY id) - length(body) AS bytes_before
                FROM (
                    SELECT id, d.connection, d.identity, d.origin, d.received_at, b.body
                    FROM delivery_bodies b JOIN deliveries d USING (id)
                    WHERE b.id >= $2 AND d.id >= $2 AND b.id < $3 AND d.id < $3 AND {_FINISHED}
                      AND d.received_at < now() - $1::interval
                      AND (SELECT true FROM archived_bodies WHERE id = b.id) IS NULL
                    ORDER BY id LIMIT $4
                ) oldest
            ) sized WHERE bytes_before < $5 ORDER BY id""",
        retention,
        ids.start,
        ids.stop,
        most,
        most_bytes,
    )


async def note_archived(db: Db, ids: Sequence[int], file_id: int, *, delete: bool) -> int:
    """The body of a delivery that has been parked or redriven in the meantime is left out."""
    status = await db.execute(
        f"""WITH finished AS (
                SELECT id FROM deliveries d WHERE id = ANY($1) AND {_FINISHED} FOR SHARE SKIP LOCKED
            ), deleted AS (
                DELETE FROM delivery_bodies WHERE $3 AND id = ANY(ARRAY(TABLE finished))
            ) INSERT INTO archived_bodies SELECT id, $2 FROM finished""",
        ids,
        file_id,
        delete,
    )
    return count_of(status)


async def drop_partition(db: Db, partition: Record) -> None:
    """Bodies that no file has are kept. If the table is busy, it is left for the next run."""
    with suppress(*_BUSY):
        # Ids are not committed in order, so wait for any body that is still on its way there.
        await db.execute(f"{_BRIEFLY}; LOCK delivery_bodies IN SHARE MODE")
        async with db.transaction():
            # A redrive forgets its body's file, and must not do so after this has looked.
            await db.execute("LOCK archived_bodies IN SHARE MODE")
            kept = await fetch_column(
                db,
                """SELECT id FROM delivery_bodies b WHERE id >= $1 AND id < $2 AND NOT EXISTS (
                       SELECT FROM archived_bodies WHERE id = b.id AND id >= $1 AND id < $2)""",
                partition["first"],
                partition["beyond"],
            )
            await db.execute(_BRIEFLY)
            await db.execute("SELECT drop_body_partition($1, $2)", partition["name"], kept)


async def keep_partitions(db: Db) -> None:
    """Call it first in a snapshot. A partition that was dropped later would be gone from it too."""
    await db.execute("LOCK delivery_bodies IN ACCESS SHARE MODE")


async def add_partition(db: Db, size: int) -> None:
    """If the table is busy, new bodies go to the default partition until the next run."""
    with suppress(*_BUSY):
        async with db.transaction():
            await db.execute(_BRIEFLY)
            await db.execute("SELECT add_body_partition($1)", size)


async def files_of(db: Db, ids: Sequence[int]) -> list[Record]:
    """Each archive file's name, with the delivery ids among `ids` that it holds."""
    query = """SELECT name, array_agg(b.id) FROM archived_bodies b
               JOIN archive_files f ON f.id = b.file_id WHERE b.id = ANY($1)
               GROUP BY name ORDER BY min(b.id)"""
    return await db.fetch(query, ids)


async def wanted_back(db: Db, most: int) -> list[int]:
    query = """SELECT id FROM deliveries JOIN archived_bodies USING (id)
               WHERE state IN ('received', 'claimed') ORDER BY id LIMIT $1"""
    return await fetch_column(db, query, most)


async def put_back(db: Db, bodies: Mapping[int, bytes]) -> None:
    await db.execute(
        """WITH forgotten AS (DELETE FROM archived_bodies WHERE id = ANY($1))
           INSERT INTO delivery_bodies (id, body)
           SELECT * FROM unnest($1::bigint[], $2::bytea[]) ON CONFLICT DO NOTHING""",
        list(bodies),
        list(bodies.values()),
    )
