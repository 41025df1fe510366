"""One workflow for each delivery with catch-up off, against three regular activities."""

from benchmarks.baselines import regular_worker
from benchmarks.harness.bench import Bench
from benchmarks.harness.books import check_ledger
from benchmarks.harness.figure import Figure, Target, Timed, tenfold
from benchmarks.harness.load import send
from benchmarks.harness.site import open_site
from benchmarks.harness.traffic import BOTH, Traffic, shared_traffic, traffic

_DELIVERIES = 500
_SETTINGS = {**BOTH, "deliveries": {"catch_up": False}}


async def _measure(bench: Bench, lot: Traffic, baseline: str | None = None) -> Timed:
    async with open_site(bench, "workflows", _SETTINGS) as site:
        site.serve()
        await send(site.port, lot.requests)
        began = site.work(baseline)
        timed = Timed(lot.deliveries, await site.settled() - began, site.memory_mb())
        await check_ledger(site, lot.books)
    return timed


def _tenth(bench: Bench) -> int:
    return bench.sized(_DELIVERIES // 10, least=5)


async def own_workflows(bench: Bench) -> Timed:
    """For `Bench.once`. Follow-up and gate workflows are held to this rate."""
    return await _measure(bench, await bench.once(shared_traffic, 10 * _tenth(bench)))


async def run(bench: Bench) -> list[Figure]:
    lot = await bench.once(shared_traffic, 10 * _tenth(bench))
    baseline = await _measure(bench, lot, regular_worker.__name__)
    tenth, full = await _measure(bench, traffic(_tenth(bench))), await bench.once(own_workflows)
    return [
        Figure(
            "Workflows, catch_up = false",
            full.rate,
            "/s",
            baseline.rate,
            Target("ratio", ">=", 2),
            f"{full.count:,} deliveries; baseline: regular activities, "
            f"{regular_worker.AT_ONCE} workflows at once",
            {**baseline.memory_mb, **full.memory_mb},
        ),
        *tenfold("Workflows", tenth, full),
    ]
