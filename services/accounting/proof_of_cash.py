"""The proof of cash of a period, for every provider account."""

from collections.abc import AsyncIterator, Collection, Sequence
from datetime import date, timedelta
from itertools import groupby
from typing import Any

from msgspec import structs, to_builtins

from db.accounting import proof_of_cash, proved_months
from db.accounting.proof_of_cash import Days, Period
from db.evidence import reports, row_classes
from db.ledger import payments as payments_db
from db.postgres.pool import Db
from domain.accounting.proof_of_cash import (
    SENTENCES,
    Place,
    Proof,
    ProvedMonths,
    Rows,
    account_items,
    roll_forward,
)
from domain.accounting.reconciling_items import Item
from domain.errors import BadInputError
from domain.reconciliation import account_coverage
from domain.reconciliation.judgement import RunRules
from services.accounting import books, coverage
from services.archive.retired import show_days, show_named
from services.ledger.day_totals import sum_days
from services.reconciliation.comparison import items_of, name_rows_by_payment, run_rules
from services.runtime import Runtime
from settings.model import Archive

_ONE_DAY = timedelta(days=1)
_PAGE = 2000
_MOST_ROWS_NAMED = 20
_MOST_STORED = 5000
_SHORTEST_MONTH = 28
_IF_LISTS = "reconcile, or import its reports"
_IF_FILES = "import its later reports, or if nothing moved, say so with `import --from --to`"


async def prove(runtime: Runtime, first: date, last: date) -> dict[str, Any]:
    if not first <= last < date.max:
        raise BadInputError("a period is given by its first day and then its last")
    await prepare(runtime)
    async with runtime.transaction(snapshot=True) as db:
        return await prove_in(db, runtime, first, last)


async def prepare(runtime: Runtime, *, closing: bool = False) -> None:
    """Call it before `prove_in`, and outside its transaction."""
    for connection in runtime.connections.values():
        await name_rows_by_payment(runtime, connection)
    await sum_days(runtime, always=closing)


async def prove_in(
    db: Db,
    runtime: Runtime,
    first: date,
    last: date,
    *,
    earlier_too: bool = False,
    closing: bool = False,
) -> dict[str, Any]:
    """With `earlier_too`, what was unexplained only before the period is listed as well.

    When `closing`, what was proved is stored, and later proofs start from it.
    """
    accounts: list[Proof] = []
    unknown, unreported = [], []
    archive = runtime.settings.archive
    for name in await proof_of_cash.connections(db):
        rules = await run_rules(runtime, db, name)
        proofs, proved = await _prove_connection(db, archive, name, rules, first, last, earlier_too)
        if closing:
            await proved_months.store(db, name, proved)
        ends = account_coverage.reported_until(rules)
        accounts += [structs.replace(p, reported_until=ends.get(p.account)) for p in proofs]
        today = rules.calendar.day_of(rules.now)
        is_month = (last - first).days >= _SHORTEST_MONTH - 1
        due_until = min(last, today) - timedelta(seconds=rules.reports_overdue_after)
        remedy = _IF_FILES if rules.files_alone else _IF_LISTS
        stale = [
            (account, f"is reported only up to {end}: {remedy}")
            for account, end in ends.items()
            # A file may have no rows for its last few days, but a list is complete up to its end.
            if (rules.files_alone and is_month and end < max(first, due_until))
            # A seller's is read only when it shows activity.
            or (end <= last < today and not account and await reports.last_listed(db, name, ""))
        ]
        lacking = await coverage.shortfalls(db, name, rules, last)
        unreported += [
            {"connection": name, "account": each.account, "detail": each.detail}
            for each in lacking + account_coverage.checks(name, [], stale)
        ]
        unknown += [
            {"connection": name, **kind}
            for kind in await row_classes.unclassified(db, name)
            if kind["first_day"] <= last
        ]
    documents, currency = [_document(each) for each in accounts], runtime.settings.books.currency
    return {
        "from": first.isoformat(),
        "to": last.isoformat(),
        "ties_out": not (unknown or unreported or any(p.unexplained_items for p in accounts)),
        "accounts": documents,
        "total": currency and await books.proof_in_one_currency(db, currency, documents, last),
        "unclassified": to_builtins(unknown),
        "not_covered": unreported,
    }


