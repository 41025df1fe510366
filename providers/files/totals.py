"""What a report adds up to."""

from collections import Counter

from providers.files.columns import Column, grouped


class Totals:
    """Minor units per currency."""

    def __init__(self) -> None:
        self.net: Counter[str] = Counter()
        self.fees: Counter[str] = Counter()

    def add_net(self, currencies: Column, amounts: Column) -> None:
        self.net.update(_sums(currencies, amounts))

    def add_fees(self, currencies: Column, amounts: Column) -> None:
        self.fees.update(_sums(currencies, amounts))


def _sums(currencies: Column, amounts: Column) -> dict[str, int]:
    sums = grouped([currencies], [(amounts, "sum")])
    return {currency: int(total) for currency, total in sums if currency and total is not None}
