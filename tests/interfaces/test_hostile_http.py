"""Every route of a real `serve`, with a spoiled path, query, header or body."""

import asyncio
import inspect
import json
import re
from contextlib import asynccontextmanager
from typing import NamedTuple
from unittest.mock import Mock
from urllib.parse import quote_from_bytes

import pytest

from api.console import ROUTES
from api.console.visit import COOKIE
from api.server import ENDPOINTS, _main_app
from api.v1.problems import PROBLEM_TYPE
from domain.bank.messages import BankAccount
from simulator import STRIPE_TOKENS, Server
from tests.delivery.test_hostile_webhooks import PROVIDERS, SENDERS
from tests.evidence.test_hostile_files import EXPORT, STATEMENT
from tests.support.bank_files import MAPPING
from tests.support.capped import watched
from tests.support.console import PASSWORD, Client
from tests.support.scenes import process
from tests.support.settling import OTHER_PAYEE, Seller
from tests.support.site import connection, eventually
from tests.support.spoiling import DEEP, TEXTS, examples, spoil_bytes, spoil_json, spoil_matches
from tests.support.traffic import NOW, day, stamp
from workers.local.ports import reserve_first_free

# Others are not HTTP at all, and aiohttp refuses them in plain text before any route is chosen.
SHORT = [text for text in TEXTS if len(quote_from_bytes(text)) < 7500]
HEADER_TEXTS = [text for text in SHORT if not re.search(b"[\0-\x1f]", text)]
MULTIPART = {"Content-Type": "multipart/form-data; boundary=edge"}
FIELD_READ = r'(?:form|query|fields)\.(?:given\.get|raw|text|optional|choice|ids?)\(\s*"(\w+)"'

OF_FINDINGS = {
    "findings": [{"id": 99, "version": 1}],  # the console's turn needs finding 1 open
    "version": 1,
    "figures": {"captured": 7001},
    "token": "0",
    "note": "agreed",
}
# Where a field's name means something else to other routes.
OF_PATHS = {
    "/v1/deliveries": {"reason": "unreadable"},
    "/v1/deliveries/redrive": {"reason": "unreadable", "ids": [1]},
    "/v1/merchants": {"id": "second", "fee_fixed": {"EUR": 25}, "store": ["one"], "priority": 1},
    "/v1/merchants/{merchant}": {"name": "House", "timezone": "UTC", "reserve_days": 30},
    "/v1/imports": {"filename": "a.csv", "timezone": "UTC"},
}
ORDER = {"status": "paid", "created_at": stamp(NOW), "reference": "1", "payment_ids": ["1"]}


class Request(NamedTuple):
    method: str
    path: bytes
    headers: dict
    query: bytes = b""
    body: bytes = b""


class Target:
    """No worker runs, so nothing is ever sent to an address that a request names."""

    def __init__(self, seller, port):
        self.site, self.port, self.faults = seller.site, port, []

    async def send(self, request):
        """Byte for byte, which a client library would not allow."""
        method, path, headers, query, body = request
        lines = [b"%b %b%b HTTP/1.0" % (method.encode(), path, query and b"?" + query)]
        for name, value in {"Content-Length": str(len(body)), **headers}.items():
            lines.append(name.encode() + b": " + (value.encode() if type(value) is str else value))
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        try:
            writer.write(b"\r\n".join([*lines, b"", body]))
            self.answer = await asyncio.wait_for(reader.read(), 60)
        finally:
            writer.close()
        head = self.answer.partition(b"\r\n\r\n")[0].decode()
        status, kind = int(head[9:12]), re.search(r"(?i)content-type: ([^;\r]+)|$", head)[1]
        is_explained = kind == ("text/html" if path.startswith(b"/console") else PROBLEM_TYPE)
        if status >= 500 or (status >= 400 and status != 405 and not is_explained):
            shown = re.sub(r"(.{1,8}?)\1{20,}|(\w{20})\w{100,}", r"\1\2…", repr(request))
            self.faults.append(f"{status} {kind}: {shown[:600]}")
        return status

    async def try_spoiled(self, valid, spoil_body, count):
        for random in examples(f"{valid.method} {valid.path}", count):
            await self.send(spoiled(random, valid, spoil_body))


