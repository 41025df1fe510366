"""A run: read each connection's sources, compare, and store the verdict."""

from collections.abc import Awaitable
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

with workflow.unsafe.imports_passed_through():
    from activities.reconciliation import Finished, ReconciliationSteps
    from activities.steps import HEARTBEAT_TIMEOUT
    from domain.bank import BANK, BANK_SOURCE
    from domain.findings import Checked, SourceStatus
    from workflows.retries import UNTIL_POSTGRES_IS_BACK

_BRIEF = timedelta(minutes=10)
_LONG = timedelta(hours=12)
_A_FEW_TIMES = RetryPolicy(maximum_attempts=6)


@workflow.defn(name="Reconciliation")
class ReconciliationWorkflow:
    @workflow.run
    async def run(self, full: bool = False) -> Finished:
        begun = await workflow.execute_activity_method(
            ReconciliationSteps.begin_run,
            start_to_close_timeout=_BRIEF,
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
            retry_policy=UNTIL_POSTGRES_IS_BACK,
        )
        sources: list[Checked] = []
        for connection in begun.connections:
            sources += await _or_degraded(_check(connection, full=full), connection, "AB")
        sources += await _or_degraded(_check_bank(), BANK, BANK_SOURCE)
        return await workflow.execute_activity_method(
            ReconciliationSteps.finish_run,
            args=[begun.run_id, sources],
            start_to_close_timeout=_LONG,
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
            retry_policy=UNTIL_POSTGRES_IS_BACK,
        )


async def _or_degraded(check: Awaitable[list[Checked]], name: str, sources: str) -> list[Checked]:
    try:
        return await check
    except ActivityError as error:
        why = f"the run could not finish: {error.cause}"
        return [Checked(name, source, SourceStatus.UNREACHABLE, why) for source in sources]


async def _check_bank() -> list[Checked]:
    return await workflow.execute_activity_method(
        ReconciliationSteps.check_bank,
        start_to_close_timeout=_LONG,
        heartbeat_timeout=HEARTBEAT_TIMEOUT,
        retry_policy=_A_FEW_TIMES,
    )


async def _check(connection: str, *, full: bool) -> list[Checked]:
    reading = await workflow.execute_activity_method(
        ReconciliationSteps.read_sources,
        connection,
        start_to_close_timeout=_LONG,
        heartbeat_timeout=HEARTBEAT_TIMEOUT,
        retry_policy=_A_FEW_TIMES,
    )
    checked: list[Checked] = await workflow.execute_activity_method(
        ReconciliationSteps.compare,
        args=[reading, full],
        start_to_close_timeout=_LONG,
        heartbeat_timeout=HEARTBEAT_TIMEOUT,
        retry_policy=_A_FEW_TIMES,
    )
    return checked
