"""A month's report, and closing the month."""

from datetime import date, timedelta
from typing import Any

from db import fees
from db.access import audit
from db.accounting import month_end, proof_of_cash as proof_db
from db.accounting.checklist import current_run
from db.accounting.general_ledger import first_and_last_days
from db.archive import retired
from db.delivery import connections
from db.evidence import reports
from db.ledger import calendar as calendar_db
from db.ledger.journals import stop_postings
from db.postgres.pool import Db
from domain.accounting.closing import Acceptance, fingerprint, months_before, objections
from domain.errors import BadInputError, ConflictError, NotTiedOutError
from domain.ledger.calendar import end_of_month
from domain.ledger.journals import Account
from providers.base import adapter_class
from services.accounting import books, general_ledger, proof_of_cash
from services.archive.retired import show_days
from services.bank.balances import reconciliation_in
from services.database import transactional
from services.runtime import Runtime

_FINDINGS_KEPT = 1000
_BANK_ITEMS_KEPT = 5000
_SUMS = ("opening", "debits", "credits")
# Money that is still on its way, and whose it is.
_UNSETTLED = {
    Account.PROCESSOR_RECEIVABLE: "at the provider",
    Account.PROCESSOR_RESERVE: "held back by the provider",
    Account.BALANCE_ACCOUNTS: "in the provider's balance accounts",
    Account.PAYOUT_PENDING: "paid out, and not yet seen at the bank",
    Account.MERCHANT_PAYABLE: "owed to merchants",
    Account.RESERVE: "held back from merchants",
    Account.SUSPENSE: "not accounted for",
}

closed_months = transactional(month_end.closed_months)


def days_of(month: date) -> tuple[date, date]:
    return month.replace(day=1), end_of_month(month)


async def platforms_of(db: Db) -> list[str]:
    """The connections whose other accounts are sellers' own."""
    providers = await connections.providers(db)
    return [name for name, of in providers.items() if adapter_class(of).has_connected_accounts]


async def month_report(runtime: Runtime, month: date) -> dict[str, Any]:
    """The stored report of a closed month, or else the month as it stands now."""
    await proof_of_cash.prepare(runtime)
    async with runtime.transaction(snapshot=True) as db:
        return await _report(db, runtime, month)


async def _report(
    db: Db, runtime: Runtime, month: date, *, closing: bool = False
) -> dict[str, Any]:
    first, last = days_of(month)
    stored, settings = await month_end.stored_report(db, last), runtime.settings
    if stored and settings.books.currency in (None, stored.get("books", {}).get("currency")):
        return stored
    in_chart = await general_ledger.month_to(db, settings, last, keep=closing)
    if stored:  # it was closed before the books had this currency
        return stored | {"books": books.report_of(in_chart, settings)}
    await show_days(db, settings.archive, (first, last))
    accounts = await month_end.movements(db, first, last)
    for account in accounts:
        account["closing"] = account["opening"] + account["debits"] - account["credits"]
    closed_through = await month_end.closed_through(db)
    # Open findings of earlier months affect this month's closing balance too.
    findings = month_end.findings_of(db, date.min, last, _FINDINGS_KEPT)
    # The first close also closes every earlier month, so their cash must tie out too.
    is_closed = closed_through is not None and last <= closed_through
    proof = await proof_of_cash.prove_in(
        db, runtime, first, last, earlier_too=not closed_through, closing=closing and not is_closed
    )
    unproved = objections(proof, await month_end.accepted_differences(db))
    valued = books.report_of(in_chart, settings)
    ended_at = (await calendar_db.load(db)).start_of(last + timedelta(days=1))
    own = general_ledger.own_merchants(settings.books)
    platforms = await platforms_of(db)
    unsettled = await month_end.unsettled(db, last, _UNSETTLED, own, platforms)
    booked = None if closed_through else await first_and_last_days(db)
    return {
        "month": first.isoformat()[:7],
        "closed": is_closed,
        "closed_by": None,
        "also_closes": months_before(booked[0], first) if booked else [],
        "accepted": None,
        "objections": unproved + valued["objections"],
        "version": fingerprint(unproved, proof),
        "proof_of_cash": proof_of_cash.shortened(proof),
        "accounts": accounts,
        "books": valued,
        "bank": await reconciliation_in(runtime, db, last, _BANK_ITEMS_KEPT),
        "unsettled": [each | {"where": _UNSETTLED[each["account"]]} for each in unsettled],
        "takings": await fees.takings(db, (first, last), platforms),
        "run": await current_run(db, ended_at),
        "counts": await month_end.count_findings(db, date.min, last),
        "findings": [finding async for finding in findings],
    }