def encoded(fields):
    quoted = (f"{name}={quote_from_bytes(str(value).encode())}" for name, value in fields.items())
    return "&".join(quoted).encode()


def spoil_fields(random, fields, values=TEXTS):
    escaped = quote_from_bytes(random.choice(values)).encode()
    if random.random() < 0.1:
        return fields + b"&" + random.choice([fields, escaped + b"=1", b"%", b"a=%zz"])
    pairs = fields.split(b"&")
    place = random.randrange(len(pairs))
    pairs[place] = pairs[place].partition(b"=")[0] + b"=" + escaped
    return b"&".join(pairs)


def spoil_form(random, form):
    return spoil_fields(random, form) if random.random() < 0.9 else spoil_bytes(random, form)


def spoiled(random, valid, spoil_body):
    choice = random.random()
    if choice < 0.15:
        parts = valid.path.split(b"/")
        ids = [n for n, part in enumerate(parts) if re.search(rb"(?<!v)\d|default", part)]
        parts[random.choice(ids or [-1])] = quote_from_bytes(random.choice(SHORT), "").encode()
        return valid._replace(path=b"/".join(parts))
    if choice < 0.3:
        name = random.choice([*valid.headers, "Content-Type", "Accept"])
        kept = re.match(r"(Bearer |\S+?=|.*boundary=|)", valid.headers.get(name, ""))[0].encode()
        value = random.choice([b"", kept]) + random.choice(HEADER_TEXTS)
        return valid._replace(headers=valid.headers | {name: value})
    if valid.method == "GET":
        return valid._replace(query=spoil_fields(random, valid.query, SHORT))
    if choice < 0.35:
        return valid._replace(body=random.choice([*DEEP, valid.body.ljust(1_100_000)]))
    return valid._replace(body=spoil_body(random, valid.body))


@asynccontextmanager
async def serving(seller, tmp_path):
    log = tmp_path / "serve.log"

    async def has_started():
        assert server.poll() is None, log.read_text()
        return "api_started" in log.read_text()

    where = ("--config", seller.site.config, "--data", tmp_path)
    with (
        reserve_first_free([]) as port,
        process(*where, "serve", "--host", "127.0.0.1", "--port", port, log=log) as server,
    ):
        await eventually(has_started, 60)
        target = Target(seller, port)
        async with watched(server, cpu_seconds=3600):
            yield target
    errors = {line[-700:] for line in log.read_text().splitlines() if '"level": "error"' in line}
    assert not target.faults + list(errors), "\n".join([*target.faults, *errors])


async def try_the_api(target, values):
    site = target.site
    key = (await site.json("keys", "create", "--role", "admin", "--per-second", 100_000))["key"]
    # A removal comes last, so that the others find what they name.
    for endpoint in sorted(ENDPOINTS, key=lambda each: each.method == "DELETE"):
        values["connection"] = "keyed" if endpoint.path == "/v1/payments" else "shop"
        ids = {"id": "default" if "merchants" in endpoint.path else values["payment"]}
        path = endpoint.path.format_map(Sound(values | ids)).encode()
        given = values | (OF_FINDINGS if endpoint.path.startswith("/v1/findings") else {})
        given |= OF_PATHS.get(endpoint.path, {})
        query, body = (
            {name: given[name] for name in names_in(model) if name in given}
            for model in (endpoint.query, endpoint.body)
        )
        headers = {"Authorization": f"Bearer {key}"}
        headers |= dict.fromkeys(endpoint.required_headers, endpoint.path)
        valid = Request(endpoint.method, path, headers, encoded(query), json.dumps(body).encode())
        spoil = spoil_bytes if endpoint.takes_file else spoil_json
        if endpoint.takes_file:
            valid = valid._replace(body=STATEMENT.encode())
            for random in examples(endpoint.path, 4):
                await target.send(valid._replace(query=spoil_fields(random, valid.query, SHORT)))
        assert await target.send(valid) not in (400, 401, 403, 405), valid
        for name in set(names_in(endpoint.query)) - query.keys():
            await target.try_spoiled(valid._replace(query=encoded({name: ""})), spoil, 2)
        await target.try_spoiled(valid, spoil, 4 + len(query | body))


