"""The exception report: a run's verdict, with the findings and the gate as they now stand."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import date, timedelta
from typing import Any

from db import findings
from db.accounting import month_end
from db.gate import holds, overrides
from db.ledger import calendar, payments
from db.postgres.pool import Db
from db.reconciliation import runs
from domain.findings.kinds import Severity, verdict
from services.archive.retired import show_days
from services.database import Database
from services.gate.across_cells import recount_breaks

_LAPSED_OVERRIDES_SHOWN_FOR = timedelta(days=7)
_LAPSING_SHOWN = 100


@asynccontextmanager
async def exception_report(
    database: Database, run_id: int, days: tuple[date, date] | None = None, limit: int | None = None
) -> AsyncIterator[dict[str, Any]]:
    """The report's lists are asynchronous iterables: read them in the block, one at a time.

    With `days`, the findings and the verdict are those of that period. The gate is shown whole.
    """
    await recount_breaks(database)
    async with database.transaction(snapshot=True) as db:
        report = await _of_run(db, database, run_id, limit)
        if days:
            await show_days(db, database.settings.archive, days)
            counts = await month_end.count_findings(db, *days)
            statuses = {source["status"] for source in report["sources"]}
            totals = await month_end.three_way_totals(db, *days)
            report |= {
                "verdict": verdict(statuses, count_breaks(counts)),
                "counts": counts,
                "findings": month_end.findings_of(db, *days, limit),
                "period": {"from": days[0], "to": days[1], "totals": totals},
            }
        yield report


async def of_days(database: Database, run_id: int, at: float) -> list[dict[str, Any]]:
    """The verdict and open findings of the day of that Unix time, and of the day before."""
    last = (await calendar.load(database.pool)).day_of(at)
    days = []
    async with database.transaction(snapshot=True) as db:
        statuses = {source["status"] for source in (await runs.get(db, run_id))["sources"]}
        for day in (last - timedelta(days=1), last):
            counts = await month_end.count_findings(db, day, day)
            result = verdict(statuses, count_breaks(counts))
            days.append({"day": day.isoformat(), "verdict": result.value, "findings": counts})
    return days


def count_breaks(counts: Mapping[str, int]) -> int:
    """Given counts of findings by severity, how many are breaks or worse."""
    return sum(n for severity, n in counts.items() if Severity(severity).at_least(Severity.BREAK))


async def _of_run(db: Db, database: Database, run_id: int, limit: int | None) -> dict[str, Any]:
    run, policy = await runs.get(db, run_id), database.settings.policy
    return {
        "verdict": run["verdict"],
        "run": run["id"],
        "sources": run["sources"],
        "sweeps": run["sweeps"],
        "counts": await findings.count_open(db),
        "findings": findings.gravest_first(db, limit) if limit else findings.all_gravest_first(db),
        "blocked": holds.blocked(db),
        "all_payouts_stopped": await holds.all_stopped(db, policy.stop_payouts_above),
        "exposure": await holds.exposure(db),
        "overrides": overrides.recent(db, _LAPSED_OVERRIDES_SHOWN_FOR),
        "lapsing": payments.lapsing(
            db, database.now(), policy.authorization_lifetime, policy.lapse_warning, _LAPSING_SHOWN
        ),
    }
