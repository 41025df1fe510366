"""One trial balance, proof of cash, export, close and audit pack, as the sum of the cells'."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import date
from hashlib import sha256
from operator import itemgetter
from typing import Any

from cells.cell import Cell
from cells.group import Cells
from cells.rules.base import Call, cells_of_merchant, route, rule_for, summed
from cells.rules.lists import listing_cells, merge
from cells.rules.reconciliation import as_one_run
from cells.rules.sums import added, distinct, first, grouped_by, joined
from cells.scope import current_scope, require_whole
from domain.accounting.checklist import checklist as steps_of
from domain.accounting.general_ledger import GeneralJournal, Heading, nonzero
from domain.archive import Seal
from domain.errors import ConflictError
from services.accounting import (
    audit_pack,
    books,
    checklist,
    export,
    journal_export,
    month_end,
    proof_of_cash,
)

Document = dict[str, Any]


@rule_for(export.trial_balance)
async def _trial_balance(call: Call) -> AsyncIterator[Document]:
    async def read(cell: Cell) -> list[Document]:
        return [row async for row in call.on(cell)]

    found = await call.cells.gather(await listing_cells(call), read)
    names = ("currency", *(["merchant"] if call["by_merchant"] else []), "account")
    for row in grouped_by(*names)(list(found.values())):
        yield row


@rule_for(export.find_merchants)
async def _find_merchants(call: Call) -> list[Any]:
    found = {each["id"]: each for each in joined((await call.gather()).values())}
    exact = found.get(call["text"])
    return [exact] if exact else [found[name] for name in sorted(found)][: call["limit"]]


@rule_for(export.export)
async def _export(call: Call) -> AsyncIterator[Document]:
    among = await call.cells.required(await cells_of_merchant(call, call["merchant"]))
    if call["daily"]:
        totals = [
            [row async for row in export.daily_totals(c.runtime, *_span(call))] for c in among
        ]
        names = ("date", "currency", "line", "account", "scope")
        rows = [row for row in grouped_by(*names)(totals) if row["amount"]]
        for row in sorted(rows, key=lambda row: (*itemgetter(*names[:3])(row), -row["amount"])):
            yield export.as_exported(row, daily=True)
        return
    async for _, row in merge({cell: call.on(cell) for cell in among}, itemgetter("date")):
        yield row
    require_whole()


def _span(call: Call) -> tuple[date, date, str | None]:
    return call["first"], call["last"], call["merchant"]


def _books(parts: list[Document]) -> Document:
    """As in one database, a month that lacks a rate has no figures."""
    whole: Document = added(
        parts,
        accounts=grouped_by("currency", "code", "key"),
        missing_rates=distinct,
        objections=distinct,
    )
    lacking: Document = {"accounts": [], "realised": None, "unrealised": None}
    return whole | lacking if whole["objections"] else whole


route(summed(_books), books.trial_balance)


def _proof(parts: list[Document]) -> Document:
    def total(totals: list[Document]) -> Document:
        whole: Document = added(totals, objections=distinct)
        figures = whole.keys() - {"currency", "objections"}
        return whole | dict.fromkeys(figures) if whole["objections"] else whole

    proof: Document = added(parts, ties_out=all, total=total)
    proof["accounts"].sort(key=itemgetter("connection"))
    return proof


@rule_for(proof_of_cash.prove)
async def _prove(call: Call) -> Document:
    proof = _proof(list((await call.gather()).values()))
    for name, why in current_scope().missing.items():
        proof["ties_out"] = False
        proof["not_covered"] += [
            {"connection": each, "account": "", "detail": f"the cell {name} is down: {why}"}
            for each in call.cells.named[name].runtime.settings.connections or [f"(cell {name})"]
        ]
    return proof


@rule_for(journal_export.export_journals)
async def _export_journals(call: Call) -> journal_export.Exported:
    among, days = await call.cells.required(call.among), call["days"]
    if days is None:
        spans = [span for cell in among if (span := await journal_export.booked_span(cell.runtime))]
        days = (min(first for first, _ in spans), max(last for _, last in spans)) if spans else None
    parts = [
        await journal_export.read_journals(cell.runtime, days, by_payout=call["by_payout"])
        for cell in among
    ]
    lines: dict[tuple[date, Heading, str], Counter[str]] = {}
    for each in joined(part.journals for part in parts):
        lines.setdefault((each.day, each.heading, each.currency), Counter()).update(each.lines)
    journals = [GeneralJournal(*named, nonzero(lines[named])) for named in sorted(lines)]
    whole = added(parts, first=min, last=max, closed=min)
    whole = replace(whole, journals=[each for each in journals if each.lines])
    return journal_export.written(whole, call.cells.settings, call["form"], call["choices"])


def _month(cells: Cells, found: dict[Cell, Document]) -> Document:
    def version(versions: list[str]) -> str:
        return sha256(" ".join(versions).encode()).hexdigest()[:12]

    report: Document = added(
        list(found.values()),
        closed=all,
        also_closes=lambda months: sorted(distinct(months)),
        accepted=first,
        version=version,
        proof_of_cash=_proof,
        accounts=grouped_by("currency", "account", "scope"),
        books=_books,
        unsettled=grouped_by("currency", "account", "scope"),
        takings=grouped_by("currency"),
    )
    if "objections" in report:  # a month that an earlier release closed has none
        unrated = report["books"]["objections"]
        report["objections"] = [o for o in report["objections"] if o not in unrated] + unrated
    report["unsettled"] = [each for each in report["unsettled"] if each["balance"]]
    runs = {cell: each.get("run") for cell, each in found.items()}
    is_run = all(run for cell, run in runs.items() if cell.runtime.settings.connections)
    if run := as_one_run(cells, runs) if is_run else None:
        run = {name: run[name] for name in ("id", "verdict", "sources")}
    return report | {"run": run}


async def _in_each(call: Call) -> dict[Cell, Any]:
    return {cell: await call.in_one(cell) for cell in await call.cells.required(call.among)}


@rule_for(month_end.month_report)
async def _month_report(call: Call) -> Document:
    return _month(call.cells, await _in_each(call))


@rule_for(month_end.close_month)
async def _close(call: Call) -> Document:
    """No cell is closed unless all may be. The home cell is last, and proves the bank."""
    cells, acceptance = await call.cells.whole(), call["acceptance"]
    for cell in cells:
        await month_end.check_may_close(cell.runtime, call["month"], acceptance)
    reports = {cell: await month_end.month_report(cell.runtime, call["month"]) for cell in cells}
    if not (whole := _month(call.cells, reports))["closed"]:
        if any(each["closed"] for each in reports.values()):  # an earlier close was cut short
            still_open = {cell: each for cell, each in reports.items() if not each["closed"]}
            whole = _month(call.cells, still_open) | {"version": whole["version"]}
        month_end.accepted_in(whole, acceptance)
    plan = {
        cell: {"acceptance": acceptance and acceptance._replace(version=report.get("version"))}
        for cell, report in reversed(reports.items())
    }
    closed = await call.in_turn(plan)
    return _month(call.cells, dict(zip(cells, reversed(closed), strict=True)))


@rule_for(month_end.closed_months)
async def _closed_months(call: Call) -> list[Any]:
    """Those that are closed in every cell."""
    found = list((await _in_each(call)).values())
    through = min(each[0]["last_day"] if each else date.min for each in found)
    return [each for each in found[0] if each["last_day"] <= through]


route(summed(all), checklist.are_books_small)


def _as_one_month(cells: Cells, found: dict[Cell, checklist.Month]) -> checklist.Month:
    report = _month(cells, {cell: each.report for cell, each in found.items()})
    situations = [each.situation for each in found.values()]
    situation = situations[0]._replace(
        closed_through=min(
            (each.closed_through for each in situations), key=lambda d: d or date.min
        ),
        waiting_journals=joined(each.waiting_journals for each in situations),
    )
    return checklist.Month(report, situation, steps_of(report, situation))


@rule_for(checklist.read_month)
async def _read_month(call: Call) -> checklist.Month:
    return _as_one_month(call.cells, await _in_each(call))


@rule_for(checklist.year_of_takings)
async def _takings(call: Call) -> Any:
    """The month's own takings are those of all cells already, so each reads its part afresh."""
    month = call["month"]
    report = {name: value for name, value in month.report.items() if name != "takings"}
    return added(list((await call.gather(month=replace(month, report=report))).values()))


