"""Which payments pay which orders. Nothing here guesses."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from domain.orders.records import NamedPayment, Order, OrderPayment


class Basis(StrEnum):
    PAYMENT_ID = "payment_id"
    REFERENCE = "reference"
    BY_HAND = "by_hand"


class Match(Struct, gc=False):
    order: Order
    payment: OrderPayment
    basis: Basis
    matched_by: str | None = None


class Group(Struct, gc=False):
    """Orders and payments that are joined by matches, and so are judged together."""

    orders: list[Order]
    payments: list[OrderPayment]
    matches: list[Match]


def groups_of(orders: Sequence[Order], payments: Sequence[OrderPayment]) -> list[Group]:
    """Each order and payment is in one group. Orders come by id, and payments oldest first."""
    by_order = {order.id: Group([order], [], []) for order in orders}
    index, orphans = _Index(orders), []
    for payment in payments:
        if not (matches := index.matches_of(payment)):
            orphans.append(Group([], [payment], []))
            continue
        group = by_order[matches[0].order.id]
        for match in matches[1:]:
            if (other := by_order[match.order.id]) is not group:
                group.orders += other.orders
                group.payments += other.payments
                group.matches += other.matches
                by_order.update({order.id: group for order in other.orders})
        group.payments.append(payment)
        group.matches += matches
    groups = list({id(group): group for group in by_order.values()}.values())
    for group in groups:
        group.orders.sort(key=lambda order: order.id)
        group.payments.sort(key=lambda payment: (payment.began_at, payment.ref, payment.connection))
    return groups + orphans


def joined(parts: Sequence[Group]) -> list[Group]:
    """The groups of several cells as one set. Of an order's copies, the first counts."""
    orders: dict[str, Order] = {}
    for order in (order for group in parts for order in group.orders):
        if (known := orders.setdefault(order.id, order)) is not order:
            known.named += [each for each in order.named if each not in known.named]
            known.credited += order.credited
    return groups_of(list(orders.values()), [each for group in parts for each in group.payments])


class _Index:
    def __init__(self, orders: Sequence[Order]) -> None:
        self._by_id = {order.id: order for order in orders}
        self._by_reference: dict[str, list[Order]] = defaultdict(list)
        self._naming: dict[str, list[tuple[Order, NamedPayment]]] = defaultdict(list)
        for order in orders:
            self._by_reference[order.reference or order.id].append(order)
            for named in order.named:
                self._naming[named.ref].append((order, named))

    def matches_of(self, payment: OrderPayment) -> list[Match]:
        """The orders that name the payment. Only if none does is its reference used."""
        naming = {
            order.id: Match(order, payment, Basis.BY_HAND, named.matched_by)
            if named.matched_by
            else Match(order, payment, Basis.PAYMENT_ID)
            for name in (payment.ref, *payment.invoiced_as)
            for order, named in self._naming.get(name, ())
            if named.connection in (None, payment.connection)
        }
        if naming:
            return list(naming.values())
        references = filter(None, (payment.reference, *payment.invoiced_as))
        referenced = {order.id: order for name in references for order in self._referenced(name)}
        return [Match(order, payment, Basis.REFERENCE) for order in referenced.values()]

    def _referenced(self, name: str) -> list[Order]:
        if name in self._by_reference:
            return self._by_reference[name]
        return [self._by_id[name]] if name in self._by_id else []
