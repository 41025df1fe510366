"""The inbox: deliveries, their bytes, their leases and their outcomes."""

from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from asyncpg import Record

from db.access.keyring import Keyring
from db.postgres.pool import Db, DbOrPool, columns, count_of, fetch_value, pages, unnest
from domain.delivery.inbox import Origin, Reason, State
from domain.errors import BrokenSealError

CHANNEL = "tallygate_work"
REDELIVERED = "redelivered"
IS_UNFINISHED = "state IN ('received', 'claimed')"
IS_DECIDED = "state NOT IN ('received', 'claimed')"
_STORED = """
    SELECT d.id, d.connection, d.origin, extract(epoch FROM d.received_at)::bigint AS received,
           d.identity, b.body"""
# Unfinished, and not under a lease.
_FREE = "(d.state = 'received' OR (d.state = 'claimed' AND d.lease_until < now()))"


class Arrival(NamedTuple):
    identity: str
    connection: str
    body: bytes


class DeliveryResult(NamedTuple):
    id: int
    state: str
    reason: str | None = None
    detail: str | None = None
    event_type: str | None = None
    payment_ref: str | None = None


def body_label(origin: str, connection: str, identity: str) -> str:
    """Bound into a body's encryption, so that it cannot be swapped with another delivery's."""
    return f"delivery {origin} {connection} {identity}"


async def open_body(db: Db, keyring: Keyring, stored: Record | Mapping[str, Any]) -> bytes | None:
    """The bytes as they were received, or None where they are gone or altered."""
    if (sealed := stored["body"]) is None:
        return None
    label = body_label(stored["origin"], stored["connection"], stored["identity"])
    try:
        return await keyring.open(db, label, sealed)
    except BrokenSealError:
        return None


async def store(
    db: Db,
    keyring: Keyring,
    arrivals: Sequence[Arrival],
    origin: Origin,
    *,
    dispatch: bool,
    notify: bool = True,
) -> list[Record]:
    """One statement, so one commit. Returns the id and connection of those that are new."""
    # Sorted, so that two processes which store the same events cannot deadlock.
    distinct = sorted({arrival[:2]: arrival for arrival in reversed(arrivals)}.values())
    identities, connections, _ = zip(*distinct, strict=True)
    sealed = [
        await keyring.seal(db, body_label(origin, connection, identity), body)
        for identity, connection, body in distinct
    ]
    notifying = f", pg_notify('{CHANNEL}', '')" if dispatch and notify else ""
    return await db.fetch(
        f"""WITH new AS (
                INSERT INTO deliveries (identity, connection, origin, workflow_due_at)
                SELECT identity, connection, $4, CASE WHEN $5 THEN now() END
                FROM {unnest("identity text, connection text")}
                ON CONFLICT DO NOTHING RETURNING id, identity, connection
            ), bodies AS (
                INSERT INTO delivery_bodies (id, body) SELECT id, body FROM new
                JOIN {unnest("identity text, connection text, body bytea")}
                USING (identity, connection)
            )
            SELECT id, connection FROM new{notifying}""",
        identities,
        connections,
        sealed,
        origin,
        dispatch,
    )


async def count_unstored(db: DbOrPool, counts: Mapping[tuple[str, str], int]) -> None:
    """Count the requests that were refused or were repeats, by connection and outcome."""
    await db.execute(
        f"""INSERT INTO door_counts AS c (connection, outcome, count)
            SELECT * FROM {unnest("connection text, outcome text, count bigint")}
            ON CONFLICT (connection, outcome)
            DO UPDATE SET count = c.count + excluded.count, last_at = now()""",
        *columns([(*key, count) for key, count in sorted(counts.items())]),
    )


async def read(db: Db, delivery_id: int) -> Record | None:
    query = f"""{_STORED}, d.state, d.reason, d.detail
                FROM deliveries d LEFT JOIN delivery_bodies b USING (id) WHERE d.id = $1"""
    return await db.fetchrow(query, delivery_id)


async def claim(db: Db, delivery_id: int, lease: str, duration: timedelta) -> bool:
    query = f"""UPDATE deliveries d SET state = 'claimed', lease = $2, lease_until = now() + $3
                WHERE id = $1 AND ({_FREE} OR (d.state = 'claimed' AND d.lease = $2))"""
    status = await db.execute(query, delivery_id, lease, duration)
    return count_of(status) == 1


async def lock_unfinished(db: Db, ids: Sequence[int]) -> list[Record]:
    """Whoever locks a row first applies it, lease or no lease. The other then finds it decided."""
    query = f"""{_STORED} FROM (
                    SELECT * FROM deliveries WHERE id = ANY($1) AND state IN ('received', 'claimed')
                    ORDER BY id FOR UPDATE
                ) d LEFT JOIN delivery_bodies b USING (id) ORDER BY d.id"""
    return await db.fetch(query, ids)


