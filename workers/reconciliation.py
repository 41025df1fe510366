"""Start the runs that people ask for. The nightly one is started by Temporal's schedule."""

from activities.reconciliation import ReconciliationActivities
from services.reconciliation import runs
from workers.dispatcher import Dispatcher, Poll, Subject
from workers.temporal import LONGEST_RUN, RUN_NOW_ID
from workflows.reconciliation import ReconciliationWorkflow


async def start_requested_run(dispatcher: Dispatcher) -> bool:
    async def start_or_join(full: bool) -> str:
        handle = await dispatcher.start(
            ReconciliationWorkflow.run,
            dispatcher.of_cell(RUN_NOW_ID),
            full,
            execution_timeout=LONGEST_RUN,
        )
        return str(handle.result_run_id)

    return await runs.dispatch_requests(dispatcher.runtime, start_or_join)


SUBJECT = Subject(
    [ReconciliationWorkflow],
    [ReconciliationActivities],
    [Poll(start_requested_run, runs.CHANNEL)],
    lambda dispatcher: runs.request_if_run_was_lost(dispatcher.runtime, dispatcher.lost_before),
)
