"""Everything in Stripe's published lists is booked, or ignored on purpose."""

import json

import msgspec
import pytest
import stripe

from domain.delivery.inbox import DeliveryError, Reason
from domain.ledger.facts import Kind
from domain.ledger.history import history_of
from domain.ledger.position import position_of
from providers.stripe.categories import classify
from providers.stripe.objects import BalanceTransaction
from providers.stripe.rows import balance_row
from services.runtime import ProviderConnection
from settings.connections import Connection
from tests.support.report_files import read, write
from tests.support.stripe_types import reporting_categories, thin_event_types, values_of

SETTINGS = Connection(provider="stripe", livemode=False, api_key="sk_test_unused")
translate = ProviderConnection("shop", SETTINGS).translate
WITHDRAWAL = {"id": "txn_1", "amount": -700, "currency": "eur", "reporting_category": "dispute"}
OBJECTS = {
    "charge": {"id": "ch_1", "status": "succeeded", "captured": True},
    "payment_intent": {"id": "pi_1", "status": "succeeded"},
    "refund": {"id": "re_1", "status": "succeeded", "charge": "ch_1"},
    "dispute": {"id": "du_1", "charge": "ch_1", "balance_transactions": [WITHDRAWAL]},
    "payout": {"id": "po_1", "status": "paid", "balance_transaction": "txn_2"},
    "transfer": {"id": "tr_1", "destination": "acct_1"},
    "application_fee": {"id": "fee_1", "account": "acct_1", "charge": "ch_1"},
}
# Their objects have not been charged yet.
NOT_YET_MONEY = {f"payment_intent.{n}" for n in ("created", "partially_funded", "requires_action")}


def meaning(event_type, kind, **fields):
    item = {"object": kind, "amount": 700, "currency": "eur", "created": 100}
    item |= OBJECTS.get(kind, {"id": "x_1"}) | fields
    event = {"type": event_type, "created": 200, "livemode": False, "data": {"object": item}}
    return translate(json.dumps(event).encode())


def object_of(event_type):
    """Stripe names an event after its object: `charge.dispute.closed` carries a dispute."""
    *family, _ = event_type.split(".")
    return family[-1] if family[0] == "charge" else ".".join(family)


def test_every_event_type_is_booked_or_known_to_move_no_money():
    types = values_of(stripe.Event, "type")
    assert len(types) > 250
    for name in types:
        got = meaning(name, object_of(name))
        if object_of(name) in OBJECTS and name not in NOT_YET_MONEY:
            assert got.rows or got.update.facts, name
        else:
            assert got.ignored is Reason.MOVES_NO_MONEY, name


def test_every_thin_event_type_is_fetched_or_known_to_move_no_money():
    types = thin_event_types()
    assert len(types) > 400
    for name in types:
        kind = object_of(name.removeprefix("v1."))
        related = {"id": "x_1", "type": kind}
        event = {"object": "v2.core.event", "type": name, "related_object": related}
        got = translate(json.dumps(event).encode())
        if kind in OBJECTS and name.removeprefix("v1.") not in NOT_YET_MONEY:
            assert got.fetch.target == f"{kind}:x_1", name
        else:
            assert got.ignored is Reason.MOVES_NO_MONEY, name


@pytest.mark.parametrize(
    ("name", "kind", "fields"),
    [
        ("charge.teleported", "charge", {}),
        ("transfer.teleported", "transfer", {}),
        ("teleport.begun", "payout", {}),
        ("teleport.begun", "teleport", {"payment_intent": "pi_1"}),
    ],
)
def test_an_unknown_type_is_dead_only_if_it_concerns_money(name, kind, fields):
    with pytest.raises(DeliveryError) as failure:
        meaning(name, kind, **fields)
    assert failure.value.reason is Reason.UNKNOWN_EVENT_TYPE
    assert meaning("teleport.begun", "teleport").ignored is Reason.UNKNOWN_EVENT_TYPE


def test_every_balance_type_and_category_has_a_kind_and_payments_have_theirs():
    words = {*values_of(stripe.BalanceTransaction, "type"), *reporting_categories()}
    by_kind = {}
    for word in words:
        by_kind.setdefault(classify(None, word, "")[0], set()).add(word)
    assert len(words) > 60
    assert "other" not in by_kind
    assert by_kind["capture"] == {
        *("charge", "payment", "charge_failure", "payment_failure_refund"),
        "partial_capture_reversal",
    }
    assert by_kind["refund"] == {"refund", "payment_refund", "refund_failure"}
    assert by_kind["dispute"] == {"dispute", "dispute_reversal", "payment_reversal"}
    assert by_kind["payout"] == {"payout", "payout_cancel", "payout_failure", "payout_reversal"}


