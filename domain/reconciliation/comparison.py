"""Compare one booked payment with its rows in one source.

"Ours" is the ledger's side, and "theirs" is the source's.
"""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec import structs

from domain.evidence.coverage import BOOKING_LAG
from domain.evidence.reported_movements import ReportedPayment, amount_of, currency_of, moment
from domain.evidence.reports import TOTAL_KINDS, Row, RowKind, Source
from domain.findings.kinds import LOCAL_AHEAD, REMOTE_AHEAD, Difference, FindingKind
from domain.ledger.facts import Kind, Movement
from domain.ledger.history import total
from domain.ledger.position import position_of
from domain.money import shown, with_currency
from domain.reconciliation.integrity import in_suspense
from domain.reconciliation.judgement import (
    LONGEST_BANK_DEBIT,
    SOURCE_NAMES,
    BookedPayment,
    Discrepancy,
    Judgement,
    RunRules,
)
from domain.reconciliation.matching import Leftovers, ReportedMovement, pair_off, sum_of


@dataclass
class Comparison:
    """One known payment against one source."""

    judgement: Judgement
    ours: BookedPayment
    source: Source
    theirs: ReportedPayment
    rules: RunRules

    def run(self) -> None:
        history, theirs = self.ours.history, self.theirs
        if not self._same_currency():
            return
        if self.source is Source.PAYMENTS:
            if not theirs.rows:
                self._absent_from_list()
                return
            self._compare_authorization()
        if theirs.refunds or history.refunds or history.pending:
            self._leave_out_what_is_not_money()
        captured, refunded = total(history.captures), total(history.refunds)
        mixed = sum_of(theirs.captures) - captured
        has_same_net = mixed == sum_of(theirs.refunds) - refunded
        if mixed and has_same_net and history.captures and theirs.captures:
            self._different_mix(captured)
        else:
            self._compare("captured", history.captures, theirs.captures, history.authorized)
            self._compare("refunded", history.refunds, theirs.refunds, captured)
        is_disputed = history.disputes or theirs.disputes
        if is_disputed and (self.source is Source.SETTLEMENT or not self._is_snapshot()):
            self._compare("disputed", history.disputes, theirs.disputes, None)

    def _sides(self, figure: str, ours: int, theirs: int) -> str:
        code, name = self.ours.history.currency, SOURCE_NAMES[self.source]
        return f"{figure}: ours {shown(ours, code)}, {name} {shown(theirs, code)}"

    def _report(
        self, kind: FindingKind, detail: str, ours: int, theirs: int | None, direction: str | None
    ) -> None:
        difference = Difference(kind, detail, self.ours.history.currency, ours, theirs, direction)
        self.judgement.differences.append(difference)

    def _conflict(self, kind: FindingKind, detail: str, ours: int, theirs: int | None) -> None:
        self.judgement.conflicting = True
        self._report(kind, detail, ours, theirs, direction=None)

    def _add_discrepancies(self, figure: str, left: Leftovers) -> None:
        pairs = [
            *left.conflicts,
            *((m, None) for m in left.ours),
            *((None, s) for s in left.theirs),
        ]
        self.judgement.discrepancies += [Discrepancy(figure, self.source, *pair) for pair in pairs]

    def _covers(self, start: int, end: int) -> bool:
        return self.rules.covers(self.source, self.ours.account, start, end)

    def _is_snapshot(self) -> bool:
        """Snapshots of a charge say nothing of its disputes."""
        return any(row.kind == RowKind.CAPTURE_TOTAL for row in self.theirs.rows)

    def _same_currency(self) -> bool:
        history = self.ours.history
        for row in self.theirs.rows:
            if currency_of(row) in (None, history.currency) or row.kind == RowKind.DECLINE:
                continue
            if self.source is Source.SETTLEMENT:
                self.judgement.settled = bool(self.theirs.captures)
            if row.currency:  # without it, this is settlement in another currency
                theirs = with_currency(abs(amount_of(row)), row.currency)
                detail = f"ours is in {history.currency}; {SOURCE_NAMES[self.source]} has {theirs}"
                ours = total(history.captures) or history.authorized
                self._conflict(FindingKind.CURRENCY_MISMATCH, detail, ours, None)
            return False
        return True

    def _absent_from_list(self) -> None:
        history = self.ours.history
        dates = [m.at for m in history.movements() if not m.implied]
        if history.authorized_at is not None:
            dates.append(history.authorized_at)
        self.judgement.waiting |= any(not self.rules.is_before_books(at) for at in dates)
        kinds = {self._absence(Movement(0, at), FindingKind.MISSING_REMOTELY) for at in dates}
        for kind in (FindingKind.MISSING_REMOTELY, FindingKind.IN_FLIGHT):
            if kind in kinds:
                amount = total(history.captures) or history.authorized or -total(history.refunds)
                size = shown(amount, history.currency)
                detail = f"{SOURCE_NAMES[self.source]} lacks this payment, of {size}"
                self._report(kind, detail, amount, None, LOCAL_AHEAD)
                return

    def _compare_authorization(self) -> None:
        history, held, void = self.ours.history, self.theirs.authorizations, self.theirs.void
        totals = history.authorizations
        explained = {*totals, *(abs(one - other) for one in totals for other in totals)}
        stray = next((amount_of(row) for row in held if amount_of(row) not in explained), None)
        if not held:
            declined = all(row.kind == RowKind.DECLINE for row in self.theirs.rows)
            if declined and history.authorization_state is Kind.AUTHORIZED and not history.captures:
                self._state_differs("authorized", "declined", history.authorized_at, LOCAL_AHEAD)
        elif history.authorized_at is None:
            if not self.rules.is_before_books(moment(held[0])):
                self.judgement.lacking += held
                if not void and not self.theirs.captures:
                    self._state_differs(
                        history.authorization_state, "authorized", moment(held[0]), REMOTE_AHEAD
                    )
        elif stray is not None:
            detail = self._sides("authorized", history.authorized, stray)
            self._conflict(FindingKind.AMOUNT_MISMATCH, detail, history.authorized, stray)
            if len(held) == 1:  # a further row may be a total, or the size of a change
                sides = Movement(history.authorized, 0), ReportedMovement(stray, 0, held[0])
                self._add_discrepancies("authorized", Leftovers([], [], [sides]))
        elif void and history.authorization_state is Kind.AUTHORIZED and not self.theirs.captures:
            self.judgement.lacking.append(void)
            if not history.captures:
                self._state_differs("authorized", "voided", moment(void), REMOTE_AHEAD)

    def _state_differs(self, ours: str | None, theirs: str, at: int | None, direction: str) -> None:
        young = at is not None and self.rules.is_young(at)
        kind = FindingKind.IN_FLIGHT if young else FindingKind.STATUS_MISMATCH
        detail = f"ours is {ours or 'unknown'}; {SOURCE_NAMES[self.source]} has it {theirs}"
        self.judgement.differences.append(
            Difference(kind, detail, self.ours.history.currency, direction=direction)
        )

    def _leave_out_what_is_not_money(self) -> None:
        """A released hold listed as a refund, and a refund or bank debit that still waits."""
        history, theirs = self.ours.history, self.theirs
        released = history.released or history.authorized - total(history.captures)
        surplus = sum_of(theirs.refunds) - total(history.refunds)
        credited = sum_of(theirs.captures) - released == total(history.captures)
        # The balance is only debited a release if it was credited the whole hold.
        may_list_it = history.released and (credited or self.source is Source.PAYMENTS)
        if released > 0 and surplus >= released and (may_list_it or theirs.void):
            release = next((s for s in theirs.refunds if s.amount == released), theirs.refunds[0])
            rest = structs.replace(release, amount=release.amount - released)
            theirs.refunds = [s for s in [*theirs.refunds, rest] if s is not release and s.amount]
            if history.released and credited:
                theirs.captures.append(structs.replace(release, amount=-released))
        surplus = sum_of(theirs.refunds) - total(history.refunds)
        if surplus == history.refunds_waiting > 0 and theirs.refunds:
            last = theirs.refunds[-1]
            if last.row.kind == RowKind.REFUND_TOTAL:
                theirs.refunds[-1] = structs.replace(last, amount=last.amount - surplus)
        if surplus < 0 and self._is_snapshot():
            # A running total of ours may count a refund that waits. Its own record would say so.
            waiting_refunds = [r for r in theirs.rows if r.kind == RowKind.REFUND and not r.amount]
            self.judgement.lacking += waiting_refunds
        debit = history.pending
        if debit and not history.captures and self.source is Source.SETTLEMENT:
            waiting = not self.rules.has_come(debit.at + LONGEST_BANK_DEBIT)
            self.judgement.waiting |= waiting and history.authorization_state is Kind.PENDING
            if waiting or history.authorization_state is not Kind.PENDING:
                theirs.captures = [s for s in theirs.captures if abs(s.amount) != debit.amount]

    def _different_mix(self, captured: int) -> None:
        self.judgement.settled |= self.source is Source.SETTLEMENT
        history, theirs = self.ours.history, sum_of(self.theirs.captures)
        detail = self._sides("the same net, but captured", captured, theirs)
        self._report(FindingKind.PARTIAL_STATE_DIVERGENCE, detail, captured, theirs, direction=None)
        self._add_discrepancies("captured", pair_off(history.captures, self.theirs.captures, None))
        self._add_discrepancies("refunded", pair_off(history.refunds, self.theirs.refunds, None))

    def _compare(
        self, figure: str, ours: list[Movement], theirs: list[ReportedMovement], ceiling: int | None
    ) -> None:
        if figure != "captured" and total(ours) == sum_of(theirs):
            return
        in_settlement = self.source is Source.SETTLEMENT
        left = self._leftovers(ours, theirs, ceiling)
        if in_settlement and figure == "captured":
            self.judgement.settled = total(left.ours) <= 0
        elif in_settlement and total(left.ours) < 0:  # money that came back is a credit too
            self.judgement.settled = False
        for movement, stated in left.conflicts:
            gross = in_settlement and figure == "captured"
            kind = FindingKind.FEE_GROSS_NET if gross else FindingKind.AMOUNT_MISMATCH
            detail = self._sides(figure, movement.amount, stated.amount)
            self._conflict(kind, detail, movement.amount, stated.amount)
        if left.conflicts:
            self._add_discrepancies(figure, Leftovers([], [], left.conflicts))
        elif figure == "captured" and len(theirs) > 1 and self._charged_twice(theirs):
            self._add_discrepancies(figure, Leftovers([], left.theirs, []))
            return
        if not (left.ours or left.theirs):
            return
        first_capture = figure == "captured" and not (ours and theirs)
        kind = FindingKind.STATUS_MISMATCH if first_capture else FindingKind.AMOUNT_MISMATCH
        we_lack = self._we_lack(figure, ours, left.theirs, kind)
        they_lack = self._they_lack(figure, total(ours), left.ours, kind)
        # It may be one movement under two references, which healing would book twice.
        self.judgement.conflicting |= we_lack and they_lack

    def _leftovers(
        self, ours: list[Movement], theirs: list[ReportedMovement], ceiling: int | None
    ) -> Leftovers:
        if total(ours) == sum_of(theirs):
            return Leftovers([], [], [])
        if theirs and self._is_snapshot():
            # A snapshot cannot hold what happened after it was taken.
            seen = [m for m in ours if self._covers(m.at, m.at)]
            if seen and total(seen) == sum_of(theirs):
                self.judgement.waiting = True
                return Leftovers([], [], [])
            if ours and len(theirs) == 1 and theirs[0].row.kind in TOTAL_KINDS:
                return Leftovers([], [], [(Movement(total(ours), ours[-1].at), theirs[0])])
        return pair_off(ours, theirs, None if self.ours.history.pre_opening else ceiling)

    def _charged_twice(self, theirs: list[ReportedMovement]) -> bool:
        history = self.ours.history
        charges = [each for each in theirs if each.amount > 0]
        twice = len(charges) > len({each.amount for each in charges}) and not history.pre_opening
        is_over = history.authorized and sum_of(theirs) > history.authorized
        if not (twice and is_over):
            return False
        if sum_of(theirs) == total(history.captures) and not in_suspense(position_of(history)):
            return False  # the second charge is booked, and has been given back
        detail = self._sides(f"charged {len(charges)} times", history.authorized, sum_of(theirs))
        self._conflict(FindingKind.DUPLICATE_REMOTE, detail, history.authorized, sum_of(theirs))
        return True

    def _we_lack(
        self, figure: str, booked: list[Movement], theirs: list[ReportedMovement], kind: FindingKind
    ) -> bool:
        theirs = [each for each in theirs if not self.rules.is_before_books(each.at)]
        if not sum_of(theirs):
            return False
        # Both sources list the same money, so it is taken from the first that has it.
        if not any(row.kind.startswith(theirs[0].row.kind) for row in self.judgement.lacking):
            self.judgement.lacking += [_without_reused_ref(booked, each) for each in theirs]
        ours = total(booked)
        old = [each for each in theirs if not self.rules.is_young(each.at)]
        overdue = sum_of(old)
        self._add_discrepancies(figure, Leftovers([], old if overdue else theirs, []))
        stated = ours + (overdue or sum_of(theirs))
        detail = self._sides(figure, ours, stated)
        self._report(kind if overdue else FindingKind.IN_FLIGHT, detail, ours, stated, REMOTE_AHEAD)
        return True

    def _they_lack(self, figure: str, ours: int, lacked: list[Movement], kind: FindingKind) -> bool:
        lacked = [m for m in lacked if not self.rules.is_before_books(m.at)]
        if not total(lacked):
            return False
        self.judgement.waiting = True
        absence: Callable[[Movement, FindingKind], FindingKind | None] = self._absence
        if self.source is Source.SETTLEMENT:
            absence, kind = self._unsettled, FindingKind.UNSETTLED_PAST_SLA
        for found in (kind, FindingKind.IN_FLIGHT):
            if amount := total(absent := [m for m in lacked if absence(m, kind) is found]):
                if found is kind and self.source is Source.PAYMENTS:  # else it may be on its way
                    self._add_discrepancies(figure, Leftovers(absent, [], []))
                detail = self._sides(figure, ours, ours - amount)
                self._report(found, detail, ours, ours - amount, LOCAL_AHEAD)
                return True
        return False

    def _absence(self, movement: Movement, kind: FindingKind) -> FindingKind | None:
        """What it means that the provider's list lacks a movement of ours, if anything."""
        at = movement.at
        if self.rules.is_before_books(at) or not self._covers(at, at):
            return None
        if self.rules.is_young(at):
            return FindingKind.IN_FLIGHT
        lag = self.rules.grace if movement.implied else BOOKING_LAG
        return kind if self._covers(at, at + lag) else None

    def _unsettled(self, movement: Movement, kind: FindingKind) -> FindingKind | None:
        ours, debit = self.ours, self.ours.history.pending
        start = at = movement.at
        if debit and movement in ours.history.captures:
            start, at = debit.at, max(at, ours.history.came_in_at)
        currency = ours.history.currency
        is_unsettled = self.rules.is_unsettled(ours.account, ours.method, start, at, currency)
        return kind if is_unsettled else None


def _without_reused_ref(booked: list[Movement], lacked: ReportedMovement) -> Row:
    """A capture retried after a failure may reuse its reference, so the row goes without it."""
    row = lacked.row
    if any(m.ref == row.movement_ref and m.amount * lacked.amount > 0 for m in booked):
        return structs.replace(row, movement_ref=None)
    return row
