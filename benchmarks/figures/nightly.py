"""Import and reconcile one new day, on a short history and on ten times as much."""

from dataclasses import replace

from benchmarks.harness.bench import Bench
from benchmarks.harness.figure import Figure, Target
from benchmarks.harness.history import load, reports_of
from benchmarks.harness.reconciled import (
    DAYS,
    Run,
    import_and_reconcile,
    payments_a_day,
    reconciled,
)
from simulator import DAY, Period


async def _next_day(bench: Bench, days: int) -> Run:
    ledger = await reconciled(bench, days)
    history, past = ledger.history, ledger.history.stream
    day = replace(
        past,
        payments=payments_a_day(bench),
        period=Period(past.period.end, past.period.end + DAY),
        seed=past.seed + 1,
        first_batch_number=await history.site.value("SELECT max(batch) + 1 FROM periods"),
    )
    reports = await reports_of(bench, day)
    history.books.update(await load(history.site, day))
    ledger.drifting.update(reports.drifting)
    # By the next night autovacuum has long been over the first import, and is not at work on it.
    await history.site.pool.execute("VACUUM ANALYZE listed_rows, report_rows")
    return await import_and_reconcile(history, reports, day.payments, ledger.drifting)


async def run(bench: Bench) -> list[Figure]:
    short, long = await _next_day(bench, DAYS // 10), await _next_day(bench, DAYS)
    return [
        Figure(
            "Nightly run, ten times the history",
            long.timed.seconds,
            "s",
            short.timed.seconds,
            Target("ratio", "<=", 1.2),
            f"{long.timed.count:,} new payments after {DAYS} such days, against {DAYS // 10}; "
            "the history's findings are all still open",
            long.timed.memory_mb,
        ),
        Figure("Import alone", long.importing.seconds, "s", short.importing.seconds),
        Figure("Reconcile alone", long.reconciling.seconds, "s", short.reconciling.seconds),
    ]
