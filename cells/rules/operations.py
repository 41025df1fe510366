"""The overview, the metrics, the archive and restores."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from prometheus_client.metrics_core import GaugeMetricFamily, Metric

from cells.rules.base import Call, by_merchant, one, route, rule_for
from cells.rules.findings import added_totals, by_gravity
from cells.rules.lists import interleaved, time_of
from cells.rules.orders import added_stages
from cells.rules.reconciliation import as_one_run
from cells.rules.sums import added, distinct, first, grouped_by
from domain.cells import CellDownError
from domain.findings.kinds import Verdict
from services.archive import nightly, store
from services.operations import metrics, overview, setup
from services.restore import acceptance, lost_sends


def _rates(of_cells: list[list[Any]]) -> list[Any]:
    """Each point is of one run in every cell, counted back from their latest."""

    def verdict(verdicts: list[str]) -> str:
        return Verdict.DEGRADED if Verdict.DEGRADED in verdicts else verdicts[0]

    rounds = zip(*(reversed(each) for each in of_cells if each), strict=False)
    return [added(runs, id=first, finished_at=max, verdict=verdict) for runs in rounds][::-1]


@rule_for(overview.read_overview)
async def _overview(call: Call) -> Any:
    found = await call.gather()
    parts = list(found.values())
    figures = added(parts, totals=added_totals, stages=added_stages, lag=max, most_counted=first)
    charted = [each["rates"] for cell, each in found.items() if cell.runtime.settings.connections]
    return figures | {
        "run": as_one_run(call.cells, {cell: each["run"] for cell, each in found.items()}),
        "rates": _rates(charted),
        "hours": [tuple(h.values()) for h in grouped_by("hour")([each["hours"] for each in parts])],
        "gravest": sorted(figures["gravest"], key=by_gravity)[: overview.FINDINGS_SHOWN],
    }


@rule_for(metrics.read_metrics)
async def _metrics(call: Call) -> list[Metric]:
    """Each sample is labelled with its cell, so a cell that is down never reads as zero."""
    found = await call.gather()
    up = GaugeMetricFamily("tallygate_cell_up", "One if its database answers.", labels=["cell"])
    for cell in call.among:
        up.add_metric([cell.name], int(cell in found))
    families: dict[str, Metric] = {}
    for cell, metric in ((cell, metric) for cell, each in found.items() for metric in each):
        family = families.setdefault(
            metric.name, Metric(metric.name, metric.documentation, metric.type)
        )
        family.samples += [
            s._replace(labels=s.labels | {"cell": cell.name}) for s in metric.samples
        ]
    return [*families.values(), up]


route(interleaved(time_of("written_at"), "before", reverse=True), store.list_files)


@rule_for(nightly.run_archive)
async def _archive(call: Call) -> Any:
    done = list((await call.gather()).values())
    return added(done, anchor=first, months=distinct, locked=all)


@rule_for(setup.migrate_and_admit)
async def _migrate_and_admit(call: Call) -> list[int]:
    """A database that is not a cell yet counts as down, so each is simply tried."""
    applied = set()
    for cell in call.cells.named.values():
        with suppress(CellDownError), cell.named_in_outages():
            applied.update(await call.on(cell))
    return sorted(applied)


@rule_for(setup.held_after_restore)
async def _held(call: Call) -> str | None:
    found = (await call.gather()).items()
    return "; ".join(f"in the cell {cell.name}, {why}" for cell, why in found if why) or None


@rule_for(acceptance.restore_status)
async def _restore_status(call: Call) -> Any:
    found = await call.gather()
    held = [
        replace(each, held_because=f"in the cell {cell.name}, {each.held_because}")
        for cell, each in found.items()
        if each.held_because
    ]
    return added(held or list(found.values()), held_because="; ".join, backup_at=min)


@rule_for(acceptance.accept_restore)
async def _accept_restore(call: Call) -> Any:
    done = await call.in_turn({cell: {} for cell in await call.cells.available(call.among)})
    return added(done, is_repeat=all, anchor=first)


route(one(by_merchant("merchant")), lost_sends.book_lost_payout)
