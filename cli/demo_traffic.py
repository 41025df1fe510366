"""What the demo's simulated providers do, and what goes wrong."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from simulator import DAY, AdyenAccount, Period, StripeAccount, faults, traffic
from simulator.adyen import reports

_PAYMENTS_EACH = 30
_DAYS = 20
_SEED = 7
_SEEDED = {"amount-mismatch": "listed_amount_off", "drop": "all_webhooks_lost"}


@dataclass
class Providers:
    shop: StripeAccount
    eu: AdyenAccount
    period: Period

    def settings(self, stripe_url: str) -> str:
        return f"""
[connections.shop]
provider = "stripe"
livemode = false
webhook_secrets = ["{self.shop.profile.webhook_secret}"]
api_key = "{self.shop.api_key}"
api_base = "{stripe_url}"
requests_per_second = 500

[connections.eu]
provider = "adyen"
livemode = false
hmac_keys = ["{self.eu.profile.hmac_key}"]
capture = "manual"
"""

    def write_adyen_reports(self, folder: Path) -> list[Path]:
        files = {
            folder / "payments_accounting_report.csv": reports.payment_accounting,
            folder / "settlement_detail_report.csv": reports.settlement_details,
        }
        for path, report in files.items():
            path.write_bytes(report(self.eu, self.period))
        return list(files)


def play(breaks: Collection[str]) -> Providers:
    now = int(time.time())
    shop, eu = StripeAccount(_SEED), AdyenAccount(_SEED, capture="manual")
    seeded = [fault for name, fault in _SEEDED.items() if name in breaks]
    for account in (shop, eu):
        traffic.generate(
            account, _PAYMENTS_EACH, now=now, days=_DAYS, faults=seeded, without=["thin"]
        )
        if "duplicate" in breaks:
            faults.duplicate(account, 5)
        if "tamper" in breaks:
            faults.tamper(account)
    if "replay" in breaks:
        faults.replay(shop)
    if "unmodelled" in breaks:
        faults.unmodelled(shop, at=now)
    if "reorder" in breaks:
        faults.reorder(shop)
        faults.reorder(eu)
    return Providers(shop, eu, Period(now - _DAYS * DAY, now + 1))
