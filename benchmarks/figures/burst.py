"""A burst on default settings, from the first request to the last journal, and what trails it."""

import asyncio
from dataclasses import dataclass

from benchmarks.baselines import plain
from benchmarks.figures.workflows import own_workflows
from benchmarks.harness.bench import Bench, WrongResultError
from benchmarks.harness.books import check_ledger
from benchmarks.harness.delivering import CATCH_UP_ENDS_SECONDS
from benchmarks.harness.figure import Figure, Target, Timed, tenfold
from benchmarks.harness.load import send
from benchmarks.harness.site import open_site
from benchmarks.harness.traffic import BOTH, burst_sizes, shared_traffic

_FOLLOW_UPS = "SELECT count(*) FROM deliveries WHERE workflow_due_at IS NOT NULL"
_ENDED = "WorkflowType = 'Delivery' AND ExecutionStatus = 'Completed'"
_WINDOW_SECONDS = 8


@dataclass(frozen=True)
class Burst:
    timed: Timed
    follow_ups: int
    follow_ups_per_second: float


async def full_burst(bench: Bench) -> Burst:
    return await bench.once(_measure, burst_sizes(bench)[1], bench.sized(_WINDOW_SECONDS, least=3))


async def _measure(bench: Bench, size: int, window_seconds: int) -> Burst:
    lot = await bench.once(shared_traffic, size)
    async with open_site(bench, f"burst-{size}", BOTH) as site:
        site.serve()
        site.work()
        sent = await send(site.port, lot.requests)
        timed = Timed(size, await site.settled() - sent.began[0], site.memory_mb())
        waiting = await site.value(_FOLLOW_UPS)
        if window_seconds:
            await asyncio.sleep(CATCH_UP_ENDS_SECONDS)  # no follow-up starts before
        per_second = await site.workflows_per_second(_ENDED, _FOLLOW_UPS, window_seconds)
        if window_seconds and not per_second and await site.value(_FOLLOW_UPS):
            raise WrongResultError("no follow-up workflow ran after the burst")
        await check_ledger(site, lot.books)
    return Burst(timed, waiting, per_second)


async def run(bench: Bench) -> list[Figure]:
    baseline, _ = await bench.once(plain.measure)
    tenth, full = await _measure(bench, burst_sizes(bench)[0], 0), await full_burst(bench)
    ours, target = full.timed, Target("ratio", ">=", 1.6)
    note = f"{ours.count:,} requests; baseline: plain"
    figures = [
        Figure("Burst to ledger", ours.rate, "/s", baseline.rate, target, note, ours.memory_mb),
        *tenfold("Burst", tenth.timed, ours),
    ]
    if rate := full.follow_ups_per_second:
        how = f"{full.follow_ups:,} were waiting, at the rate of a window of a few seconds"
        own, target = (await bench.once(own_workflows)).rate, Target("ratio", ">=", 2.5)
        figures += [
            Figure("Follow-up workflows", rate, "/s", own, target, "baseline: workflows"),
            Figure(
                "Follow-ups trail the burst by (extrapolated)",
                full.follow_ups / rate,
                "s",
                note=how,
            ),
        ]
    return figures