async def lock_waiting(db: Db, connection: str, limit: int, up_to: int | None) -> list[Record]:
    """Lock the oldest waiting deliveries. Any that failed before is left to its own workflow."""
    return await db.fetch(
        f"""{_STORED} FROM (
                SELECT * FROM deliveries d
                WHERE d.state IN ('received', 'claimed') AND {_FREE} AND attempts = 0
                  AND connection = $1 AND ($3::bigint IS NULL OR id <= $3)
                ORDER BY id LIMIT $2 FOR UPDATE SKIP LOCKED
            ) d
            LEFT JOIN LATERAL (SELECT * FROM delivery_bodies WHERE id = d.id OFFSET 0) b ON true""",
        connection,
        limit,
        up_to,
    )


async def record(
    db: Db, outcomes: Sequence[DeliveryResult], rules_id: int | None, *, follow_up: Sequence[str]
) -> None:
    """A delivery that ends in one of the `follow_up` states stays due for its own workflow."""
    typed = "id bigint, state text, reason text, detail text, event_type text, payment_ref text"
    await db.execute(
        f"""UPDATE deliveries d SET state = given.state, reason = given.reason,
                detail = given.detail, event_type = given.event_type,
                payment_ref = given.payment_ref, rules_id = $7, decided_at = clock_timestamp(),
                lease = NULL, lease_until = NULL,
                workflow_due_at = CASE WHEN given.state = ANY($8) THEN d.workflow_due_at END
            FROM {unnest(typed)} WHERE d.id = given.id AND d.id = ANY($1)""",
        *columns(outcomes),
        rules_id,
        follow_up,
    )


async def move_earlier(db: Db, states: Mapping[int, State]) -> None:
    """Park or release deliveries of earlier batches, as a later fact demands."""
    await db.execute(
        f"""UPDATE deliveries d SET state = given.state, decided_at = clock_timestamp(),
                reason = CASE given.state WHEN 'parked' THEN '{Reason.MISSING_PREREQUISITE}' END
            FROM {unnest("id bigint, state text")}
            WHERE d.id = given.id AND d.id = ANY($1) AND d.state IN ('applied', 'parked')""",
        list(states),
        list(states.values()),
    )


async def end_wait(db: Db, delivery_id: int, reason: Reason | None, detail: str | None) -> None:
    """The fetch that a delivery was parked for has been made, or has failed for `reason`."""
    await db.execute(
        """UPDATE deliveries SET state = CASE WHEN $2::text IS NULL THEN 'applied' ELSE 'dead' END,
               reason = $2, detail = $3, decided_at = clock_timestamp(),
               workflow_due_at = CASE WHEN $2 IS NULL THEN workflow_due_at ELSE now() END
           WHERE id = $1 AND state = 'parked'""",
        delivery_id,
        reason,
        detail,
    )


async def record_failure(
    db: Db, failure: DeliveryResult, lease: str, max_attempts: int
) -> Record | None:
    """Count a failed attempt. Returns the state and attempts, or None if another has the lease."""
    return await db.fetchrow(
        """UPDATE deliveries SET attempts = attempts + 1, reason = $3, detail = $4,
               event_type = $6, payment_ref = $7,
               state = CASE WHEN attempts + 1 >= $5 THEN 'dead' ELSE state END,
               decided_at = CASE WHEN attempts + 1 >= $5 THEN clock_timestamp() END
           WHERE id = $1 AND state = 'claimed' AND lease = $2 RETURNING state, attempts""",
        failure.id,
        lease,
        failure.reason,
        failure.detail,
        max_attempts,
        failure.event_type,
        failure.payment_ref,
    )


async def failed_attempts(db: Db, delivery_id: int) -> int:
    """Zero once the delivery is decided, since nothing is left to try."""
    query = f"SELECT attempts FROM deliveries WHERE id = $1 AND {IS_UNFINISHED}"
    return await db.fetchval(query, delivery_id) or 0


async def leave_to_workflow(db: DbOrPool, delivery_id: int, detail: str) -> None:
    query = f"""UPDATE deliveries SET attempts = attempts + 1, reason = '{Reason.INTERNAL_ERROR}',
                    detail = $2, workflow_due_at = now()
                WHERE id = $1 AND state IN ('received', 'claimed')"""
    await db.execute(query, delivery_id, detail)


async def take_retry_slot(db: DbOrPool, per_second: float) -> float:
    """Seconds until the next retry that the budget, shared by all workers, has room for."""
    return await fetch_value(
        db,
        """UPDATE retry_budget
           SET next_slot = greatest(next_slot, now() - interval '5 s') + make_interval(secs => $1)
           RETURNING greatest(0, extract(epoch FROM next_slot - now()))::float""",
        1 / per_second,
    )


