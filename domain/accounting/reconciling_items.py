"""Why the ledger and the provider's rows differ about one payment, day by day.

An amount on one side is paired with the same money on the other. The days between the two, and
whatever finds no partner, are the reconciling items of the proof of cash.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from domain.evidence.coverage import BOOKING_LAG
from domain.evidence.instalments import is_next_overdue, latest_instalment
from domain.evidence.reported_movements import OLDEST_FIRST, amount_of, currency_of, moment
from domain.evidence.reports import DERIVED, MOVEMENT_KINDS, Row, RowKind, Source
from domain.ledger.facts import Kind
from domain.ledger.history import History
from domain.ledger.postings import RowTotal
from domain.reconciliation.judgement import LONGEST_BANK_DEBIT, RunRules


class Reason(StrEnum):
    # On its way
    NOT_YET_REPORTED = "not_yet_reported"
    NOT_YET_BOOKED = "not_yet_booked"
    BANK_DEBIT = "bank_debit"
    NEXT_DAY = "dated_a_day_apart"
    BOOKED_LATE = "booked_after_close"
    ROUNDING = "conversion_rounding"
    # Unexplained
    MISDATED = "misdated"
    NOT_IN_REPORT = "not_in_report"
    NOT_IN_LEDGER = "not_in_ledger"
    NO_REPORT = "no_report"


UNEXPLAINED = frozenset(
    {Reason.MISDATED, Reason.NOT_IN_REPORT, Reason.NOT_IN_LEDGER, Reason.NO_REPORT}
)


class Item(Struct, gc=False):
    """From `since` up to the day before `until`, the ledger is `amount` above the provider."""

    account: str
    currency: str
    amount: int
    since: date
    until: date | None
    reason: Reason
    movement: str  # capture, refund, fee and so on
    provider_ref: str | None = None
    rows: tuple[str, ...] = ()  # the keys of the provider's rows, or the ids of our journals
    in_opening: bool = False  # it was already on its way when the books began

    @property
    def is_unexplained(self) -> bool:
        return self.reason in UNEXPLAINED

    @property
    def is_awaited(self) -> bool:
        """Whether time alone could make it unexplained."""
        return self.until is None and self.reason is not Reason.ROUNDING


class Booked(NamedTuple):
    """What a payment's entries of one day and line put on the provider's account."""

    account: str
    currency: str
    day: date
    line: str
    amount: int


def principal(row: Row | RowTotal) -> tuple[str, int]:
    """The currency and amount that a payment's row leaves for the payment's own entries to book."""
    if row.currency and row.currency != row.net_currency:
        return row.currency, row.amount or 0
    return row.net_currency or "", row.gross or 0


@dataclass(eq=False)
class _Unpaired:
    """What is left of one side's movement."""

    amount: int
    day: date
    line: str
    row: Row | None = None  # None on the ledger's side


_Fits = Callable[[_Unpaired, _Unpaired], bool]


def payment_items(
    ref: str,
    booked: Sequence[Booked],
    rows: Mapping[Source, list[Row]],
    history: History | None,
    method: str | None,
    terms: RunRules,
) -> list[Item]:
    sides: defaultdict[tuple[str, str], tuple[list[_Unpaired], list[_Unpaired]]]
    sides = defaultdict(lambda: ([], []))
    for each in sorted(booked):
        sides[each.account, each.currency][0].append(_Unpaired(each.amount, each.day, each.line))
    for row in sorted(rows.get(Source.SETTLEMENT, ()), key=OLDEST_FIRST):
        if row.kind in MOVEMENT_KINDS and not terms.is_before_books(moment(row)):
            currency, amount = principal(row)
            day = terms.calendar.day_of(row.at)
            sides[row.account, currency][1].append(_Unpaired(amount, day, row.kind, row))
    items = []
    for (account, currency), (ours, theirs) in sides.items():
        items += _Pairing(ref, account, currency, rows, history, method, terms).run(ours, theirs)
    return items


