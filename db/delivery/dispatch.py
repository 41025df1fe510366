"""Deliveries whose workflow is due to be started."""

from collections.abc import Sequence
from datetime import datetime

from asyncpg import Record

from db.delivery.inbox import IS_DECIDED, IS_UNFINISHED
from db.postgres.pool import Db, unnest
from domain.delivery.inbox import Reason

_IS_EXCEPTION = f"state IN ('dead', 'parked') AND reason <> '{Reason.AWAITING_FETCH}'"
_TAKEN_FOR = "interval '1 minute'"


async def backlog(db: Db, excluded: Sequence[str], limit: int) -> list[Record]:
    """The oldest waiting deliveries by connection: their count, age, and how many are started."""
    return await db.fetch(
        f"""SELECT connection, count(*) AS waiting,
                   count(*) FILTER (WHERE workflow_due_at > now()) AS started,
                   extract(epoch FROM now() - min(received_at)
                           FILTER (WHERE state = 'received' OR lease_until < now()))::float AS age
            FROM (
                SELECT * FROM deliveries WHERE {IS_UNFINISHED} AND attempts = 0
                  AND connection <> ALL($1) ORDER BY id LIMIT $2
            ) oldest GROUP BY connection""",
        excluded,
        limit,
    )


async def take_unfinished(db: Db, excluded: Sequence[str], limit: int) -> list[Record]:
    """In `excluded` connections, takes only deliveries that failed before: batches skip those."""
    which = f"{IS_UNFINISHED} AND (connection <> ALL($2) OR attempts > 0) ORDER BY id"
    return await _take(db, which, limit, excluded)


async def take_follow_ups(db: Db, limit: int) -> list[Record]:
    """Deliveries that a batch has decided, exceptions first."""
    due: list[Record] = []
    for which in (_IS_EXCEPTION, IS_DECIDED):
        if len(due) < limit:
            due += await _take(db, f"{which} ORDER BY workflow_due_at", limit - len(due))
    return due


async def mark_followed_up(db: Db, taken: Sequence[Record]) -> None:
    """One that has become due again since it was taken, as by a redrive, stays due."""
    await db.execute(
        f"""UPDATE deliveries d SET workflow_due_at = NULL
            FROM {unnest("id bigint, due_at timestamptz")}
            WHERE d.id = given.id AND d.id = ANY(ARRAY(
                SELECT id FROM deliveries WHERE id = ANY($1) FOR UPDATE SKIP LOCKED
            )) AND d.workflow_due_at = given.due_at""",
        [row["id"] for row in taken],
        [row["workflow_due_at"] for row in taken],
    )


async def _take(db: Db, which: str, limit: int, *arguments: object) -> list[Record]:
    """A taken delivery is due again in a minute, in case its workflow's start was lost."""
    return await db.fetch(
        f"""UPDATE deliveries SET workflow_due_at = now() + {_TAKEN_FOR}
            WHERE id = ANY(ARRAY(
                SELECT id FROM deliveries WHERE workflow_due_at <= now() AND {which}
                LIMIT $1 FOR UPDATE SKIP LOCKED
            )) RETURNING id, connection, identity, state, reason, payment_ref, workflow_due_at""",
        limit,
        *arguments,
    )


async def give_back(db: Db, ids: Sequence[int]) -> None:
    query = """UPDATE deliveries SET workflow_due_at = now()
               WHERE id = ANY($1) AND workflow_due_at IS NOT NULL"""
    await db.execute(query, ids)


async def make_due_again(db: Db, lost_before: datetime) -> None:
    """Call it outside a transaction, since no other work locks these rows in this order.

    A follow-up that was taken since `lost_before` is left, or it would be made twice.
    """
    await db.execute(
        f"""UPDATE deliveries SET workflow_due_at = now(), lease_until = now() WHERE id = ANY(ARRAY(
                SELECT id FROM deliveries WHERE workflow_due_at > now() AND {IS_UNFINISHED}
                ORDER BY id FOR UPDATE
            ))"""
    )
    await db.execute(
        f"""UPDATE deliveries SET workflow_due_at = now() WHERE id = ANY(ARRAY(
                SELECT id FROM deliveries WHERE workflow_due_at > now() AND {IS_DECIDED}
                  AND workflow_due_at - {_TAKEN_FOR} < $1 FOR UPDATE SKIP LOCKED
            ))""",
        lost_before,
    )
