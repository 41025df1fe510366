"""Time a command, and read a process's peak memory."""

import asyncio
import json
import sys
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.harness.bench import WrongResultError, say

TALLYGATE = (sys.executable, "-m", "cli")
_SAMPLE_SECONDS = 0.01
_WORTH_PROFILING_SECONDS = 2


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_mb: float
    output: Path

    def json(self) -> Any:
        return json.loads(self.output.read_bytes())


def peak_mb(pid: int) -> float:
    """Zero once it has ended. `wait4` would not do: it counts the parent's size at the fork."""
    with suppress(OSError, psutil.Error, IndexError):
        if sys.platform != "linux":
            return psutil.Process(pid).memory_info().rss / 1e6
        status = Path(f"/proc/{pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return 0


def _children(pid: int) -> list[int]:
    """Only on Linux. psutil would read every process's status, at each sample."""
    with suppress(OSError):
        return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


async def time_command(
    name: str, words: Sequence[str | Path], output: Path, exits: Collection[int] = (0,)
) -> Finished:
    """Its standard output goes to a file, so that reading it costs the measurement nothing."""
    errors = output.with_suffix(".log")
    with output.open("wb") as stdout, errors.open("wb") as stderr:
        began = time.perf_counter()
        process = await asyncio.create_subprocess_exec(*words, stdout=stdout, stderr=stderr)
    tell_pid = asyncio.get_running_loop().call_later(
        _WORTH_PROFILING_SECONDS, say, f"{name}: pid {process.pid}"
    )
    ended, peak = asyncio.create_task(process.wait()), 0.0
    try:
        while not ended.done():
            peak = max(peak, sum(map(peak_mb, [process.pid, *_children(process.pid)])))
            await asyncio.wait([ended], timeout=_SAMPLE_SECONDS)
    finally:
        tell_pid.cancel()
        if process.returncode is None:
            process.kill()
    seconds = time.perf_counter() - began
    if process.returncode not in exits:
        with output.open() as printed:
            said = errors.read_text()[-2000:] + printed.read(1000)
        raise WrongResultError(f"`{name}` exited with {process.returncode}: {said}")
    return Finished(seconds, peak, output)
