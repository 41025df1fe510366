"""Date a payment's movements as the provider's own rows do. Amounts never change here.

A running total has no date, and a fetched object may carry only its parent's. A `DATED` fact says
that a movement of some amount was made at some time, and books nothing by itself.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import structs

from domain.evidence.coverage import DAY
from domain.ledger.facts import Fact, Kind, Movement

# What a `DATED` fact's note may name: a movement of each figure, and its undoing.
CAPTURES = (Kind.CAPTURED, Kind.CAPTURE_FAILED)
REFUNDS = (Kind.REFUNDED, Kind.REFUND_FAILED)
DISPUTES = (Kind.DISPUTED, Kind.DISPUTE_REVERSED)
_REVISION = ", revision "


def dated(key: str, kinds: tuple[Kind, Kind], amount: int, at: int) -> Fact:
    """`amount` is in the payment's currency, and negative for an undoing."""
    return Fact(Kind.DATED, key, abs(amount), "", at, kinds[amount < 0].value)


def _revision(fact: Fact) -> tuple[str, int]:
    key, _, number = fact.key.rpartition(_REVISION)
    return (key, int(number)) if key and number.isdecimal() else (fact.key, 0)


def latest_dates(dates: Iterable[Fact]) -> dict[tuple[str, int, str], Fact]:
    """The last revision of each, by its first key, its amount and its note."""
    by_revision = sorted(dates, key=lambda each: _revision(each)[1])
    return {(_revision(each)[0], each.amount, each.note): each for each in by_revision}


def revised(earlier: Fact, at: int) -> Fact:
    """A repeated fact keeps its earliest time, so a corrected date has a key of its own."""
    key, number = _revision(earlier)
    return Fact(Kind.DATED, f"{key}{_REVISION}{number + 1}", earlier.amount, "", at, earlier.note)


def nearest_pairs(candidates: Iterable[tuple[int, int, int]]) -> dict[int, int]:
    """Each candidate is a distance and an index on either side. No index is paired twice."""
    partner: dict[int, int] = {}
    for _, one, other in sorted(candidates):
        if one not in partner and other not in partner.values():
            partner[one] = other
    return partner


def redated(
    movements: list[Movement], kinds: tuple[Kind, Kind], dates: Sequence[Fact]
) -> list[Movement]:
    """Equal amounts pair off, the nearest in time first. The sum never changes."""
    reported = [
        (f.amount if f.note == kinds[0] else -f.amount, f.at) for f in dates if f.note in kinds
    ]
    partner = nearest_pairs(
        (abs(movement.at - at), i, j)
        for i, movement in enumerate(movements)
        for j, (amount, at) in enumerate(reported)
        if amount == movement.amount
    )
    left = [each for i, each in enumerate(movements) if i not in partner]
    pieces = _pieces(left, [each for j, each in enumerate(reported) if j not in partner.values()])
    return [
        structs.replace(each, at=reported[partner[i]][1]) if i in partner else each
        for i, each in enumerate(movements)
        if i in partner or not pieces
    ] + pieces


def _pieces(movements: list[Movement], reported: list[tuple[int, int]]) -> list[Movement]:
    """A running total may stand for several movements. A movement with an id is never split."""
    if not movements or any(each.ref or each.implied or each.amount < 0 for each in movements):
        return []
    by_day: Counter[int] = Counter()
    for amount, at in reported:
        by_day[at // DAY] += amount
    if (
        by_day.total() != sum(each.amount for each in movements)
        or min(by_day.values(), default=0) < 0
    ):
        return []
    # Each keeps its own time, and so its day in any zone, unless an undoing must be netted off.
    netted = {at // DAY: at for amount, at in reported if amount < 0}
    pieces = [Movement(amount, at) for amount, at in reported if at // DAY not in netted]
    return pieces + [Movement(by_day[day], at) for day, at in netted.items() if by_day[day]]
