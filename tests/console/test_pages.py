"""What the console's pages show, and what their forms do."""

import csv
import io
import re

from aiohttp import FormData

from api.console import ROUTES
from api.console.advice import ADVICE
from api.console.money import uploads
from db.outgoing import outbox
from db.outgoing.endpoints import fan_out
from domain.findings.kinds import FindingKind
from domain.settlement.approvals import Caller
from services.merchant import profiles
from services.outgoing.endpoints import Webhooks
from simulator import DAY
from simulator.adyen.platform import Deal, Platform
from simulator.bank import Bank
from tests.support.approving import let_a_day_pass
from tests.support.checkout import open_checkout
from tests.support.console import MARKUP, Client, compare, drifting_site
from tests.support.running_clock import running_clock
from tests.support.settling import OTHER_PAYEE, Seller
from tests.support.site import eventually
from tests.support.traffic import NOW, Processor, neutral_file, row, sale

PAGES = [r.path for r in ROUTES if r.method == "GET" and r.roles and "{" not in r.path]
PAGES = [path for path in PAGES if path not in ("/payment", "/order", "/findings/resolve-matching")]


async def upload(client, content, name="report.csv"):
    form = FormData({"csrf": await client.token()})
    form.add_field("file", io.BytesIO(content.encode()), filename=name)
    return await client.request("POST", "/money/files", data=form)


async def upload_id_of(client):
    return re.search(r'name="upload" value="(\w+)"', await client.get("/money/files"))[1]


def test_every_kind_of_finding_has_advice():
    assert set(ADVICE) == set(FindingKind)


async def test_pages_are_whole_when_empty_and_survive_bad_addresses(open_site):
    admin = await Client.signed_in(await open_site(), "admin")
    assert "Nothing has been checked yet" in await admin.get("")
    names = ("after", "before", "q", "ref", "state", "sort", "merchant", "month", "queue", "reason")
    for path in PAGES:
        answer = await admin.request("GET", path)
        assert answer.status == 200, path
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
        assert not re.search(r"<script|<style| style=", admin.text)
        for odd in ("%00%ff", "9" * 30):
            for name in names[:2] if odd.isdigit() else names:
                assert (await admin.request("GET", f"{path}?{name}={odd}")).status < 500
    for path in ("/nowhere", "/findings/x", "/findings/1", "/payment?ref=none"):
        assert (await admin.request("GET", path)).status == 404


async def test_findings_are_sorted_paged_exported_and_resolved(open_site):
    _, site = await drifting_site(open_site, 30)
    client = await Client.signed_in(site, "operator")
    overview = await client.get("")
    for part in ("30 breaks", "4.65", "3.22%"):
        assert part in overview
    assert sum(map(int, re.findall(r"<title>\S+ UTC: (\d+)", overview))) == 31
    for order in ("gravest", "oldest", "newest", "largest"):
        seen, address = [], f"/findings?sort={order}"
        while address:
            seen += re.findall(r">drifting-(\d+)<", await client.get(address))
            address = client.next_page()
        assert sorted(map(int, seen)) == list(range(1, 31))
    assert seen[:2] == ["30", "29"]
    exported = list(csv.DictReader(io.StringIO(await client.get("/findings.csv?sort=largest"))))
    assert [each["delta"] for each in exported] == [f"0.{n:0>2}" for n in seen]
    assert exported[0]["merchant_reference"] == f"'{MARKUP}"

    assert "Tick" in await client.act("/findings/resolve", finding=1, note="no version")
    ticked = {"finding": ["1@1", "2@1"], "note": MARKUP}
    assert await client.act("/findings/resolve", **ticked) == "Resolved 2 findings."
    assert "28 breaks" in await client.get("")
    for path in ("/findings/1", "/payments", "/payments?q=drifting-1", "/money/audit"):
        page = await client.get(path)
        assert ("&lt;img" in page, "<img src=x" in page) == (True, False), path
    confirmation = await client.get("/findings/resolve-matching?severity=break")
    token = re.search(r'name="token" value="(.*?)"', confirmation)[1]
    rest = {"token": token, "severity": "break", "note": "agreed"}
    assert await client.act("/findings/resolve-matching", **rest) == "Resolved 28 findings."
    assert "Reconcile again" in await client.get("")
    await compare(site, "OK")
    assert "The money is right" in await client.get("")
    await site.pool.execute("UPDATE runs SET finished_at = to_timestamp($1)", NOW - 3 * DAY)
    assert "too old" in await client.get("")


