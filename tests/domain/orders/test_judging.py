"""The rules for orders. Each expected value is worked out by hand."""

from dataclasses import replace
from datetime import UTC, date, datetime
from random import Random

import pytest

from domain.evidence.coverage import DAY, Coverage
from domain.evidence.reports import Period
from domain.orders.judging import OrderRules, judge
from domain.orders.matching import groups_of
from domain.orders.periods import first_day_sent
from domain.orders.records import NamedPayment, Order, OrderPayment
from domain.orders.suggestions import objection, version

NOW = 1000 * DAY
OLD, YOUNG = NOW - 10 * DAY, NOW - 60
COVERED = Period("", *(datetime.fromtimestamp(at, UTC) for at in (OLD - DAY, NOW)))
RULES = OrderRules(NOW, DAY, Coverage.of([COVERED]), received_at=NOW, overdue_after=4 * DAY)


def order(status="paid", amount=100, name="o", at=OLD, names=(), currency="USD", **more):
    return Order(name, amount, currency, status, at, at, named=[*map(NamedPayment, names)], **more)


def pay(captured=100, refunded=0, disputed=0, ref="p", reference="o", at=OLD, **more):
    given = {"currency": "USD", "status": "captured", "began_at": at, "moved_at": at}
    given |= {"account": ""} | more
    figures = {"captured": captured, "refunded": refunded, "disputed": disputed}
    return OrderPayment(ref, "shop", "default", reference, **figures, **given)


def found(orders, payments, rules=RULES):
    return [
        (d.kind.removeprefix("order_"), order_id, payment and payment.ref, d.ours, d.theirs)
        for group in groups_of(orders, payments)
        for order_id, payment, d in judge(group, rules)
    ]


@pytest.mark.parametrize(
    ("stated", "payments"),
    [
        (order(), [pay()]),
        (order(), [pay(0, status="declined", ref="a"), pay(40, ref="b"), pay(60)]),
        (order(), [pay(refunded=30)]),
        (order(), [pay(disputed=100)]),
        (order(), [pay(120, 20)]),
        (order(), [pay(), pay(refunded=100, ref="q")]),
        (order(), [pay(refunded=30), pay(refunded=100, ref="q")]),
        (order(), [pay(), pay(90, 90, ref="q", currency="EUR")]),
        (order(refunded=30), [pay(refunded=30)]),
        (order(amount=0), []),
        (order(credited=100), []),
        (order(credited=30), [pay(70)]),
        (order(amount=70, credited=30), [pay(70)]),
        (order(credited=-20), [pay(120)]),
        (order("refunded"), [pay(refunded=100)]),
        (order("refunded"), [pay(disputed=100)]),
        (order("refunded"), [pay(0, status="voided")]),
        (order("refunded", refunded=30), [pay(refunded=30)]),
        (order("partially_refunded"), [pay(refunded=99)]),
        (order("cancelled"), []),
        (order("cancelled"), [pay(refunded=100)]),
        (order("cancelled", refunded=90), [pay(refunded=90)]),
        (order("unpaid"), []),
        (order("unpaid"), [pay(0, status="authorized")]),
        (order("unpaid"), [pay(99)]),
        (order("paid_elsewhere"), []),
        (order("refunded"), [pay(0, 40, status="pre_opening")]),
    ],
)
def test_what_agrees(stated, payments):
    assert found([stated], payments) == []


