"""The fee audit. Each agreed fee here is worked out by hand from the schedule."""

import csv
import io

import pytest
from pydantic import ValidationError

from settings.connections import Connection
from simulator import DAY, Server, StripeAccount
from tests.support.console import Client, compare
from tests.support.site import connection
from tests.support.stopped_clock import NOW, OLD
from tests.support.traffic import QUICK, Processor, day, row

SCHEDULE = f"""fee_schedule = [
    {{ currency = "EUR", fixed = 20, basis_points = 100 }},
    {{ method = "amex", basis_points = 395.5 }},
    {{ method = "amex", basis_points = 300, from = {day(OLD + 10 * DAY)} }},
    {{ method = "ACH", basis_points = 80, minimum = 25, maximum = 500 }},
]
"""
# Each capture's method, days after OLD (in May), gross, fee, and the agreed fee.
CAPTURES = {
    "rounded-up": ("visa", 0, 1001, 31, 31),
    "a-cent-over": ("visa", 0, 1001, 32, 31),
    "large": (None, 0, 10**7, 100_020, 100_020),
    "cheap": ("visa", 0, 10_000, 50, 120),
    "amex-before": ("AMEX", 9, 10_000, 396, 396),
    "amex-after": ("amex", 10, 10_000, 396, 300),
    "at-least": ("ach", 0, 100, 25, 25),
    "at-most": ("ach", 0, 100_000, 800, 500),
}


async def claims(site):
    rows = await site.json("findings", "list", "--kind", "fee_overcharge")
    return sorted((each["severity"], each["holds"], each["delta"]) for each in rows)


async def test_each_overcharge_is_listed_and_holds_no_payment(open_site):
    processor, site = await Processor.open(open_site, SCHEDULE, worker=False)
    rows = [row("fee", "", -700, OLD), row("dispute", "cheap", -10_000, OLD, fee=1500)]
    for ref, (method, days, gross, fee, _) in CAPTURES.items():
        await processor.tell("succeeded", ref, gross, OLD + days * DAY, method=method)
        rows.append(row("capture", ref, gross, OLD + days * DAY, fee=fee))
    await processor.tell("disputed", "cheap", 10_000, OLD, movement_id="dispute-cheap")
    await processor.tell("succeeded", "pounds", 5000, OLD, currency="GBP")
    rows.append(row("capture", "pounds", 5000, OLD, fee=999, currency="GBP"))
    await site.settle()
    await processor.settles(*rows, first=OLD - DAY, last=NOW)

    report = await site.json("fees", "audit", exits=(1,))
    assert [(o["provider_ref"], o["agreed"], o["overcharged"]) for o in report["overcharges"]] == [
        ("at-most", 500, 300),
        ("amex-after", 300, 96),
        ("a-cent-over", 31, 1),
    ]
    euros, pounds = report["totals"]
    assert (euros["gross"], euros["fees"], euros["other_fees"]) == (10_132_102, 101_750, 2200)
    assert (euros["rate_percent"], euros["overcharged"], euros["unchecked"]) == (1.026, 397, 0)
    assert (pounds["rate_percent"], pounds["overcharged"], pounds["unchecked"]) == (19.98, 0, 1)
    assert {m["method"]: (m["agreed"], m["rate_percent"]) for m in report["methods"][:3]} == {
        "ach": (525, 0.824),
        "amex": (696, 3.96),
        "visa": (182, 0.942),
    }
    early = ("fees", "audit", "--from", day(OLD + DAY), "--to", day(OLD + 9 * DAY))
    assert (await site.json(*early))["overcharges"] == []
    printed = (await site.run("fees", "audit")).output
    assert "3.97" in printed
    assert "1 capture(s) were not checked" in printed

    await compare(site)
    assert await claims(site) == [("warn", False, 96), ("warn", False, 301)]  # June, and May
    assert await site.json("gate", "list") == []
    may = await site.json("close", "2026-05", "--dry-run")
    assert [each["delta"] for each in may["findings"] if each["kind"] == "fee_overcharge"] == [301]
    (charted, _) = may["takings"]  # without the two captures of June
    assert (charted["gross"], charted["fees"]) == (10_132_102 - 20_000, 101_750 + 2200 - 792)

    viewer, days = await Client.signed_in(site, "viewer"), f"from={day(OLD)}&to={day(NOW)}"
    page = await viewer.get(f"/money/fees?{days}")
    assert all(text in page for text in ("3 overcharges", "<mark>3.97</mark>", "1.03%", "at-most"))
    downloaded = await viewer.get(f"/money/fees/overcharges.csv?{days}")
    printed = (await site.run("fees", "audit", "--csv")).stdout
    for text, amounts in ((downloaded, ["3.00", "0.96", "0.01"]), (printed, ["300", "96", "1"])):
        assert [r["overcharged"] for r in csv.DictReader(io.StringIO(text))] == amounts
    for bad in ("from=2026-06-02&to=2026-06-01", "from=0001-01-01&to=9999-12-31", "from=x"):
        assert (await viewer.request("GET", f"/money/fees?{bad}")).status < 500


