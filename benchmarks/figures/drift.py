"""Every payment drifts: holds bind at the commit, gates follow, and deliveries go on meanwhile."""

import asyncio
from collections.abc import Callable

from benchmarks.figures.workflows import own_workflows
from benchmarks.harness.bench import Bench, WrongResultError, expect
from benchmarks.harness.books import check_ledger
from benchmarks.harness.delivering import CALM_PER_SECOND, steady
from benchmarks.harness.figure import Figure, Target, percentile_ms
from benchmarks.harness.history import CONNECTION, History, open_history
from benchmarks.harness.processes import Finished
from benchmarks.harness.site import Site
from benchmarks.harness.traffic import STRIPE
from db.gate.signals import EXPOSURE

_PAYMENTS = 100_000
_WINDOW_SECONDS = 8
_UNSTARTED = "SELECT count(*) FROM gate_signals"
_RUNNING = "WorkflowType = 'Gate' AND ExecutionStatus = 'Running'"
# Held payments whose workflow was started although a larger one of their currency still waits.
_OUT_OF_TURN = f"""
    SELECT count(*) FROM (
        SELECT provider_ref, currency, max({EXPOSURE}) AS exposure FROM holds GROUP BY 1, 2
    ) held
    JOIN (SELECT currency, max(exposure) FROM gate_signals GROUP BY 1) waiting USING (currency)
    WHERE exposure < waiting.max
      AND NOT EXISTS (SELECT FROM gate_signals WHERE ref = provider_ref)"""
# One statement, so one snapshot: the first that shows the comparison as committed.
_HOLDS_AT_COMMIT = """SELECT (SELECT count(DISTINCT provider_ref) FROM holds)
                      FROM connections WHERE name = $1 AND checked_epoch > 0"""


async def run(bench: Bench) -> list[Figure]:
    payments, window = bench.sized(_PAYMENTS, least=100), bench.sized(_WINDOW_SECONDS, least=3)
    async with open_history(bench, payments, 10, 1.0, STRIPE) as history:
        site = history.site
        await site.command("import", *history.reports.files)
        site.serve()
        site.work()
        calm = await steady(site, history.books, CALM_PER_SECOND, window / 2, adyen=False)
        reconciling = asyncio.create_task(site.command("reconcile", exits=(1,)))
        committed = asyncio.create_task(_holds_at_commit(site, reconciling))
        gates = asyncio.create_task(_gates_per_second(site, committed, window))
        during_run = await _deliver_until(history, committed.done)
        expect("holds when the run committed", await committed, payments)
        during_gates = await _deliver_until(history, gates.done)
        finished, rate = await reconciling, await gates
        memory = {"reconcile": finished.peak_mb, **site.memory_mb()}
        expect("gate workflows started out of turn", await site.value(_OUT_OF_TURN), 0)
        await check_ledger(site, history.books, drifting=history.reports.drifting)
    own = (await bench.once(own_workflows)).rate
    note = "largest exposure first, while deliveries arrive; baseline: workflows"
    all_of_them = Target("ratio", ">=", 1)
    return [
        Figure("Holds bound when the run commits", await committed, "", payments, all_of_them),
        Figure("Reconcile, every payment drifting", finished.seconds, "s", memory_mb=memory),
        Figure("Gate workflows started", rate, "/s", own, Target("ratio", ">=", 1), note),
        Figure("Gate workflows trail the run by (extrapolated)", payments / rate, "s"),
        _latency("during the run", during_run, calm),
        _latency("while gates start", during_gates, calm),
    ]


async def _holds_at_commit(site: Site, reconciling: asyncio.Task[Finished]) -> int:
    while True:
        ended = reconciling.done()
        if (held := await site.value(_HOLDS_AT_COMMIT, CONNECTION)) is not None:
            return int(held)
        if ended:
            await reconciling
            raise WrongResultError("the run ended without committing a comparison")
        await asyncio.sleep(0.05)


async def _gates_per_second(site: Site, committed: asyncio.Task[int], window: float) -> float:
    """Waits for longer where none starts, as while catch-up has the worker."""
    await committed
    for seconds in (window, 5 * window):
        if rate := await site.workflows_per_second(_RUNNING, _UNSTARTED, seconds):
            return rate
    raise WrongResultError("no gate workflow was seen to start")


async def _deliver_until(history: History, done: Callable[[], bool]) -> list[float]:
    latencies: list[float] = []
    while not (latencies and done()):
        latencies += await steady(history.site, history.books, CALM_PER_SECOND, 2, adyen=False)
    return latencies


def _latency(when: str, seconds: list[float], calm: list[float]) -> Figure:
    return Figure(
        f"Webhook to ledger {when}, p99",
        percentile_ms(seconds, 99),
        "ms",
        percentile_ms(calm, 99),
        Target("value", "<", 2000),
        f"{CALM_PER_SECOND} a second, p50 {percentile_ms(seconds, 50):,.0f} ms; baseline: before",
    )
