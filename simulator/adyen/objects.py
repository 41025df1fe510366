"""Adyen's records. Amounts here are ISO minor units."""

from datetime import tzinfo
from decimal import Decimal

from msgspec import Struct, field


class Profile(Struct):
    """Who a merchant account is, and how its webhook endpoint is set up."""

    merchant_account: str
    hmac_key: str
    livemode: bool
    timezone: tzinfo
    webhook_login: tuple[str, str] | None
    pad_to_bytes: int
    reports_url: str = "https://reports.invalid"  # A running server puts its own address here.


class Payment(Struct, gc=False):
    psp_reference: str
    merchant_reference: str
    amount: int
    currency: str
    method: str
    metadata: dict[str, str]
    held: int = 0


class Line(Struct, gc=False, eq=False):
    """A row of the settlement report. Amounts are signed: positive credits the merchant."""

    type: str
    at: int
    due: int
    currency: str
    net: int
    reference: str
    payment: Payment | None = None
    gross: int = 0
    gross_currency: str = ""
    rate: Decimal = Decimal(1)
    fees: tuple[int | None, ...] = (None,) * 4  # Commission, markup, scheme fees, interchange.
    batched_at: int | None = None
    withdrawn: bool = False  # It failed in time never to be settled.

    @property
    def total_fees(self) -> int:
        return sum(filter(None, self.fees))


class Entry(Struct, gc=False):
    """A row of the payment accounting report. The amount's sign follows from the record type."""

    type: str
    at: int
    payment: Payment
    amount: int
    modification: str = ""
    line: Line | None = None


class Batch(Struct):
    number: int
    at: int
    lines: list[Line] = field(default_factory=list)
