"""The webhook endpoint: what it refuses, what it stores, and what it does in an outage."""

import asyncio
import hmac
import json
import time

import pytest

from db.delivery import inbox
from db.postgres.pool import session
from services.delivery import intake
from simulator import HOUR, AdyenAccount, StripeAccount, send
from simulator.adyen.notifications import basic_auth, bundled
from tests.support.scenes import NOW, booked, books, outcomes, relayed_site, until_equal
from tests.support.site import connection, section

MEGABYTE = 1_000_000


@pytest.fixture
def shop():
    account = StripeAccount()
    account.pay(1000, "USD", at=NOW, with_intent=False)
    return account


@pytest.fixture
def eu():
    account = AdyenAccount()
    account.pay(1000, "EUR", at=NOW)
    return account


@pytest.fixture
async def site(open_site, shop, eu):
    return await open_site(connection("shop", shop) + connection("eu", eu))


def signed_for(shop, body):
    now = int(time.time())
    digest = hmac.digest(shop.profile.webhook_secret.encode(), b"%d.%b" % (now, body), "sha256")
    return body, {"Stripe-Signature": f"t={now},v1={digest.hex()}"}


async def refusal(site, name, body, headers=None):
    status, text = await site.post(name, body, headers)
    return status, json.loads(text)["code"]


async def door_counts(site):
    counted = (await site.json("deliveries", "stats"))["door"]
    return {(row["connection"], row["outcome"]): row["count"] for row in counted}


async def test_each_refusal_names_its_cause_stores_nothing_and_is_counted(site, shop, eu):
    event, signature = shop.webhooks[0].signed()
    only_v0 = {"Stripe-Signature": signature["Stripe-Signature"].replace("v1=", "v0=")}
    item, _ = eu.webhooks[0].signed()
    refused = {
        ("shop", "missing_signature"): (400, event),
        ("shop", "malformed_signature"): (400, event, only_v0),
        ("shop", "bad_signature"): (400, event + b" ", signature),
        ("shop", "stale_timestamp"): (400, *shop.webhooks[0].signed(NOW - HOUR)),
        ("shop", "too_large"): (413, *signed_for(shop, b" " * (MEGABYTE + 1))),
        ("eu", "missing_signature"): (401, item.replace(b"hmacSignature", b"other")),
        ("eu", "bad_signature"): (401, item.replace(b'"value":1000', b'"value":9000')),
        ("eu", "malformed_body"): (400, item[:-1]),
    }

    for (name, cause), (status, *request) in refused.items():
        assert await refusal(site, name, *request) == (status, cause)

    assert await outcomes(site) == []
    await until_equal(lambda: door_counts(site), dict.fromkeys(refused, 1))


async def test_a_megabyte_is_the_limit_even_where_no_length_is_declared(site, shop):
    async def in_chunks(body):
        yield body

    largest = shop.webhooks[0].signed().body.ljust(MEGABYTE)
    for body, status in ((largest + b" ", 413), (largest, 200)):
        _, headers = signed_for(shop, body)
        assert (await site.post("shop", in_chunks(body), headers))[0] == status


async def test_the_exact_bytes_are_stored_by_the_time_of_the_200(site, shop):
    body, headers = shop.webhooks[0].signed()
    assert await site.post("shop", body, headers) == (200, "[accepted]")
    stored = await inbox.read(site.pool, 1)
    assert await inbox.open_body(site.pool, site.runtime.keyring, stored) == body


async def test_a_webhook_wakes_the_workers_unless_they_are_busy_anyway(site, shop, monkeypatch):
    heard = asyncio.Queue()
    async with session(site.runtime.url) as db:
        await db.add_listener(inbox.CHANNEL, lambda *notice: heard.put_nowait(notice[-1]))
        await site.deliver("shop", [signed_for(shop, b"calm")])
        monkeypatch.setattr(intake, "_BUSY_PER_SECOND", 0)
        await site.deliver("shop", [signed_for(shop, b"busy")])
        await db.execute(f"NOTIFY {inbox.CHANNEL}, 'last'")
        assert [await heard.get(), await heard.get()] == ["", "last"]
        assert await db.fetchval("SELECT count(workflow_due_at) FROM deliveries") == 2


async def test_nothing_signed_is_refused_for_its_content(site, shop):
    bodies = [b"", b"not JSON", b"\xff\x00", b"[]", b'{"id": 7}', b'{"id": "a\\u0000b"}']
    bodies += [b"[" * 100_000, b'{"id": "%b"}' % (b"x" * 10_000)]
    statuses = await site.deliver("shop", [signed_for(shop, body) for body in bodies])
    assert statuses == [200] * len(bodies)
    assert await outcomes(site) == [("dead", "unreadable")] * len(bodies)


