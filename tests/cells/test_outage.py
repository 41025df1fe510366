"""A cell that is down is refused and named, and the others carry on."""

import asyncio
import json
from contextlib import ExitStack

import aiohttp
import pytest

from cells.group import prepare_all
from tests.cells import scene
from tests.cells.scene import Api
from tests.support.console import Client
from tests.support.scenes import process
from tests.support.site import eventually, section
from tests.support.traffic import OLD, SECRET, Processor, receiver, stamp
from workers.local.ports import LOOPBACK, reserve_first_free

MARCH = ("--from", "2026-03-01", "--to", "2026-03-31")


async def sends(site, name, ref):
    data = {"payment_id": ref, "amount": 500, "currency": "EUR"}
    event = {"type": "payment.succeeded", "timestamp": stamp(OLD), "data": data}
    return await Processor(site, name).post(event)


async def test_nothing_is_ok_while_a_cell_is_down(open_cells, monkeypatch):
    monkeypatch.setattr(scene, "MISREPORTED", ())
    site = await open_cells(scene.settings(in_cells=True))
    await scene.sell(site)
    await scene.run(site)
    api, admin = await Api.of(site), await Client.signed_in(site, "admin")
    assert (await api.get("/v1/reconciliation/runs/latest"))["verdict"] == "OK"
    assert (await site.json("proof-of-cash", *MARCH))["ties_out"]
    assert "The money is right" in await admin.get("")

    async with site.to_west.away():
        assert (await sends(site, "eu", "late"), await sends(site, "shop", "new")) == (503, 200)
        for words in (("ledger", "verify"), ("replay",), ("proof-of-cash", *MARCH)):
            result = await site.run(*words, "--json")
            answer = json.loads(result.stdout)
            assert (result.exit_code, answer["missing_cells"]) == (3, ["west"])
            assert answer.get("ok", answer.get("ties_out")) is False
        listed = await site.run("payments", "list", "--json")
        assert (listed.exit_code, len(json.loads(listed.stdout))) == (3, 4)
        assert "The cell west is down" in listed.stderr
        for words in (("payments", "show", "e1"), ("ledger", "export"), ("close", "2026-03")):
            result = await site.run(*words)
            assert (result.exit_code, result.stdout) == (3, "")
            assert "The cell west is down" in result.stderr
        assert (await site.json("payments", "show", "s1"))["captured"] == 10_000
        assert await site.json("findings", "list", "--cell", "east") == []

        assert (await api.get("/v1/ledger/balances"))["missing_cells"] == ["west"]
        assert (await api.get("/v1/reconciliation/runs/latest"))["verdict"] == "DEGRADED"
        assert (await api.call("GET", "/v1/gate/e1"))[0] == 503
        assert (await api.get("/v1/gate/s1"))["provider_ref"] == "s1"
        assert 'tallygate_cell_up{cell="west"} 0' in await api.get("/metrics")
        assert "Cell west" in await api.get("/readyz")
        assert "Not everything could be checked" in await admin.get("")
        assert "The cell west is down" in admin.text
        assert (await admin.request("GET", "/findings.csv")).status == 503

    async def is_whole():
        return "missing_cells" not in await api.get("/v1/ledger/balances")

    await eventually(is_whole)
    assert await sends(site, "eu", "late") == 200


@pytest.mark.slow
async def test_settings_that_would_lose_or_repeat_a_cells_books_are_refused(open_cells):
    site = await open_cells(scene.settings(in_cells=True))
    assert await sends(site, "eu", "one") == 200
    written = site.config.read_text()
    east, west = (f"{site.name}_{cell}" for cell in ("east", "west"))
    without_west = written.partition("[cells.west]")[0].replace('cell = "west"', "")
    for changed, refusal in (
        (written.replace('cell = "west"', 'cell = "east"'), "its books are in the cell west"),
        (without_west, "the settings lack [cells.west]"),
        (written.replace(west, east), "is that of the cell east"),
    ):
        site.config.write_text(changed)
        result = await site.run("migrate")
        assert (result.exit_code, refusal in result.stderr) == (2, True), result.output
    site.config.write_text(without_west.partition("[cells.east]")[0].replace('cell = "east"', ""))
    assert "the settings lack [cells.east]" in (await site.run("ledger", "verify")).stderr
    site.config.write_text(written)
    assert await asyncio.wait_for(prepare_all(site.runtime), 30) == []
    assert (await site.run("payments", "list", "--cell", "north")).exit_code == 2


@pytest.mark.slow
async def test_a_process_that_starts_without_the_home_cell_serves_the_others(open_cells):
    at_home = section(
        "connections.own", provider="standard", webhook_secrets=[SECRET], livemode=False
    )
    site = await open_cells(scene.settings(in_cells=True) + at_home, relayed="main")
    key = (await site.json("keys", "create", "--role", "viewer"))["key"]
    await site.temporal()
    log, where = site.folder / "log", ("--config", site.config, "--data", site.folder)
    with reserve_first_free([]) as port, ExitStack() as running:
        async with aiohttp.ClientSession(f"http://{LOOPBACK}:{port}") as site.http:
            async with site.to_main.away():
                running.enter_context(process("serve", "--port", port, *where, log=log))
                running.enter_context(process("worker", "--cell", "east", *where, log=log))

                async def have_started():
                    return all(f"{each}_started" in log.read_text() for each in ("api", "worker"))

                await eventually(have_started, 60)
                answers = [await sends(site, name, name) for name in ("own", "shop", "eu")]
                assert answers == [503, 200, 200]
                await eventually(lambda: site.pools[1].fetchval("SELECT count(*) FROM payments"))
                listed = await Api(site, key).get("/v1/deliveries")
                states = {each["connection"]: each["state"] for each in listed["data"]}
                assert states == {"shop": "applied", "eu": "received"}
                assert listed["missing_cells"] == ["main"]

            async def is_back():
                return await sends(site, "own", "own") == 200

            await eventually(is_back)


@pytest.mark.slow
async def test_the_home_cells_outage_is_alerted_from_another(open_cells, monkeypatch):
    monkeypatch.setattr("cells.group._DOWN_SECONDS_TO_ALERT", 0)
    async with receiver() as (url, received):
        alerts = section("alerts", webhook_url=url, webhook_secret=SECRET)
        site = await open_cells(scene.settings(in_cells=True) + alerts, relayed="main")
        admin = await Client.signed_in(site, "admin")
        await site.start_worker()

        async def is_alerted():
            return any(json.loads(body)["type"] == "cell.down" for _, body in received)

        async with site.to_main.away():
            await eventually(is_alerted, 60)
            assert (await admin.request("GET", "/findings")).status == 503
        await site.stop_worker()
