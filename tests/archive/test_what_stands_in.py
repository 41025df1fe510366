"""The checks that rest on retired payments: stated balances, accepted differences, full runs."""

import re
from pathlib import Path

import pytest

from services.archive.nightly import run_archive
from services.search import find
from tests.cells.scene import Api
from tests.ledger.test_ledger import tamper
from tests.support.closing import noon
from tests.support.exports import paypal
from tests.support.ordering import HEADER, iso
from tests.support.retiring import (
    ALL_DAYS,
    Marketplaces,
    close_spring,
    compare,
    in_database,
    keep_payments_for,
    open_books,
)
from tests.support.site import section
from tests.support.traffic import QUICK, SECRET, Processor, neutral_file, row

MIGRATIONS = Path(__file__).parents[2] / "db" / "migrations"
BY_ANN = ("--by", "Ann", "--note", "Asked the provider")
STANDARD = QUICK + section(
    "connections.shop", provider="standard", webhook_secrets=[SECRET], livemode=False
)


def sale(day, ref, amount, balance):
    return day, "Express Checkout Payment", "Completed", "USD", amount, 0, ref, "", ref, balance


async def test_stated_balances_are_checked_against_rows_that_have_retired(open_site):
    site = await open_site(settings := section("connections.pp", provider="paypal", livemode=False))
    await keep_payments_for(site, settings, "60d")

    async def load(month, *rows):
        content = paypal(rows, f"{month}/{{}}/2026")
        return (await site.json("import", site.file("activity.csv", content)))[0]["problems"]

    async def gaps(full=False):
        _, found = await compare(site, full=full)
        return [each[2:4] for each in found if each[0].startswith("stated:")]

    # It opens at 5.00, and two reports meet in the middle of 14 February.
    february = [sale(13, "P1", 100, 600), sale(14, "P2", 200, 800)]
    later = [sale(13, "P1", 100, 600), sale(14, "P2", 200, 800), sale(14, "P3", 400, 1200)]
    for month, rows in ((2, february), (3, [sale(20, "P4", 800, 2000)])):
        await site.json("backfill", site.file("a.csv", paypal(rows, f"{month}/{{}}/2026")))
    assert await gaps() == [(1600, 2000)]
    await site.json("backfill", site.file("b.csv", paypal(later, "2/{}/2026")))
    await site.json("backfill", site.file("c.csv", paypal([sale(19, "P5", 50, 2050)], "4/{}/2026")))
    assert await gaps() == []
    await close_spring(site)
    assert (await run_archive(site.runtime)).payments == 4

    assert (await gaps(), await gaps(full=True)) == ([], [])
    (problem,) = await load(6, sale(15, "P6", 10, 2067))
    assert "come to 20.60 USD" in problem
    assert await in_database(site) == {"P5"}
    await site.json("payments", "show", "P2")
    assert (await gaps(), await in_database(site)) == ([(2060, 2067)], {"P2", "P5"})
    # A report that ends among retired rows brings them back, and is held to them.
    assert await load(2, sale(13, "P1", 100, 600), sale(14, "P2", 200, 800)) == [problem]
    assert (await site.balances())["processor_receivable", "USD"] == 2050


class Shop:
    """March's `short` is reported 0.01 too low, and `levied` has a row of an unknown type."""

    async def open(self, open_site):
        self.site = site = await open_site(STANDARD)
        await keep_payments_for(site, STANDARD, "60d")
        sales = {"plain": noon(3, 2), "short": noon(3, 3), "levied": noon(3, 4), "new": noon(4, 9)}
        self.processor = Processor(site, "shop")
        for ref, at in sales.items():
            await self.processor.tell("succeeded", ref, 1000, at, reference=f"order-{ref}")
        await site.settle()
        rows = [row("capture", ref, 1000 - (ref == "short"), at) for ref, at in sales.items()]
        report = neutral_file([*rows, row("Levy", "levied", -40, noon(3, 4))])
        await site.json("import", site.file("report.csv", report), *ALL_DAYS)
        await site.json("classify", "Levy", "--as", "fee", *BY_ANN)
        await compare(site)
        await site.json("findings", "resolve", "--payment", "short", *BY_ANN)
        await close_spring(site)
        return self

    async def proof(self):
        period = ("--from", "2026-05-01", "--to", "2026-05-31")
        return await self.site.json("proof-of-cash", *period, exits=(0, 1))


async def test_a_resolved_finding_stands_and_a_full_run_compares_what_has_retired(open_site):
    site = (shop := await Shop().open(open_site)).site
    before = await compare(site), await shop.proof()
    assert before[0][1] == [("short", "fee_gross_net", 1000, 999, "resolved")]
    # No run is told of this, so the payment retires as if it agreed.
    await tamper(site, "UPDATE report_rows SET amount = 7 WHERE payment_ref = 'plain'")
    assert (await run_archive(site.runtime)).payments == 3
    for _ in range(2):
        assert (await compare(site), await shop.proof()) == before

    _, found = await compare(site, full=True)
    assert found == [("plain", "fee_gross_net", 1000, 7, "open"), *before[0][1]]
    assert await in_database(site) == {"plain", "new"}
    await site.json("payments", "show", "short")
    assert (await compare(site))[1] == found

    assert (await site.json("classify", "Levy", "--as", "reserve", *BY_ANN))["rows"] == 1
    assert (await site.balances())["processor_reserve", "EUR"] == 40


