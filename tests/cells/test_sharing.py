"""One key, one set of operators and one endpoint serve every cell, and a merchant lives in one."""

import asyncio

import pytest

from api.console.temporal_ui import TemporalUi
from cells.group import runtimes_of
from services.outgoing import sending
from services.reconciliation import running
from simulator import STRIPE_TOKENS, Connect, StripeAccount
from tests.cells import scene
from tests.cells.scene import Api
from tests.support.approving import agreed, holding, new_operator
from tests.support.settling import PAYEE
from tests.support.site import connection, eventually, section
from tests.support.traffic import OLD, Processor

NOWHERE = "http://127.0.0.1:9"  # nothing is sent: these tests have no worker


async def test_a_merchant_its_key_and_its_approvals_are_in_its_own_cell(open_cells, monkeypatch):
    monkeypatch.setenv("TALLYGATE_TEMPORAL__UI_URL", NOWHERE)
    site = await open_cells(scene.settings(in_cells=True))
    assert (await site.json("merchants", "add", "bakery", "--cell", "west"))["cell"] == "west"
    for words in (("bakery",), ("bakery", "--cell", "east"), ("kiosk", "--store", "k")):
        assert (await site.run("merchants", "add", *words)).exit_code == 2
    file = site.file("merchants.csv", "id,name\nbakery,Baker\ndefault,Us\nkiosk,Kiosk\n")
    await site.json("merchants", "import", file)
    listed = await site.json("merchants", "list")
    assert [each["name"] for each in listed] == ["Baker", "Us", "Kiosk"]
    names = "SELECT array_agg(name ORDER BY id) FROM merchants"
    found = [await pool.fetchval(names) for pool in site.pools]
    assert found == [["Us"], ["Us", "Kiosk"], ["Baker", "Us"]]

    links = TemporalUi(site.runtime)
    payout = {"merchant": "default", "date": "2026-03-02", "owed_currency": "EUR"}
    assert links.payout(payout | {"settlement": 1}).endswith("2026-03-02%3AEUR")
    assert links.payout(payout | {"settlement": 2 * 10**12 + 1}).endswith("EUR%40west")

    own = await Api.of(site, "merchant", "--merchant", "bakery")
    assert [each["id"] for each in await own.pages("/v1/merchants")] == ["bakery"]
    assert (await own.call("GET", "/v1/merchants/kiosk"))[0] == 404

    keys = [await new_operator(site, name) for name in ("clerk", "treasurer")]
    await agreed(site, keys, "merchants", "update", "bakery", "--bank-iban", PAYEE)
    with holding(keys[0]):
        await site.json("merchants", "update", "kiosk", "--bank-iban", PAYEE)
    assert [each["merchant"] for each in await site.json("payouts", "requests")] == ["kiosk"]
    await site.json("operators", "disable", "clerk")
    assert await site.json("payouts", "requests") == []
    assert (await Api(site, keys[0]).call("GET", "/v1/findings"))[0] == 401
    assert len(await site.json("keys", "list")) == 3
    assert await site.pools[1].fetchval("SELECT count(password) FROM operators") == 0


@pytest.mark.slow
async def test_one_endpoint_and_one_idempotency_key_span_the_cells(open_cells):
    calling = [
        connection(f"stripe-{cell}", StripeAccount(), NOWHERE, cell=cell)
        for cell in ("east", "west")
    ]
    site = await open_cells(scene.settings(in_cells=True) + "".join(calling))
    endpoint = (await site.json("webhooks", "add", "https://example.invalid/hook"))["id"]
    for name in scene.CELLS:
        await Processor(site, name).tell("succeeded", f"of-{name}", 500)
    await site.settle()
    for cell in runtimes_of(site.runtime):
        await sending.fan_out(cell)
    messages = await site.json("webhooks", "messages", endpoint)
    assert {each["data"]["provider_ref"] for each in messages} == {"of-shop", "of-eu"}
    ids = {each["id"] for each in messages}
    assert (await site.json("webhooks", "replay", endpoint, *ids))["replayed"] == len(messages)
    assert [each["id"] for each in await site.json("webhooks", "list")] == [endpoint]
    await site.json("webhooks", "remove", endpoint)
    left = "SELECT count(*) FROM webhook_endpoints"
    assert [await pool.fetchval(left) for pool in site.pools] == [0, 0, 0]

    api = await Api.of(site, "merchant")

    def pay(cell, key):
        body = {"connection": f"stripe-{cell}", "amount": 500, "currency": "USD"}
        body["payment_method"] = STRIPE_TOKENS["approved"]
        return api.call("POST", "/v1/payments", body, **{"Idempotency-Key": key})

    asked = [await pay("east", "one"), await pay("west", "one"), await pay("west", "two")]
    assert [status for status, _ in asked] == [202, 409, 202]
    assert (await pay("east", "one"))[1]["payment_id"] == asked[0][1]["payment_id"]
    first = await api.get("/v1/payments?limit=1")
    second = await api.get(f"/v1/payments?limit=1&after={first['next']}")
    for payment in first["payments"] + second["payments"]:
        assert (await api.get(f"/v1/payments/{payment['payment_id']}"))["amount"] == 500
    assert {page["payments"][0]["connection"] for page in (first, second)} == {
        "stripe-east",
        "stripe-west",
    }

    for key in map(str, range(5)):
        raced = await asyncio.gather(pay("east", key), pay("west", key))
        assert sorted(status for status, _ in raced) == [202, 409]
    for pool in site.pools:  # as for a key that is old, or from before there were cells
        await pool.execute("DELETE FROM house_keys")
    assert [(await pay(cell, "two"))[0] for cell in ("east", "west")] == [409, 202]
    assert (await pay("west", "three"))[0] == 202
    async with site.to_west.away():
        asked = [await pay("east", "three"), await pay("west", "four"), await pay("east", "five")]
        assert [status for status, _ in asked] == [409, 503, 202]

    async def is_refused():
        status, _ = await pay("west", "five")
        assert status in (409, 503)
        return status == 409

    await eventually(is_refused)


