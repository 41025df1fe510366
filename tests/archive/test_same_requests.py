"""The twins again, for what leaves with a payment: its requests, invoices and ignored events."""

import asyncio
from functools import partial

import pytest

from db.archive import retiring as retiring_db
from db.payment import house_keys
from services.archive import retiring
from services.payment.requests import _digest
from tests.archive.test_same_answers import Twins
from tests.ledger.test_ledger import tamper
from tests.support.ordering import HEADER, iso
from tests.support.retiring import ALL_DAYS, FEBRUARY, Checkouts, compare

_IGNORED = ("deliveries", "list", "--all", "--state", "ignored")


@pytest.fixture
async def scene(open_site):
    shop = Checkouts(1)
    async with shop.server as url:
        yield await Twins().open(open_site, 1, shop.accounts, partial(shop.prepare, url)), shop


async def answer(twins, shop, method, path, body=None, key=None):
    def ask(site):
        return shop.clients[site].call(method, path, body, idempotency_key=key)

    return await twins.agree(ask)


async def test_a_key_that_has_retired_charges_nobody_again(scene, monkeypatch):
    twins, shop = scene
    site, remove, racing = twins.sites[0], retiring_db.remove, []
    ask = partial(answer, twins, shop)

    async def retry_before_the_commit(*arguments):
        removed = await remove(*arguments)
        if any(table == "invoices" for _, table, _ in removed):
            racing.append(asyncio.create_task(ask("POST", *shop.posts["shop"], "shop")))
            while not await site.pool.fetchval("SELECT true FROM pg_locks WHERE NOT granted"):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        return removed

    with monkeypatch.context() as patch:
        patch.setattr(retiring_db, "remove", retry_before_the_commit)
        await twins.retire()
    assert (await racing[0])[1]["state"] == "approved"
    assert len(await twins.gone("requests", "id")) == len(shop.posts) - 2  # less it and its refund
    await twins.agree_on([_IGNORED, ("replay",)])
    assert await twins.gone("deliveries WHERE state = 'ignored'", "id")

    _, page = await ask("GET", "/v1/payments?limit=3")
    _, rest = await ask("GET", f"/v1/payments?after={page['next']}")
    assert (len(page["payments"]), len(rest["payments"])) == (3, 2)
    # A key is refused for another body, with another capture, and in another cell.
    assert (await ask("POST", *shop.posts["shop"], "manual"))[0] == 409
    await site.pool.execute("INSERT INTO cells (name, number, is_this) VALUES ('here', 0, true)")
    assert await house_keys.claim(site.pool, [(key := _digest("eu"), "there")]) == {key: "here"}
    await site.pool.execute("DELETE FROM cells")
    for key, (path, body) in shop.posts.items():
        assert (await ask("POST", path, body, key))[1]["status"] != "processing"
    assert await twins.gone("requests", "id") == []
    await twins.agree(lambda site: site.pool.fetchval("SELECT count(*) FROM requests"))


@pytest.mark.slow
async def test_requests_are_read_and_listed_as_before(scene, monkeypatch):
    monkeypatch.setattr(retiring, "_MOST_IN_A_FILE", 1)
    twins, shop = scene
    ask = partial(answer, twins, shop)
    await twins.retire()
    made = await twins.sites[1].pool.fetch(
        "SELECT id, kind, payment_ref FROM requests ORDER BY number"
    )
    assert len(await twins.gone("attempts", "id")) == len(made)
    for query in (
        *("", "state=declined", "amount=900", "merchant=default&limit=1", "currency=EUR"),
        *("created_from=2026-02-03T02:00:00Z", "created_before=2026-02-03T02:00:01Z"),
        f"provider_ref={made[0]['payment_ref']}",
    ):
        assert (await ask("GET", f"/v1/payments?{query}"))[1]["payments"]
    for id_, kind, _ in made:
        await twins.retire()
        noun = "payments" if kind == "payment" else "refunds"
        assert (await ask("GET", f"/v1/{noun}/{id_}"))[0] == 200
    await twins.retire()
    await twins.agree_on([("requests", "attempts", id_) for id_, _, _ in made])

    # A restore has lost the request, whose id the payment still has as its reference.
    for site in twins.sites:
        await site.pool.execute("DELETE FROM attempts; DELETE FROM requests")
    await twins.retire()
    path, body = shop.posts["eu"]
    status, _ = await shop.clients[twins.sites[0]].call("POST", path, body, idempotency_key="eu")
    assert (status, made[1]["payment_ref"] in await twins.gone()) == (202, False)


@pytest.mark.slow
async def test_invoices_still_give_their_tax_and_find_their_orders(scene):
    twins, shop = scene
    retired = await twins.retire()
    assert len(await twins.gone("invoices", "id")) == 3  # the fourth was paid by two payments
    for site in twins.sites:  # as when the books' currency changes, so months are worked out anew
        await tamper(site, "DELETE FROM reported_months")
    await twins.agree_on([("ledger", "export", "--format", "hledger", *ALL_DAYS)])

    # Sent again, an ignored event is stored anew. Nothing minds that when both have retired.
    await twins.deliver("shop", twins.sent["shop"])
    assert await twins.retire() == retired
    assert (await twins.sites[0].json("replay"))["different"] == 0

    at = iso(FEBRUARY + 3 * 86_400)
    orders = {"cart-1": 11, "SIM-0001": 22, shop.renewal.id: 33, "SIM-0003": 33}
    lines = [f"{name},{amount},USD,paid,{at}" for name, amount in orders.items()]
    await twins.import_orders("\n".join([HEADER, *lines]))
    assert "order_unpaid" not in await twins.findings()
    await twins.retire()
    assert await twins.gone("orders", "id") == sorted(orders)
    await twins.agree(lambda site: compare(site, full=True))
    await twins.agree_on(
        [("orders", "stages", *ALL_DAYS), *(("orders", "show", o) for o in orders)]
    )