async def test_an_event_of_a_retired_payment_counts_as_redelivered(open_site):
    site = (shop := await Shop().open(open_site)).site
    data = {"payment_id": "plain", "amount": 1000, "currency": "EUR", "reference": "order-plain"}
    event = {"type": "payment.succeeded", "timestamp": iso(noon(3, 2)), "data": data}
    query = "SELECT identity FROM deliveries WHERE payment_ref = 'plain'"
    identity = await site.pool.fetchval(query)
    await run_archive(site.runtime)
    assert await shop.processor.post(event, message_id=identity) == 200
    await site.settle()
    (door,) = (await site.json("deliveries", "stats"))["door"]
    assert (door["outcome"], door["count"], await in_database(site)) == ("redelivered", 1, {"new"})


@pytest.mark.slow
async def test_a_payment_that_its_order_disowns_is_judged_before_it_retires_again(open_site):
    site = (await Shop().open(open_site)).site

    async def state(reference):
        order = f"{HEADER},reference\n1001,10.00,EUR,paid,{iso(noon(3, 2))},{reference}"
        await site.json("orders", "import", site.file("orders.csv", order), *ALL_DAYS)
        await run_archive(site.runtime)
        return {each[0] for each in (await compare(site))[1] if each[1] == "order_missing"}

    assert await state("order-plain") == {"(order) short", "(order) levied", "(order) new"}
    assert (await run_archive(site.runtime)).payments == 1
    assert await state("order-new") == {"(order) short", "(order) levied", "(order) plain"}


@pytest.mark.slow
async def test_orders_that_are_sent_to_the_api_reach_retired_payments(open_site):
    site = (await Shop().open(open_site)).site
    api = await Api.of(site)

    async def put(name, day, **changed):
        order = {"amount": 1000, "currency": "EUR", "status": "paid"} | changed
        stated = order | {"created_at": iso(noon(3, day))}
        status, answer = await api.call("PUT", f"/v1/orders/{name}", stated)
        assert status == 200, answer
        _, found = await compare(site)
        return [each[:2] for each in found if each[0].startswith("(order)")]

    assert (await run_archive(site.runtime)).payments == 3
    missing = await put("order-plain", 2)
    assert await put("other", 4, payment_ids=["levied"]) == [("(order) short", "order_missing")]
    assert (missing, await put("order-short", 3)) == ([], [])
    assert (await run_archive(site.runtime)).payments == 3
    assert (await put("order-plain", 2), await in_database(site)) == ([], {"new"})
    mismatch = ("(order) other levied", "order_mismatch")
    assert await put("other", 4, payment_ids=["levied"], status="cancelled") == [mismatch]


@pytest.mark.slow
async def test_files_from_before_totals_were_kept_are_read_when_in_doubt(open_site):
    site = (await Shop().open(open_site)).site

    async def answers():
        listed = [await site.json(noun, "list", "--all") for noun in ("payments", "deliveries")]
        return listed, (await find(site.runtime, listed[1][-1]["identity"], 5)).others

    before = await answers()
    await run_archive(site.runtime)
    script = next(MIGRATIONS.glob("093_*")).read_text()
    (totalling,) = re.findall("INSERT INTO retired_totals.*?;", script, re.DOTALL)
    forgetting = "DELETE FROM retired_totals; UPDATE retired_files SET identities = NULL;"
    await site.pool.execute(forgetting + totalling)
    assert (await answers(), await in_database(site)) == (before, {"new"})


@pytest.mark.slow
async def test_runs_go_on_when_news_comes_of_a_payment_whose_file_is_lost(open_site):
    site = (shop := await Shop().open(open_site)).site
    order = f"{HEADER}\norder-plain,10.00,EUR,paid,{iso(noon(3, 2))}"
    await site.json("orders", "import", site.file("orders.csv", order), *ALL_DAYS)
    await compare(site)
    await run_archive(site.runtime)
    assert "plain" not in await in_database(site)
    next((site.folder / "archive" / "payments").iterdir()).unlink()
    await site.json("restore", "accept", "--by", "Ann", "--reason", "A file was lost")

    await shop.processor.tell("succeeded", "again", 1000, noon(6, 9), reference="order-plain")
    await shop.processor.tell("refunded", "plain", 1000, noon(6, 9))  # it lacks the refund's id
    await site.settle()
    await keep_payments_for(site, STANDARD + "max_fee = {fixed = 0, basis_points = 1}\n", "60d")
    for full in (False, False, True):
        found = {each[:2] for each in (await compare(site, full=full))[1]}
        assert {("plain", "dead_lettered"), ("(order) again", "order_missing")} <= found


@pytest.mark.slow
async def test_a_marketplace_can_accept_a_lost_file_and_run_in_full(open_site):
    both = Marketplaces().play(5, 16)
    site = await open_books(open_site, both.accounts, "60d", both.add_merchants)
    await run_archive(site.runtime)
    before = (await site.json("ledger", "verify"))["entries"], await compare(site)
    files = list((site.folder / "archive" / "payments").iterdir())
    assert len(files) == 2
    min(files).unlink()
    await site.json("restore", "accept", "--by", "Ann", "--reason", "A file was lost")
    verified = await site.json("ledger", "verify")
    assert (verified["entries"], await compare(site, full=True)) == before
    max(files).unlink()
    await site.json("restore", "accept", "--by", "Ann", "--reason", "So was the other")
    assert (await site.json("ledger", "verify"))["entries"] == before[0]

    # Days that must be proved again cannot be. Each is a break, until a person accepts it.
    await site.pool.execute("UPDATE proved_cash SET open_days = '{2026-02-06}'")
    lost = {("2026-02-06:lost:cash", "open"), ("2026-02-04:lost:transfers", "open")}
    for full in (True, False):
        found = set((await compare(site, full=full))[1]) - set(before[1][1])
        assert lost <= {(each[0], each[4]) for each in found}
        assert all(":lost:" in each[0] for each in found)
    await site.json("findings", "resolve", "--kind", "cash_unexplained", *BY_ANN)
    assert {each[4] for each in (await compare(site))[1] if ":lost:" in each[0]} == {"resolved"}