ADJUSTED = {
    "du_1": "dispute",
    "re_1": "refund",
    "pyr_1": "refund",
    "ch_1": "other",
    "": "adjustment",
}


def test_a_payments_money_does_not_hide_among_adjustments(tmp_path):
    assert {
        name: classify("other_adjustment", "adjustment", name)[0] for name in ADJUSTED
    } == ADJUSTED
    assert classify("other_adjustment", "payment_reversal", "py_1")[0] == "dispute"
    assert classify("something_new", "adjustment", "")[0] == "other"
    for header, word in (
        ("id,Type,Source,Amount,Fee,Net,Currency,Created (UTC)", "adjustment"),
        (
            "balance_transaction_id,reporting_category,source_id,gross,fee,net,currency,created_utc",
            "other_adjustment",
        ),
    ):
        lines = [
            f"txn_{name},{word},{name},3.00,0.00,3.00,eur,2024-03-01 09:00" for name in ADJUSTED
        ]
        _, rows = read(write(tmp_path, header, *lines))
        assert [(row.kind, row.label) for row in rows] == [
            classify(None, word, name) for name in ADJUSTED
        ]
        assert [row.payment_ref for row in rows[:3]] == ["du_1", "re_1", "pyr_1"]


def test_a_reserve_is_booked_from_the_payments_balance_alone(tmp_path):
    sides = [("reserved_funds", "payments", -300), ("reserve_hold", "risk_reserved", 300)]
    listed = [
        {"id": name, "type": name, "balance_type": side, "amount": amount, "currency": "eur"}
        for name, side, amount in sides
    ]
    rows = [balance_row(msgspec.convert(each, BalanceTransaction), "") for each in listed]
    lines = [
        f"{name},{name},,{n / 100:.2f},0.00,{n / 100:.2f},eur,2024-03-01 09:00"
        for name, _, n in sides
    ]
    _, filed = read(write(tmp_path, "id,Type,Source,Amount,Fee,Net,Currency,Created (UTC)", *lines))
    assert [row.net for row in rows] == [row.net for row in filed] == [-300, 0]


def statuses(owner):
    return values_of(owner, "status")


def status_of(got):
    return position_of(history_of(got.update.facts)).status


def test_every_status_of_a_charge_and_an_intent():
    assert {
        s: status_of(meaning("charge.updated", "charge", status=s)) for s in statuses(stripe.Charge)
    } == {"failed": "declined", "pending": "pending", "succeeded": "captured"}
    got = {
        s: meaning(
            "payment_intent.succeeded",
            "payment_intent",
            status=s,
            amount_capturable=700 * (s == "requires_capture"),
        )
        for s in statuses(stripe.PaymentIntent)
    }
    assert {s: status_of(each) for s, each in got.items()} == {
        **dict.fromkeys(
            ("requires_action", "requires_confirmation", "requires_payment_method"), "unknown"
        ),
        "canceled": "voided",
        "processing": "pending",
        "requires_capture": "authorized",
        "succeeded": "captured",
    }


def test_every_status_of_a_refund_with_and_without_its_balance_transaction():
    paid = meaning("charge.succeeded", "charge").update.facts

    def refunded(status, transaction):
        got = meaning("refund.updated", "refund", status=status, balance_transaction=transaction)
        history = history_of(paid + got.update.facts)
        assert not history.parked
        return [movement.amount for movement in history.refunds]

    assert {s: (refunded(s, "txn_1"), refunded(s, None)) for s in statuses(stripe.Refund)} == {
        "succeeded": ([700], [700]),
        "pending": ([700], []),
        "requires_action": ([700], []),
        "failed": ([700, -700], []),
        "canceled": ([700, -700], []),
    }


def test_a_disputes_rows_move_its_money_whatever_its_status():
    for status in statuses(stripe.Dispute):
        event = ("charge.dispute.updated", "dispute")
        fact, *others = meaning(*event, status=status).update.facts
        assert [each.kind for each in others] == [Kind.DISPUTE_LOST] * (status == "lost")
        assert (fact.kind, fact.amount) == (Kind.DISPUTED, 700)
        assert meaning(*event, status=status, balance_transactions=[]).update.facts == []


def test_every_status_of_a_payout():
    def rows(status):
        got = meaning(
            "payout.updated", "payout", status=status, failure_balance_transaction="txn_3"
        )
        return [(row.kind, row.net) for row in got.rows]

    sent = [("payout", -700)]
    returned = [*sent, ("payout", 700), ("arrival", 0)]
    assert {status: rows(status) for status in statuses(stripe.Payout)} == {
        "pending": sent,
        "in_transit": sent,
        "paid": [*sent, ("arrival", 700)],
        "failed": returned,
        "canceled": returned,
    }
