"""Two cells give the answers that one database gives for the same month."""

import json
import re

import pytest

from api.console import ROUTES
from cells.routing import routed
from services.operations.overview import read_overview
from tests.cells import scene
from tests.cells.scene import Api
from tests.support.closing import noon
from tests.support.console import Client
from tests.support.site import section
from tests.support.traffic import Processor

MARCH = ("--from", "2026-03-01", "--to", "2026-03-31")
RATES = "date,from,to,rate\n2026-03-01,USD,EUR,0.9\n"
COMMANDS = [
    ("payments", "list", "--all"),
    ("payments", "show", "e1"),
    ("payments", "show", "halves"),
    ("payments", "explain", "s4"),
    ("orders", "show", "twice"),
    ("orders", "stages", *MARCH),
    ("deliveries", "list", "--all"),
    ("findings", "list", "--all"),
    ("gate", "list"),
    ("gate", "check", "e4"),
    ("gate", "check", "nobody"),
    ("ledger", "balances"),
    ("ledger", "balances", "--by-merchant", "--as-of", "2026-03-05"),
    ("ledger", "balances", "--chart", "--as-of", "2026-03-31"),
    ("ledger", "export", "--daily"),
    ("ledger", "export", "--format", "hledger"),
    ("ledger", "export", "--format", "xero", *MARCH),
    ("replay",),
    ("proof-of-cash", *MARCH),
    ("fees", "audit", *MARCH),
    ("disputes", "rate", *MARCH),
    ("bank", "lines"),
    ("bank", "statements"),
    ("bank", "reconciliation", "--as-of", "2026-03-31"),
    ("merchants", "list"),
    ("rates", "list"),
    ("deliveries", "stats"),
    ("deliveries", "redrive"),
    ("disputes", "list"),
    ("orders", "candidates"),
    ("orders", "match", "unpaid", "e5", "--by", "ann", "--note", "it is"),
    ("orders", "show", "unpaid"),
    ("payments", "lapsing"),
    ("requests", "unknown"),
    ("splits", "summary"),
    ("splits", "reserve"),
    ("settlements", "list"),
    ("settlements", "withheld"),
    ("settlements", "run", "--dry-run"),
    ("journals", "list"),
    ("heal", "s1", "e4"),
    ("backfill",),
    ("restore", "accept", "--by", "ann", "--reason", "none"),
    ("close", "2026-03", "--dry-run"),
    ("close", "2026-03"),
    ("close", "2026-03", "--accept-difference", "--by", "ann", "--note", "a cent each"),
    ("ledger", "export", "--format", "netsuite", "--by", "payout"),
]
ROUTES_READ = ["/v1/reconciliation/runs/latest", "/v1/orders/halves", "/v1/gate/s1"]
LISTS = ["/v1/findings", "/v1/deliveries", "/v1/holds", "/v1/ledger/balances", "/v1/ledger/entries"]
# Ids, digests of ids, and the times at which the test ran.
_ITS_OWN = re.compile(
    "id|run|version|identity|journal|delivery|.*_seconds|first_seen|since|rows|"
    "(received|decided|imported|started|finished|posted)_at"
)


def comparable(value):
    if isinstance(value, dict):
        return {k: comparable(each) for k, each in value.items() if not _ITS_OWN.fullmatch(k)}
    if isinstance(value, list):
        return sorted(map(comparable, value), key=json.dumps)
    return re.sub(r"line \d+", "line", value) if isinstance(value, str) else value


async def answers(site):
    found = {}
    for words in COMMANDS:
        result = await site.run(*words, "--json")
        assert result.stdout, (words, result.output)
        found[" ".join(words)] = [result.exit_code, comparable(json.loads(result.stdout))]
    api = await Api.of(site)
    found |= {path: comparable(await api.get(path)) for path in ROUTES_READ}
    return found | {path: comparable(await api.pages(path)) for path in LISTS}


@pytest.mark.slow
async def test_every_list_and_total_is_that_of_one_database(open_site, open_cells):
    books = section("books", currency="EUR")
    one = await open_site(scene.settings(in_cells=False) + books)
    cells = await open_cells(scene.settings(in_cells=True) + books)
    for site in (one, cells):
        await Processor(site, "eu").tell("succeeded", "e5", 900, noon(3, 2))
        await site.json("rates", "import", site.file("rates.csv", RATES))
        await scene.march(site)
    expected, found = await answers(one), await answers(cells)
    for name, answer in expected.items():
        assert found[name] == answer, name


