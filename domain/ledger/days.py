"""A payment's books day by day, and the postings that lead from one such series to another."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date

from msgspec import structs

from domain.ledger.calendar import Calendar, date_of
from domain.ledger.converted_disputes import Conversion, conversion_postings, is_converted
from domain.ledger.facts import Fact, Kind, Movement
from domain.ledger.history import History, history_of, total
from domain.ledger.journals import Posting
from domain.ledger.position import Position, position_of
from domain.ledger.postings import NOTHING, payment_postings
from domain.ledger.seller_shares import seller_postings, settle_fee, since_opening
from domain.ledger.shares import divide
from domain.ledger.transfers import SELLER_KINDS, SellerHistory
from domain.merchant.terms import MerchantTerms

# The position at the end of each day that changed it, oldest first. Days count from 1970.
Days = list[tuple[int, Position]]


class _Converted(Position):
    """A position with its disputes' conversions so far. Those are posted, but not stored."""

    conversions: tuple[Conversion, ...] = ()


class _WithSellers(_Converted):
    """A position that a seller has a part in. Its postings follow from its history."""

    history: History | None = None
    terms: MerchantTerms | None = None
    at_opening: "_WithSellers | None" = None  # where part of it moved before the books began
    worked_out: list[Posting] | None = None

    def postings(self, scope: str) -> list[Posting]:
        """`scope` is the payment's, and so the same at each call."""
        if self.worked_out is None:
            whole = seller_postings(self, self.history, self.terms, scope) if self.history else []
            if self.at_opening:
                before = self.at_opening.postings(scope)
                whole = since_opening(whole, before, scope, knows_charge=self.authorized > 0)
            self.worked_out = whole
        return list(self.worked_out)


def stated_days(facts: Sequence[Fact], calendar: Calendar) -> set[int]:
    return {calendar.day_number(fact.at) for fact in facts if fact.kind is not Kind.BOOKS_OPENED}


def days_of(
    facts: Sequence[Fact],
    final: Position,
    terms: MerchantTerms | None,
    calendar: Calendar,
    history: History | None = None,
) -> Days:
    """The last day has `final` itself, so the days always add up to the stored position."""
    if history is None and any(
        fact.kind in SELLER_KINDS or is_converted(fact, final.currency) for fact in facts
    ):
        history = history_of(facts)
    if history and history.sellers:
        days = _sellers_days(_releases(facts), final, terms, calendar, history, history.sellers)
    else:
        days = _plain_days(facts, final, terms, calendar, history)
    if history and history.conversions:
        return _with_conversions(days, history.conversions, calendar)
    return days


def _with_conversions(days: Days, conversions: Sequence[Conversion], calendar: Calendar) -> Days:
    positions, position, converted = dict(days), NOTHING, Days()
    for day in sorted(positions.keys() | {calendar.day_number(each.at) for each in conversions}):
        position = positions.get(day, position)
        so_far = tuple([each for each in conversions if calendar.day_number(each.at) <= day])
        kind = type(position) if isinstance(position, _Converted) else _Converted
        fields = structs.asdict(position)
        fields["conversions"] = so_far
        converted.append((day, kind(**fields)))
    return converted


def _postings(before: Position, after: Position, scope: str) -> list[Posting]:
    if isinstance(after, _WithSellers):
        postings = after.postings(scope)
        if isinstance(before, _WithSellers):
            postings += [structs.replace(p, amount=-p.amount) for p in before.postings(scope)]
    else:
        postings = payment_postings(before, after, scope)
    for sign, position in ((-1, before), (1, after)):
        if isinstance(position, _Converted):
            postings += conversion_postings(position.conversions, position.currency, scope, sign)
    return postings


def _plain_days(
    facts: Sequence[Fact],
    final: Position,
    terms: MerchantTerms | None,
    calendar: Calendar,
    history: History | None,
) -> Days:
    stated = stated_days(facts, calendar)
    if len(stated) < 2:  # most payments, which so need no second fold
        return [(day, final) for day in stated]
    history = history or history_of(facts)
    releases = _releases(facts)
    moved = history.movements() + releases
    *earlier, last = sorted({calendar.day_number(each.at) for each in moved}) or [max(stated)]
    days = [
        (day, _until(_by_end_of(day, calendar), history, releases, terms)[0]) for day in earlier
    ]
    return [*days, (last, final)]


