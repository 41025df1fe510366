"""/v1/reconciliation: how the splits stand, past runs, and a run on request."""

from datetime import datetime
from typing import Any

from msgspec.structs import replace
from pydantic import BaseModel, Field

from api.v1.endpoints import Call, PageQuery, Routes, page
from cells.routing import routed
from domain.access.roles import OPERATORS, STAFF
from domain.errors import NotFoundError
from domain.splits.legs import Basis, SplitFilter, SplitState, Step
from services.reconciliation import runs as runs_service
from services.splits import reading as splits

routes = Routes()


class Leg(BaseModel):
    bucket: str
    account: str
    amount: int


class SplitVerdict(BaseModel):
    id: int
    provider_ref: str
    connection: str
    merchant: str | None
    step: Step
    movement: str
    state: SplitState
    resolved: bool
    detail: str
    at: datetime
    currency: str
    amount: int | None
    source: Basis | None
    expected: list[Leg]
    booked_currency: str
    booked: list[Leg]


class SplitPage(BaseModel):
    data: list[SplitVerdict]
    next_after: int | None = None


class SplitSummary(BaseModel):
    mismatched: int
    awaiting: int
    unverified: int
    clean: int


class Run(BaseModel):
    id: int
    verdict: str | None
    started_at: datetime
    finished_at: datetime | None
    sources: list[dict[str, Any]]
    sweeps: dict[str, Any]
    cell: str | None = Field(default=None, exclude_if=lambda cell: cell is None)


class RunPage(BaseModel):
    data: list[Run]
    next_after: int | None


class RunRequest(BaseModel):
    request_id: int
    run_id: int | None


@routes.get("/v1/reconciliation/summary")
async def summary(call: Call) -> SplitSummary:
    """Splits that are mismatched, waiting over 15 minutes, unverified, and clean in 30 days."""
    return SplitSummary(**await routed(splits.summary)(call.runtime, call.holder.merchant))


@routes.get("/v1/reconciliation/mismatches", query=PageQuery)
async def mismatches(call: Call) -> SplitPage:
    """Splits that were not booked as agreed and that nobody has resolved, newest first."""
    return await _listed(call, splits.MISMATCHED)


@routes.get("/v1/reconciliation/awaiting", query=PageQuery)
async def awaiting(call: Call) -> SplitPage:
    """Splits whose legs are still short after 15 minutes, newest first."""
    age = call.runtime.settings.splits.awaiting_after
    return await _listed(call, splits.waiting_over(call.runtime, age))


async def _listed(call: Call, which: SplitFilter) -> SplitPage:
    query, which = call.query(PageQuery), replace(which, merchant=call.holder.merchant)
    rows = routed(splits.list_splits)(call.runtime, which, query.after, query.limit + 1)
    return SplitPage(**await page(rows, query.limit))


@routes.get("/v1/reconciliation/runs", STAFF, query=PageQuery)
async def runs(call: Call) -> RunPage:
    """Runs, newest first. One that is still going has no verdict."""
    query = call.query(PageQuery)
    rows = routed(runs_service.list_runs)(call.runtime, query.after, query.limit + 1)
    return RunPage(**await page(rows, query.limit))


@routes.get("/v1/reconciliation/runs/latest", STAFF)
async def latest_run(call: Call) -> Run:
    """The last run that finished."""
    if run := await routed(runs_service.latest_run)(call.runtime):
        return Run(**run)
    raise NotFoundError("no run has finished yet")


@routes.post("/v1/reconciliation/runs", OPERATORS, status=202)
async def start_run(call: Call) -> RunRequest:
    """Ask for a run. A worker starts it, and requests made together share one."""
    request_id = await routed(runs_service.request_run)(call.runtime, call.actor)
    return RunRequest(request_id=request_id, run_id=None)


@routes.get("/v1/reconciliation/requests/{request}", STAFF)
async def run_request(call: Call) -> RunRequest:
    """A request for a run. It has a `run_id` once that run has finished."""
    request_id = call.path_id("request")
    run_id = await routed(runs_service.run_of_request)(call.runtime, request_id)
    return RunRequest(request_id=request_id, run_id=run_id)