@running_clock
async def test_an_override_is_by_whoever_is_signed_in(open_site):
    _, site = await drifting_site(open_site)
    client = await Client.signed_in(site, "operator")
    (shown,) = await site.json("gate", "list")
    asked = {"payment": "drifting-1", "reason": "agreed", "approver": "admin"}
    assert "has changed" in await client.act("/gate/override", **asked, **{"for": "1h"})
    asked["version"] = shown["version"]
    refusal = await client.act("/gate/override", back="/console/gate", **asked, **{"for": "9w"})
    assert ("at most" in refusal, 'value="agreed"' in client.text) == (True, True)
    assert "1 payment" in await client.act("/gate/override", **asked, **{"for": "1h"})
    trail = [(entry["actor"], entry["action"]) for entry in await site.json("audit")]
    assert trail[:2] == [("operator", "override_filed"), ("operator", "override_refused")]
    assert (await site.json("gate", "list"))[0]["blocked"] is False


async def test_a_payment_that_only_the_provider_knows_is_found_and_healed(open_site):
    processor, site = await Processor.open(open_site, worker=False)
    await processor.lists(*sale("lost", 700))
    await compare(site)
    client = await Client.signed_in(site, "operator")
    assert "Only the provider knows" in await client.get("/payments?q=lost")
    assert "Took in" in await client.act("/findings/1/heal")
    assert (await site.positions())["lost"]["captured"] == 700


async def test_a_file_is_previewed_before_it_is_imported(open_site, monkeypatch):
    _, site = await Processor.open(open_site, worker=False)
    client, report = await Client.signed_in(site, "operator"), [row("capture", "one", 123456)]
    refusal = await client.notice_after(await upload(client, "a,b\n1,2\n", "../odd.csv"))
    assert "odd.csv" in refusal
    assert "/tmp" not in refusal
    await upload(client, neutral_file(report))
    assert "1,234.56" in await client.get("/money/files")
    assert await site.pool.fetchval("SELECT count(*) FROM report_rows") == 0
    upload_id = await upload_id_of(client)
    other = await Client.signed_in(site, "admin")
    assert "no longer here" in await other.act("/money/files/import", upload=upload_id)
    assert "1 row, 1 new" in await client.act("/money/files/import", upload=upload_id)
    monkeypatch.setattr(uploads, "MAX_UPLOAD_BYTES", 10)
    assert "at most" in await client.notice_after(await upload(client, neutral_file(report)))


@running_clock
async def test_settlements_bank_approvals_and_month_close(open_site, tmp_path):
    seller = await Seller().open(open_site, tmp_path)
    site, ref = seller.site, seller.pay(5000)
    await seller.prove()
    seller.bank.reject_next()
    await seller.send(batch := await seller.cut())
    await seller.hear_bank()
    first, second = [await Client.signed_in(site, role) for role in ("operator", "admin")]
    await let_a_day_pass(site)
    address = f"/money/settlements/{batch['id']}"
    assert "Ask for its release" in await first.get(address)
    assert ref in await first.get(f"{address}/items.csv")
    assert "Payout 1" in await first.get(f"/payments?q={ref}")

    account = {"merchant": "default", "holder": "House", "iban": OTHER_PAYEE}
    for path, fields in (
        (f"{address}/release", {"reason": "the account is open again"}),
        ("/money/merchants/bank-account", account),
    ):
        assert "second operator" in await first.act(path, **fields)
        approve = re.search(r'action="([^"]+/approve)"', await second.get("/money/approvals"))[1]
        assert "second operator must approve" in await first.act(approve)
        assert "Approved" in await second.act(approve)
    assert f"…{OTHER_PAYEE[-4:]}" in await first.get("/money/merchants")
    await seller.send(batch)
    seller.bank.work(at=NOW)
    assert "second operator" in await first.act("/money/payouts/2/fail", reason="by phone")

    await first.get("/money/months?month=2020-01")
    assert await second.act("/money/months/close", month="2020-01") == "January 2020 is closed."
    await first.get("/money/months?month=2020-01")
    for path in PAGES:
        await second.get(path)


