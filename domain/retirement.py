"""Which payments retire together, and what a run makes of those that are lost."""

from collections.abc import Collection, Iterable
from datetime import date
from typing import NamedTuple

from domain.findings.kinds import Difference, FindingKind
from domain.ledger.position import Status
from domain.orders.matching import Group
from domain.orders.records import OrderPayment


def unprovable(what: str, days: Iterable[date]) -> dict[str, Difference]:
    """A break for each day, by its subject, so that no run is OK until a person accepts that."""
    why = "a file of that day's retired payments is lost"
    return {
        f"{day}:lost:{what}": Difference(
            FindingKind.CASH_UNEXPLAINED, f"the {what} of {day} cannot be proved again: {why}"
        )
        for day in days
    }


class Tie(NamedTuple):
    """Payments of one connection that share a transfer group or orders."""

    refs: frozenset[str]
    orders: frozenset[str] = frozenset()
    must_stay: bool = False


def _has_money(payment: OrderPayment) -> bool:
    return bool(payment.captured or payment.refunded) or payment.status == Status.PRE_OPENING


def tie_of(group: Group, connection: str, *, in_cell: bool) -> Tie | None:
    """Orders leave with the connection that has their money. Elsewhere, attempts leave alone.

    A cell cannot see whether another has the money.
    """
    own = [each for each in group.payments if each.connection == connection]
    is_paid_elsewhere = any(_has_money(p) for p in group.payments if p.connection != connection)
    if not (group.orders and own):
        return None
    if (is_paid_elsewhere or in_cell) and not any(map(_has_money, own)):
        return None
    refs, orders = (each.ref for each in own), (each.id for each in group.orders)
    return Tie(frozenset(refs), frozenset(orders), is_paid_elsewhere)


def leaving(allowed: Collection[str], ties: Iterable[Tie], staying: Collection[str]) -> list[Tie]:
    """`allowed` could each leave by itself, and `staying` are orders that cannot.

    Ties that share a payment become one. A payment that has none is in a tie of its own.
    """
    tied = {ref: Tie(frozenset([ref])) for ref in allowed}
    for tie in ties:
        parts = {tie, *(tied[ref] for ref in tie.refs if ref in tied)}
        whole = Tie(
            frozenset(ref for each in parts for ref in each.refs),
            frozenset(order for each in parts for order in each.orders),
            any(each.must_stay for each in parts),
        )
        tied.update(dict.fromkeys(whole.refs, whole))
    return [
        tie
        for tie in dict.fromkeys(tied.values())
        if not tie.must_stay and tie.refs.issubset(allowed) and tie.orders.isdisjoint(staying)
    ]