def shortened(proof: dict[str, Any]) -> dict[str, Any]:
    """Cap the proof's lists for storing with a close: there may be an item for every payment."""
    lists = ("in_transit_items", "unexplained_items")
    accounts = [a | {name: a[name][:_MOST_STORED] for name in lists} for a in proof["accounts"]]
    return proof | {"accounts": accounts}


def _document(proof: Proof) -> dict[str, Any]:
    document: dict[str, Any] = to_builtins(proof)
    for item in document["in_transit_items"] + document["unexplained_items"]:
        del item["account"], item["currency"], item["in_opening"]
        item["rows"], item["detail"] = list(item["rows"]), SENTENCES[item["reason"]]
    return {name: document[name] for name in ("connection", "account", "currency")} | document


async def _prove_connection(
    db: Db, archive: Archive, name: str, rules: RunRules, first: date, last: date, earlier_too: bool
) -> tuple[list[Proof], ProvedMonths]:
    """Of closed months, only what was left open, or has been touched since, is read again."""
    basis = [f"{rules.books_from}", *await proof_of_cash.accounts_with_listed_payouts(db, name)]
    earlier = await proved_months.before(db, name, first)
    if earlier and earlier.basis == basis:
        start = earlier.last_day + _ONE_DAY
        await show_days(db, archive, (start, last), connection=name)  # with their late journals
        again, refs = await proved_months.touched_since(db, name, earlier.last_day)
        again.update(earlier.open_days)
        refs.update(earlier.open_payments)
        stated = [rows for rows in earlier.stated if rows.day not in again]
    else:
        earlier = ProvedMonths(date.min, basis, [], [], [], [])
        start, again, refs, stated = date.min, set(), set(), []

    await show_days(db, archive, (start, last), *((day, day) for day in again), connection=name)
    await show_named(db, archive, name, refs)
    refs.update(await proof_of_cash.differing(db, name, start, last))
    of_payments = [i async for page in _payments_items(db, name, rules, sorted(refs)) for i in page]
    of_days = []
    for some in (*_runs_of(again), Period(start, last)):
        stated += (rows := await proof_of_cash.stated(db, name, some))
        of_days += await _account_items(db, name, rules, some, rows)
    items = of_payments + of_days + await proof_of_cash.booked_late(db, name, start, last)
    proofs = roll_forward(
        name,
        await proof_of_cash.entries_by_day(db, name, last),
        stated,
        items + earlier.unitemized,
        first,
        last,
        earlier_too=earlier_too,
        proved_through=earlier.last_day,
    )
    itemized = set(map(id, items))
    lasting = (i for i in of_payments if i.in_opening or i.until is None or i.until > last)
    return proofs, ProvedMonths(
        last,
        basis,
        stated,
        sorted({item.provider_ref or "" for item in lasting}),
        sorted({item.since for item in of_days}),
        [item for each in proofs for item in each.unexplained_items if id(item) not in itemized],
    )


def _runs_of(days: Collection[date]) -> list[Period]:
    """Days that follow each other, so that no query spans those in between."""
    runs = groupby(enumerate(sorted(days)), lambda pair: pair[1].toordinal() - pair[0])
    return [Period(each[0], each[-1]) for each in ([day for _, day in run] for _, run in runs)]


async def _payments_items(
    db: Db, connection: str, rules: RunRules, differing: Sequence[str]
) -> AsyncIterator[Sequence[Item]]:
    for start in range(0, len(differing), _PAGE):
        refs = differing[start : start + _PAGE]
        payments = await payments_db.load(db, connection, refs)
        rows = await reports.of_payments(db, connection, refs)
        booked = await proof_of_cash.booked(db, connection, [p.id for p in payments.values()])
        for ref in refs:
            yield items_of(ref, payments.get(ref), rows.get(ref, {}), booked, rules)


async def of_accounts(db: Db, connection: str, rules: RunRules, days: Days) -> list[Item]:
    """Account-level items (not payments' principal), on the given days."""
    stated = await proof_of_cash.stated(db, connection, days)
    return await _account_items(db, connection, rules, days, stated)


async def _account_items(
    db: Db, connection: str, rules: RunRules, days: Days, stated: list[Rows]
) -> list[Item]:
    items = account_items(
        await proof_of_cash.account_entries(db, connection, days),
        stated,
        await proof_of_cash.unconfirmed(db, connection, days),
        rules,
    )
    for item in items:
        if not item.rows:
            place = Place(item.account, item.currency, item.since)
            item.rows = await proof_of_cash.rows_and_journals(
                db, connection, place, _MOST_ROWS_NAMED
            )
    return items
