"""The second factor of local accounts."""

import base64
import re
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP

from domain.access.master_key import MasterKey
from domain.errors import BadInputError
from services.access.sessions import authenticate
from tests.support.console import PASSWORD, Client
from tests.support.stopped_clock import stopped

DONE = "Tick at least one payment."  # what an empty override gets, once past the step-up


class Phone:
    """An authenticator app that shares no code with ours, and the site's clock."""

    def __init__(self):
        self.time = stopped()

    def scan(self, page):
        self.key = re.search(r'data-part="key">([A-Z2-7 ]+)<', page)[1].replace(" ", "")

    def code(self):
        app = TOTP(base64.b32decode(self.key), 6, SHA1(), 30)
        return app.generate(self.time.timestamp()).decode()

    def next_code(self):
        self.time += timedelta(seconds=30)
        return self.code()


async def enrolled(open_site, settings=""):
    phone = Phone()
    site = await open_site(settings, clock=lambda: phone.time)
    ann = await Client.signed_in(site, "operator", "ann")
    phone.scan(await ann.get("/account"))
    refusal = await ann.act("/account/totp", code_from_app="12345", back="/console/account")
    assert "not the app's code" in refusal
    assert "is set up" in await ann.act("/account/totp", code_from_app=phone.code())
    return site, ann, phone


async def signs_in(site, code, name="ann"):
    return (await Client(site).post("/sign-in", name=name, code_from_app=code)).status


async def test_each_way_in_takes_a_code_that_works_once(open_site):
    site, ann, phone = await enrolled(open_site)
    assert [await signs_in(site, code) for code in ("", phone.code())] == [403, 403]
    code = phone.next_code()
    assert [await signs_in(site, code) for _ in range(2)] == [303, 403]

    assert "needs the code" in await ann.act("/gate/override")
    assert "has been used" in await ann.act("/gate/override", code_from_app=code)
    code = phone.next_code()
    assert "not your" in await ann.act("/gate/override", code_from_app=code, password="wrong")
    assert await ann.act("/gate/override", code_from_app=code) == DONE
    assert await ann.act("/gate/override") == DONE
    assert "not your password" in await ann.act("/gate/override", password="")
    await site.pool.execute("UPDATE operator_sessions SET stepped_up_at = now() - interval '11m'")
    assert "needs the code" in await ann.act("/gate/override")

    with pytest.raises(BadInputError, match="code is missing or wrong"):
        await authenticate(site.runtime, "ann", PASSWORD, lambda: "")
    assert (await authenticate(site.runtime, "ann", PASSWORD, phone.next_code)).name == "ann"
    link = (await site.json("operators", "link", "ann"))["link"]
    assert (await Client(site).post(link, again=PASSWORD)).status == 400
    assert (await ann.post(link, again=PASSWORD, code_from_app=phone.next_code())).status == 303

    assert [await signs_in(site, "wrong") for _ in range(5)] == [403] * 5
    assert await signs_in(site, phone.next_code()) == 429


async def test_a_required_factor_is_encrypted_outlives_a_rotation_and_can_be_reset(open_site):
    required = "[sign_in]\nrequire_totp = true\n"
    site, ann, phone = await enrolled(open_site, required)
    stored = await site.pool.fetchval("SELECT totp_secret FROM operators")
    assert phone.key.encode() not in stored
    site.keys.insert(0, MasterKey.generate().text)
    await site.configure(required)
    await site.json("encryption", "rotate")
    site.keys.pop()
    await site.configure(required)
    assert await signs_in(site, phone.next_code()) == 303

    admin = await Client.signed_in(site, "admin")
    reset = {"operator": "ann", "change": "reset_totp"}
    assert "requires one" in await admin.get("/operators")
    assert (await admin.post("/operators/change", **reset)).headers["Location"].endswith("/account")
    with pytest.raises(BadInputError, match="must first set up"):
        await authenticate(site.runtime, "admin", PASSWORD, str)
    phone.scan(await admin.get("/account"))
    await admin.act("/account/totp", code_from_app=phone.code())
    assert "Removed" in await admin.act(
        "/operators/change", code_from_app=phone.next_code(), **reset
    )
    assert "<h1>Sign in" in await ann.get("/gate")
    await ann.post("/sign-in", name="ann")
    assert "requires one" in await ann.get("/gate")
    await site.json("operators", "reset-totp", "admin")
    assert [row["signs_in_with"] for row in await site.json("operators", "list")] == [
        "password"
    ] * 2
