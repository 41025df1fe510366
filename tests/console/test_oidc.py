"""Signing in at an OpenID Connect provider: who gets in, as what, and the step-up."""

import html
import re

import pytest

from domain.access.operators import token_digest
from services.access import keys
from tests.support.console import PASSWORD, Client
from tests.support.identity_provider import run_identity_provider

ACCOUNT = {"merchant": "default", "holder": "Shop Ltd", "iban": "DE89370400440532013000"}


@pytest.fixture
def provider(monkeypatch):
    with run_identity_provider(monkeypatch) as running:
        yield running


@pytest.fixture
async def site(open_site, provider):
    opened = await open_site()
    await opened.configure(provider.settings_for(opened))
    return opened


async def sign_in(site, provider, subject):
    client = Client(site)
    started = await client.request("GET", "/oidc/start?back=/console/gate")
    await client.request("GET", provider.authorize(started.headers["Location"], subject))
    return client


async def go_to_provider(client, provider, subject):
    """Follow the page that the client is on to the provider, and come back."""
    address = html.unescape(re.search(r'content="0; url=([^"]+)"', client.text)[1])
    return await client.request("GET", provider.authorize(address, subject))


async def is_in(client):
    answer = await client.request("GET", "/gate")
    return answer.status == 200 and "http-equiv" not in client.text


async def listed(site):
    return [(o["name"], o["role"], o["state"]) for o in await site.json("operators", "list")]


async def actions(site):
    return [row["action"] for row in await site.pool.fetch("SELECT action FROM audit ORDER BY id")]


async def test_a_person_is_a_subject_whose_role_the_provider_decides(site, provider):
    await Client.signed_in(site, "admin", "ann@example.com")
    provider.knows("ann", "staff", "finance")
    provider.knows("guest", "visitors")
    assert "claim groups has only visitors" in (await sign_in(site, provider, "guest")).text
    assert "sent no claim groups" in (await sign_in(site, provider, "stranger")).text
    assert "access_denied" in (await sign_in(site, provider, None)).text
    ann, name = await sign_in(site, provider, "ann"), "ann@example.com (2)"
    assert await is_in(ann)
    assert (await ann.request("GET", "/operators")).status == 403
    for command in (["role", name, "admin"], ["link", name]):
        assert "provider" in (await site.run("operators", *command)).output

    key = token_digest(
        (await site.json("keys", "create", "--role", "operator", "--operator", name))["key"]
    )
    assert await keys.holder(site.runtime, key)
    assert "now waits" in await ann.act("/money/merchants/bank-account", **ACCOUNT)
    provider.knows("ann", email="married@example.com")
    await site.pool.execute(
        "UPDATE operators SET role_checked_at = role_checked_at - interval '61m'"
    )
    assert not await is_in(ann)
    await go_to_provider(ann, provider, "ann")
    assert "has no role here" in ann.text
    assert (await listed(site))[1:] == [(name, "viewer", "no_role")]
    assert (await ann.request("GET", "/gate")).status == 303
    assert await keys.holder(site.runtime, key) is None
    assert await site.pool.fetchval("SELECT ended_as FROM approvals") == "void"

    provider.knows("ann", "money-admins", email="married@example.com")
    ann = await sign_in(site, provider, "ann")
    assert (await listed(site))[1:] == [(name, "admin", "active")]
    await site.json("operators", "disable", name)
    assert not await is_in(ann)
    assert "is disabled here" in (await sign_in(site, provider, "ann")).text
    await site.json("operators", "enable", name)
    ann = await sign_in(site, provider, "ann")
    assert await is_in(ann)
    assert (await actions(site)).count("operator_sign_in_refused") == 4
    await site.configure("")
    assert not await is_in(ann)


async def test_an_answer_counts_once_and_only_in_the_browser_that_asked(site, provider):
    provider.knows("ann", "staff")
    own, other = Client(site), Client(site, "B" * 43)
    started = await own.request("GET", "/oidc/start?back=//example.invalid/console")
    callback = provider.authorize(started.headers["Location"], "ann")
    assert (await other.request("GET", callback)).status == 403
    assert (await own.request("GET", callback)).headers["Location"] == "/console"
    assert own.cookie != Client(site).cookie
    assert (await Client(site).request("GET", callback)).status == 403

    await site.configure(provider.settings_for(site, client_secret="mistyped"))
    assert "invalid_client" in (await sign_in(site, provider, "ann")).text
    for path, status in (("/.well-known/openid-configuration/", "ok"), ("/realm", "fault")):
        await site.configure(provider.settings_for(site, issuer=provider.url + path))
        checks = (await site.json("doctor", exits=(0, 1, 3)))["checks"]
        assert [each["status"] for each in checks if each["check"] == "sign-in"] == [status]
    assert (await other.request("GET", "/oidc/start")).status == 403
    assert "answered 404" in other.text


