"""Signal a payment's gate workflow when its holds change or are overridden."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from asyncpg import Record
from temporalio.client import WorkflowQueryFailedError
from temporalio.common import Priority, WorkflowIDConflictPolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from activities.gate import GateActivities, HeldPayment
from domain.delivery.inbox import identity_of
from services.gate import holds
from workers.dispatcher import UPKEEP_SECONDS, Dispatcher, Poll, Subject, for_each
from workers.temporal import CALL_TIMEOUT, signal_if_running
from workflows.gate import GateWorkflow

_AT_ONCE = 8
_PER_PAGE = 32
_PAUSE_WHILE_BEHIND = 4  # times as long as the page took
_BEFORE_A_BACKLOG_SECONDS = 0.5
_LOWEST = Priority(priority_key=5)  # a hold is in force without its workflow


async def _signal_gates(dispatcher: Dispatcher) -> None:
    """A backlog comes from a run, so it lets that end and be printed first: someone is waiting."""
    waiting = await holds.count_signals(dispatcher.runtime, _PER_PAGE)
    if waiting == _PER_PAGE:
        await asyncio.sleep(_BEFORE_A_BACKLOG_SECONDS)
    while waiting and await _signal_page(dispatcher):
        pass


async def _signal_page(dispatcher: Dispatcher) -> bool:
    began = time.monotonic()
    async with holds.taking_signals(dispatcher.runtime, _PER_PAGE) as due:
        is_backlog = len(due) == _PER_PAGE
        await for_each(partial(_signal, dispatcher, is_backlog=is_backlog), due, _AT_ONCE)
    if is_backlog:
        await _until_handled(dispatcher, due[_PER_PAGE // 2])  # so that the worker never idles
        pause = (time.monotonic() - began) * _PAUSE_WHILE_BEHIND
        await dispatcher.inbox.give_way(pause)
    return bool(due)


async def _signal(dispatcher: Dispatcher, row: Record, *, is_backlog: bool) -> None:
    """In a backlog, a workflow that is not running is started without a signal.

    It reads the holds anyway, and only a plain start hands its first task straight to this worker.
    """
    connection, ref, override = row
    payment = HeldPayment(connection, ref)
    start = partial(dispatcher.start, GateWorkflow.run, _id_of(row), payment, priority=_LOWEST)
    if is_backlog and not override:
        with suppress(WorkflowAlreadyStartedError):
            await start(id_conflict_policy=WorkflowIDConflictPolicy.FAIL, request_eager_start=True)
            return
    await start(  # which only signals one that is running
        start_signal="override" if override else "changed",
        start_signal_args=[override] if override else [],
    )


async def _until_handled(dispatcher: Dispatcher, row: Record) -> None:
    """Starting a workflow is quicker than running it, so they would pile up ahead of deliveries.

    A query is answered only after the workflow's earlier tasks.
    """
    handle = dispatcher.client.get_workflow_handle(_id_of(row))
    with suppress(RPCError, WorkflowQueryFailedError):
        await handle.query(GateWorkflow.state, rpc_timeout=CALL_TIMEOUT)


async def _end_lost_gates(dispatcher: Dispatcher) -> None:
    """A restore loses the holds that came after its backup, and no row leads to their workflows."""
    if (restored_at := await holds.last_restored_at(dispatcher.runtime)) == dispatcher.restore_seen:
        return
    client = dispatcher.client
    held = {_id_of(each) for each in await holds.held_payments(dispatcher.runtime)}
    running = "WorkflowType = 'Gate' AND ExecutionStatus = 'Running'"
    async for gate in client.list_workflows(running, rpc_timeout=CALL_TIMEOUT):
        if gate.task_queue == dispatcher.task_queue and gate.id not in held:
            await signal_if_running(client, gate.id, "changed")
    dispatcher.restore_seen = restored_at


def _id_of(row: Record) -> str:
    return f"gate:{row['connection']}:{identity_of(row['ref'], b'')}"


SUBJECT = Subject(
    [GateWorkflow],
    [GateActivities],
    [Poll(_signal_gates), Poll(_end_lost_gates, every_seconds=UPKEEP_SECONDS)],
    lambda d: holds.make_due_again(d.runtime),
)
