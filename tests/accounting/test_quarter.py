"""A quarter in dollars, euros and pounds, closed month by month in Los Angeles.

Every expected figure comes from the simulator's own rows, and from the rates below.
"""

import os
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from simulator import DAY, AdyenAccount, Period, StripeAccount, traffic
from simulator.adyen import reports as adyen_reports, stories as adyen_stories
from simulator.stripe import reports as stripe_reports, stories as stripe_stories
from tests.support.packages import csv_journals, hledger_balances, needs_hledger
from tests.support.site import connection, section
from tests.support.traffic import QUICK

PAYMENTS = int(os.environ.get("QUARTER_PAYMENTS", "120"))
ZONE = ZoneInfo("America/Los_Angeles")
ENDS = date(2026, 2, 28), date(2026, 3, 31), date(2026, 4, 30)
BY_ANN = ("--accept-difference", "--by", "Ann", "--note", "Its webhook is being sent again")
# Left out: what is booked on other days or in another currency than its rows, or needs a key.
WITHOUT = ("bank_debit", "failed_late", "in_instalments", "capture_failed", "thin")
WITHOUT += ("disputed_abroad", "charged_back_in_dollars", "on_connected_account")
KEYS = {
    **dict.fromkeys(("charge", "partial_capture_reversal", "Settled", "CaptureFailed"), "sales"),
    **dict.fromkeys(("refund", "refund_failure", "Refunded", "RefundedReversed"), "refunds"),
    **dict.fromkeys(("RefundFailed", "PaidOut"), "refunds"),
    **dict.fromkeys(("dispute", "dispute_reversal", "Chargeback"), "disputes"),
    **dict.fromkeys(("ChargebackReversed", "SecondChargeback"), "disputes"),
}


def at(*parts):
    return int(datetime(2026, *parts, tzinfo=ZONE).timestamp())


def day_of(moment):
    return datetime.fromtimestamp(moment, ZONE).date()


def per_euro(day):
    """Invented dollars and pounds for one euro. As at the central bank, weekends have none."""
    day -= timedelta(days=max(0, day.weekday() - 4))
    number = day.timetuple().tm_yday
    return Fraction(10_500 + 7 * number, 10_000), Fraction(8_600 - 3 * number, 10_000)


def dollars(amount, currency, day):
    dollar, pound = per_euro(day)
    return amount * {"USD": 1, "EUR": dollar, "GBP": dollar / pound}[currency]


def central_bank_file(last):
    days = (last - timedelta(days=back) for back in range((last - date(2026, 1, 26)).days))
    rows = (
        f"{day},{float(per_euro(day)[0])},N/A,{float(per_euro(day)[1])},\n"
        for day in days
        if day.weekday() < 5
    )
    return "Date,USD,CYP,GBP,\n" + "".join(rows)


class Moved(NamedTuple):
    connection: str
    day: date
    key: str | None
    currency: str
    gross: int
    net: int
    is_late: bool = False


def movements(stripe, adyen, late):
    for r in stripe.rows:
        is_late = bool(r.charge and r.charge.provider_ref == late)
        key = KEYS.get(r.category)
        yield Moved("us", day_of(r.created), key, r.currency, r.amount, r.net, is_late)
    for line in (each for batch in adyen.batches for each in batch.lines):
        gross = line.net + line.total_fees
        yield Moved("eu", day_of(line.at), KEYS.get(line.type), line.currency, gross, line.net)
    # A refund that fails before its batch is in none, yet both steps have their own day's rate.
    withdrawn = {each.line.reference for each in adyen.entries if each.line and each.line.withdrawn}
    for each in adyen.entries:
        if each.type in ("SentForRefund", "RefundFailed") and each.line.reference in withdrawn:
            yield Moved("eu", day_of(each.at), "refunds", each.payment.currency, each.line.gross, 0)


def expected(moved, end):
    """The month's sales, refunds and disputes, each day rounded, and each provider's balance."""
    by_day, held = Counter(), Counter()
    for each in moved:
        booked_on = date(2026, 3, 1) if each.is_late else each.day
        if each.key and booked_on.month == end.month:
            by_day[each.key, booked_on] -= dollars(each.gross, each.currency, each.day)
        if each.day <= end:
            held[each.connection, each.currency] += each.net
    figures = Counter()
    for (key, _), value in by_day.items():
        figures[key] += round(value)
    for (name, currency), amount in held.items():
        figures[f"clearing_{name}"] += round(dollars(amount, currency, end))
    return figures


