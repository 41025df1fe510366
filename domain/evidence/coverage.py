"""Which spans of time a source covers, and the business days that deadlines count."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec import structs

from domain.business_days import business_days_after
from domain.evidence.reports import Period

DAY = 86_400
# A provider books a movement a little after its webhook, perhaps past the end of a report.
BOOKING_LAG = 15 * 60


@dataclass
class Span:
    start: int
    end: int
    last_batch: int | None


@dataclass(frozen=True)
class Gap:
    account: str
    start: int
    end: int
    batches: tuple[int, int] | None  # the first and last that are missing, where they are numbered


@dataclass
class Coverage:
    """The merged periods of one source."""

    spans: dict[str, list[Span]] = field(default_factory=dict)
    complete: dict[str, list[Span]] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)

    @classmethod
    def of(cls, periods: Iterable[Period]) -> "Coverage":
        coverage = cls()
        ordered = sorted(periods, key=lambda p: (p.batch is not None, p.batch, p.start))
        for period in ordered:
            if gap := _extend(coverage.spans.setdefault(period.account, []), period):
                coverage.gaps.append(gap)
            if period.complete:
                _extend(coverage.complete.setdefault(period.account, []), period)
        return coverage

    def covers(self, account: str, start: int, end: int) -> bool:
        return _contains(self.spans, account, start, end)

    def lists_all(self, account: str, start: int, end: int) -> bool:
        """Whether a movement made then would be listed by now, paid out or not."""
        return _contains(self.complete, account, start, end)

    def batch_starts(self) -> list[int]:
        """An earlier batch may begin after an old row of a later one, and so narrow the span."""
        spans = (span for each in (*self.spans.values(), *self.complete.values()) for span in each)
        return [span.start for span in spans if span.last_batch is not None]


def _contains(spans: dict[str, list[Span]], account: str, start: int, end: int) -> bool:
    return any(span.start <= start and end <= span.end for span in spans.get(account, ()))


def _extend(spans: list[Span], period: Period) -> Gap | None:
    start, end = int(period.start.timestamp()), int(period.end.timestamp())
    gap = None
    if spans and (spans[-1].last_batch is None) == (period.batch is None):
        last = spans[-1]
        if period.batch is not None and last.last_batch is not None:
            if period.batch > last.last_batch + 1:
                gap = Gap(period.account, last.end, start, (last.last_batch + 1, period.batch - 1))
                # A batch holds rows that are older than the close of the one before it.
                start = max(start, last.end + 1)
        elif start > last.end + 1:
            gap = Gap(period.account, last.end, start, None)
        if gap is None:
            last.end, last.last_batch = max(last.end, end), period.batch
            return None
    spans.append(Span(start, end, period.batch))
    return gap


def after_business_days(moment: int, days: int, currency: str | None = None) -> int:
    """The same time of day, by the currency's banking calendar. Days are UTC's."""
    day = datetime.fromtimestamp(moment, UTC).date()
    return moment + (business_days_after(day, days, currency) - day).days * DAY


def covered_periods(
    periods: Iterable[Period],
    last_rows: Mapping[str, datetime],
    stored: Collection[Period],
    now: datetime,
) -> list[Period]:
    """A file covers whole days, but its last day only up to the last row if that may be partial.

    It may be if the day has not ended, or if these rows were first imported before it had.
    """
    spans = []
    for period in periods:
        last_row = last_rows.get(period.account, period.start)
        was_partial = any(
            each.account == period.account and last_row <= each.end < period.end for each in stored
        )
        if period.batch is None and (period.end > now or was_partial):
            end = max(period.start, min(period.end, last_row))
            spans.append(structs.replace(period, end=end))
        else:
            spans.append(period)
    return spans