def _sellers_days(
    releases: list[Movement],
    final: Position,
    terms: MerchantTerms | None,
    calendar: Calendar,
    history: History,
    sellers: SellerHistory,
) -> Days:
    times = [each.at for each in history.movements() + releases]
    times += [each.at for each in sellers.transfers + sellers.fees]
    if not times:
        return []

    def extended(position: Position, then: History) -> _WithSellers:
        whole = _WithSellers(*structs.astuple(position))
        whole.before_books, whole.history, whole.terms, whole.at_opening = 0, then, terms, opening
        return whole

    opened_at, opening = history.opened_at or 0, None
    if min(times) < opened_at:
        opening = extended(*_until(lambda at: at < opened_at, history, releases, terms))
    *earlier, last = sorted({calendar.day_number(max(at, opened_at)) for at in times})
    days: Days = [
        (day, extended(*_until(_by_end_of(day, calendar), history, releases, terms)))
        for day in earlier
    ]
    return [*days, (last, extended(final, history))]


def _releases(facts: Sequence[Fact]) -> list[Movement]:
    return [Movement(f.amount, f.at) for f in facts if f.kind is Kind.RESERVE_RELEASED]


def _by_end_of(day: int, calendar: Calendar) -> Callable[[int], bool]:
    return lambda at: calendar.day_number(at) <= day


def _until(
    is_past: Callable[[int], bool],
    history: History,
    releases: list[Movement],
    terms: MerchantTerms | None,
) -> tuple[Position, History]:
    """The payment as it stood when only those times had passed."""

    def so_far(movements: list[Movement]) -> list[Movement]:
        return [each for each in movements if is_past(each.at)]

    then = structs.replace(
        history,
        captures=so_far(history.captures),
        refunds=so_far(history.refunds),
        disputes=so_far(history.disputes),
        reserve_released=total(so_far(releases)),
        sellers=history.sellers and history.sellers.only(is_past),
    )
    # A refund that is dated before its capture is no excess.
    then.extra_refundable += max(0, total(history.captures) - total(then.captures))
    position = position_of(then)
    if terms:
        divide(position, then, terms)
    settle_fee(position, then, terms)
    return position, then


def differences(before: Days, after: Days, scope: str) -> list[tuple[date, list[Posting]]]:
    """For each day, what turns the one series of books into the other."""
    is_one_day = len(after) == 1 and (not before or (len(before), before[0][0]) == (1, after[0][0]))
    if is_one_day and not isinstance(after[0][1], _Converted):
        day, position = after[0]
        postings = payment_postings(before[0][1] if before else NOTHING, position, scope)
        return [(date_of(day), postings)] if postings else []
    return difference_from(_steps(before, scope), after, scope)


def difference_from(
    posted: Iterable[tuple[date, list[Posting]]], wanted: Days, scope: str
) -> list[tuple[date, list[Posting]]]:
    before, after = list(posted), list(_steps(wanted, scope))
    while before and after and before[0] == after[0]:  # most events leave earlier days as they are
        del before[0], after[0]
    sums: dict[date, dict[tuple[str, str, str, str], int]] = {}
    for sign, steps in ((-1, before), (1, after)):
        for day, postings in steps:
            of_day = sums.setdefault(day, {})
            for each in postings:
                key = (each.line, each.account, each.scope, each.currency)
                of_day[key] = of_day.get(key, 0) + sign * each.amount
    return [
        (day, postings)
        for day in sorted(sums)
        if (postings := [Posting(*key, amount) for key, amount in sums[day].items() if amount])
    ]


def _steps(days: Days, scope: str) -> Iterator[tuple[date, list[Posting]]]:
    before = NOTHING
    for day, position in days:
        if postings := _postings(before, position, scope):
            yield date_of(day), postings
        before = position