def names_in(model):
    return [field.alias or name for name, field in model.model_fields.items()] if model else []


class Sound(dict):
    def __missing__(self, name):
        return "1"


def fields_of(route):
    """Those that its module reads."""
    source = inspect.getsource(inspect.getmodule(route.handler))
    more = BankAccount.__struct_fields__ if "BankAccount" in source else ()
    return sorted({*re.findall(FIELD_READ, source), *more, "back"} - {"password", "csrf"})


def multipart(csrf, content, mapping):
    fields = {"csrf": csrf, "timezone": "UTC", "date_order": "dmy", "decimal": "."}
    parts = [f'name="{name}"\r\n\r\n{value}' for name, value in fields.items()]
    parts.append(f'name="mapping"; filename="mapping.toml"\r\n\r\n{mapping}')
    parts.append(f'name="file"; filename="a.csv"\r\nContent-Type: text/csv\r\n\r\n{content}')
    body = "".join(f"--edge\r\nContent-Disposition: form-data; {part}\r\n" for part in parts)
    return f"{body}--edge--\r\n".encode()


def spoil_upload(random, body):
    return spoil_matches(random, body, rb'(?<=\r\n\r\n)[^\r]+|(?<==")[^"]+|(?<=: )[^;\r]+')


async def try_the_console(target, values):
    for number, route in enumerate(ROUTES):
        # Someone new each time, since a route may sign them out or lock them out.
        client = await Client.signed_in(target.site, "admin", f"admin{number}")
        headers, csrf = {"Cookie": f"{COOKIE}={client.cookie}"}, await client.token()
        path = f"/console{route.path}".format_map(Sound()).encode()
        fields = {name: values.get(name, "") for name in fields_of(route)}
        if route.method == "GET":
            valid, spoil = Request("GET", path, headers, encoded(fields)), None
        elif route.streams_body:
            headers |= MULTIPART
            for content in (STATEMENT, EXPORT):
                valid = Request("POST", path, headers, b"", multipart(csrf, content, MAPPING))
                await target.try_spoiled(valid, spoil_upload, 10)
            spoil = spoil_upload
        else:
            if "upload" in fields:
                fields |= {"upload": await upload_id(target, headers, csrf), "from": "", "to": ""}
            form = encoded({**fields, "csrf": csrf, "form_id": "f" * 43, "password": PASSWORD})
            valid, spoil = Request("POST", path, headers, b"", form), spoil_form
        await target.try_spoiled(valid, spoil, 6)
        await target.send(valid)
        # It shows the last refusal, with what was typed.
        await target.send(Request("GET", b"/console/gate", headers))


async def upload_id(target, headers, csrf):
    body = multipart(csrf, EXPORT, MAPPING)
    await target.send(Request("POST", b"/console/money/files", headers | MULTIPART, b"", body))
    await target.send(Request("GET", b"/console/money/files", headers))
    return re.search(rb'name="upload" value="(\w+)"', target.answer)[1].decode()


async def try_the_doors(target, senders):
    for name, sender in senders.items():
        body = sender.victim()[0]
        for valid in (sender.sign(body), *([(body, {})] if name == "adyen" else [])):
            request = Request("POST", f"/webhooks/{name}".encode(), valid[1], b"", valid[0])
            await target.try_spoiled(request, spoil_json, 10)
            for random in examples(f"signature {name}", 10 * len(valid[1])):
                header = random.choice(list(valid[1]))
                value = spoil_matches(random, valid[1][header].encode(), rb"[^,= ]+", HEADER_TEXTS)
                value = re.sub(b"[\0-\x1f\x7f]", b"", value)[:7500]
                await target.send(request._replace(headers=valid[1] | {header: value}))


