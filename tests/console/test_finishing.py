"""An operator can trust what the console shows, and finish the work there."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from api.console import visit
from api.console.wording import linked, sentence
from domain.restore import HOW_TO_ACCEPT, hold_notice
from services.evidence import healing
from simulator import DAY
from tests.console.test_browser import page, pytestmark, sign_in  # noqa: F401
from tests.support.approving import let_a_day_pass
from tests.support.bank_files import camt, detail, entry, statement
from tests.support.checkout import CURRENCIES, open_checkout
from tests.support.console import PASSWORD, Client, compare, drifting_site
from tests.support.running_clock import running_clock
from tests.support.settling import OTHER_PAYEE, PAYEE, START, Seller
from tests.support.traffic import OLD, day, sale, tell


def test_messages_name_the_consoles_fields_and_pages():
    assert sentence("override refused: give `for`") == "Override refused: give for."
    assert sentence("my report.csv: names no time zone; pass --timezone") == (
        "my report.csv: names no time zone; fill in Time zone."
    )
    assert sentence("1 dead letter(s), 1,001 open break(s), Smith(s)") == (
        "1 dead letter, 1,001 open breaks, Smith(s)."
    )
    assert linked("line 131, <b>", "") == '<a href="/payments?q=line+131">line 131</a>, &lt;b&gt;'


class Person:
    def __init__(self, page, site):  # noqa: F811
        self.page, self.site, self.main = page, site, page.locator("main")

    async def open(self, path):
        await self.page.goto(f"{self.site.url}/console{path}")

    async def send(self, button, **fields):
        form = self.page.locator("form", has=self.page.get_by_role("button", name=button)).last
        for name, text in fields.items():
            await form.locator(f"input[name={name}]").fill(text)
        async with self.page.expect_navigation():
            await form.get_by_role("button", name=button).click()

    async def sees(self, *texts):
        shown = " ".join((await self.main.inner_text()).split())
        assert [text for text in texts if text not in shown] == [], shown
        assert not re.search(r"tallygate [a-z]|--[a-z]|`|\(s\)|1970-", shown)

    async def follow(self, name):
        async with self.page.expect_navigation():
            await self.main.get_by_role("link", name=name, exact=True).first.click()

    async def download(self, name):
        async with self.page.expect_download() as started:
            await self.page.get_by_role("link", name=name).click()
        return await asyncio.to_thread((await (await started.value).path()).read_text)

    async def upload(self, name, content):
        await self.open("/money/files")
        await self.page.get_by_label("File", exact=True).set_input_files(
            self.site.file(name, content)
        )
        await self.send("Read it")


@running_clock
@pytest.mark.slow
async def test_a_walk_through_the_console(open_site, page, monkeypatch):  # noqa: F811
    processor, site = await drifting_site(open_site)
    await processor.tell("refunded", "sound", 500, OLD + 3600, movement_id="re_1")
    await processor.tell("teleported", "odd", 100)
    await processor.lists(*sale("lost", 700, reference="R" * 150))
    await site.settle()
    await compare(site)
    await sign_in(page, site, "admin")
    person = Person(page, site)

    await person.open("/payments?q=sound")
    told = await page.locator("[data-part=events] b").all_inner_texts()
    assert told == ["Authorised", "Captured", "Refunded"]
    journal = await page.locator("[data-part=journals] b").last.inner_text()
    await person.open(f"/payments?q={journal}")
    await person.sees(f"{journal} of the ledger", "Payment sound", "merchant payable 5.00 EUR")
    await check_findings(person, processor, monkeypatch)

    await person.open(f"/payments?q={'R' * 150}")
    await person.sees("Only the provider knows", "The gate is closed")
    await person.open(f"/findings?payment={'R' * 150}")
    await expect(page.locator("tbody a.ref")).to_have_text(["lost"])
    assert await page.locator("mark").evaluate("e => e.getBoundingClientRect().right < innerWidth")
    await person.open("/gate?payment=lost")
    held = int(re.search(r"(\d+) payments", await person.main.inner_text())[1])
    await person.send("Override", reason="agreed", password=PASSWORD)
    await person.sees("The gate stays closed for lost", "until it is healed")
    await person.open("")
    await person.sees(f"Held payments {held - 1} 1 override in force", "Open now:", "1 dead letter")
    await site.pool.execute("UPDATE findings SET version = 2 WHERE provider_ref = 'lost'")
    await person.open("/gate")
    await person.sees(f"{held} payments are held", "no longer applies")
    await site.pool.execute("UPDATE findings SET state = 'closed'")
    await site.pool.execute("UPDATE runs SET verdict = 'OK'")
    await person.open("")
    await person.sees("something needs a look", "Held payments 0 no override in force")
    await site.pool.execute(
        """UPDATE findings SET state = 'open', kind = 'balance_mismatch', severity = 'warn'
           WHERE id = 1"""
    )
    await person.open("")
    await person.sees("something needs a look", "1 warning")
    await person.open("/money/audit")
    await person.follow("lost")
    await person.sees("Only the provider knows")
    dead = await site.pool.fetchval("SELECT id FROM deliveries WHERE state = 'dead'")
    for name, shown in ((f"delivery {dead}", "teleported"), ("override 1", "admin agreed lost")):
        await person.open(f"/payments?q={name}")
        await person.sees(shown)

    await person.open("/money/merchant")
    terms = {"fee_basis_points": "2,5", "fee_fixed": "EUR 1.00 JPY 30"}
    await person.send("Add", new_id="bakery", password=PASSWORD, **terms)
    await person.send("Save", negative_limit="EUR 1,500", password=PASSWORD)
    (bakery,) = [each for each in await site.json("merchants", "list") if each["id"] == "bakery"]
    assert bakery["terms"]["fee"] == {"basis_points": 250, "fixed": {"EUR": 100, "JPY": 30}}
    assert bakery["negative_limit"] == {"EUR": 150_000}
    await person.open("/money/merchants")
    await person.sees("2.5%", "1.00 EUR", "30 JPY")

    await check_bank(person)

    await person.open("/money/audit")
    await person.sees("from: the start", "source: Bank")
    await person.follow("bakery")
    await site.pool.execute("DELETE FROM operator_sessions")
    await person.send("Save", name="Bakery", password=PASSWORD)
    await person.sees("Your session had ended, so nothing was done", "Ask an admin")
    await person.send("Sign in", name="admin", password=PASSWORD)
    await person.sees("Merchant bakery")

    site.runtime.witness.held_because = "it is older than its witness"
    await site.pool.execute(
        "UPDATE findings SET detail = $1 WHERE id = 1", f"{hold_notice('so')} {HOW_TO_ACCEPT}"
    )
    await person.open("/findings/1")
    await person.sees("Ask whoever runs Tallygate to review and accept it", "review the restore")


async def check_findings(person, processor, monkeypatch):
    """A resolved finding changes, says so, and is healed unless the provider hangs."""
    site, page = person.site, person.page  # noqa: F811
    await processor.lists(*sale("late", 700), *sale("yen", 90_000, currency="JPY"))
    await processor.tell("succeeded", "dollars", 300, currency="USD")
    await site.settle()
    await processor.lists(*sale("dollars", 300))
    await compare(site)
    await person.open("/findings?sort=largest")
    await person.sees("another currency")
    await expect(page.get_by_role("textbox", name="Note (required)")).to_be_visible()
    listed = await page.locator("tbody a.ref").all_inner_texts()
    assert listed.index("late") < listed.index("drifting-1") < listed.index("yen")
    exported = await person.download("Export CSV")
    assert (",EUR,20.00,20.01,0.01," in exported, ",JPY,,900,900," in exported) == (True, True)

    await person.open("/findings?payment=late")
    await person.follow("Missing locally")
    await person.send("Resolve", note="later", password=PASSWORD)
    await processor.lists(*sale("late", 900))
    await compare(site)
    await page.reload()
    await expect(page.locator(".notice")).to_contain_text(
        re.compile(r"Then: .*7\.00.*Now: .*9\.00")
    )
    await person.send("Resolve", note="later", password=PASSWORD)
    with monkeypatch.context() as hanging:
        hanging.setattr(visit, "PROVIDER_SECONDS", 0.2)
        hanging.setattr(healing, "_records", lambda *_: asyncio.Event().wait())
        await person.send("Heal", password=PASSWORD)
        await person.sees("did not come within")
    await person.send("Heal", password=PASSWORD)
    await person.sees("Took in")
    assert (await site.positions())["late"]["captured"] == 900
    finding = page.url
    await person.open("/money/audit")
    await person.follow(finding.rpartition("/")[2])
    assert page.url == finding


async def check_bank(person):
    """A statement is previewed and imported, and its line is searched for and ruled."""
    page = person.page  # noqa: F811
    first = camt(statement(day(OLD), 0, entry(500, day(OLD), detail(500, payer="Office Ltd"))))
    for name, button, before, after in (
        ("выписка.xml", "Discard", "preview", "Discarded"),
        ("выписка.xml", "Import", "preview", "Imported выписка.xml"),
        ("copy.xml", "Discard", "was imported by admin", "Discarded"),
    ):
        await person.upload(name, first)
        await person.sees(before)
        await person.send(button, **({"password": PASSWORD} if button == "Import" else {}))
        await person.sees(after)
    await person.upload("выписка.xml", camt(statement(day(OLD + 3 * DAY), 900)))
    await person.sees("imported only when you confirm")
    await person.send("Import", password=PASSWORD)
    await expect(page.locator(".notice.warn")).to_contain_text("It has 1 problem")

    await person.open("/payments?q=line+1")
    await person.sees("Line 1", "+5.00")
    for text, rows in (("1", 1), ("nobody", 0)):
        await person.open(f"/money/bank?q={text}")
        await expect(page.locator("tbody tr")).to_have_count(rows)
    await person.follow("Rules")
    await page.get_by_label("Book them to").select_option("bank_charges")
    await person.send("Add the rule", party="office", note="rent", password=PASSWORD)
    assert (await person.site.balances())["bank", "EUR"] == 500
    await person.open("/money/bank")
    await page.get_by_role("checkbox", name="Line 1").check()
    await page.get_by_label("The ticked lines").select_option("reopen")
    await person.send("Save", password=PASSWORD)
    await person.sees("until rule 1 is removed under Money, Bank, Rules")
    await person.follow("rule 1")
    await page.get_by_role("radio", name="Rule 1").check()
    await person.send("Remove", password=PASSWORD)
    await person.sees("Removed rule 1", "There are no rules")
    assert ("bank", "EUR") not in await person.site.balances()


@pytest.mark.slow
async def test_a_merchant_is_settled_now_and_its_batch_adds_up(open_site, tmp_path, page):  # noqa: F811
    terms = ("--reserve-basis-points", 1000, "--terms-from", day(START))
    seller = await Seller().open(open_site, tmp_path, *terms)
    paid, withheld = seller.pay(5000), seller.pay(2340)
    await seller.prove(misstating="23.40")
    await sign_in(page, seller.site, "operator")
    person = Person(page, seller.site)
    await person.open("/money/settle?merchant=default")
    await person.sees("45.00")
    assert await seller.site.json("settlements", "list") == []
    await person.send("Settle", password=PASSWORD)
    await expect(page.get_by_role("status")).to_have_text(re.compile(r"^Cut \d+ batch(es)?\.$"))
    (batch,) = [each for each in await seller.site.json("settlements", "list") if each["gross"]]
    await seller.send(batch)
    await seller.hear_bank()
    (payout,) = (await seller.batch(batch["id"]))["payouts"]
    await page.reload()
    less = "\N{MINUS SIGN}"
    await person.sees(f"73.40 {less}7.34 {less}21.06 45.00 EUR {payout['state']}")
    await expect(page.get_by_role("row", name="73.40")).not_to_contain_text("instructed")
    await person.follow(str(batch["id"]))
    await person.follow("Withheld")
    lines = await page.get_by_role("region", name="Lines").inner_text()
    assert (withheld in lines, paid in lines) == (True, False)
    assert ",EUR,-21.06," in await person.download("Export CSV")
    await person.follow(payout["end_to_end_id"])
    await person.sees("Line ")
    await person.follow(f"Payout {payout['id']}")
    await person.sees(f"Batch {batch['id']}:")
    await check_approvals(person)


async def check_approvals(person):
    """A request shows what it replaces, and is rejected, made void or withdrawn."""
    site, account = person.site, {"merchant": "default", "holder": "House", "iban": OTHER_PAYEE}
    asker = await Client.signed_in(site, "operator", "asker")
    await let_a_day_pass(site)
    await asker.act("/money/merchants/bank-account", **account)
    await person.open("/money/approvals")
    await person.sees(f"IBAN {PAYEE} {OTHER_PAYEE}")
    await person.send("Reject", reason="not theirs")
    await person.sees("Rejected request", "Nothing waits")
    await asker.act("/money/merchants/bank-account", **account)
    await person.open("/money/approvals")
    await site.json("operators", "disable", "asker")
    await person.send("Approve", password=PASSWORD)
    await expect(person.page.get_by_role("alert")).to_contain_text("void")
    await person.open("/money/merchants")
    await person.send("Ask for approval", password=PASSWORD, **account)
    await person.open("/money/approvals")
    await person.send("Withdraw")
    await person.sees("Withdrew request", "Nothing waits")


async def test_an_unknown_payment_whose_webhook_was_lost_is_found_and_resolved(open_site, page):  # noqa: F811
    async with open_checkout(open_site, worker=False) as checkout:
        site, request, stripe = checkout.site, await checkout.ask(), checkout.accounts["shop"]
        await site.pool.execute("UPDATE requests SET state = 'unknown', first_sent_at = now()")
        now = int(site.clock().timestamp())
        ref = stripe.pay(1000, CURRENCIES["shop"], at=now - 60)
        await sign_in(page, site, "operator")
        person = Person(page, site)
        await person.open("")
        await person.sees("1 unknown payment")
        await person.open(f"/payments?q={request}")
        await expect(page.get_by_label(f"Choose {request}")).to_be_checked()
        await person.send("Resolve", found="pi_no", note="-", password=PASSWORD)
        await expect(page.get_by_role("alert")).to_be_visible()
        await person.send("Resolve", found=ref, note="in the Dashboard", password=PASSWORD)
        await expect(page.get_by_role("status")).to_have_text(f"{request} is now approved.")
        stripe.refund(ref, 300, at=now)
        await tell(site, stripe)
        await person.open(f"/payments?q={request}")
        await person.sees(ref)
        told = await page.locator("[data-part=events] b").all_inner_texts()
        assert told == ["Authorised", "Captured", "Refunded"]
