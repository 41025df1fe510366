"""Pair our movements of one kind with a source's, and keep what is left over."""

from collections.abc import Callable

from msgspec import Struct

from domain.evidence.coverage import DAY
from domain.evidence.reports import DERIVED, Row
from domain.ledger.facts import Movement
from domain.ledger.history import total
from domain.ledger.provider_dates import nearest_pairs

# How far before and after our movement its row may be dated, when nothing else pairs the two.
_ROW_EARLIER_BY = 2 * DAY
_ROW_LATER_BY = 14 * DAY


class ReportedMovement(Struct, gc=False):
    """A source's movement, signed as ours are."""

    amount: int
    at: int
    row: Row


class Leftovers(Struct, gc=False):
    ours: list[Movement]  # the source lacks these
    theirs: list[ReportedMovement]  # we lack these
    conflicts: list[tuple[Movement, ReportedMovement]]  # one movement, stated differently


def sum_of(stated: list[ReportedMovement]) -> int:
    return sum([each.amount for each in stated]) if stated else 0


def allow_for_rounding(ours: list[Movement], stated: list[ReportedMovement]) -> None:
    """An amount worked back from a converted one is only known to within that one's rounding."""
    derived = [each for each in stated if each.row.label.endswith(DERIVED)]
    leeway = sum(max(1, abs(each.amount) // abs(each.row.gross or 1)) for each in derived)
    if derived and abs(off := total(ours) - sum_of(stated)) <= leeway:
        derived[-1].amount += off


def pair_off(
    ours: list[Movement], theirs: list[ReportedMovement], ceiling: int | None
) -> Leftovers:
    """`ceiling` is the most there can be. A row that would pass it cannot be a further movement."""
    left = Leftovers(list(ours), list(theirs), [])
    derived = [each for each in theirs if each.row.label.endswith(DERIVED)]
    for stated in derived:
        stated.amount = next((m.amount for m in ours if _within_rounding(m, stated)), stated.amount)
    if derived:
        allow_for_rounding(ours, theirs)
    _pair(left, lambda m, s: m.amount == s.amount and m.ref == s.row.movement_ref)
    _pair(left, lambda m, s: m.ref is not None and m.ref == s.row.movement_ref and _same_sign(m, s))
    _pair(left, lambda m, s: m.amount == s.amount)
    if total(left.ours) == sum_of(left.theirs):  # the same money, cut into other pieces
        return Leftovers([], [], left.conflicts)
    overflows = ceiling is not None and total(ours) + sum_of(left.theirs) > ceiling
    _pair(left, lambda m, s: _same_sign(m, s) and (overflows or (_unnamed(m, s) and _near(m, s))))
    return left


def unpaired(ours: list[Movement], theirs: list[ReportedMovement]) -> list[ReportedMovement]:
    """The source's movements for which we have no movement of the same amount."""
    left = Leftovers(ours, theirs, [])
    _pair(left, lambda m, s: m.amount == s.amount)
    return left.theirs


def _pair(left: Leftovers, same: Callable[[Movement, ReportedMovement], bool]) -> None:
    """The nearest in time pair off first: a chargeback and a second one differ in nothing else."""
    candidates = [
        (abs(movement.at - stated.at), j, i)
        for j, stated in enumerate(left.theirs)
        for i, movement in enumerate(left.ours)
        if same(movement, stated)
    ]
    if not candidates:
        return
    partner = nearest_pairs(candidates)
    pairs = [(left.ours[i], left.theirs[j]) for j, i in sorted(partner.items())]
    left.conflicts += [(ours, theirs) for ours, theirs in pairs if ours.amount != theirs.amount]
    left.ours = [each for i, each in enumerate(left.ours) if i not in partner.values()]
    left.theirs = [each for j, each in enumerate(left.theirs) if j not in partner]


def _within_rounding(movement: Movement, stated: ReportedMovement) -> bool:
    """An amount worked back from a rounded one is only known to within that rounding."""
    gross = abs(stated.row.gross or 0)
    return abs(movement.amount - stated.amount) * gross <= max(abs(stated.amount), gross)


def _same_sign(movement: Movement, stated: ReportedMovement) -> bool:
    return (movement.amount < 0) == (stated.amount < 0)


def _unnamed(movement: Movement, stated: ReportedMovement) -> bool:
    return movement.ref is None or stated.row.movement_ref is None


def _near(movement: Movement, stated: ReportedMovement) -> bool:
    return -_ROW_EARLIER_BY <= stated.at - movement.at <= _ROW_LATER_BY
