"""What the console reads beyond the commands' lists. None of it slows as the ledger grows."""

from datetime import timedelta
from typing import Any

from asyncpg import Record

from db import findings
from db.gate import holds, overrides
from db.postgres.pool import Db

AGES = {
    "< 1 h": timedelta(0),
    "1-24 h": timedelta(hours=1),
    "1-3 d": timedelta(days=1),
    "3-7 d": timedelta(days=3),
    "7-30 d": timedelta(days=7),
    "older": timedelta(days=30),
}
_CACHED_TOTALS = """SELECT totals FROM findings_totals WHERE at > now() - interval '5 minutes'
                      AND NOT EXISTS (SELECT FROM findings_changes)"""


async def findings_totals(db: Db) -> dict[str, Any]:
    """The totals are cached until a finding changes. Needs a transaction, at READ COMMITTED."""
    totals: dict[str, Any] | None = await db.fetchval(_CACHED_TOTALS)
    if totals is not None:
        return totals
    await db.execute("SELECT FROM findings_totals FOR UPDATE; DELETE FROM findings_changes")
    ages = await db.fetch(
        """SELECT width_bucket(greatest(now() - first_seen, '0'), $1::interval[]), count(*)
           FROM findings WHERE state = 'open' AND severity <> 'info' GROUP BY 1""",
        list(AGES.values()),
    )
    by_age = {row[0] - 1: row[1] for row in ages}
    totals = {
        "counts": await findings.count_open(db),
        "exposure": await holds.exposure(db),
        "held": await db.fetchval("SELECT count(DISTINCT (provider_ref, connection)) FROM holds"),
        "ages": [by_age.get(index, 0) for index in range(len(AGES))],
    }
    await db.execute("UPDATE findings_totals SET at = now(), totals = $1", totals)
    return totals


async def held_payments(db: Db) -> int:
    """As the gate counts them: with a finding that holds, and that no override covers."""
    with_holds: int = (await findings_totals(db))["held"]
    return max(0, with_holds - await overrides.count_lifted(db))


async def match_rates(db: Db, runs: int) -> list[Record]:
    """How many payments there were, and how many differed, in the latest runs. Oldest first."""
    query = """SELECT * FROM (
                   SELECT id, verdict, finished_at, payments, differing
                   FROM run_matches JOIN runs ON id = run_id ORDER BY run_id DESC LIMIT $1
               ) latest ORDER BY id"""
    return await db.fetch(query, runs)


async def deliveries_by_hour(db: Db, hours: int) -> list[Record]:
    """Estimated from the ids that each hour used, so redeliveries count too."""
    return await db.fetch(
        """SELECT hour, greatest(0, last_id - lag(last_id) OVER (ORDER BY hour)) AS count FROM (
               SELECT hour, greatest(last_delivery_before(hour + interval '1 hour'),
                                     (SELECT min(id) - 1 FROM deliveries)) AS last_id
               FROM generate_series(date_trunc('hour', now()) - make_interval(hours => $1),
                                    now(), '1 hour') hour OFFSET 0
           ) ends ORDER BY hour OFFSET 1""",
        hours,
    )