@pytest.mark.parametrize(
    ("stated", "payments", "expected"),
    [
        (order(), [], [("unpaid", None, 0, 100)]),
        (order(), [pay(0, status="authorized")], [("unpaid", None, 0, 100)]),
        (order(credited=30), [], [("unpaid", None, 0, 70)]),
        (order(), [pay(), pay(ref="a", at=YOUNG)], [("paid_twice", "a", 100, 0)]),
        (order(names=["q"]), [pay(), pay(ref="q")], [("paid_twice", "p", 100, 0)]),
        (order(), [pay(), pay(refunded=40, ref="q")], [("paid_twice", "q", 60, 0)]),
        (
            order(),
            [pay(), pay(ref="q"), pay(ref="r")],
            [("paid_twice", "q", 100, 0), ("paid_twice", "r", 100, 0)],
        ),
        (
            order("cancelled"),
            [pay(), pay(ref="q")],
            [("paid_twice", "q", 100, 0), ("mismatch", "p", 100, 0)],
        ),
        (order(), [pay(99)], [("mismatch", "p", 99, 100)]),
        (order(), [pay(101, at=YOUNG)], [("mismatch", "p", 101, 100)]),
        (order(), [pay(120, 30)], [("mismatch", "p", 90, 100)]),
        (order(), [pay(), pay(50, ref="q")], [("mismatch", "q", 150, 100)]),
        (order(), [pay(currency="EUR", at=YOUNG)], [("mismatch", "p", 100, 0)]),
        (order(), [pay(refunded=100, currency="EUR")], [("mismatch", "p", 0, 100)]),
        (order(), [pay(refunded=100)], [("mismatch", "p", 0, 100)]),
        (order(refunded=0), [pay(refunded=1)], [("mismatch", "p", 99, 100)]),
        (order(refunded=30), [pay()], [("mismatch", "p", 100, 70)]),
        (order("refunded"), [pay(refunded=99)], [("mismatch", "p", 1, 0)]),
        (order("refunded"), [], [("mismatch", None, 0, 0)]),
        (order("partially_refunded"), [pay()], [("mismatch", "p", 100, 100)]),
        (order("partially_refunded"), [pay(80)], [("mismatch", "p", 80, 100)]),
        (order("unpaid"), [pay()], [("mismatch", "p", 100, 0)]),
        (order("paid_elsewhere"), [pay()], [("mismatch", "p", 100, 0)]),
        (
            order("cancelled"),
            [pay(40), pay(60, ref="q")],
            [("mismatch", "p", 40, 0), ("mismatch", "q", 60, 0)],
        ),
    ],
)
def test_what_differs(stated, payments, expected):
    assert found([stated], payments) == [(kind, "o", *rest) for kind, *rest in expected]


@pytest.mark.parametrize(
    ("orders", "payments"),
    [
        ([order(at=YOUNG)], []),
        ([order()], [pay(0, status="pending")]),
        ([order()], [pay(40, at=YOUNG)]),
        ([order()], [pay(refunded=100, moved_at=YOUNG)]),
        ([order("unpaid")], [pay(at=YOUNG)]),
        ([order("refunded", at=YOUNG)], [pay()]),
        ([], [pay(at=YOUNG)]),
    ],
)
def test_what_one_side_still_lacks_has_grace_and_no_more(orders, payments):
    assert [kind for kind, *_ in found(orders, payments)] == ["in_flight"]
    (late,) = found(orders, payments, replace(RULES, now=NOW + 12 * DAY))
    assert late[0] != "in_flight"


def test_orders_cannot_know_of_a_movement_after_they_came_in():
    rules = replace(RULES, received_at=NOW - 9 * DAY)
    assert found([order("unpaid")], [pay(at=NOW - 2 * DAY)], rules)[0][0] == "in_flight"
    assert found([order("unpaid")], [pay(at=NOW - 5 * DAY)], rules)[0][0] == "mismatch"


def test_absence_proves_nothing_outside_what_the_other_side_covers():
    assert found([], [pay(refunded=30)]) == [("missing", None, "p", 70, None)]
    assert found([], [pay(refunded=100), pay(ref="q", at=OLD - DAY - 1)]) == []
    later_books = replace(RULES, payments_from=OLD + 1)
    assert found([order()], [], later_books) == found([order()], [pay(40)], later_books) == []
    assert found([order()], [pay(140)], later_books) == [("mismatch", "o", "p", 140, 100)]


def test_orders_that_share_a_payment_are_judged_by_their_sum():
    cart = [order(name="a", amount=30, names=["p"]), order(name="b", amount=70, names=["p"])]
    assert found(cart, [pay(reference=None)]) == []
    assert found(cart, [pay(70)]) == [("mismatch", "a", "p", 70, 100)]
    assert found([order(name=each, reference="o", amount=50) for each in "ab"], [pay()]) == []
    cart[1].status = "refunded"
    assert found(cart, [pay(refunded=70)]) == []
    assert found(cart, [pay()]) == [("mismatch", "a", "p", 100, 30)]


