"""What partitioning the ledger by month would cost and save. The product does not do it."""

import time
from collections.abc import Awaitable, Callable
from datetime import date
from statistics import median

from benchmarks.harness.bench import Bench, expect
from benchmarks.harness.databases import scratch_database
from benchmarks.harness.figure import Figure
from benchmarks.harness.released import make_released
from db.archive.retired import moving
from db.ledger import journals
from db.postgres.migrate import migrate
from db.postgres.pool import Db, rolled_back, session
from domain.ledger.journals import HOUSE, Account, Journal, Posting

_PAYMENTS = 100_000
_TRIES = 300
_RETIRED_AT_ONCE = 1000
_MONTHS = (4, 84)  # with `keep_payments_for = "90d"`, and seven years without it
# Journals' ids rise with time. A partitioned table's key must include that column, so two entries
# could then have one place in an account's chain.
_PARTITIONED = """
    ALTER TABLE entries RENAME TO entries_{n}; ALTER TABLE journals RENAME TO journals_{n};
    CREATE TABLE journals (LIKE journals_{n} INCLUDING ALL) PARTITION BY RANGE (id);
    CREATE TABLE entries (LIKE entries_{n}, PRIMARY KEY (merchant, account_id, seq, journal_id))
        PARTITION BY RANGE (journal_id);
    CREATE INDEX ON entries (payment_id); CREATE INDEX ON entries USING brin (journal_id);
    CREATE INDEX ON entries (journal_id) WHERE payment_id IS NULL;
    {partitions}
    INSERT INTO journals TABLE journals_{n}; INSERT INTO entries TABLE entries_{n};
    CREATE TRIGGER after_retired AFTER INSERT ON journals REFERENCING NEW TABLE AS added
        EXECUTE FUNCTION refuse_retired_ids();
    CREATE TRIGGER balanced AFTER INSERT ON entries REFERENCING NEW TABLE AS added
        EXECUTE FUNCTION refuse_unbalanced();
    ANALYZE journals, entries"""
_DELETE = """WITH e AS (DELETE FROM entries WHERE payment_id <= $1 RETURNING merchant, journal_id)
             DELETE FROM journals WHERE (merchant, id) IN (TABLE e)"""


async def run(bench: Bench) -> list[Figure]:
    payments = bench.sized(_PAYMENTS, _RETIRED_AT_ONCE)
    async with scratch_database(bench, None, None) as url, session(url) as db:
        await make_released(db, payments)
        await migrate(db)
        await db.execute(f"SELECT setval('journal_ids', {payments}); ANALYZE")
        async with rolled_back(db), moving(db):
            began = time.perf_counter()
            await db.execute(_DELETE, _RETIRED_AT_ONCE)
            each_ms = (time.perf_counter() - began) * 1000 / _RETIRED_AT_ONCE
        figures = [Figure("Deleting a payment's journal and entries", each_ms, "ms")]
        plain = await _timings(db, payments)
        for months in _MONTHS:
            await _partition(db, payments, months)
            figures += [
                Figure(f"{what}, in {months} months' partitions", ms, "ms", plain[what])
                for what, ms in (await _timings(db, payments)).items()
            ]
    return figures


async def _partition(db: Db, payments: int, months: int) -> None:
    size = payments // months
    bounds = [f"FOR VALUES FROM ({n * size}) TO ({(n + 1) * size})" for n in range(months)]
    partitions = "".join(
        f"CREATE TABLE {table}_{months}_{n} PARTITION OF {table} {each};"
        for table in ("journals", "entries")
        for n, each in enumerate([*bounds, "DEFAULT"])
    )
    await db.execute(_PARTITIONED.format(n=months, partitions=partitions))


async def _timings(db: Db, payments: int) -> dict[str, float]:
    async def post(_: int) -> None:
        sides = ((Account.PROCESSOR_RECEIVABLE, 100), (Account.MERCHANT_PAYABLE, -100))
        postings = [Posting("capture", name.value, "", "EUR", amount) for name, amount in sides]
        await journals.post(db, [Journal(HOUSE, date(2025, 6, 1), postings, payments + 1)])

    async def read(n: int) -> None:
        expect("entries", len(await journals.entries_of(db, 1 + n * payments // _TRIES)), 2)

    async with rolled_back(db):
        return {
            "Posting one journal": await _median_ms(post),
            "Reading a payment's entries": await _median_ms(read),
        }


async def _median_ms(work: Callable[[int], Awaitable[None]]) -> float:
    seconds = []
    for n in range(_TRIES):
        began = time.perf_counter()
        await work(n)
        seconds.append(time.perf_counter() - began)
    return 1000 * median(seconds)
