"""Find the dates in a payment's rows, and the journals that put its entries on them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date

from msgspec import structs

from domain.evidence.healing import update_from_rows
from domain.evidence.reported_movements import ReportedPayment, currency_of, reported_payment
from domain.evidence.reports import MOVEMENT_KINDS, Row, Source
from domain.ledger.calendar import Calendar
from domain.ledger.days import Days, difference_from
from domain.ledger.facts import Fact, Kind, Movement, merge
from domain.ledger.history import History, history_of, total
from domain.ledger.journals import Posting
from domain.ledger.provider_dates import CAPTURES, DISPUTES, REFUNDS, dated, latest_dates, revised
from domain.reconciliation.matching import ReportedMovement, allow_for_rounding, unpaired


def dates_from_rows(
    facts: Sequence[Fact],
    rows: Mapping[Source, list[Row]],
    dated_by: Source,
    key_of: Callable[[Row], str],
    calendar: Calendar,
) -> list[Fact]:
    """Returns no `DATED` facts unless they would put some movement on another day."""
    history = history_of(facts)
    theirs = _statement(rows.get(dated_by, []), history.currency)
    later = rows.get(Source.SETTLEMENT, []) if dated_by is Source.PAYMENTS else []
    settled = _statement(later, history.currency)
    dates, stored = [], latest_dates(each for each in facts if each.kind is Kind.DATED)
    for kinds, ours, stated, bounds in (
        (CAPTURES, history.captures, theirs.captures, settled.captures),
        (REFUNDS, history.refunds, theirs.refunds, settled.refunds),
        (DISPUTES, history.disputes, theirs.disputes, settled.disputes),
    ):
        allow_for_rounding(ours, stated)
        known = stated + _earlier_than_ours(bounds, ours, stated, calendar)
        if _by_day(ours, calendar) == _by_day(known, calendar):
            continue
        seen = set()
        for each in known:
            # A capture that was made again after it failed repeats the first one's reference.
            key = each.row.key if (key_of(each.row), each.amount) in seen else key_of(each.row)
            seen.add((key, each.amount))
            fact = dated(key, kinds, each.amount, each.at)
            earlier = stored.get((key, fact.amount, fact.note))
            if earlier and calendar.day_number(earlier.at) != calendar.day_number(fact.at):
                fact = revised(earlier, fact.at)
            dates.append(fact)
    if stored and later and not rows.get(dated_by):
        dates += _no_longer_early(facts, stored, settled, key_of, calendar)
    return dates if dates and _days_differ(_history_with(facts, dates), history, calendar) else []


def _no_longer_early(
    facts: Sequence[Fact],
    stored: Mapping[tuple[str, int, str], Fact],
    settled: ReportedPayment,
    key_of: Callable[[Row], str],
    calendar: Calendar,
) -> Iterator[Fact]:
    """Take back the dates that settlement rows gave before they were corrected to later days."""
    day = calendar.day_number
    undated = history_of([fact for fact in facts if fact.kind is not Kind.DATED])
    for kinds, ours, stated in (
        (CAPTURES, undated.captures, settled.captures),
        (REFUNDS, undated.refunds, settled.refunds),
        (DISPUTES, undated.disputes, settled.disputes),
    ):
        for each in stated:
            fact = dated(key_of(each.row), kinds, each.amount, each.at)
            earlier = stored.get((fact.key, fact.amount, fact.note))
            if earlier and day(earlier.at) < day(each.at):
                own = [m.at for m in ours if m.amount == each.amount and m.at >= earlier.at]
                if own and day(at := min(each.at, *own)) > day(earlier.at):
                    yield revised(earlier, at)


def undone_movements(
    ref: str,
    facts: Sequence[Fact],
    rows: Mapping[Source, list[Row]],
    dated_by: Source,
    key_of: Callable[[Row], str],
    calendar: Calendar,
) -> list[Fact]:
    """Movements that we lack together with their undoing. No sum shows that, but the days do."""
    history = history_of(facts)
    theirs = _statement(rows.get(dated_by) or rows.get(Source.SETTLEMENT, []), history.currency)
    lacking = _cancelling(history.refunds, theirs.refunds)
    lacking += _cancelling(history.disputes, theirs.disputes)
    if not history.pending:  # a bank debit that failed has rows, yet never came in
        lacking += _cancelling(history.captures, theirs.captures)
    if not lacking:
        return []
    found = update_from_rows(ref, lacking, key_of, None, authorized=True).facts
    after = _history_with(facts, found)
    is_newly_inconsistent = after.inconsistency not in (None, history.inconsistency)
    is_worse = is_newly_inconsistent or len(after.parked) > len(history.parked)
    is_only_days = _sums(after) == _sums(history) and _days_differ(after, history, calendar)
    return found if is_only_days and not is_worse else []


def _cancelling(ours: list[Movement], theirs: list[ReportedMovement]) -> list[Row]:
    left = unpaired(ours, theirs)
    rows: list[Row] = []
    for undoing in [each for each in left if each.amount < 0]:
        if undone := next((each for each in left if each.amount == -undoing.amount), None):
            left.remove(undone)
            rows += (undone.row, undoing.row)
    return rows


def _history_with(facts: Sequence[Fact], more: list[Fact]) -> History:
    copies = [structs.replace(fact) for fact in facts]
    merge(copies, more)
    return history_of(copies)


def _sums(history: History) -> list[int]:
    return [total(each) for each in history.by_figure().values()]


def _statement(rows: list[Row], currency: str) -> ReportedPayment:
    return reported_payment(
        [r for r in rows if r.kind in MOVEMENT_KINDS and currency_of(r) == currency]
    )


def _earlier_than_ours(
    settled: list[ReportedMovement],
    ours: list[Movement],
    listed: list[ReportedMovement],
    calendar: Calendar,
) -> list[ReportedMovement]:
    """A settlement row may come days after its movement, but never before it."""
    day = calendar.day_number
    return [
        each
        for each in settled
        if not any(other.amount == each.amount for other in listed)
        and all(day(m.at) > day(each.at) for m in ours if m.amount == each.amount)
    ]


def _by_day(movements: Sequence[Movement | ReportedMovement], calendar: Calendar) -> Counter[int]:
    sums: Counter[int] = Counter()
    for each in movements:
        sums[calendar.day_number(each.at)] += each.amount
    return sums


def _days_differ(one: History, other: History, calendar: Calendar) -> bool:
    figures = zip(one.by_figure().values(), other.by_figure().values(), strict=True)
    return any(_by_day(these, calendar) != _by_day(those, calendar) for these, those in figures)


def moves(
    posted: Sequence[tuple[date, list[Posting]]], wanted: Days, scope: str
) -> list[tuple[date, list[Posting]]]:
    """Empty where the sums differ too: that is a finding, and is never mended silently."""
    by_day = difference_from(posted, wanted, scope)
    sums: Counter[tuple[str, str, str, str]] = Counter()
    for _, postings in by_day:
        for each in postings:
            sums[each.line, each.account, each.scope, each.currency] += each.amount
    return [] if any(sums.values()) else by_day
