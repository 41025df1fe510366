"""Keep the planner's statistics as autovacuum would, without waiting for it."""

from contextlib import suppress

import asyncpg

from db.postgres.pool import Db

# Stale by autovacuum's own rule, a tenth of the rows. Postgres counts changes a few seconds late,
# and forgets them in a crash or a copy, so a table's size counts too. A small table that has no
# statistics is taken for a larger one, which matters only beside a table that has grown.
_STALE = """
    WITH ours AS (
        SELECT c.oid, c.relpages, c.reltuples, pg_stat_get_mod_since_analyze(c.oid) AS changes,
               pg_relation_size(c.oid) / current_setting('block_size')::int AS pages
        FROM pg_class c JOIN pg_class known USING (relnamespace, relowner)
        WHERE known.oid = to_regclass('migrations') AND c.relkind = 'r'
          AND NOT EXISTS (  -- its size would wait for the lock, as under a first load of orders
              SELECT FROM pg_locks WHERE relation = c.oid AND mode = 'AccessExclusiveLock'
                 AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
          )
    ), judged AS (
        SELECT oid, pages > 0 AND reltuples <= 0 AS is_unknown,
               changes > 1000 + reltuples / 10 OR pages > 32 + relpages * 1.1 AS has_changed
        FROM ours
    )
    SELECT oid FROM judged
    WHERE has_changed OR is_unknown AND EXISTS (SELECT FROM judged WHERE has_changed)"""


async def refresh(db: Db) -> None:
    """Outside a transaction, so that each table's lock is given up before the next is taken."""
    for (table,) in await db.fetch(_STALE):
        # It is being altered, or has just been dropped.
        with suppress(asyncpg.LockNotAvailableError, asyncpg.UndefinedTableError):
            await db.execute("SELECT analyze_table($1::oid)", table)