async def test_a_month_is_decided_closed_and_packed_over_cells(open_cells, tmp_path):
    (archive := tmp_path / "archive").mkdir()
    site = await open_cells(scene.settings(in_cells=True) + section("archive", store=str(archive)))
    await scene.march(site)
    counts = [await pool.fetchval("SELECT count(*) FROM payments") for pool in site.pools]
    assert counts == [0, 4, 4]

    found = await site.json("findings", "list")
    assert len({each["id"] for each in found}) == len(found)
    assert sorted(
        (f["kind"], f["provider_ref"] or f["merchant_reference"] or "") for f in found
    ) == [
        ("bank_mismatch", ""),  # the charge, once
        ("fee_gross_net", "e4"),
        ("fee_gross_net", "s4"),
        ("order_paid_twice", "e2"),
        ("order_unpaid", "unpaid"),
    ]
    lines = await site.json("bank", "lines")
    assert {(each["reference"], each["payout"]) for each in lines} == {
        ("po_of_shop", "po_of_shop"),
        ("po_of_europe", "po_of_europe"),
        ("", None),
    }
    assert (await site.balances())["bank", "EUR"] == 10_000

    narrowed = await site.json("payments", "list", "--cell", "west")
    assert {each["provider_ref"] for each in narrowed} == set(scene.SALES["eu"])
    first = await site.json("payments", "list", "--limit", "5")
    rest = await site.json("payments", "list", "--after", first[-1]["id"])
    assert [each["provider_ref"][0] for each in first + rest] == list("eeeessss")
    for each in (first[0], rest[-1]):
        assert (await site.json("payments", "show", each["id"]))["id"] == each["id"]

    glass = ("--approver", "ann", "--reason", "agreed", "--for", "1h")
    holds = {each["provider_ref"]: each["version"] for each in await site.json("gate", "list")}
    stale = ("--version", holds["s4"], "--version", "old")
    assert (await site.run("gate", "override", "s4", "e4", *glass, *stale)).exit_code == 2
    assert all(each["blocked"] for each in await site.json("gate", "list"))
    assert (await site.json("gate", "override", "s4", "e4", *glass))["payments"] == ["s4", "e4"]
    await site.json("gate", "revoke", "e4", "s4", "--by", "ann", "--reason", "done")
    signed = ("--kind", "fee_gross_net", "--by", "ann", "--note", "seen")
    token = (await site.json("findings", "resolve", *signed, "--dry-run"))["token"]
    done = await site.json("findings", "resolve", *signed, "--token", token)
    assert (done["resolved"], done["sums"]) == (2, {"EUR": 2})
    assert [each["provider_ref"] for each in await site.json("gate", "list")] == ["e2"]

    admin = await Client.signed_in(site, "admin")
    for route in ROUTES:
        if route.method == "GET" and route.roles and "{" not in route.path:
            assert (await admin.request("GET", route.path)).status < 500, route.path
    assert "3 breaks to look into" in await admin.get("")
    figures = await routed(read_overview)(site.runtime)
    assert sum(count for _, count in figures["hours"]) == 8
    assert [each["payments"] for each in figures["rates"]] == [8]
    assert "200.00" in await admin.get("/payments?q=e1")

    assert (await site.run("close", "2026-03")).exit_code == 1
    closes = "SELECT count(*) FROM closed_months"
    assert [await pool.fetchval(closes) for pool in site.pools] == [0, 0, 0]
    accepted = ("--accept-difference", "--by", "ann", "--note", "a cent each")
    assert (await site.json("close", "2026-03", *accepted))["closed"]
    assert [await pool.fetchval(closes) for pool in site.pools] == [1, 1, 1]
    pack = await site.json("audit-pack", "2026-03", "--out", tmp_path / "pack.xlsx")
    assert pack["anchor"].count(" of ") == 3
    assert "March 2026" in await admin.get("/money/months?month=2026-03")
    assert (await site.json("encryption", "rotate"))["data_key"] == 2
    assert (await site.json("encryption", "status"))["data_keys"] == 6
    assert len(await site.json("archive", "list")) == 3
    assert (await site.json("restore", "status"))["held_because"] is None
    verified = await site.json("ledger", "verify")
    assert (verified["ok"], verified["anchors"]) == (True, 3)


@pytest.mark.slow
async def test_a_line_that_fits_payouts_in_two_cells_waits_for_a_person(open_cells):
    site = await open_cells(scene.settings(in_cells=True))
    await scene.sell(site)
    await scene.import_statement(site, "")
    await scene.run(site)
    (line,) = (each for each in await site.json("bank", "lines") if each["amount"] == 5000)
    assert line["state"] == "open"
    offered = await site.json("bank", "candidates", line["id"])
    assert {each["payout"] for each in offered} == set(scene.PAYOUTS.values())
    signed = ("--by", "ann", "--note", "asked the bank")
    await site.json("bank", "match", line["id"], "po_of_europe", *signed)
    assert (await site.run("bank", "match", line["id"], "po_of_shop", *signed)).exit_code == 2
    await site.json("bank", "rules", "add", "--text", "fee", "--account", "bank_charges", *signed)
    assert sorted(each["state"] for each in await site.json("bank", "lines")) == [
        "booked",
        "matched",
    ]
    assert (await site.balances())["bank", "EUR"] == 4800
    assert (await site.json("bank", "reconciliation", "--as-of", "2026-03-31"))["ties_out"]