@pytest.mark.slow
async def test_the_payments_of_an_account_that_is_connected_in_two_cells_are_held(open_cells):
    def read(runtime):
        return running.read_provider(runtime, "east")

    stripe = StripeAccount()
    site = await open_cells("".join(connection(c, stripe, cell=c) for c in ("east", "west")))
    ref = stripe.pay(1000, "USD", at=OLD)
    for cell in ("east", "west"):
        await site.deliver(cell, stripe.webhooks)
    await scene.run(site)
    twice = await site.json("findings", "list", "--kind", "duplicate_local")
    found = [(e["connection"], e["severity"], e["provider_ref"], e["ours"]) for e in twice]
    assert found == [(cell, "break", ref, 1000) for cell in ("east", "west")]
    async with site.to_west.away():
        await running.compare(east := runtimes_of(site.runtime)[1], await read(east), full=False)
        assert (await site.json("gate", "check", ref, exits=(1,)))["reason"] == "held"


async def test_the_limit_on_breaks_counts_those_of_every_cell(open_cells):
    site = await open_cells(scene.settings(in_cells=True) + section("policy", stop_payouts_above=1))
    await scene.sell(site)
    await scene.run(site)  # each of the two cells has one break

    async def refusal():
        return (await site.json("gate", "check", "s1", exits=(0, 1)))["reason"]

    assert await refusal() == "all_payouts_stopped"
    async with site.to_west.away():
        assert await refusal() == "all_payouts_stopped"
    await site.json("findings", "resolve", "--connection", "eu", "--by", "ann", "--note", "seen")
    assert await refusal() is None


@pytest.mark.slow
async def test_a_merchant_whose_payments_reach_another_cell_is_a_break(open_cells):
    accounts = {"east": StripeAccount(1), "west": StripeAccount(2)}
    site = await open_cells("".join(connection(c, each, cell=c) for c, each in accounts.items()))
    await site.json("merchants", "add", "bakery", "--cell", "east")
    for cell, stripe in accounts.items():
        stripe.connect("acct_potter")
        stripe.pay(9000, "USD", at=OLD, terms=Connect("acct_potter", fee=900))
        for name in ("bakery", "nobody"):
            stripe.pay(1000, "USD", at=OLD, metadata={"merchant": name})
        await site.deliver(cell, stripe.webhooks)
    await scene.run(site)
    found = await site.json("findings", "list", "--kind", "merchant_elsewhere")
    assert [(each["connection"], each["severity"]) for each in found] == [("west", "break")]
    assert "not booked to bakery, who lives in the cell east" in found[0]["detail"]
    checked = await site.json("gate", "check", found[0]["provider_ref"], exits=(1,))
    assert (checked["reason"], found[0]["ours"]) == ("held", 1000)
    assert [await pool.fetchval("SELECT count(*) FROM unknown_routes") for pool in site.pools] == [
        0,
        0,
        1,
    ]

    # Events add a seller wherever they arrive, and its totals must have both parts.
    api, of_potter = await Api.of(site), "/v1/ledger/entries?merchant=acct_potter"
    parts = [await api.pages(f"{of_potter}&cell={cell}") for cell in accounts]
    assert all(parts)
    assert await api.pages(of_potter) == parts[0] + parts[1]


@pytest.mark.slow
async def test_a_run_is_not_ok_while_a_cell_lacks_the_orders(open_cells):
    site = await open_cells(scene.settings(in_cells=True))
    await scene.march(site)
    await site.pools[2].execute("DELETE FROM order_periods")  # as in one that was added since
    await scene.run(site)
    run = await (await Api.of(site)).get("/v1/reconciliation/runs/latest")
    (orders,) = (each for each in run["sources"] if each["source"] == "D")
    assert (run["verdict"], orders["status"]) == ("DEGRADED", "unreachable")
    assert "the cell west had no copy" in orders["detail"]
