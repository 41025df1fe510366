"""Who may use the console: links, passwords, sessions, roles and forged forms."""

import re

from api.console import ROUTES
from api.console.visit import COOKIE
from services.access.operators import first_link
from tests.support.console import PASSWORD, Client

RANKS = ("viewer", "operator", "admin")
PUBLIC = {"GET /sign-in", "POST /sign-in", "GET /link/{token}", "POST /link/{token}"}
PUBLIC |= {"GET /oidc/start", "GET /oidc/callback"}
# Any other page takes a viewer, and any other form an operator.
LEAST_ROLE = {
    "POST /sign-out": "viewer",
    "POST /account/totp": "viewer",
    "POST /account/totp/remove": "viewer",
    "POST /account/provider": "viewer",
    "GET /findings/resolve-matching": "operator",
    "GET /findings/{id}/correction": "operator",
    "GET /money/approvals": "operator",
    "GET /money/files": "operator",
    "GET /money/settle": "operator",
    "GET /operators": "admin",
    "POST /operators": "admin",
    "POST /operators/change": "admin",
    "POST /money/months/close": "admin",
}
WITHOUT_PASSWORD = {
    "POST /sign-out",
    "POST /gate/revoke",
    "POST /deliveries/redrive",
    "POST /deliveries/outgoing/replay",
    "POST /money/runs",
    "POST /money/files",
    "POST /money/files/discard",
    "POST /money/files/mapping",  # part of the preview
    "POST /money/approvals/{id}/reject",
    "POST /money/approvals/{id}/withdraw",
}
UPLOADS_WITH_PASSWORD = {"POST /money/rates"}  # test_month_close.py sends it a wrong one
GUARDED = sorted({f"{route.method} {route.path}" for route in ROUTES} - PUBLIC)
FORMS = [route for route in GUARDED if route.startswith("POST")]


def path_of(route):
    return route.partition(" ")[2].replace("{id}", "1")


async def acts(site):
    return await site.pool.fetchval("SELECT count(*) FROM audit")


async def is_in(client):
    return (await client.request("GET", "/gate")).status == 200


async def test_every_route_refuses_strangers_and_lesser_roles(open_site):
    site = await open_site()
    key = (await site.json("keys", "create", "--role", "admin"))["key"]
    stranger, clients = Client(site), {role: await Client.signed_in(site, role) for role in RANKS}
    before = await acts(site)
    for route in GUARDED:
        is_form = route in FORMS
        data = {"csrf": await stranger.token()} if is_form else None
        bearer = {"Authorization": f"Bearer {key}"}
        answer = await stranger.request(route.split()[0], path_of(route), bearer, data=data)
        assert answer.headers["Location"].startswith("/console/sign-in"), route
        least = LEAST_ROLE.get(route, "operator" if is_form else "viewer")
        for client in map(clients.get, RANKS[: RANKS.index(least)]):
            path = path_of(route)
            answer = await (client.post(path) if is_form else client.request("GET", path))
            assert (answer.status, "may not do that" in client.text) == (403, True), route
        if not is_form:
            assert (await clients[least].request("GET", path_of(route))).status in (200, 404), route
    assert await acts(site) == before


async def test_every_form_needs_its_own_csrf_token_and_site(open_site):
    site = await open_site()
    admin, others = await Client.signed_in(site, "admin"), await Client(site).token()
    for path in [*map(path_of, FORMS), "/sign-in", "/link/any"]:
        for token in ("", others, "é"):
            assert (await admin.post(path, csrf=token)).status == 403, path
        data, elsewhere = {"csrf": await admin.token()}, {"Sec-Fetch-Site": "same-site"}
        assert (await admin.request("POST", path, elsewhere, data=data)).status == 403, path