def _seal(found: dict[Cell, Seal | str]) -> Seal | str:
    if lacking := [f"Cell {c.name}: {why}" for c, why in found.items() if isinstance(why, str)]:
        return " ".join(lacking)
    seals: Sequence[tuple[Cell, Any]] = list(found.items())
    return Seal(
        ", ".join(f"{seal.name} of {cell.name}" for cell, seal in seals),
        ", ".join(seal.sha256 for _, seal in seals),
        min(seal.at for _, seal in seals),
        joined(seal.months for _, seal in seals),
        joined(seal.heads for _, seal in seals),
    )


@rule_for(audit_pack.audit_pack)
async def _audit_pack(call: Call) -> audit_pack.AuditPack:
    found = {
        cell: await audit_pack.read_contents(cell.runtime, call["month"], may_seal=call["may_seal"])
        for cell in await call.cells.whole()
    }
    if len({each.month.report["closed"] for each in found.values()}) > 1:
        raise ConflictError(f"{call['month']:%Y-%m} is closed in only some cells: close it again")
    month = _as_one_month(call.cells, {cell: each.month for cell, each in found.items()})

    def moved(parts: list[Any]) -> Any:
        by_day = added([{key: dict(days) for key, days in each.items()} for each in parts])
        return {key: sorted(by_day[key].items()) for key in sorted(by_day)}

    contents = added(
        [each.contents for each in found.values()],
        report=lambda _: month.report,
        steps=lambda _: month.steps,
        closed_at=max,
        calendar=first,
        moved=moved,
        seal=lambda _: _seal({cell: each.contents.seal for cell, each in found.items()}),
    )
    is_damaged = any(each.is_damaged for each in found.values())
    return await audit_pack.as_workbook(contents, is_damaged=is_damaged)
