"""Keep what Tallygate needs of Temporal in place: its search attributes and the nightly runs."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta

import structlog
from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import (
    AddSearchAttributesRequest,
    ListSearchAttributesRequest,
)
from temporalio.api.workflowservice.v1 import ListScheduleMatchingTimesRequest
from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleSpec,
    ScheduleUpdate,
)
from temporalio.service import RPCError, RPCStatusCode

from domain.errors import BadInputError
from settings.model import Settings
from workers.temporal import CALL_TIMEOUT, LONGEST_RUN
from workflows import attributes

log = structlog.get_logger()
SCHEDULE_ID = "reconciliation"
ARCHIVE_ID = "archive"
# The workflow, its arguments, its id, and the section of the settings that has its `schedule`.
_NIGHTLY: dict[str, tuple[str, list[object], str, str]] = {
    SCHEDULE_ID: ("Reconciliation", [False], "nightly", "policy"),
    ARCHIVE_ID: ("Archive", [], "archive", "archive"),
}


async def register_attributes(client: Client) -> None:
    operator, namespace = client.operator_service, client.namespace
    try:
        known = await operator.list_search_attributes(
            ListSearchAttributesRequest(namespace=namespace)
        )
        missing = {
            key.name: IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD
            for key in attributes.ALL
            if key.name not in known.custom_attributes
        }
        if missing:
            request = AddSearchAttributesRequest(namespace=namespace, search_attributes=missing)
            await operator.add_search_attributes(request)
    except RPCError as error:
        # Temporal Cloud has them added by hand, and another worker may have been first.
        if error.status not in (RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.ALREADY_EXISTS):
            raise


async def has_schedule(client: Client, schedule_id: str = SCHEDULE_ID) -> bool:
    try:
        await client.get_schedule_handle(schedule_id).describe()
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise
        return False
    return True


class ScheduleKeeper:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.applied: dict[str, str] = {}  # the cron expression last set, by schedule

    async def keep(
        self,
        schedule_id: str,
        settings: Settings,
        when_missing: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """Create the schedule if Temporal lacks it, or update it if its setting has changed."""
        client, (workflow, arguments, workflow_id, section) = self._client, _NIGHTLY[schedule_id]
        cron = getattr(settings, section).schedule
        own_id = settings.in_cell(schedule_id)
        exists = await has_schedule(client, own_id)
        if exists and self.applied.get(schedule_id) == cron:
            return
        await register_attributes(client)
        if when_missing and not exists:
            await when_missing()
        action = ScheduleActionStartWorkflow(
            workflow,
            args=arguments,
            id=settings.in_cell(workflow_id),
            task_queue=settings.temporal.task_queue,
            execution_timeout=LONGEST_RUN,
        )
        try:
            await _create_or_update(client, own_id, action, ScheduleSpec(cron_expressions=[cron]))
        except RPCError as error:
            if error.status is RPCStatusCode.INVALID_ARGUMENT:
                raise BadInputError(f"{section}.schedule: {error.message}") from None
            raise
        self.applied[schedule_id] = cron


async def coming_runs(
    client: Client, now: datetime, schedule_id: str = SCHEDULE_ID
) -> list[datetime]:
    """When the schedule is to start a run, whether or not it is paused."""
    request = ListScheduleMatchingTimesRequest(namespace=client.namespace, schedule_id=schedule_id)
    request.start_time.FromDatetime(now)
    request.end_time.FromDatetime(now + timedelta(days=35))
    found = await client.workflow_service.list_schedule_matching_times(
        request, timeout=CALL_TIMEOUT
    )
    return [each.ToDatetime(UTC) for each in found.start_time[:100]]


async def end_stuck_runs(client: Client, task_queue: str, now: datetime) -> int:
    """A run that was started without a timeout, as by hand, could otherwise go on for ever."""
    running = "WorkflowType IN ('Reconciliation', 'Archive') AND ExecutionStatus = 'Running'"
    ended = 0
    async for run in client.list_workflows(running, rpc_timeout=CALL_TIMEOUT):
        if now - run.start_time > LONGEST_RUN and run.task_queue == task_queue:
            handle = client.get_workflow_handle(run.id, run_id=run.run_id)
            await handle.terminate(reason="it ran for too long", rpc_timeout=CALL_TIMEOUT)
            log.error("stuck_run_ended", workflow=run.id)
            ended += 1
    return ended


async def _create_or_update(
    client: Client, schedule_id: str, action: ScheduleActionStartWorkflow, spec: ScheduleSpec
) -> None:
    """A schedule that an operator has paused stays paused."""
    try:
        await client.create_schedule(schedule_id, Schedule(action, spec))
    except ScheduleAlreadyRunningError:
        await client.get_schedule_handle(schedule_id).update(
            lambda now: ScheduleUpdate(Schedule(action, spec, state=now.description.schedule.state))
        )