async def test_a_form_needs_a_fresh_sign_in_by_the_same_person(site, provider):
    provider.knows("ann", "money-admins")
    provider.knows("bob", "money-admins")
    provider.signed_in_ago = 3600
    ann = await sign_in(site, provider, "ann")
    form = {"name": "clerk", "role": "viewer", "back": "/console/operators"}
    assert (await ann.post("/operators", csrf="forged", **form)).status == 403
    for subject, ago, refusal in (
        ("ann", 3600, "did not have you sign in again"),
        ("ann", None, "auth_time"),
        ("ann", -3600, "auth_time"),
        ("bob", 0, "not the owner of this session"),
        (None, 0, "access_denied"),
    ):
        provider.signed_in_ago = ago
        await ann.post("/operators", **form)
        assert refusal in await ann.notice_after(await go_to_provider(ann, provider, subject))
        assert 'value="clerk"' in ann.text
    assert provider.asked["max_age"] == "300"
    assert len(await listed(site)) == 1

    upload = f'--b\r\nContent-Disposition: form-data; name="csrf"\r\n\r\n{ann.csrf}\r\n--b--\r\n'
    kind = {"Content-Type": "multipart/form-data; boundary=b"}
    await ann.request("POST", "/money/rates", kind, data=upload)
    assert "file once more" in await ann.notice_after(await go_to_provider(ann, provider, "ann"))
    await ann.post("/operators", **form)
    assert "A link for clerk" in ann.text
    await site.pool.execute("UPDATE operator_sessions SET stepped_up_at = now() - interval '11m'")
    await ann.post("/operators", **form)
    assert "http-equiv" in ann.text


async def test_a_password_and_a_provider_are_not_two_people_until_the_account_moves(site, provider):
    local = await Client.signed_in(site, "operator", "ann")
    await site.pool.execute("UPDATE operators SET issued_at = '2020-01-01'")
    provider.knows("ann", "finance")
    provider.knows("bob", "finance")
    await local.act("/money/merchants/bank-account", **ACCOUNT)
    bob = await sign_in(site, provider, "bob")
    assert "could be one person" in await bob.act("/money/approvals/1/approve")

    for subject, ago, outcome in (
        ("bob", 0, "already signs in here"),
        ("ann", 3600, "did not have you sign in again"),
        ("ann", 0, "From now on"),
    ):
        provider.signed_in_ago = ago
        await local.post("/account/provider")
        assert outcome in await local.notice_after(await go_to_provider(local, provider, subject))
    assert (await Client(site).post("/sign-in", name="ann")).status == 403
    ann = await sign_in(site, provider, "ann")
    assert "a second operator" in await ann.act("/money/approvals/1/approve")
    await bob.act("/money/approvals/1/approve")
    assert await site.pool.fetchval("SELECT approved_by FROM approvals") == "bob@example.com"

    clerk = await Client.signed_in(site, "viewer")
    link = (await site.json("operators", "link", "viewer"))["link"]
    await site.configure("[sign_in]\nallow_passwords = false\n" + provider.settings_for(site))
    assert (await is_in(clerk), await is_in(ann)) == (False, True)
    assert (await clerk.post("/sign-in", name="viewer")).status == 403
    assert 'type="password"' not in clerk.text
    assert (await clerk.request("GET", link)).status == 400
    provider.knows("bob", "money-admins")
    page = await (await sign_in(site, provider, "bob")).get("/operators")
    assert ("Add a person" in page, "one-time link" in page) == (False, False)


async def test_one_person_with_two_accounts_cannot_approve_their_own_request(site, provider):
    provider.knows("ann", "money-admins")
    provider.knows("ann-by-google", "finance", email="Ann@Example.com")
    ann, again = [await sign_in(site, provider, each) for each in ("ann", "ann-by-google")]
    await ann.act("/money/merchants/bank-account", **ACCOUNT)
    assert "same email address" in await again.act("/money/approvals/1/approve")

    # She also has an old password, and as the provider's admin makes the account that seconds it.
    local = await Client.signed_in(site, "operator", "ann")
    await site.pool.execute("UPDATE operators SET issued_at = '2020-01-01'")
    await local.act("/money/merchants/bank-account", **ACCOUNT)
    await ann.post("/operators", name="puppet", role="operator")
    puppet, link = Client(site), re.search(r'href="(/console/link/[^"]+)"', ann.text)[1]
    await puppet.post(link, again=PASSWORD)
    assert "who could also be ann" in await puppet.act("/money/approvals/2/approve")
    await site.pool.execute("UPDATE operators SET issued_at = '2020-01-01'")
    await puppet.act("/money/approvals/2/approve")
    approved = await site.pool.fetch("SELECT approved_by FROM approvals ORDER BY id")
    assert [row[0] for row in approved] == [None, "puppet"]

    wide_letters = {"operator": "\N{FULLWIDTH LATIN SMALL LETTER A}nn@example.com"}
    assert "Another admin" in await ann.act("/operators/change", change="disable", **wide_letters)
