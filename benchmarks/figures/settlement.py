"""Cut one batch of a million entries, with one payment in a thousand unproven, and with all."""

import time
from datetime import UTC, datetime

from benchmarks.harness.bench import Bench, expect, say
from benchmarks.harness.figure import Figure, Target, Timed, tenfold
from benchmarks.harness.site import Site, open_site
from db.postgres.pool import Db, count_of, fetch_one, rolled_back
from db.settlement import batches
from services.settlement.batches import settle_next_day

_ENTRIES = 1_000_000
_TRIES = 5
_CAPTURE, _FEE = 5000, 150
_UNPROVEN_EVERY = 1000
_SOLD_AT = 1_609_502_400  # in 2021
# Each gives every payment a line of that kind.
_ALL_LINES = {
    "while the last run is stale": (
        "withheld",
        "UPDATE connections SET complete_run_at = now() - interval '1 week'",
    ),
    "after a backfill": (
        "before_start",
        "UPDATE merchants SET paid_from = '2022-01-01'; UPDATE connections SET checked_epoch = 0",
    ),
}
# Written straight into the tables, since a batch reads neither facts nor hashes. Each payment has
# a capture and a fee; their other sides are on one account.
_LOAD = f"""
    UPDATE merchants SET paid_by = 'us', paid_from = '2020-01-01';
    INSERT INTO connections (name, provider, epoch, checked_epoch, checked_sources, complete_run_at)
    VALUES ('shop', 'standard', 2, 2, '{{{{B}}}}', now());
    INSERT INTO accounts (merchant, name, scope, currency, seq, hash)
    SELECT 'default', name, '', 'EUR', 2 * {{count}}, ''
    FROM unnest(ARRAY['merchant_payable', 'processor_receivable']) name;
    INSERT INTO payments
    SELECT n, 1, 1, {_SOLD_AT}, {_CAPTURE}, {_CAPTURE}, 0, 0, 0, 0, 0, {_FEE}, 0,
           false, false, 'P' || n, 'shop', 'EUR', 'captured', 'default', '',
           NULL, NULL, 0, NULL, NULL, NULL,
           format('[["authorized","P%s",{_CAPTURE},"EUR",{_SOLD_AT},"automatic",%1$s]]', n)
    FROM generate_series(1, {{count}}) n;
    INSERT INTO watched SELECT ref, 'shop', false FROM payments WHERE id % {_UNPROVEN_EVERY} = 0;
    INSERT INTO journals (id, payment_id, effective_on, merchant, memo)
    SELECT id, id, current_date, merchant, '' FROM payments;
    INSERT INTO entries
    SELECT 2 * n - back, n, n, amount * CASE name WHEN 'merchant_payable' THEN 1 ELSE -1 END,
           a.id, 'default', 'EUR', line, sha256('')
    FROM generate_series(1, {{count}}) n, accounts a,
         (VALUES (1, 'capture', -{_CAPTURE}), (0, 'fee', {_FEE})) lines (back, line, amount)
    ORDER BY n"""


async def run(bench: Bench) -> list[Figure]:
    payments = bench.sized(_ENTRIES, least=20 * _UNPROVEN_EVERY) // 2
    tenth, _ = await _measure(bench, payments // 10)
    full, bare_seconds = await _measure(bench, payments)
    note = f"{full.count:,} entries; best of {_TRIES}; baseline: a bare SUM over them"
    target = Target("ratio", "<=", 2)
    return [
        Figure("Cut a batch", full.seconds, "s", bare_seconds, target, note, full.memory_mb),
        *tenfold("Cut a batch", tenth, full),
        *await _with_all_lines(bench, payments),
    ]


async def _with_all_lines(bench: Bench, payments: int) -> list[Figure]:
    figures, target = [], Target("ratio", "<=", 3)
    note = f"{payments:,} lines; baseline: a bare INSERT ... SELECT of them"
    async with open_site(bench, "settlement", {}) as site, site.pool.acquire() as db:
        await db.execute(_LOAD.format(count=payments))
        for when, (kind, cause) in _ALL_LINES.items():
            await db.execute("VACUUM ANALYZE")
            bare_seconds = await _bare_insert(db, kind, payments)
            await db.execute("VACUUM settlement_lines")
            async with rolled_back(db):
                await db.execute(cause)
                seconds = await _timed_cut(site, db)
                query = "SELECT count(*), sum(amount) FROM settlement_lines WHERE kind = $1"
                found = tuple(await fetch_one(db, query, kind))
            expect(f"the lines {when}", found, (payments, -payments * (_CAPTURE - _FEE)))
            figures.append(Figure(f"Cut a batch {when}", seconds, "s", bare_seconds, target, note))
    return figures


async def _bare_insert(db: Db, kind: str, payments: int) -> float:
    ((account_id, _, to_seq, from_seq),) = await batches.open_spans(db, "default")
    query = f"""INSERT INTO settlement_lines (settlement_id, kind, payment_id, amount)
                SELECT 0, $5, payment_id, sum(amount) FROM entries e WHERE {batches.IN_SPAN}
                GROUP BY payment_id"""
    async with rolled_back(db):
        began = time.perf_counter()
        status = await db.execute(query, "default", account_id, from_seq, to_seq, kind)
        seconds = time.perf_counter() - began
    expect("the bare lines", count_of(status), payments)
    return seconds


async def _measure(bench: Bench, payments: int) -> tuple[Timed, float]:
    say(f"settlement: loading {2 * payments:,} entries")
    async with open_site(bench, "settlement", {}) as site, site.pool.acquire() as db:
        await db.execute(_LOAD.format(count=payments))
        await db.execute("VACUUM ANALYZE")
        tries = [(await _cut(site, db), await _bare_sum(db, payments)) for _ in range(_TRIES)]
        # The command does the same once more, in a process whose memory is its own.
        finished = await site.command("settlements", "run")
    (batch,) = finished.json()["settlements"]
    proven = payments - payments // _UNPROVEN_EVERY
    expect("the batch's net", batch["net"], proven * (_CAPTURE - _FEE))
    seconds, bare_seconds = map(min, zip(*tries, strict=True))
    return Timed(2 * payments, seconds, {"settlements run": finished.peak_mb}), bare_seconds


async def _cut(site: Site, db: Db) -> float:
    async with rolled_back(db):
        return await _timed_cut(site, db)


async def _timed_cut(site: Site, db: Db) -> float:
    began = time.perf_counter()
    cut = await settle_next_day(db, site.runtime.settings, "default", datetime.now(UTC), early=True)
    seconds = time.perf_counter() - began
    expect("batches", len(cut or ()), 1)
    return seconds


async def _bare_sum(db: Db, payments: int) -> float:
    ((account_id, _, to_seq, from_seq),) = await batches.open_spans(db, "default")
    query = f"SELECT sum(amount) FROM entries e WHERE {batches.IN_SPAN}"
    began = time.perf_counter()
    total = await db.fetchval(query, "default", account_id, from_seq, to_seq)
    seconds = time.perf_counter() - began
    expect("the bare sum", -total, payments * (_CAPTURE - _FEE))
    return seconds