async def test_dead_outgoing_messages_are_sent_again(open_site):
    _, site = await drifting_site(open_site)
    added = await Webhooks(site.runtime, "test").add("https://example.invalid/a-secret", None, [])
    async with site.pool.acquire() as db, db.transaction():
        await outbox.add(db, "payment.updated", "default", {})
        await fan_out(db, 100)
        dead = await db.fetch(
            "UPDATE webhook_messages SET state = 'dead', error = 'HTTP 500' RETURNING 1"
        )
    client = await Client.signed_in(site, "operator")
    page = await client.get("/deliveries/outgoing")
    assert ("HTTP 500" in page, "a-secret" in page) == (True, False)
    notice = await client.act("/deliveries/outgoing/replay", endpoint=added["id"], state="dead")
    assert notice == f"{len(dead)} messages will be sent again."


async def test_an_unknown_payment_is_resolved(open_site):
    async with open_checkout(open_site, worker=False) as checkout:
        site, payment_id = checkout.site, await checkout.ask()
        await site.pool.execute("UPDATE requests SET state = 'unknown', first_sent_at = now()")
        client, said = (
            await Client.signed_in(site, "operator"),
            {"request": payment_id, "note": "-"},
        )
        assert payment_id in await client.get("/deliveries/unknown")
        assert "Either" in await client.act("/deliveries/unknown/resolve", **said)
        notice = await client.act("/deliveries/unknown/resolve", **said, never_happened="yes")
        assert notice.endswith("is now declined.")


async def test_a_bank_line_is_marked_unrelated(open_site, tmp_path):
    client = await Client.signed_in(await open_site(), "operator")
    bank = Bank(tmp_path / "out", tmp_path / "in")
    bank.book(-90_000, "EUR", at=NOW - 100, party="Landlord", text="Rent")
    bank.write_statement(at=NOW)
    (statement,) = bank.incoming.iterdir()
    await upload(client, statement.read_text(), statement.name)
    assert "1 new" in await client.act("/money/files/import", upload=await upload_id_of(client))
    assert "Landlord" in await client.get("/money/bank?state=open")
    assert "Saved" in await client.act(
        "/money/bank/decide", id=1, decision="unrelated", note="rent"
    )
    assert "operator: rent" in await client.get("/money/bank?state=unrelated")


async def test_a_timeline_has_our_request_and_the_split_and_a_run_can_be_asked_for(open_site):
    async with open_checkout(open_site) as checkout:
        site, payment_id = checkout.site, (await checkout.pay("eu"))["payment_id"]
        eu, deal = checkout.accounts["eu"], Deal()
        await profiles.save(site.runtime, Caller("test"), "bakery", deal.merchant_fields("EUR"))
        ref = Platform(eu).play_mismatch(deal, "EUR", at=NOW)
        await site.deliver("eu", eu.webhooks)
        client = await Client.signed_in(site, "operator")
        assert "1 call" in await client.get(f"/payments?q={payment_id}")
        page = await client.get(f"/payments?q={ref}")
        assert ("Agreed legs" in page, "Booked legs" in page) == (True, True)
        await client.act("/money/runs")
        await eventually(lambda: site.pool.fetchval("SELECT run_id FROM run_requests"))
        assert "Run 1" in await client.get("")
