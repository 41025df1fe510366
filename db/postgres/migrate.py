"""Apply the numbered SQL files. Processes that start together take turns.

Each commits alone, so a second run carries on from a killed one. A file that rewrites a large table
does so above the line `_REPEAT`, a batch at a time, and each batch commits too.
"""

from collections.abc import Set
from importlib.resources import files

from db.postgres.pool import Db, count_of, fetch_column
from db.postgres.roles import renew_grants
from domain.errors import BadInputError

_OLDEST_SERVER = 15
_OLDEST_SCHEMA = 13  # that of the first release
_REPEAT = "-- Repeat the above until its last statement changes no row.\n"


def scripts() -> dict[int, str]:
    found = (files("db") / "migrations").iterdir()
    return {int(f.name.partition("_")[0]): f.read_text() for f in found if f.name.endswith(".sql")}


async def is_empty(db: Db) -> bool:
    # Unlike to_regclass, this sees a table that was made while the transaction waited for a lock.
    query = "SELECT FROM pg_class WHERE relname = 'migrations' AND pg_table_is_visible(oid)"
    return not await db.fetch(query)


async def migrate(db: Db) -> list[int]:
    """Returns the numbers of the migrations that it applied."""
    if db.get_server_version().major < _OLDEST_SERVER:
        raise BadInputError(f"Tallygate needs Postgres {_OLDEST_SERVER} or later")
    known, applied = scripts(), list[int]()
    while True:
        async with db.transaction():
            await db.execute("SELECT pg_advisory_xact_lock(hashtext('tallygate migrations'))")
            if is_new := await is_empty(db):
                await db.execute(
                    "CREATE TABLE migrations (number int PRIMARY KEY, at timestamptz DEFAULT now())"
                )
            if not (numbers := await due(db, known.keys())):
                return applied
            # A new database is made whole or not at all, since no version can use a part of it.
            for number in numbers if is_new else numbers[:1]:
                if await _advance(db, known[number], to_the_end=is_new):
                    await db.execute("INSERT INTO migrations VALUES ($1)", number)
                    applied.append(number)
            if numbers[-1] in applied:
                await renew_grants(db)


async def due(db: Db, known: Set[int] | None = None) -> list[int]:
    """Raises BadInputError unless this session can apply them."""
    known = known or scripts().keys()
    done = set(await fetch_column(db, "SELECT number FROM migrations"))
    if done - known:
        raise BadInputError("the database was migrated by a later version of Tallygate")
    if done and max(done) < _OLDEST_SCHEMA:
        raise BadInputError(
            f"the database has schema {max(done)}, which is too old to upgrade: first run "
            f"`tallygate migrate` with the release that has schema {_OLDEST_SCHEMA}"
        )
    numbers = sorted(known - done)
    if numbers and not await db.fetchval("SELECT has_table_privilege('migrations', 'INSERT')"):
        raise BadInputError(
            f"{len(numbers)} migration(s) are due: run `tallygate migrate` as the database's owner"
        )
    return numbers


async def _advance(db: Db, script: str, *, to_the_end: bool) -> bool:
    """Run one batch, or else the rest of the script. Returns whether it is finished."""
    batch, _, rest = script.rpartition(_REPEAT)
    while batch and count_of(await db.execute(batch)):
        if not to_the_end:
            return False
    await db.execute(rest)
    return True
