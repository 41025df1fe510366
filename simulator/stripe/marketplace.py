"""A Connect platform's month: sales by all three flows, and the mistakes that platforms make."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from simulator.clock import DAY, HOUR, Period
from simulator.orders import Order, StillToComeError, price
from simulator.stripe.account import StripeAccount
from simulator.stripe.objects import Connect, Transfer

COMMISSION_BASIS_POINTS = 1000
_FAULTS_AGE = 12 * DAY


class Sale(NamedTuple):
    platform: StripeAccount
    seller: str
    order: Order

    @property
    def commission(self) -> int:
        return self.order.amount * COMMISSION_BASIS_POINTS // 10_000

    @property
    def share(self) -> int:
        return self.order.amount - self.commission


class Fault(NamedTuple):
    provider_ref: str
    name: str
    seller: str
    out_of_pocket: int  # negative where the platform has kept too much


Flow = Callable[[Sale], str]


def direct(sale: Sale) -> str:
    return _pay(sale.platform.connected[sale.seller], sale.order, Connect(fee=sale.commission))


def destination_with_fee(sale: Sale) -> str:
    return _pay(sale.platform, sale.order, Connect(sale.seller, fee=sale.commission))


def destination_with_amount(sale: Sale) -> str:
    return _pay(sale.platform, sale.order, Connect(sale.seller, amount=sale.share))


def separate(sale: Sale) -> str:
    ref = _charge_separately(sale)
    _send(sale, ref, sale.share)
    return ref


def _pay(account: StripeAccount, order: Order, terms: Connect) -> str:
    late_fee = account.profile.api_version >= "2024-04-10" and order.maybe()
    return account.pay(order.amount, order.currency, at=order.at, terms=terms, late_fee=late_fee)


def _charge_separately(sale: Sale) -> str:
    """Only the metadata says whose sale it is, and only the agreed commission what is due."""
    platform, order = sale.platform, sale.order
    terms = Connect(group=f"order_{order.random.getrandbits(48):012x}")
    ref = platform.pay(
        order.amount, order.currency, at=order.at, metadata={"merchant": sale.seller}, terms=terms
    )
    platform.agree(ref, sale.seller, sale.share)
    return ref


def _send(sale: Sale, ref: str, amount: int, to: str | None = None) -> str:
    """One in four is funded by the balance, so that only its group says what it is for."""
    platform, order = sale.platform, sale.order
    charge = platform.charge_of(ref)
    sent = sum(each.amount for each in _transfers_of(platform, ref))
    funded = order.random.random() < 0.75 and sent + amount <= order.amount
    return platform.transfer(
        to or sale.seller,
        amount,
        order.currency,
        at=order.later(6 * HOUR),
        source=ref if funded else None,
        group=charge.group,
    )


def _transfers_of(platform: StripeAccount, ref: str) -> list[Transfer]:
    return platform.transfers_in[platform.charge_of(ref).group]


def _holder(sale: Sale, ref: str) -> StripeAccount:
    return sale.platform if ref in sale.platform.payments else sale.platform.connected[sale.seller]


def _refund(sale: Sale, ref: str, percent: int, *, keeps_fee: bool = False) -> None:
    account, at = _holder(sale, ref), sale.order.later(3 * DAY)
    amount = sale.order.percent(percent)
    account.refund(ref, amount, at=at, reverse_transfer=True, refund_fee=not keeps_fee)
    if account is sale.platform and not account.charge_of(ref).transfer:
        (transfer,) = _transfers_of(account, ref)
        account.reverse_transfer(transfer.id, sale.share * percent // 100, at=at + 1)


def paid(sale: Sale, flow: Flow) -> None:
    flow(sale)


def refunded(sale: Sale, flow: Flow) -> None:
    _refund(sale, flow(sale), 100)


def refunded_in_parts(sale: Sale, flow: Flow) -> None:
    ref = flow(sale)
    for percent in (20, 30):
        _refund(sale, ref, percent)


def refunded_but_for_the_fee(sale: Sale, flow: Flow) -> None:
    _refund(sale, flow(sale), 50, keeps_fee=True)


def fee_waived(sale: Sale, flow: Flow) -> None:
    ref = flow(sale)
    if fee := _holder(sale, ref).charge_of(ref).application_fee:
        sale.platform.refund_fee(fee, sale.commission // 2, at=sale.order.later(2 * DAY))


def dispute_won(sale: Sale, flow: Flow) -> None:
    ref = flow(sale)
    account = _holder(sale, ref)
    dispute = account.dispute(ref, at=sale.order.later(3 * DAY))
    account.close_dispute(dispute, at=sale.order.later(6 * DAY), won=True)


def dispute_lost(sale: Sale, flow: Flow) -> None:
    ref = flow(sale)
    at = _lose_dispute(sale, ref)
    for transfer in _transfers_of(sale.platform, ref) if ref in sale.platform.payments else ():
        sale.platform.reverse_transfer(transfer.id, at=at + 1)


def _lose_dispute(sale: Sale, ref: str) -> int:
    account = _holder(sale, ref)
    dispute = account.dispute(ref, at=sale.order.later(3 * DAY))
    account.close_dispute(dispute, at=sale.order.later(6 * DAY))
    return sale.order.at


def captured_later(sale: Sale, flow: Flow) -> None:
    """A destination charge, whatever the flow: nothing is transferred until the capture."""
    order, terms = sale.order, Connect(sale.seller, fee=sale.commission)
    ref = sale.platform.authorize(order.amount, order.currency, at=order.at, terms=terms)
    if order.maybe():
        sale.platform.capture(ref, order.percent(80), at=order.later(2 * DAY))
    else:
        sale.platform.cancel(ref, at=order.later(DAY))


FLOWS = (direct, destination_with_fee, destination_with_amount, separate)
STORIES = {
    paid: 82,
    refunded: 5,
    refunded_in_parts: 4,
    refunded_but_for_the_fee: 2,
    fee_waived: 1,
    dispute_won: 2,
    dispute_lost: 2,
    captured_later: 2,
}


def too_much(sale: Sale) -> tuple[str, int]:
    ref, extra = _charge_separately(sale), sale.commission // 2
    _send(sale, ref, sale.share + extra)
    return ref, extra


def too_little(sale: Sale) -> tuple[str, int]:
    ref, short = _charge_separately(sale), sale.share // 3
    _send(sale, ref, sale.share - short)
    return ref, -short


def never_sent(sale: Sale) -> tuple[str, int]:
    return _charge_separately(sale), -sale.share


def wrong_seller(sale: Sale) -> tuple[str, int]:
    ref = _charge_separately(sale)
    _send(sale, ref, sale.share, next(s for s in sale.platform.connected if s != sale.seller))
    return ref, sale.share


def twice(sale: Sale) -> tuple[str, int]:
    ref = separate(sale)
    _send(sale, ref, sale.share)
    return ref, sale.share


def refund_not_reversed(sale: Sale) -> tuple[str, int]:
    ref = (destination_with_amount if sale.order.maybe() else separate)(sale)
    sale.platform.refund(ref, at=sale.order.later(DAY))
    return ref, sale.share


def dispute_not_reversed(sale: Sale) -> tuple[str, int]:
    ref = (destination_with_amount if sale.order.maybe() else separate)(sale)
    _lose_dispute(sale, ref)
    return ref, sale.share


FAULTS = {
    each.__name__: each
    for each in (
        *(too_much, too_little, never_sent, wrong_seller, twice),
        *(refund_not_reversed, dispute_not_reversed),
    )
}


def seller_ids(count: int) -> list[str]:
    return [f"acct_seller{number:05}" for number in range(count)]


def generate(
    platform: StripeAccount,
    payments: int,
    sellers: int,
    *,
    now: int,
    days: int = 30,
    faults: Iterable[str] = (),
    selling_days: int | None = None,
) -> list[Fault]:
    """Connect the sellers, play their sales, and pay everyone out. Each fault adds a sale."""
    period, random, names = Period(now - days * DAY, now), platform.random, seller_ids(sellers)
    for name in names:
        platform.connect(name, at=period.start - DAY)

    def sale(latest: int) -> Sale:
        at, currency = random.randrange(period.start, latest), random.choice(platform.settles_in)
        # In whole units, so that the platform's own arithmetic needs no rule for rounding.
        amount = price(random, currency, at) // 100 * 100
        return Sale(
            platform, random.choice(names), Order(amount, currency, {}, at, now - 1, random)
        )

    seeded = []
    for name in faults:
        faulty = sale(now - _FAULTS_AGE)
        ref, amount = FAULTS[name](faulty)
        seeded.append(Fault(ref, name, faulty.seller, amount))
    # Every story comes once in each flow before chance takes over.
    plan = [(story, flow) for story in STORIES for flow in FLOWS]
    stories = random.choices(list(STORIES), list(STORIES.values()), k=payments)
    plan += [(story, random.choice(FLOWS)) for story in stories]
    for story, flow in plan[:payments]:
        with suppress(StillToComeError):
            story(sale(period.start + (selling_days or days) * DAY - 1), flow)
    settle(platform, until=now)
    platform.webhooks.sort(key=attrgetter("at"))
    return seeded


def settle(platform: StripeAccount, *, until: int) -> None:
    for seller in platform.connected.values():
        seller.settle(until=until)
    platform.hold_reserves(until=until)
    platform.settle(until=until)
