"""Manual journals, which are approved under Approvals, and any one journal of the ledger."""

from aiohttp import web

from api.console.visit import Fields, Routes, Visit
from cells.routing import routed
from domain.accounting.manual_journals import ManualJournal, TypedLine, drafted, open_accounts
from domain.errors import BadInputError
from domain.settlement.approvals import Caller
from services.accounting import manual_journals
from services.ledger import calendar, entries
from services.settlement.approvals import ask_for_journal

routes = Routes()
_LINES_OFFERED = 12


@routes.view("/money/journals")
async def list_journals(visit: Visit) -> web.Response:
    before = visit.query.id("after")
    page = await visit.page(
        lambda n: routed(manual_journals.list_journals)(visit.runtime, None, before, n)
    )
    return visit.show(
        "journals",
        page=page,
        accounts=open_accounts(visit.runtime.settings.chart),
        today=await routed(calendar.today)(visit.runtime),
        lines=_LINES_OFFERED,
    )


@routes.view("/money/ledger/{id}")
async def show_posted(visit: Visit) -> web.Response:
    journal, posted = await routed(entries.journal)(visit.runtime, visit.path_id)
    return visit.show("ledger_journal", journal=journal, entries=posted)


def _typed_lines(form: Fields) -> list[TypedLine]:
    lines = []
    for n in range(1, _LINES_OFFERED + 1):
        account, debit, credit = (
            form.text(f"{name}{n}") for name in ("account", "debit", "credit")
        )
        if account or debit or credit:
            if not account or bool(debit) == bool(credit):
                raise BadInputError(f"line {n} needs an account, and either a debit or a credit")
            lines.append(TypedLine(account, debit or credit, is_debit=bool(debit)))
    return lines


@routes.confirmed("/money/journals")
async def add(visit: Visit) -> web.Response:
    form, chart = visit.form, visit.runtime.settings.chart
    about = (form.day("date"), form.text("currency"), form.text("reason"))
    return await _ask(visit, drafted(chart, *about, _typed_lines(form)))


@routes.confirmed("/money/journals/{id}/reverse")
async def reverse(visit: Visit) -> web.Response:
    about = (visit.form.day("reversed_on"), visit.form.text("why"))
    return await _ask(
        visit, await routed(manual_journals.draft_reversal)(visit.runtime, visit.path_id, *about)
    )


async def _ask(visit: Visit, journal: ManualJournal) -> web.Response:
    request = await routed(ask_for_journal)(visit.runtime, journal, Caller.of(visit.person))
    return await visit.done(
        f"Journal {request['id']} now waits for a second operator, under Approvals."
    )
