"""Checks of Temporal, the workers and the schedule. None of them changes anything."""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.operatorservice.v1 import ListSearchAttributesRequest
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from domain.errors import BadInputError
from services.operations.doctor import Check, Health
from settings.model import Temporal
from workers import schedules, temporal
from workflows import attributes

# A poll lasts up to a minute, and Temporal still lists a worker minutes after its last.
_LONGEST_SILENCE = timedelta(seconds=90)


async def check_temporal(
    settings: Temporal, *, archives: bool = False, in_cell: Callable[[str], str] = str
) -> list[Check]:
    try:
        async with asyncio.timeout(temporal.CALL_TIMEOUT.total_seconds()):
            client = await temporal.connect(settings)
            if (namespace := await _check_namespace(client)).status is not Health.OK:
                return [namespace]
            checks = [namespace, await _check_workers(client, settings.task_queue)]
            checks.append(await _check_schedule(client, in_cell(schedules.SCHEDULE_ID), "policy"))
            if archives:
                checks.append(
                    await _check_schedule(client, in_cell(schedules.ARCHIVE_ID), "archive")
                )
            return checks
    except BadInputError as error:
        return [Check("temporal", Health.FAULT, str(error), "Correct the TEMPORAL_* variables.")]
    except (RuntimeError, RPCError, TimeoutError) as error:
        detail = f"Temporal cannot be used: {str(error)[:200] or 'it does not answer'}"
        mend = "Start it, or correct temporal.address. Webhooks are still stored meanwhile."
        return [Check("temporal", Health.UNREACHABLE, detail, mend)]


async def _check_namespace(client: Client) -> Check:
    name = client.namespace
    try:
        await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=name))
        known = await client.operator_service.list_search_attributes(
            ListSearchAttributesRequest(namespace=name)
        )
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND:
            mend = f"Run `temporal operator namespace create -n {name}`."
            return Check("temporal", Health.FAULT, f"There is no namespace {name}.", mend)
        if error.status is not RPCStatusCode.PERMISSION_DENIED:  # as on Temporal Cloud
            raise
        return Check("temporal", Health.OK, f"Namespace {name}; its attributes may not be read.")
    if missing := [key.name for key in attributes.ALL if key.name not in known.custom_attributes]:
        detail = f"The namespace {name} lacks the search attributes {', '.join(missing)}."
        mend = "Start `tallygate worker`, which adds them if it may. Else add them as Keyword."
        return Check("temporal", Health.FAULT, detail, mend)
    return Check("temporal", Health.OK, f"Namespace {name}, with its search attributes.")


async def _check_workers(client: Client, task_queue: str) -> Check:
    described = await client.workflow_service.describe_task_queue(
        DescribeTaskQueueRequest(
            namespace=client.namespace,
            task_queue=TaskQueue(name=task_queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
    )
    since = datetime.now(UTC) - _LONGEST_SILENCE
    if live := sum(each.last_access_time.ToDatetime(UTC) > since for each in described.pollers):
        return Check("workers", Health.OK, f"{live} polled {task_queue} lately.")
    return Check("workers", Health.FAULT, f"None polls {task_queue}.", "Start `tallygate worker`.")


async def _check_schedule(client: Client, schedule_id: str, section: str) -> Check:
    title, setting = schedule_id.capitalize(), f"{section}.schedule"
    if not await schedules.has_schedule(client, schedule_id):
        mend = f"Start `tallygate worker`, which makes it. If one is running, check {setting}."
        return Check("schedule", Health.FAULT, f"{title} is not scheduled.", mend)
    described = await client.get_schedule_handle(schedule_id).describe()
    if described.schedule.state.paused:
        mend = f"Run `temporal schedule toggle --unpause -s {described.id} -n {client.namespace}`."
        return Check("schedule", Health.FAULT, f"{title} is paused.", mend)
    if not (coming := described.info.next_action_times):
        return Check("schedule", Health.FAULT, "No run is to come.", f"Correct {setting}.")
    return Check("schedule", Health.OK, f"{title} next runs at {coming[0]:%F %H:%M} UTC.")
