"""Postgres behind its proxy, Temporal, two API processes and two workers, all kept running."""

import asyncio
import json
import random
import shutil
import sys
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from urllib.parse import urlsplit

import aiohttp

from cells.group import runtimes_of
from db.postgres.pool import UNAVAILABLE
from domain.errors import UnreachableError
from services.operations.setup import prepare_schema
from tests.chaos.proxy import Proxy
from tests.support.cell_site import CellSite
from tests.support.full_disk import NoSmallDiskError, small_disk
from tests.support.site import Site
from workers.local.child import Child
from workers.local.ports import LOOPBACK, reserve_first_free
from workers.local.postgres import launch_postgres
from workers.local.temporal import launch_temporal

APIS, WORKERS = ("api-1", "api-2"), ("worker-1", "worker-2")
CELL = "east"
PAUSE_SECONDS = 0.2
DISK_MEGABYTES = 8000
_COULD_NOT_REACH = 3  # the exit code of a process that began while a server was away


async def insist(attempt, *arguments, **named):
    """As a person would: the same again, for as long as something cannot be reached."""
    while True:
        try:
            return await attempt(*arguments, **named)
        except (UnreachableError, *UNAVAILABLE):
            await asyncio.sleep(PAUSE_SECONDS)


async def until(is_so):
    """With no deadline of its own: the run has one for all."""
    while True:
        if await is_so():
            return
        await asyncio.sleep(2 * PAUSE_SECONDS)


class Installation:
    def __init__(self, site, postgres, temporal, proxy, ports, http, disk):
        self.site, self.postgres, self.temporal, self.proxy = site, postgres, temporal, proxy
        self.urls = [f"http://{LOOPBACK}:{port}" for port in ports]
        self.statuses = Counter()  # of every answer of either API; 0 where none came
        self.fell_over = []  # how each process ended that nobody had killed
        self.disk = disk  # for Postgres, the logs and the witness; None if it cannot be filled
        self.acknowledged = []  # each webhook, with its connection
        self.restores = 0
        self.home = None  # with cells, the home cell's Postgres and the proxy before it
        self.whole = site.runtime  # of all cells
        self.database = site.name  # on `postgres`
        targets = (*APIS, *WORKERS, "postgres", "home", "temporal", "backup", "archive")
        self.locks = {name: asyncio.Lock() for name in targets}
        self._restoring, self._keeping = asyncio.Lock(), 0
        self._http = http
        commands = {n: ("serve", "--port", str(p)) for n, p in zip(APIS, ports, strict=True)}
        commands |= dict.fromkeys(WORKERS, ("worker",))
        tallygate = (sys.executable, "-P", "-m", "cli", "--config", site.config)
        logs = disk or site.folder
        self.processes = {
            name: Child(name, [*tallygate, *words], site.folder, logs, grace_seconds=0)
            for name, words in commands.items()
        }

    @asynccontextmanager
    async def keeping_work(self):
        """For what a person does by hand: no restore loses it, or it would have to be redone."""
        async with self._restoring:
            self._keeping += 1
        try:
            yield
        finally:
            self._keeping -= 1

    @asynccontextmanager
    async def losing_work(self):
        async def nobody_is_at_work():
            return not self._keeping

        async with self._restoring:
            await until(nobody_is_at_work)
            yield

    async def fetch(self, query):
        """The rows of every cell."""
        return [row for pool in self.site.pools for row in await insist(pool.fetch, query)]

    def any_url(self):
        """As a load balancer that checks nobody's health."""
        return random.choice(self.urls)

    async def call(self, method, path, body, headers):
        """The first answer that is not a server's error, from whichever API gives one."""
        while True:
            try:
                url = self.any_url() + path
                async with self._http.request(method, url, json=body, headers=headers) as response:
                    self.statuses[response.status] += 1
                    if response.status < 500:
                        return response.status, await response.json()
            except (aiohttp.ClientError, TimeoutError):
                self.statuses[0] += 1
            await asyncio.sleep(PAUSE_SECONDS)

    async def supervise(self):
        """As an orchestrator would, until cancelled."""
        while True:
            await asyncio.sleep(PAUSE_SECONDS)
            for name, child in self.processes.items():
                if child.exit_code is not None and not self.locks[name].locked():
                    if child.exit_code != _COULD_NOT_REACH or '_started"' in child.read_output():
                        self.fell_over.append(child.describe_exit())
                    child.start()

    def log_lines(self):
        for name, child in self.processes.items():
            for line in child.log.read_text(errors="replace").splitlines():
                if line.startswith("{") and line.endswith("}"):
                    with suppress(json.JSONDecodeError):  # the full disk cut a line short
                        yield name, json.loads(line)


async def _behind_a_proxy(held, folder, logs):
    postgres = held.enter_context(launch_postgres(folder, logs))
    postgres.wait_ready()
    await prepare_schema(postgres.url)
    address = f"{LOOPBACK}:{urlsplit(postgres.url).port}"
    proxy = Proxy(address)
    url = postgres.url.replace(address, await proxy.open())
    held.callback(proxy.cut)
    return postgres, proxy, url


@asynccontextmanager
async def open_installation(folder, settings, *, in_cells):
    """With cells, the server that is filled and restored has the cell `east`.

    The site's `pool` and `runtime` are then that cell's. The home cell has a second server.
    """
    async with AsyncExitStack() as held:
        temporal = held.enter_context(launch_temporal(folder / "temporal", ui=False))
        try:
            disk = held.enter_context(small_disk(folder / "disk", DISK_MEGABYTES))
        except NoSmallDiskError:
            disk = None
        else:
            (disk / "witness").mkdir()
            (folder / "witness").symlink_to(disk / "witness")
            held.callback(lambda: [shutil.copy(log, folder) for log in disk.glob("*.log")])
        postgres, proxy, url = await _behind_a_proxy(held, (disk or folder) / "postgres", disk)
        if in_cells:
            *home, home_url = await _behind_a_proxy(held, folder / "home", None)
            site = CellSite("chaos", folder, {CELL: url}, home_url, temporal.address, settings)
        else:
            site = Site("chaos", folder, url, temporal.address, settings)
        await held.enter_async_context(site)
        await asyncio.to_thread(temporal.wait_ready)
        await site.temporal()
        ports = [held.enter_context(reserve_first_free([])) for _ in APIS]
        http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(total=20)
        )
        await held.enter_async_context(http)
        installation = Installation(site, postgres, temporal, proxy, ports, http, disk)
        if in_cells:
            installation.home, installation.database = home, f"{site.name}_{CELL}"
            site.pool, site.runtime = site.pools[1], runtimes_of(site.runtime)[1]
        for child in installation.processes.values():
            held.enter_context(child)
        yield installation
