"""`tallygate --help`, against the time Python takes to import asyncio."""

import sys
from pathlib import Path
from statistics import median

from benchmarks.harness.bench import Bench
from benchmarks.harness.figure import Figure, Target
from benchmarks.harness.processes import time_command

_ROUNDS = 15


async def run(bench: Bench) -> list[Figure]:
    ours = [str(Path(sys.executable).with_name("tallygate")), "--help"]
    bare = [sys.executable, "-c", "import asyncio"]
    output = bench.folder / "startup.txt"
    # In turns, so that a busy moment slows both.
    rounds = [
        (await time_command("--help", ours, output), await time_command("python", bare, output))
        for _ in range(_ROUNDS)
    ]
    value, baseline = (1000 * median(pair[side].seconds for pair in rounds) for side in (0, 1))
    note = f'median of {_ROUNDS}; baseline: python -c "import asyncio"'
    memory = {"tallygate": max(pair[0].peak_mb for pair in rounds)}
    return [
        Figure("tallygate --help", value, "ms", baseline, Target("ratio", "<", 3), note, memory)
    ]
