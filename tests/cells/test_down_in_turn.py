"""What one cell missed while it was down does no harm when another is down."""

import json
from functools import partial

import pytest

from cells.group import runtimes_of
from simulator import STRIPE_TOKENS, StripeAccount
from tests.cells import scene
from tests.cells.scene import Api
from tests.cells.test_sharing import NOWHERE
from tests.support.site import connection, eventually
from tests.support.traffic import OLD


@pytest.mark.slow
async def test_a_house_key_is_refused_elsewhere_and_the_last_cell_carries_on(open_cells):
    calling = (connection(c, StripeAccount(), NOWHERE, cell=c) for c in ("east", "west"))
    site = await open_cells("".join(calling), relayed=("main", "east", "west"))
    api = await Api.of(site, "merchant")

    async def pay(cell, key="one"):
        body = {"connection": cell, "amount": 500, "currency": "USD"}
        body["payment_method"] = STRIPE_TOKENS["approved"]
        return (await api.call("POST", "/v1/payments", body, **{"Idempotency-Key": key}))[0]

    async def is_refused(cell="west", key="one"):
        status = await pay(cell, key)
        assert status in (409, 503)
        return status == 409

    async with site.to_west.away():
        assert await pay("east") == 202
    async with site.to_east.away():
        await eventually(is_refused)  # by the home cell's note
        async with site.to_main.away():
            assert await pay("west", "two") == 202
    # East has missed "two". Its own claim is refused, and must not stand once west is down.
    for cell in site.runtime.named.values():
        await cell.why_down(afresh=True)
    await eventually(partial(is_refused, "east", "two"))
    await site.runtime.tell_missed_keys(site.runtime.named["west"])
    async with site.to_west.away():
        await eventually(partial(is_refused, "east", "two"))
    assert not await site.pools[2].fetch("TABLE missed_house_keys")
    counts = [await pool.fetchval("SELECT count(*) FROM requests") for pool in site.pools]
    assert counts == [0, 1, 1]


@pytest.mark.slow
async def test_a_cell_that_missed_a_revocation_does_not_honour_the_key(open_cells, monkeypatch):
    monkeypatch.setattr("api.v1.endpoints._KEY_CACHED_SECONDS", 0)
    site = await open_cells(scene.settings(in_cells=True), relayed=("main", "east", "west"))
    kept, revoked = await Api.of(site), await Api.of(site)
    key_id = max(each["id"] for each in await site.json("keys", "list"))
    async with site.to_west.away():
        result = await site.run("keys", "revoke", str(key_id))
        assert (result.exit_code, "The cell west is down" in result.stderr) == (3, True)

    async def statuses():
        return [(await each.call("GET", "/v1/findings"))[0] for each in (kept, revoked)]

    async with site.to_main.away():
        assert await statuses() == [200, 503]  # east's copy and west's differ
        await site.pools[2].execute("UPDATE cells SET copied_at = '2000-01-01'")  # it restarted
        assert await statuses() == [200, 503]
        async with site.to_east.away():
            assert await statuses() == [503, 503]

    async def is_settled():
        return await statuses() == [200, 401]

    await eventually(is_settled)


@pytest.mark.slow
async def test_a_key_is_revoked_while_the_home_cell_is_down(open_cells, monkeypatch):
    monkeypatch.setattr("api.v1.endpoints._KEY_CACHED_SECONDS", 0)
    site = await open_cells(scene.settings(in_cells=True), relayed="main")
    kept, revoked = await Api.of(site), await Api.of(site)

    async def statuses():
        return [(await each.call("GET", "/v1/findings"))[0] for each in (kept, revoked)]

    async with site.to_main.away():
        listed = await site.run("keys", "list", "--json")
        assert (listed.exit_code, [each["id"] for each in json.loads(listed.stdout)]) == (3, [1, 2])
        for key_id, said in ((2, "Revoked.\n"), (3, "")):
            result = await site.run("keys", "revoke", key_id)
            assert (result.exit_code, result.stdout) == (3, said)
            assert "The cell main is down" in result.stderr
        assert await statuses() == [200, 503]

    async def is_settled():
        await site.runtime.copy_to(site.runtime.named.values())  # as a worker does
        return await statuses() == [200, 401]

    await eventually(is_settled)
    query = "SELECT id FROM api_keys WHERE revoked_at IS NOT NULL"
    assert [await pool.fetchval(query) for pool in site.pools] == [2, 2, 2]


@pytest.mark.slow
async def test_an_old_payment_that_is_booked_again_during_an_outage_is_found(
    open_cells, monkeypatch
):
    monkeypatch.setattr("db.reconciliation.across_cells._PAGE", 1)
    stripe = StripeAccount()
    site = await open_cells("".join(connection(c, stripe, cell=c) for c in ("east", "west")))
    east = runtimes_of(site.runtime)[1]

    async def sell(cell):
        stripe.webhooks.clear()
        ref = stripe.pay(1000, "USD", at=OLD)
        await site.deliver(cell, stripe.webhooks)
        return ref, list(stripe.webhooks)

    async def found():
        twice = await site.json("findings", "list", "--kind", "duplicate_local")
        return [(each["connection"], each["provider_ref"]) for each in twice]

    ref, webhooks = await sell("west")
    await scene.run(site)
    await site.deliver("east", webhooks)
    async with site.to_west.away():
        await scene.run(site, east)
    for cell in ("east", "west"):  # so that it is the latest in neither
        await sell(cell)
    await site.runtime.named["west"].why_down(afresh=True)
    await scene.run(site)
    assert await found() == [("east", ref), ("west", ref)]
