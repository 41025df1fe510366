"""The month's close, as a checklist from its sources to its downloads."""

import io
import re
import zipfile
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from aiohttp import web

from api.console import charts
from api.console.charts import Chart, Datum
from api.console.money.uploads import Upload, read_parts
from api.console.oidc import to_provider
from api.console.rendering import counted, money, url
from api.console.visit import ADMINS, Fields, Routes, Visit
from cells.routing import routed
from domain.access.roles import OPERATORS
from domain.accounting.closing import Acceptance
from domain.accounting.journal_files import Choices
from domain.errors import BadInputError, NotFoundError
from domain.fees import percent
from domain.ledger.calendar import end_of_previous_month
from domain.money import exponent
from services.access.oidc import Purpose
from services.accounting import checklist, month_end
from services.accounting.journal_export import export_journals
from services.ledger import calendar

routes = Routes()
_WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_PACKAGES = {
    "xero": "Xero",
    "quickbooks": "QuickBooks",
    "netsuite": "NetSuite",
    "hledger": "hledger",
}


def _month(text: str, error: type[BadInputError] = BadInputError) -> date:
    if not re.fullmatch("(199[0-9]|2[0-9]{3})-(0[1-9]|1[0-2])", text):
        raise error("a month is written as 2031-03")
    return date.fromisoformat(f"{text}-01")


@routes.view("/money/months")
async def show(visit: Visit) -> web.Response:
    """On large books a month's report takes seconds, so it is made only when asked for."""
    closed = await routed(month_end.closed_months)(visit.runtime)
    last_month = end_of_previous_month(await routed(calendar.today)(visit.runtime))
    due = min(closed[0]["last_day"] + timedelta(days=1), last_month) if closed else last_month
    asked = visit.query.text("month")
    first = _month(asked) if asked else due.replace(day=1)
    if not (asked or await routed(checklist.are_books_small)(visit.runtime)):
        return visit.show("months", closed=closed, first=first, month=None)
    month = await routed(checklist.read_month)(visit.runtime, first)
    takings = await routed(checklist.year_of_takings)(visit.runtime, month)
    drawn = [
        (currency, _gross_to_net(months[first], currency), _fee_rates(months, currency))
        for currency, months in sorted(takings.items())
        if first in months
    ]
    return visit.show(
        "months", closed=closed, first=first, month=month, charts=drawn, packages=_PACKAGES
    )


def _gross_to_net(taken: Mapping[str, Any], currency: str) -> Chart | None:
    less = {"Refunds": taken["refunds"], "Disputes": taken["disputes"], "Fees": -taken["fees"]}
    steps = [("Gross", taken["gross"]), *(each for each in less.items() if each[1])]
    steps.append(("Net", sum([amount for _, amount in steps])))
    scale = 10 ** exponent(currency)
    return charts.waterfall([Datum(k, n / scale, f"{k}: {money(n, currency)}") for k, n in steps])


def _fee_rates(months: Mapping[date, Mapping[str, Any]], currency: str) -> Chart | None:
    data = []
    for began, taken in months.items():
        rate = percent(taken["fees"], taken["gross"])
        if rate is not None and rate >= 0:
            of = f"{money(taken['fees'], currency)} of {money(taken['gross'], currency)}"
            data.append(Datum(f"{began:%b %Y}", rate, f"{began:%B %Y}: {rate:.2f}%, {of}"))
        else:
            data.append(Datum(f"{began:%b %Y}", None, f"{began:%B %Y}: no rate"))
    return charts.rates(data, labels=4)


@routes.add("POST", "/money/rates", OPERATORS, streams_body=True)
async def import_reference_rates(visit: Visit) -> web.Response:
    """A list of one's own rates converts payouts, so one operator's form may not import that."""
    from services.settlement.rates import import_rates  # it loads pyarrow

    visit.form, upload = Fields({"back": [url("/money/months")]}), Upload()
    with upload.folder, upload.hiding_folder_in_errors():
        visit.form = await read_parts(visit, upload)
        if visit.signed_in.needs_fresh_sign_in:
            return await to_provider(visit, Purpose.STEP_UP)
        await visit.step_up()
        if "file" not in upload.paths:
            raise BadInputError("choose a file")
        count, changed = await routed(import_rates)(
            visit.runtime,
            upload.paths["file"],
            upload.options,
            visit.person.name,
            only_reference=True,
        )
    return await visit.done(f"Read {counted(count, 'rate')}: {changed:,} new or different.")


@routes.confirmed("/money/months/close", ADMINS)
async def close_month(visit: Visit) -> web.Response:
    month, acceptance = _month(visit.form.text("month")), None
    if version := visit.form.optional("version"):
        acceptance = Acceptance(visit.person.name, visit.form.text("note"), version)
    await routed(month_end.close_month)(visit.runtime, month, visit.person.name, acceptance)
    # The form's own address may name no month, and would then show the next one's downloads.
    visit.form = Fields({"back": [url("/money/months", month=f"{month:%Y-%m}")]})
    return await visit.done(f"{month:%B %Y} is closed.")


@routes.view("/money/months/{id}/audit-pack.xlsx")
async def download_audit_pack(visit: Visit) -> web.Response:
    from services.accounting.audit_pack import audit_pack  # it loads the archive

    month = _month(visit.request.match_info["id"], NotFoundError)
    pack = await routed(audit_pack)(visit.runtime, month, may_seal=visit.person.role in OPERATORS)
    return _download(pack.name, pack.content, _WORKBOOK)


@routes.view("/money/months/{id}/export")
async def download_journals(visit: Visit) -> web.Response:
    """A package's limits may call for several files, which then come as a zip."""
    month, query = _month(visit.request.match_info["id"], NotFoundError), visit.query
    form = query.choice("format", _PACKAGES) or "hledger"
    given = {name: text for name in ("tax_rate", "subsidiary") if (text := query.text(name))}
    choices = Choices(**given, date_order=query.choice("date_order", ("mdy", "dmy")) or "mdy")
    by_payout = query.choice("by", ("day", "payout")) == "payout"
    exported = await routed(export_journals)(
        visit.runtime, form, month_end.days_of(month), choices, by_payout=by_payout
    )
    name = f"{form}-{month:%Y-%m}"
    if form == "hledger":
        return _download(f"{name}.journal", exported.files[0].encode(), "text/plain")
    if len(exported.files) == 1:
        return _download(f"{name}.csv", exported.files[0].encode(), "text/csv")
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as parts:
        for number, text in enumerate(exported.files, 1):
            parts.writestr(f"{name}-{number}.csv", text)
    return _download(f"{name}.zip", content.getvalue(), "application/zip")


def _download(name: str, content: bytes, kind: str) -> web.Response:
    headers = {"Content-Disposition": f"attachment; filename={name}"}
    return web.Response(body=content, content_type=kind, headers=headers)
