"""Webhook to ledger at a steady pace, from calm up to half the burst figure."""

from collections import Counter

from benchmarks.figures.burst import full_burst
from benchmarks.harness.bench import Bench
from benchmarks.harness.books import check_ledger
from benchmarks.harness.delivering import CALM_PER_SECOND, steady
from benchmarks.harness.figure import Figure, Target, percentile_ms
from benchmarks.harness.site import open_site
from benchmarks.harness.traffic import BOTH

_SECONDS = 8
# Around these, single workflows stop keeping up and catch-up takes over.
_AWKWARD_RATES = (50, 100)


async def run(bench: Bench) -> list[Figure]:
    highest = round((await full_burst(bench)).timed.rate / 2)
    faster = {rate for rate in (*_AWKWARD_RATES, highest // 4, highest) if rate <= highest}
    rates = [CALM_PER_SECOND, *sorted(rate for rate in faster if rate > CALM_PER_SECOND)]
    figures, books = [], Counter[str]()
    async with open_site(bench, "latency", BOTH) as site:
        site.serve()
        site.work()
        await steady(site, books, CALM_PER_SECOND, 1)  # opens the pools and the first workflows
        for rate in rates:
            seconds = await steady(site, books, rate, bench.sized(_SECONDS, least=2))
            name, p50 = f"Webhook to ledger at {rate:,} a second", percentile_ms(seconds, 50)
            if rate == CALM_PER_SECOND:
                figures.append(Figure(f"{name}, p50", p50, "ms", target=Target("value", "<", 100)))
            figures.append(
                Figure(
                    f"{name}, p99",
                    percentile_ms(seconds, 99),
                    "ms",
                    target=Target("value", "<", 2000),
                    note=f"{len(seconds):,} deliveries, p50 {p50:,.0f} ms",
                    memory_mb=site.memory_mb(),
                )
            )
        await check_ledger(site, books)
    return figures
