"""A run's part in the proof of cash: it proves what changed, and raises what is unexplained."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, timedelta

from db.accounting import proof_of_cash as proof_of_cash_db
from db.archive import retired
from db.evidence import row_classes
from db.postgres.pool import Db
from domain.accounting.proof_of_cash import breaks
from domain.accounting.reconciling_items import Item, Reason
from domain.evidence.reports import Source
from domain.findings.kinds import (
    Difference,
    FindingKind,
    SourceCheck,
    SourceStatus,
    is_break_by_default,
)
from domain.ledger.facts import Kind
from domain.money import shown
from domain.reconciliation.account_coverage import checks, without_settlement
from domain.retirement import unprovable
from services.accounting import coverage, proof_of_cash
from services.archive.comparing import show_days_to_prove
from services.ledger import opening
from services.ledger.redating import redate
from services.reconciliation.comparison import ComparedPayment, Snapshot
from services.runtime import ProviderConnection, Runtime
from settings.model import Archive


@dataclass
class CashCheck:
    """Gathers the reconciling items of one snapshot."""

    snap: Snapshot
    _unexplained: list[Item] = field(default_factory=list)
    _faulted: set[str | None] = field(default_factory=set)
    _misdated: list[str] = field(default_factory=list)
    _debits_in_opening: list[Item] = field(default_factory=list)
    _open_days: set[date] = field(default_factory=set)
    _lost_days: list[date] = field(default_factory=list)

    def add_faulted(self, refs: Iterable[str]) -> None:
        """Payments that have a break, and are not judged in this run."""
        self._faulted.update(refs)

    def add(self, examined: ComparedPayment) -> bool:
        """Returns whether it had nothing to note but, perhaps, that the payment has a break."""
        unexplained = [item for item in examined.items if item.is_unexplained]
        self._unexplained += unexplained
        if any(is_break_by_default(each.kind) for each in examined.judgement.differences):
            self._faulted.add(examined.ref)
        only_days_differ = not examined.judgement.differences and any(
            item.reason is Reason.NOT_IN_LEDGER for item in unexplained
        )
        is_misdated = (
            only_days_differ
            or any(map(_may_be_dated_better, examined.items))
            or _may_have_outdated_day(examined)
        )
        if is_misdated:
            self._misdated.append(examined.ref)
        debits = [i for i in examined.items if i.in_opening and i.reason is Reason.BANK_DEBIT]
        self._debits_in_opening += debits
        is_faulted = examined.ref in self._faulted
        unraised = [i for i in unexplained if i.reason is Reason.NO_REPORT or not is_faulted]
        return not (is_misdated or debits or unraised)

    async def repair(self, runtime: Runtime, connection: ProviderConnection) -> bool:
        """Make the corrections that need no person. Returns whether a receivable has changed."""
        changed = await opening.book_under_way(runtime, connection, self._debits_in_opening)
        return bool(await redate(runtime, connection, self._misdated)) or changed

    async def differences(self, archive: Archive) -> dict[str, Difference]:
        """Unexplained cash, by subject. A payment with a break of its own gets no second one."""
        snap = self.snap
        if Source.SETTLEMENT in snap.rules.coverage:
            if (items := snap.of_accounts) is None:
                items = await of_changed_days(snap, snap.db)
            items += await self._of_retired_days(archive)
            self._open_days = {*(item.since for item in items), *self._lost_days}
            self._unexplained += [item for item in items if item.is_unexplained]
        unraised = [
            item
            for item in self._unexplained
            if item.reason is not Reason.NO_REPORT and item.provider_ref not in self._faulted
        ]
        lost = unprovable("cash", self._lost_days)
        return breaks(unraised) | lost | await _unclassified(snap.db, snap.connection)

    async def _of_retired_days(self, archive: Archive) -> list[Item]:
        """Unless all their payments are shown, only those that have changed or had an item."""
        db, name = self.snap.db, self.snap.connection
        if not (last := await retired.through(db, name)):
            return []
        if self.snap.shown and self.snap.shown == await retired.files(db, connection=name):
            every_day = proof_of_cash_db.Period(date.min, last)
            return await proof_of_cash.of_accounts(db, name, self.snap.rules, every_day)
        changed = await proof_of_cash_db.days_to_prove(db, name, self.snap.imports)
        if not (days := {day for day in changed or () if day <= last}):
            return []
        self._lost_days = await show_days_to_prove(db, archive, name, days, retired.BOOKS)
        days.difference_update(self._lost_days)
        return await proof_of_cash.of_accounts(db, name, self.snap.rules, days) if days else []

    async def uncovered_accounts(self, db: Db) -> list[SourceCheck]:
        """`db` has this run's findings. A payment's break may itself explain a wrong balance."""
        name, rules = self.snap.connection, self.snap.rules
        checked = await coverage.shortfalls(db, name, rules, check_balance=not self._faulted)
        bare = {each.account for each in checked if each.status is SourceStatus.NO_REPORTS}
        has_only_list = set(rules.coverage) == {Source.PAYMENTS}
        never_settled = await proof_of_cash_db.first_payments(db, name) if has_only_list else {}
        unreported = [item for item in self._unexplained if item.reason is Reason.NO_REPORT]
        unsettled = without_settlement(never_settled, unreported, rules)
        named = bare | await coverage.sellers_let_go(db, name)
        return checked + checks(name, [], [each for each in unsettled if each[0] not in named])

    async def mark_proved(self, db: Db) -> None:
        name = self.snap.connection
        last_entries = await proof_of_cash_db.last_entries(self.snap.db, name)
        await proof_of_cash_db.mark_proved(db, name, last_entries, self._open_days)


async def of_changed_days(snap: Snapshot, db: Db) -> list[Item]:
    """The items of the accounts as a whole, on days that have not retired."""
    days = None
    last = await retired.through(db, snap.connection)
    first = last + timedelta(days=1) if last else date.min
    if snap.only_changes:
        days = await proof_of_cash_db.days_to_prove(db, snap.connection, snap.imports)
    if days is not None and not (days := {day for day in days if day >= first}):
        return []
    every_day = proof_of_cash_db.Period(first, date(9999, 1, 1))
    return await proof_of_cash.of_accounts(db, snap.connection, snap.rules, days or every_day)


def _may_be_dated_better(item: Item) -> bool:
    """Lacking both a movement and its reversal changes no total, so that too is a date error."""
    cancels_out = item.reason is Reason.NOT_IN_LEDGER and item.until is not None
    came_in = item.reason is Reason.BANK_DEBIT and item.until is not None and not item.in_opening
    return cancels_out or came_in or item.reason in (Reason.MISDATED, Reason.NEXT_DAY)


def _may_have_outdated_day(examined: ComparedPayment) -> bool:
    """With no list, a settlement row that dated a movement may since have been corrected."""
    if examined.payment is None or Source.PAYMENTS in examined.rows:
        return False
    settled_later = any(i.reason is Reason.NOT_YET_REPORTED and i.until for i in examined.items)
    return settled_later and any(fact.kind is Kind.DATED for fact in examined.payment.facts)


async def _unclassified(db: Db, connection: str) -> dict[str, Difference]:
    found = {}
    for kind in await row_classes.unclassified(db, connection):
        label, currency, amount = kind["label"], kind["currency"], kind["amount"]
        detail = (
            f"{kind['rows']:,} row(s) of the unknown type {label}, such as {kind['example']}, have "
            f"moved {shown(amount, currency)} since {kind['first_day']}; it is in adjustments "
            "until `tallygate classify` says what it is"
        )
        found[f"kind:{currency}:{label}"] = Difference(
            FindingKind.UNCLASSIFIED_MONEY, detail, currency, None, amount
        )
    return found
