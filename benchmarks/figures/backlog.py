"""Applying a full inbox, from the worker's start to the last journal."""

from benchmarks.baselines import plain
from benchmarks.harness.bench import Bench
from benchmarks.harness.delivering import store_then_apply
from benchmarks.harness.figure import Figure, Target, tenfold
from benchmarks.harness.traffic import burst_sizes


async def run(bench: Bench) -> list[Figure]:
    baseline, _ = await bench.once(plain.measure)
    figures = []
    for name, merchants in (("Backlog, one merchant", 0), ("Backlog, 1,000 merchants", 1000)):
        tenth, full = [
            (await bench.once(store_then_apply, size, merchants)).applying
            for size in burst_sizes(bench)
        ]
        note = f"{full.count:,} distinct deliveries; baseline: plain"
        target = Target("ratio", ">=", 1.3)
        figures += [
            Figure(name, full.rate, "/s", baseline.rate, target, note, full.memory_mb),
            *tenfold(name, tenth, full),
        ]
    return figures
