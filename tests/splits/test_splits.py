"""Splits through the door, the ledger, the run and the gate."""

import csv
import hmac
import io
from base64 import b64encode
from types import SimpleNamespace

import pytest

from domain.settlement.approvals import Caller
from services.merchant.profiles import save
from services.splits.expectations import legs_to_send
from simulator import DAY, HOUR, AdyenAccount, Period
from simulator.adyen import reports
from simulator.adyen.platform import (
    LIABLE,
    PARENT,
    SELLER,
    Deal,
    Leg,
    Platform,
    PlatformServer,
    TransferWebhook,
)
from tests.support.scenes import LONG_AGO, NOW, outcomes
from tests.support.site import SAMPLES, connection, eventually, needs_samples, section

DEAL = Deal()
RECENTLY = NOW - HOUR


async def marketplace(open_site, *, currency="EUR", capture="automatic", worker=False):
    platform = Platform(AdyenAccount(capture=capture))
    site = await open_site(connection("eu", platform.account), worker=worker)
    await set_merchant(site, "bakery", **DEAL.merchant_fields(currency))
    return site, platform


async def set_merchant(site, name, **fields):
    await save(site.runtime, Caller("test"), name, fields)


async def deliver(site, platform):
    webhooks = platform.account.webhooks
    assert set(await site.deliver("eu", webhooks)) == {200}
    webhooks.clear()


async def states(site, ref):
    return [row["state"] for row in await site.json("splits", "show", ref)]


async def balance_accounts(site):
    rows = await site.pool.fetch("SELECT * FROM accounts WHERE name = 'balance_accounts'")
    return {(row["scope"].removeprefix("eu/"), row["currency"]): row["balance"] for row in rows}


def books(platform):
    return {(a, code): n for a, each in platform.balances.items() for code, n in each.items()}


def split_findings(report):
    return [each for each in report["findings"] if each["kind"] == "split_mismatch"]


async def import_reports(site, platform):
    platform.account.settle(until=NOW)
    period = Period(LONG_AGO - DAY, NOW)
    await site.json(
        "import",
        site.file("accounting.csv", reports.payment_accounting(platform.account, period)),
        site.file("settlement.csv", reports.settlement_details(platform.account, period)),
    )


async def test_legs_before_their_payment_are_booked_once_and_verified(open_site):
    site, platform = await marketplace(open_site, capture="manual")
    ref = platform.sell(DEAL, 10_000, "EUR", at=RECENTLY)
    platform.pay_out(SELLER, "EUR", at=RECENTLY)
    for webhook in reversed(platform.account.webhooks[2:]):
        await site.deliver("eu", [webhook, webhook])
    assert await states(site, ref) == ["awaiting"]
    await deliver(site, platform)

    assert await states(site, ref) == ["verified"]
    assert await balance_accounts(site) == books(platform)
    fees = platform.account.funds()["EUR"].fees
    assert (await site.balances())["processor_fees", "EUR"] == fees
    assert "seller 96.00" in (await site.run("splits", "show", ref)).output
    await site.json("ledger", "verify")
    await site.json("replay")


async def test_a_mismatch_holds_at_once_and_lasts_until_a_person_clears_it(open_site):
    site, platform = await marketplace(open_site, worker=True)
    clean = platform.sell(DEAL, 5000, "EUR", at=LONG_AGO)
    ref = platform.play_mismatch(DEAL, "EUR", at=LONG_AGO)
    await deliver(site, platform)
    assert [hold["provider_ref"] for hold in await site.json("gate", "list")] == [ref]
    await import_reports(site, platform)

    first, second = await site.reconcile(), await site.reconcile()
    (found,) = second["findings"]
    assert (first["verdict"], second["verdict"]) == ("MISMATCH", "MISMATCH")
    assert (found["id"], found["ours"], found["theirs"]) == (first["findings"][0]["id"], 9600, 9100)
    assert second["sweeps"]["split_mismatches"] == {"count": 1, "samples": [ref]}
    assert await states(site, clean) == ["verified"]
    # The fees are in the legs and in the report, and were paid once.
    fees = platform.account.funds()["EUR"].fees
    assert (await site.balances())["processor_fees", "EUR"] == fees

    await site.json("findings", "resolve", found["id"], "--by", "operator", "--note", "made good")
    report = await site.reconcile()
    assert (report["verdict"], report["blocked"]) == ("OK", [])
    assert report["sweeps"]["split_mismatches"]["count"] == 0


