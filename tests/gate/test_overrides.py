"""An override covers what its approver saw, is filed once, and can be ended."""

import json

import pytest
from playwright.async_api import expect

from tests.console.test_browser import CHROMIUM, page, sign_in  # noqa: F401
from tests.gate.test_gate import BY_TREASURER, RUNNING, SIGNED, Shop
from tests.support.console import PASSWORD, compare, drifting_site
from tests.support.running_clock import running_clock
from tests.support.scenes import temporal_cli, until_equal
from tests.support.traffic import row

BY_AUDITOR = ("--by", "auditor", "--reason", "no longer needed")


@running_clock
async def test_by_command_and_by_signal(open_site):
    shop = await Shop().open(open_site)
    site, ref = shop.site, shop.drifting
    await shop.reconcile(stating="20.01")
    await until_equal(shop.workflow_status, RUNNING)
    (shown,) = await site.json("gate", "list")

    async def count_filed():
        return await site.pool.fetchval("SELECT count(*) FROM overrides")

    async def signal_revoke(request):
        where = ("--workflow-id", f"gate:eu:{ref}", "--input", json.dumps(request))
        await temporal_cli(site, "workflow", "signal", "--name", "revoke", *where)

    await shop.reconcile(stating="90.00")
    asked = ("gate", "override", ref, *BY_TREASURER, "--for", "90m", "--version")
    stale = await site.run(*asked, shown["version"])
    assert (stale.exit_code, "has changed" in stale.stderr, "90.00" in stale.stderr) == (2, 1, 1)
    await shop.signal(SIGNED | {"for": "1h", "versions": [shown["version"]]})
    await shop.signal(SIGNED | {"for": "1h", "filed_at": shown["since"]})
    trail = [("treasurer", "override_refused")] * 3
    await until_equal(shop.trail, trail)
    assert "has had no override" in (await site.run("gate", "revoke", ref, *BY_AUDITOR)).stderr
    assert await count_filed() == 0

    (shown,) = await site.json("gate", "list")
    first, second = [await site.json(*asked, shown["version"]) for _ in range(2)]
    assert (first, await count_filed(), await shop.refusal(ref)) == (second, 1, None)
    await shop.override("2h")
    assert await count_filed() == 2

    await signal_revoke({"by": "auditor"})
    await signal_revoke({"by": "auditor", "reason": "a mistake"})
    await until_equal(shop.gate, {ref: True})
    report = await site.reconcile()
    assert [(each["live"], each["revoked"]) for each in report["overrides"]] == [(False, [ref])] * 2
    assert report["blocked"] == [ref]

    await shop.override("2h")
    assert await shop.gate() == {ref: False}
    await site.stop_worker()
    our_id = (await site.positions())[ref]["id"]
    ended = [await site.json("gate", "revoke", our_id, *BY_AUDITOR) for _ in range(2)]
    assert [each["overrides"] for each in ended] == [[3], []]
    assert (await shop.gate(), await shop.refusal(ref)) == ({ref: True}, "held")
    last_event = "SELECT topic FROM outbox WHERE topic LIKE 'gate.%' ORDER BY id DESC LIMIT 1"
    assert await site.pool.fetchval(last_event) == "gate.held"
    filed, revoked = ("treasurer", "override_filed"), ("auditor", "override_revoked")
    assert await shop.trail() == [
        *(*trail, ("auditor", "override_not_revoked"), filed, ("treasurer", "override_repeated")),
        *(filed, ("auditor", "override_not_revoked"), revoked, filed, revoked),
    ]


@pytest.mark.skipif(CHROMIUM is None, reason="no Chromium: run scripts/setup --all")
@running_clock
@pytest.mark.slow
async def test_in_the_console(open_site, page):  # noqa: F811
    processor, site = await drifting_site(open_site, 2)
    await sign_in(page, site, "operator")
    await page.goto(f"{site.url}/console/gate")
    holds, filed = (page.get_by_role("region", name=name) for name in ("Holds", "Overrides"))

    async def blocked():
        return [each["blocked"] for each in await site.json("gate", "list")]

    async def override():
        await page.get_by_label("Your password").fill(PASSWORD)
        await page.get_by_role("button", name="Override").click()

    await expect(holds).to_contain_text("20.01")
    for ref in ("drifting-1", "drifting-2"):
        await page.get_by_label(f"Override {ref}").check()
    await page.get_by_label("Reason").fill("agreed")
    await page.get_by_label("For how long").fill("90m")
    await processor.settles(row("capture", "drifting-1", 502_000))
    await compare(site)
    await override()
    await expect(page.get_by_role("alert")).to_contain_text("drifting-1 has changed")
    await expect(holds).to_contain_text("5020.00")
    assert await blocked() == [True, True]
    await override()
    await expect(page.get_by_role("status")).to_have_text("Lifted the holds on 2 payments.")

    for ref, left, badge in (("drifting-1", False, "left"), ("drifting-2", True, "revoked")):
        await page.get_by_label(f"Revoke {ref}").check()
        await page.get_by_label("Why it ends").fill("the provider has answered")
        await page.get_by_role("button", name="Revoke").click()
        await expect(page.get_by_label(f"Revoke {ref}")).to_have_count(0)
        await expect(filed.locator("td").first).to_contain_text(badge)
        assert await blocked() == [True, left]
    await page.goto(f"{site.url}/console")
    await expect(page.get_by_text("no override in force")).to_be_visible()
