"""Import both reports and reconcile a million payments, of which one in a hundred drifts."""

from benchmarks.harness.bench import Bench
from benchmarks.harness.figure import Figure, Target, tenfold
from benchmarks.harness.reconciled import DAYS, reconciled


async def run(bench: Bench) -> list[Figure]:
    tenth, full = await reconciled(bench, DAYS // 10), await reconciled(bench, DAYS)
    first, bare, timed = full.first_run, full.bare, full.first_run.timed
    largest = max(timed.memory_mb.values())
    return [
        Figure(
            "Import and reconcile",
            timed.seconds,
            "s",
            bare.copy_seconds + bare.join_seconds,
            Target("ratio", "<=", 0.9),
            f"{timed.count:,} payments; baseline: bare COPY and two joins",
            timed.memory_mb,
        ),
        Figure("Import alone", first.importing.seconds, "s", bare.copy_seconds),
        Figure("Reconcile alone", first.reconciling.seconds, "s", bare.join_seconds),
        Figure("Largest of our processes", largest, "MB", target=Target("value", "<=", 700)),
        *tenfold("Reconcile", tenth.first_run.timed, timed),
    ]
