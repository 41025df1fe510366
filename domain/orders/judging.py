"""Set a group's orders against its money. In a difference, `ours` is the ledger's figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from domain.evidence.coverage import DAY, Coverage
from domain.findings.kinds import Difference, FindingKind
from domain.ledger.position import Status
from domain.money import with_currency
from domain.orders.matching import Group
from domain.orders.records import Order, OrderPayment, OrderStatus
from domain.reconciliation.judgement import LONGEST_BANK_DEBIT

_WAS_PAID = (OrderStatus.PAID, OrderStatus.PARTIALLY_REFUNDED, OrderStatus.REFUNDED)
_ORDERS_NAMED = 5


@dataclass(frozen=True)
class OrderRules:
    now: int
    grace: int
    coverage: Coverage
    received_at: int  # when orders last came in: they cannot know of a later movement
    overdue_after: int  # but they should have come in again this long after it
    payments_from: int | None = None  # the ledger lacks older payments
    platforms: frozenset[str] = frozenset()  # connections whose other accounts are their sellers'
    marks_partial_refunds: bool = False  # then `paid` means that nothing has been refunded
    lacks_payments: bool = False  # as while a cell is down

    def needs_order(self, payment: OrderPayment) -> bool:
        """A seller's direct charge is the seller's own sale."""
        is_sellers = bool(payment.account) and payment.connection in self.platforms
        return payment.kept > 0 and payment.status != Status.PRE_OPENING and not is_sellers

    def covers(self, at: int) -> bool:
        return self.coverage.covers("", at, at)

    def is_awaited_in_orders(self, moved_at: int) -> bool:
        age = self.now - moved_at
        return age < self.grace or (moved_at > self.received_at and age < self.overdue_after)


class OrderFault(NamedTuple):
    order_id: str | None
    payment: OrderPayment | None  # the one to hold
    difference: Difference


def judge(group: Group, rules: OrderRules) -> list[OrderFault]:
    return _despite_further_payments(group, rules) if rules.lacks_payments else _all(group, rules)


def _all(group: Group, rules: OrderRules) -> list[OrderFault]:
    if not group.orders:
        return [fault for payment in group.payments for fault in _without_order(payment, rules)]
    orders = group.orders
    paid = [payment for payment in group.payments if payment.captured or payment.refunded]
    if faults := _in_another_currency(orders, paid):
        return faults
    if any(payment.status == Status.PRE_OPENING for payment in group.payments):
        # Its captures are from before the books and not known, so only too much can be proved.
        return [_paid_twice(orders, payment) for payment in _surplus(group, paid)]
    if not paid:
        return _without_money(group, rules)
    paid = [payment for payment in paid if payment.currency == orders[0].currency]
    if _agree(orders, paid, rules):
        return []
    surplus = _surplus(group, paid)
    faults = [_paid_twice(orders, payment) for payment in surplus]
    rest = [payment for payment in paid if payment not in surplus]
    return faults if _agree(orders, rest, rules) else faults + _mismatches(group, rest, rules)


def _despite_further_payments(group: Group, rules: OrderRules) -> list[OrderFault]:
    """Only the faults that no further payment could put right."""
    paid = [payment for payment in group.payments if payment.captured or payment.refunded]
    most = sum(_may_keep(order, rules, is_wholly_captured=True)[1] for order in group.orders)
    credit = min(0, sum(order.credited for order in group.orders))
    is_overpaid = sum(payment.kept - payment.disputed for payment in paid) + credit > most
    if not group.orders or is_overpaid or _in_another_currency(group.orders, paid):
        return [
            fault
            for fault in _all(group, rules)
            if (fault.difference.ours or 0) > (fault.difference.theirs or 0)
        ]
    return []


def _without_order(payment: OrderPayment, rules: OrderRules) -> list[OrderFault]:
    if not (rules.needs_order(payment) and rules.covers(payment.began_at)):
        return []
    why = "it has no reference"
    if payment.reference is not None:
        why = f"its reference {payment.reference} matches none"
    detail = f"{with_currency(payment.kept, payment.currency)} was paid for no order: {why}"
    is_young = rules.now - payment.began_at < rules.grace
    kind = FindingKind.IN_FLIGHT if is_young else FindingKind.ORDER_MISSING
    return [OrderFault(None, payment, Difference(kind, detail, payment.currency, payment.kept))]


def _in_another_currency(orders: Sequence[Order], paid: Sequence[OrderPayment]) -> list[OrderFault]:
    """A payment in the wrong currency that was wholly refunded has been put right."""
    faults = []
    for payment in (payment for payment in paid if payment.kept):
        if other := next((order for order in orders if order.currency != payment.currency), None):
            detail = (
                f"order {other.id} is for {with_currency(other.amount, other.currency)}, and "
                f"{with_currency(payment.captured, payment.currency)} was paid"
            )
            sides = (payment.currency, payment.kept, 0)
            faults.append(
                OrderFault(
                    other.id, payment, Difference(FindingKind.ORDER_MISMATCH, detail, *sides)
                )
            )
    return faults


def _due(order: Order) -> int:
    """What the order says that we have been paid, and have kept."""
    if order.status in (OrderStatus.UNPAID, OrderStatus.PAID_ELSEWHERE):
        return 0
    if order.status in (OrderStatus.CANCELLED, OrderStatus.REFUNDED) and not order.refunded:
        return 0
    return order.amount - (order.refunded or 0)


def _may_keep(order: Order, rules: OrderRules, *, is_wholly_captured: bool) -> tuple[int, int]:
    """The least and the most. A record that cannot state refunds allows for partial ones."""
    if order.status == OrderStatus.UNPAID:  # a deposit or an instalment leaves it unpaid
        return 0, max(0, order.amount - 1)
    if order.status == OrderStatus.PARTIALLY_REFUNDED and not order.refunded:
        return (1 if is_wholly_captured else order.amount), order.amount - 1
    is_silent = order.refunded is None and not rules.marks_partial_refunds
    if order.status == OrderStatus.PAID and is_silent and is_wholly_captured:
        return min(1, order.amount), order.amount
    return _due(order), _due(order)


def _agree(orders: Sequence[Order], paid: Sequence[OrderPayment], rules: OrderRules) -> bool:
    """Credit on an invoice, and a dispute, each count only where the order has allowed for it."""
    ordered = sum(order.amount for order in orders if order.status in _WAS_PAID)
    captures = sum(p.captured for p in paid), sum(p.captured for p in paid if p.kept > 0)
    kept, disputed = sum(p.kept for p in paid), sum(p.disputed for p in paid)
    for credited in {0, sum(order.credited for order in orders)}:
        is_whole = ordered - credited in captures
        bounds = [_may_keep(order, rules, is_wholly_captured=is_whole) for order in orders]
        least, most = map(sum, zip(*bounds, strict=True))
        if any(least <= each + credited <= most for each in (kept, kept - disputed)):
            return True
    return False


def _surplus(group: Group, paid: Sequence[OrderPayment]) -> list[OrderPayment]:
    """Of several payments of the whole amount, all but the one that is named, or else the first."""
    amount = sum(order.amount for order in group.orders)
    named = {each.ref for order in group.orders for each in order.named}
    whole = [payment for payment in paid if payment.captured == amount and payment.kept > 0]
    return sorted(whole, key=lambda payment: payment.ref not in named)[1:]


def _paid_twice(orders: Sequence[Order], payment: OrderPayment) -> OrderFault:
    amount = with_currency(payment.captured, payment.currency)
    detail = f"{_called(orders)} had been paid, and {payment.ref} paid {amount} again"
    sides = (payment.currency, payment.kept, 0)
    return OrderFault(
        orders[0].id, payment, Difference(FindingKind.ORDER_PAID_TWICE, detail, *sides)
    )


def _without_money(group: Group, rules: OrderRules) -> list[OrderFault]:
    """Each order stands by itself here, since no money has to be shared out."""
    faults = []
    for order in group.orders:
        if order.status not in _WAS_PAID or order.credited >= order.amount:
            continue
        if _is_before_books([order], rules):
            continue
        is_refunded = not _due(order)
        if is_refunded and any(p.status in (Status.VOIDED, Status.EXPIRED) for p in group.payments):
            continue  # shops call a released authorisation a refund
        kind = FindingKind.ORDER_MISMATCH if is_refunded else FindingKind.ORDER_UNPAID
        if _is_awaited_at_provider([order], group.payments, rules):
            kind = FindingKind.IN_FLIGHT
        last = group.payments[-1] if group.payments else None
        why = f"its payment {last.ref} is {last.status}" if last else "it has no payment"
        detail = f"{_stated([order])}, and {why.replace('capture_failed', 'not captured')}"
        owed = max(0, _due(order) - order.credited)
        faults.append(OrderFault(order.id, None, Difference(kind, detail, order.currency, 0, owed)))
    return faults


def _mismatches(group: Group, paid: Sequence[OrderPayment], rules: OrderRules) -> list[OrderFault]:
    orders, currency = group.orders, group.orders[0].currency
    due, kept = sum(map(_due, orders)), sum(payment.kept for payment in paid)
    captured = sum(payment.captured for payment in paid)
    if kept < due and captured == kept and _is_before_books(orders, rules):
        return []
    # More than was ordered is no movement that one side still lacks, so it has no grace.
    is_young = captured <= sum(order.amount for order in orders) and (
        any(rules.is_awaited_in_orders(p.moved_at) for p in paid if kept > due or p.refunded)
        or _is_awaited_at_provider(orders, group.payments, rules)
    )
    kind = FindingKind.IN_FLIGHT if is_young else FindingKind.ORDER_MISMATCH
    refunded = (
        f" and {with_currency(captured - kept, currency)} refunded" if captured - kept else ""
    )
    detail = f"{_stated(orders)}, and {with_currency(captured, currency)} was captured{refunded}"
    holding = [payment for payment in paid if payment.kept]
    if not due and holding:  # none of the money is ours to keep, so all of it is held
        return [
            OrderFault(orders[0].id, payment, Difference(kind, detail, currency, payment.kept, 0))
            for payment in holding
        ]
    latest = (holding or paid or group.payments)[-1]
    return [OrderFault(orders[0].id, latest, Difference(kind, detail, currency, kept, due))]


def _is_before_books(orders: Sequence[Order], rules: OrderRules) -> bool:
    opens = rules.payments_from
    return opens is not None and any(order.created_at < opens for order in orders)


def _is_awaited_at_provider(
    orders: Sequence[Order], payments: Sequence[OrderPayment], rules: OrderRules
) -> bool:
    """Whether the provider may yet make a movement that the orders state already."""
    times = [order.status_at for order in orders] + [payment.moved_at for payment in payments]
    debits = [payment.began_at for payment in payments if payment.status == Status.PENDING]
    is_debit_under_way = any(rules.now - at < LONGEST_BANK_DEBIT for at in debits)
    # A time that is days ahead is a mistake, and must not put the finding off until then.
    return any(-DAY < rules.now - at < rules.grace for at in times) or is_debit_under_way


def _called(orders: Sequence[Order]) -> str:
    more = f" and {len(orders) - _ORDERS_NAMED:,} more" if orders[_ORDERS_NAMED:] else ""
    ids = ", ".join(order.id for order in orders[:_ORDERS_NAMED])
    return f"{'orders' if orders[1:] else 'order'} {ids}{more}"


def _stated(orders: Sequence[Order]) -> str:
    currency = orders[0].currency
    amount = with_currency(sum(order.amount for order in orders), currency)
    statuses = " and ".join(sorted({order.status.replace("_", " ") for order in orders}))
    refunded = sum(order.refunded or 0 for order in orders)
    less = f" with {with_currency(refunded, currency)} refunded" if refunded else ""
    return f"{_called(orders)} for {amount} {'are' if orders[1:] else 'is'} marked {statuses}{less}"
