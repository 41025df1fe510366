"""Plain captured payments by the million, for benchmarks, in constant memory."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from simulator.adyen import reports as adyen_reports
from simulator.adyen.account import AdyenAccount
from simulator.clock import DAY, Period
from simulator.faults import Account, misstate_gross
from simulator.orders import merchant_metadata, price
from simulator.stripe import reports as stripe_reports
from simulator.webhooks import Webhook

_SLICE = 2_000
_PAYOUT_DELAY = 4 * DAY  # Two business days, even over a weekend.
_CAPTURING_EVENTS = ("charge.succeeded", "AUTHORISATION", "CAPTURE")


@dataclass(frozen=True)
class Stream:
    """Each method plays the same payments again, a slice at a time, and keeps none of them.

    `open_account` makes an account from a seed, as `StripeAccount` does. Payments are spread
    evenly over `period`, and each slice is paid out four days after its last. `drift` is the
    share whose settlement gross is one minor unit out.
    """

    open_account: Callable[[int], Account]
    payments: int
    period: Period
    merchants: int = 0
    drift: float = 0.0
    seed: int = 0
    first_batch_number: int = 1

    def webhooks(self) -> Iterator[Webhook]:
        """One webhook a payment, or two where Adyen captures manually."""
        for account, _ in self._slices():
            yield from (w for w in account.webhooks if w.type in _CAPTURING_EVENTS)

    def drifting(self) -> Iterator[str]:
        for _, refs in self._slices():
            yield from refs

    def write_reports(self, folder: Path) -> list[Path]:
        """Stripe's itemized balance change, or Adyen's accounting and settlement reports."""
        with ExitStack() as stack:
            files = {}
            for account, _ in self._slices():
                for name, report in _reports(account).items():
                    header, _newline, rows = report.partition(b"\n")
                    if name not in files:
                        files[name] = stack.enter_context((folder / name).open("wb"))
                        files[name].write(header + b"\n")
                    files[name].write(rows)
        return [folder / name for name in files]

    def _slices(self) -> Iterator[tuple[Account, list[str]]]:
        start, end = self.period
        for number, first in enumerate(range(0, self.payments, _SLICE)):
            account = self.open_account(self.seed << 32 | number)
            random, currency, drifting = account.random, account.settles_in[0], []
            for index in range(first, min(first + _SLICE, self.payments)):
                at = start + (end - start) * index // self.payments
                metadata = merchant_metadata(random, self.merchants)
                ref = account.pay(price(random, currency, at), currency, at=at, metadata=metadata)
                if int((index + 1) * self.drift) > int(index * self.drift):
                    misstate_gross(account, ref)
                    drifting.append(ref)
            if isinstance(account, AdyenAccount):
                account.next_batch_number = self.first_batch_number + number
            account.pay_out(at=at + _PAYOUT_DELAY)
            yield account, drifting


def _reports(account: Account) -> dict[str, bytes]:
    if isinstance(account, AdyenAccount):
        return {
            "payments_accounting_report.csv": adyen_reports.payment_accounting(account),
            "settlement_detail_report.csv": adyen_reports.settlement_details(account),
        }
    return {"balance_change_itemized.csv": stripe_reports.balance_change(account)}