async def test_only_that_captures_own_expectation_clears_its_mismatch(open_site):
    site, platform = await marketplace(open_site, capture="manual", worker=True)
    ref, captures = platform.authorize(DEAL, 10_000, "EUR", at=RECENTLY), []
    for legs in ([Leg("BalanceAccount", SELLER, 4000)], DEAL.legs(6000)):
        amount = sum(leg.amount for leg in legs)
        captures.append(platform.account.capture(ref, amount, at=RECENTLY + len(captures)))
        platform.book(legs)
        await deliver(site, platform)
    free = {"fee_basis_points": "0", "fee_fixed": "", "parent_basis_points": "0"}
    await set_merchant(site, "bakery", terms_from="2020-01-01", **free)
    agreed = [f"seller:{SELLER}:57.20", f"commission:{LIABLE}:1.60", f"parent:{PARENT}:1.20"]
    await site.json("splits", "expect", ref, "EUR", *agreed, "--movement", captures[1])
    await site.json("splits", "expect", ref, "EUR", f"seller:{SELLER}:100.00")
    assert await states(site, ref) == ["mismatch", "verified"]

    await site.json("splits", "expect", captures[0], "EUR", f"seller:{SELLER}:40.00")
    assert await states(site, ref) == ["verified", "verified"]
    assert (await site.reconcile())["blocked"] == []


async def test_short_legs_break_after_a_day_and_are_healed_from_the_list(open_site):
    site, platform = await marketplace(open_site, worker=True)
    old = [platform.sell(DEAL, 1000 + n, "EUR", at=NOW - 200 * DAY) for n in range(3)]
    for n in range(60):  # the platform's own account gets more than a page
        platform.sell(DEAL, 2000 + n, "EUR", at=RECENTLY)
    webhooks = platform.account.webhooks
    webhooks[:] = [each for each in webhooks if not isinstance(each, TransferWebhook)]
    await deliver(site, platform)
    report = await site.reconcile()
    assert sorted(report["blocked"]) == sorted(report["sweeps"]["splits_overdue"]["samples"])
    assert sorted(each["provider_ref"] for each in split_findings(report)) == sorted(old)

    async with PlatformServer(platform) as url:

        async def run_with(key, more=""):
            own = connection("eu", platform.account) + f'api_base = "{url}"\n'
            quick = section("splits", requests_per_second=1000)
            await site.configure(f'{own}platform_api_key = "{key}"\n{quick}{more}')
            return await site.reconcile()

        assert (await run_with("wrong"))["sources"][0]["status"] == "unreachable"
        platform.balances[SELLER]["EUR"] += 7  # from before our books
        report = await run_with(platform.api_key)
        (found,) = report["findings"]
        assert (found["kind"], found["delta"]) == ("balance_mismatch", 7)
        swept = {"compared": 3, "count": 1, "samples": [SELLER]}
        assert report["sweeps"]["balance_accounts"] == swept
        stored = len(await outcomes(site))
        opening = section(f"splits.opening_balances.{SELLER}", EUR=7)
        assert (await run_with(platform.api_key, opening))["findings"] == []
    assert len(await outcomes(site)) == stored
    assert len(await site.json("splits", "list", "--state", "verified", "--all")) == 63


