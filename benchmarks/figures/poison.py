"""Healthy deliveries during and after a flood of poison, against the same with no flood."""

import asyncio
from dataclasses import dataclass

from benchmarks.harness.bench import Bench
from benchmarks.harness.books import check_ledger
from benchmarks.harness.delivering import CALM_PER_SECOND, CATCH_UP_ENDS_SECONDS, steady, to_ledger
from benchmarks.harness.figure import Figure, Target, Timed, percentile_ms
from benchmarks.harness.load import send
from benchmarks.harness.site import open_site
from benchmarks.harness.traffic import BOTH, Post, Traffic, poison, traffic

_BURST = 20_000
_FLOOD_SECONDS = 8
_FLOOD_PER_SECOND = 500
_A_TENTH_SLOWER = Target("ratio", "<=", 1.1)


@dataclass(frozen=True)
class _Healthy:
    p50_ms: float
    burst: Timed


async def _measure(bench: Bench, calm: Traffic, burst: Traffic, flood: list[Post]) -> _Healthy:
    async with open_site(bench, "poison", BOTH) as site:
        site.serve()
        site.work()
        books = calm.books + burst.books
        await steady(site, books, CALM_PER_SECOND, 0.5)  # opens the pools and the first workflows
        sending = [to_ledger(site, calm.posts, CALM_PER_SECOND)]
        if flood:
            sending.append(to_ledger(site, flood, _FLOOD_PER_SECOND))
        latencies, *_ = await asyncio.gather(*sending)
        # Or the burst would find catch-up already running after the flood, and only then.
        await asyncio.sleep(CATCH_UP_ENDS_SECONDS)
        sent = await send(site.port, burst.requests)
        timed = Timed(len(burst.posts), await site.settled() - sent.began[0], site.memory_mb())
        await check_ledger(site, books, dead=len(flood))
    return _Healthy(percentile_ms(latencies, 50), timed)


async def run(bench: Bench) -> list[Figure]:
    seconds = bench.sized(_FLOOD_SECONDS, least=2)
    calm = traffic(CALM_PER_SECOND * seconds, reordered=False)
    burst, flood = traffic(bench.sized(_BURST, least=100)), poison(_FLOOD_PER_SECOND * seconds)
    alone, beside = [await _measure(bench, calm, burst, each) for each in ([], flood)]
    return [
        Figure(
            f"Healthy at {CALM_PER_SECOND} a second during a flood, p50",
            beside.p50_ms,
            "ms",
            alone.p50_ms,
            _A_TENTH_SLOWER,
            f"{_FLOOD_PER_SECOND} poison a second to the same connections; baseline: no flood",
        ),
        Figure(
            "Healthy burst right after the flood",
            beside.burst.seconds,
            "s",
            alone.burst.seconds,
            _A_TENTH_SLOWER,
            f"{beside.burst.count:,} requests behind {len(flood):,} dead letters",
            beside.burst.memory_mb,
        ),
    ]