def play(monkeypatch):
    stripe = StripeAccount(1, settles_in=("USD", "EUR"))
    adyen = AdyenAccount(2, capture="automatic", settles_in=("EUR",))
    # The last and first minutes of months, before and after the clocks go forward on 8 March.
    for moment in (at(2, 28, 23, 59), at(3, 1), at(3, 8, 3), at(3, 31, 23, 59), at(4, 1)):
        stripe.pay(1000_00, "USD", at=moment)
        adyen.pay(700_00, "GBP", at=moment)
    late = stripe.pay(400_00, "GBP", at=at(2, 25, 12))
    for stories, account in ((stripe_stories, stripe), (adyen_stories, adyen)):
        monkeypatch.setattr(stories, "FOREIGN_CURRENCIES", ("GBP",))
        traffic.generate(account, PAYMENTS // 2, now=at(5, 12), days=99, without=WITHOUT)
    return stripe, adyen, late


@needs_hledger
async def test_a_quarter_closes_month_by_month_to_the_simulators_figures(open_site, monkeypatch):
    stripe, adyen, late = play(monkeypatch)
    moved, now = list(movements(stripe, adyen, late)), at(2, 1)
    settings = connection("us", stripe) + connection("eu", adyen)
    settings += section("books", timezone=ZONE.key, currency="USD")
    site = await open_site(QUICK + settings, clock=lambda: datetime.fromtimestamp(now, UTC))
    lost = [each for each in stripe.webhooks if each.provider_ref == late]
    closed = []
    for end in ENDS:
        since, now = now, at(end.month + 1, 9)
        period, month = Period(since, now), f"{end:%Y-%m}"
        for name, account in (("us", stripe), ("eu", adyen)):
            sent = [w for w in account.webhooks if period.covers(w.at) and w not in lost]
            await site.deliver(name, sent + (lost if (name, end.month) == ("us", 3) else []))
        for name, report in (
            ("us", stripe_reports.balance_history(stripe, period)),
            ("eu", adyen_reports.payment_accounting(adyen, period)),
            ("eu", adyen_reports.settlement_details(adyen, period)),
        ):
            await site.json("import", site.file("report.csv", report), "--connection", name)

        refused = await site.json("close", month, *BY_ANN, exits=(1,))
        assert "there is no rate from EUR to USD" in refused["objections"][0]
        await site.json("rates", "import", site.file("eurofxref.csv", central_bank_file(end)))
        report = await site.json("close", month, *(BY_ANN if end.month == 2 else ()))
        assert len(report["objections"]) == (end.month == 2), report["objections"]
        closed.append(report)
        assert_month(report, expected(moved, end), next(m for m in moved if m.is_late))

    await assert_exports(site, closed, stripe)
    # Neither other rates nor a late event move what is closed.
    other = "date,from,to,rate\n2026-03-31,EUR,USD,2\n2026-03-13,EUR,USD,2\n"
    halfway = await site.json("ledger", "balances", "--chart", "--as-of", "2026-03-13")
    await site.json("rates", "import", site.file("rates.csv", other))
    assert await site.json("ledger", "balances", "--chart", "--as-of", "2026-03-13") == halfway
    for end, report in zip(ENDS, closed, strict=True):
        assert await site.json("ledger", "balances", "--chart", "--as-of", end) == report["books"]
    assert (await site.json("ledger", "verify"))["ok"]


def assert_month(report, figures, late):
    books, end = report["books"], date.fromisoformat(report["books"]["as_of"])
    realised = 0
    # The late payment's pounds were converted in February, and were not booked until March.
    if end.month == 2:
        figures["clearing_us"] -= round(dollars(400_00, "GBP", end))
        realised = late.gross - dollars(400_00, "GBP", late.day)
    elif end.month == 3:
        realised = dollars(400_00, "GBP", ENDS[0]) - late.gross
    ours = {
        each["key"]: each["closing"] - (0 if each["type"] == "asset" else each["opening"])
        for each in books["accounts"]
    }
    assert {key: ours.get(key, 0) for key in figures} == figures
    assert abs(books["realised"] - realised) < 30  # with each journal's rounding
    assert books["unrealised"]
    assert sum(each["closing"] for each in books["accounts"]) == 0
    total = report["proof_of_cash"]["total"]["closing"]
    assert total == figures["clearing_us"] + figures["clearing_eu"]


async def assert_exports(site, closed, stripe):
    async def export(form, first, last, *more):
        result = await site.run(
            "ledger", "export", "--format", form, "--from", first, "--to", last, *more
        )
        assert result.exit_code == 0, result.output
        return result.stdout

    for report in closed:
        accounts, days = report["books"]["accounts"], report["proof_of_cash"]
        wanted = {each["name"]: each["closing"] for each in accounts if each["closing"]}
        for by in ("day", "payout"):
            balances = hledger_balances(
                await export("hledger", days["from"], days["to"], "--by", by)
            )
            assert {name.partition(":")[2]: n for (name, _), n in balances.items()} == wanted

    quarter = ("2026-02-01", "2026-04-30")
    await export("xero", *quarter, "--output", site.folder / "xero")
    files = [path.read_text() for path in sorted(Path(site.folder / "xero").iterdir())]
    assert (len(files) > 1, max(len(each.splitlines()) for each in files) <= 300) == (True, True)
    journals = csv_journals(*files)
    wanted = {each["code"]: each["closing"] for each in closed[-1]["books"]["accounts"]}
    assert {code: sum(j[code] for j in journals.values()) for code in wanted} == wanted
    march = csv_journals(await export("netsuite", "2026-03-01", "2026-03-31"))
    assert list(march) == [number for number in journals if number.startswith("TG202603")]

    deposits = sorted(j["1000"] for j in journals.values() if j["1000"] > 0)
    paid = [p for p in stripe.payouts if p.status == "paid" and p.arrival_date < at(5, 1) - DAY / 2]
    for payout in paid:
        arrived = datetime.fromtimestamp(payout.arrival_date, UTC).date()
        deposits.remove(round(dollars(payout.amount, payout.currency, arrived)))
    assert len(deposits) < 5 < len(paid)  # top-ups, and payouts that later failed
