"""Alerts that are still to be sent, which are rows of `errands`, and what they report."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from asyncpg import Record
from msgspec import json

from db.postgres.pool import Db, fetch_mapping
from domain.alerts import Alert

_IS_DUE = "kind = 'alert' AND due_at <= now() - $1::interval"


async def add(db: Db, channel: str, payload: str, at: datetime | None = None) -> None:
    query = """INSERT INTO errands (kind, target, payload, due_at)
               VALUES ('alert', $1, $2, coalesce($3, now()))"""
    await db.execute(query, channel, payload, at)


async def add_unrouted(db: Db, alert: Alert) -> None:
    """It has no channel yet: the settings of the process that sends it decide."""
    await add(db, "", json.encode(alert).decode())


async def take_unrouted(db: Db, overdue: timedelta, limit: int) -> list[tuple[Alert, datetime]]:
    rows = await db.fetch(
        f"""DELETE FROM errands WHERE id = ANY(ARRAY(
                SELECT id FROM errands WHERE {_IS_DUE} AND target = ''
                ORDER BY id LIMIT $2 FOR UPDATE SKIP LOCKED
            )) RETURNING payload, due_at""",
        overdue,
        limit,
    )
    return [(json.decode(payload, type=Alert), at) for payload, at in rows]


async def take_due(db: Db, overdue: timedelta, channels: Sequence[str], each: int) -> list[Record]:
    """Some of each channel's, so that one which is down keeps no other waiting."""
    return await db.fetch(
        f"""UPDATE errands SET due_at = now() + interval '1 minute', attempts = attempts + 1
            WHERE id = ANY(ARRAY(
                SELECT id FROM unnest($2::text[]) channel, LATERAL (
                    SELECT id FROM errands WHERE {_IS_DUE} AND target = channel
                    ORDER BY due_at, id LIMIT $3 FOR UPDATE SKIP LOCKED
                ) due
            )) RETURNING id, target, payload, attempts""",
        overdue,
        channels,
        each,
    )


async def postpone(db: Db, alert_id: int, delay: timedelta) -> None:
    await db.execute("UPDATE errands SET due_at = now() + $2 WHERE id = $1", alert_id, delay)


async def is_first(db: Db, key: str) -> bool:
    query = "INSERT INTO alerts_raised (key) VALUES ($1) ON CONFLICT DO NOTHING RETURNING true"
    return bool(await db.fetchval(query, key))


async def last_run_with(db: Db, verdicts: Sequence[str]) -> int:
    return await db.fetchval("SELECT max(id) FROM runs WHERE verdict = ANY($1)", verdicts) or 0


async def expect_runs(db: Db, times: Sequence[datetime]) -> None:
    """Replace those that are yet to come. Those that have passed stay, to be checked."""
    await db.execute(
        "DELETE FROM expected_runs WHERE due_at > now() AND due_at <> ALL($1::timestamptz[])", times
    )
    await db.execute(
        "INSERT INTO expected_runs SELECT unnest($1::timestamptz[]) ON CONFLICT DO NOTHING", times
    )


async def take_missed_run(db: Db, to_start: timedelta, to_finish: timedelta) -> datetime | None:
    """The latest time at which a run was due, if none has finished since or is under way."""
    missed: datetime | None = await db.fetchval(
        """WITH passed AS (
               DELETE FROM expected_runs WHERE due_at < now() - $1::interval AND NOT EXISTS (
                   SELECT FROM (SELECT * FROM runs ORDER BY id DESC LIMIT 1) latest
                   WHERE finished_at IS NULL AND started_at > now() - $2::interval
               ) RETURNING due_at
           ) SELECT max(due_at) FROM passed
           WHERE NOT EXISTS (SELECT FROM runs WHERE finished_at >= due_at)""",
        to_start,
        to_finish,
    )
    return missed


async def take_failed_provider_payouts(
    db: Db, since: datetime, with_sellers: Sequence[str]
) -> list[Record]:
    """Providers' payouts that were debited and then credited back, each only once.

    In the connections `with_sellers`, another account's payouts go to its owner's bank.
    """
    return await db.fetch(
        """WITH failed AS (
               SELECT DISTINCT ON (1) format('payout %s %s', connection, movement_ref) AS key,
                      connection, movement_ref AS payout, gross AS amount, net_currency AS currency
               FROM report_rows back
               WHERE kind = 'payout' AND gross > 0 AND at > $1
                 AND (connection <> ALL($2) OR account = '') AND EXISTS (
                     SELECT FROM report_rows WHERE kind = 'payout' AND gross < 0
                       AND (movement_ref, connection) = (back.movement_ref, back.connection)
                 )
           ), new AS (
               INSERT INTO alerts_raised (key) SELECT key FROM failed ORDER BY key
               ON CONFLICT DO NOTHING RETURNING key
           ) SELECT connection, payout, amount, currency FROM failed JOIN new USING (key)""",
        since,
        with_sellers,
    )


async def captured_since_complete_run(db: Db, connections: Sequence[str]) -> dict[str, int]:
    """By currency, of the payments that began since their connection's last complete run."""
    return await fetch_mapping(
        db,
        """SELECT currency, sum(captured)::bigint FROM payments p
           JOIN connections c ON c.name = p.connection
           WHERE c.name = ANY($1) AND captured > 0
             AND began_at >= coalesce(extract(epoch FROM complete_run_at)::bigint, 0)
           GROUP BY currency""",
        connections,
    )


async def differences_of(db: Db, finding_ids: Sequence[int]) -> dict[str, int]:
    """By currency. A payment's findings overlap, so only its largest counts."""
    return await fetch_mapping(
        db,
        """SELECT currency, sum(amount)::bigint FROM (
               SELECT currency, max(CASE WHEN kind = 'currency_mismatch' THEN abs(ours)
                   ELSE abs(coalesce(theirs, 0) - coalesce(ours, 0)) END) AS amount
               FROM findings WHERE id = ANY($1) AND currency <> ''
               GROUP BY connection, provider_ref, currency
           ) largest WHERE amount > 0 GROUP BY currency""",
        finding_ids,
    )


async def captured_of(db: Db, payments: Sequence[tuple[str, str]]) -> dict[str, int]:
    """By currency. Each payment is a connection, and an id or alias in it."""
    return await fetch_mapping(
        db,
        """SELECT currency, sum(captured)::bigint FROM payments WHERE captured > 0
           AND (ref, connection) IN (
               SELECT coalesce(a.ref, named.ref), named.connection
               FROM unnest($1::text[], $2::text[]) named (connection, ref)
               LEFT JOIN aliases a ON (a.alias, a.connection) = (named.ref, named.connection)
           ) GROUP BY currency""",
        [connection for connection, _ in payments],
        [ref for _, ref in payments],
    )