async def workflow_done(db: Db, delivery_id: int) -> None:
    query = """UPDATE deliveries SET workflow_due_at = NULL
               WHERE id = $1 AND state NOT IN ('received', 'claimed')
                 AND workflow_due_at IS NOT NULL"""
    await db.execute(query, delivery_id)


async def redrive(
    db: Db, state: State, ids: Sequence[int], connection: str | None, reason: str | None
) -> int:
    """Needs a transaction."""
    tallied = await db.fetchval("SELECT counted_through FROM tally_mark FOR UPDATE")
    query = """UPDATE deliveries SET state = 'received', reason = NULL, detail = NULL, attempts = 0,
                   lease = NULL, lease_until = NULL, decided_at = NULL, workflow_due_at = now()
               WHERE state = $1 AND (cardinality($2::bigint[]) = 0 OR id = ANY($2))
                 AND ($3::text IS NULL OR connection = $3) AND ($4::text IS NULL OR reason = $4)
               RETURNING id"""
    redriven = [row["id"] for row in await db.fetch(query, state, ids, connection, reason)]
    if redriven and min(redriven) <= tallied:
        await _take_back_tallies(db, redriven, state, tallied)
    await wake_workers(db)
    return len(redriven)


async def _take_back_tallies(db: Db, redriven: list[int], was: State, tallied: int) -> None:
    """Move the metrics' mark back before these, so that they are counted again once decided."""
    await db.execute(
        """UPDATE delivery_tallies t SET received = t.received - back.received,
               duplicate = t.duplicate - back.duplicate, ignored = t.ignored - back.ignored
           FROM (
               SELECT connection, count(*) FILTER (WHERE is_row) AS received,
                      count(*) FILTER (WHERE state = 'duplicate') AS duplicate,
                      count(*) FILTER (WHERE state = 'ignored') AS ignored
               FROM (
                   SELECT connection, state, true AS is_row FROM deliveries
                   WHERE id BETWEEN $3 AND $4
                   UNION ALL
                   SELECT connection, $2, false FROM deliveries WHERE id = ANY($1) AND id <= $4
               ) counted GROUP BY connection
           ) back WHERE t.connection = back.connection""",
        redriven,
        was,
        min(redriven),
        tallied,
    )
    await db.execute("UPDATE tally_mark SET counted_through = $1", min(redriven) - 1)


async def wake_workers(db: Db) -> None:
    await db.execute(f"NOTIFY {CHANNEL}")


async def newest_id(db: DbOrPool) -> int:
    return await db.fetchval("SELECT max(id) FROM deliveries") or 0


async def any_unfinished(db: DbOrPool, connection: str, up_to: int) -> bool:
    return bool(
        await db.fetchval(
            """SELECT true FROM deliveries WHERE state IN ('received', 'claimed')
               AND connection = $1 AND id <= $2 AND attempts = 0 LIMIT 1""",
            connection,
            up_to,
        )
    )


def taken_effect(db: Db, size: int, first_id: int, last_id: int) -> AsyncIterator[list[Record]]:
    """Every delivery that gave a payment a fact or could have, in pages, for replay."""
    return pages(
        db,
        size,
        f"""{_STORED}, d.rules_id FROM deliveries d
            LEFT JOIN delivery_bodies b ON b.id = d.id AND b.id BETWEEN $1 AND $2
            WHERE d.id BETWEEN $1 AND $2 AND d.state IN ('applied', 'duplicate', 'parked')
            ORDER BY d.id""",
        first_id,
        last_id,
    )


async def ignored_unknown_types(db: Db, connection: str) -> list[str]:
    query = f"""SELECT DISTINCT event_type FROM deliveries
                WHERE state = 'ignored' AND reason = '{Reason.UNKNOWN_EVENT_TYPE}'
                  AND connection = $1"""
    rows = await db.fetch(query, connection)
    return [row["event_type"] for row in rows]


async def dead_letters(db: Db, connection: str) -> list[Record]:
    """Grouped as findings are: by unknown type, else by payment, else by reason."""
    return await db.fetch(
        f"""SELECT unknown_type, CASE WHEN unknown_type IS NULL THEN ref END AS ref,
                   CASE WHEN unknown_type IS NULL AND ref IS NULL THEN reason END AS reason,
                   count(*), string_agg(DISTINCT reason, ', ') AS reasons
            FROM (
                SELECT reason, coalesce(a.ref, payment_ref) AS ref,
                       CASE reason WHEN '{Reason.UNKNOWN_EVENT_TYPE}' THEN event_type END
                           AS unknown_type
                FROM deliveries d
                LEFT JOIN aliases a ON (a.alias, a.connection) = (d.payment_ref, d.connection)
                WHERE state = 'dead' AND d.connection = $1
            ) dead GROUP BY 1, 2, 3""",
        connection,
    )
