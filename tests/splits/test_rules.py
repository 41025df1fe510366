"""The verdict as a pure rule: from Adyen's bytes to a state, with no database."""

from random import Random

import pytest
from hypothesis import given, seed, settings, strategies as st

from domain.errors import BadInputError
from domain.ledger.booking import Payment
from domain.ledger.facts import merge as merge_facts
from domain.ledger.postings import NOTHING
from domain.merchant.terms import DatedTerms, MerchantTerms, Rate, SplitProfile, check_terms
from domain.splits.legs import Part, parts_by_profile
from domain.splits.payment_verdicts import Evidence, verdicts
from domain.splits.postings import merge
from providers.adyen.transfers import split_items
from services.runtime import ProviderConnection
from settings.connections import Connection
from simulator import AdyenAccount
from simulator.adyen.platform import LIABLE, PARENT, SELLER, Deal, Leg, Platform

AT = 1_736_121_600
DEAL = Deal()


def terms_of(deal, currency="EUR", **profile):
    split = SplitProfile(deal.seller, LIABLE, PARENT, Rate(deal.parent_basis_points), **profile)
    return MerchantTerms(Rate(deal.basis_points, {currency: deal.fixed}), split=split)


def watch(platform, terms, shuffle=None):
    """The verdicts after each webhook of the platform's one payment."""
    mode = platform.account.capture_mode
    translate = ProviderConnection(
        "eu", Connection(provider="adyen", livemode=False, capture=mode)
    ).translate
    webhooks = list(platform.account.webhooks)
    if shuffle is not None:
        random = Random(shuffle)
        webhooks += random.sample(webhooks, len(webhooks) // 3)
        random.shuffle(webhooks)
    (ref,) = platform.account.payments
    ours, transfers, seen = Payment(1, ref, "bakery", "", [], NOTHING, None), {}, [[]]
    for webhook in webhooks:
        meaning = translate(webhook.signed().body)
        if leg := meaning.leg:
            transfers[leg.id] = merge(transfers.get(leg.id), leg)[0]
        elif meaning.update:
            merge_facts(ours.facts, meaning.update.facts)
        dated = [DatedTerms(1, 0, terms)] if terms else []
        seen.append(verdicts(Evidence(ref, ours, [*transfers.values()], [], dated, [], seen[-1])))
    return seen


def states(splits):
    return [(split.step, split.state) for split in splits]


def alarms(seen):
    return [split for splits in seen for split in splits if split.state == "mismatch"]


def test_the_worked_example():
    assert parts_by_profile(terms_of(DEAL, "GBP"), 10_000, "GBP") == [
        Part("seller", SELLER, 9600),
        Part("commission", LIABLE, 200),
        Part("parent", PARENT, 200),
    ]


@pytest.mark.parametrize(("amount", "commission"), [(50, 0), (150, 2), (250, 2), (251, 3)])
def test_halves_round_to_even_and_zero_legs_are_left_out(amount, commission):
    parts = parts_by_profile(terms_of(Deal(fixed=0, parent_basis_points=0)), amount, "EUR")
    assert [part.amount for part in parts] == [n for n in (amount - commission, commission) if n]


def test_a_parent_cannot_share_an_account():
    with pytest.raises(BadInputError, match="of its own"):
        check_terms(MerchantTerms(split=SplitProfile(SELLER, LIABLE, SELLER)))


def test_legs_are_asked_for_in_adyens_own_words_and_scale():
    parts = [Part("parent", PARENT, 5), Part("commission", LIABLE, 2), Part("fee", LIABLE, 0)]
    items = split_items(parts, "ISK", "req_1")
    assert [(i["type"], i.get("account"), i.get("amount", {}).get("value")) for i in items] == [
        ("BalanceAccount", PARENT, 500),
        ("Commission", None, 200),
        ("PaymentFee", LIABLE, None),
    ]


POINTS = st.integers(0, 500) | st.integers(0, 10_000)
SALES = {
    "amount": st.integers(1, 1000) | st.integers(1, 10**12),
    "deal": st.builds(
        Deal,
        store=st.just(DEAL.store),
        seller=st.just(SELLER),
        basis_points=POINTS,
        fixed=st.integers(0, 500),
        parent_basis_points=POINTS,
    ),
    "mode": st.sampled_from(["automatic", "manual"]),
    "order": st.integers(0, 2**32),
}


@seed(7)
@settings(max_examples=250, deadline=None, database=None)
@given(**SALES)
def test_no_amount_profile_or_order_gives_a_false_alarm(amount, deal, mode, order):
    platform = Platform(AdyenAccount(capture=mode))
    ref = platform.sell(deal, amount, "EUR", at=AT)
    platform.account.refund(ref, at=AT + 60)
    platform.book(deal.legs(amount))
    seen = watch(platform, terms_of(deal), order)
    assert alarms(seen) == []
    assert states(seen[-1]) == [("capture", "verified"), ("refund", "verified")]


@seed(7)
@settings(max_examples=250, deadline=None, database=None)
@given(**SALES)
def test_one_unit_moved_between_two_legs_is_always_caught(amount, deal, mode, order):
    amounts = {(label, account): 0 for label, account, _ in DEAL.legs(10_000)}
    amounts |= {(label, account): n for label, account, n in deal.legs(amount)}
    random = Random(order)
    giver = random.choice([place for place, n in amounts.items() if n])
    amounts[giver] -= 1
    amounts[random.choice([place for place in amounts if place != giver])] += 1
    platform = Platform(AdyenAccount(capture=mode))
    platform.sell(deal, amount, "EUR", at=AT, legs=[Leg(*p, n) for p, n in amounts.items()])
    (split,) = watch(platform, terms_of(deal), order)[-1]
    assert (split.state, abs(split.ours - split.theirs)) == ("mismatch", 1)


@seed(7)
@settings(max_examples=100, deadline=None, database=None)
@given(**SALES)
def test_converted_legs_raise_no_alarm_and_are_never_clean_without_a_rate(
    amount, deal, mode, order
):
    platform = Platform(AdyenAccount(capture=mode))
    platform.sell(deal, amount, "GBP", at=AT)
    seen = watch(platform, terms_of(deal, "GBP"), order)
    assert alarms(seen) == []
    assert states(seen[-1]) == [("capture", "unverified")]


TENTH = Deal(basis_points=1000, fixed=0, parent_basis_points=0)
TO_SELLER, TO_US = Leg("BalanceAccount", SELLER, 9000), Leg("Commission", LIABLE, 1000)


@pytest.mark.parametrize(
    ("legs", "state"),
    [
        ([TO_SELLER, Leg("Commission", LIABLE, 500), Leg("Remainder", LIABLE, 500)], "mismatch"),
        ([TO_SELLER._replace(label=None), TO_US], "verified"),
        ([TO_SELLER, TO_US._replace(label="NewKindOfCommission")], "verified"),
        ([TO_SELLER._replace(account="BA_OTHER"), TO_US], "mismatch"),
        ([Leg("Remainder", LIABLE, 10_000)], "mismatch"),
        ([TO_SELLER, TO_US, TO_US], "mismatch"),
        ([TO_SELLER._replace(amount=8000), TO_US], "awaiting"),
        ([TO_SELLER, TO_US, Leg("AdyenCommission", SELLER, -30)], "verified"),
    ],
)
def test_a_tenth_of_10000_booked_as(legs, state):
    platform = Platform(AdyenAccount())
    platform.sell(TENTH, 10_000, "EUR", at=AT, legs=legs)
    for order in range(10):
        assert states(watch(platform, terms_of(TENTH), order)[-1]) == [("capture", state)]


def test_an_unlabelled_leg_is_matched_by_its_account_and_a_tip_is_kept():
    platform = Platform(AdyenAccount())
    legs = [Leg(None, SELLER, 9000), Leg("Tip", SELLER, 1000)]
    platform.sell(TENTH, 10_000, "EUR", at=AT, legs=legs)
    for order in range(10):
        (split,) = watch(platform, terms_of(TENTH), order)[-1]
        assert split.booked == [Part("", SELLER, 9000), Part("tip", SELLER, 1000)]
        # The seller's 9000 agrees, so the largest difference is the commission that became a tip.
        assert (split.state, split.ours, split.theirs) == ("mismatch", 1000, 0)


def test_with_no_expectation_a_split_is_unverified():
    platform = Platform(AdyenAccount())
    platform.play_mismatch(DEAL, "EUR", at=AT)
    assert states(watch(platform, None)[-1]) == [("capture", "unverified")]


def test_each_capture_has_its_own_verdict():
    platform = Platform(AdyenAccount(capture="manual"))
    ref = platform.authorize(DEAL, 10_000, "EUR", at=AT)
    assert states(watch(platform, terms_of(DEAL))[-1]) == [("capture", "expected")]
    first = platform.account.capture(ref, 4000, at=AT + 1)
    platform.book(DEAL.legs(4000))
    second = platform.account.capture(ref, 6000, at=AT + 2)
    platform.book([Leg("BalanceAccount", SELLER, 6000)])
    for order in range(10):
        found = {s.movement: s.state for s in watch(platform, terms_of(DEAL), order)[-1]}
        assert found == {first: "verified", second: "mismatch"}


def test_a_failed_capture_gives_back_its_legs_if_it_had_any():
    platform = Platform(AdyenAccount(capture="manual"))
    ref = platform.authorize(DEAL, 10_000, "EUR", at=AT)
    platform.account.fail_capture(platform.account.capture(ref, at=AT + 1), at=AT + 2)
    assert watch(platform, terms_of(DEAL))[-1] == []
    capture = platform.account.capture(ref, at=AT + 3)
    platform.book(DEAL.legs(10_000))
    platform.account.fail_capture(capture, at=AT + 4)
    assert ("capture_reversal", "awaiting") in states(watch(platform, terms_of(DEAL))[-1])
    platform.book(DEAL.legs(10_000))
    assert {split.state for split in watch(platform, terms_of(DEAL))[-1]} == {"verified"}


@pytest.mark.parametrize(
    ("rule", "amounts", "state"),
    [
        ("ratio_if_full", (0, 333, 0), "verified"),
        ("ratio_if_full", (333, 0, 0), "mismatch"),
        ("seller", (333, 0, 0), "verified"),
        ("ratio", (319, 7, 7), "verified"),
        ("ratio", (320, 7, 6), "verified"),
        ("ratio", (322, 5, 6), "mismatch"),
    ],
)
def test_a_partial_refund_is_borne_as_the_profile_says(rule, amounts, state):
    platform = Platform(AdyenAccount())
    platform.account.refund(platform.sell(DEAL, 10_000, "EUR", at=AT), 333, at=AT + 60)
    platform.book(leg._replace(amount=n) for leg, n in zip(DEAL.legs(10_000), amounts, strict=True))
    last = watch(platform, terms_of(DEAL, refunds_borne_by=rule), 1)[-1]
    assert states(last) == [("capture", "verified"), ("refund", state)]


@pytest.mark.parametrize(("account", "state"), [(LIABLE, "verified"), (SELLER, "mismatch")])
def test_a_dispute_is_checked_at_each_turn(account, state):
    platform, whole = Platform(AdyenAccount()), [Leg(None, account, 10_000)]
    dispute = platform.account.chargeback(platform.sell(DEAL, 10_000, "EUR", at=AT), at=AT + 1)
    platform.book(whole)
    platform.account.reverse_chargeback(dispute, at=AT + 2)
    platform.book(whole)
    platform.account.second_chargeback(dispute, at=AT + 3)
    platform.book(whole)
    for order in range(10):
        assert dict(states(watch(platform, terms_of(DEAL), order)[-1])) == {
            "capture": "verified",
            "chargeback": state,
            "chargeback_reversal": "verified",
            "second_chargeback": state,
        }
