"""Share out the reading of one snapshot among processes, since Python uses one core in each."""

import asyncio
import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from typing import TypeVar

from db.archive import retired
from db.postgres import snapshots
from db.postgres.pool import Db

T = TypeVar("T")
Job = Callable[[Db], Awaitable[T]]  # it and its result must pickle
WORTH_SHARING_ROWS = 50_000  # fewer are read before a process has started
_MOST_PROCESSES = 8
_MOST_RANGES = 2000
_QUEUED = 4 * _MOST_PROCESSES


class Readers:
    def __init__(self, db: Db, url: str, snapshot: str, pool: ProcessPoolExecutor | None) -> None:
        self._db, self._url, self._snapshot, self._pool = db, url, snapshot, pool

    async def run(self, jobs: Iterable[Job[T]]) -> AsyncIterator[T]:
        """The jobs' results, in the jobs' order."""
        queued: deque[asyncio.Future[T]] = deque()
        try:
            for job in jobs:
                if self._pool is None:
                    yield await job(self._db)
                    continue
                submitted = self._pool.submit(_run, self._url, self._snapshot, job)
                queued.append(asyncio.wrap_future(submitted))
                if len(queued) > _QUEUED:
                    yield await queued.popleft()
            while queued:
                yield await queued.popleft()
        finally:
            for future in queued:
                future.cancel()


@asynccontextmanager
async def open_readers(db: Db, url: str, rows: int) -> AsyncIterator[Readers]:
    """They see what `db` sees, which must be in a repeatable-read transaction."""
    if rows < WORTH_SHARING_ROWS or await retired.is_shown(db):
        yield Readers(db, url, "", None)
        return
    snapshot = await snapshots.export(db)
    pool = ProcessPoolExecutor(process_count(), multiprocessing.get_context("spawn"), _prepare)
    try:
        yield Readers(db, url, snapshot, pool)
    finally:
        await asyncio.to_thread(pool.shutdown, cancel_futures=True)


def process_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_PROCESSES)


def ranges(first: int, last: int, size: int) -> list[tuple[int, int]]:
    """Ranges of ids, both ends included. They are wider than `size` where they would be many."""
    size = max(size, (last - first) // _MOST_RANGES + 1)
    return [(start, min(start + size - 1, last)) for start in range(first, last + 1, size)]


def _prepare() -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers it
    threading.Thread(target=end_with_parent, daemon=True).start()
    gc.set_threshold(200_000)  # a job holds many objects, and makes next to no cycles


@cache
def _session(url: str, snapshot: str) -> tuple[asyncio.Runner, AsyncExitStack, Db]:
    """Open for as long as the process lives."""
    runner, held = asyncio.Runner(), AsyncExitStack()
    return runner, held, runner.run(held.enter_async_context(snapshots.joined(url, snapshot)))


def _run(url: str, snapshot: str, job: Job[T]) -> T:
    runner, _, db = _session(url, snapshot)
    return runner.get_loop().run_until_complete(job(db))
