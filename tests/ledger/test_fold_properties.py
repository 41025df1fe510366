"""Any order, with any duplicates, gives the positions and balances of the simulator's books."""

from collections import Counter
from itertools import count
from random import Random

import pytest
from hypothesis import given, settings, strategies as st

from domain.ledger.booking import Booking
from services.runtime import ProviderConnection
from settings.connections import Connection
from simulator import DAY, AdyenAccount, StripeAccount, traffic
from simulator.adyen import stories as adyen
from simulator.orders import Order
from simulator.stripe import stories as stripe
from tests.support.scenes import booked, books
from tests.support.site import connection, figures

START = 1_750_000_000
ACCOUNTS = {
    "stripe": StripeAccount,
    "stripe-2020": lambda seed: StripeAccount(seed, api_version="2020-08-27"),
    "adyen-manual": lambda seed: AdyenAccount(seed, capture="manual"),
    "adyen-automatic": lambda seed: AdyenAccount(seed, capture="automatic"),
}
NEEDS_THE_API = ["thin"]


def stories_and_settings(account):
    if isinstance(account, StripeAccount):
        stories = [story for story in stripe.STORIES if story.__name__ not in NEEDS_THE_API]
        return stories, Connection(provider="stripe", livemode=False)
    mode = account.capture_mode
    return list(adyen.STORIES[mode]), Connection(provider="adyen", livemode=False, capture=mode)


STORIES = [
    pytest.param(kind, story, id=f"{kind}-{story.__name__}")
    for kind, make in ACCOUNTS.items()
    for story in stories_and_settings(make(0))[0]
]


def fold(account, webhooks):
    translate = ProviderConnection("any", stories_and_settings(account)[1]).translate
    payments = {}
    booking = Booking("any", 1, "default", payments, {}, count(1), terms_for=lambda *_: None)
    for delivery, webhook in enumerate(webhooks, 1):
        notice = translate(webhook.signed().body).update
        if notice and (notice.facts or notice.aliases):
            booking.take(delivery, notice)
    return payments, booking


def owed(account):
    """What the merchant is due in each currency, by the simulator's books."""
    due = Counter()
    for each in account.payments.values():
        due[each.currency] += each.captured - each.refunded - each.disputed
    return {currency: amount for currency, amount in due.items() if amount}


@pytest.mark.parametrize(("kind", "story"), STORIES)
@settings(max_examples=15, derandomize=True, database=None, deadline=None)
@given(
    seed=st.integers(0, 2**32),
    amount=st.integers(5, 5000).map(lambda major: major * 100),
    currency=st.sampled_from(["EUR", "JPY", "ISK", "KWD"]),
    data=st.data(),
)
def test_order_and_duplicates_change_nothing(kind, story, seed, amount, currency, data):
    account = ACCOUNTS[kind](seed)
    story(account, Order(amount, currency, {}, START, START + 99 * DAY, Random(seed)))
    sent = list(range(len(account.webhooks)))
    repeats = data.draw(st.lists(st.sampled_from(sent), max_size=6))
    order = data.draw(st.permutations(sent + repeats))

    payments, booking = fold(account, [account.webhooks[index] for index in order])

    assert {ref: figures(each.position) for ref, each in payments.items()} == books(account)
    in_order, _ = fold(account, account.webhooks)
    assert all(each.position == in_order[ref].position for ref, each in payments.items())
    assert "parked" not in booking.states.values()
    balances = Counter()
    for journal in booking.journals:
        assert sum(posting.amount for posting in journal.postings) == 0
        for posting in journal.postings:
            # A conversion only moves what the provider owes from one currency to another.
            name = "processor_receivable" if posting.account == "conversion" else posting.account
            balances[name, posting.currency] += posting.amount
    assert {key: amount for key, amount in balances.items() if amount} == {
        (name, currency): sign * amount
        for currency, amount in owed(account).items()
        for name, sign in (("processor_receivable", 1), ("merchant_payable", -1))
    }


@pytest.mark.parametrize("kind", ["stripe", "stripe-2020", "adyen-manual"])
async def test_order_duplicates_and_batch_size_change_nothing_on_postgres(open_site, kind):
    account, random = ACCOUNTS[kind](11), Random(11)
    traffic.generate(account, 20, now=START, without=NEEDS_THE_API)
    mixed = account.webhooks + random.choices(account.webhooks, k=20)
    random.shuffle(mixed)
    orderly, jumbled = [await open_site(connection("any", account)) for _ in range(2)]

    await orderly.deliver("any", account.webhooks)
    for start in range(0, len(mixed), 7):
        await jumbled.deliver("any", mixed[start : start + 7])

    assert await booked(jumbled) == await booked(orderly) == books(account)
    balances = await jumbled.balances()
    assert balances == await orderly.balances()
    payable = {code: -n for (name, code), n in balances.items() if name == "merchant_payable"}
    assert payable == owed(account)
    assert (await jumbled.json("replay"))["ok"]
    assert (await jumbled.json("ledger", "verify"))["ok"]
