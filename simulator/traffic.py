"""Seeded traffic of every kind."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from operator import attrgetter
from typing import TypeVar

from simulator.adyen import stories as adyen
from simulator.clock import DAY, Period
from simulator.faults import Account, Fault, inject
from simulator.orders import Order, StillToComeError, merchant_metadata, price
from simulator.stripe import stories as stripe
from simulator.stripe.account import StripeAccount

A = TypeVar("A", bound=Account)
_FOREIGN_SHARE = 0.1


def generate(
    account: Account,
    payments: int,
    *,
    now: int,
    days: int = 30,
    merchants: int = 0,
    faults: Iterable[str] = (),
    without: Collection[str] = (),
    order_prefix: str | None = None,
    selling_days: int | None = None,
) -> list[Fault]:
    """Play `payments` orders over the days before `now`, settle them, and return the faults.

    The account's seed decides everything. Each named fault adds a payment of its own. `without`
    names stories to leave out, and `merchants` is how many appear in the metadata key `merchant`.
    With `order_prefix`, payments have the metadata key `order_id`. With `selling_days`, orders
    come only on the first days, so that their stories have time to end.
    """
    period = Period(now - days * DAY, now)
    selling = Period(period.start, period.start + (selling_days or days) * DAY)
    seeded = [inject(account, name, period) for name in faults]

    def tagging(number: int) -> dict[str, str]:
        order = {"order_id": f"{order_prefix}{number}"} if order_prefix else {}
        return merchant_metadata(account.random, merchants) | order

    if isinstance(account, StripeAccount):
        stripe_stories = _leave_out(stripe.STORIES, without)
        _play(account, stripe_stories, stripe.FOREIGN_CURRENCIES, payments, selling, now, tagging)
        stripe.run_account(account, period)
    else:
        adyen_stories = _leave_out(adyen.STORIES[account.capture_mode], without)
        _play(account, adyen_stories, adyen.FOREIGN_CURRENCIES, payments, selling, now, tagging)
        adyen.run_account(account, period)
    account.webhooks.sort(key=attrgetter("at"))
    return seeded


def _leave_out(
    stories: Mapping[Callable[[A, Order], object], int], names: Collection[str]
) -> dict[Callable[[A, Order], object], int]:
    return {story: weight for story, weight in stories.items() if story.__name__ not in names}


def _play(
    account: A,
    stories: Mapping[Callable[[A, Order], object], int],
    foreign_currencies: tuple[str, ...],
    payments: int,
    selling: Period,
    now: int,
    tagging: Callable[[int], dict[str, str]],
) -> None:
    random = account.random
    # Every story comes once before chance takes over, so that a small run still has them all.
    plan = [*stories, *random.choices(list(stories), list(stories.values()), k=payments)]
    for number, story in enumerate(plan[:payments]):
        at = random.randrange(*selling)
        is_foreign = random.random() < _FOREIGN_SHARE
        currency = random.choice(foreign_currencies if is_foreign else account.settles_in)
        amount, metadata = price(random, currency, at), tagging(number)
        with suppress(StillToComeError):
            story(account, Order(amount, currency, metadata, at, now, random))