def test_a_payment_id_comes_before_a_reference_and_an_invoice_gives_both():
    assert found([order(), order(name="n", names=["p"])], [pay()]) == [
        ("unpaid", "o", None, 0, 100)
    ]
    assert found([order(reference="other")], [pay()]) == []
    for stated in (order(name="INV-1"), order(name="n", names=["in_1"])):
        assert found([stated], [pay(invoiced_as=["in_1", "INV-1"])]) == []


def test_a_version_follows_both_sides_and_a_plain_pair_has_no_objection():
    pairs = [(order(), pay(), []), (order(amount=1), pay(), []), (order(), pay(), ["q"])]
    assert [objection(*pair) is None for pair in pairs] == [True, False, False]
    assert len({version(*pair) for pair in [*pairs, (order(), pay(refunded=1), [])]}) == 4


def test_a_sellers_direct_charge_needs_no_order_but_may_have_one():
    platform, direct = replace(RULES, platforms=frozenset({"shop"})), pay(account="acct_1")
    assert found([], [direct], platform) == found([order()], [direct], platform) == []
    assert found([], [pay()], platform) == found([], [direct]) != []


def test_paid_means_not_refunded_where_partial_refunds_are_marked():
    marking = replace(RULES, marks_partial_refunds=True)
    assert found([order()], [pay(refunded=30)], marking) == [("mismatch", "o", "p", 70, 100)]


def test_neither_a_date_far_ahead_nor_a_payment_before_the_books_hides_a_fault():
    assert found([order(at=NOW + 90 * DAY)], []) == [("unpaid", "o", None, 0, 100)]
    payments = [pay(0, 40, status="pre_opening"), pay(ref="q"), pay(ref="r")]
    assert found([order()], payments) == [("paid_twice", "o", "r", 100, 0)]


@pytest.mark.parametrize(
    ("orders", "first"),
    [
        ({1: 100, 2: 100, 9: 100}, 1),  # the days in between were lost
        ({1: 1, 4: 2, 8: 95, 9: 100}, 8),
        ({3: 1}, None),
    ],
)
def test_history_that_is_sent_moves_the_start_and_stray_old_orders_do_not(orders, first):
    days = {n: date(2030, 1, n) for n in range(1, 10)}
    sent = {days[n]: count for n, count in orders.items()}
    assert first_day_sent(sent, dict.fromkeys(days.values(), 100), days[9]) == days.get(first)


def test_what_is_found_in_some_payments_is_not_put_right_by_the_rest():
    def in_part(stated, payments):
        faults = found([stated] if stated else [], payments, replace(RULES, lacks_payments=True))
        return [ref for _, _, ref, *_ in faults]

    assert in_part(order(), []) == in_part(order(), [pay(60)]) == []
    assert in_part(order(), [pay(refunded=60), pay(refunded=60, ref="q")]) == []  # 20 may be due
    assert in_part(order(), [pay(), pay(ref="q")]) == ["q"]
    for stated, payment in (
        (None, pay()),
        (order(), pay(101)),
        (order("cancelled"), pay(1)),
        (order(), pay(5, currency="EUR")),
    ):
        assert in_part(stated, [payment]) == ["p"]

    choose, raised = Random(1).choice, 0
    for _ in range(3000):
        status = choose(["paid", "unpaid", "refunded", "partially_refunded", "cancelled"])
        stated = order(status, refunded=choose([None, 0, 50]), credited=choose([0, 0, 50, -50]))
        payments = [
            pay(captured := choose([50, 100]), *choose([(0, 0), (50, 0), (0, captured)]), ref=ref)
            for ref in "pqr"
        ]
        if in_part(stated, payments[: choose([1, 2])]):
            raised += 1
            assert found([stated], payments), (stated, payments)
    assert raised > 500