def _pair(
    these: list[_Unpaired], those: list[_Unpaired], fits: _Fits
) -> Iterator[tuple[int, _Unpaired, _Unpaired]]:
    """Takes what is paired out of both. Yields it with the sign that it had in `these`."""
    for this in these:
        if not this.amount:
            continue
        for that in sorted(those, key=lambda that: abs(that.day - this.day)):
            if this.amount and that.amount and that is not this and fits(this, that):
                size = min(abs(this.amount), abs(that.amount))
                amount = size if this.amount > 0 else -size
                this.amount -= amount
                that.amount -= size if that.amount > 0 else -size
                yield amount, this, that


def _same(one: _Unpaired, other: _Unpaired) -> bool:
    return (one.line, one.amount) == (other.line, other.amount)


def _alike(one: _Unpaired, other: _Unpaired) -> bool:
    return one.line == other.line and one.amount * other.amount > 0


def _undoes(one: _Unpaired, other: _Unpaired) -> bool:
    return one.line == other.line and one.amount * other.amount < 0


def _keys(*movements: _Unpaired) -> tuple[str, ...]:
    return tuple(each.row.key for each in movements if each.row)


@dataclass
class _Pairing:
    """One payment, on one provider account and in one currency."""

    ref: str
    account: str
    currency: str
    rows: Mapping[Source, list[Row]]
    history: History | None
    method: str | None
    terms: RunRules
    items: list[Item] = field(default_factory=list)

    def run(self, ours: list[_Unpaired], theirs: list[_Unpaired]) -> list[Item]:
        has_both = bool(ours and theirs)
        difference: defaultdict[date, int] = defaultdict(int)
        for sign, side in ((1, ours), (-1, theirs)):
            for each in side:
                difference[each.day] += sign * each.amount
        ours, theirs = ([each for each in side if difference[each.day]] for side in (ours, theirs))
        # A movement from before the books is posted together with its reversal.
        if offsets := [each for each in ours if each.line == "opening"]:
            list(_pair(offsets, ours, lambda a, b: a.day == b.day and a.amount == -b.amount))

        for amount, booked, row in _pair(ours, theirs, _same):
            self._settled(amount, booked, row)
        for amount, booked, undoing in _pair(ours, ours, _undoes):
            self._between(amount, booked.day, undoing.day, Reason.NOT_YET_REPORTED, booked)
        for amount, booked, row in _pair(ours, theirs, _alike):
            self._settled(amount, booked, row)
        for amount, row, undoing in _pair(theirs, theirs, _undoes):
            is_debit = row.line == RowKind.CAPTURE and self._never_came_in()
            reason = Reason.BANK_DEBIT if is_debit else self._why_unbooked(row)
            self._between(-amount, row.day, undoing.day, reason, row, undoing)

        ours, theirs = ([each for each in side if each.amount] for side in (ours, theirs))
        left = sum([each.amount for each in ours]) - sum([each.amount for each in theirs])
        if has_both and (ours or theirs) and abs(left) <= self._rounding():
            self._same_net(ours, theirs)
            return self.items
        for booked in ours:
            self._only_ours(booked)
        for row in theirs:
            self._only_theirs(row)
        return self.items

    def _add(
        self, amount: int, since: date, until: date | None, reason: Reason, *about: _Unpaired
    ) -> Item:
        where = (self.account, self.currency)
        item = Item(*where, amount, since, until, reason, about[0].line, self.ref, _keys(*about))
        self.items.append(item)
        return item

    def _between(
        self, amount: int, ours: date, theirs: date | None, reason: Reason, *about: _Unpaired
    ) -> None:
        """The ledger has `amount` from one day, and the provider from another or not at all."""
        if theirs is None or ours < theirs:
            self._add(amount, ours, theirs, reason, *about)
        elif theirs < ours:
            self._add(-amount, theirs, ours, reason, *about)

    def _settled(self, amount: int, booked: _Unpaired, row: _Unpaired) -> None:
        if row.day < booked.day and booked.line == RowKind.CAPTURE and self._debit():
            self._between(amount, booked.day, row.day, Reason.BANK_DEBIT, row)
            return
        at = self._listed_at(amount, booked)
        if row.row and (self.terms.dated_by is Source.SETTLEMENT or row.day < booked.day):
            at = moment(row.row)  # no movement is later than its row
        day = self._true_day(amount, booked, at, row)
        self._between(amount, day, row.day, Reason.NOT_YET_REPORTED, row)

    def _listed_at(self, amount: int, booked: _Unpaired) -> int | None:
        """When the provider's list of payments says that this movement was made."""
        if self.terms.dated_by is not Source.PAYMENTS:
            return None
        listed = [
            row
            for row in self.rows.get(Source.PAYMENTS, ())
            if (row.kind, amount_of(row), currency_of(row)) == (booked.line, amount, self.currency)
        ]
        day_of = self.terms.calendar.day_of
        nearest = min(listed, key=lambda row: abs(day_of(row.at) - booked.day), default=None)
        return moment(nearest) if nearest else None

    def _true_day(self, amount: int, booked: _Unpaired, at: int | None, *rows: _Unpaired) -> date:
        """The provider's day for the movement. Where ours is another, that is an item."""
        day_of = self.terms.calendar.day_of
        if at is None or day_of(at - BOOKING_LAG) <= booked.day <= day_of(at + BOOKING_LAG):
            return booked.day
        is_near = abs(day_of(at) - booked.day).days == 1
        reason = Reason.NEXT_DAY if is_near else Reason.MISDATED
        self._between(amount, booked.day, day_of(at), reason, booked, *rows)
        return day_of(at)

    def _same_net(self, ours: list[_Unpaired], theirs: list[_Unpaired]) -> None:
        """The same money in other pieces, such as a capture less a refund for a smaller capture."""
        moved = [(each.amount, each) for each in ours] + [(-each.amount, each) for each in theirs]
        last = max([each.day for _, each in moved])
        for amount, each in moved:
            self._between(amount, each.day, last, Reason.NOT_YET_REPORTED, each)
        if left := sum([amount for amount, _ in moved]):
            self._add(left, last, None, Reason.ROUNDING, *ours, *theirs)

    def _rounding(self) -> int:
        """An amount that was worked back from a converted one is only known to within this."""
        rows = self.rows.get(Source.SETTLEMENT, ())
        derived = [row for row in rows if row.label.endswith(DERIVED) and row.gross]
        return sum([max(1, abs(amount_of(row)) // abs(row.gross or 1)) for row in derived])

    def _only_ours(self, booked: _Unpaired) -> None:
        terms, amount = self.terms, booked.amount
        at = self._booked_at(booked)
        # A bank debit has its row from the day it was begun.
        debit = self._debit() if booked.line == RowKind.CAPTURE and amount > 0 else None
        start = debit[0] if debit else at
        if debit and self._is_in_opening(start) and not terms.is_before_books(at):
            self._from_opening(-amount, booked.day, Reason.BANK_DEBIT, booked)
            return
        if debit and self.history:
            at = max(at, self.history.came_in_at)
        reason = Reason.NOT_YET_REPORTED
        if latest := latest_instalment(self.rows.get(Source.SETTLEMENT, ()), booked.line):
            reason = Reason.NOT_IN_REPORT if is_next_overdue(latest, terms) else reason
        elif terms.is_before_books(at) or terms.is_unsettled(
            self.account, self.method, start, at, self.currency
        ):
            reason = Reason.NOT_IN_REPORT
        elif terms.is_unreported(self.method, at, self.currency):
            reason = Reason.NO_REPORT
        day = self._true_day(amount, booked, self._listed_at(amount, booked))
        self._add(amount, day, None, reason, booked)

    def _only_theirs(self, stated: _Unpaired) -> None:
        amount, debit = stated.amount, self._debit()
        is_capture = stated.line == RowKind.CAPTURE
        if is_capture and amount < 0 and self._never_came_in() and self._began_in_opening():
            self._from_opening(amount, stated.day, Reason.BANK_DEBIT, stated)
            return
        if self._made_before_books(stated):
            self._from_opening(amount, stated.day, Reason.NOT_YET_REPORTED, stated)
            return
        reason = self._why_unbooked(stated)
        is_waiting = debit and not self.terms.has_come(debit[0] + LONGEST_BANK_DEBIT)
        if is_capture and debit and is_waiting and amount == debit[1]:
            reason = Reason.BANK_DEBIT
        self._add(-amount, stated.day, None, reason, stated)

    def _why_unbooked(self, stated: _Unpaired) -> Reason:
        is_young = stated.row and self.terms.is_young(moment(stated.row))
        return Reason.NOT_YET_BOOKED if is_young else Reason.NOT_IN_LEDGER

    def _from_opening(self, amount: int, until: date, reason: Reason, about: _Unpaired) -> None:
        opening_day = self.terms.calendar.day_of(self.terms.books_from or 0)
        self._add(amount, opening_day, until, reason, about).in_opening = True

    def _debit(self) -> tuple[int, int] | None:
        """When the payment's bank debit began, and its amount."""
        debit = self.history.pending if self.history else None
        return (debit.at, debit.amount) if debit else None

    def _never_came_in(self) -> bool:
        """Whether there was an attempt that the provider counted at first, and that then failed."""
        if self.history and (
            self.history.pending or self.history.authorization_state is Kind.DECLINED
        ):
            return True
        return any(row.kind == RowKind.DECLINE for row in self.rows.get(Source.PAYMENTS, ()))

    def _is_in_opening(self, at: int) -> bool:
        """Whether the provider's balance on the day the books began counts a debit begun then."""
        return self.terms.dated_by is Source.SETTLEMENT and self.terms.is_before_books(at)

    def _began_in_opening(self) -> bool:
        times = [moment(row) for rows in self.rows.values() for row in rows]
        debit = self._debit()
        return self._is_in_opening(min([debit[0], *times] if debit else times))

    def _movements(self) -> list[tuple[str, int, int]]:
        """Our movements, signed as on the provider's account: the line, amount and time of each."""
        if self.history is None:
            return []
        signed = (
            (RowKind.CAPTURE, 1, self.history.captures),
            (RowKind.REFUND, -1, self.history.refunds),
            (RowKind.DISPUTE, -1, self.history.disputes),
        )
        return [(line, sign * m.amount, m.at) for line, sign, moved in signed for m in moved]

    def _booked_at(self, booked: _Unpaired) -> int:
        calendar = self.terms.calendar
        times = [at for _, _, at in self._movements() if calendar.day_of(at) == booked.day]
        if times:
            return max(times)
        return int(calendar.start_of(booked.day + timedelta(days=1)).timestamp()) - 1

    def _made_before_books(self, stated: _Unpaired) -> bool:
        """Whether a row settles a movement that the opening balance already counts."""
        if self.terms.books_from is None:
            return False
        made_by = moment(stated.row) - BOOKING_LAG if stated.row else 0
        if self.terms.dated_by is Source.SETTLEMENT and not self._is_in_opening(made_by):
            return False
        listed = [
            (row.kind, amount_of(row), moment(row)) for row in self.rows.get(Source.PAYMENTS, ())
        ]
        settled = [
            (row.kind, principal(row)[1], moment(row))
            for row in self.rows.get(Source.SETTLEMENT, ())
        ]

        def are_before(movements: list[tuple[str, int, int]]) -> list[bool]:
            return [
                self.terms.is_before_books(at)
                for line, amount, at in movements
                if (line, amount) == (stated.line, stated.amount)
            ]

        ours, theirs = are_before(self._movements()), are_before(listed)
        # Where the list has all of ours, its dates count, since it may have been corrected.
        made = sum(theirs) if len(theirs) >= len(ours) else max(sum(ours), sum(theirs))
        return made > sum(are_before(settled))
