"""The side of an Adyen account that is not about one payment: batches and payouts."""

from collections import Counter, defaultdict
from itertools import chain
from random import Random

from simulator.adyen.notifications import Notification
from simulator.adyen.objects import Batch, Line, Profile
from simulator.books import Funds
from simulator.clock import DAY, business_days_after, is_business_day, midnights, stamp
from simulator.webhooks import Webhook

PROCESSING_FEE = 11
REPORTS_PATH = "/reports/download/MerchantAccount"
_SETTLEMENT_DELAY_DAYS = 2
_COSTS = ("Fee", "InvoiceDeduction", "MiscCosts", "PaymentCost")


def due_date(at: int) -> int:
    return business_days_after(at, _SETTLEMENT_DELAY_DAYS)


class Settlement:
    def __init__(self, seed: int, profile: Profile, settles_in: tuple[str, ...]) -> None:
        self.profile = profile
        self.settles_in = settles_in
        self.random = Random(f"{profile.merchant_account}:{seed}")
        self.webhooks: list[Webhook] = []
        self.batches: list[Batch] = []
        self.unbatched: list[Line] = []
        self.next_batch_number = 1
        self.settled_until = 0
        self._unbilled_attempts: Counter[int] = Counter()  # By the day they were made.

    def funds(self) -> dict[str, Funds]:
        """Payments count from the moment they move; account-level rows once they are batched."""
        totals: dict[str, Funds] = defaultdict(Funds)
        pending = (
            line
            for line in self.unbatched
            if (line.payment and not line.withdrawn) or line.type == "Balancetransfer"
        )
        for line in chain(pending, *(batch.lines for batch in self.batches)):
            funds = totals[line.currency]
            funds.balance += line.net
            funds.fees += line.total_fees - (line.net if line.type in _COSTS else 0)
            funds.paid_out -= line.net if line.type == "MerchantPayout" else 0
        return dict(totals)

    def book(self, row_type: str, amount: int, currency: str, *, at: int) -> None:
        """Put a signed row with no payment, such as `InvoiceDeduction`, in the next batch."""
        reference = f"{row_type} {self._new_reference()}"
        self.unbatched.append(Line(row_type, at, at, currency, amount, reference))

    def settle(self, *, until: int) -> None:
        """Run every day not yet run: its accounting report and, on business days, its batches."""
        starts = chain(self._unbilled_attempts, (line.at for line in self.unbatched))
        for day in midnights(self.settled_until or min(starts, default=until), until):
            date = stamp(day - DAY)[:10].replace("-", "_")
            self._announce_report(f"payments_accounting_report_{date}.csv", day)
            if is_business_day(day):
                self.pay_out(at=day)
        self.settled_until = max(self.settled_until, until)

    def pay_out(self, *, at: int) -> list[int]:
        """Close a batch for each currency with rows due, and return their numbers."""
        billable = [day for day in self._unbilled_attempts if due_date(day) <= at]
        if attempts := sum(self._unbilled_attempts.pop(day) for day in billable):
            self.book("Fee", -attempts * PROCESSING_FEE, self.settles_in[0], at=at)
        due: dict[str, list[Line]] = defaultdict(list)
        for line in self.unbatched:
            if line.due <= at and not line.withdrawn:
                due[line.currency].append(line)
        self.unbatched = [line for line in self.unbatched if line.due > at]
        return [self._close(lines, currency, at) for currency, lines in due.items()]

    def _close(self, lines: list[Line], currency: str, at: int) -> int:
        number, total = self.next_batch_number, sum(line.net for line in lines)
        self.next_batch_number += 1
        if total > 0:
            name = self.profile.merchant_account
            reference = f"TX{self.random.randrange(10**10):010}XT batch {number}, {name}"
            lines.append(Line("MerchantPayout", at, at, currency, -total, reference))
        elif total < 0:
            reference = f"Balance of batch {number}"
            lines.append(Line("Balancetransfer", at, at, currency, -total, reference))
            self.unbatched.append(Line("Balancetransfer", at, at + 1, currency, total, reference))
        for line in lines:
            line.batched_at = at
        self.batches.append(Batch(number, at, sorted(lines, key=lambda line: line.at)))
        self._announce_report(f"settlement_detail_report_batch_{number}.csv", at)
        return number

    def _announce_report(self, name: str, at: int) -> None:
        path = f"{REPORTS_PATH}/{self.profile.merchant_account}/{name}"
        self.webhooks.append(
            Notification("REPORT_AVAILABLE", at, None, self.profile, name, 0, "EUR", reason=path)
        )

    def _new_reference(self) -> str:
        return self.random.randbytes(8).hex().upper()
