"""Acknowledgements over 64 connections, with the worker stopped."""

from benchmarks.baselines import plain
from benchmarks.harness.bench import Bench
from benchmarks.harness.delivering import store_then_apply
from benchmarks.harness.figure import Figure, Target, percentile_ms, tenfold
from benchmarks.harness.load import CONNECTIONS
from benchmarks.harness.traffic import burst_sizes


async def run(bench: Bench) -> list[Figure]:
    baseline, baseline_latencies = await bench.once(plain.measure)
    tenth, full = [await bench.once(store_then_apply, size, 0) for size in burst_sizes(bench)]
    ours = full.acknowledging
    return [
        Figure(
            "Acknowledgements",
            ours.rate,
            "/s",
            baseline.rate,
            Target("ratio", ">=", 2),
            f"{ours.count:,} requests over {CONNECTIONS} connections; baseline: plain",
            {**ours.memory_mb, **baseline.memory_mb},
        ),
        Figure(
            "Acknowledgements, p99",
            percentile_ms(full.latencies, 99),
            "ms",
            percentile_ms(baseline_latencies, 99),
            Target("value", "<", 100),
        ),
        *tenfold("Acknowledgements", tenth.acknowledging, ours),
    ]
