"""Start a workflow for each delivery, or one catch-up for a connection that has fallen behind."""

import asyncio
import time
from collections.abc import Sequence

import structlog
from asyncpg import Record
from temporalio.client import WorkflowFailureError
from temporalio.common import Priority, SearchAttributePair, TypedSearchAttributes
from temporalio.service import RPCError

from activities.delivery import DeliveryActivities
from domain.delivery.inbox import Progress
from services.delivery import due_work
from services.delivery.attempts import log_decided
from workers.dispatcher import UPKEEP_SECONDS, Dispatcher, Poll, Subject, for_each
from workers.temporal import signal_if_running
from workflows.attributes import CONNECTION, DELIVERY_STATE, FAILURE_REASON
from workflows.delivery import (
    MENDED,
    BackgroundCallWorkflow,
    BrokenDeliveryWorkflow,
    CatchUpWorkflow,
    DeliveryWorkflow,
)

log = structlog.get_logger()
_DELIVERIES_AT_ONCE = 16
_FOLLOW_UPS_AT_ONCE = 16
_FOLLOW_UPS_BESIDE_DELIVERIES = 2
_FOLLOW_UP_ROUNDS = 6  # that are taken from Postgres together
_CALLS_AT_ONCE = 8
_BROKEN_AT_ONCE = 4
# At either limit, the deliveries' own workflows are about a second behind.
_BEHIND_SECONDS = 1
_BEHIND_DELIVERIES = 40
_HIGHEST = Priority(priority_key=1)  # a connection's whole ledger waits on its catch-up


async def _start_deliveries(dispatcher: Dispatcher) -> bool:
    runtime, inbox = dispatcher.runtime, dispatcher.inbox
    backlog = await due_work.backlog(runtime, list(inbox.catching_up), 2 * _BEHIND_DELIVERIES)
    for name, waiting, _, age in backlog:
        is_behind = waiting >= _BEHIND_DELIVERIES or (age or 0) > _BEHIND_SECONDS
        if is_behind and runtime.settings.deliveries.catch_up and name in runtime.connections:
            inbox.catching_up.add(name)
            dispatcher.tasks.create_task(_catch_up(dispatcher, name))
    started = sum(row["started"] for row in backlog)
    unstarted = sum(row["waiting"] for row in backlog) - started
    room = max(_DELIVERIES_AT_ONCE - started, 1)
    due = await due_work.take_unfinished(runtime, list(inbox.catching_up), room)
    inbox.has_waiting = unstarted > len(due)
    await _start_each(dispatcher, due, room, are_decided=False)
    if due:
        inbox.last_started_at = time.monotonic()
    if inbox.catching_up:
        await asyncio.sleep(0.1)
        return True
    return inbox.has_waiting


async def _catch_up(dispatcher: Dispatcher, connection: str) -> None:
    try:
        handle = await dispatcher.start(
            CatchUpWorkflow.run,
            f"catch-up:{connection}",
            connection,
            priority=_HIGHEST,
            request_eager_start=True,
        )
        await handle.result()
    except (RPCError, WorkflowFailureError) as error:
        log.warning("catch_up_failed", connection=connection, error=str(error))
        await asyncio.sleep(0.5)
    finally:
        dispatcher.inbox.catching_up.remove(connection)


async def _start_follow_ups(dispatcher: Dispatcher) -> bool:
    """Follow-ups only record an outcome, so they start only while no delivery is waiting."""
    if dispatcher.inbox.catching_up:
        return False
    if dispatcher.inbox.has_waiting:
        return True
    is_busy = dispatcher.inbox.last_started_at > time.monotonic() - 1
    at_once = _FOLLOW_UPS_BESIDE_DELIVERIES if is_busy else _FOLLOW_UPS_AT_ONCE
    due = await due_work.take_follow_ups(dispatcher.runtime, _FOLLOW_UP_ROUNDS * at_once)
    await _start_each(dispatcher, due, at_once, are_decided=True)
    return bool(due)


