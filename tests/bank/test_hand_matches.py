"""A person matches a bank line knowing the difference, and any match can be reversed."""

import pytest
from playwright.async_api import expect

from domain.evidence.reports import RowKind
from services.ledger import balance_rows
from simulator import DAY
from tests.bank.test_matching import (
    BY,
    accept,
    assert_found,
    compared,  # noqa: F401
    findings,
    in_bank,
    line,
    payout,
    seller,  # noqa: F401
)
from tests.console.test_browser import CHROMIUM, page, sign_in  # noqa: F401
from tests.domain.given import utc
from tests.support.bank_files import camt, statement
from tests.support.console import PASSWORD, Client
from tests.support.settling import WHY
from tests.support.traffic import NOW, OLD, Processor, day

# ruff: noqa: F811


async def refusal(site, *words):
    result = await site.run("bank", *words, *BY)
    assert result.exit_code == 2, result.output
    return result.stderr


async def trail(site):
    return [each["action"] for each in await site.json("audit") if "match" in each["action"]][::-1]


async def add_lines(site, *lines):
    """In a statement of its own, from an account that the simulated bank does not speak for."""
    path = site.file("more.xml", camt(statement(day(OLD), 0, *lines, until=day(NOW))))
    await site.json("import", path)
    return [each["id"] for each in await site.json("bank", "lines")][-len(lines) :]


async def test_a_providers_payout(compared):
    payouts = [payout("a", 500), payout("far", 9000), payout("later", 480, at=OLD + 3 * DAY)]
    site = await compared(payouts, line(480), until=OLD + DAY)
    shown = await site.json("bank", "candidates", 1)
    assert [(each["payout"], each["delta"]) for each in shown] == [("a", -20), ("far", -8520)]
    assert "was booked before" in await refusal(site, "match", 1, "later")
    assert "is 0.20 EUR short of" in await refusal(site, "match", 1, "a")
    await Processor(site).settles(payout("a", 700))
    seen = ("--version", shown[0]["version"])
    assert "has changed since" in await refusal(site, "match", 1, "a", *seen)
    assert await in_bank(site) == (0, 10_180)

    assert await accept(site, 1, "a") == await site.json("bank", "match", 1, "a", *BY)
    assert [each["delta"] for each in await findings(site)] == [-220]
    assert await in_bank(site) == (480, 9700)
    assert "is not matched to" in await refusal(site, "unmatch", 1, "far")
    for _ in range(2):
        await site.json("bank", "unmatch", 1, "a", *BY)
    await assert_found(site, "matches no payout")
    assert (await in_bank(site), await trail(site)) == ((0, 10_180), ["bank.match", "bank.unmatch"])
    await accept(site, 1, "far")
    assert await in_bank(site) == (480, 9700)


async def test_a_match_that_is_reversed_is_not_made_again_and_the_providers_word_stands(compared):
    back = {"at": OLD + 2 * DAY, "reversal": True}
    site = await compared([payout("told", 300), payout("untold", 500)], until=OLD)
    told = balance_rows.unverified_row(
        "arrival:told", RowKind.ARRIVAL, utc(OLD + DAY), "", "EUR", 300
    )
    told.label = "payout"
    async with site.pool.acquire() as db, db.transaction():
        await balance_rows.book_unverified_rows(db, "shop", [told], "its event")
    await add_lines(site, line(300), line(500), line(-300, **back), line(-500, **back))
    await findings(site)
    assert await in_bank(site) == (0, 800)
    for line_id, name, arrived in (
        (4, "untold", 500),
        (3, "told", 800),
        (1, "told", 800),
        (2, "untold", 300),
    ):
        await site.json("bank", "unmatch", line_id, name, *BY)
        await findings(site)
        assert await in_bank(site) == (arrived, 800 - arrived)
    assert {each["state"] for each in await site.json("bank", "lines")} == {"open"}


