"""One key, one set of operators and one endpoint serve every cell, and a merchant lives in one."""

import pytest

from services.outgoing import sending
from simulator import STRIPE_TOKENS, StripeAccount
from tests.cells import scene
from tests.cells.scene import Api
from tests.support.approving import agreed, holding, new_operator
from tests.support.settling import PAYEE
from tests.support.site import connection
from tests.support.traffic import OLD, Processor

NOWHERE = "http://127.0.0.1:9"  # nothing is sent: these tests have no worker


async def test_a_merchant_its_key_and_its_approvals_are_in_its_own_cell(open_cells):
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
    for cell in site.runtime.cells:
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


@pytest.mark.slow
async def test_an_account_that_is_connected_in_two_cells_is_a_break(open_cells):
    stripe = StripeAccount()
    site = await open_cells("".join(connection(c, stripe, cell=c) for c in ("east", "west")))
    ref = stripe.pay(1000, "USD", at=OLD)
    for cell in ("east", "west"):
        await site.deliver(cell, stripe.webhooks)
    await scene.run(site)
    twice = await site.json("findings", "list", "--kind", "duplicate_local")
    assert [(each["severity"], each["merchant_reference"]) for each in twice] == [
        ("break", ref)
    ] * 2