async def test_a_run_of_what_changed_finds_a_new_overcharge_and_keeps_it(open_site):
    processor, site = await Processor.open(open_site, SCHEDULE)
    for number in range(6):
        await processor.tell("succeeded", f"p{number}", 1000, OLD)
    rows = [row("capture", f"p{number}", 1000, OLD, fee=30) for number in range(6)]
    await processor.tell("succeeded", "june", 1000, OLD + 10 * DAY)
    rows.append(row("capture", "june", 1000, OLD + 10 * DAY, fee=32))
    await processor.settles(*rows, first=OLD - DAY, last=NOW)
    assert [each["delta"] for each in (await site.reconcile())["findings"]] == [2]
    for fee, expected in ((37, [("warn", False, 7)]), (30, [])):
        await processor.settles(row("capture", "p0", 1000, OLD, fee=fee), first=OLD, last=OLD)
        for _ in range(2):
            assert (await site.reconcile())["verdict"] == "OK"
            assert await claims(site) == [("warn", False, 2), *expected]


async def test_stripes_method_comes_from_the_payment_and_its_fee_is_in_what_it_settles(open_site):
    """The simulator takes 2.9% and 30 cents."""
    stripe = StripeAccount(settles_in=("USD",))
    stripe.pay(10_000, "USD", at=OLD)
    converted = stripe.pay(10_000, "GBP", at=OLD)
    debit = stripe.start_debit(100_000, "USD", at=OLD)
    stripe.finish_debit(debit, at=OLD + DAY)
    schedule = """fee_schedule = [
        { method = "card", currency = "USD", fixed = 30, basis_points = 290 },
        { method = "card", paid_in = "GBP", basis_points = 290 },
        { method = "us_bank_account", basis_points = 80, maximum = 500 },
    ]"""
    async with Server(stripe) as url:
        site = await open_site(QUICK + connection("shop", stripe, url) + schedule)
        await site.json("backfill")
    report = await site.json("fees", "audit", exits=(1,))
    (first, second) = [(o["provider_ref"], o["overcharged"]) for o in report["overcharges"]]
    assert first == (debit, 2930 - 500)
    assert second in ((converted, 29), (converted, 30))  # the schedule's share is rounded up
    assert report["totals"][0]["fees"] == stripe.funds()["USD"].fees


@pytest.mark.parametrize(
    "lines",
    [
        [{"method": "Visa"}, {"method": "visa", "fixed": 1}],
        [{"minimum": 5, "maximum": 4}],
        [{"basis_points": "nan"}],
        [{"fixed": 0.3}],
        [{"currency": "EURO"}],
        [{"rate_percent": 2.9}],
    ],
)
def test_an_unclear_schedule_is_refused(lines):
    with pytest.raises(ValidationError, match="fee_schedule"):
        Connection(provider="stripe", livemode=False, fee_schedule=lines)
