"""When it is we who pay a merchant, and so which of its money is ours to pay."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time

from msgspec import Struct

from domain.ledger.facts import Fact, Kind, Movement
from domain.ledger.history import History, history_of
from domain.ledger.shares import standing
from domain.merchant.profile import Merchant
from domain.money import rounded_quotient

FOREVER = 2**62
# Half-open ranges of Unix seconds. They are in order, and do not touch.
Periods = tuple[tuple[int, int], ...]


class PaidPeriods(Struct, frozen=True):
    declared: Periods = ()
    ever_declared: Periods = ()  # also what a later `paid_from` has since cut off

    @property
    def first_day(self) -> date | None:
        if not self.ever_declared:
            return None
        return datetime.fromtimestamp(self.ever_declared[0][0], UTC).date()

    @property
    def ours_from(self) -> int:
        """A payment that began at this time or later is wholly ours to pay."""
        start, end = self.declared[-1] if self.declared else (FOREVER, FOREVER)
        return start if end == FOREVER else FOREVER

    def covers(self, other: "PaidPeriods", until: datetime) -> bool:
        """Whether these have ever included all that the other declares, up to a time."""
        needed = _without(other.declared, int(until.timestamp()), FOREVER)
        return _merged((*self.ever_declared, *needed)) == self.ever_declared


def _midnight(day: date) -> int:
    return int(datetime.combine(day, time(), UTC).timestamp())


def _merged(periods: Iterable[tuple[int, int]]) -> Periods:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(each for each in periods if each[0] < each[1]):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return tuple(merged)


def _without(periods: Periods, start: int, end: int) -> Periods:
    return _merged(part for a, b in periods for part in ((a, min(b, start)), (max(a, end), b)))


def from_fields(merchant: Merchant) -> PaidPeriods:
    """The periods of a merchant whose payer has never changed."""
    if merchant.paid_by != "us" or merchant.paid_from is None:
        return PaidPeriods()
    periods = ((_midnight(merchant.paid_from), FOREVER),)
    return PaidPeriods(periods, periods)


def after_change(
    periods: PaidPeriods, before: Merchant, after: Merchant, now: datetime, *, is_dated: bool
) -> PaidPeriods:
    """A change of payer takes effect now, so it leaves what is already owed as it is.

    With `is_dated`, `paid_from` was given, and we pay from that day even if it is the stored one.
    """
    declared, second = periods.declared, int(now.timestamp())
    was, start = (_midnight(each.paid_from or now.date()) for each in (before, after))
    end = max((end for _, end in periods.ever_declared), default=0)  # of our last period
    if before.paid_by != "us" and after.paid_by == "us":
        declared = _merged((*declared, (start if is_dated else max(start, second), FOREVER)))
    elif is_dated and start < end:
        declared = _without(declared, was, start)
        following = next((first for first, last in declared if last > start), end)
        declared = _merged((*declared, (start, min(max(following, was), end))))
    if before.paid_by == "us" and after.paid_by != "us":
        declared = _without(declared, second + 1, FOREVER)
    so_far = _without(periods.ever_declared, second + 1, FOREVER)
    return PaidPeriods(declared, _merged((*so_far, *declared)))


class Share(Struct, gc=False):
    """One payment's money on a merchant's payable account. What it is owed is positive."""

    facts: Sequence[Fact]
    by_line: Mapping[str, int]  # all its entries, up to the end of this batch
    in_batch: int  # the part of those that this batch has
    is_partly_paid: bool  # earlier batches have paid some of it, and written none off


def left_out(share: Share, periods: PaidPeriods) -> tuple[int, int]:
    """How much of a payment is not ours to pay, and how much of that is written off.

    Money is written off when it was ours to pay until `paid_from` was moved past it. A payment that
    we have begun to pay stays ours, so that a new date never takes money back.
    """
    if not any(share.by_line.values()):  # it has gone to another merchant, or been merged
        return 0, 0
    # A correction is dated when it was made, and goes with the payment that it corrects.
    history = history_of([fact for fact in share.facts if fact.kind is not Kind.CORRECTED])
    history = history if history.captures else history_of(share.facts)
    at_most = _ours_to_pay(history, share.by_line, periods.ever_declared)
    is_same = share.is_partly_paid or periods.declared == periods.ever_declared
    ours = at_most if is_same else _ours_to_pay(history, share.by_line, periods.declared)
    return sum(share.by_line.values()) - ours, at_most - ours


def _ours_to_pay(history: History, by_line: Mapping[str, int], periods: Periods) -> int:
    """If every capture is ours to pay, so is the rest. If not, each movement goes by its date."""

    def is_ours(movement: Movement) -> bool:
        return any(start <= movement.at < end for start, end in periods)

    def moved(movements: Sequence[Movement]) -> int:
        opened_at = history.opened_at or 0
        return sum([each.amount for each in movements if each.at >= opened_at and is_ours(each)])

    if history.captures and all(is_ours(each) for each in history.captures if each.amount > 0):
        return sum(by_line.values())
    gross = by_line.get("capture", 0)
    captured = min(moved(standing(history.captures)), gross)
    kept_back = by_line.get("fee", 0) + by_line.get("reserve", 0)
    return (
        captured
        + (rounded_quotient(kept_back * captured, gross) if captured else 0)
        - min(moved(history.refunds), -by_line.get("refund", 0))
        - min(moved(history.disputes), -by_line.get("dispute", 0))
    )