async def test_converted_legs_are_clean_only_at_the_reports_rate(open_site):
    site, platform = await marketplace(open_site, currency="GBP", worker=True)
    right = platform.sell(DEAL, 10_000, "GBP", at=LONG_AGO)
    too_much = platform.sell(DEAL, 10_000, "GBP", at=LONG_AGO, legs=Deal(fixed=150).legs(15_000))
    skewed = platform.sell(DEAL, 10_000, "GBP", at=LONG_AGO, legs=Deal(fixed=900).legs(11_700))
    await deliver(site, platform)
    refs = (right, too_much, skewed)
    assert [await states(site, ref) for ref in refs] == [["unverified"]] * 2 + [["mismatch"]]

    await import_reports(site, platform)
    await site.reconcile()
    assert [await states(site, ref) for ref in refs] == [["verified"]] + [["mismatch"]] * 2

    # The report is issued again with another rate, which the legs no longer fit.
    content = reports.settlement_details(platform.account, Period(LONG_AGO - DAY, NOW))
    header, *lines = csv.reader(content.decode().splitlines())
    for line in (line for line in lines if line[header.index("Type")] == "Settled"):
        line[header.index("Exchange Rate")] = "1.1"
    csv.writer(text := io.StringIO()).writerows([header, *lines])
    again = site.file("again.csv", text.getvalue())
    assert (await site.json("import", again))[0]["restated"] == 3
    assert (await site.json("replay"))["ok"]
    assert await states(site, right) == ["mismatch"]


async def test_what_adyen_pays_a_seller_is_not_ours_to_pay(open_site):
    site, platform = await marketplace(open_site)
    await set_merchant(site, "florist", store="ST-florist", paid_by="us", paid_from="2020-01-01")
    deal = Deal("ST-florist")
    platform.sell(deal, 700, "EUR", at=RECENTLY, legs=[Leg("Remainder", LIABLE, 700)])
    platform.authorize(deal, 30, "EUR", at=RECENTLY)
    ref = platform.sell(deal, 10_000, "EUR", at=RECENTLY)
    await deliver(site, platform)

    owed = "SELECT scope, -balance FROM accounts WHERE name = 'merchant_payable'"
    assert dict(map(tuple, await site.pool.fetch(owed))) == {"": 730, "provider": 10_000}
    assert await states(site, ref) == ["unverified"]
    await site.json("replay")
    await site.json("ledger", "verify")


async def test_the_legs_of_our_own_request_stand_when_the_terms_change(open_site):
    site, platform = await marketplace(open_site)

    async def expect(request, merchant="bakery"):
        payment = SimpleNamespace(
            id=request, kind="payment", merchant=merchant, amount=10_000, currency="EUR"
        )
        async with site.pool.acquire() as db:
            return await legs_to_send(db, site.runtime.connection("eu"), payment)

    legs = await expect("req_1")
    assert [(leg.account, leg.amount) for leg in legs] == [
        *((leg.account, leg.amount) for leg in DEAL.legs(10_000)),
        (LIABLE, 0),
    ]
    await set_merchant(site, "bakery", terms_from="2020-01-01", fee_basis_points="900")
    assert (await expect("req_1"), await expect("req_2", "default")) == (legs, None)
    ref = platform.authorize(DEAL, 10_000, "EUR", at=RECENTLY, order="req_1")
    platform.book(DEAL.legs(10_000))
    await deliver(site, platform)
    assert await states(site, ref) == ["verified"]


async def test_a_file_may_name_several_sellers_before_the_payment_is_seen(open_site):
    site, platform = await marketplace(open_site)
    legs = [Leg(None, "BA1", 6000), Leg("BalanceAccount", "BA2", 3000), Leg("Tip", "BA1", 1000)]
    ref = platform.sell(Deal("elsewhere"), 10_000, "EUR", at=RECENTLY, legs=legs)
    good = (
        f"payment_id;bucket;account;amount;currency\n{ref};seller;BA1;60,00;EUR\n"
        f"{ref};BalanceAccount;BA2;30,00;eur\n{ref};Tip;BA1;10,00;EUR\n"
    )
    for row, complaint in (
        ("P2;bonus;BA1;1,00;EUR", "row 5, column 'bucket'"),
        ("P2;seller;BA1;-1,00;EUR", "is negative"),
        (f"{ref};seller;BA1;1,00;USD", "is in EUR"),
        ("pay_99;seller;BA1;1,00;EUR", "row 5: no payment is known"),
    ):
        result = await site.run("splits", "import", site.file("legs.csv", good + row))
        assert (result.exit_code, complaint in result.stderr) == (2, True), result.output
    assert await site.pool.fetchval("SELECT count(*) FROM split_expectations") == 0

    await site.json("splits", "import", site.file("legs.csv", good))
    await deliver(site, platform)
    assert await states(site, ref) == ["verified"]


