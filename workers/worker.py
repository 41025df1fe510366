"""The worker process: Temporal's worker, and the dispatcher that feeds it."""

import asyncio
import inspect
import logging
import sys
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any, TypeVar

import structlog
from temporalio import activity, runtime as sdk
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import (
    ActivityInboundInterceptor,
    ExecuteActivityInput,
    Interceptor,
    UnsandboxedWorkflowRunner,
    Worker,
)

from activities.archive import ArchiveActivities
from cells.group import Cells, in_each_cell, prepare_all
from services.operations.alert_sending import keep_alerting
from services.runtime import Runtime
from services.startup import follow_settings
from workers import (
    delivery,
    disputes,
    gate,
    outgoing,
    payment,
    reconciliation,
    settlement,
    temporal,
)
from workers.dispatcher import Dispatcher, Subject
from workflows.archive import ArchiveWorkflow

log = structlog.get_logger()
T = TypeVar("T")
_SLOTS = 100
# While a thread of a run computes, the event loop waits this long after each of its system calls.
# A delivery makes hundreds, so Python's own 5 ms would delay it by seconds.
_THREAD_TURN_SECONDS = 0.0005
_PROBE_TIMEOUT = timedelta(seconds=3)
SUBJECTS = [
    *(each.SUBJECT for each in (delivery, gate, outgoing, payment, reconciliation, settlement)),
    disputes.SUBJECT,
    Subject([ArchiveWorkflow], [ArchiveActivities]),  # only its schedule starts it
]
WORKFLOWS = [workflow for subject in SUBJECTS for workflow in subject.workflows]
# Setting up the sandbox for each run costs as much as a short workflow does. The tests replay
# every workflow inside it instead.
RUNNER = UnsandboxedWorkflowRunner()


class _WorkflowIdInLogs(Interceptor):
    def intercept_activity(
        self,
        next: ActivityInboundInterceptor,  # noqa: A002 (the SDK's name)
    ) -> ActivityInboundInterceptor:
        return _BindWorkflowId(next)


class _BindWorkflowId(ActivityInboundInterceptor):
    async def execute_activity(
        self,
        input: ExecuteActivityInput,  # noqa: A002 (the SDK's name)
    ) -> Any:
        # Never unbound: the task is this activity's own, and the SDK logs its failure afterwards.
        info = activity.info()
        structlog.contextvars.bind_contextvars(workflow=info.workflow_id, step=info.activity_type)
        return await super().execute_activity(input)


def forward_temporal_logs() -> None:
    """The SDK's core writes plain text by itself. Call this before any client is made."""
    forwarding = sdk.LogForwardingConfig(
        logging.getLogger("temporalio"),
        append_log_fields_to_message=False,  # they may hold a failure's message
    )
    logs = sdk.LoggingConfig(sdk.LoggingConfig.default.filter, forwarding)
    sdk.Runtime.set_default(sdk.Runtime(telemetry=sdk.TelemetryConfig(logging=logs)))
    activity.logger.activity_info_on_message = False


def build_worker(runtime: Runtime, client: Client) -> Worker:
    activities = [
        method
        for subject in SUBJECTS
        for holder in subject.activities
        for name, method in inspect.getmembers(holder(runtime), inspect.ismethod)
        if not name.startswith("_")
    ]
    # Calls to a silent provider hold their slots, and must leave room for all other work.
    slots = _SLOTS + len(runtime.connections) * runtime.settings.requests.calls_at_once
    return Worker(
        client,
        task_queue=runtime.settings.temporal.task_queue,
        workflows=WORKFLOWS,
        activities=activities,
        interceptors=[_WorkflowIdInLogs()],
        workflow_runner=RUNNER,
        # This runs workflows on the event loop. Handing each step to a thread costs a delivery an
        # eighth of its time, and only serves to notice a workflow that blocks. Replays notice too.
        debug_mode=True,
        max_cached_workflows=_SLOTS + slots,
        max_concurrent_workflow_tasks=slots,
        max_concurrent_activities=slots,
        max_concurrent_local_activities=slots,
        graceful_shutdown_timeout=runtime.settings.temporal.stop_grace,
    )


class Readiness:
    """Whether this worker has started, and Temporal still answers it."""

    client: Client | None = None

    async def why_not_ready(self) -> str | None:
        if self.client is None:
            return "The worker has not started."
        try:
            await _find_namespace(self.client)
        except RPCError:
            return "Temporal cannot be reached."
        return None


async def run_worker(runtime: Runtime, readiness: Readiness | None = None) -> None:
    """Run until cancelled. Running activities then have `temporal.stop_grace` to finish."""
    sys.setswitchinterval(_THREAD_TURN_SECONDS)
    await prepare_all(runtime)
    if not isinstance(runtime, Cells):
        await _serve(runtime, readiness)
        return
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(runtime.keep_watch())
        tasks.create_task(in_each_cell(runtime, lambda cell: _serve(cell, readiness)))


async def _serve(runtime: Runtime, readiness: Readiness | None) -> None:
    await runtime.witness.check(sends=True)
    alerting = asyncio.create_task(keep_alerting(runtime))  # it does not wait for Temporal
    try:
        await _work(runtime, readiness)
    finally:
        alerting.cancel()
        await asyncio.gather(alerting, return_exceptions=True)


async def _work(runtime: Runtime, readiness: Readiness | None) -> None:
    client = await _once_temporal_answers(lambda: temporal.connect(runtime.settings.temporal))
    worker = build_worker(runtime, client)
    # A server with a new store has no namespace at first, which would kill the SDK's worker.
    await _once_temporal_answers(lambda: _find_namespace(client))
    async with worker, asyncio.TaskGroup() as tasks:
        log.info("worker_started")
        if readiness:
            readiness.client = client
        tasks.create_task(follow_settings(runtime))
        tasks.create_task(runtime.witness.watch(sends=True))
        tasks.create_task(Dispatcher(runtime, client, SUBJECTS).run())


async def _once_temporal_answers(ask: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            return await ask()
        except (RuntimeError, RPCError) as error:
            log.warning("waiting_for_temporal", error=str(error)[:200])
            await asyncio.sleep(1)


async def _find_namespace(client: Client) -> None:
    request = DescribeNamespaceRequest(namespace=client.namespace)
    await client.workflow_service.describe_namespace(request, timeout=_PROBE_TIMEOUT)
