"""Apply waiting deliveries in batches."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial

import structlog
from asyncpg import Record

from db.delivery import inbox
from db.delivery.inbox import DeliveryResult
from db.postgres.pool import UNAVAILABLE, Db, plan_once
from domain.delivery.inbox import State
from services.delivery.apply import apply
from services.runtime import ProviderConnection, Runtime

log = structlog.get_logger()
_BATCH = 2000
_SMALL_BATCH = 20  # planning its statements would take longer than running them
_BATCHES_AT_ONCE = 2  # one is read and translated while the other is written
# A pause lets a fuller, and so cheaper, batch gather. It grows with the traffic.
_SHORTEST_PAUSE_SECONDS = 0.005
_PAUSE_PER_DELIVERY_SECONDS = 0.0005
_LONGEST_ROUND_SECONDS = 0.3  # a batch and the pause after it
_LEASE_POLL_SECONDS = 0.1
# Below this many deliveries a second, one workflow for each delivery keeps up again.
_CALM_PER_SECOND = 30


async def catch_up(
    runtime: Runtime,
    connection: ProviderConnection,
    longest_seconds: float,
    is_stopping: Callable[[], bool],
) -> int:
    """Go on until the inbox is empty and little more is coming. Returns how many were applied."""
    deadline = time.monotonic() + longest_seconds

    def may_go_on() -> bool:
        return time.monotonic() < deadline and not is_stopping()

    async def while_batches_are_full() -> int:
        total, count = 0, _BATCH
        while count == _BATCH and may_go_on():
            total += (count := await apply_waiting(runtime, connection))
        return total

    applied, before, second_began = 0, 0, time.monotonic()
    while may_go_on():
        began = time.monotonic()
        count = await apply_waiting(runtime, connection)
        if count == _BATCH:
            count += await _sum_of([while_batches_are_full() for _ in range(_BATCHES_AT_ONCE)])
        applied += count
        if (now := time.monotonic()) - second_began >= 1:
            if applied - before < _CALM_PER_SECOND:
                break
            second_began, before = now, applied
        pause = _SHORTEST_PAUSE_SECONDS + count * _PAUSE_PER_DELIVERY_SECONDS
        await asyncio.sleep(min(pause, began + _LONGEST_ROUND_SECONDS - now))
    return applied


async def _sum_of(counts: Sequence[Coroutine[None, None, int]]) -> int:
    tasks = [asyncio.create_task(each) for each in counts]
    try:
        return sum(await asyncio.gather(*tasks))
    finally:
        for task in tasks:
            task.cancel()


async def drain(runtime: Runtime, connection: ProviderConnection, longest_seconds: float) -> None:
    """Apply what has been acknowledged so far, so that a run does not find it missing."""
    deadline = time.monotonic() + longest_seconds
    newest = await inbox.newest_id(runtime.pool)
    while time.monotonic() < deadline:
        if await apply_waiting(runtime, connection, newest):
            continue
        if not await inbox.any_unfinished(runtime.pool, connection.name, newest):
            return
        await asyncio.sleep(_LEASE_POLL_SECONDS)  # workflows hold the leases of the rest


async def apply_waiting(
    runtime: Runtime, connection: ProviderConnection, up_to: int | None = None
) -> int:
    """Apply one batch of the oldest waiting deliveries, and return its size."""
    return await _apply_batch(
        runtime, connection, lambda db: inbox.lock_waiting(db, connection.name, _BATCH, up_to)
    )


async def _apply_batch(
    runtime: Runtime, connection: ProviderConnection, lock: Callable[[Db], Awaitable[list[Record]]]
) -> int:
    """A batch that fails is halved, until the delivery at fault is left to its own workflow."""
    ids: list[int] = []
    try:
        async with runtime.transaction() as db:
            stored = await lock(db)
            ids = [row["id"] for row in stored]
            if 0 < len(ids) <= _SMALL_BATCH:
                await plan_once(db)
            outcomes = await apply(db, connection, stored, _followed_up(runtime))
    except Exception as error:
        if isinstance(error, UNAVAILABLE) or not ids:
            raise
        if len(ids) == 1:
            log.error("delivery_failed_in_batch", delivery=ids[0], error=type(error).__name__)
            await inbox.leave_to_workflow(runtime.pool, ids[0], type(error).__name__)
        else:
            for half in (ids[: len(ids) // 2], ids[len(ids) // 2 :]):
                await _apply_batch(runtime, connection, partial(inbox.lock_unfinished, ids=half))
    else:
        _log_batch(connection, outcomes)
    return len(ids)


def _log_batch(connection: ProviderConnection, outcomes: Sequence[DeliveryResult]) -> None:
    if ids := [outcome.id for outcome in outcomes]:
        log.info(
            "batch_applied",
            connection=connection.name,
            first_delivery=min(ids),
            last_delivery=max(ids),
            states=Counter([outcome.state for outcome in outcomes]),
        )


def _followed_up(runtime: Runtime) -> list[State]:
    always = runtime.settings.deliveries.workflow_per_delivery == "always"
    return list(State) if always else [State.PARKED, State.DEAD]