async def test_the_api(open_site):
    site, platform = await marketplace(open_site)
    wrong = [platform.play_mismatch(DEAL, "EUR", at=RECENTLY) for _ in range(3)]
    platform.sell(DEAL, 1000, "EUR", at=RECENTLY)
    platform.sell(DEAL, 1000, "EUR", at=NOW - 31 * DAY)
    waiting = platform.sell(DEAL, 1000, "EUR", at=RECENTLY, legs=[])
    platform.sell(DEAL, 1000, "EUR", at=NOW + DAY, legs=[])  # dated when it is received
    await deliver(site, platform)
    keys = {
        r: (await site.json("keys", "create", "--role", r))["key"] for r in ("operator", "merchant")
    }

    async def call(path, method="GET", role="operator", status=200, body=None):
        headers = {"Authorization": f"Bearer {keys[role]}"}
        async with site.http.request(method, f"/v1/{path}", headers=headers, json=body) as answer:
            assert answer.status == status, await answer.text()
            return await answer.json()

    counts = {"mismatched": 3, "awaiting": 1, "unverified": 0, "clean": 1}
    assert await call("reconciliation/summary") == await site.json("splits", "summary") == counts
    assert set((await call("reconciliation/summary", role="merchant")).values()) == {0}
    assert (await call("reconciliation/awaiting"))["data"][0]["provider_ref"] == waiting
    first = await call("reconciliation/mismatches?limit=2")
    rest = await call(f"reconciliation/mismatches?after={first['next_after']}")
    assert sorted(row["provider_ref"] for row in first["data"] + rest["data"]) == sorted(wrong)
    await call(f"splits/{wrong[0]}", role="merchant", status=404)

    path = f"splits/{wrong[0]}/expectations"
    legs = (await call(f"splits/{wrong[0]}"))["data"][0]["booked"]
    await call(path, "POST", "merchant", 403, {"currency": "EUR", "legs": legs})
    await call(path, "POST", status=422, body={"currency": "USD", "legs": legs})
    await call(path, "POST", status=400, body={"currency": "EUR", "legs": []})
    judged = await call(path, "POST", status=201, body={"currency": "EUR", "legs": legs})
    assert judged["data"][0]["state"] == "verified"

    await call("reconciliation/runs/latest", status=404)
    await call("reconciliation/runs", "POST", "merchant", 403)
    asked = await call("reconciliation/runs", "POST", status=202)
    await site.start_worker()

    async def its_run():
        return (await call(f"reconciliation/requests/{asked['request_id']}"))["run_id"]

    run_id, latest = await eventually(its_run), await call("reconciliation/runs/latest")
    assert (latest["id"], latest["sweeps"]["split_mismatches"]["count"]) == (run_id, 2)
    assert (await call("reconciliation/runs"))["data"] == [latest]


TOP_UP = ["transfer-topup-3-captured", "transfer-topup-1-received", "transfer-topup-2-authorised"]
ONE, TWO = (f"BA{n:023}" for n in (1, 2))


@needs_samples
@pytest.mark.parametrize(
    ("names", "balances", "state"),
    [
        (["transfer-remainder-authorised", *TOP_UP[1:]], {}, "applied"),
        (TOP_UP, {ONE: 100_000}, "applied"),
        (
            ["transfer-payout-booked", "transfer-direct-debit-booked"],
            {ONE: -10_000, TWO: -1000},
            "applied",
        ),
        (["transfer-unknown-category"], {}, "dead"),
        (["transaction-created"], {}, "ignored"),
    ],
)
async def test_adyens_own_samples(open_site, names, balances, state):
    account = AdyenAccount()
    site = await open_site(connection("eu", account))
    for name in names:
        body = (SAMPLES / "adyen" / "platform" / f"{name}.json").read_bytes()
        digest = hmac.digest(bytes.fromhex(account.profile.hmac_key), body, "sha256")
        assert (await site.post("eu", body, {"HmacSignature": b64encode(digest).decode()}))[
            0
        ] == 200
        await site.settle()
    assert {each for each, _ in await outcomes(site)} == {state}
    assert await balance_accounts(site) == {(name, "EUR"): n for name, n in balances.items()}
    assert await site.json("splits", "list") == []
