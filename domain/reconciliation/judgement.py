"""What goes into judging a payment, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec import Struct

from domain.evidence.coverage import BOOKING_LAG, DAY, Coverage, after_business_days
from domain.evidence.reports import Row, Source
from domain.fees import Price
from domain.findings.kinds import Difference
from domain.ledger.calendar import IN_UTC, Calendar
from domain.ledger.facts import Movement
from domain.ledger.history import History
from domain.reconciliation.matching import ReportedMovement

SOURCE_NAMES = {Source.PAYMENTS: "the provider's list", Source.SETTLEMENT: "the settlement report"}
LONGEST_BANK_DEBIT = 21 * DAY


@dataclass(frozen=True)
class RunRules:
    """The time, settings and coverage by which a run judges one connection's payments."""

    now: int
    grace: int
    settlement_days: int
    settlement_days_by_method: Mapping[str, int] = field(default_factory=dict)
    coverage: Mapping[Source, Coverage] = field(default_factory=dict)  # of the connection's sources
    books_from: int | None = None
    prices: tuple[Price, ...] = ()  # of the fee schedule
    dated_by: Source = Source.PAYMENTS  # the source whose rows say when a movement was made
    reports_overdue_after: int = 4 * DAY
    files_alone: bool = False  # no webhook or key tells of the connection's money
    calendar: Calendar = IN_UTC

    def has_come(self, moment: int) -> bool:
        """Rules ask the time only through this, and coverage only through `covers`."""
        return self.now >= moment

    def covers(self, source: Source, account: str, start: int, end: int) -> bool:
        return self.coverage[source].covers(account, start, end)

    def is_young(self, at: int) -> bool:
        return not self.has_come(at + self.grace)

    def is_before_books(self, at: int) -> bool:
        return self.books_from is not None and at < self.books_from

    def is_unsettled(
        self, account: str, method: str | None, start: int, at: int, currency: str | None
    ) -> bool:
        """Whether a movement is overdue, and reports that would have it have been read.

        `start` is earlier than `at` for a bank debit, which has its row from the day it was begun.
        """
        deadline = self._settlement_deadline(method, at, currency)
        coverage = self.coverage.get(Source.SETTLEMENT)
        if coverage is None or self.is_before_books(start) or not self.has_come(deadline + 1):
            return False
        listed = coverage.lists_all(account, start, at + BOOKING_LAG)
        return listed or self.covers(Source.SETTLEMENT, account, start, deadline)

    def is_unreported(self, method: str | None, at: int, currency: str | None = None) -> bool:
        """Whether a report of this movement should have been read by now."""
        deadline = self._settlement_deadline(method, at, currency)
        return self.has_come(max(deadline, at + self.reports_overdue_after) + 1)

    def _settlement_deadline(self, method: str | None, at: int, currency: str | None) -> int:
        days = self.settlement_days_by_method.get(method or "", self.settlement_days)
        return max(after_business_days(at, days, currency), at + self.grace)


class TracedRules(RunRules):
    """Notes when an answer is one that time, or a further report, may change."""

    may_change = False

    def has_come(self, moment: int) -> bool:
        return self._noted(super().has_come(moment))

    def covers(self, source: Source, account: str, start: int, end: int) -> bool:
        return self._noted(super().covers(source, account, start, end))

    def _noted(self, answer: bool) -> bool:
        self.may_change |= not answer
        return answer


class BookedPayment(Struct, gc=False):
    history: History
    account: str = ""
    method: str | None = None


class Discrepancy(Struct, gc=False):
    """One movement that the sides state differently, or that one of them lacks."""

    figure: str
    source: Source
    ours: Movement | None
    theirs: ReportedMovement | None

    @property
    def row(self) -> Row | None:
        return self.theirs.row if self.theirs else None

    @property
    def change(self) -> int:
        """What would make our figure the provider's."""
        return (self.theirs.amount if self.theirs else 0) - (self.ours.amount if self.ours else 0)


@dataclass
class Judgement:
    differences: list[Difference] = field(default_factory=list)
    settled: bool = False  # the settlement report has a row for every credit in the ledger
    waiting: bool = False  # a source has yet to show something, so the next run looks again
    lacking: list[Row] = field(default_factory=list)  # rows that healing may take in
    discrepancies: list[Discrepancy] = field(default_factory=list)  # what a correction may take
    conflicting: bool = False  # the sides state something differently: never healed