async def try_the_rest(target):
    declared = {each.path for each in ENDPOINTS} | {f"/console{each.path}" for each in ROUTES}
    for route in _main_app(
        target.site.runtime, {target.site.runtime: Mock()}, None
    ).router.routes():
        if route.method == "GET" and (path := route.resource.canonical) not in declared:
            await target.try_spoiled(Request("GET", path.encode(), {}), None, 4)
        else:
            assert route.method == "HEAD" or route.resource.canonical in declared
    assert await target.send(Request("GET", b"/console/a%0Ab", {})) == 303


@pytest.fixture
async def seller(open_site, tmp_path, monkeypatch):
    """With a payment, a batch, a payout, a bank line, a finding and a hold."""
    senders = {name: SENDERS[name](0) for name in PROVIDERS}
    stripe = senders["stripe"].account
    async with Server(stripe) as provider:
        doors = (each.settings.replace(".shop]", f".{name}]") for name, each in senders.items())
        settings = "".join(doors) + connection("keyed", stripe, provider)
        seller = await Seller().open(open_site, tmp_path, settings=settings)
        seller.senders, seller.paid, seller.held = senders, seller.pay(5000), seller.pay(7000)
        await seller.prove(misstating="70.00")
        await seller.send(await seller.cut())
        seller.bank.book(-900, "EUR", at=NOW, party="Landlord")
        seller.bank.write_statement(at=NOW)
        yield seller


@pytest.mark.slow
async def test_no_route_answers_500(seller, tmp_path):
    site = seller.site
    await site.json("bank", "fetch")
    values = {
        "payment": seller.paid,
        "merchant": "default",
        "currency": "EUR",
        "reason": "agreed",
        "holder": "House",
        "iban": OTHER_PAYEE,
        "bic": "NWBKGB2L",
        "town": "London",
        "country": "GB",
    }
    of_the_api = {
        "endpoint": "whe_1",
        "amount": 100,
        "payment_method": STRIPE_TOKENS["approved"],
        "customer_ref": "customer",
        "capture": "manual",
        "url": site.url,
        "return_url": site.url,
        "events": ["gate.*"],
        "enabled": True,
        "overlap": "1h",
        "ids": [],
        "limit": 5,
        "date": day(NOW),
        **dict.fromkeys(("from", "to"), day(NOW)),
        "payments": [seller.held],
        "versions": ["0"],
        "for": "1h",
        "movement": "",
        **ORDER,
        "orders": [{"order_id": "1", "currency": "EUR", "amount": 100, **ORDER}],
        "details": {"redirectResult": "done"},
        "legs": [{"bucket": "seller", "account": "BA1", "amount": 5000}],
        **dict.fromkeys(("expires_at", "since", "created_before"), stamp(NOW + 3600)),
    }
    of_the_console = {
        **dict.fromkeys(("payment", "ref", "q"), seller.held),
        **dict.fromkeys(("name", "operator"), "admin0"),
        **dict.fromkeys(("role", "change"), "viewer"),
        **dict.fromkeys(("id", "note", "request", "payout", "found"), "1"),
        "reason": "unreadable",
        "connection": "shop",
        "endpoint": "whe_2",
        "decision": "match",
        "order": "1",
        "month": "2020-01",
        "finding": "1@1",
        "severity": "break",
        "for": "1h",
        "back": "/console",
    }
    async with serving(seller, tmp_path) as target:
        await try_the_api(target, values | of_the_api)
        await try_the_console(target, values | of_the_console)
        await try_the_doors(target, seller.senders)
        await try_the_rest(target)
    assert (await site.json("ledger", "verify"))["ok"]
