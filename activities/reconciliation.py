"""The activities of a reconciliation run."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import structlog
from temporalio import activity
from temporalio.service import RPCError

from activities.base import Activities, GivenUpError, giving_up_on_faults, heartbeating
from cells import bank
from domain.findings.kinds import SourceCheck
from services.orders import reconciling as orders
from services.reconciliation import report, running
from services.reconciliation.running import ProviderReading
from services.startup import refresh_settings

log = structlog.get_logger()
# A run answers for its own day and the one before, which in any zone begin within this of it.
_BEFORE_A_NAMED_TIME = timedelta(hours=49)


@dataclass
class StartedRun:
    run_id: int
    connections: list[str]
    has_orders: bool = False
    shows_verdict: bool = False  # the namespace has the search attribute


@dataclass
class FinishedRun:
    run_id: int
    verdict: str
    days: list[dict[str, Any]] | None = None  # those that a backfill names, each with its verdict


class ReconciliationActivities(Activities):
    @activity.defn(name="begin_run")
    async def begin_run(self, full: bool = False) -> StartedRun:
        workflow_run = str(activity.info().workflow_run_id)
        async with heartbeating():
            await refresh_settings(self._runtime)
            with giving_up_on_faults():
                run_id = await running.begin(self._runtime, workflow_run, full=full)
                has_orders = await orders.is_in_use(self._runtime)
            shows_verdict = await _has_verdict_attribute()
        return StartedRun(run_id, sorted(self._runtime.connections), has_orders, shows_verdict)

    @activity.defn(name="read_sources")
    async def read_sources(
        self, name: str, full: bool = False, named: float | None = None
    ) -> ProviderReading:
        since = datetime.fromtimestamp(named, UTC) - _BEFORE_A_NAMED_TIME if named else None
        async with heartbeating():
            return await running.read_provider(self._runtime, name, full=full, since=since)

    @activity.defn(name="compare")
    async def compare(self, reading: ProviderReading, full: bool) -> list[SourceCheck]:
        async with heartbeating():
            return await running.compare(self._runtime, reading, full=full)

    @activity.defn(name="check_bank")
    async def check_bank(self) -> list[SourceCheck]:
        async with heartbeating():
            return await bank.reconcile(self._runtime)

    @activity.defn(name="check_orders")
    async def check_orders(self, full: bool) -> list[SourceCheck]:
        async with heartbeating():
            return await orders.reconcile(self._runtime, full=full)

    @activity.defn(name="finish_run")
    async def finish_run(
        self, run_id: int, sources: list[SourceCheck], named: float | None = None
    ) -> FinishedRun:
        try:
            with giving_up_on_faults():
                async with heartbeating():
                    verdict = await running.finish(self._runtime, run_id, sources)
                    days = await report.of_days(self._runtime, run_id, named) if named else None
                    return FinishedRun(run_id, verdict, days)
        except GivenUpError as error:
            log.error("run_not_finished", run=run_id, exc_info=error.__cause__)
            why = f"the run could not finish: {error.message}"
        with giving_up_on_faults():
            return FinishedRun(run_id, await running.abandon(self._runtime, run_id, sources, why))


async def _has_verdict_attribute() -> bool:
    """On Temporal Cloud it is added by hand, and a workflow that set it sooner would never end."""
    try:
        await activity.client().count_workflows("Verdict = 'OK'", rpc_timeout=timedelta(seconds=5))
    except RPCError:
        return False
    return True