async def _start_each(
    dispatcher: Dispatcher, deliveries: Sequence[Record], at_once: int, *, are_decided: bool
) -> None:
    """Those that are not started are due again. Follow-ups stop if the inbox falls behind."""
    unstarted = {row["id"] for row in deliveries}
    followed_up: list[Record] = []

    async def start(row: Record) -> None:
        if not are_decided:
            await _start(dispatcher, row)
        elif dispatcher.inbox.is_behind:
            return
        else:
            state, reason = row["state"], row["reason"]
            workflow_id = await _start(dispatcher, row, Progress(state, reason))
            log_decided(row["id"], row["payment_ref"], state, reason, workflow=workflow_id)
            followed_up.append(row)
        unstarted.remove(row["id"])

    async def record() -> None:
        if followed_up:  # Temporal has their outcomes, and sees each workflow to its end
            await due_work.mark_followed_up(dispatcher.runtime, followed_up)
        if unstarted:
            await due_work.give_back(dispatcher.runtime, list(unstarted))

    try:
        await for_each(start, deliveries, at_once)
    except Exception:  # not `finally`: an outage there would swallow the worker's cancellation
        await record()
        raise
    await record()


async def _start(dispatcher: Dispatcher, row: Record, *decided: Progress) -> str:
    """Returns the workflow's id."""
    shown = [
        SearchAttributePair(CONNECTION, row["connection"]),
        SearchAttributePair(DELIVERY_STATE, row["state"]),
    ]
    if decided and row["reason"]:
        shown.append(SearchAttributePair(FAILURE_REASON, row["reason"]))
    handle = await dispatcher.start(
        DeliveryWorkflow.run,
        f"delivery:{row['connection']}:{row['identity']}",
        row["id"],
        *decided,
        search_attributes=TypedSearchAttributes(shown),
        request_eager_start=True,
    )
    return handle.id


async def _show_broken(dispatcher: Dispatcher) -> bool:
    """This goes on during a catch-up too, but takes at most a fifth of the time from the inbox."""
    began = time.monotonic()
    due = await due_work.take_broken(dispatcher.runtime, _BROKEN_AT_ONCE)
    for row in due:
        await _signal_broken(dispatcher, row)
        await due_work.mark_shown(dispatcher.runtime, row["id"], row["state"], row["reason"])
    if due:
        await dispatcher.inbox.give_way(4 * (time.monotonic() - began))
    return bool(due)


async def _signal_broken(dispatcher: Dispatcher, row: Record) -> None:
    workflow_id = f"broken:{row['connection']}:{row['identity']}"
    if row["state"]:
        await dispatcher.start(  # which only signals one that is running
            BrokenDeliveryWorkflow.run,
            workflow_id,
            row["id"],
            search_attributes=TypedSearchAttributes(
                [SearchAttributePair(CONNECTION, row["connection"])]
            ),
            start_signal="show",
            start_signal_args=[row["state"], row["reason"]],
        )
        return
    await signal_if_running(dispatcher.client, workflow_id, "show", MENDED, None)


async def _start_calls(dispatcher: Dispatcher) -> bool:
    async with due_work.taking_calls(dispatcher.runtime, _CALLS_AT_ONCE) as due:
        for call_id, kind in due:
            await dispatcher.start(BackgroundCallWorkflow.run, f"errand:{kind}:{call_id}", call_id)
    return bool(due)


SUBJECT = Subject(
    [DeliveryWorkflow, BrokenDeliveryWorkflow, CatchUpWorkflow, BackgroundCallWorkflow],
    [DeliveryActivities],
    [
        Poll(_start_deliveries, due_work.CHANNEL),
        Poll(_start_follow_ups),
        Poll(_show_broken, every_seconds=1),
        Poll(_start_calls),
        Poll(lambda d: due_work.add_recurring_calls(d.runtime), every_seconds=UPKEEP_SECONDS),
    ],
    lambda d: due_work.make_due_again(d.runtime, d.lost_before),
)
