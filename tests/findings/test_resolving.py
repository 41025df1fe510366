"""A person resolves the findings that they saw, once, and can take it back."""

import asyncio
from unittest.mock import patch

import pytest
from playwright.async_api import expect

from tests.console.test_browser import CHROMIUM, page, sign_in  # noqa: F401
from tests.support.console import PASSWORD, compare, drifting_site
from tests.support.traffic import row, sale

BY_ANN = ("--by", "Ann", "--note", "Checked with the provider")


class Api:
    def __init__(self, site, key):
        self.http, self.headers = site.http, {"Authorization": f"Bearer {key}"}

    @classmethod
    async def of(cls, site):
        return cls(site, (await site.json("keys", "create", "--role", "operator"))["key"])

    async def get(self, path):
        return await (await self.http.get(path, headers=self.headers)).json()

    async def post(self, path, **body):
        answer = await self.http.post(path, json=body, headers=self.headers)
        return answer.status, await answer.json()


async def at_a_terminal(site, meanwhile, *words):
    """The output of a command whose question is answered with yes, after `meanwhile`."""
    loop = asyncio.get_running_loop()

    def confirm(question, abort):
        print(question)
        if work := meanwhile():
            asyncio.run_coroutine_threadsafe(work, loop).result()

    with patch("cli.findings._can_ask", return_value=True), patch("click.confirm", confirm):
        return (await site.run(*words)).output


async def settle_for(processor, ref, amount):
    await processor.settles(row("capture", ref, amount))
    await compare(processor.site)


async def add_large_one(processor):
    await processor.tell("succeeded", "large", 2000)
    await processor.site.settle()
    await processor.lists(*sale("large", 2000))
    await settle_for(processor, "large", 902_000)


async def held(site):
    return sorted(each["provider_ref"] for each in await site.json("gate", "list"))


async def test_by_command_and_api(open_site):
    processor, site = await drifting_site(open_site, 3)
    api, matching = await Api.of(site), ("findings", "resolve", "--kind", "fee_gross_net", *BY_ANN)
    (listed, *_) = (await api.get("/v1/findings?limit=1"))["data"]
    first = {"findings": [{"id": listed["id"], "version": listed["version"]}], "note": "a cent"}
    before = await site.json(*matching, "--dry-run")
    assert (before["matching"], before["sums"]) == (3, {"EUR": 6})

    await settle_for(processor, "drifting-1", 502_000)
    status, problem = await api.post("/v1/findings/resolve", **first)
    assert (status, problem["code"]) == (409, "changed")
    for words in (
        (*matching, "--token", before["token"]),
        ("findings", "resolve", "1@1", 2, *BY_ANN),
    ):
        refused = await site.run(*words)
        assert (refused.exit_code, "changed since" in refused.output) == (2, True)
    assert len(await held(site)) == 3

    token = (await site.json(*matching, "--dry-run"))["token"]
    said = await at_a_terminal(site, lambda: add_large_one(processor), *matching)
    assert "Resolve 3 finding(s), with differences of 5000.05 EUR?" in said
    assert await held(site) == ["large"]
    for words in ((*matching, "--token", token), ("findings", "resolve", "1@2", *BY_ANN)):
        assert (await site.json(*words))["repeated"]
    assert (await site.run("findings", "resolve", 1, "--by", "Bo", "--note", "-")).exit_code == 2

    assert (await api.post("/v1/findings/reopen", **first))[0] == 409
    first["findings"][0]["version"] = 2
    for repeated in (False, True):
        answer = await api.post("/v1/findings/reopen", **first)
        assert answer == (200, {"count": 1, "sums": {"EUR": 500_000}, "repeated": repeated})
    assert await held(site) == ["drifting-1", "large"]
    assert (await site.run("findings", "resolve", "1@2", *BY_ANN)).exit_code == 2
    assert (await site.json("findings", "reopen", "--connection", "shop", *BY_ANN))["reopened"] == 2
    await settle_for(processor, "drifting-2", 2000)
    assert await held(site) == ["drifting-1", "drifting-3", "large"]
    assert "sides agree" in (await site.run("findings", "reopen", 2, *BY_ANN)).output
    actions = [each["action"] for each in await site.json("audit") if "findings" in each["action"]]
    assert actions == ["findings_reopened", "findings_reopened", "findings_resolved"]


@pytest.mark.skipif(CHROMIUM is None, reason="no Chromium: run scripts/setup --all")
@pytest.mark.slow
async def test_in_the_console(open_site, page):  # noqa: F811
    processor, site = await drifting_site(open_site, 34)
    await sign_in(page, site, "operator")

    async def press(verb, note="checked"):
        form = page.locator("form", has=page.get_by_role("button", name=verb, exact=True))
        await form.get_by_label("Note").fill(note)
        await form.get_by_label("Your password").fill(PASSWORD)
        await form.get_by_role("button").click()

    await page.goto(f"{site.url}/console/findings/1")
    await settle_for(processor, "drifting-1", 502_000)
    await press("Resolve")
    await expect(page.get_by_role("alert")).to_contain_text("has changed since it was shown")
    await expect(page.locator("mark")).to_have_text("+5,000.00")

    await page.goto(f"{site.url}/console/findings?kind=fee_gross_net")
    await add_large_one(processor)
    await page.get_by_role("link", name="all that match").click()
    await expect(page.locator("h1")).to_have_text("Resolve 34 findings")
    await expect(page.locator("mark")).to_have_text("5,005.94 EUR")  # 5,000.00 + 0.02 + ... + 0.34
    await press("Resolve", "in bulk")
    await expect(page.get_by_role("status")).to_have_text("Resolved 34 findings.")
    assert await held(site) == ["large"]

    await page.goto(f"{site.url}/console/findings/1")
    await press("Reopen")
    await expect(page.get_by_role("region", name="Decisions")).to_contain_text("in bulk")
    assert await held(site) == ["drifting-1", "large"]

    captured = page.get_by_label("Captured", exact=True)
    await expect(captured).to_have_value("5,020.00")
    await captured.fill("1,000,000.00")
    await page.get_by_role("button", name="Show the journal").click()
    await expect(page.get_by_role("alert")).to_contain_text("1000000.00 is not between them")
    await captured.fill("5020,00")
    await page.get_by_role("button", name="Show the journal").click()
    await expect(page.get_by_role("region", name="Journal")).to_contain_text("5,000.00 EUR")
    assert (await site.positions())["drifting-1"]["captured"] == 2000
    await expect(page.locator(".act")).to_contain_text("ours 5020.00, the provider's list 20.00")
    await press("Post")
    await expect(page.get_by_role("status")).to_contain_text("closed the finding")
    assert (await site.positions())["drifting-1"]["captured"] == 502_000
    assert ("suspense", "EUR") not in await site.balances()
    assert "drifting-1" in await held(site)  # the provider's list has the old figure
    await page.goto(f"{site.url}/console/money/audit")
    latest = page.locator("tbody tr").first
    await expect(latest).to_contain_text("captured before: 20.00 EUR · after: 5,020.00 EUR")
    await expect(latest).not_to_contain_text("502000")
