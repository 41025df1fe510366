"""`up` gives each cell an embedded database, and starts though another's server is away."""

import asyncio
import json

import pytest

from simulator import DAY, AdyenAccount, Period, send, traffic
from simulator.adyen import reports
from tests.support.scenes import NOW, books, process, run
from tests.support.site import connection, eventually, figures, section
from workers.local.ports import LOOPBACK, reserve_first_free


@pytest.mark.slow
async def test_up_serves_two_embedded_cells_at_one_address(tmp_path):
    accounts = {
        cell: AdyenAccount(seed, capture="automatic", merchant_account=f"Shop{seed}")
        for seed, cell in enumerate(("east", "west"), 1)
    }
    config, log = tmp_path / "tallygate.toml", tmp_path / "up.log"
    where = ("--config", config, "--data", tmp_path / "data")

    async def command(*words, exits=0):
        done = await asyncio.to_thread(run, *words, *where, "--json")
        assert done.returncode == exits, done.stdout + done.stderr
        return json.loads(done.stdout)

    async def is_up():
        assert stack.poll() is None, log.read_text()
        return "is up" in log.read_text()

    with reserve_first_free([]) as closed_port:
        away = section("cells.away", database_url=f"postgresql://nobody@{LOOPBACK}:{closed_port}/x")
        settings = [f"[cells.{c}]\n{connection(c, each, cell=c)}" for c, each in accounts.items()]
        config.write_text("".join([*settings, away]))
        with process("up", *where, log=log) as stack:
            await eventually(is_up, 120)
            assert "The cell away is down" in log.read_text()
            url = json.loads((tmp_path / "data" / "stack.json").read_text())["api_url"]
            for cell, account in accounts.items():
                traffic.generate(account, 10, now=NOW)
                account.settle(until=NOW + 14 * DAY)
                assert set(await send(f"{url}/webhooks/{cell}", account.webhooks)) == {200}
                files = [tmp_path / f"{cell}-{number}.csv" for number in (1, 2)]
                month = Period(NOW - 30 * DAY, NOW + 15 * DAY)
                files[0].write_bytes(reports.payment_accounting(account, month))
                files[1].write_bytes(reports.settlement_details(account, month))
                await command("import", *files, "--connection", cell)
            both = ("--cell", "east", "--cell", "west")
            assert (await command("reconcile", *both))["verdict"] == "OK"
            lacking = await command("reconcile", exits=3)
            assert (lacking["verdict"], lacking["missing_cells"]) == ("DEGRADED", ["away"])
            listed = await command("payments", "list", "--all", *both)
            booked = {each["provider_ref"]: figures(each) for each in listed}
            assert booked == books(accounts["east"]) | books(accounts["west"])
            checks = (await command("doctor", exits=3))["checks"]
            assert {c["detail"][:9] for c in checks if c["status"] not in ("ok", "warn")} == {
                "Cell away"
            }
