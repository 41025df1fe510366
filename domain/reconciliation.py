"""Judge one payment: our history against what each source says of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from msgspec import Struct, structs

from domain.coverage import DAY, Coverage, after_business_days
from domain.facts import Kind
from domain.findings import LOCAL_AHEAD, REMOTE_AHEAD, Difference, FindingKind
from domain.history import History, Movement, total
from domain.matching import Leftovers, Stated, pair_off, sum_of
from domain.reports import Row, RowKind, Source
from domain.statement import Statement, amount_of, currency_of, moment, statement

# A provider books a movement a little after it tells us, perhaps past the end of a report.
_BOOKING_LAG = 15 * 60
_LONGEST_BANK_DEBIT = 21 * DAY
_NAMES = {Source.PAYMENTS: "the provider's list", Source.SETTLEMENT: "the settlement report"}


@dataclass(frozen=True)
class Terms:
    """What a run holds for all payments of one connection."""

    now: int
    grace: int
    settlement_days: int
    settlement_days_by_method: Mapping[str, int] = field(default_factory=dict)
    coverage: Mapping[Source, Coverage] = field(default_factory=dict)  # of the sources it has
    books_from: int | None = None
    max_fee: tuple[int, int] | None = None  # fixed minor units, and basis points

    def is_young(self, at: int) -> bool:
        return self.now - at < self.grace

    def is_before_books(self, at: int) -> bool:
        return self.books_from is not None and at < self.books_from


class Ours(Struct, gc=False):
    past: History
    account: str = ""
    method: str | None = None


@dataclass
class Judgement:
    differences: list[Difference] = field(default_factory=list)
    settled: bool = False  # source B has a row for every capture of ours
    waiting: bool = False  # a source has yet to show something, so the next run looks again
    lacking: list[Row] = field(default_factory=list)  # rows that healing may take in
    conflicting: bool = False  # the sides state something differently: never healed


def judge(ours: Ours | None, rows: Mapping[Source, list[Row]], terms: Terms) -> Judgement:
    said = {source: statement(rows.get(source, [])) for source in terms.coverage}
    judgement = Judgement()
    if Source.SETTLEMENT in said:
        judgement.differences += _fee_faults(said[Source.SETTLEMENT].rows, terms)
    past = ours.past if ours else None
    if ours is None or past is None or not (past.ending or past.refunds or past.pre_opening):
        _judge_unknown(judgement, said, terms)
        return judgement
    if len(said) == len(Source):
        _date_totals(said[Source.PAYMENTS], said[Source.SETTLEMENT])
    for source, theirs in said.items():
        _Comparison(judgement, ours, source, theirs, terms).run()
    return judgement


def _judge_unknown(judgement: Judgement, said: dict[Source, Statement], terms: Terms) -> None:
    dates = [moment(row) for theirs in said.values() for row in theirs.rows]
    for source, theirs in said.items():
        moved = [each for each in theirs.movements if not terms.is_before_books(each.at)]
        if source is Source.SETTLEMENT and dates and terms.is_before_books(min(dates)):
            moved = [each for each in moved if each.row.kind != RowKind.CAPTURE]
        held = theirs.authorization
        if held and (theirs.void or terms.is_before_books(moment(held))):
            held = None
        if not moved and not held:
            continue
        first = min([each.row for each in moved] + ([held] if held else []), key=moment)
        if terms.is_young(moment(first)):
            kind = FindingKind.IN_FLIGHT
        elif source is Source.PAYMENTS or sum_of(theirs.captures) > 0:
            kind = FindingKind.MISSING_LOCALLY
        else:
            kind = FindingKind.UNKNOWN_REMOTE_ROW
        amount = sum_of(theirs.captures) or theirs.net or amount_of(first)
        detail = f"only {_NAMES[source]} knows this payment, for {amount}"
        judgement.differences.append(
            Difference(kind, detail, currency_of(first), None, amount, REMOTE_AHEAD)
        )
        judgement.lacking = _distinct_lacking(said)
        return


def _distinct_lacking(said: dict[Source, Statement]) -> list[Row]:
    """Both sources list the same money, so each kind of movement is taken from one of them."""
    listed = said.get(Source.PAYMENTS) or statement([])
    settled = said.get(Source.SETTLEMENT) or statement([])
    moved = (
        (listed.captures or settled.captures)
        + (listed.refunds or settled.refunds)
        + (listed.disputes or settled.disputes)
    )
    return [row for row in (listed.authorization, listed.void) if row] + [s.row for s in moved]


def _date_totals(listed: Statement, settled: Statement) -> None:
    """A snapshot does not say when its total was reached, but balance rows that add up to it do."""
    if len(listed.captures) == 1 and listed.captures[0].row.kind == RowKind.CAPTURE_TOTAL:
        snapshot = listed.captures[0]
        if sum_of(settled.captures) == snapshot.amount and all(
            each.amount > 0 for each in settled.captures
        ):
            listed.captures = [
                structs.replace(each, row=snapshot.row) for each in settled.captures
            ]


def _fee_faults(rows: list[Row], terms: Terms) -> list[Difference]:
    faults = []
    for row in rows:
        gross, fee, net = row.gross or 0, row.fee or 0, row.net or 0
        rounding = 1 if row.rate else 0
        if abs(gross - fee - net) > rounding:
            detail = f"{row.label} row: gross {gross} less fees {fee} is not its net {net}"
            faults.append(
                Difference(FindingKind.FEE_GROSS_NET, detail, row.net_currency, gross - fee, net)
            )
        elif terms.max_fee and row.kind == RowKind.CAPTURE and gross > 0:
            fixed, basis_points = terms.max_fee
            most = fixed - (-gross * basis_points // 10_000)
            if fee > most:
                detail = f"the fee of {fee} on {gross} passes the schedule's {most}"
                faults.append(
                    Difference(FindingKind.FEE_GROSS_NET, detail, row.net_currency, most, fee)
                )
    return faults


@dataclass
class _Comparison:
    """One known payment against one source."""

    judgement: Judgement
    ours: Ours
    source: Source
    theirs: Statement
    terms: Terms

    def run(self) -> None:
        past, theirs = self.ours.past, self.theirs
        if not self._same_currency():
            return
        if self.source is Source.PAYMENTS:
            if not theirs.rows:
                self._absent_from_list()
                return
            self._compare_authorization()
        self._leave_out_what_is_not_money()
        captured, refunded = total(past.captures), total(past.refunds)
        mixed = sum_of(theirs.captures) - captured
        if mixed and mixed == sum_of(theirs.refunds) - refunded and past.captures and theirs.captures:
            self._different_mix(captured)
        else:
            self._compare("captured", past.captures, theirs.captures, past.authorized)
            self._compare("refunded", past.refunds, theirs.refunds, captured)
        if self.source is Source.SETTLEMENT or not self._is_snapshot():
            self._compare("disputed", past.disputes, theirs.disputes, None)

    def _report(
        self, kind: FindingKind, detail: str, ours: int, theirs: int | None, way: str | None = None
    ) -> None:
        difference = Difference(kind, detail, self.ours.past.currency, ours, theirs, way)
        self.judgement.differences.append(difference)

    def _conflict(self, kind: FindingKind, detail: str, ours: int, theirs: int) -> None:
        self.judgement.conflicting = True
        self._report(kind, detail, ours, theirs)

    def _is_snapshot(self) -> bool:
        """Snapshots of a charge say nothing of its disputes."""
        return any(row.kind == RowKind.CAPTURE_TOTAL for row in self.theirs.rows)

    def _same_currency(self) -> bool:
        past = self.ours.past
        for row in self.theirs.rows:
            if currency_of(row) in (None, past.currency) or row.kind == RowKind.DECLINE:
                continue
            if self.source is Source.SETTLEMENT:
                self.judgement.settled = bool(self.theirs.captures)
            if row.currency:  # without it, this is settlement in another currency
                detail = f"ours is in {past.currency}; {_NAMES[self.source]} has {row.currency}"
                ours = total(past.captures) or past.authorized
                self._conflict(FindingKind.CURRENCY_MISMATCH, detail, ours, abs(amount_of(row)))
            return False
        return True

    def _absent_from_list(self) -> None:
        past = self.ours.past
        dates = [m.at for m in past.captures + past.refunds + past.disputes if not m.implied]
        if past.authorized_at is not None:
            dates.append(past.authorized_at)
        self.judgement.waiting |= any(not self.terms.is_before_books(at) for at in dates)
        kinds = {self._absence(Movement(0, at), FindingKind.MISSING_REMOTELY) for at in dates}
        for kind in (FindingKind.MISSING_REMOTELY, FindingKind.IN_FLIGHT):
            if kind in kinds:
                amount = total(past.captures) or past.authorized or -total(past.refunds)
                detail = f"{_NAMES[self.source]} lacks this payment, of {amount}"
                self._report(kind, detail, amount, None, LOCAL_AHEAD)
                return

    def _compare_authorization(self) -> None:
        past, held, void = self.ours.past, self.theirs.authorization, self.theirs.void
        if held is None:
            declined = all(row.kind == RowKind.DECLINE for row in self.theirs.rows)
            if declined and past.ending is Kind.AUTHORIZED and not past.captures:
                self._state_differs("authorized", "declined", past.authorized_at, LOCAL_AHEAD)
        elif past.authorized_at is None:
            if not self.terms.is_before_books(moment(held)):
                self.judgement.lacking.append(held)
                if not void and not self.theirs.captures:
                    self._state_differs(past.ending, "authorized", moment(held), REMOTE_AHEAD)
        elif amount_of(held) not in past.authorizations:
            detail = f"authorized: ours {past.authorized}, {_NAMES[self.source]} {amount_of(held)}"
            self._conflict(FindingKind.AMOUNT_MISMATCH, detail, past.authorized, amount_of(held))
        elif void and past.ending is Kind.AUTHORIZED and not self.theirs.captures:
            self.judgement.lacking.append(void)
            if not past.captures:
                self._state_differs("authorized", "voided", moment(void), REMOTE_AHEAD)

    def _state_differs(self, ours: str | None, theirs: str, at: int | None, way: str) -> None:
        young = at is not None and self.terms.is_young(at)
        kind = FindingKind.IN_FLIGHT if young else FindingKind.STATUS_MISMATCH
        detail = f"ours is {ours or 'unknown'}; {_NAMES[self.source]} has it {theirs}"
        self.judgement.differences.append(
            Difference(kind, detail, self.ours.past.currency, direction=way)
        )

    def _leave_out_what_is_not_money(self) -> None:
        """A released hold that is listed as a refund, and a bank debit that has not come in."""
        past, theirs = self.ours.past, self.theirs
        released = past.released or past.authorized - total(past.captures)
        surplus = sum_of(theirs.refunds) - total(past.refunds)
        if released > 0 and surplus >= released and (past.released or theirs.void):
            release = next((s for s in theirs.refunds if s.amount == released), theirs.refunds[0])
            rest = structs.replace(release, amount=release.amount - released)
            theirs.refunds = [s for s in [*theirs.refunds, rest] if s is not release and s.amount]
            if past.released and sum_of(theirs.captures) - released == total(past.captures):
                theirs.captures.append(structs.replace(release, amount=-released))
        debit = past.pending
        if debit and not past.captures and self.source is Source.SETTLEMENT:
            waiting = self.terms.now - debit.at < _LONGEST_BANK_DEBIT
            self.judgement.waiting |= waiting and past.ending is Kind.PENDING
            if waiting or past.ending is not Kind.PENDING:
                theirs.captures = [s for s in theirs.captures if abs(s.amount) != debit.amount]

    def _different_mix(self, captured: int) -> None:
        self.judgement.settled |= self.source is Source.SETTLEMENT
        theirs = sum_of(self.theirs.captures)
        detail = f"the same net, but captured: ours {captured}, {_NAMES[self.source]} {theirs}"
        self._report(FindingKind.PARTIAL_STATE_DIVERGENCE, detail, captured, theirs)

    def _compare(
        self, figure: str, ours: list[Movement], theirs: list[Stated], ceiling: int | None
    ) -> None:
        left = self._leftovers(ours, theirs, ceiling)
        in_settlement = self.source is Source.SETTLEMENT
        if in_settlement and figure == "captured":
            self.judgement.settled = total(left.ours) <= 0
        for movement, stated in left.conflicts:
            gross = in_settlement and figure == "captured"
            kind = FindingKind.FEE_GROSS_NET if gross else FindingKind.AMOUNT_MISMATCH
            detail = f"{figure}: ours {movement.amount}, {_NAMES[self.source]} {stated.amount}"
            self._conflict(kind, detail, movement.amount, stated.amount)
        if figure == "captured" and self._charged_twice(theirs, left):
            return
        first_capture = figure == "captured" and not (ours and theirs)
        kind = FindingKind.STATUS_MISMATCH if first_capture else FindingKind.AMOUNT_MISMATCH
        self._we_lack(figure, total(ours), left.theirs, kind)
        self._they_lack(figure, total(ours), left.ours, kind)

    def _leftovers(
        self, ours: list[Movement], theirs: list[Stated], ceiling: int | None
    ) -> Leftovers:
        if total(ours) == sum_of(theirs):
            return Leftovers([], [], [])
        if theirs and self._is_snapshot():
            # A snapshot cannot hold what happened after it was taken.
            covers = self.terms.coverage[self.source].covers
            seen = [m for m in ours if covers(self.ours.account, m.at, m.at)]
            if seen and total(seen) == sum_of(theirs):
                self.judgement.waiting = True
                return Leftovers([], [], [])
        return pair_off(ours, theirs, None if self.ours.past.pre_opening else ceiling)

    def _charged_twice(self, theirs: list[Stated], left: Leftovers) -> bool:
        past = self.ours.past
        charges = [each for each in theirs if each.amount > 0]
        twice = len(charges) > len({each.amount for each in charges}) and not past.pre_opening
        if not twice or not past.authorized or sum_of(theirs) <= past.authorized or left.conflicts:
            return False
        detail = f"{_NAMES[self.source]} has {sum_of(theirs)} charged in {len(charges)} charges"
        self._conflict(FindingKind.DUPLICATE_REMOTE, detail, past.authorized, sum_of(theirs))
        return True

    def _we_lack(self, figure: str, ours: int, theirs: list[Stated], kind: FindingKind) -> None:
        theirs = [each for each in theirs if not self.terms.is_before_books(each.at)]
        if not sum_of(theirs):
            return
        # Both sources list the same money, so it is taken from the first that has it.
        if not any(row.kind.startswith(theirs[0].row.kind) for row in self.judgement.lacking):
            self.judgement.lacking += [each.row for each in theirs]
        overdue = sum_of([each for each in theirs if not self.terms.is_young(each.at)])
        stated = ours + (overdue or sum_of(theirs))
        detail = f"{figure}: ours {ours}, {_NAMES[self.source]} {stated}"
        self._report(kind if overdue else FindingKind.IN_FLIGHT, detail, ours, stated, REMOTE_AHEAD)

    def _they_lack(self, figure: str, ours: int, lacked: list[Movement], kind: FindingKind) -> None:
        lacked = [m for m in lacked if not self.terms.is_before_books(m.at)]
        if not total(lacked):
            return
        self.judgement.waiting = True
        absence: Callable[[Movement, FindingKind], FindingKind | None] = self._absence
        if self.source is Source.SETTLEMENT:
            absence, kind = self._unsettled, FindingKind.UNSETTLED_PAST_SLA
        for found in (kind, FindingKind.IN_FLIGHT):
            if amount := total([m for m in lacked if absence(m, kind) is found]):
                detail = f"{figure}: ours {ours}, {_NAMES[self.source]} {ours - amount}"
                self._report(found, detail, ours, ours - amount, LOCAL_AHEAD)
                return

    def _absence(self, movement: Movement, kind: FindingKind) -> FindingKind | None:
        """What it means that the provider's list lacks a movement of ours, if anything."""
        covers, at = self.terms.coverage[self.source].covers, movement.at
        if self.terms.is_before_books(at) or not covers(self.ours.account, at, at):
            return None
        if self.terms.is_young(at):
            return FindingKind.IN_FLIGHT
        lag = self.terms.grace if movement.implied else _BOOKING_LAG
        return kind if covers(self.ours.account, at, at + lag) else None

    def _unsettled(self, movement: Movement, kind: FindingKind) -> FindingKind | None:
        terms, account, debit = self.terms, self.ours.account, self.ours.past.pending
        days = terms.settlement_days_by_method.get(self.ours.method or "", terms.settlement_days)
        deadline = max(after_business_days(movement.at, days), movement.at + terms.grace)
        # A bank debit has its row from the day it was begun.
        start = debit.at if debit and movement in self.ours.past.captures else movement.at
        if terms.now <= deadline or terms.is_before_books(start):
            return None
        coverage = terms.coverage[self.source]
        listed = coverage.lists_all(account, start, movement.at + _BOOKING_LAG)
        return kind if listed or coverage.covers(account, start, deadline) else None
