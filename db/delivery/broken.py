"""The deliveries that are broken now, for alerts and for Temporal's UI.

They are found by looking, and not recorded by whoever applies them, which would slow every batch.
"""

from collections.abc import Sequence
from datetime import timedelta

from asyncpg import Record

from db.postgres.pool import Db, RowStream, stream
from domain.delivery.inbox import RETRYING, Reason

_SHOWN_AGAIN_EVERY = timedelta(days=1)
# Events come out of order all the time, so one that has only just been parked is not yet broken.
_BROKEN = f"""
    SELECT id, state, reason, decided_at FROM deliveries
    WHERE state IN ('dead', 'parked') AND (state = 'dead' OR (
        reason = '{Reason.MISSING_PREREQUISITE}' AND decided_at < now() - interval '5 seconds'
    ))
    UNION ALL
    SELECT d.id, '{RETRYING}', min(e.reason), d.decided_at
    FROM errands e JOIN deliveries d ON d.id = e.delivery_id
    WHERE e.reason IS NOT NULL AND d.state = 'parked' AND d.reason = '{Reason.AWAITING_FETCH}'
    GROUP BY d.id"""


async def refresh(db: Db) -> None:
    """Needs a transaction. Each delivery whose state has changed becomes due to be shown."""
    if await db.fetchval("SELECT pg_try_advisory_xact_lock(hashtext('broken deliveries'))"):
        await db.execute(
            f"""INSERT INTO broken_deliveries (id, state, reason, since)
                SELECT id, d.state, d.reason, d.decided_at
                FROM ({_BROKEN}) d FULL JOIN broken_deliveries b USING (id)
                WHERE (d.state, d.reason, d.decided_at)
                      IS DISTINCT FROM (b.state, b.reason, b.since)
                ON CONFLICT (id) DO UPDATE SET state = excluded.state, reason = excluded.reason,
                    since = excluded.since, alerted_at = NULL, workflow_due_at = now()"""
        )


async def take_unalerted(db: Db, quiet_for: timedelta) -> list[Record]:
    """New dead letters, unless others were taken within `quiet_for`."""
    return await db.fetch(
        """WITH taken AS (
               UPDATE broken_deliveries SET alerted_at = now() WHERE id IN (
                   SELECT id FROM broken_deliveries WHERE state = 'dead' AND alerted_at IS NULL
                   FOR UPDATE SKIP LOCKED
               ) AND NOT EXISTS (
                   SELECT FROM broken_deliveries WHERE alerted_at > now() - $1::interval
               ) RETURNING id, reason
           ) SELECT id, connection, taken.reason, event_type, payment_ref AS provider_ref
           FROM taken JOIN deliveries USING (id) ORDER BY id""",
        quiet_for,
    )


def with_bodies(db: Db, ids: Sequence[int]) -> RowStream:
    query = """SELECT d.origin, d.connection, d.identity, b.body, c.provider
               FROM deliveries d JOIN delivery_bodies b USING (id)
               JOIN connections c ON c.name = d.connection WHERE d.id = ANY($1)"""
    return stream(db, query, ids)


async def take_due(db: Db, limit: int) -> list[Record]:
    """A taken one is due again soon, in case its signal is lost."""
    return await db.fetch(
        """WITH taken AS (
               UPDATE broken_deliveries SET workflow_due_at = now() + interval '20 seconds'
               WHERE id = ANY(ARRAY(
                   SELECT id FROM broken_deliveries WHERE workflow_due_at <= now()
                   ORDER BY workflow_due_at LIMIT $1 FOR UPDATE SKIP LOCKED
               )) RETURNING id, state, reason
           ) SELECT taken.*, connection, identity FROM taken JOIN deliveries USING (id)""",
        limit,
    )


async def mark_shown(db: Db, delivery_id: int, state: str | None, reason: str | None) -> None:
    """If it has changed meanwhile, this signal may have overtaken a newer, so it is due again."""
    if state is None:
        query = "DELETE FROM broken_deliveries WHERE id = $1 AND state IS NULL RETURNING true"
        if await db.fetchval(query, delivery_id):
            return
    await db.execute(
        """INSERT INTO broken_deliveries AS b (id) VALUES ($1) ON CONFLICT (id) DO UPDATE
           SET workflow_due_at = now() + CASE WHEN (b.state, b.reason) = ($2, $3) THEN $4
                                         ELSE interval '0' END""",
        delivery_id,
        state,
        reason,
        _SHOWN_AGAIN_EVERY,
    )


async def make_due_again(db: Db) -> None:
    await db.execute("UPDATE broken_deliveries SET workflow_due_at = now()")
