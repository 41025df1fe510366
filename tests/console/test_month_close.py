"""A controller follows the checklist to its end, in Chromium."""

import asyncio
import os

import pytest
from playwright.async_api import expect

from tests.accounting.test_audit_pack import cells, read
from tests.console.test_browser import page, pytestmark, sign_in
from tests.support.closing import march, noon
from tests.support.console import PASSWORD, Client, compare
from tests.support.site import section
from tests.support.traffic import row

__all__ = ["page", "pytestmark"]
RATES = "Date,USD,\n" + "".join(
    f"2026-{month:02}-{day:02},1.25,\n" for month in (3, 2) for day in (28, *range(27, 0, -1))
).replace("2026-03-28", "2026-03-31,1.25,\n2026-03-28")


@pytest.mark.slow
async def test_the_checklist_leads_to_a_closed_month_and_its_pack(open_site, tmp_path, page):
    shop, site = await march(open_site, tmp_path / "archive", section("books", currency="USD"))
    await shop.tell("succeeded", "february", 5000, noon(2, 10))
    await site.settle()
    second = await Client.signed_in(site, "operator")
    await sign_in(page, site, "admin")
    for day, status in (("0001-01-01", 400), ("9999-12-31", 200)):
        assert (await second.request("GET", f"/money?day={day}")).status == status
    months = f"{site.url}/console/money/months?month="

    async def states(month="2026-03"):
        if month:
            await page.goto(months + month)
        return await page.locator(".checklist .badge").all_text_contents()

    async def confirm(button, within=page):
        await within.get_by_label("Your password").fill(PASSWORD)
        await within.get_by_role("button", name=button).click()
        await expect(page.get_by_role("status")).to_be_visible()

    assert (await states("2026-06"))[5] == "waiting"
    await expect(page.get_by_text("June 2026 has not ended yet")).to_be_visible()
    await expect(page.get_by_role("button", name="lose 2026")).to_have_count(0)
    assert await states() == ["done", "to do", "to do", "done", "to do", "to do", "draft"]
    await expect(page.get_by_text("it also closes 2026-02.")).to_be_visible()
    await shot(page, "open")

    await shop.settles(
        row("capture", "february", 5000, noon(2, 10), fee=100), first=noon(2, 1), last=noon(2, 28)
    )
    assert (await states())[1:4] == ["done", "to do", "to do"]  # no run has seen that report
    await compare(site, "OK")
    await page.get_by_role("link", name="Book open lines").click()
    await page.get_by_role("checkbox", name="Line 2").check()
    await page.get_by_label("The ticked lines").select_option("book")
    await page.get_by_label("Account, if booked").select_option(label="6200 Bank charges")
    await page.get_by_label("Note").fill("monthly fee")
    await confirm("Save")

    await states()
    await page.get_by_role("link", name="Write a journal").click()
    typed = {"Date": "2026-03-01", "Currency": "EUR", "Reason": "Opening", "Debit 1": "500.00"}
    for label, text in (typed | {"Credit 2": "500"}).items():
        await page.get_by_label(label).first.fill(text)
    await page.locator("[name=account1]").select_option("bank")
    await page.locator("[name=account2]").select_option("opening_balance")
    await confirm("Ask for approval")
    await shot(page, "journals")
    await states()
    await expect(page.get_by_text("manual journal 1 still waits")).to_be_visible()
    assert "3000 Opening balances" in await second.get("/money/approvals")
    await second.act("/money/approvals/1/approve")

    rates = page.locator("[data-step=rates]")
    own_list = "date,from,to,rate\n2026-03-02,EUR,USD,2\n"
    for content, password, why in ((RATES, "wrong", "not your"), (own_list, PASSWORD, "payouts")):
        await rates.locator("[type=file]").set_input_files(site.file("rates.csv", content))
        await rates.get_by_label("Your password").fill(password)
        await rates.get_by_role("button", name="Import rates").click()
        await expect(page.get_by_role("alert")).to_contain_text(why)
    await rates.locator("[type=file]").set_input_files(site.file("eurofxref-hist.csv", RATES))
    await confirm("Import rates", rates)
    assert await states(None) == [*["done"] * 5, "to do", "draft"]
    # As when the page was reached by its tab: the close must still lead to its own downloads.
    back = page.locator("[data-step=close] [name=back]")
    await back.evaluate("field => field.value = '/console/money/months'")
    await confirm("Close 2026-03")
    assert await states(None) == [*["done"] * 6, "final"]
    await shot(page, "closed")

    to_net = "Gross: 300.00; Refunds: \N{MINUS SIGN}10.00; Fees: \N{MINUS SIGN}9.00; Net: 281.00"
    await expect(page.get_by_role("img", name=to_net)).to_be_visible()
    by_month = "February 2026: 2.00%, 1.00 of 50.00; March 2026: 3.00%, 9.00 of 300.00"
    await expect(page.get_by_role("img", name=by_month)).to_be_visible()
    async with page.expect_download() as started:
        await page.get_by_role("link", name="Audit pack").click()
    await (await started.value).save_as(tmp_path / "pack.xlsx")
    pack = read(tmp_path / "pack.xlsx")
    assert ("Anchor", "anchors/00000001.parquet") in cells(pack["Summary"], "Item", "Result")
    assert ("Bank", 585 * 1.25) in cells(pack["Trial balance in USD"], "Name", "Closing")

    async with page.expect_download() as started:
        await page.get_by_role("button", name="Export").click()
    exported = await asyncio.to_thread((await (await started.value).path()).read_text)
    assert exported.startswith("*Narration,*Date")
    assert ",6200,Tax Exempt,2.50" in exported

    await page.set_viewport_size({"width": 360, "height": 700})
    assert await page.evaluate("document.documentElement.scrollWidth") <= 360
    await shot(page, "phone")
    await page.set_viewport_size({"width": 1280, "height": 720})
    await page.goto(f"{site.url}/console/money?day=2026-03-02")
    await shot(page, "trial")
    await expect(page.get_by_role("region", name="in USD")).to_contain_text("Sales")
    await page.goto(f"{site.url}/console/money?day=2026-03-02&merchant=hous")
    receivable = page.get_by_role("row", name="Processor receivable")
    await expect(receivable).to_contain_text("146.00")  # 50.00 and 100.00, less their fees


async def shot(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        await page.screenshot(path=f"{folder}/{name}.png", full_page=True)
