"""Amounts are integers in the JSON and CSV of every command and route.

Those here are multiples of 10,000, which Postgres's driver would hand over as 3E+4.
"""

import csv
import io
import json
import re
from contextlib import suppress

import pytest

from api import console
from api.server import ENDPOINTS
from api.v1 import openapi
from benchmarks.growth.script import command_names
from cli.main import tallygate
from simulator.adyen.platform import Deal, Platform
from tests.splits.test_splits import set_merchant
from tests.support.approving import holding
from tests.support.console import Client
from tests.support.ordering import HEADER
from tests.support.settling import START, Seller
from tests.support.traffic import NOW, day

NOT_AMOUNTS = re.compile(r"(_seconds|_ms|rate|_percent|_share)$")
MAJOR_UNITS = {  # as documented
    *(("ledger export", field) for field in ("debit", "credit")),
    *(("/findings.csv", field) for field in ("ours", "theirs", "delta")),
    ("/money/settlements/{id}/items.csv", "amount"),
}
FRACTION = re.compile(r"'?[-+]?\d+(\.\d+|(\.\d+)?E[-+]\d+)")
BY, WHY = "--by clerk --note checked", "--by clerk --reason checked"
# Every other command runs without arguments. These run after those, in this order.
ARGUMENTS = {
    "ledger balances": ("--by-merchant", f"--as-of {day(NOW)}", "--chart"),
    "ledger export": ("--daily", "--format hledger"),
    "reconcile": (f"--from {day(START)} --to {day(NOW)}",),
    "proof-of-cash": (f"--from {day(START)} --to {day(NOW)}",),
    "close": (f"{day(START + 86_400)[:7]} --dry-run",),
    "audit-pack": (f"{day(START + 86_400)[:7]} --out {{folder}}/pack.xlsx",),
    "payments show": ("{paid}",),
    "payments explain": ("{paid}", "{held}", "{split}"),
    "orders import": ("{folder}/orders.csv",),
    "orders match": (f"7 {{paid}} {BY}",),
    "orders show": ("7",),
    "settlements show": ("1",),
    "splits show": ("{split}",),
    "splits expect": ("{paid} EUR seller:BA1:300.00",),
    "gate check": ("{held}",),
    "gate override": ("{held} --approver clerk --reason checked --for 1h",),
    "gate revoke": (f"{{held}} {WHY}",),
    "inspect": ("{folder}/b.csv",),
    "import": ("{folder}/b.csv --connection shop",),
    "bank candidates": ("{line}",),
    "bank match": (f"{{line}} 2 {BY} --version {{version}}",),
    "bank unmatch": (f"{{line}} 2 {BY}",),
    "bank unrelated": (f"{{line}} {BY}",),
    "merchants add": ("second --negative-limit EUR=30000",),
    "merchants update": ("second --name Second",),
    "findings correct": (f"{{finding}} {BY} --dry-run",),
    "findings resolve": (f"--payment {{held}} {BY}",),
    "findings reopen": (f"--payment {{held}} {BY}",),
    "payouts fail": ("2 --reason checked",),
    "payouts withdraw": ("2",),
    "merchants import": ("{folder}/merchants.csv",),
    "mappings suggest": ("{folder}/orders.csv",),
    "mappings save": ("shop {folder}/orders.csv --kind orders",),
    **dict.fromkeys(("mappings show", "mappings remove"), ("shop",)),
    "rates import": ("{folder}/rates.csv",),
    "orders unmatch": (f"7 {{paid}} {BY}",),
    "bank reopen": ("{line} --by clerk",),
    "bank book": (f"{{line}} --account bank_charges {BY}",),
    "bank reconciliation": (f"--as-of {day(NOW)}",),
    "journals add": ("--debit fees 300 --credit bank 300 --currency EUR --reason checked",),
    "journals list": ("--all",),
    "bank rules add": (f"--text rent {BY}",),
    "bank rules remove": ("1 --by clerk",),
    "webhooks add": ("{url}/readyz --event refund.*",),
    "webhooks change": ("whe_1 --event payout.*",),
    **dict.fromkeys(
        ("webhooks messages", "webhooks replay", "webhooks rotate", "webhooks remove"), ("whe_1",)
    ),
    "operators add": ("third --role viewer",),
    "operators role": ("third operator",),
    **dict.fromkeys(("operators link", "operators disable"), ("third",)),
    "keys create": ("--role viewer",),
    "keys rotate": ("3",),
    "keys revoke": ("3",),
}
RUN_A_STACK = ("up", "serve", "worker", "connect stripe", "connect adyen", "demo")
# Each needs a state that this site is not in, and prints through the same functions as the rest.
NOT_RUN = (
    *("requests attempts", "requests resolve", "restore accept", "restore payout", "classify"),
    *("payouts approve", "payouts reject", "payouts release", "splits import", "archive run"),
    *("journals approve", "journals reject", "journals withdraw", "journals reverse"),
    *("alerts test", "operators enable", "operators reset-totp"),
)


def fractions(value, name=""):
    """The fields that hold a number which is no integer, or the text of one."""
    if isinstance(value, str) and value.startswith(("{", "[")):  # a document in a cell
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, dict):
        return {found for key, each in value.items() for found in fractions(each, key)}
    if isinstance(value, list):
        return {found for each in value for found in fractions(each, name)}
    is_fraction = isinstance(value, float) or FRACTION.fullmatch(str(value))
    return {name} if is_fraction and not NOT_AMOUNTS.search(name) else set()


