"""Keep what Tallygate needs of Temporal in place: its search attributes and the nightly run."""

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import (
    AddSearchAttributesRequest,
    ListSearchAttributesRequest,
)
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
from workflows import attributes
from workflows.reconciliation import ReconciliationWorkflow

SCHEDULE_ID = "reconciliation"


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


async def has_schedule(client: Client) -> bool:
    try:
        await client.get_schedule_handle(SCHEDULE_ID).describe()
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise
        return False
    return True


async def set_schedule(client: Client, settings: Settings) -> None:
    """A schedule that an operator has paused stays paused."""
    action = ScheduleActionStartWorkflow(
        ReconciliationWorkflow.run, False, id="nightly", task_queue=settings.temporal.task_queue
    )
    spec = ScheduleSpec(cron_expressions=[settings.policy.schedule])
    try:
        try:
            await client.create_schedule(SCHEDULE_ID, Schedule(action, spec))
        except ScheduleAlreadyRunningError:
            await client.get_schedule_handle(SCHEDULE_ID).update(
                lambda now: ScheduleUpdate(
                    Schedule(action, spec, state=now.description.schedule.state)
                )
            )
    except RPCError as error:
        if error.status is RPCStatusCode.INVALID_ARGUMENT:
            raise BadInputError(f"policy.schedule: {error.message}") from None
        raise
