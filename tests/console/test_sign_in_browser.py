"""Single sign-on and the second factor in real Chromium, under the console's content policy."""

import pytest
from playwright.async_api import async_playwright, expect

from tests.console.test_browser import CHROMIUM, OFFLINE
from tests.console.test_totp import Phone
from tests.support.console import PASSWORD, session_of
from tests.support.identity_provider import run_identity_provider

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no Chromium: run scripts/setup --all")


@pytest.fixture
async def page():
    messages = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        page = await browser.new_page()
        page.on("console", messages.append)
        yield page
        await browser.close()
    assert [message.text for message in messages if message.type in ("error", "warning")] == []


async def press(page, button, **fields):
    for name, text in fields.items():
        await page.locator(f"input[name={name}]").first.fill(text)
    await page.get_by_role("button", name=button, exact=True).click()


async def test_a_form_survives_the_step_up_and_a_local_account_enrols(open_site, page, monkeypatch):
    phone = Phone()
    site = await open_site(clock=lambda: phone.time)
    with run_identity_provider(monkeypatch) as provider:
        settings = provider.settings_for(site, name="Acme ID")
        await site.configure(f"[sign_in]\nrequire_totp = true\n{settings}")
        provider.knows("ann", "money-admins")
        provider.signed_in_ago = 3600
        await page.goto(f"{site.url}/console/operators")
        await page.get_by_role("link", name="Sign in with Acme ID").click()
        await press(page, "Authorize", sub="ann")
        await expect(page.locator("h1")).to_have_text("Operators")
        await expect(page.locator("input[type=password]")).to_have_count(0)

        provider.signed_in_ago = 0
        await press(page, "Add", name='"Zoë" <b>')
        await press(page, "Authorize", sub="ann")
        await expect(page.locator("h1")).to_have_text("One step left")
        assert await site.pool.fetchval("SELECT count(*) FROM operators") == 1
        await press(page, "Add")
        await expect(page.locator("h1")).to_have_text('A link for "Zoë" <b>')

        await site.pool.execute(
            "UPDATE operators SET role_checked_at = role_checked_at - interval '2h'"
        )
        provider.knows("ann", "staff")
        await page.get_by_role("searchbox").fill("pi_1")
        await page.keyboard.press("Enter")
        await press(page, "Authorize", sub="ann")
        await page.wait_for_url("**/payments?q=pi_1")
        await expect(page.locator(".who")).to_contain_text("ann@example.com viewer")
        await press(page, "Sign out")

    await session_of(site, "operator", "bob")
    await press(page, "Sign in", name="bob", password=PASSWORD)
    await expect(page.locator("main svg")).to_be_visible()
    phone.scan(await page.content())
    await press(page, "Set up", code_from_app=phone.code(), password=PASSWORD)
    await expect(page.get_by_role("status")).to_contain_text("is set up")
    await press(page, "Sign out")
    await press(page, "Sign in", name="bob", password=PASSWORD, code_from_app=phone.next_code())
    await expect(page.locator(".who")).to_contain_text("bob operator")