async def test_what_moves_money_asks_for_the_password_again(open_site):
    admin = await Client.signed_in(await open_site(), "admin")
    for route in sorted(set(FORMS) - WITHOUT_PASSWORD - UPLOADS_WITH_PASSWORD):
        assert "not your password" in await admin.act(path_of(route), password=""), route
    assert "not your password" in await admin.act("/gate/override", password="wrong")


async def test_the_first_link_makes_one_admin_once(open_site):
    site = await open_site()
    replaced, link = await first_link(site.runtime), await first_link(site.runtime)
    client, chosen = Client(site), {"name": "owner", "again": PASSWORD}
    assert (await client.post(replaced, **chosen)).status == 404
    assert (await client.post(link, name="owner", again="another")).status == 400
    assert (await client.post(link, name="owner", password="short", again="short")).status == 400
    before, answer = client.cookie, await client.post(link, **chosen)
    cookie = answer.cookies[COOKIE]
    assert (cookie["secure"], cookie["httponly"], cookie["samesite"]) == (True, True, "Lax")
    assert cookie.value != before
    assert "owner" in await client.get("/operators")
    assert (await Client(site).post(link, **chosen)).status == 404
    assert await first_link(site.runtime) is None
    stored = str(await site.pool.fetch("SELECT * FROM operators, operator_sessions"))
    assert PASSWORD not in stored
    assert cookie.value not in stored


async def test_operators_are_added_changed_disabled_and_brought_back(open_site):
    site = await open_site()
    link = (await site.json("operators", "add", "clerk", "--role", "viewer"))["link"]
    assert (await site.run("operators", "add", "CLERK", "--role", "admin")).exit_code == 2
    clerk = Client(site)
    await clerk.post(link, name="someone else", again=PASSWORD)
    assert (await clerk.request("GET", "/operators")).status == 403
    await site.json("operators", "role", "clerk", "admin")
    assert (
        "another admin"
        in (await clerk.act("/operators/change", operator="clerk", change="disable")).lower()
    )
    await clerk.post("/operators", name="auditor", role="viewer")
    await Client(site).get(re.search(r'href="(/console/link/[^"]+)"', clerk.text)[1])
    await site.json("operators", "disable", "clerk")
    assert not await is_in(clerk)
    assert (await clerk.post("/sign-in", name="clerk")).status == 403
    await clerk.post((await site.json("operators", "link", "clerk"))["link"], again=PASSWORD)
    listed = [(row["name"], row["state"]) for row in await site.json("operators", "list")]
    assert listed == [("clerk", "active"), ("auditor", "invited")]


async def test_sign_in_attempts_are_limited_alike_for_any_name(open_site):
    site = await open_site()
    at_work, client = await Client.signed_in(site, "operator"), Client(site)
    for name in ("nobody", "operator"):
        tries = [await client.post("/sign-in", name=name, password="wrong") for _ in range(6)]
        assert [answer.status for answer in tries] == [403] * 5 + [429]
    assert (await client.post("/sign-in", name="OPERATOR")).status == 429
    assert await at_work.act("/gate/override") == "Tick at least one payment."
    await site.pool.execute("UPDATE password_attempts SET since = since - interval '16 minutes'")
    answer = await client.post("/sign-in", name="operator", back="//example.invalid/console")
    assert answer.headers["Location"] == "/console"
    assert await is_in(client)


async def test_sessions_and_links_end(open_site):
    site = await open_site()
    for column, age in (("seen_at", "121 minutes"), ("began_at", "13 hours")):
        client = await Client.signed_in(site, "viewer", column)
        assert await is_in(client)
        await site.pool.execute(
            f"UPDATE operator_sessions SET {column} = now() - '{age}'::interval"
        )
        assert not await is_in(client)
    client = await Client.signed_in(site, "viewer")
    await client.post("/sign-out")
    assert not await is_in(client)
    link = (await site.json("operators", "link", "viewer"))["link"]
    await site.pool.execute("UPDATE operator_links SET expires_at = now()")
    assert (await client.request("GET", link)).status == 404
