"""One installation for a test: its settings, database, API and, where wanted, a worker."""

import asyncio
import json
import time
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

import aiohttp
import pytest
from click.testing import CliRunner
from google.protobuf.duration_pb2 import Duration
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client

from api.server import serving
from cells.group import prepare_all, runtimes_of
from cli.main import tallygate
from db.postgres.pool import open_pool, session
from domain.access.master_key import MasterKey
from services.database import wall_clock
from services.delivery.catch_up import drain
from services.operations.setup import service_url
from services.runtime import open_runtime
from services.startup import refresh_settings
from settings.loading import Locations
from simulator import StripeAccount, send
from workers import temporal
from workers.worker import run_worker

SAMPLES = Path(__file__).parents[3] / "shared" / "samples"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="../shared/samples is absent")
FIGURES = ("currency", "authorized", "captured", "refunded", "disputed")


def connection(name, account, api_base=None, **more):
    """The settings of a connection to a simulated account. With `api_base` it has a key too."""
    if isinstance(account, StripeAccount):
        values = {"provider": "stripe", "webhook_secrets": [account.profile.webhook_secret]}
        values["requests_per_second"] = 10_000
    else:
        values = {"provider": "adyen", "hmac_keys": [account.profile.hmac_key]}
        values["capture"] = account.capture_mode
    if api_base:
        values |= {"api_key": account.api_key, "api_base": api_base}
        if not isinstance(account, StripeAccount):
            values["report_api_key"] = account.report_api_key
    return section(f"connections.{name}", **{**values, "livemode": False, **more})


def section(title, **values):
    return "\n".join([f"[{title}]", *(f"{k} = {_toml(v)}" for k, v in values.items()), ""])


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {_toml(each)}' for key, each in value.items()) + "}"
    return json.dumps(value)


async def eventually(read, seconds=30):
    """The first true result of the coroutine function `read`."""
    deadline = time.monotonic() + seconds
    while not (result := await read()):
        assert time.monotonic() < deadline, "it did not come about in time"
        await asyncio.sleep(0.05)
    return result


def figures(position):
    """Of a row of `payments list`, or of a position in the simulator's own books."""
    read = position.get if isinstance(position, dict) else lambda name: getattr(position, name)
    return tuple(read(name) for name in FIGURES)


class Site:
    """The product runs as the service role. `pool` and `database_url` are the owner's."""

    def __init__(
        self,
        name,
        folder,
        template_url,
        temporal_address,
        settings,
        template="tallygate",
        clock=wall_clock,
    ):
        self.clock = clock
        self.name, self.folder, self.temporal_address = name, folder, temporal_address
        self.config = folder / "tallygate.toml"
        self.database_url = f"/{name}".join(template_url.rsplit("/tallygate", 1))
        self._admin_url = self.database_url.replace(name, "postgres")
        self._template = template
        self._stack = AsyncExitStack()
        self.keys = [MasterKey.generate().text]  # `configure` writes them to the settings
        self._worker = None
        self._has_namespace = False
        self._write(settings)

    async def __aenter__(self):
        await self.administer(f"CREATE DATABASE {self.name} TEMPLATE {self._template}")
        self._stack.push_async_callback(self.administer, f"DROP DATABASE {self.name} (FORCE)")
        enter = self._stack.enter_async_context
        self.runtime = await enter(self._open_runtime(Locations(self.config, self.folder)))
        await prepare_all(self.runtime)
        self.pool = await open_pool(self.database_url, 12)
        self._stack.callback(self.pool.terminate)
        self.pools = [self.pool]  # of every cell
        self.url = await enter(serving(self.runtime, "127.0.0.1", 0))
        self.http = await enter(aiohttp.ClientSession(self.url))
        self._stack.push_async_callback(self.stop_worker)
        return self

    def _open_runtime(self, locations):
        return open_runtime(locations, self.clock)

    async def __aexit__(self, *_):
        await self._stack.aclose()

    async def administer(self, statement):
        async with session(self._admin_url) as db:
            await db.execute(statement)

    def _write(self, settings):
        own = section(
            "temporal", address=self.temporal_address, namespace=self.name, stop_grace="2s"
        )
        url = service_url(self.database_url)
        witness = f'witness_folder = "{self.folder / "witness"}"'
        keys = f"encryption_keys = {_toml(self.keys)}"
        self.config.write_text(f'database_url = "{url}"\n{keys}\n{witness}\n{own}\n{settings}')

    async def configure(self, settings):
        self._write(settings)
        for each in runtimes_of(self.runtime):
            await refresh_settings(each)

    async def temporal(self):
        if not self._has_namespace:
            client = await Client.connect(self.temporal_address)
            await client.workflow_service.register_namespace(
                RegisterNamespaceRequest(
                    namespace=self.name,
                    workflow_execution_retention_period=Duration(seconds=86_400),
                )
            )
            self._has_namespace = True
        return await temporal.connect(self.runtime.settings.temporal)

    async def start_worker(self):
        await self.temporal()
        self._worker = asyncio.create_task(run_worker(self.runtime))

    async def stop_worker(self):
        if worker := self._worker:
            self._worker = None
            worker.cancel()
            with suppress(asyncio.CancelledError):
                await worker

    async def post(self, name, body, headers=None):
        """The status and text of the answer to one webhook request."""
        async with self.http.post(f"/webhooks/{name}", data=body, headers=headers) as response:
            return response.status, await response.text()

    async def deliver(self, name, webhooks, **how):
        """Send the simulator's webhooks, and wait until they have taken effect."""
        statuses = await send(f"{self.url}/webhooks/{name}", webhooks, **how)
        await self.settle()
        return statuses

    async def settle(self):
        """Wait for the worker. Without one, apply what is waiting through the batch path."""
        if self._worker is None:
            for runtime in runtimes_of(self.runtime):
                for each in runtime.connections.values():
                    await drain(runtime, each, 60)
            return
        idle = """SELECT NOT EXISTS (SELECT FROM deliveries WHERE state IN ('received', 'claimed'))
                     AND NOT EXISTS (SELECT FROM errands WHERE NOT recurring AND kind <> 'alert')"""
        for pool in self.pools:
            await eventually(partial(pool.fetchval, idle), 120)

    async def run(self, *arguments):
        """click's result of the command, run in a thread so that this loop goes on serving."""
        words = ["--config", str(self.config), "--data", str(self.folder), *map(str, arguments)]
        return await asyncio.to_thread(
            CliRunner().invoke, tallygate, words, obj=self.clock, catch_exceptions=False
        )

    async def json(self, *arguments, exits=(0,)):
        result = await self.run(*arguments, "--json")
        assert result.exit_code in exits, result.output
        return json.loads(result.stdout)

    async def reconcile(self, *arguments):
        return await self.json("reconcile", *arguments, exits=(0, 1, 3))

    async def positions(self):
        return {row["provider_ref"]: row for row in await self.json("payments", "list", "--all")}

    async def balances(self):
        """The accounts that are not at zero, by name and currency. Debits are positive."""
        rows = await self.json("ledger", "balances")
        return {(row["account"], row["currency"]): row["balance"] for row in rows if row["balance"]}

    def file(self, name, content):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path