async def test_a_wrong_debit_of_our_payout_is_reversed_and_the_banks_word_is_heard(seller):
    site, before = seller.site, await seller.site.balances()
    early, wrong = await add_lines(site, line(-16_000), line(-16_000, at=NOW))
    assert await site.json("bank", "candidates", early) == []
    assert "was booked before" in await refusal(site, "match", early, 1)
    (ours,) = await site.json("payouts", "list")
    await accept(site, wrong, ours["end_to_end_id"])
    assert (await seller.states(), (await site.balances())["adjustments", "EUR"]) == (
        ["paid"],
        6000,
    )
    assert -6000 in [each["delta"] for each in await findings(site)]
    await site.json("bank", "unmatch", wrong, 1, *BY)
    assert (await seller.states(), await site.balances()) == (["sent"], before)

    # The bank rejects it while it stands as paid.
    await accept(site, wrong, ours["end_to_end_id"])
    seller.bank.reject_next()
    await seller.hear_bank()
    assert await seller.states() == ["paid"]
    await site.json("bank", "unmatch", wrong, 1, *BY)
    await findings(site)
    assert await seller.states() == ["failed"]
    await seller.assert_books(paid=0, owed=10_000)
    (rejected,) = await site.json("payouts", "list")

    await accept(site, wrong, ours["end_to_end_id"])
    await site.json("bank", "unmatch", wrong, 1, *BY)
    await seller.assert_books(paid=0, owed=10_000)
    await seller.agreed("payouts", "release", ours["settlement"], *WHY)
    await seller.send({"id": ours["settlement"]})
    await seller.hear_bank()
    assert await seller.states() == ["failed", "paid"]
    await seller.assert_books(paid=10_000)
    assert (await site.json("payouts", "list"))[1]["reason"] == rejected["reason"]
    assert "default will owe 100.00 EUR" in await refusal(site, "match", wrong, 1)


async def test_a_wrong_return_of_our_payout_is_reversed_even_after_it_was_paid_anew(seller):
    site, before = seller.site, await seller.site.balances()
    (ours,) = await site.json("payouts", "list")
    (wrong,) = await add_lines(site, line(9500, at=NOW, reversal=True))
    await accept(site, wrong, ours["end_to_end_id"])
    await site.json("bank", "unmatch", wrong, 1, *BY)
    assert (await seller.states(), await site.balances()) == (["sent"], before)
    assert (await seller.batch(ours["settlement"]))["state"] == "instructed"

    await seller.hear_bank()
    await accept(site, wrong, ours["end_to_end_id"])
    await seller.agreed("payouts", "release", ours["settlement"], *WHY)
    await seller.send({"id": ours["settlement"]})
    await seller.hear_bank()
    assert -500 in [each["delta"] for each in await findings(site)]
    await site.json("bank", "unmatch", wrong, 1, *BY)
    assert await seller.states() == ["paid", "paid"]
    await seller.assert_books(paid=20_000, owed=-10_000)


@pytest.mark.skipif(CHROMIUM is None, reason="no Chromium: run scripts/setup --all")
@pytest.mark.slow
async def test_in_the_console(compared, page):
    payouts = [payout("po_a", 50_000), payout("po_later", 80_000, at=OLD + 15 * DAY)]
    site = await compared(payouts, line(80_000, "&lt;b>who&lt;/b>"), until=OLD + DAY)
    typed = {"id": 1, "decision": "unrelated", "payout": "po_a", "note": "this one"}
    client = await Client.signed_in(site, "admin")
    assert "follow Match" in await client.act("/money/bank/decide", **typed)
    await sign_in(page, site, "operator")
    await page.set_viewport_size({"width": 390, "height": 800})
    await page.goto(f"{site.url}/console/money/bank")
    await page.get_by_role("link", name="Match line 1").click()
    fitting = page.get_by_role("region", name="Payouts that fit")

    async def press(button):
        await page.get_by_label("Why").fill("the bank confirmed it")
        await page.get_by_label("Your password").fill(PASSWORD)
        await page.get_by_role("button", name=button, exact=True).click()

    await expect(page.get_by_text("<b>who</b>")).to_be_visible()
    await expect(fitting.locator("mark")).to_have_text(["+300.00"])
    assert await page.evaluate("document.documentElement.scrollWidth") <= 390
    for name, said in (("po_later", "was booked before"), ("po_a", "+300.00")):
        await page.get_by_label("A payout's id").fill(name)
        await page.get_by_role("button", name="Compare").click()
        await expect(page.locator("main")).to_contain_text(said)

    await Processor(site).settles(payout("po_a", 10_000))
    await press("Match")
    await expect(page.get_by_role("alert")).to_contain_text("has changed since it was shown")
    await expect(fitting.locator("mark")).to_have_text("+700.00")
    await press("Match")
    await expect(page.get_by_role("status")).to_contain_text("The difference is a finding")
    assert await in_bank(site) == (80_000, 10_000)
    await press("Unmatch")
    await expect(page.get_by_role("status")).to_contain_text("Unmatched line 1")
    assert await in_bank(site) == (0, 90_000)