async def check_may_close(runtime: Runtime, month: date, acceptance: Acceptance | None) -> None:
    first, last = days_of(month)
    now = (await calendar_db.load(runtime.pool)).local(runtime.now())
    if last >= now.date():
        raise ConflictError(f"{first:%Y-%m} has not ended yet, in {now.tzname()}")
    if acceptance and not (acceptance.by.strip() and acceptance.note.strip()):
        raise BadInputError("accepting a difference needs the name of a person and a note")
    await transactional(_check_is_next)(runtime, first)


async def _check_is_next(db: Db, first: date) -> None:
    closed_through = await month_end.closed_through(db)
    if closed_through and (next_day := closed_through + timedelta(days=1)) < first:
        raise ConflictError(f"close {next_day:%Y-%m} first")


async def close_month(
    runtime: Runtime, month: date, person: str, acceptance: Acceptance | None = None
) -> dict[str, Any]:
    """Closing a month that is already closed only returns its report."""
    first, last = days_of(month)
    await check_may_close(runtime, month, acceptance)
    await proof_of_cash.prepare(runtime, closing=True)
    async with runtime.transaction() as db:
        await retired.keep_in_place(db, None)
        # A row that is stored after the proof must see the month closed, to be noted as late.
        for connection in await proof_db.connections(db):
            await reports.lock(db, connection)
        await stop_postings(db)
        await _check_is_next(db, first)
        report = await _report(db, runtime, month, closing=True)
        if report["closed"]:
            return report
        accepted = accepted_in(report, acceptance)
        closed = {"closed": True, "closed_by": person, "accepted": accepted}
        await month_end.close(db, last, person, report | closed)
        detail = {"month": report["month"], "open_findings": report["counts"]}
        if report["also_closes"]:
            detail["also_closed"] = report["also_closes"]
        if accepted:
            detail |= {"accepted": accepted, "objections": report["objections"]}
        await audit.write(db, person, "month.close", detail)
        return await _report(db, runtime, month)


def accepted_in(report: dict[str, Any], acceptance: Acceptance | None) -> dict[str, str] | None:
    if not report["objections"]:
        return None
    if unrated := report["books"]["objections"]:  # nobody can accept figures that do not exist
        others = [] if acceptance else report["objections"][: -len(unrated)]
        hinted = [f"{each}: load it with `tallygate rates import`" for each in unrated]
        raise NotTiedOutError(f"{report['month']} lacks exchange rates", hinted + others)
    if acceptance is None:
        raise NotTiedOutError(f"{report['month']} does not tie out", report["objections"])
    if acceptance.version not in (None, report["version"]):
        raise ConflictError(
            f"the differences of {report['month']} have changed: look at them again"
        )
    return {"by": acceptance.by, "note": acceptance.note}


async def accounts_unlike_close(db: Db, month: date) -> list[tuple[str, str, str]]:
    """The accounts whose sums no longer match those stored when the month was closed.

    A month before the first close has no report of its own, so that close's report is used.
    """

    def sums(accounts: list[dict[str, Any]]) -> set[tuple[Any, ...]]:
        return {
            tuple(a[name] for name in ("account", "scope", "currency", *_SUMS)) for a in accounts
        }

    last, closed = await month_end.close_covering(db, month)
    entered = await month_end.movements(db, *days_of(last), afresh=True)
    differing = sums(closed["accounts"]) ^ sums(entered)
    return sorted({each[:3] for each in differing})
