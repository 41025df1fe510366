"""Which payments and orders must leave together."""

import pytest

from domain.orders.matching import Group
from domain.orders.records import Order, OrderPayment
from domain.retirement import Tie, leaving, tie_of

ORDER = Order("A", 100, "EUR", "paid", 0, 0)
MONEY = {"paid": (100, 0), "refunded": (0, 100), "declined": (0, 0), "pre_opening": (0, 0)}


def payment(connection, status):
    return OrderPayment(connection, connection, "", "A", "EUR", status, *MONEY[status], 0, 0, "", 0)


def tie(refs, orders="", must_stay=False):
    return Tie(frozenset(refs), frozenset(orders), must_stay)


@pytest.mark.parametrize(
    ("own", "other", "in_cell", "expected"),
    [
        ("paid", "declined", False, tie("a", "A")),
        ("paid", "declined", True, tie("a", "A")),
        ("declined", "declined", False, tie("a", "A")),
        ("declined", "declined", True, None),
        ("declined", "paid", False, None),
        ("refunded", "paid", False, tie("a", "A", must_stay=True)),
        ("paid", "pre_opening", False, tie("a", "A", must_stay=True)),
    ],
)
def test_an_order_leaves_with_the_connection_that_has_its_money(own, other, in_cell, expected):
    group = Group([ORDER], [payment("a", own), payment("b", other)], [])
    assert tie_of(group, "a", in_cell=in_cell) == expected


def test_a_group_without_orders_or_without_our_payments_ties_nothing():
    assert tie_of(Group([], [payment("a", "paid")], []), "a", in_cell=False) is None
    assert tie_of(Group([ORDER], [payment("b", "declined")], []), "a", in_cell=False) is None


def test_ties_that_share_a_payment_leave_or_stay_as_one():
    ties = [tie("ab", "A"), tie("cd", "B"), tie("bc")]
    assert set(leaving("abcde", ties, "")) == {tie("abcd", "AB"), tie("e")}
    assert leaving("abce", ties, "") == [tie("e")]
    assert leaving("abcde", ties, "B") == [tie("e")]
    assert leaving("abcde", [tie("a", must_stay=True), *ties], "") == [tie("e")]
