"""Upgrade a database of the first release, with a million payments and both of their reports."""

import asyncio
import time

from benchmarks.harness.bench import Bench, expect, say
from benchmarks.harness.databases import scratch_database
from benchmarks.harness.figure import Figure
from benchmarks.harness.processes import TALLYGATE, time_command
from benchmarks.harness.released import LISTED_ROWS_EACH, make_released
from db.postgres.migrate import scripts
from db.postgres.pool import Db, alongside, session

_PAYMENTS = 1_000_000
_SAMPLE_SECONDS = 0.05
_OLDEST = """SELECT coalesce(extract(epoch FROM now() - min(xact_start)), 0)::float8
             FROM pg_stat_activity
             WHERE datname = current_database() AND application_name = 'tallygate'"""
_ROWS = "SELECT count(*) FROM payments, rows_of_payment(connection, ref) WHERE id <= 100"


async def run(bench: Bench) -> list[Figure]:
    payments = bench.sized(_PAYMENTS, 100)
    async with scratch_database(bench, None, None) as url, session(url) as db:
        say(f"loading {payments:,} payments")
        await make_released(db, payments)
        for statement in ("VACUUM ANALYZE", "CHECKPOINT"):
            await db.execute(statement)
        began = time.perf_counter()
        await db.execute("CREATE TABLE bare AS TABLE report_rows; CREATE INDEX ON bare (key)")
        bare = time.perf_counter() - began
        await db.execute("DROP TABLE bare")

        (config := bench.folder / "migrate.toml").write_text(f'database_url = "{url}"')
        words = [*TALLYGATE, "--config", str(config), "--data", str(bench.folder), "migrate"]
        ages: list[float] = []
        async with session(url) as watcher, alongside(_sample(watcher, ages)):
            done = await time_command("migrate", words, bench.folder / "migrate.txt")
        expect("migrations", await db.fetchval("SELECT count(*) FROM migrations"), len(scripts()))
        expect("rows", await db.fetchval(_ROWS), 100 * (LISTED_ROWS_EACH + 1))
    note = f"{payments:,} payments; baseline: a bare copy of their report rows, with one index"
    return [
        Figure("migrate", done.seconds, "s", bare, note=note, memory_mb={"command": done.peak_mb}),
        Figure("migrate: its longest transaction, which a kill would lose", max(ages), "s"),
    ]


async def _sample(db: Db, ages: list[float]) -> None:
    while True:
        ages.append(await db.fetchval(_OLDEST))
        await asyncio.sleep(_SAMPLE_SECONDS)
