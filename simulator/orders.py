"""One shopper's order, which a story plays out over time."""

from random import Random

from msgspec import Struct

from simulator import money

# Stripe takes dinars only in tens of fils, and Adyen rupiah only whole.
_STEPS = {"KWD": 10, "IDR": 100}


class StillToComeError(Exception):
    """The story's next step would fall after the present."""


class Order(Struct):
    amount: int
    currency: str
    metadata: dict[str, str]
    at: int
    now: int
    random: Random

    def later(self, at_most: int) -> int:
        """Move the clock on, or end the story where it stands."""
        self.at += self.random.randint(at_most // 10, at_most)
        if self.at > self.now:
            raise StillToComeError
        return self.at

    def percent(self, share: int) -> int:
        return _round_down(self.amount * share // 100, self.currency)

    def in_euros(self) -> int:
        return money.convert(self.amount, self.currency, "EUR", self.at)

    def maybe(self) -> bool:
        return self.random.random() < 0.5


def price(random: Random, currency: str, at: int) -> int:
    """Between 5 and 300 dollars' worth."""
    return _round_down(money.convert(random.randint(500, 30_000), "USD", currency, at), currency)


def merchant_metadata(random: Random, merchants: int) -> dict[str, str]:
    return {"merchant": f"merchant-{random.randrange(merchants)}"} if merchants else {}


def _round_down(amount: int, currency: str) -> int:
    return amount - amount % _STEPS.get(currency, 1)