async def test_every_secret_of_a_rotation_works_until_it_is_removed(site, shop, eu):
    async def statuses(secrets, keys):
        await site.configure(
            connection("shop", shop, webhook_secrets=secrets) + connection("eu", eu, hmac_keys=keys)
        )
        return await site.deliver("shop", shop.webhooks) + await site.deliver("eu", eu.webhooks)

    secrets, keys = ["whsec_new", shop.profile.webhook_secret], ["AB" * 32, eu.profile.hmac_key]
    assert await statuses(secrets, keys) == [200, 200]
    assert await statuses(secrets[:1], keys[:1]) == [400, 401]


async def test_the_replay_window_is_judged_at_receipt_only(site, shop):
    assert (await site.post("shop", *shop.webhooks[0].signed(int(time.time()) - 200)))[0] == 200
    await site.configure(connection("shop", shop, replay_window_seconds=100))
    await site.settle()
    assert await booked(site) == books(shop)
    late = shop.webhooks[0].signed(int(time.time()) - 200)
    assert await refusal(site, "shop", *late) == (400, "stale_timestamp")


async def test_every_item_of_a_batch_is_a_delivery_of_its_own(site, eu):
    eu.refund(eu.pay(2000, "EUR", at=NOW), 500, at=NOW)
    assert await site.deliver("eu", [*bundled(eu.webhooks), eu.webhooks[1]]) == [200, 200]
    assert len(await outcomes(site)) == 3
    assert await booked(site) == books(eu)


async def test_one_forged_item_refuses_its_whole_batch(site, eu):
    eu.pay(2000, "EUR", at=NOW)
    body, _ = bundled(eu.webhooks)[0].signed()
    forged = body.replace(b'"value":2000', b'"value":9000')
    assert await refusal(site, "eu", forged) == (401, "bad_signature")
    assert await outcomes(site) == []


async def test_basic_auth_is_needed_beside_the_signature_where_it_is_set(open_site, eu):
    site = await open_site(connection("eu", eu, basic_auth={"username": "a", "password": "pw"}))
    body, _ = eu.webhooks[0].signed()
    right, wrong = ({"Authorization": basic_auth(("a", word))} for word in ("pw", "other"))

    assert await refusal(site, "eu", body) == (401, "bad_basic_auth")
    assert await refusal(site, "eu", body, wrong) == (401, "bad_basic_auth")
    forged = body.replace(b'"value":1000', b'"value":9000')
    assert await refusal(site, "eu", forged, right) == (401, "bad_signature")
    assert await outcomes(site) == []
    assert (await site.post("eu", body, right))[0] == 200


async def test_a_connection_with_no_secret_has_no_route(open_site, shop, eu):
    site = await open_site(
        section("connections.none", provider="stripe", livemode=False)
        + connection("blank", shop, webhook_secrets=["", " "])
        + connection("eu", eu, hmac_keys=[])
    )
    signed_with_nothing = signed_for(StripeAccount(webhook_secret=""), b"{}")
    for name in ("none", "blank", "eu", "unheard-of"):
        assert await refusal(site, name, *signed_with_nothing) == (404, "not_found")


async def test_with_postgres_away_the_answer_is_503(tmp_path, postgres, temporal, shop):
    settings = connection("shop", shop)
    async with relayed_site(tmp_path, postgres, temporal, settings) as (site, to_postgres, _):
        key = (await site.json("keys", "create", "--role", "viewer"))["key"]
        bearer = {"Authorization": f"Bearer {key}"}
        async with to_postgres.away():
            assert await send(f"{site.url}/webhooks/shop", shop.webhooks * 3) == [503] * 3
            assert await refusal(site, "shop", b"{}") == (400, "missing_signature")
            assert (await site.http.get("/readyz")).status == 503
            assert (await site.http.get("/v1/gate/any", headers=bearer)).status == 503

        assert (await site.http.get("/readyz")).status == 200
        assert await site.deliver("shop", shop.webhooks) == [200]
        assert await booked(site) == books(shop)


async def test_with_temporal_away_the_answer_is_200_and_the_work_follows(
    tmp_path, postgres, temporal, shop
):
    settings = connection("shop", shop)
    async with relayed_site(tmp_path, postgres, temporal, settings) as (site, _, to_temporal):
        await site.start_worker()
        await site.deliver("shop", shop.webhooks)
        shop.pay(2000, "USD", at=NOW, with_intent=False)

        async with to_temporal.away():
            assert await send(f"{site.url}/webhooks/shop", shop.webhooks[1:]) == [200]
            assert (await site.http.get("/readyz")).status == 200
            assert (await site.run("reconcile")).exit_code == 3
            assert await outcomes(site) == [("applied", None), ("received", None)]

        await site.settle()
        assert await booked(site) == books(shop)
