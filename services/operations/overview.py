"""The figures on the console's first page."""

from typing import Any

from db import findings
from db.delivery import queues
from db.gate import holds, overrides
from db.operations import overview
from db.outgoing import endpoints
from db.payment import requests
from db.postgres.pool import Db
from db.reconciliation import runs
from domain.findings.headline import OpenProblems
from domain.findings.kinds import Severity
from services.database import Database
from services.gate.across_cells import recount_breaks
from services.orders.stages import latest_stages
from services.reconciliation.report import count_breaks

RUNS_CHARTED = 30
_HOURS_CHARTED = 24
FINDINGS_SHOWN = 5


async def read_overview(database: Database) -> dict[str, Any]:
    stop_above = database.settings.policy.stop_payouts_above
    await recount_breaks(database)
    stages = await latest_stages(database)
    async with database.transaction() as db:
        totals = await overview.findings_totals(db)
        run = await runs.latest_finished(db)
        return {
            "totals": totals,
            "problems": await _open_problems(db, totals["counts"]),
            "held": await overview.held_payments(db),
            "by_age": dict(zip(overview.AGES, totals["ages"], strict=True)),
            "run": run,
            "stages": stages,
            "is_run_waiting": await runs.is_any_requested(db),
            "rates": await overview.match_rates(db, RUNS_CHARTED),
            "hours": await overview.deliveries_by_hour(db, _HOURS_CHARTED),
            "gravest": [row async for row in findings.gravest_first(db, FINDINGS_SHOWN)],
            "most_counted": queues.COUNTED,
            "lag": await queues.lag_seconds(db),
            "overrides": await overrides.count_in_force(db),
            "is_all_stopped": await holds.all_stopped(db, stop_above),
        }


async def _open_problems(db: Db, counts: dict[str, int]) -> OpenProblems:
    """Each queue is counted up to `queues.COUNTED`."""

    async def waiting_in(queue: str) -> int:
        return sum(group["count"] for group in await queues.queue_counts(db, queue))

    undelivered = await endpoints.count_undelivered(db, queues.COUNTED)
    return OpenProblems(
        breaks=count_breaks(counts),
        warnings=counts.get(Severity.WARN, 0),
        dead_letters=await waiting_in("dead"),
        stuck_deliveries=await waiting_in("stuck"),
        unknown_requests=len([row async for row in requests.unresolved(db, None, queues.COUNTED)]),
        dead_messages=sum(
            group["count"] for group in undelivered if group["state"] == "dead" and group["enabled"]
        ),
    )