def read(text):
    with suppress(ValueError):
        return json.loads(text)
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("text", ['[{"a": -3E+4}]', '{"b": {"a": 3.0}}', "a\n-3E+4", "a\n300.00"])
def test_what_is_no_integer_is_noticed(text):
    assert fractions(read(text)) == {"a"}


async def busy_site(open_site, tmp_path):
    """With a paid and a sent payout, a hold, a split, a reserve and a stray bank line."""
    seller = await Seller().open(open_site, tmp_path)
    site, names = seller.site, {"paid": seller.pay(30_000), "held": seller.pay(50_000)}
    seller.eu.refund(names["paid"], 10_000, at=seller.at + 60)
    await set_merchant(site, "bakery", **Deal().merchant_fields("EUR"))
    names["split"] = Platform(seller.eu).play_mismatch(Deal(), "EUR", at=seller.at)
    await seller.prove(misstating="500.00")
    await seller.send(await seller.cut())
    seller.bank.book(-70_000, "EUR", at=NOW)
    await seller.hear_bank()
    seller.bank.write_statement(at=NOW)
    await site.json("bank", "fetch")
    seller.pay(40_000)
    await seller.prove(misstating="500.00")
    await seller.send(await seller.cut())
    for sent in seller.bank.outgoing.iterdir():
        sent.unlink()
    (line,) = await site.json("bank", "lines", "--state", "open")
    (finding,) = await site.json("findings", "list", "--payment", names["held"])
    version = (await site.json("bank", "candidates", line["id"]))[0]["version"]
    more = {"line": line["id"], "finding": finding["id"], "version": version, "folder": site.folder}
    site.file("orders.csv", f"{HEADER}\n7,300.00,EUR,paid,{day(START)}\n")
    site.file("merchants.csv", "id,name\nfourth,Fourth\n")
    site.file("rates.csv", f"date,currency,payout_currency,rate\n{day(NOW)},EUR,JPY,160.5\n")
    return seller, names | more | {"url": site.url}


def command_lines():
    """Each command's name, with its arguments. One that needs some and is given none fails."""
    names = [name for name in command_names(tallygate) if name not in RUN_A_STACK + NOT_RUN]
    assert set(ARGUMENTS) <= set(names)
    for name in names:
        command = tallygate
        for word in name.split():
            command = command.get_command(None, word)
        if name not in ARGUMENTS or not any(each.required for each in command.params):
            yield name, ""
    yield from ((name, line) for name, lines in ARGUMENTS.items() for line in lines)


@pytest.mark.slow
async def test_every_command_and_route(open_site, tmp_path):
    seller, names = await busy_site(open_site, tmp_path)
    site, printed = seller.site, []
    await site.start_worker()
    with holding(seller.keys[0]):
        for name, line in command_lines():
            words = [*name.split(), *line.format(**names).split()]
            for form in ("--json",) if "clerk" in line else ("--json", "--csv"):
                result = await site.run(*words, form)
                # One that changes something may refuse to do it a second time.
                assert result.exit_code in (0, 1) or form == "--csv", (words, result.output)
                printed.append((name, result.stdout))

    headers = {"Authorization": f"Bearer {seller.keys[0]}"}
    await site.http.post("/v1/reconciliation/runs", headers=headers)
    first = await seller.batch(1)
    ids = {"payment": names["split"], "merchant": "default", "settlement": 1, "request": 1}
    for each in ENDPOINTS:
        if each.method == "GET" and each.response and not re.search("webhooks|refunds", each.path):
            ids["id"] = "default" if "merchants" in each.path else names["paid"]
            ids["id"] = 7 if "orders" in each.path else ids["id"]
            as_csv = "?format=csv" + (f"&date={first['date']}" if "merchants" in each.path else "")
            plain = f"?from={day(START)}&to={day(NOW)}" if "proof" in each.path else ""
            for query in (plain, as_csv) if each.text_type else (plain,):
                answer = await site.http.get(each.path.format(**ids) + query, headers=headers)
                assert answer.status == 200, each.path
                printed.append((each.path, await answer.text()))
    client = await Client.signed_in(site, "viewer")
    downloads = [route.path for route in console.ROUTES if route.path.endswith((".csv", ".json"))]
    printed += [(path, await client.get(path.format(id=1))) for path in downloads]

    found = {(name, field) for name, text in printed for field in fractions(read(text))}
    assert found == MAJOR_UNITS
    assert sum(bool(re.search(r"[1-9]0000\b", text)) for _, text in printed) > 40


def test_no_answer_of_the_api_may_hold_a_fraction():
    """This covers the routes that change things too, since each answer is built from its model."""
    schemas = openapi.document(ENDPOINTS)["components"]["schemas"].values()
    fields = [field for schema in schemas for field in schema.get("properties", {}).items()]
    numbers = {
        name for name, schema in fields if '"number"' in json.dumps(schema.get("anyOf", schema))
    }
    assert "amount" in dict(fields)
    assert {name for name in numbers if not NOT_AMOUNTS.search(name)} == set()
