"""Charges that share a transfer group, worked out by hand, with each in turn as the first."""

from collections import Counter

from domain.ledger.facts import Kind
from domain.ledger.history import history_of
from domain.splits.debits import Owing, set_against
from domain.splits.seller_verdict import Charge, verdicts_on
from domain.splits.transfer_groups import regrouped
from tests.domain.given import DAY, cases, paid, routed
from tests.domain.splits.test_sellers import TENTH, book, fact, refund, sent, taken_back

ANN = [routed(key="ann")]
BOB = [routed(key="bob")]
REFUNDED = [refund(4000)]

# Ann's terms take a tenth, and Bob has none. Each case has the facts of a charge of 60.00 and of
# one of 40.00, and the transfers. Then our revenue, and what each was sent beyond its due.
GROUPS = {
    "one transfer for both": (ANN, ANN, [sent(9000)], 1000, 0, 0),
    "one for each": (ANN, ANN, [sent(3600), sent(5400, "tr2")], 1000, 0, 0),
    "one is forgotten": (ANN, ANN, [sent(3600)], 1000, -5400, 0),
    "one is sent twice": (
        *(ANN, ANN, [sent(5400), sent(3600, "tr2"), sent(5400, "tr3", at=22)]),
        *(1000, 5400, 0),
    ),
    "too much": (ANN, ANN, [sent(9100)], 1000, 0, 100),
    "two sellers": (ANN, BOB, [sent(3000, to="acct_bob"), sent(5400, "tr2")], 1600, 0, 0),
    "no terms": ([], [], [sent(9000)], 1000, 0, 0),
    "no terms, in equal halves": ([], [], [sent(4500), sent(4500, "tr2")], 1000, 0, 0),
    "no terms, twice": ([], [], [sent(9000), sent(9000, "tr2")], 1000, 5400, 3600),
    "twice, and put right": (
        *([], [], [sent(9000), sent(9000, "tr2"), taken_back(9000, "tr2")]),
        *(1000, 0, 0),
    ),
    "a refund with no reversal": (ANN, ANN + REFUNDED, [sent(9000)], 600, 0, 3600),
    "and with one": (ANN, ANN + REFUNDED, [sent(9000), taken_back(3600)], 600, 0, 0),
    "and with no terms": ([], REFUNDED, [sent(9000), taken_back(3600)], 600, 0, 0),
    "a refund before the transfer": (ANN, ANN + REFUNDED, [sent(5400, at=3 * DAY)], 600, 0, 0),
}


def charge(ref, facts):
    payment = book([fact(Kind.TRANSFER_GROUP, key="group:1"), *facts]).payments["pi"]
    payment.ref = ref
    terms = TENTH if payment.merchant == "ann" else None
    return Charge(payment, history_of(payment.facts), terms, [f"acct_{payment.merchant}"])


@cases(GROUPS)
def test_each_charge_is_judged_on_its_own_part(large, small, transfers, revenue, *excess):
    marks = [fact(Kind.TRANSFER_GROUP, key="group:1", note=each.key) for each in transfers]
    facts = {"a": [*paid(6000), *large], "b": [*paid(4000), *small]}
    for first in facts:
        charges = {
            ref: charge(ref, own + (transfers + marks if ref == first else []))
            for ref, own in facts.items()
        }
        gains, found = Counter(), []
        for each in regrouped(charges[first], list(charges.values())).values():
            gains["fee_revenue"] += each.payment.position.fee
            for account, _, amount in each.corrections:
                gains[account] += amount
            found.append(sum(v.split.theirs - v.split.ours for v in verdicts_on(each)))
        assert (gains["fee_revenue"], gains["processor_transfers"], *found) == (revenue, 0, *excess)


def test_a_debit_pays_its_sellers_oldest_debts_and_none_of_later_payments():
    debts = [
        Owing("pi", "", merchant, currency, at, 500)
        for merchant, currency, at in [
            *(("ann", "EUR", 2), ("ann", "EUR", 1), ("ann", "EUR", 9)),
            *(("bob", "EUR", 1), ("ann", "USD", 1)),
        ]
    ]
    debits = [Owing("py", "", "ann", "EUR", at, 700) for at in (4, 3)]
    set_against(debits, debts)
    assert [each.left for each in debts + debits] == [0, 0, 500, 500, 500, 400, 0]


def test_a_refund_between_transfers_leaves_its_charge_less_room():
    """The second 18.00 is just what is due of the 40.00 charge once half of it is refunded."""
    transfers = [sent(1000), sent(1800, "tr2", at=3 * DAY)]
    marks = [fact(Kind.TRANSFER_GROUP, key="group:1", note=each.key) for each in transfers]
    first = charge("a", [*paid(6000), *ANN, *transfers, *marks])
    second = charge("b", [*paid(4000), *ANN, refund(2000)])
    divided = regrouped(first, [first, second])
    parts = {ref: [m.amount for m in c.history.sellers.transfers] for ref, c in divided.items()}
    assert parts == {"a": [1000], "b": [1800]}
