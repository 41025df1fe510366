"""A form that is sent twice is done once, and its second answer is as good as the first."""

import re
from pathlib import Path

import pytest
from playwright.async_api import expect

import api.console
from services.access import submissions
from services.access.operators import first_link
from services.delivery import queues
from tests.console.test_browser import CHROMIUM, page  # noqa: F401
from tests.support.approving import let_a_day_pass
from tests.support.console import PASSWORD, Client, drifting_site
from tests.support.running_clock import running_clock
from tests.support.settling import PAYEE
from tests.support.site import eventually
from tests.support.traffic import neutral_file, row

FORM_ID = "f" * 43
TWICE = "The form was sent twice, and done once."


async def double_click(site, tab, name):
    """The second click comes while the first waits to write its audit entry."""
    button = tab.get_by_role("button", name=name, exact=True)
    await button.wait_for()  # `all` does not wait for the page
    for password in await button.locator("xpath=ancestor::form").locator("[type=password]").all():
        await password.fill(PASSWORD)
    await button.scroll_into_view_if_needed()
    box = await button.bounding_box()
    waiting = "SELECT true FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    async with tab.expect_event("load"), site.pool.acquire() as db, db.transaction():
        await db.execute("LOCK audit")
        await tab.mouse.click(box["x"] + 5, box["y"] + 5)
        await eventually(lambda: db.fetchval(waiting))
        async with tab.expect_request(lambda request: request.method == "POST"):
            await tab.mouse.click(box["x"] + 5, box["y"] + 5)


@pytest.mark.skipif(CHROMIUM is None, reason="no Chromium: run scripts/setup --all")
@running_clock
async def test_a_double_click_is_done_once_and_says_so(open_site, page):  # noqa: F811
    processor, site = await drifting_site(open_site, 2)

    async def is_done_once(button, said):
        before = await site.pool.fetchval("SELECT count(*) FROM audit")
        await double_click(site, page, button)
        await expect(page.get_by_role("status")).to_have_text(re.compile(f"{said}.* {TWICE}"))
        assert await site.pool.fetchval("SELECT count(*) FROM audit") == before + 1

    await page.goto(site.url + await first_link(site.runtime))
    await page.get_by_label("Name").fill("owner")
    await double_click(site, page, "Save and sign in")
    await expect(page.locator("h1")).to_contain_text("2 breaks")

    await page.goto(f"{site.url}/console/operators")
    await page.locator("main input[name=name]").fill("clerk")
    await double_click(site, page, "Add")
    link = await page.locator("a.whole").get_attribute("href")
    await expect(page.locator("a.whole")).to_have_text(site.url + link)
    assert "clerk" in await Client(site).get(link[link.index("/console") :])
    stored = await site.pool.fetchval("SELECT string_agg(answer, '') FROM submissions")
    assert link.rpartition("/")[2].encode() not in stored

    await page.goto(f"{site.url}/console/findings/1")
    await page.locator("input[name=note]").first.fill("rounding")
    await is_done_once("Resolve", "Resolved 1 finding")

    await page.goto(f"{site.url}/console/gate?payment=drifting-2")
    await page.locator("input[name=reason]").first.fill("agreed")
    await page.locator("input[name=for]").fill("1h")
    await is_done_once("Override", "1 payment")
    assert await site.pool.fetchval("SELECT count(*) FROM overrides") == 1

    await page.goto(f"{site.url}/console/money/files")
    report = site.file("report.csv", neutral_file([row("capture", "another", 123456)]))
    await page.get_by_label("File", exact=True).set_input_files(report)
    await page.get_by_role("button", name="Read it").click()
    await is_done_once("Import", "1 new")

    await processor.tell("teleported", "odd", 100)
    await site.settle()
    await site.pool.execute(
        """UPDATE deliveries SET state = 'dead', reason = 'unknown_event_type'
           WHERE id = (SELECT max(id) FROM deliveries)"""
    )
    await page.goto(f"{site.url}/console/deliveries")
    await is_done_once("Redrive all", "Redrove 1 delivery")

    asker = await Client.signed_in(site, "operator")
    await let_a_day_pass(site)
    await asker.act("/money/merchants/bank-account", merchant="default", holder="House", iban=PAYEE)
    await page.goto(f"{site.url}/console/money/approvals")
    await is_done_once("Approve", "Approved")


def test_every_form_that_acts_has_an_id():
    templates = Path(api.console.__file__).parent.glob("templates/*.html")
    forms = [
        form
        for template in templates
        for form in re.findall(r"<form[^>]*post.*?</form>", template.read_text(), re.DOTALL)
        if "multipart" not in form  # an upload is only read
    ]
    assert forms
    assert [form for form in forms if "form_id=visit.form_id" not in form] == []


async def test_only_the_same_form_with_the_same_values_is_a_repeat(open_site, monkeypatch):
    site = await open_site()
    admin = await Client.signed_in(site, "admin")
    change = {"form_id": FORM_ID, "operator": "clerk", "change": "operator"}
    assert "No operator is named" in await admin.act("/operators/change", **change)
    await site.json("operators", "add", "clerk", "--role", "viewer")
    assert TWICE not in await admin.act("/operators/change", **change)
    assert TWICE in await admin.act("/operators/change", **change)
    assert "not your password" in await admin.act("/operators/change", **change, password="wrong")
    assert TWICE not in await admin.act("/operators/change", **change | {"change": "viewer"})
    assert TWICE not in await admin.act("/operators/change", **change | {"form_id": "g" * 43})

    # The first answer's cookie may have arrived before the second click.
    visitor = Client(site)
    signing_in = {"form_id": FORM_ID, "name": "admin", "csrf": await visitor.token()}
    await visitor.post("/sign-in", **signing_in)
    session = visitor.cookie
    assert ((await visitor.post("/sign-in", **signing_in)).status, visitor.cookie) == (303, session)
    assert (await Client(site, "B" * 43).post("/sign-in", **signing_in)).status == 403

    async def lose_the_database(*_):
        raise ConnectionResetError

    monkeypatch.setattr(queues, "redrive", lose_the_database)
    redrive = {"form_id": FORM_ID, "scope": "matching"}
    assert (await admin.post("/deliveries/redrive", **redrive)).status == 503
    assert (await admin.post("/deliveries/redrive", **redrive)).status == 409
    monkeypatch.setattr(submissions, "_WAIT_SECONDS", 0.2)
    await site.pool.execute("UPDATE submissions SET answer = NULL")  # as if its process had died
    assert (await admin.post("/deliveries/redrive", **redrive)).status == 409
    assert "Check whether it took effect" in admin.text
