"""The search leads to what has only a row in a list, and describes what has no page."""

from simulator import DAY, StripeAccount
from tests.support.console import Client, compare
from tests.support.settling import PAYEE
from tests.support.stopped_clock import NOW
from tests.support.traffic import day, open_shop


async def test_journals_runs_requests_and_unmatched_payouts_are_found(open_site):
    stripe = StripeAccount()
    stripe.pay(10_000, "USD", at=NOW - 10 * DAY)  # less Stripe's 2.9% and 0.30
    (payout,) = stripe.pay_out(at=NOW - 2 * DAY)
    site = await open_shop(open_site, stripe)
    ann = await Client.signed_in(site, "operator")

    async def leads_to(text):
        return (await ann.request("GET", "/payments", params={"q": text})).headers["Location"]

    lines = {"account1": "bank", "debit1": "5", "account2": "opening_balance", "credit2": "5"}
    for reason in ("Opening", "Later"):
        await ann.act("/money/journals", date=day(NOW), currency="USD", reason=reason, **lines)
    await ann.act("/money/merchants/bank-account", merchant="default", holder="Shop", iban=PAYEE)
    for text in ("manual journal 1", "Request #1"):
        address, anchor = (await leads_to(text)).split("#")
        page = await ann.get(address)
        assert f'id="{anchor}"' in page
        assert ("Manual journal 1," in page, "Manual journal 2," in page) == (True, False)
    both = await ann.get("/payments?q=journal+1")
    assert (">Journal 1</a>" in both, ">Manual journal 1</a>" in both) == (True, True)

    assert await leads_to("request 3") == "/console/money/approvals"
    await ann.act("/money/approvals/3/withdraw")
    assert "bank account, default, withdrawn" in await ann.get("/payments?q=request+3")

    for verdict in ("MISMATCH", "DEGRADED"):
        await compare(site, verdict)
    runs = (await ann.get(await leads_to("run 1"))).upper()
    assert ("MISMATCH" in runs, "DEGRADED" in runs) == (True, False)
    assert "Nothing in the books" in await ann.get("/payments?q=run+3")

    for text in (payout, f"payout+{payout}"):
        page = await ann.get(f"/payments?q={text}")
        assert f"96.80 USD from shop, made on {day(NOW - 2 * DAY)}" in page
        assert "No bank line is matched" in page


async def test_settling_a_merchant_that_we_do_not_pay_says_why_not(open_site):
    ann = await Client.signed_in(await open_site(), "operator")
    page = await ann.get("/money/settle?merchant=default")
    assert "The provider pays default" in page
    assert '<a href="/console/money/merchants">Money, Merchants</a>' in page
    assert 'type="password"' not in page
    assert "No merchant has the id typo" in await ann.get("/money/settle?merchant=typo")
