"""The big ledger after its first run, which import, the nightly run and the commands all use."""

from dataclasses import dataclass

from benchmarks.baselines import bare_sql
from benchmarks.harness.bench import Bench, expect
from benchmarks.harness.books import check_holds, check_positions, verify
from benchmarks.harness.figure import Timed
from benchmarks.harness.history import History, Reports, open_history
from benchmarks.harness.processes import Finished

PAYMENTS = 1_000_000
DAYS = 100
DRIFT = 0.01


@dataclass(frozen=True)
class Run:
    importing: Finished
    reconciling: Finished
    timed: Timed


@dataclass
class Reconciled:
    history: History
    drifting: set[str]
    bare: bare_sql.Bare
    first_run: Run
    verified: Finished | None = None

    async def verify(self) -> Finished:
        """Only once, when nothing more is to be booked: it reads every entry."""
        self.verified = self.verified or await verify(self.history.site)
        return self.verified


def payments_a_day(bench: Bench) -> int:
    return bench.sized(PAYMENTS // DAYS, least=10)


async def reconciled(bench: Bench, days: int) -> Reconciled:
    return await bench.once(_first_run, days * payments_a_day(bench), days)


async def small_ledger(bench: Bench, payments: int) -> Reconciled:
    return await bench.once(_first_run, payments, 1)


async def _first_run(bench: Bench, payments: int, days: int) -> Reconciled:
    history = await bench.held.enter_async_context(open_history(bench, payments, days, DRIFT))
    bare = await bare_sql.measure(history.site, history.reports)
    history.site.work()
    drifting = set(history.reports.drifting)
    run = await import_and_reconcile(history, history.reports, payments, drifting)
    ledger = Reconciled(history, drifting, bare, run)

    async def verify_at_the_end(failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            await ledger.verify()

    bench.held.push_async_exit(verify_at_the_end)
    return ledger


async def import_and_reconcile(
    history: History, reports: Reports, payments: int, drifting: set[str]
) -> Run:
    """`drifting` is all that must be held afterwards, from these reports and earlier ones."""
    site = history.site
    await site.pool.execute("CHECKPOINT")
    importing = await site.command("import", *reports.files)
    reconciling = await site.command("reconcile", exits=(1,) if drifting else (0,))
    memory = {"import": importing.peak_mb, "reconcile": reconciling.peak_mb, **site.memory_mb()}
    # The holds bind already. Their workflows would take the cores for minutes, from whatever is
    # timed next; the drift benchmark measures them.
    await site.pool.execute("DELETE FROM gate_signals")
    misreported = drifting.symmetric_difference(reconciling.json()["blocked"])
    expect("payments that the report and the simulator disagree on", len(misreported), 0)
    await check_holds(site, drifting)
    await check_positions(site, history.books)
    seconds = importing.seconds + reconciling.seconds
    return Run(importing, reconciling, Timed(payments, seconds, memory))
